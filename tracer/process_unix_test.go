//go:build unix

package tracer_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/tracer"
)

func TestAPrivateServerThatDiesIsStartedAgain(t *testing.T) {
	s := newSite(t)
	t.Setenv("PURSER_BINARY", s.write("purser", "#!/bin/sh\necho $$ > \"$HOME/pid\"\nexec '"+s.binary+"' \"$@\"\n"))
	t.Setenv("TMPDIR", must(os.MkdirTemp("", "p"))) // a killed server leaves its socket
	defer os.RemoveAll(os.Getenv("TMPDIR"))
	shell := s.shell(s.tracer(tracer.Options{FailOpen: true}))
	pid := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.home, "pid")))))))
	must(0, syscall.Kill(pid, syscall.SIGKILL))
	s.refused(shell("echo denied"), nil, "not wanted")
}

func TestAProcessThatDiesLeavesItsCallPending(t *testing.T) {
	if os.Getenv("DIE_IN_A_TOOL") != "" {
		tr := must(tracer.New(t.Context(), tracer.Options{Agent: "bot", Session: "doomed"}))
		must(tracer.Wrap(tr, "work", func(context.Context, string) (string, error) {
			must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		})(t.Context(), "half done"))
	}
	s, temp := newSite(t), must(os.MkdirTemp("", "p"))
	defer os.RemoveAll(temp)
	cmd := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = s.home, []string{"HOME=" + s.home, "PURSER_BINARY=" + s.binary, "TMPDIR=" + temp, "DIE_IN_A_TOOL=1"}
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.Exited() {
		t.Fatalf("it was not killed:\n%s", out)
	}
	s.eventually("its server has ended", func() bool { return len(must(os.ReadDir(temp))) == 0 })
	s.shows("doomed", "half done", "no result")
}

func TestTheExamples(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-o", bin, "./examples/go/...")
	build.Dir = testenv.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s := newSite(t)
	for example, texts := range map[string][2][]string{
		"agent": {{"hello\n", "purser denied this call"}, {"✓ Bash echo hello", "⊘ Write", "write_po: confirmed", "120 in"}},
		"mcp":   {{"pretended to write it\n", "purser denied this call"}, {"✓ mcp__files__write_file", "⊘ mcp__files__write_file"}},
	} {
		cmd := exec.Command(filepath.Join(bin, example))
		cmd.Dir, cmd.Env = filepath.Join(s.home, "app"), []string{"HOME=" + s.home, "PATH=" + filepath.Dir(s.binary) + ":/usr/bin:/bin"}
		out, err := cmd.CombinedOutput()
		for _, want := range texts[0] {
			if err != nil || !strings.Contains(string(out), want) {
				t.Errorf("%s: %v; want %q in:\n%s", example, err, want, out)
			}
		}
		s.shows("last", texts[1]...)
	}
}
