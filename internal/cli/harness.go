package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/runner/builtin"
)

func harnesses(cfg *config.Config) func(context.Context, *runner.Agent) (harness.Harness, error) {
	known := builtin.All(cfg.Machine.Getenv)
	return func(_ context.Context, a *runner.Agent) (harness.Harness, error) {
		var names []string
		for _, h := range known {
			if names = append(names, h.Info().Name); h.Info().Name == a.Harness {
				return h, nil
			}
		}
		return nil, hint.Wrap(fmt.Errorf("no harness is named %.70q", a.Harness), "there are %s", strings.Join(names, ", "))
	}
}
