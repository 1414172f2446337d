package cursor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/testenv"
)

func TestEverySourceInEveryOrder(t *testing.T) {
	edit := object{"path": "/work/shop/a.go", "old_string": "a", "new_string": "b"}
	lookup := object{"key": "k", "n": 1}
	sources := map[byte]func(*desk){
		't': func(d *desk) {
			d.transcript("s/s.jsonl", said("user", asked("go")), said("assistant", words("On it.\n\n**A thought**"), use("Shell", command("ls")),
				use("Shell", command("ls")), use("StrReplace", edit), use("CallMcpTool", object{"server": "kv", "toolName": "get", "arguments": lookup})))
			d.record()
		},
		'e': func(d *desk) {
			newEditor(d, editorDB(d.m)).composer("s", object{}, user("go"), reply("On it."),
				tool("run_terminal_command_v2", "1", "completed", command("ls"), object{"output": "a"}),
				tool("run_terminal_command_v2", "2", "completed", command("ls"), object{"exitCode": 2}),
				tool("edit_file_v2", "3", "completed", object{"relativeWorkspacePath": "a.go"}, "ok"),
				tool("mcp-kv-get", "4", "completed", object{"tools": []object{{"name": "get", "parameters": text(lookup)}}}, "v"))
			d.record()
		},
		's': func(d *desk) {
			newStore(d, d.m, "s").messages(stored("user", asked("go")), stored("assistant", words("On it.")),
				storedCall(id("1"), "Shell", command("ls")), storedResult(id("1"), "Shell", "Exit code: 0"),
				storedCall(id("2"), "Shell", command("ls")), storedResult(id("2"), "Shell", "Exit code: 2"),
				storedCall(id("3"), "StrReplace", edit), storedResult(id("3"), "StrReplace", "ok"),
				storedCall(id("4"), "mcp_kv_get", lookup), storedResult(id("4"), "mcp_kv_get", "v"))
			d.record()
		},
		'h': func(d *desk) {
			d.hook(fired("beforeSubmitPrompt", "s", object{"prompt": "go"}))
			for _, call := range []object{ // the CLI's hooks may give a command an id of their own
				{"tool_name": "Shell", "tool_use_id": id("other"), "tool_input": command("ls"), "tool_output": `{"exitCode":0}`},
				{"tool_name": "Shell", "tool_use_id": id("2"), "tool_input": command("ls"), "tool_output": `{"exitCode":2}`},
				{"tool_name": "Write", "tool_use_id": "", "tool_input": object{"file_path": edit["path"], "content": "b"}, "tool_output": "{}"},
				{"tool_name": "MCP:get", "tool_use_id": id("4"), "tool_input": text(lookup), "tool_output": "v"},
			} {
				d.hook(fired("postToolUse", "s", call))
				d.hook(fired("postToolUse", "s", call))
			}
		},
	}
	for order := range strings.FieldsSeq("the teh hte het eth eht ths tsh hts hst sth sht") {
		t.Run(order, func(t *testing.T) {
			d := newDesk(t)
			for _, source := range []byte(order) {
				sources[source](d)
			}
			d.want("s", totals{Calls: 4, Failed: 1})
			if d.count("s", capsule.KindPrompt) != 1 || d.count("s", capsule.KindReply) != 1 {
				t.Errorf("got %s", d.ledger.Kinds(name, "s"))
			}
		})
	}
}

// The payloads and the transcripts are of one real session of Cursor 3.7.
func TestRealPayloadsWithTheirTranscripts(t *testing.T) {
	const parent, child = "6bd3db3e-e838-485e-befc-b5f0d05b18cd", "3e6a5f09-8e10-4614-8714-152f3cc1b719"
	data := testenv.Shared(t, "data", "transcripts", name)
	capture, err := os.ReadFile(filepath.Join(data, "hook-payloads.jsonl"))
	must(t, err)
	transcripts := func(d *desk) {
		must(d, os.CopyFS(filepath.Join(projectsDir(d.m), "Users-user-Desktop-langsmith-cli", transcriptsFolder, parent), os.DirFS(filepath.Join(data, parent))))
		d.record()
	}
	hooks := func(d *desk) {
		before := map[string]string{}
		for line := range strings.Lines(strings.ReplaceAll(string(capture), "/Users/user/.cursor", filepath.ToSlash(dir(d.m)))) {
			var logged struct{ Payload json.RawMessage }
			must(d, json.Unmarshal([]byte(line), &logged))
			e := d.hook(string(logged.Payload))
			if e.Call != nil {
				before[e.Call.ID] = e.Call.Fingerprint
			} else if len(e.Specs) > 0 && e.Specs[0].Fingerprint != "" && e.Specs[0].Fingerprint != before[e.Specs[0].CallID] {
				d.Errorf("the fingerprint of %q changed as it ran", e.Specs[0].CallID)
			}
		}
		if len(before) != 38 {
			d.Errorf("the gate was shown %d calls", len(before))
		}
	}
	// The transcripts have 41 calls, of which 4 fire no hook. Only hooks know of a pasted image's Write.
	tokens := capsule.Tokens{Input: 25124, CacheRead: 121017, CacheWrite: 25008, Output: 679}
	t.Run("transcripts first", func(t *testing.T) {
		d := newDesk(t)
		transcripts(d)
		hooks(d)
		hooks(d)
		d.want(parent, totals{Calls: 42, Failed: 1, NoResult: 4, Tokens: tokens})
		d.wantKinds(child, "")
		if got := d.count(parent, capsule.KindPrompt); got != 7 {
			t.Errorf("%d prompts", got)
		}
	})
	t.Run("hooks first, with the sub-agent's parent unknown", func(t *testing.T) {
		d := newDesk(t)
		hooks(d)
		d.want(parent, totals{Calls: 3, Tokens: tokens})
		transcripts(d)
		d.want(parent, totals{Calls: 7, NoResult: 4, Tokens: tokens})
		d.want(child, totals{Calls: 35, Failed: 1})
	})
}

func TestAnEditThatReadsUnderItsOwnIDIsNotLost(t *testing.T) {
	d := newDesk(t)
	for _, tool := range []string{"Read", "Write"} {
		d.hook(fired("postToolUse", "s", object{"tool_name": tool, "tool_use_id": id("x"), "tool_input": object{"file_path": "/a"}, "duration": 14.98}))
	}
	d.wantText("s", "wrote /a", `"duration_ms":14`)
}

func TestBadPayloads(t *testing.T) {
	m := machine(t)
	for _, payload := range []string{"", "[]", "{}", `{"hook_event_name":"preToolUse","workspace_roots":[]}`} {
		if _, err := (Adapter{}).Event(m, []byte(payload)); err == nil {
			t.Errorf("%q was accepted", payload)
		}
	}
	if e, err := (Adapter{}).Event(m, []byte(fired("stop", "../..", object{}))); err != nil || len(e.Transcripts) > 0 {
		t.Errorf("an id that is a path gives %q, %v", e.Transcripts, err)
	}
}

func TestAReplyIsNotDatedBeforeWhatHooksToldOf(t *testing.T) {
	d := newDesk(t)
	d.hook(fired("beforeSubmitPrompt", "s", object{"prompt": "go"}))
	d.hook(fired("postToolUse", "s", object{"tool_name": "Shell", "tool_input": command("ls")}))
	d.transcript("s.jsonl", said("user", words("<timestamp>Tuesday, Jun 9, 2020, 8:54 AM (UTC)</timestamp><user_query>go</user_query>")),
		said("assistant", words("Looking."), use("Shell", command("ls"))), said("assistant", words("Done.")))
	d.hook(fired("stop", "s", object{}))
	d.wantKinds("s", "prompt call reply reply")
	c := d.ledger.Capsules(name, "s")
	if !c[2].Trigger.Timestamp.Equal(c[0].Trigger.Timestamp) || !c[3].Trigger.Timestamp.Equal(c[1].Trigger.Timestamp) {
		t.Errorf("the replies are of %v and %v", c[2].Trigger.Timestamp, c[3].Trigger.Timestamp)
	}
}

func TestTheProjectOfACallInAWorkspaceOfSeveral(t *testing.T) {
	for file, want := range map[string]string{`c:\b\x.go`: "c:/b", `c:\b\..\c\x.go`: "c:/a", `c:\bb\x.go`: "c:/a"} {
		p := payload{Roots: []string{"/c:/a", "/c:/b"}, Tool: "Write", Input: []byte(text(object{"file_path": file}))}
		if got := p.project(); got != want {
			t.Errorf("%s is in %s", file, got)
		}
	}
}
