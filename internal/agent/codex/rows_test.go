package codex

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

// uuidAt returns a version 7 UUID of some seconds after noon on 2 January 2026.
func uuidAt(seconds int) string {
	ms := 1767355200000 + 1000*int64(seconds)
	return fmt.Sprintf("%08x-%04x-7abc-8def-0123456789ab", ms>>16, ms&0xffff)
}

func quoted(text string) string { return string(agent.Raw(text)) }

func envelope(kind, members string) string {
	return `{"timestamp":"2026-01-02T12:00:00.000Z","type":"` + kind + `","payload":{` + members + `}}`
}

func metaRow(id, more string) string {
	return envelope("session_meta", `"id":"`+id+`","cwd":"/shop"`+more)
}

func turnRow(id string) string {
	return envelope("event_msg", `"type":"task_started","turn_id":"`+id+`"`)
}

func saidRow(role, text string) string {
	return envelope("response_item", `"type":"message","role":"`+role+`","content":[{"type":"input_text","text":`+quoted(text)+`}]`)
}

func typedRow(text string) string {
	return envelope("event_msg", `"type":"user_message","message":`+quoted(text))
}

func callRow(id, tool, arguments string) string {
	return envelope("response_item", `"type":"function_call","call_id":"`+id+`","name":"`+tool+`","arguments":`+quoted(arguments))
}

func shellRow(id, command string) string {
	return callRow(id, "exec_command", `{"cmd":`+quoted(command)+`}`)
}

func scriptRow(id, source string) string {
	return envelope("response_item", `"type":"custom_tool_call","call_id":"`+id+`","name":"exec","input":`+quoted(source))
}

func outputRow(id, text string) string {
	return envelope("response_item", `"type":"function_call_output","call_id":"`+id+`","output":`+quoted(text))
}

func ranRow(id, command string) string {
	return envelope("event_msg", `"type":"item_completed","item":{"type":"CommandExecution","id":"`+id+
		`","command":["/bin/bash","-lc",`+quoted(command)+`],"status":"completed","exit_code":0}`)
}

func tokensRow(total, last int) string {
	return envelope("event_msg", fmt.Sprintf(
		`"type":"token_count","info":{"total_token_usage":{"input_tokens":%d},"last_token_usage":{"input_tokens":%d}}`, total, last))
}

const (
	exitedWell = "Exit code: 0\nWall time: 0 seconds\nOutput:\n"
	scriptDone = "Script completed\nWall time 0.1 seconds\nOutput:\n"
	paginated  = `,"history_mode":"paginated"`
)

// recordRows records a rollout, and checks that no cut changes what it gives.
func recordRows(t *testing.T, rows ...string) *agenttest.Book {
	t.Helper()
	path := agenttest.Write(t, "rollout.jsonl", rows...)
	agenttest.CutInvariant(t, Adapter{}, path)
	return agenttest.Record(t, Adapter{}, path)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// ledgerOf lists the calls as "tool summary: status".
func ledgerOf(book *agenttest.Book) (lines []string) {
	for _, c := range book.Calls() {
		summary := []rune(c.Summary)
		lines = append(lines, fmt.Sprintf("%s %s: %s", c.Tool, string(summary[:min(len(summary), 40)]), c.Outcome.EffectiveStatus()))
	}
	return lines
}

func inputTokens(n int64) capsule.Tokens { return capsule.Tokens{Input: n} }
