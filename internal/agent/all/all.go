// Package all lists the adapters that are built into purser.
package all

import (
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/agent/cline"
	"github.com/purser-project/purser/internal/agent/codex"
	"github.com/purser-project/purser/internal/agent/cursor"
	"github.com/purser-project/purser/internal/agent/gemini"
	"github.com/purser-project/purser/internal/agent/opencode"
	"github.com/purser-project/purser/internal/agent/pi"
)

// Adapters returns every adapter. A file that several recognise goes to the first.
func Adapters() []agent.Adapter {
	return []agent.Adapter{
		claude.Adapter{},
		codex.Adapter{},
		cursor.Adapter{},
		cline.Adapter{},
		gemini.Adapter{},
		pi.Adapter{},
		opencode.Adapter{},
	}
}
