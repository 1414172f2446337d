package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

func pluginAgent(t *testing.T, name string) realAgent {
	t.Helper()
	t.Parallel()
	a := realAgent{testenv.Rig(t, name), t, name}
	a.installGate(testPolicy)
	return a
}

// gatedWork runs the agent twice: calls are allowed, denied and held, and then the held
// one is approved. The extra step adds so many calls and failures.
func gatedWork(a realAgent, extra testenv.Step, calls, failed int64, more ...testenv.Turn) {
	a.t.Helper()
	const coin = "echo coin >> till.txt"
	scenario := testenv.Scenario{Turns: append([]testenv.Turn{
		{Prompt: "Tidy the shop.", Steps: []testenv.Step{
			{Calls: []testenv.Call{{ID: "write", Do: "write", Path: "prices.txt", Content: "café 3 €\n"}}},
			{Calls: []testenv.Call{{ID: "edit", Do: "edit", Path: "prices.txt", Old: "3", New: "4"}}},
			testenv.Shell("call_0", "echo first"), testenv.Shell("call_0", "echo second; exit 3"), extra,
			testenv.Shell("denied", "touch gate-deny.txt"), testenv.Shell("held", coin), {Say: "I must wait."},
		}},
		{Prompt: "You may go on.", Session: "resume", Steps: []testenv.Step{
			testenv.Shell("approved", coin), testenv.Shell("again", coin), {Say: "All is tidy."},
		}},
	}, more...)}
	played := a.Play(scenario, "--turn", "1")
	var waiting []struct{ ID string }
	a.decode(&waiting, "approvals")
	if len(waiting) != 1 || a.made("till.txt") || a.made("gate-deny.txt") || !a.made("prices.txt") ||
		!played.ModelSaw(waiting[0].ID) || !played.ModelSaw("The test policy forbids it.") {
		a.t.Fatalf("want one hold and one denial, both told to the model:\n%s", a.Purser("show", "last").Stdout)
	}
	a.Purser("approve", waiting[0].ID, "--yes")
	a.Play(scenario, "--turn", "2")

	if till, err := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" {
		a.t.Errorf("the till holds %q (%v), want one coin", till, err)
	}
	s := a.session()
	if s.ToolCalls != 8+calls || s.Failed != 4+failed || s.Held != 2 || s.Mismatches+s.NoResult+s.Gaps != 0 {
		a.t.Errorf("%+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
	}
	if call := a.one(capsule.KindCall, capsule.HumanApproved); call.ParentID != a.one(format.KindDecision, capsule.HumanApproved).ID {
		a.t.Errorf("the approved call does not name its decision:\n%s", call.text)
	}
	a.one(capsule.KindReply, "All is tidy.")
	a.wantNothingLeft()
	if out := a.Purser("doctor").Stdout; !strings.Contains(out, "last fired") {
		a.t.Errorf("doctor said:\n%s", out)
	}
}

func TestPiIsRecordedAndGated(t *testing.T) {
	// Pi mends each of these inputs before the extension sees it.
	gatedWork(pluginAgent(t, "pi"), testenv.Step{Calls: []testenv.Call{
		{ID: "legacy", Tool: "edit", Input: map[string]any{"path": "@prices.txt", "oldText": "4", "newText": "5"}},
		{ID: "quoted", Tool: "read", Input: map[string]any{"path": "prices.txt", "limit": "1"}},
		{ID: "invalid", Tool: "write", Input: map[string]any{"path": "empty.txt"}},
	}}, 3, 1)
}

func TestAPersonAnswersAHoldOnPisOwnScreen(t *testing.T) {
	a := pluginAgent(t, "pi")
	const prompt = "Fill the till."
	a.PlayAtTerminal(testenv.OneTurn(prompt, testenv.Shell("held", "echo coin >> till.txt")),
		[]testenv.Cue{{See: "(hold-the-till):", Type: "\r"}, {See: "Done.", Type: "\x04"}}, "--model", "scripted/scripted", prompt)
	if call := a.one(capsule.KindCall, "till.txt"); !a.made("till.txt") || call.Authority.Type != capsule.HumanApproved || a.session().Mismatches != 0 {
		t.Errorf("the person's yes is not on record:\n%s", call.text)
	}
}

func TestFailModeDecidesWhenAPluginCannotReachPurser(t *testing.T) {
	a := pluginAgent(t, "pi")
	for _, mode := range []string{"open", "closed"} {
		// A binary under TMPDIR is copied into the home, where the test can remove it.
		a.Env = []string{"TMPDIR=" + filepath.Dir(testenv.Binary(t))}
		a.installGate("extends: default\nfail_mode: " + mode + "\n")
		a.Env = nil
		if err := os.Remove(filepath.Join(a.Home, ".purser", "bin", "purser")); err != nil {
			t.Fatal(err)
		}
		a.Play(testenv.OneTurn("Leave a mark.", testenv.Shell("a", "touch "+mode)))
		if a.made(mode) != (mode == "open") {
			t.Errorf("with fail_mode %s, the call ran: %v", mode, a.made(mode))
		}
	}
}
