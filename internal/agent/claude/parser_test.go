package claude_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

func TestOnlyWhatAPersonWroteIsAPrompt(t *testing.T) {
	const skill = "<command-message>ship</command-message>\n<command-name>/ship</command-name>\n<command-args>now</command-args>"
	queued := func(mode string) string {
		return `{"type":"attachment","attachment":{"type":"queued_command","commandMode":"` + mode + `","prompt":"wait"}}`
	}
	for row, want := range map[string]string{
		promptRow("<b>bold</b>?"): "prompt <b>bold</b>?",
		promptRow(skill):          "prompt /ship now",
		queued("prompt"):          "prompt wait",
		userRow(`[` + textBlock("<ide_opened_file>a.go</ide_opened_file>") + `,` + textBlock("fix it") + `]`): "prompt fix it",

		queued("task-notification"):                                               "note message to the model",
		with(`"promptSource":"system"`, promptRow("wake up")):                     "note message to the model",
		with(`"origin":{"kind":"peer"}`, promptRow("hello")):                      "note message to the model",
		with(`"isCompactSummary":true`, promptRow("so far")):                      "note summary of the conversation so far",
		promptRow("[Request interrupted by user for tool use]"):                   "note interrupted by the user",
		promptRow("<command-name>/clear</command-name>"):                          "note /clear",
		promptRow("<bash-input>ls</bash-input>"):                                  "note the user ran: ls",
		promptRow("<task-notification><summary>done</summary>"):                   "note done",
		with(`"isApiErrorMessage":true`, assistantRow("m", textBlock("API 529"))): "note the request to the model failed",

		with(`"isMeta":true`, promptRow("Caveat")):                         "",
		promptRow("<system-reminder>x</system-reminder>"):                  "",
		promptRow("<local-command-stdout>x</local-command-stdout>"):        "",
		`{"type":"api-request-blob","message":{"content":"a copy"}}`:       "",
		`{"type":"progress","data":{"message":` + callRow("nested") + "}}": "",
		`{"type":"some-new-row","message":7}`:                              "",
	} {
		var got []string
		for _, e := range record(t, agenttest.Write(t, "s.jsonl", row)).Entries {
			got = append(got, string(e.Kind), e.Prompt+e.Summary)
		}
		same(t, row, strings.Join(got, " "), want)
	}
}

func TestTheSamePromptTwiceIsTwoPrompts(t *testing.T) {
	book := recordRows(t, promptRow("yes"), promptRow("yes"),
		with(`"timestamp":"2026-01-02T03:04:05Z"`, promptRow("yes")), with(`"timestamp":"2026-01-02T03:04:06Z"`, promptRow("yes")))
	same(t, "prompts", len(book.Of(capsule.KindPrompt)), 4)
}

func TestOutcomes(t *testing.T) {
	decided := func(decision, row string) string { return with(`"permissionDecision":{`+decision+`}`, row) }
	const byUser = `"decision":"accept","source":"user_temporary"`
	ok := resultRow("t1", "ok")
	type outcome struct {
		Status    capsule.Status
		Authority string
	}
	for row, want := range map[string]outcome{
		ok:                                      {capsule.StatusSuccess, ""},
		resultRow("t1", "Permission to use it"): {capsule.StatusSuccess, ""},
		errorRow("t1", "Exit code 1"):           {capsule.StatusFailure, ""},
		errorRow("t1", "<tool_use_error>Sibling tool call errored"):                      {capsule.StatusFailure, ""},
		errorRow("t1", "<tool_use_error>File has not been read yet."):                    {capsule.StatusBlocked, ""},
		errorRow("t1", "The user doesn't want to proceed with this tool use."):           {capsule.StatusBlocked, ""},
		decided(`"decision":"reject","source":"hook"`, errorRow("t1", "no")):             {capsule.StatusBlocked, capsule.ByPolicy},
		decided(byUser, errorRow("t1", "Permission to use the port was refused")):        {capsule.StatusFailure, capsule.HumanApproved},
		decided(byUser, with(`"entrypoint":"sdk-ts"`, ok)):                               {capsule.StatusSuccess, capsule.ByPolicy},
		decided(`"decision":"accept","source":"user_permanent","reasonType":"rule"`, ok): {capsule.StatusSuccess, capsule.ByPolicy},
		decided(`"decision":"accept","source":"config","reasonType":"mode"`, ok):         {capsule.StatusSuccess, ""},

		userRow(`[{"type":"tool_result","tool_use_id":"t1","is_error":"true"}]`): {capsule.StatusFailure, ""},
		userRow(`[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":[` +
			textBlock("The user doesn't want to take this action right now.") + `]}]`): {capsule.StatusBlocked, ""},
	} {
		got := record(t, agenttest.Write(t, "s.jsonl", callRow("t1"), row)).Call("t1").Outcome
		same(t, row, outcome{got.EffectiveStatus(), got.AuthorityType}, want)
	}
}

func TestOnlyASuccessHasASideEffect(t *testing.T) {
	edit := func(id string) string {
		return with(`"cwd":"/shop"`, assistantRow("m"+id, toolUse(id, "Edit", `{"file_path":"`+id+`.txt"}`)))
	}
	book := recordRows(t, edit("done"), resultRow("done", "ok"), edit("failed"), errorRow("failed", "no"), edit("open"),
		resultRow("early", "ok"), edit("early"), errorRow("orphan", "no"))
	book.Want(agenttest.Totals{Calls: 4, Failed: 1, NoResult: 1})
	var effects []string
	for _, e := range book.Entries {
		effects = append(effects, e.SideEffects...)
	}
	same(t, "effects", effects, []string{"edited /shop/done.txt", "edited /shop/early.txt"})
}

func TestSubAgentsInTheMainFileAreToldApart(t *testing.T) {
	side := func(uuid, parent, row string) string {
		return with(`"isSidechain":true,"uuid":"`+uuid+`","parentUuid":`+parent, row)
	}
	book := recordRows(t, assistantRow("m1", toolUse("a", "Task", `{"prompt":"left"}`), toolUse("b", "Task", `{"prompt":"right"}`)),
		side("r", "null", promptRow("right")), side("l", "null", promptRow("left")),
		side("l2", `"l"`, callRow("t1")), side("r2", `"r"`, callRow("t2")))
	right, left := book.Of(capsule.KindPrompt)[0], book.Of(capsule.KindPrompt)[1]
	same(t, "parents", left.ParentKey+right.ParentKey, "ab")
	same(t, "agents", [2]string{book.Call("t1").AgentID, book.Call("t2").AgentID}, [2]string{left.AgentID, right.AgentID})
	same(t, "they differ", left.AgentID != right.AgentID, true)
}

func TestProvenance(t *testing.T) {
	call := record(t, recording(t, "basic")).Call("toolu_write")
	same(t, "session", call.Session, "a11ca824-4309-4257-8202-a5b4541ec234")
	same(t, "folder and version", [2]any{call.Env["cwd"], call.Env["version"]}, [2]any{"/home/dev/shop", "2.1.358"})
	same(t, "model and mode", [2]string{call.Model, call.PermissionMode}, [2]string{"claude-opus-5-6", "default"})
	same(t, "has a time", call.Timestamp.IsZero(), false)
}

func TestSavedOutputReplacesItsPreview(t *testing.T) {
	output := jsonl.String([]byte(record(t, recording(t, "basic")).Call("toolu_large").Outcome.Result))
	same(t, "lines", strings.Count(output, "of the stock report"), 1400)

	// A tool can print a preview of its own making.
	outside := agenttest.Write(t, "outside.txt", "not the tool's")
	dir := filepath.Dir(outside)
	saved := agenttest.Write(t, filepath.Join(dir, "s", "tool-results", "kept.txt"), "kept")
	if err := os.Symlink(outside, filepath.Join(filepath.Dir(saved), "link.txt")); err != nil {
		t.Skipf("no symbolic links here: %v", err)
	}
	for _, name := range []string{filepath.ToSlash(outside), "../../outside.txt", "link.txt", "..", ""} {
		preview := "<persisted-output>Full output saved to: " + name
		book := record(t, agenttest.Write(t, filepath.Join(dir, "s.jsonl"), callRow("t1"), resultRow("t1", preview)))
		same(t, name, string(book.Call("t1").Outcome.Result), `"`+preview+`"`)
	}
}

func TestRecognises(t *testing.T) {
	for row, want := range map[string]bool{
		promptRow("hi"): true,
		`{"type":"summary","summary":"x","leafUuid":"u"}`:                 true,
		`{"type":"session_meta","payload":{"id":"c"}}`:                    false,
		`{"role":"assistant","message":{"content":[]}}`:                   false,
		`{"type":"message","message":{"role":"user","content":"hi"}}`:     false,
		`{"id":"g","type":"user","content":"hi"}`:                         false,
		`{"hook_event_name":"Stop","session_id":"s","message":"waiting"}`: false,
	} {
		same(t, row, claude.Adapter{}.Recognises(agenttest.Write(t, "s.jsonl", row)), want)
	}
}

func TestRoots(t *testing.T) {
	for configured, want := range map[string]string{"": "home/.claude/projects", "other": "other/projects"} {
		m := agent.Machine{Home: "home", Getenv: func(name string) string { return map[string]string{"CLAUDE_CONFIG_DIR": configured}[name] }}
		same(t, "roots", claude.Adapter{}.Roots(m), []string{filepath.FromSlash(want)})
	}
}

func FuzzTranscript(f *testing.F) {
	const head = `"uuid":"u","sessionId":"s","cwd":"/shop","timestamp":"2026-01-02T03:04:05Z"`
	for _, rows := range [][]string{
		{with(head, promptRow("<bash-input>ls")), usageRow("m1", 1, 2, textBlock("a")), usageRow("m1", 1, 3), callRow("t1"), errorRow("t1", "no")},
		{resultRow("t1", "<persisted-output>"), with(head, assistantRow("m1", toolUse("t1", "Write", `{"file_path":"a"}`)))},
		{assistantRow("m1", toolUse("a", "Task", `{"prompt":"p"}`)), with(`"isSidechain":true,`+head, promptRow("p")), "{"},
		{`{"type":"system","subtype":"compact_boundary"}`, `{"type":"attachment","attachment":{"type":"queued_command","prompt":[{"type":"image"}]}}`},
	} {
		f.Add([]byte(strings.Join(rows, "\n")), uint(len(rows[0])))
	}
	f.Fuzz(func(t *testing.T, content []byte, cut uint) {
		agenttest.Fuzz(t, claude.Adapter{}, "s.jsonl", content, cut)
	})
}
