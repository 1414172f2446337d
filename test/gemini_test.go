package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

func realGemini(t *testing.T) realAgent {
	t.Parallel()
	return realAgent{testenv.Rig(t, "gemini"), t, "gemini"}
}

func TestGeminiIsRecordedAndGatedWithNoCallIDs(t *testing.T) {
	type input = map[string]any
	native := func(id, tool string, in input) testenv.Call { return testenv.Call{ID: id, Tool: tool, Input: in} }
	a := realGemini(t)
	a.installGate(testPolicy)
	a.Purser("doctor")
	scenario := testenv.OneTurn("Tidy the shop.",
		testenv.Shell("allowed", "touch allowed.txt"),
		testenv.Shell("denied", "touch gate-deny.txt"),
		testenv.Step{Calls: []testenv.Call{{ID: "write", Do: "write", Path: "menu/prices.txt", Content: "tea 4 €\n"}}},
		testenv.Step{Calls: []testenv.Call{
			{ID: "edit", Do: "edit", Path: "prices.txt", Old: "4", New: "5"}, // Gemini CLI finds the folder itself
			{ID: "failing", Do: "shell", Command: "exit 3"},
			{ID: "twin", Do: "shell", Command: "exit 3"},
			native("list", "list_directory", input{"dir_path": "menu", "wait_for_previous": true}),
			native("grep", "grep_search", input{"pattern": "tea"}),
			native("read", "read_file", input{"file_path": "./menu/prices.txt"}),
			// These are turned down before any hook fires.
			native("unknown", "no_such_tool", input{}),
			native("lacking", "write_file", input{"content": "x"}),
			native("outside", "read_file", input{"file_path": filepath.Join(a.Home, "note.txt")}),
			native("pattern", "grep_search", input{"pattern": "("}),
		}},
		testenv.Step{Calls: []testenv.Call{{ID: "spawn", Do: "subagent", Prompt: "Count the shelves."}}},
	)
	scenario.Turns = append(scenario.Turns, testenv.Turn{Prompt: "Count the shelves.", Session: "subagent", Steps: []testenv.Step{
		testenv.Shell("inner", "touch gate-deny-inner.txt"),
		{Calls: []testenv.Call{native("done", "complete_task", input{"result": input{"response": "Seven."}})}},
	}})
	played := a.Play(scenario)

	if !a.made("allowed.txt") || a.made("gate-deny.txt") || a.made("gate-deny-inner.txt") || !played.ModelSaw("The test policy forbids it.") {
		t.Errorf("only the denied calls should not have run, and the model should know why:\n%s", a.Purser("show", "last").Stdout)
	}
	if s := a.session(); s.ToolCalls != 16 || s.Failed != 8 || s.Denied != 2 || s.Mismatches+s.Gaps != 0 || s.GatedAt.IsZero() {
		t.Errorf("want 16 calls, 8 failed, 2 denied, and no mismatch: %+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
	}
	a.one(capsule.KindPrompt, "Tidy the shop.")
	if call := a.one(capsule.KindCall, "touch allowed.txt"); call.ParentID != a.one(format.KindDecision, "touch allowed.txt").ID {
		t.Errorf("the call does not name its decision:\n%s", call.text)
	}
	a.wantNothingLeft()
}

func TestGeminiRunsAHeldCallOnceInTheResumedSession(t *testing.T) {
	const command = "echo coin >> till.txt"
	scenario := testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: "Fill the till.", Steps: []testenv.Step{testenv.Shell("held", command), {Say: "I must wait."}}},
		{Prompt: "You may go on.", Session: "resume", Steps: []testenv.Step{
			testenv.Shell("approved", command), testenv.Shell("again", command), {Say: "Done."},
		}},
	}}
	a := realGemini(t)
	a.installGate(testPolicy)
	a.Play(scenario, "--turn", "1")
	var waiting []struct{ ID string }
	if a.decode(&waiting, "approvals"); len(waiting) != 1 || a.made("till.txt") {
		t.Fatalf("want one hold and no till.txt; waiting: %v", waiting)
	}

	a.Purser("approve", waiting[0].ID, "--yes")
	a.Play(scenario, "--turn", "2")

	if till, err := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" {
		t.Errorf("the till holds %q (%v), want one coin", till, err)
	}
	if s := a.session(); s.ToolCalls != 3 || s.Held != 2 || s.Mismatches != 0 {
		t.Errorf("want 3 calls, 2 of them held, and no mismatch: %+v\n%s", s.Totals, a.Purser("show", "last").Stdout)
	}
	a.one(capsule.KindCall, capsule.HumanApproved)
}

func TestGeminiFollowsFailModeWhenPurserIsGone(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"open", "closed"} {
		t.Run(mode, func(t *testing.T) {
			a := realGemini(t)
			// A binary under TMPDIR is copied into the home, where the test can remove it.
			a.Env = []string{"TMPDIR=" + filepath.Dir(testenv.Binary(t))}
			a.installGate("extends: default\nfail_mode: " + mode + "\n")
			a.Env = nil
			if err := os.Remove(filepath.Join(a.Home, ".purser", "bin", "purser")); err != nil {
				t.Fatal(err)
			}
			played := a.Play(testenv.OneTurn("Leave a mark.", testenv.Shell("a", "touch mark")))
			if a.made("mark") != (mode == "open") || len(played.Requests) != 2 {
				t.Errorf("the call ran: %v; the model was asked %d times, want 2", a.made("mark"), len(played.Requests))
			}
		})
	}
}
