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

func realCline(t *testing.T) realAgent {
	t.Parallel()
	return realAgent{testenv.Rig(t, "cline"), t, "cline"}
}

func TestClineIsRecordedUntilADeniedCallEndsItsTask(t *testing.T) {
	a := realCline(t)
	const theirs = "#!/bin/sh\ntouch \"$HOME/shop-hook-ran\"\n"
	a.write(".cline/hooks/PreToolUse", theirs)
	a.installGate(testPolicy)
	a.Purser("doctor")
	native := func(id, tool string, input any) testenv.Step {
		return testenv.Step{Calls: []testenv.Call{{ID: id, Tool: tool, Input: input}}}
	}
	a.Play(testenv.OneTurn("Tidy the shop.",
		testenv.Shell("allowed", "touch allowed.txt"),
		testenv.Shell("failing", "exit 3"),
		testenv.Step{Calls: []testenv.Call{{ID: "write", Do: "write", Path: "prices.txt", Content: "tea 4 €\n"}}},
		// Cline turns the text into a list before its hooks see it.
		native("quoted", "run_commands", map[string]string{"commands": `["touch quoted.txt"]`}),
		native("unknown", "no_such_tool", map[string]string{}),
		testenv.Shell("denied", "touch gate-deny.txt"),
	))

	if !a.made("allowed.txt") || !a.made("quoted.txt") || a.made("gate-deny.txt") {
		t.Errorf("only the denied call should not have run:\n%s", a.Purser("show", "last").Stdout)
	}
	if s := a.session(); s.ToolCalls != 6 || s.Denied != 1 || s.Mismatches+s.Gaps != 0 || s.GatedAt.IsZero() {
		t.Errorf("want 6 calls, 1 denied, and no mismatch: %+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
	}
	a.one(capsule.KindPrompt, "Tidy the shop.")
	if call := a.one(capsule.KindCall, "touch allowed.txt"); call.ParentID != a.one(format.KindDecision, "touch allowed.txt").ID {
		t.Errorf("the call does not name its decision:\n%s", call.text)
	}
	a.wantNothingLeft()

	a.Purser("uninstall", "cline")
	left, _ := filepath.Glob(filepath.Join(a.Home, ".cline", "hooks", "*"))
	text, _ := os.ReadFile(filepath.Join(a.Home, ".cline", "hooks", "PreToolUse"))
	if _, err := os.Stat(filepath.Join(a.Home, "shop-hook-ran")); err != nil || len(left) != 1 || string(text) != theirs {
		t.Errorf("the user's hook should have run (%v), and be all that is left: %v", err, left)
	}
}

func TestClineRunsAHeldCallOnceInTheResumedTask(t *testing.T) {
	const command = "echo coin >> till.txt"
	scenario := testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: "Fill the till.", Steps: []testenv.Step{testenv.Shell("held", command)}},
		{Prompt: "You may go on.", Session: "resume", Steps: []testenv.Step{testenv.Shell("approved", command), testenv.Shell("again", command)}},
	}}
	a := realCline(t)
	a.write("Documents/Cline/Hooks/.keep", "") // as with the extension, whose folder the CLI shares
	a.installGate(testPolicy)
	a.Play(scenario, "--turn", "1")
	var waiting []struct{ ID string }
	if a.decode(&waiting, "approvals"); len(waiting) != 1 || a.made("till.txt") {
		t.Fatalf("want one hold and no till.txt; waiting: %v", waiting)
	}

	a.Purser("approve", waiting[0].ID, "--yes")
	screen := a.Play(scenario, "--turn", "2").Stdout

	if till, err := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" {
		t.Errorf("the till holds %q (%v), want one coin", till, err)
	}
	if !strings.Contains(screen, "purser approve ") || !strings.Contains(screen, "send it another message") {
		t.Error("the terminal did not say how to go on")
	}
	if s := a.session(); s.ToolCalls != 3 || s.Held != 2 || s.Mismatches != 0 {
		t.Errorf("want 3 calls, 2 of them held, and no mismatch: %+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
	}
	a.one(capsule.KindPrompt, "You may go on.")
}
