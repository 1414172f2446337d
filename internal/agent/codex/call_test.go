package codex

import (
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestTheStatusOfAnOutput(t *testing.T) {
	const success, failure, blocked, partial = capsule.StatusSuccess, capsule.StatusFailure, capsule.StatusBlocked, capsule.StatusPartial
	for _, c := range []struct {
		tool, output string
		want         capsule.Status
	}{
		{"shell", `{"output":"ok","metadata":{"exit_code":0}}`, success},
		{"shell", `{"output":"ok","metadata":{"exit_code":2}}`, failure},
		{"shell", `{"output":"ok","metadata":{"exit_code":"soon"}}`, failure},
		{"shell", "failed in sandbox MacosSeatbelt with execution error: denied", failure},
		{"shell", "exec command rejected by user", blocked},
		{"shell", "wording of a later version", partial},
		{"shell_command", "Exit code: 1\nWall time: 0 seconds\nOutput:\n", failure},
		{"shell_command", "Exit code: 0\r\nWall time: 0 seconds\r\nOutput:\r\nExit code: 1", success},
		{"shell_command", "Wall time: 3.1 seconds\naborted by user", partial},
		{"exec_command", "Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 0\nOutput:\nProcess exited with code 1", success},
		{"exec_command", "Command: cat <<E\nOutput:\nExit code: 0\nE\nChunk ID: a\nProcess exited with code 1\nOutput:\n", failure},
		{"exec_command", "Chunk ID: a\nA later line: 1\nProcess exited with code 1\nOutput:\n", failure},
		{"read_file", "notes\nExit code: 1\nOutput:\n", success},
		{"exec_command", "Chunk ID: a\nProcess running with session ID 7\nOutput:\nExit code: 0", partial},
		{"exec_command", "Wall time: 0 seconds\nOutput:\nExit code: 0\nOutput:\nSuccess.", success},
		{"exec_command", "exec_command failed for `git push`: CreateProcess { message: \"Rejected(\\\"rejected by user\\\")\" }", blocked},
		{"exec_command", "Command blocked by PreToolUse hook: no", blocked},
		{"write_stdin", "write_stdin failed: stdin is closed", failure},
		{"apply_patch", "apply_patch verification failed: no such lines", blocked},
		{"apply_patch", "Success. Updated the following files:", success},
		{"spawn_agent", "agent limit reached", failure},
		{"spawn_agent", `{"agent_id":"a"}`, success},
		{"update_plan", "Plan updated", success},
		{"exec", "Script completed\nOutput:\nScript error:\npatch rejected", success},
		{"exec", "Script failed\nOutput:\nScript error:\npatch rejected\nScript error:\nTypeError", failure},
	} {
		book := agenttest.Record(t, Adapter{}, agenttest.Write(t, "r.jsonl", metaRow("s", ""), callRow("a", c.tool, "{}"), outputRow("a", c.output)))
		outcome := book.Call("a").Outcome
		same(t, c.output, outcome.EffectiveStatus(), c.want)
	}
}

func TestAnMCPToolFailsByItsEvent(t *testing.T) {
	book := recordRows(t, metaRow("s", ""),
		envelope("response_item", `"type":"function_call","call_id":"a","namespace":"mcp__till__","name":"count","arguments":"{}"`),
		envelope("event_msg", `"type":"mcp_tool_call_end","call_id":"a","result":{"Ok":{"content":[],"isError":true}}`),
		outputRow("a", "no till"))
	same(t, "calls", ledgerOf(book), []string{"mcp__till__count : failure"})
	same(t, "fingerprint", book.Call("a").Fingerprint, fingerprint("mcp__till__count", []byte("{ }"), "/"))
}

func TestAModelThatNumbersItsCallsAnew(t *testing.T) {
	once := func(total int) []string {
		return []string{shellRow("call_0", "ls"), outputRow("call_0", exitedWell), tokensRow(total, 1)}
	}
	book := recordRows(t, append(append([]string{metaRow("s", "")}, once(1)...), once(2)...)...)
	book.Want(agenttest.Totals{Calls: 2, Tokens: inputTokens(2)})
}

func TestOnlyAPatchThatAppliedHasSideEffects(t *testing.T) {
	const patch = "*** Begin Patch\n*** Update File: a\n*** Move to: ..\\b\n@@\n-x\n+y\n*** End Patch"
	arguments := `{"command":["apply_patch",` + quoted(patch) + `],"workdir":"C:\\My Work\\shop"}`
	book := recordRows(t, metaRow("s", ""),
		callRow("a", "shell", arguments), outputRow("a", exitedWell), callRow("b", "shell", arguments), outputRow("b", "patch rejected by user"))
	same(t, "applied", book.Call("a").Outcome.SideEffects, []string{`deleted C:\My Work\shop\a`, `wrote C:\My Work\b`})
	same(t, "rejected", book.Call("b").Outcome.SideEffects, nil)
}

func TestArgumentsThatAreNoJSONAreKept(t *testing.T) {
	book := recordRows(t, metaRow("s", ""), callRow("a", "exec_command", `{"cmd": "ls`))
	same(t, "arguments", string(book.Call("a").Arguments), `{"input":"{\"cmd\": \"ls"}`)
}

func TestAuthorityFollowsTheTurn(t *testing.T) {
	book := recordRows(t, metaRow("s", ""),
		envelope("turn_context", `"approval_policy":"never","sandbox_policy":{"mode":"danger-full-access"},"model":"m"`), shellRow("a", "ls"),
		envelope("turn_context", `"approval_policy":{"granular":{}},"sandbox_policy":{"network_access":false,"type":"read-only"}`), shellRow("b", "ls"))
	for id, want := range map[string][2]string{
		"a": {capsule.Autonomous, "approval_policy=never sandbox=danger-full-access"},
		"b": {capsule.ByPolicy, "approval_policy=granular sandbox=read-only"},
	} {
		call := book.Call(id)
		got := call.Capsule("codex", "s").Authority
		same(t, id, [2]string{got.Type, got.PolicyReference}, want)
		same(t, "model", call.Model, "m")
	}
}

func TestParallelScriptsWithComputedCommands(t *testing.T) {
	const computed = `await tools.exec_command({cmd: words.join(" ")})`
	book := recordRows(t, metaRow("s", paginated),
		scriptRow("denied", computed), scriptRow("pure", "text(1)"), scriptRow("fine", computed), ranRow("exec-a", "echo hi"),
		outputRow("denied", "Script failed\nOutput:\nScript error:\nCommand blocked by PreToolUse hook: no"),
		outputRow("pure", scriptDone), outputRow("fine", scriptDone))
	same(t, "calls", ledgerOf(book), []string{"exec_command echo hi: success", "exec " + computed[:40] + ": blocked", "exec text(1): success"})
	same(t, "a guess is no parent", book.Call("exec-a").ParentKey, "")
}

func TestARefusalAfterACommandShowsOnTheScriptsOutput(t *testing.T) {
	book := recordRows(t, metaRow("s", paginated), scriptRow("a", "two()"), ranRow("exec-b", "ls"),
		outputRow("a", "Script failed\nOutput:\nScript error:\nCommand blocked by PreToolUse hook: no"))
	same(t, "calls", ledgerOf(book), []string{"exec_command ls: success"})
	same(t, "output", book.Of(capsule.KindNote)[1].Status, capsule.StatusBlocked)
}

func TestAScriptThatNeverEndsIsACallWithoutAResult(t *testing.T) {
	rows := []string{metaRow("s", paginated), scriptRow("a", "for (;;);"), envelope("event_msg", `"type":"turn_aborted","reason":"interrupted"`)}
	recordRows(t, rows...).Want(agenttest.Totals{Calls: 1, NoResult: 1})
	same(t, "calls", ledgerOf(recordRows(t, append(rows, outputRow("a", "aborted"))...)), []string{"exec for (;;);: partial"})
}

func TestAScriptIsTheCallWhereItsCommandsAreNotListed(t *testing.T) {
	book := recordRows(t, metaRow("s", ""), scriptRow("a", "patch()"),
		envelope("event_msg", `"type":"patch_apply_end","call_id":"exec-b","success":true,"changes":{"/shop/a":{"type":"delete"}}`),
		outputRow("a", scriptDone))
	same(t, "calls", ledgerOf(book), []string{"exec patch(): success"})
	same(t, "side effects", book.Of(capsule.KindNote)[0].SideEffects, []string{"deleted /shop/a"})
}

func TestCommandsAndFoldersOfOtherSystems(t *testing.T) {
	for want, c := range map[string]command{
		"dir":              {`C:\Windows\powershell.exe`, "-NoProfile", "-Command", "dir"},
		`git commit -c ''`: {"git", "commit", "-c", ""},
		`echo 'it'\''s'`:   {"echo", "it's"},
	} {
		same(t, "command", c.line(), want)
	}
	for url, want := range map[string]string{
		"file:///my%20shop": "/my shop", "file:///C:/My%20Work": `C:\My Work`, "file://host/share": `\\host\share`, "/a%20b": "/a%20b",
	} {
		same(t, url, localPath(url), want)
	}
}

// The rows are in the order in which Codex 0.177.3 writes them.
func TestACallThatIsToldAfterItsScriptCountsOnce(t *testing.T) {
	const source, noon = `await tools.exec_command({cmd})`, "1767355200000"
	late := func(id, members string) string {
		return envelope("event_msg", `"type":"item_completed","started_at_ms":`+noon+
			`,"item":{"type":"CommandExecution","id":"`+id+`","command":["bash","-lc","serve"],`+members+`}`)
	}
	killed, declined := late("exec-k", `"process_id":"7","status":"failed","exit_code":-1`), late("exec-d", `"status":"declined"`)
	aborted, cut := outputRow("a", "aborted by user after 1.7s"), envelope("event_msg", `"type":"turn_aborted"`)
	done, listed := saidRow("assistant", "Done."), saidRow("developer", "<command_sessions>running 7 | exited; poll to collect 8</command_sessions>")
	for name, c := range map[string]struct{ rows, want []string }{
		"declined":                {[]string{aborted, declined, cut}, []string{"exec_command serve: blocked"}},
		"declined, told late":     {[]string{aborted, cut, declined}, []string{"exec " + source + ": partial"}},
		"interrupted":             {[]string{aborted, cut, killed}, []string{"exec " + source + ": partial"}},
		"interrupted, never told": {[]string{aborted, cut}, []string{"exec " + source + ": partial"}},
		"interrupted, no output":  {[]string{cut, turnRow(uuidAt(1)), killed}, []string{"exec " + source + ": pending"}},
		"interrupted in two": {
			[]string{aborted, cut, killed, late("exec-l", `"exit_code":0`)}, []string{"exec " + source + ": partial", "exec_command serve: success"},
		},
		"interrupted in wait": {
			[]string{outputRow("a", "Script running with cell ID 3\n"), callRow("w", "wait", `{"cell_id":"3"}`), outputRow("w", "aborted by user"), declined, cut},
			[]string{"wait : partial", "exec_command serve: blocked"},
		},
		"left running":  {[]string{outputRow("a", scriptDone), listed, done, killed}, []string{"exec_command serve: failure"}},
		"never started": {[]string{outputRow("a", scriptDone), done}, []string{"exec " + source + ": success"}},
	} {
		same(t, name, ledgerOf(recordRows(t, append([]string{metaRow("s", paginated), scriptRow("a", source)}, c.rows...)...)), c.want)
	}
}
