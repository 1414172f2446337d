//go:build linux

package test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/testenv"
)

// atTerminal starts purser as a person does, and returns their keyboard.
func (d account) atTerminal(args ...string) (*running, *os.File) {
	p := &running{Cmd: d.with("TERM=xterm").command(testenv.Binary(d.t), args...), ended: make(chan struct{})}
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 40, Cols: 100})
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = terminal.Close() })
	go func() { _, _ = io.Copy(&p.said, terminal) }()
	p.watch(d.t)
	return p, terminal
}

func TestRunAtATerminal(t *testing.T) {
	t.Parallel()
	scenario := testenv.OneTurn("count",
		calling("First.", counting("a", "echo ask")), calling("Second.", counting("b", "echo ask")), calling("Third.", counting("c", "echo ask")),
		calling("Fourth.", counting("d", "echo ask")), calling("Fifth.", counting("e", "echo so far; sleep 600")))
	scenario.Turns = append(scenario.Turns, testenv.Turn{Prompt: "go on", Steps: []testenv.Step{calling("Sixth.", counting("f", "echo ask"))}})
	w := newWorkshop(t, "", scenario)
	log := w.tail("job")
	p, keys := w.atTerminal(w.begin("job", "count")...)
	for i, answer := range []string{"y\n", "\n", "use make instead\n", "\x04"} {
		soon(t, "it asks", func() bool { return strings.Count(p.said.String(), "Approve it?") > i })
		_, _ = keys.WriteString(answer)
	}
	p.says(t, "held for a person")
	w.run("approve", regexp.MustCompile("held for a person: `purser approve (\\w+)").FindStringSubmatch(p.said.String())[1])
	soon(t, "the long command runs", func() bool { return log.runs("e") == 1 })
	_, _ = keys.WriteString("\x03")
	p.exits(t, 1)
	p.says(t, "Go on with")
	if log.count(harness.ToolResult, `"cancelled"`) != 1 || !w.model.Saw("use make instead") {
		t.Errorf("the log is\n%s", log)
	}

	p, keys = w.atTerminal("run", "--resume", "last", "go on")
	p.says(t, "Approve it?")
	_, _ = keys.WriteString("\x03")
	p.exits(t, 1)
	p.says(t, "Go on with")
	if shown := w.run("show", "last"); strings.Count(shown, "approved by") != 2 || strings.Count(shown, "rejected by") != 2 {
		t.Errorf("show does not tell each answer once:\n%s", shown)
	}
	if ran := regexp.MustCompile(` .*\n`).ReplaceAllString(w.read("job/count"), ""); ran != "ade" || w.run("approvals", "--json") != "[]" {
		t.Errorf("the calls %s ran, and these still wait: %s", ran, w.run("approvals"))
	}
}

type painter struct{}

func (painter) Info() harness.Info {
	return harness.Info{Name: "painter", Version: "1", Compatibility: harness.Compatibility}
}

func (painter) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }

func (painter) Step(context.Context, harness.Session, harness.Events, harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		for _, file := range []harness.File{{Name: "a.bin", Data: []byte("old")}, {Name: "a.bin", Data: []byte("\x1b[2J\xff")}, {Name: "b", URI: "s3://b"}} {
			if !yield(harness.NewEvent(harness.Artifact, file), nil) {
				return
			}
		}
	}
}

func TestArtifactsCanBeFetched(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, "", testenv.Scenario{})
	cfg := &config.Config{Home: w.ledger.Home, DB: w.ledger.Location, Workspaces: t.TempDir()}
	cfg.Machine.Home, cfg.Machine.Getenv = w.home, func(string) string { return "" }
	r, err := runner.New(runner.Options{
		Config: cfg, Ledger: w.ledger.Ledger, Harness: func(context.Context, *runner.Agent) (harness.Harness, error) { return painter{}, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	w.run(w.begin("job", "paint", "--detach")...)
	w.tail("job").await(harness.Status, "end_turn")
	want := fmt.Sprintf("a.bin  5 bytes, SHA-256 %x\nb  not kept here: s3://b", sha256.Sum256([]byte("\x1b[2J\xff")))
	if list, data := w.run("artifact", "last"), w.run("artifact", "last", "a.bin"); list != want || data != "\x1b[2J\xff" {
		t.Errorf("got %q and\n%s", data, list)
	}
	w.says(2, "no artifact", "artifact", "last", "b")
	p, _ := w.atTerminal("artifact", "last", "a.bin")
	if p.says(t, "\uFFFD"); strings.Contains(p.said.String(), "\x1b") {
		t.Errorf("the terminal got %q", &p.said)
	}
}
