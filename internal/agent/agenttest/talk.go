package agenttest

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
)

// Screens checks what a talker makes of command lines. Each maps to the arguments that
// are refused, with ", " between them, or to "bare".
func Screens(t testing.TB, talker agent.Talker, lines map[string]string) {
	t.Helper()
	for line, want := range lines {
		bare, refused := talker.Screen(agent.Machine{}, strings.Fields(line))
		var got []string
		for _, r := range refused {
			got = append(got, r.Argument)
		}
		if bare {
			got = append(got, "bare")
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
