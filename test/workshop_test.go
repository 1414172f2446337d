package test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/sandbox"
	"github.com/purser-project/purser/internal/testenv"
)

// A workshop is an account whose agents ask a scripted model, and work in the real sandbox.
type workshop struct {
	account
	model  *testenv.Model
	ledger *ledgertest.Ledger
	reader *runner.Runner
}

// newWorkshop keeps its ledger at db, or with "" in its home.
func newWorkshop(t *testing.T, db string, scenario testenv.Scenario) *workshop {
	if err := sandbox.Probe(t.Context()); err != nil {
		testenv.Missing(t, "bubblewrap", err.Error())
	}
	w := &workshop{account: newAccount(t), model: testenv.ScriptedModel(t, scenario)}
	if db == "" {
		db = w.path(".purser/ledger.db")
	}
	w.account = w.with("PURSER_DB="+db, "ANTHROPIC_API_KEY=none", "ANTHROPIC_BASE_URL="+w.model.URL, "OPENAI_BASE_URL="+w.model.URL+"/v1")
	w.write(".purser/policy.yaml", "ask: [{id: greet, pattern: 'echo ask', reason: a person must see it}]\n")
	w.ledger = ledgertest.Open(t, w.path(".purser"), db)
	var err error
	if w.reader, err = runner.New(runner.Options{Config: &config.Config{}, Ledger: w.ledger.Ledger, Role: runner.Front}); err != nil {
		t.Fatal(err)
	}
	return w
}

// begin returns the arguments that begin a session of a new agent, in a folder of its name.
func (w *workshop) begin(name, prompt string, flags ...string) []string {
	w.write(name+"/agent.yaml", "model: claude-test\nname: "+name)
	return append([]string{"run", "--workspace", name, "--agent", name + "/agent.yaml", prompt}, flags...)
}

// A tail follows the session of one agent, from before it exists.
type tail struct {
	w         *workshop
	agent, id string
	feed      *runner.Feed
	events    []harness.Event
}

func (w *workshop) tail(agent string) *tail { return &tail{w: w, agent: agent} }

func (l *tail) read() []harness.Event {
	ctx := l.w.t.Context()
	err := l.w.ledger.View(ctx, func(view *ledger.Reader) error {
		if l.feed != nil {
			return nil
		}
		chains, err := view.Sessions(ledger.Filter{Agent: l.agent})
		for _, chain := range chains {
			l.id, l.feed = chain.Session, l.w.reader.Feed(runner.Session{ID: chain.Session, AgentID: l.agent}, 0)
		}
		return err
	})
	if err == nil && l.feed != nil {
		var events []harness.Event
		events, _, err = l.feed.Next(ctx, 1e6)
		l.events = append(l.events, events...)
	}
	if err != nil && !runner.Passing(err) {
		l.w.t.Error(err)
	}
	return l.events
}

// count returns how many events of a type have the text in their payload.
func (l *tail) count(kind harness.Type, text string) (n int) {
	for _, e := range l.read() {
		if e.Type == kind && bytes.Contains(e.Payload, []byte(text)) {
			n++
		}
	}
	return n
}

func (l *tail) await(kind harness.Type, text string) {
	l.w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); l.count(kind, text) == 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.w.t.Fatalf("no %s with %q came after\n%s", kind, text, l)
		}
	}
}

func (l *tail) String() (text string) {
	for _, e := range l.events {
		text += fmt.Sprintf("%s %.200s\n", e.Type, e.Payload)
	}
	return text
}

func payloadOf[T any](e harness.Event) (payload T) {
	if err := e.Decode(&payload); err != nil {
		panic(err)
	}
	return payload
}

// A transcript is what a process has printed so far.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// A running purser is killed when its test ends.
type running struct {
	*exec.Cmd
	said  transcript
	ended chan struct{}
}

func (d account) background(args ...string) *running {
	p := &running{Cmd: d.command(testenv.Binary(d.t), args...), ended: make(chan struct{})}
	p.Stdout, p.Stderr = &p.said, &p.said
	if err := p.Start(); err != nil {
		d.t.Fatal(err)
	}
	p.watch(d.t)
	return p
}

func (p *running) watch(t *testing.T) {
	go func() { _ = p.Wait(); close(p.ended) }()
	t.Cleanup(p.kill)
}

func (p *running) kill() { _ = p.Process.Kill(); <-p.ended }

func (p *running) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *running) says(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(p.said.String(), text); time.Sleep(20 * time.Millisecond) {
		if p.over() && time.Until(deadline) > 5*time.Second { // a terminal's last words may still be on their way
			deadline = time.Now().Add(5 * time.Second)
		} else if time.Now().After(deadline) {
			t.Fatalf("%v never said %q:\n%s", p.Args, text, &p.said)
		}
	}
}

func (p *running) exits(t *testing.T, code int) {
	t.Helper()
	select {
	case <-p.ended:
		if p.ProcessState.ExitCode() != code {
			t.Fatalf("%v ended with %v, not %d:\n%s", p.Args, p.ProcessState, code, &p.said)
		}
	case <-time.After(2 * time.Minute):
		t.Fatalf("%v does not end:\n%s", p.Args, &p.said)
	}
}

func bash(id, command string) testenv.Call {
	return testenv.Call{ID: id, Tool: "bash", Input: map[string]string{"command": command}}
}

func calling(say string, calls ...testenv.Call) testenv.Step {
	return testenv.Step{Say: say, Calls: calls}
}
