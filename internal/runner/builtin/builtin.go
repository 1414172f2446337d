// Package builtin has the harnesses that come with purser.
package builtin

import (
	"context"

	"github.com/purser-project/purser/harness"
)

// All returns the built-in harnesses. They read their keys and addresses through getenv.
func All(getenv func(string) string) []harness.Harness {
	return []harness.Harness{echo{}}
}

func info(name string) harness.Info {
	return harness.Info{Name: name, Version: "0.1.0", Compatibility: harness.Compatibility}
}

// stateless is the Lifecycle of a harness that keeps nothing between steps.
type stateless struct{}

func (stateless) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }
