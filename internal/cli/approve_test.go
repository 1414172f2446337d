package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
)

func TestApproveAsksForARetryOnlyIfNobodyWaits(t *testing.T) {
	for waits, want := range map[bool]string{true: "Approved. The call was waiting, and goes on", false: "Approved. Tell the agent to try again"} {
		var out strings.Builder
		a := &app{stdin: strings.NewReader(""), stdout: &out, stderr: &out, home: t.TempDir()}
		var held gate.Outcome
		err := a.write(t.Context(), func(cfg *config.Config, l *ledger.Ledger) error {
			held = (&gate.Gate{Config: cfg, Ledger: l}).Decide(t.Context(), gate.Request{
				Agent: "job", Session: "s", Dir: t.TempDir(), Wait: waits, Patience: time.Minute,
				Call: agent.Call{ID: "c", Tool: "bash", Input: []byte(`{"command":"git reset --hard"}`)}, // only judged
			})
			return held.Unsealed
		})
		if err == nil {
			err = a.answer(t.Context(), held.Hold, answerFlags{Answer: gate.Answer{Approve: true}})
		}
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%v, after %+v:\n%s", err, held, &out)
		}
	}
}
