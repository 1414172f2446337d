// Package all lists the adapters that are built into purser.
package all

import (
	"github.com/purser-project/purser/internal/agent"
)

// Adapters returns every adapter. A file that several recognise goes to the first.
func Adapters() []agent.Adapter {
	return []agent.Adapter{}
}
