package codex

import (
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestOnlyWhatTheUserWroteIsAPrompt(t *testing.T) {
	const tagged = "<my_task>count</my_task>"
	book := recordRows(t, metaRow("s", ""),
		saidRow("developer", "rules"), saidRow("user", "<environment_context>here</environment_context>"),
		saidRow("user", "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nbe kind\n</INSTRUCTIONS>"),
		saidRow("user", "again"), typedRow("again"), saidRow("user", "again"), typedRow("again"),
		typedRow("event first"), saidRow("user", "event first"),
		saidRow("user", "<subagent_notification>done</subagent_notification>"),
		saidRow("user", "<user_shell_command><command>\nls\n</command></user_shell_command>"),
		saidRow("user", tagged), typedRow(tagged), saidRow("user", "<b>bold</b>"))
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"again", "again", "event first", tagged, "<b>bold</b>"})
	same(t, "notes", book.Texts(capsule.KindNote), []string{"news of a sub-agent", "the user ran: ls", "message to the model"})
}

func TestAPromptKeepsItsImage(t *testing.T) {
	book := recordRows(t, metaRow("s", ""), envelope("response_item", `"type":"message","role":"user","content":[`+
		`{"text":"<image name=[Image #1]>"},{"type":"input_image","image_url":"data:image/png;base64,AAAA"},{"text":"</image>"},{"text":"see"}]`))
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"see"})
	same(t, "image", string(book.Entries[0].Structured), `[{"type":"input_image","image_url":"data:image/png;base64,AAAA"}]`)
}

func TestAnEditorsContextGoesBesideThePrompt(t *testing.T) {
	book := recordRows(t, metaRow("s", ""), saidRow("user", "# Context from my IDE setup:\n## My request for Codex:\nfix it"))
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"fix it"})
	same(t, "context", string(book.Entries[0].Structured), `[{"type":"editor_context","text":"# Context from my IDE setup:"}]`)
}

func TestEventsAreNotes(t *testing.T) {
	book := recordRows(t, metaRow("s", ""),
		envelope("compacted", `"message":"","replacement_history":[{"type":"message","role":"user","content":"old"}]`),
		envelope("event_msg", `"type":"thread_rolled_back","num_turns":2`),
		envelope("event_msg", `"type":"task_complete","error":{"message":"out of credit"}`),
		envelope("a_later_invention", `"type":7`))
	same(t, "notes", book.Texts(capsule.KindNote), []string{"compacted the conversation", "took back the last turns (2)", "the turn failed"})
	same(t, "entries", len(book.Entries), 3)
	same(t, "error", book.Entries[2].Response, "out of credit")
}

func oldestRows() []string {
	return []string{
		`{"id":"old","timestamp":"2025-08-01T10:00:00Z","instructions":null,"git":{"branch":"main"}}`, `{"record_type":"state"}`,
		`{"type":"message","role":"user","content":[{"text":"<environment_context><cwd>/shop</cwd></environment_context>"}]}`,
		`{"type":"reasoning","summary":[{"text":"hm"}],"content":null}`,
		`{"type":"local_shell_call","call_id":"a","action":{"type":"exec","command":["bash","-lc","ls"]}}`,
		`{"type":"function_call_output","call_id":"a","output":{"content":"no","success":false}}`,
	}
}

func TestTheOldestLayout(t *testing.T) {
	book := recordRows(t, oldestRows()...)
	same(t, "calls", ledgerOf(book), []string{"local_shell ls: failure"})
	same(t, "thinking", book.Texts(capsule.KindThinking), []string{"hm"})
	same(t, "folders", book.Dirs, map[string]string{"old": "/shop"})
	same(t, "surroundings", book.Call("a").Env, map[string]any{"cwd": "/shop", "git_branch": "main"})
	same(t, "time", book.Call("a").Timestamp, time.Date(2025, 8, 1, 10, 0, 0, 0, time.UTC))
}

func TestARolloutWithATornHeaderIsNamedByItsFile(t *testing.T) {
	path := agenttest.Write(t, rolloutPath("", "", uuidAt(0)), `{"type":"session_me`, saidRow("user", "open"))
	book := agenttest.Record(t, Adapter{}, path)
	book.Want(agenttest.Totals{Gaps: 1})
	same(t, "session", book.Of(capsule.KindPrompt)[0].Session, uuidAt(0))
}

func TestRecognises(t *testing.T) {
	for line, want := range map[string]bool{
		metaRow("s", ""): true, saidRow("user", "open"): true, oldestRows()[0]: true,
		`{"session_id":"s","ts":1,"text":"from history.jsonl"}`:           false,
		`{"id":"1","timestamp":"2026-01-02T12:00:00Z","level":"info"}`:    false,
		`{"type":"message","id":"1","message":{"role":"user"}}`:           false,
		`{"type":"user","sessionId":"s","message":{"content":"another"}}`: false,
	} {
		same(t, line, Adapter{}.Recognises(agenttest.Write(t, "a.jsonl", line)), want)
	}
}
