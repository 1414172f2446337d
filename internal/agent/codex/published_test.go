package codex

import (
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestPublishedRollouts(t *testing.T) {
	agenttest.Published(t, Adapter{}, agenttest.Counting{InputIncludesCache: true})
}
