package test

import (
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/testenv"
)

func TestOpenCodeIsRecordedAndGated(t *testing.T) {
	const task = "Count the shelves."
	a := pluginAgent(t, "opencode")
	gatedWork(a, testenv.Step{Calls: []testenv.Call{{ID: "spawn", Do: "subagent", Prompt: task}}}, 3, 1,
		testenv.Turn{Prompt: task, Session: "subagent", Steps: []testenv.Step{
			testenv.Shell("count", "echo 7 shelves"), testenv.Shell("stopped", "touch gate-deny-too.txt"), {Say: "Seven."},
		}})
	if a.made("gate-deny-too.txt") || a.one(capsule.KindPrompt, task).ParentID != a.one(capsule.KindCall, "subagent_type").ID {
		t.Errorf("the sub-agent was not gated, or not linked to its call:\n%s", a.Purser("show", "last").Stdout)
	}
}
