package cli

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/term"
)

func TestATurnsProgress(t *testing.T) {
	use := func(id string) harness.Event {
		return harness.NewEvent(harness.ToolUse, harness.Call{ID: id, Name: "bash", Input: []byte(`{"command":"make ` + id + `"}`)})
	}
	result := func(id string) harness.Event {
		return harness.NewEvent(harness.ToolResult, harness.Result{ID: id, Content: harness.TextBlocks("made"), IsError: id == "b"})
	}
	stop := func(reason string, limit int) harness.Event {
		return harness.NewEvent(harness.Interrupt, map[string]any{"reason": reason, "metadata": map[string]int{"limit": limit}})
	}
	var out strings.Builder
	v := &turnView{app: &app{}, aside: term.NewScreen(&out), calls: map[string]string{}}
	for _, e := range []harness.Event{
		use("a"), use("b"), result("b"), result("a"), use("c"), result("c"), stop("max_steps", 2), stop("max_tokens", 900), stop("user", 0),
	} {
		if err := v.show(t.Context(), e); err != nil {
			t.Fatal(err)
		}
	}
	const want = `› bash make a
› bash make b
  ✗ bash make b
    made
  ✓ bash make a
    made
› bash make c
  ✓ made
Stopped: the turn reached the agent's limits.steps of 2.
Stopped: the turn reached the agent's limits.tokens of 900.
Stopped (user).
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}
