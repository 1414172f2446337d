package claude

import (
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestPublishedTranscripts(t *testing.T) {
	agenttest.Published(t, Adapter{}, agenttest.Counting{})
}
