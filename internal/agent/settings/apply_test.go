//go:build unix

package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	if got, _ := os.ReadFile(path); string(got) != content || info.Mode() != mode {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, got, info.Mode(), content, mode)
	}
}

func plan(edits ...agent.Edit) agent.Plan { return agent.Plan{Edits: edits} }

func TestALinkStaysALink(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("dotfiles/agent", 0o755), os.Symlink("dotfiles/agent", "folder"), os.Symlink("../s.json", "folder/link"))

	must(t, Apply(plan(agent.Edit{Path: "folder/link", After: []byte("new")})))
	wantFile(t, "dotfiles/s.json", "new", 0o600)

	must(t, os.Chmod("dotfiles/s.json", 0o664), Apply(plan(agent.Edit{Path: "folder/link", Before: []byte("new"), After: []byte("newer")})))
	wantFile(t, "dotfiles/s.json", "newer", 0o664)

	must(t, Apply(plan(agent.Edit{Path: "folder/link", Before: []byte("newer")})))
	if target, _ := os.Readlink("folder/link"); target != "../s.json" || Exists("dotfiles/s.json") {
		t.Errorf("the link leads to %q, and should dangle as it did at first", target)
	}
}

func TestAChangedFileUndoesThePlan(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("a", []byte("a"), 0o600), os.WriteFile("b", []byte("theirs"), 0o600))
	err := Apply(plan(
		agent.Edit{Path: "a", Before: []byte("a"), After: []byte("A")},
		agent.Edit{Path: "c", After: []byte("C")},
		agent.Edit{Path: "b", Before: []byte("b"), After: []byte("B")},
	))
	if err == nil || !strings.Contains(err.Error(), "b changed while") {
		t.Fatalf("got %v", err)
	}
	wantFile(t, "a", "a", 0o600)
	wantFile(t, "b", "theirs", 0o600)
	if left, _ := os.ReadDir("."); len(left) != 2 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestAReadOnlyFileIsRespected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	must(t, os.WriteFile(path, []byte("a"), 0o400))
	if err := Apply(plan(agent.Edit{Path: path, Before: []byte("a"), After: []byte("b")})); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, "a", 0o400)
}

func TestAShimIsExecutable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hooks", "shim")
	must(t, Apply(plan(agent.Edit{Path: path, After: []byte("#!/bin/sh\n"), Executable: true})))
	wantFile(t, path, "#!/bin/sh\n", 0o700)
}
