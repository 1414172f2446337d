package cursor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/livedb"
)

func command(s string) object { return object{"command": s} }

func TestEditorOutcomes(t *testing.T) {
	db := newEditor(t, editorDB(machine(t)))
	bubbles := []object{
		user("tidy up"),
		{"type": 2, "thinking": object{"text": "first look"}, "text": "Looking.", "tokenCount": object{"inputTokens": 7, "outputTokens": 3}},
		tool("run_terminal_command_v2", "ok", "completed", command("ls"), object{"output": "a"}, "userDecision", "accepted"),
		tool("run_terminal_cmd", "exit", "completed", command("false"), object{"exitCodeV2": 1}),
		tool("run_terminal_cmd", "refused", "completed", command("make"), nil, "userDecision", "rejected"),
		tool("read_file_v2", "error", "error", object{"targetFile": "gone"}, nil, "error", `{"message":"no such file"}`),
		tool("delete_file", "cancelled", "cancelled", object{"target_file": "a"}, nil),
		tool("edit_file_v2", "edit", "completed", object{"relativeWorkspacePath": "main.go"}, object{"ok": true}),
		tool("apply_patch", "patch", "completed", nil, "done", "rawArgs", "*** Begin Patch\n*** Add File: new.go\n+x\n*** Delete File: old.go\n"),
		tool("grep", "open", "loading", object{"pattern": "x"}, nil),
	}
	db.composer("c", object{"workspaceIdentifier": object{"uri": object{"fsPath": "/work/shop"}}}, bubbles...)
	src := agenttest.Source(t, db.path)
	src.Part = "c"
	book := agenttest.New(t, Adapter{})
	must(t, book.Read(src))
	book.Want(totals{Calls: 8, Failed: 4, NoResult: 1, Tokens: capsule.Tokens{Input: 7, Output: 3}})
	for word, want := range map[string]string{
		"ok": "success []", "exit": "failure []", "refused": "blocked []", "error": "failure []", "cancelled": "failure []",
		"edit": "success [edited main.go]", "patch": "success [wrote new.go deleted old.go]", "open": "pending []",
	} {
		if o := book.Call(id(word)).Outcome; fmt.Sprint(o.EffectiveStatus(), " ", o.SideEffects) != want || o.AuthorityType != "" {
			t.Errorf("%s: got %+v, want %s", word, o, want)
		}
	}
	if got := book.Texts(capsule.KindThinking); len(got) != 1 || got[0] != "first look" || book.Dirs["c"] != "/work/shop" {
		t.Errorf("thoughts %q in %q", got, book.Dirs)
	}
}

func TestEditorWhileItWrites(t *testing.T) {
	d := newDesk(t)
	db := newEditor(t, editorDB(d.m))
	busy := func() object { return object{"status": "generating"} }
	db.composer("c", busy(), user("build"), reply("I wi"))
	d.record()
	db.composer("c", busy(), user("build"), reply("I will."), tool("run_terminal_cmd", "x", "loading", command("ma"), nil))
	d.record()
	d.wantKinds("c", "prompt reply")
	db.composer("c", object{}, user("build"), reply("I will."), tool("run_terminal_cmd", "x", "loading", command("make"), nil))
	d.record()
	d.want("c", totals{Calls: 1, NoResult: 1})
	db.put(bubbleKey("c", "c"), text(tool("run_terminal_cmd", "x", "completed", command("make"), object{"output": "built"})))
	d.record()
	d.wantKinds("c", "prompt reply call result")
	d.wantText("c", "I will.", `"make"`, "built")

	db.composer("c", object{}, user("test instead")) // a rewind
	d.record()
	d.wantKinds("c", "prompt reply call result prompt")
}

func TestALockedDatabaseIsTriedLater(t *testing.T) {
	d := newDesk(t)
	db := newEditor(t, editorDB(d.m))
	db.composer("c", object{}, user("hello"))
	db.run("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
	if err := d.try("c", db.path); !errors.Is(err, livedb.ErrBusy) {
		t.Errorf("got %v", err)
	}
	db.run("COMMIT")
	d.record()
	d.wantKinds("c", "prompt")
}

func TestBrokenRowsStopNothingElse(t *testing.T) {
	d := newDesk(t)
	db := newEditor(t, editorDB(d.m))
	db.composer("c", object{}, user("one"), reply("torn"), reply("lost"), object{"type": 2, "toolFormerData": "odd", "text": "kept"}, user("two"), reply("late"))
	db.put(bubbleKey("c", "b"), `{"type":2,"te`)
	db.put(bubbleKey("c", "c"), nil)
	db.put(bubbleKey("c", "f"), nil)
	db.put(composerPrefix+"broken", "\xff{")
	db.put(composerPrefix+"deleted", nil)
	db.put(composerPrefix+"draft", "{}")
	d.record()
	d.wantKinds("c", "prompt gap gap reply prompt")
	d.wantKinds("broken", "gap")
	db.put(bubbleKey("c", "f"), text(reply("late")))
	d.record()
	d.wantKinds("c", "prompt gap gap reply prompt reply")

	damaged := agenttest.Write(t, editorFile, strings.Repeat("no database\n", 100))
	if err := d.try("", damaged); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestOldConversations(t *testing.T) {
	d := newDesk(t)
	calls := text(object{"b": tool("list_dir", "x", "completed", object{"path": "."}, object{"files": 1})["toolFormerData"]})
	newEditor(t, editorDB(d.m)).put(composerPrefix+"c", text(object{"conversation": []object{
		{"type": 1, "bubbleId": "a", "text": "look"},
		{"type": 2, "bubbleId": "b", "thinking": "hm", "capabilities": []object{{"data": object{"bubbleDataMap": calls}}}},
	}}))
	workspace := filepath.Join(editorDir(d.m), "workspaceStorage", "abc")
	agenttest.Write(t, filepath.Join(workspace, "workspace.json"), `{"folder":"file:///c%3A/my%20shop"}`)
	newEditor(t, filepath.Join(workspace, editorFile)).run(`INSERT INTO ItemTable VALUES ('composer.composerData', '{"allComposers":[{"composerId":"c"}]}')`)
	d.record()
	d.wantKinds("c", "prompt thinking call")
	if got := d.ledger.Chain(name, "c").Dir; got != "c:/my shop" {
		t.Errorf("the folder is %q", got)
	}
}

func TestSubagentsAndForksInTheEditor(t *testing.T) {
	d := newDesk(t)
	db := newEditor(t, editorDB(d.m))
	ls := tool("run_terminal_cmd", "ls", "completed", command("ls"), "a")
	db.composer("parent", object{"subagentComposerIds": []string{"child", "parent"}}, user("go"), ls)
	db.composer("child", object{"subagentInfo": object{"parentComposerId": "parent"}}, user("task"), tool("grep", "g", "completed", object{"pattern": "x"}, "b"))
	db.composer("fork", object{}, user("go"), ls, tool("run_terminal_cmd", "again", "completed", command("ls"), "a"))
	e := d.hook(fired("preToolUse", "child", object{"tool_name": "Grep", "tool_input": object{"pattern": "x"}}))
	if e.Session != "parent" || e.Call.AgentID != "child" {
		t.Errorf("a sub-agent's call is %+v in %q", e.Call, e.Session)
	}
	d.hook(fired("stop", "parent", object{}))
	d.want("parent", totals{Calls: 2})
	d.wantKinds("fork", "")
	d.record()
	d.want("parent", totals{Calls: 2})
	d.want("fork", totals{Calls: 1})
}

func TestManyAndLongConversations(t *testing.T) {
	d := newDesk(t)
	db := newEditor(t, editorDB(d.m))
	long := []object{user("go")}
	for i := range 2*batchMessages + 50 {
		long = append(long, tool("run_terminal_cmd", fmt.Sprint(i), "completed", command("ls"), "a"))
	}
	db.composer("long", object{}, long...)
	for i := range 210 {
		db.composer(fmt.Sprint("c", i), object{}, user("hello"))
	}
	d.record()
	d.want("long", totals{Calls: len(long) - 1})
	if sources, err := (Adapter{}).Split(agenttest.Source(t, db.path), ""); len(sources) != 211 || err != nil {
		t.Errorf("%d sources, %v", len(sources), err)
	}
}

func TestNoQueryScansTheEditorsTable(t *testing.T) {
	db := newEditor(t, editorDB(machine(t)))
	for _, query := range []string{valueQuery, composersQuery, bubblesQuery} {
		var plan string
		must(t, db.QueryRow("EXPLAIN QUERY PLAN "+strings.ReplaceAll(query, "?", "'k'")).Scan(new(int), new(int), new(int), &plan))
		if !strings.HasPrefix(plan, "SEARCH") {
			t.Errorf("%s: %s", query, plan)
		}
	}
}
