//go:build unix

package tools

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/redact"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func edit(path, from, to string) object {
	return object{"path": path, "old_string": from, "new_string": to}
}

func TestRead(t *testing.T) {
	o := scratch(t)
	s := open(t, o)
	if got := expect(t, s, "file_read", object{"path": o.Workspace + "/a.txt", "start_line": 2, "end_line": json.Number("2.0")}, "", ""); got != "two\n" {
		t.Errorf("got %q", got)
	}
	put(t, o.Workspace+"/long", strings.Repeat("1234567\n", maxText/8)+"last")
	put(t, o.Workspace+"/binary", "a\x00b")
	put(t, o.Workspace+"/huge", "")
	must(t, os.Truncate(o.Workspace+"/huge", maxFile+1))
	must(t, syscall.Mkfifo(o.Workspace+"/pipe", 0o600))
	must(t, os.Symlink("loop", o.Workspace+"/loop"))
	expect(t, s, "file_read", object{"path": "long"}, "", "go on with start_line 16385]")
	expect(t, s, "file_read", object{"path": "long", "start_line": 16385}, "", "last")
	expect(t, s, "file_read", object{"path": "a.txt", "start_line": 1e30}, harness.InvalidInput, "the last line of a.txt is 3")
	expect(t, s, "file_read", object{"path": "no/such"}, harness.NotFound, "Cannot read no/such: no such file")
	expect(t, s, "file_read", object{"path": "huge"}, harness.OutputTooLarge, "16 MiB")
	for path, why := range map[string]string{".": "a folder", "binary": "not UTF-8", "pipe": "not a regular file", "loop": "too many", "a.txt/x": "not a directory"} {
		expect(t, s, "file_read", object{"path": path}, harness.Failed, why)
	}
}

func TestWriteAndEdit(t *testing.T) {
	o := scratch(t)
	s, path := open(t, o), o.Workspace+"/new/deep/f"
	expect(t, s, "file_write", object{"path": "new/deep/f", "content": "\ufeffa\r\nb\r\nb\r\n"}, "", "Wrote 12 bytes")
	must(t, os.Chmod(path, 0o751))
	must(t, os.Symlink(path, o.Workspace+"/link"))
	expect(t, s, "file_edit", edit("link", "a\nb", "x\ny\nb"), "", "Replaced 1")
	expect(t, s, "file_edit", edit("link", "b", "c"), harness.InvalidInput, "2 times")
	expect(t, s, "file_edit", edit("link", "q", "c"), harness.StringNotFound, "not in link")
	expect(t, s, "file_edit", edit("absent", "q", "c"), harness.NotFound, "")
	expect(t, s, "file_edit", object{"path": "link", "old_string": "b", "new_string": "c", "replace_all": true}, "", "Replaced 2")
	holds(t, path, "\ufeffx\r\ny\r\nc\r\nc\r\n")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o751 {
		t.Errorf("the mode was lost: %v, %v", info, err)
	}
	must(t, os.Chmod(path, 0o444))
	expect(t, s, "file_write", object{"path": "link", "content": ""}, harness.PermissionDenied, "")

	var all strings.Builder
	for i := range 12 {
		fmt.Fprintf(&all, "<%d>", i)
	}
	put(t, o.Workspace+"/many", all.String())
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() { expect(t, s, "file_edit", edit("many", fmt.Sprintf("<%d>", i), "."), "", "") })
	}
	wg.Wait()
	holds(t, o.Workspace+"/many", strings.Repeat(".", 12))
}

func TestFileToolsStayInside(t *testing.T) {
	o := scratch(t)
	o.Home, o.Hidden, o.ReadOnly = o.Workspace+"/state", []string{o.Workspace + "/l.db"}, []string{"vendor"}
	frozen := []string{".git/config", ".purser/policy.yaml", "vendor/v", ".claude/settings.json", "sub/.git/config"}
	for _, name := range append(frozen, "state/key", "l.db", "l.db-wal", "../work2/f") {
		put(t, o.Workspace+"/"+name, "original")
	}
	for link, target := range map[string]string{"up": "..", "abs": o.Getenv("HOME"), "file": "../user/note", "dangling": "../user/new", "in": "state", "hooks": ".git/hooks"} {
		must(t, os.Symlink(target, o.Workspace+"/"+link))
	}
	s := open(t, o)
	for _, path := range []string{"../user/note", o.Getenv("HOME") + "/note", "up/user/note", "abs/note", "abs/new/x", "file", "dangling",
		"x/../../user/note", "../work2/f", "state/key", "state/new", "in/key", "up/work/state/key", "l.db", "l.db-wal", "l.db-journal"} {
		expect(t, s, "file_read", object{"path": path}, harness.PermissionDenied, "not allowed")
		expect(t, s, "file_write", object{"path": path, "content": "x"}, harness.PermissionDenied, "not allowed")
		expect(t, s, "file_edit", edit(path, "o", "x"), harness.PermissionDenied, "not allowed")
	}
	for _, path := range append(frozen, "hooks/pre-commit", ".GIT/config", ".husky/pre-commit") {
		expect(t, s, "file_write", object{"path": path, "content": "x"}, harness.PermissionDenied, "read-only")
	}
	expect(t, s, "file_read", object{"path": ".git/config"}, "", "original")

	must(t, os.Link(o.Getenv("HOME")+"/note", o.Workspace+"/hard"))
	expect(t, s, "file_write", object{"path": "hard", "content": "x"}, "", "")
	holds(t, o.Getenv("HOME")+"/note", "of the user")
}

func TestALinkThatAppearsLateIsNotFollowed(t *testing.T) {
	o := scratch(t)
	o.Home = o.Workspace + "/state"
	put(t, o.Home+"/key", "original")
	file, err := open(t, o).enter("late", false, false)
	must(t, err)
	defer file.dir.Close()
	must(t, os.Symlink("state/key", o.Workspace+"/late"))
	must(t, os.Symlink("state", o.Workspace+"/folder"))
	if text, _, err := file.read(); err == nil {
		t.Errorf("read %q", text)
	} else if _, err := descend(file.dir, "folder", true); err == nil {
		t.Error("entered a link")
	}
	must(t, file.write("x", nil))
	holds(t, o.Home+"/key", "original")
}

func TestMarkersAreNotWritten(t *testing.T) {
	redacted, _ := (*redact.Redactor)(nil).Text([]byte("ghp_" + strings.Repeat("a1B2c3", 6)))
	var cut string
	must(t, json.Unmarshal(record.CutJSON([]byte(`"`+strings.Repeat("x", 900)+`"`), 300), &cut))
	o := scratch(t)
	s := open(t, o)
	for _, marker := range []string{string(redacted), cut[301:], "[REDACTED:vault]", withNote("", leftOut, 5)} {
		expect(t, s, "file_write", object{"path": "new/f", "content": "k=" + marker}, harness.InvalidInput, marker)
		expect(t, s, "file_write", object{"path": "a.txt", "content": marker}, harness.InvalidInput, marker)
		expect(t, s, "file_edit", edit("a.txt", "two", marker), harness.InvalidInput, marker)
		expect(t, s, "file_edit", edit("a.txt", marker, "x"), harness.StringNotFound, "you were not shown")

		put(t, o.Workspace+"/doc", "see "+marker+" here")
		expect(t, s, "file_edit", edit("doc", "see "+marker, "mind "+marker), "", "")
		expect(t, s, "file_write", object{"path": "doc", "content": marker + " there"}, "", "")
		expect(t, s, "file_edit", edit("doc", "there", marker), harness.InvalidInput, marker)
		holds(t, o.Workspace+"/doc", marker+" there")
	}
	holds(t, o.Workspace+"/a.txt", "one\ntwo\nthree\n")
	if _, err := os.Stat(o.Workspace + "/new"); err == nil {
		t.Error("a refused write made a folder")
	}
	expect(t, s, "file_write", object{"path": "b", "content": "[REDACTED] and [CUT: here]"}, "", "")
}
