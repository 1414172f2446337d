package cursor

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestStoreAsItGrows(t *testing.T) {
	wrapped := stored("assistant", words("Wrapped."))
	all := []string{
		`{"role":"system","content":"You are an agent."}`,
		`{"role":"user","content":"<user_info>\nOS: linux\nWorkspace Path: /work/shop\n</user_info>"}`,
		stored("user", asked("again")),
		stored("assistant", object{"type": "reasoning", "text": "hm"}, words("Writing.")),
		storedCall(id("w"), "Write", object{"path": "/work/shop/a", "contents": "x"}), storedResult(id("w"), "Write", "Wrote it"),
		storedCall("call_0", "Shell", command("false")), storedResult("call_0", "Shell", "Exit code: 1\n"),
		stored("user", asked("again")),
		storedCall("call_0", "Shell", command("false")), storedResult("call_0", "Shell", "Exit code: 0\n"),
		storedCall(id("no"), "Shell", command("make")), storedResult(id("no"), "Shell", "Rejected: not now"),
		"\x22" + string(rune(len(wrapped))) + wrapped, "\x00\x01 of no known form",
		storedCall(id("open"), "Read", object{"path": "a"}),
	}
	for _, step := range []int{1, 5, len(all)} {
		db, book := newStore(t, machine(t), "s"), agenttest.New(t, Adapter{})
		db.blob(stored("user", asked("left over")))
		for n := len(all) % step; n <= len(all); n += step {
			if n > 0 {
				db.messages(all[:n]...)
			}
			book.Record(db.path)
		}
		book.Forget().Record(db.path).Want(totals{Calls: 5, Failed: 2, NoResult: 1, Gaps: 1})
		got := strings.Join(append(book.Texts(capsule.KindPrompt), book.Texts(capsule.KindReply)...), " ")
		if got != "again again Writing. Wrapped." || book.Dirs["s"] != "/work/shop" && step > 1 {
			t.Errorf("step %d: %q in %q", step, got, book.Dirs)
		}
		if w, no := book.Call(id("w")).Outcome, book.Call(id("no")).Outcome; strings.Join(w.SideEffects, "") != "wrote /work/shop/a" || no.Status != capsule.StatusBlocked {
			t.Errorf("step %d: %+v and %+v", step, w, no)
		}
	}
}

func TestStoreAfterASummary(t *testing.T) {
	d := newDesk(t)
	db := newStore(t, d.m, "s")
	kept := []string{storedCall(id("a"), "Shell", command("ls")), storedResult(id("a"), "Shell", "a")}
	db.messages(append([]string{stored("user", asked("one")), stored("assistant", words("First."))}, kept...)...)
	d.hook(fired("stop", "s", object{}))
	db.messages(`{"role":"user","content":"So far…","providerOptions":{"cursor":{"isSummary":true}}}`, kept[0], kept[1], stored("user", asked("two")))
	d.hook(fired("sessionEnd", "s", object{}))
	d.wantKinds("s", "prompt reply call note prompt")

	db.root("\x7a\x03new")
	if err := d.try("", db.path); err == nil || !strings.Contains(err.Error(), "cannot be read") {
		t.Errorf("a root of an unknown form: %v", err)
	}
}

func FuzzRows(f *testing.F) {
	f.Add([]byte("\x0a\x02{}\x10\x01\x09abcdefgh"))
	f.Add([]byte(storedCall("a", "CallMcpTool", object{"toolName": "x", "arguments": "{}"})))
	f.Add([]byte(text(tool("edit_file_v2", "a", "error", object{"path": "a"}, "b"))))
	f.Add([]byte(fired("postToolUse", "c", object{"tool_name": "Shell", "tool_input": command("ls"), "duration": 1.5})))
	m := machine(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var b bubble
		decode(data, &b)
		e, _ := Adapter{}.Event(m, data)
		specs := b.specs(e.Specs, &witness{}, "b")
		message, _ := messageOf(data)
		s := store{ids: []string{"m"}, at: &place{}}
		specs, err := s.parts(s.user(specs, 0, &message), 0, &message)
		must(t, err)
		for _, spec := range specs {
			must(t, spec.Validate())
			Adapter{}.Restate(spec.Tool, spec.Arguments)
		}
	})
}
