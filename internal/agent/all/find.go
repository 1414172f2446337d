package all

import (
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

// Find returns the adapter with a name or an alias.
func Find(name string) (agent.Adapter, error) {
	var names []string
	for _, adapter := range Adapters() {
		info := adapter.Info()
		if info.Name == name || slices.Contains(info.Aliases, name) {
			return adapter, nil
		}
		names = append(names, info.Name)
	}
	return nil, hint.Wrap(fmt.Errorf("no agent is named %q", name), "the agents are %s", strings.Join(names, ", "))
}

// Name returns the name that chains have for an agent: an alias is resolved, and
// any other name stays as it is.
func Name(name string) string {
	if adapter, err := Find(name); err == nil {
		return adapter.Info().Name
	}
	return name
}
