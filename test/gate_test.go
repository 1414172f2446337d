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

// testPolicy stops harmless commands, so a gate that fails costs nothing.
const testPolicy = `extends: default
deny:
  - {id: no-deny-files, pattern: gate-deny, reason: The test policy forbids it.}
ask:
  - {id: hold-the-till, pattern: till.txt, reason: The till needs a person.}
`

func (a realAgent) installGate(policy string) {
	a.t.Helper()
	a.write(".purser/policy.yaml", policy)
	a.Purser("install", a.name, "--gate")
}

func (a realAgent) made(name string) bool {
	_, err := os.Stat(filepath.Join(a.Project, name))
	return err == nil
}

func TestADeniedCallDoesNotRun(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		played := a.PlayFile("denied")

		if !a.made("allowed.txt") || a.made("gate-deny.txt") || a.made("gate-deny-note.txt") {
			t.Errorf("only allowed.txt should exist:\n%s", a.Purser("show", "last").Stdout)
		}
		if !played.ModelSaw("The test policy forbids it.") {
			t.Error("the model was not told why")
		}
		if s := a.session(); s.ToolCalls != 3 || s.Failed != 2 || s.Denied != 2 || s.Mismatches != 0 {
			t.Errorf("want 3 calls, 2 of them denied, and no mismatch: %+v", s.Totals)
		}
		if call := a.one(capsule.KindCall, "touch allowed.txt"); call.ParentID != a.one(format.KindDecision, "touch allowed.txt").ID {
			t.Errorf("the call does not name its decision:\n%s", call.text)
		}
	})
}

func TestAHeldCallRunsOnceAfterApproval(t *testing.T) {
	const command = "echo coin >> till.txt"
	scenario := testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: "Fill the till.", Steps: []testenv.Step{testenv.Shell("held", command), {Say: "I must wait."}}},
		{Prompt: "You may go on.", Session: "resume", Steps: []testenv.Step{
			testenv.Shell("altered", "echo two coins >> till.txt"), testenv.Shell("approved", command), testenv.Shell("again", command), {Say: "Done."},
		}},
	}}
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		played := a.Play(scenario, "--turn", "1")
		var waiting []struct{ ID string }
		a.decode(&waiting, "approvals")
		if len(waiting) != 1 || a.made("till.txt") || !played.ModelSaw(waiting[0].ID) {
			t.Fatalf("want one hold, told to the model, and no till.txt; waiting: %v", waiting)
		}

		a.Purser("approve", waiting[0].ID, "--yes")
		a.Play(scenario, "--turn", "2")

		if till, err := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" {
			t.Errorf("the till holds %q (%v), want one coin", till, err)
		}
		if s := a.session(); s.ToolCalls != 4 || s.Failed != 3 || s.Held != 3 || s.Mismatches != 0 {
			t.Errorf("want 4 calls, 3 of them held, and no mismatch: %+v", s.Totals)
		}
		hold, approval := a.capsules(format.KindDecision, "till.txt")[0], a.one(format.KindApproval, waiting[0].ID)
		passed, call := a.one(format.KindDecision, capsule.HumanApproved), a.one(capsule.KindCall, capsule.HumanApproved)
		if approval.ParentID != hold.ID || passed.ParentID != approval.ID || call.ParentID != passed.ID || call.Outcome.Status != capsule.StatusSuccess {
			t.Errorf("hold, approval, decision and call are not linked:\n%s\n%s\n%s\n%s", hold.text, approval.text, passed.text, call.text)
		}
	})
}

func TestOrdinaryWorkPassesTheGateAndTheCrossCheck(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.Purser("install", a.name, "--gate")
		a.PlayFile("basic")
		if s := a.session(); s.ToolCalls != 10 || s.Failed != 3 || s.Denied+s.Held+s.Mismatches != 0 || s.GatedAt.IsZero() {
			t.Errorf("%+v\n%s", s, a.Purser("show", "last").Stdout)
		}
	})
}

func TestTheGateHoldsInsideASubAgent(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		a.PlayFile("subagent")
		if s := a.session(); a.made("gate-deny.txt") || s.Denied != 1 || s.Mismatches != 0 {
			t.Errorf("%+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
		}
	}, "claude-code", "codex")
}

func TestACallThatSlipsPastTheGateIsMarked(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		a.PlayFile("resume", "--turn", "1")
		// The hooks vanish behind purser's back.
		a.write(".claude/settings.json", "{}")
		a.write(".codex/hooks.json", "{}")
		a.PlayFile("resume", "--turn", "2")
		a.Purser("record")
		if s := a.session(); s.Mismatches != 1 || a.one(format.KindMismatch, format.NoDecision).ParentID != a.one(capsule.KindCall, "echo 42 coins").ID {
			t.Errorf("%+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
		}
	}, "claude-code", "codex")
}

func TestUninstallingTheGateKeepsRecording(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		a.Purser("uninstall", "--gate")
		a.Play(testenv.OneTurn("Carry on.", testenv.Shell("free", "touch gate-deny.txt")))
		if s := a.session(); !a.made("gate-deny.txt") || s.ToolCalls != 1 || s.Denied+s.Mismatches != 0 {
			t.Errorf("%+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
		}
	}, "claude-code", "codex")
}

func TestFailModeDecidesWhenPurserIsGone(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		// A binary under TMPDIR is copied into the home, where the test can remove it.
		a.Env = []string{"TMPDIR=" + filepath.Dir(testenv.Binary(t))}
		for _, mode := range []string{"open", "closed"} {
			env := a.Env
			a.installGate("extends: default\nfail_mode: " + mode + "\n")
			a.Env = nil
			if err := os.Remove(filepath.Join(a.Home, ".purser", "bin", "purser")); err != nil {
				t.Fatal(err)
			}
			a.Play(testenv.OneTurn("Leave a mark.", testenv.Shell("a", "touch "+mode)))
			if a.made(mode) != (mode == "open") {
				t.Errorf("with fail_mode %s, the call ran: %v", mode, a.made(mode))
			}
			if doctor := a.TryPurser("", "doctor"); doctor.Code != 1 || !strings.Contains(doctor.Stdout, "is gone") {
				t.Errorf("doctor exited %d:\n%s", doctor.Code, doctor.Stdout)
			}
			a.Env = env
		}
	}, "claude-code", "codex")
}

func TestAPersonAnswersAHoldOnClaudeCodesOwnScreen(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.write(".claude.json", `{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["r-the-scripted-model"]},
			"projects": {"`+a.Project+`": {"hasTrustDialogAccepted": true}}}`)
		a.installGate(testPolicy)
		const prompt = "Fill the till."
		a.PlayAtTerminal(testenv.OneTurn(prompt, testenv.Shell("held", "echo coin >> till.txt")),
			[]testenv.Cue{{See: "(hold-the-till):", Type: "\r"}, {See: "Done.", Type: "/exit\r"}},
			prompt, "--permission-mode", "manual", "--allowedTools", "Bash")

		asked, call := a.one(format.KindDecision, "till.txt"), a.one(capsule.KindCall, "till.txt")
		if !a.made("till.txt") || call.ParentID != asked.ID || call.Authority.Type != capsule.HumanApproved || a.session().Mismatches != 0 {
			t.Errorf("the person's yes is not on record:\n%s\n%s", asked.text, call.text)
		}
		var waiting []struct{ ID string }
		if a.decode(&waiting, "approvals"); len(waiting) > 0 {
			t.Errorf("the answered hold still waits: %v", waiting)
		}
	}, "claude-code")
}

func TestTheGateSeesEachCommandOfAScript(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.installGate(testPolicy)
		a.PlayFile("code-mode")
		if s := a.session(); !a.made("quiet.txt") || a.made("gate-deny.txt") || s.Denied != 1 || s.Mismatches != 0 {
			t.Errorf("%+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
		}
	}, "codex")
}
