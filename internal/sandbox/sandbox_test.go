//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/testenv"
)

// scratch makes a folder with the files, each of which holds "original", and a workspace.
func scratch(t *testing.T, files ...string) (top string, c Config) {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range append(files, "user/note", "work/a") {
		must(t, os.MkdirAll(filepath.Dir(top+"/"+name), 0o755))
		must(t, os.WriteFile(top+"/"+name, []byte("original"), 0o644))
	}
	return top, Config{Workspace: top + "/work", UserHome: top + "/user"}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func box(t *testing.T, c Config) *Box {
	t.Helper()
	if err := Probe(t.Context()); err != nil {
		testenv.Missing(t, "bubblewrap", err.Error()+": "+hint.Of(err))
	}
	b, err := New(c)
	must(t, err)
	return b
}

func script(text string) Command {
	return Command{Script: text, Env: []string{"PATH=/usr/bin:/bin"}, Keep: 4 << 10}
}

// check runs scripts, each in a sandbox of its own. One that starts with "! " must fail.
func check(t *testing.T, b *Box, scripts ...string) {
	t.Helper()
	for _, text := range scripts {
		bare, fails := strings.CutPrefix(text, "! ")
		out, err := b.Run(t.Context(), script(bare))
		if err != nil || (out.Status != 0) != fails || out.Status == 127 {
			t.Errorf("%s: status %d, %v\n%s", text, out.Status, err, out.Head)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func TestHoldsFiles(t *testing.T) {
	top, c := scratch(t, "beside/b", "user/tools/t", "work/vendor/deep/v")
	must(t, os.Symlink("user/tools", top+"/link"))
	c.ReadOnly = []string{"~/tools", top + "/link", "vendor/deep"}
	check(t, box(t, c),
		"echo new >made && mkdir -p d/e && mv a d/e", "grep new made",
		"! cat ../beside/b", "! cat ../user/note", "! ln -s ../beside/b l && cat l",
		"grep original ../user/tools/t ../link/t vendor/deep/v",
		"! touch ../user/tools/t", "! touch ../link/new", "! touch vendor/deep/v", "! mv vendor moved", "! ln ../user/tools/t hard",
		"! test -w /usr -o -w /etc -o -w / -o -w /dev -o -w /proc/sys/kernel/hostname",
		"touch /tmp/x ~/x /dev/shm/x", "! test -e /tmp/x -o -e ~/x -o -e /dev/shm/x",
		"echo lost >../stray; true",
		// An open folder of the host would lead out.
		"for f in /proc/[0-9]*/fd/*; do if test -d $f; then ls -l $f; exit 1; fi; done",
	)
	if exists(top + "/stray") {
		t.Error("a file was made beside the workspace")
	}
}

func TestHoldsProcess(t *testing.T) {
	t.Setenv("PURSER_TOKEN", "of-the-parent")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	connect := fmt.Sprintf("echo >/dev/tcp/127.0.0.1/%d", listener.Addr().(*net.TCPAddr).Port)
	_, c := scratch(t)
	check(t, box(t, c), "! "+connect,
		"! cat /proc/[0-9]*/environ | grep -a of-the-parent",
		`test $(grep -cP '^(Cap(Eff|Prm|Bnd):\t0+|NoNewPrivs:\t1)$' /proc/self/status) = 4`,
		"test $(ls -d /proc/[0-9]* | wc -l) -lt 10", "! : </dev/tty", "! read line",
		"yes | head -1; test ${PIPESTATUS[0]} = 141", "sleep 0 & wait",
	)
	c.Off = true // shows that the listener can be reached at all
	check(t, box(t, c), connect, "! env | grep of-the-parent", "! test -e ~/note", "test -e a")
}

func TestHoldsHidden(t *testing.T) {
	top, c := scratch(t, "work/x/y/home/key", "work/db/l.db", "work/db/l.db-wal", "work/db/l.db-search", "shared/home/key", "shared/open", "shared/me/note")
	must(t, os.Symlink("shared", top+"/link"))
	c.ReadOnly, c.UserHome = []string{top + "/link"}, top+"/shared/me"
	c.Hidden = []string{top + "/work/x/y/home", top + "/work/db/l.db", top + "/shared/home", top + "/absent"}
	b := box(t, c)
	check(t, b, "! grep -rs original x db | grep .", "! grep -rs original ../shared/{home,me} ../link/{home,me}", "grep original ../link/open",
		"! touch x/y/home/new", "! mv x z", "! mv x/y x/z", "! mv x/y/home x/y/z", "! rm db/l.db", "! echo >db/l.db", "! ln db/l.db copy", "touch x/y/free")

	check(t, b, "chmod 0 x")
	if out, _ := b.Run(t.Context(), script("chmod 755 x; cat x/y/home/key")); strings.Contains(string(out.Head), "original") {
		t.Error("shutting the folder above uncovered what is hidden")
	}
	must(t, os.Chmod(top+"/work/x", 0o755))

	// The workspace may lie in what is hidden, and that in a read-only folder.
	top, c = scratch(t, "outer/home/key", "outer/home/work/a")
	c.Workspace, c.Hidden, c.ReadOnly = top+"/outer/home/work", []string{top + "/outer/home"}, []string{top + "/outer"}
	check(t, box(t, c), "cat a && touch b", "! cat ../key")
}

func TestHoldsWhatRunsOutside(t *testing.T) {
	top, c := scratch(t, "work/.git/config", "work/.git/hooks/sample", "work/.purser/policy.yaml", "work/.agent/settings.json", "work/.rules")
	c.Guarded = []string{".agent/settings.json", ".rules/hooks", ".absent"}
	check(t, box(t, c), "cat .git/config", "! echo >>.git/config", "! touch .git/hooks/pre-commit", "! touch .git/commondir", "! mv .git old",
		"! rm .purser/policy.yaml", "! mv .purser old", "! echo >.agent/settings.json", "! mv .agent old", "touch .agent/notes")
	if !exists(top + "/work/.git/config") {
		t.Error(".git was removed")
	}

	// Where they are absent they cannot be made, even after another command has ended.
	top, c = scratch(t, ".git/HEAD")
	b, done := box(t, c), make(chan struct{})
	go func() {
		defer close(done)
		check(t, b, "! touch began; until test -e go; do sleep 0.01; done; mkdir -p .git/hooks || mkdir -p .purser/x")
	}()
	eventually(t, "the first command begins", func() bool { return exists(top + "/work/began") })
	check(t, b, "! chmod 700 .git || rmdir .git")
	if got := checkout.Project(c.Workspace, "/none"); got != top {
		t.Errorf("with a placeholder, the gate takes %s for the project", got)
	}
	must(t, os.WriteFile(top+"/work/go", nil, 0o644))
	<-done
	if exists(top+"/work/.git") || exists(top+"/work/.purser") {
		t.Error("a placeholder was left behind")
	}
}

func TestHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests ran as one")
	}
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o711))
	must(t, os.Chown(dir, int(testenv.Nobody), int(testenv.Nobody)))
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(dir+"/test", program, 0o755))
	cmd := exec.Command(dir+"/test", "-test.v", "-test.run=^TestHolds")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir, "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(testenv.Nobody), Gid: uint32(testenv.Nobody)}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	} else if !strings.Contains(string(out), "PASS: TestHoldsHidden") {
		t.Skipf("%s", out)
	}
}

// lingering returns a script that leaves a child behind, which holds a lock on the file
// "held" for as long as it lives.
func lingering(c Config) string {
	detach := "setsid"
	if c.Off {
		detach = "" // only the sandbox can follow a process out of its group
	}
	return "(" + detach + ` flock held sh -c 'trap "" TERM HUP; touch began; sleep 600' &); until test -e began; do sleep 0.01; done; echo so far; `
}

func awaitNoHolder(t *testing.T, workspace string) {
	t.Helper()
	f, err := os.Open(workspace + "/held")
	must(t, err)
	defer f.Close()
	eventually(t, "the child ends", func() bool { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil })
}

func TestNothingOutlives(t *testing.T) {
	if workspace := os.Getenv("PURSER_TEST_WORKSPACE"); workspace != "" {
		c := Config{Workspace: workspace, Off: os.Getenv("PURSER_TEST_OFF") == "true"}
		check(t, box(t, c), lingering(c)+"touch waits; sleep 600")
		return
	}
	for _, off := range []bool{false, true} {
		for _, ending := range []string{"exit", "cancel", "SIGKILL"} {
			t.Run(fmt.Sprint(ending, " off=", off), func(t *testing.T) {
				_, c := scratch(t)
				c.Off = off
				b := box(t, c)
				waits := func() bool { return exists(c.Workspace + "/waits") }
				switch ending {
				case "exit":
					check(t, b, lingering(c))
				case "cancel":
					ctx, cancel := context.WithCancel(t.Context())
					go func() {
						for !waits() && ctx.Err() == nil {
							time.Sleep(5 * time.Millisecond)
						}
						cancel()
					}()
					if out, err := b.Run(ctx, script(lingering(c)+"touch waits; sleep 600")); !errors.Is(err, context.Canceled) || string(out.Head) != "so far\n" {
						t.Errorf("got %q, %v", out.Head, err)
					}
				case "SIGKILL":
					parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOutlives$")
					parent.Env = append(os.Environ(), "PURSER_TEST_WORKSPACE="+c.Workspace, fmt.Sprint("PURSER_TEST_OFF=", off), "TMPDIR="+t.TempDir())
					must(t, parent.Start())
					eventually(t, "the command begins", waits)
					must(t, parent.Process.Kill())
					_ = parent.Wait()
				}
				awaitNoHolder(t, c.Workspace)
			})
		}
	}
}

func TestOutputAndStatus(t *testing.T) {
	_, c := scratch(t)
	b := box(t, c)
	for text, want := range map[string]string{
		"printf 12345678":          `"12345678" "" 0 0`,
		"printf 123456789; exit 7": `"1234" "6789" 1 7`,
		"kill -TERM $$":            `"" "" 0 143`,
	} {
		out, err := b.Run(t.Context(), Command{Script: text, Keep: 4})
		if got := fmt.Sprintf("%q %q %d %d", out.Head, out.Tail, out.Omitted, out.Status); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	if out, err := b.Run(t.Context(), script("cat /dev/zero")); !errors.Is(err, ErrOutput) || len(out.Head)+len(out.Tail) != 8<<10 {
		t.Errorf("endless output: %v", err)
	}
}

func TestFailureToStartIsNoStatus(t *testing.T) {
	top, c := scratch(t, "gone/x")
	c.ReadOnly = []string{top + "/gone"}
	b := box(t, c)
	must(t, os.RemoveAll(top+"/gone"))
	if _, err := b.Run(t.Context(), script("true")); err == nil || !strings.Contains(err.Error(), "did not start") {
		t.Errorf("got %v", err)
	}
}

func TestRefusedLayouts(t *testing.T) {
	top, c := scratch(t)
	must(t, os.Symlink(top+"/user", top+"/work/link"))
	for _, bad := range []struct {
		Config
		want string
	}{
		{Config{Workspace: "/"}, "cannot be a workspace"},
		{Config{Workspace: "/usr/bin"}, "cannot be a workspace"},
		{Config{Workspace: top + "/work/link", UserHome: c.UserHome}, "cannot be a workspace"},
		{Config{Workspace: top + "/absent"}, "no such file"},
		{Config{Workspace: c.Workspace, Hidden: []string{c.Workspace}}, "it is the workspace"},
		{Config{Workspace: c.Workspace, Hidden: []string{top + "/work/link/note"}}, "symbolic link"},
		{Config{Workspace: c.Workspace, ReadOnly: []string{"link"}}, "symbolic link"},
		{Config{Workspace: c.Workspace, ReadOnly: []string{"/"}}, "too much"},
		{Config{Workspace: c.Workspace, ReadOnly: []string{"~"}, UserHome: c.UserHome}, "too much"},
		{Config{Workspace: c.Workspace, ReadOnly: []string{"a"}}, "not a folder"},
	} {
		if _, err := New(bad.Config); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%+v: got %v, want %s", bad.Config, err, bad.want)
		}
	}
}

func TestProbeGivesARemedy(t *testing.T) {
	probed.found = nil
	t.Setenv("PATH", t.TempDir())
	if next := hint.Of(Probe(t.Context())); !strings.Contains(next, "install bubblewrap") || !strings.Contains(next, "--no-sandbox") {
		t.Errorf("the hint is %q", next)
	}
	broken := t.TempDir() + "/bwrap"
	must(t, os.WriteFile(broken, []byte("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"), 0o755))
	if _, err := try(t.Context(), broken); err == nil || err.Error() != "bwrap: no namespaces" {
		t.Errorf("got %v", err)
	}
}
