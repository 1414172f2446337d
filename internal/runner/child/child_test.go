//go:build unix

package child

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/rpc"
	"github.com/purser-project/purser/internal/runner"
)

func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "harness":
		fmt.Print("printed before Serve, with no newline")
		if err := harness.Serve(obedient{}); err != nil {
			log.Fatal(err)
		}
	case "host":
		must(Start(context.Background(), Command{Args: os.Args[1:], Env: os.Environ()}))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	default:
		os.Exit(m.Run())
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// obedient does what the prompt's first word says, and answers with what came of it.
type obedient struct{}

func (obedient) Info() harness.Info {
	return harness.Info{Name: "obedient", Compatibility: "wake-harness-adapter@^0.1"}
}

func (obedient) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }

func (obedient) Step(ctx context.Context, s harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	own := func(id, name string, fn func(context.Context) string) (string, error) {
		result, err := tools.Execute(ctx, harness.Call{ID: id, Name: name, Input: []byte(`{"n":"` + name + `"}`), Func: func(ctx context.Context) harness.Result {
			f := must(os.OpenFile(filepath.Join(s.Workspace, "ran"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
			defer f.Close()
			fmt.Fprint(f, name, ";")
			return harness.Result{Content: harness.TextBlocks(fn(ctx))}
		}})
		return string(result.Code) + harness.TextOf(result.Content), err
	}
	return func(yield func(harness.Event, error) bool) {
		prompt, _ := events.Latest(harness.UserMessage)
		var answer string
		var err error
		switch order, _, _ := strings.Cut(textOf(prompt), " "); order {
		case "print":
			fmt.Println("a stray print")
			cat := exec.Command("sh", "-c", "echo of a subprocess; cat")
			cat.Stdin, cat.Stdout = os.Stdin, os.Stdout
			answer, err = "printed", cat.Run()
		case "measure":
			size := 0
			for i, e := range events() {
				if size += len(textOf(e)); e.Seq != int64(i) {
					err = fmt.Errorf("event %d has the seq %d", i, e.Seq)
				}
			}
			answer = strconv.Itoa(size)
		case "babble":
			for range 9 {
				yield(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: harness.TextBlocks(strings.Repeat("x", 2<<20))}), nil)
			}
		case "many":
			var calls sync.WaitGroup
			for i := range 2 * maxRunning {
				calls.Go(func() { must(own(strconv.Itoa(i), "allowed", func(context.Context) string { return "" })) })
			}
			calls.Wait()
		case "allowed", "denied", "held":
			answer, err = own("c1", order, func(context.Context) string { return "key AKIA" + "IOSFODNN7EXAMPLQ" })
		case "die":
			answer, err = own("c1", order, func(context.Context) string { os.Exit(3); return "" })
		case "wait":
			answer, err = own("c1", order, func(ctx context.Context) string { <-ctx.Done(); return "stopped" })
		case "retry":
			if last := events()[len(events())-1]; !strings.Contains(string(last.Payload), "retry") {
				err = &harness.RetryError{Err: errors.New("overloaded")}
			}
		case "panic":
			panic("a bug")
		case "forge":
			if !yield(prompt, nil) {
				return
			}
		}
		yield(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: harness.TextBlocks(answer), StopReason: "end_turn"}), err)
	}
}

func textOf(e harness.Event) string {
	var m harness.Message
	_ = e.Decode(&m)
	return harness.TextOf(m.Content)
}

// A bench is a session on the real runtime, whose turns each start a program.
type bench struct {
	*runner.Runner
	t       *testing.T
	session runner.Session
}

func newBench(t *testing.T, limits runner.Limits, args ...string) *bench {
	t.Parallel()
	l := ledgertest.New(t)
	const policy = "deny: [{id: d, tool: denied, reason: a test}]\nask: [{id: h, tool: held, reason: a test}]\n"
	must(0, os.WriteFile(filepath.Join(l.Home, "policy.yaml"), []byte(policy), 0o600))
	if args == nil {
		args = []string{must(os.Executable())}
	}
	machine := agent.Machine{Home: t.TempDir(), OS: runtime.GOOS, Getenv: func(string) string { return "" }}
	r := must(runner.New(runner.Options{
		Config: &config.Config{Home: l.Home, DB: l.Location, Machine: machine, Workspaces: t.TempDir()}, Ledger: l.Ledger, NoSandbox: true,
		Harness: func(ctx context.Context, _ *runner.Agent) (harness.Harness, error) {
			return Start(ctx, Command{Name: "tested", Args: args, Env: []string{"ROLE=harness", "PATH=" + os.Getenv("PATH")}})
		},
	}))
	t.Cleanup(r.Close)
	return &bench{r, t, must(r.Create(t.Context(), runner.Plan{Agent: runner.Agent{Name: "bot", Harness: "tested", Limits: limits}}))}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (b *bench) say(text string) {
	must(b.Post(b.t.Context(), b.session.ID, runner.Post{Event: harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks(text)})}))
}

// last waits for the turn's end, and returns the last event of a type.
func (b *bench) last(kind harness.Type) (last harness.Event) {
	b.t.Helper()
	eventually(b.t, "the turn ended", func() bool { return !must(b.Busy(b.t.Context(), b.session.ID)) })
	for feed, more := b.Feed(b.session, 0), true; more; {
		var events []harness.Event
		events, more, _ = feed.Next(b.t.Context(), 1000)
		for _, e := range events {
			if e.Type == kind {
				last = e
			}
			if e.Type == harness.Error {
				b.t.Logf("%s", e.Payload)
			}
		}
	}
	return last
}

func (b *bench) want(kind harness.Type, pieces ...string) {
	b.t.Helper()
	got := string(b.last(kind).Payload)
	for _, piece := range pieces {
		if !strings.Contains(got, piece) {
			b.t.Errorf("the last %s lacks %q: %.500s", kind, piece, got)
		}
	}
}

func (b *bench) ran() string {
	text, _ := os.ReadFile(filepath.Join(b.session.Workspace, "ran"))
	return string(text)
}

func TestServedHarness(t *testing.T) {
	for order, want := range map[string]struct {
		kind      harness.Type
		text, ran string
	}{
		"print":   {harness.AssistantMessage, "printed", ""},
		"allowed": {harness.AssistantMessage, "key [REDACTED", "allowed;"},
		"denied":  {harness.AssistantMessage, "permission_denied", ""},
		"many":    {harness.AssistantMessage, "end_turn", strings.Repeat("allowed;", 2*maxRunning)},
		"die":     {harness.ToolResult, "outcome_unknown", "die;"},
		"retry":   {harness.AssistantMessage, "end_turn", ""},
		"panic":   {harness.Error, "child_test.go", ""},
		"forge":   {harness.Error, "may not yield", ""},
	} {
		t.Run(order, func(t *testing.T) {
			b := newBench(t, runner.Limits{})
			b.say(order)
			if b.want(want.kind, want.text); b.ran() != want.ran {
				t.Errorf("what ran is %q", b.ran())
			}
		})
	}
}

func TestHeldFunctionRunsOnceApproved(t *testing.T) {
	b := newBench(t, runner.Limits{})
	b.say("held")
	var holds []string
	eventually(t, "the call was held", func() bool { holds = must(b.Session(t.Context(), b.session.ID)).Holds; return len(holds) > 0 })
	if b.ran() != "" {
		t.Fatal("it ran before it was approved")
	}
	must(b.Gate().Answer(t.Context(), holds[0], gate.Answer{Approve: true, By: "ada"}))
	if b.want(harness.AssistantMessage, "key"); b.ran() != "held;" {
		t.Errorf("what ran is %q", b.ran())
	}
}

func TestInterruptReachesOwnFunction(t *testing.T) {
	b := newBench(t, runner.Limits{})
	b.say("wait")
	eventually(t, "the function ran", func() bool { return b.ran() != "" })
	must(b.Post(t.Context(), b.session.ID, runner.Post{Event: harness.Event{Type: harness.Interrupt}}))
	b.want(harness.ToolResult, "stopped")
	b.want(harness.Status, "interrupted")
}

func TestOwnFunctionIsCancelledAtItsLimit(t *testing.T) {
	b := newBench(t, runner.Limits{Function: 1})
	b.say("wait")
	b.want(harness.ToolResult, "stopped")
	b.want(harness.Error, "harness_timeout", "function wait did not return within 1s")
}

func TestLogLargerThanAMessage(t *testing.T) {
	b := newBench(t, runner.Limits{})
	b.say("babble")
	b.say("measure")
	b.want(harness.AssistantMessage, strconv.Itoa(9*2<<20+len("babble"+"measure")))
}

// shell returns a harness that starts a bystander, and at its first step runs a command.
func shell(t *testing.T, atStep string) (args []string, pids string) {
	pids = filepath.Join(t.TempDir(), "pids")
	return []string{"/bin/sh", "-c", `sleep 600 >/dev/null & echo $$ $! >>"$0"
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
  *'"method":"log"'*) ;;
  *'"method":"step"'*) echo last words >&2; ` + atStep + ` ;;
  *) echo '{"jsonrpc":"2.0","id":'$id',"result":{"name":"sh","compatibility":"purser-harness@^0.1"}}' ;;
  esac
done`, pids}, pids
}

func wantGone(t *testing.T, pids string) {
	t.Helper()
	for pid := range strings.FieldsSeq(string(must(os.ReadFile(pids)))) {
		eventually(t, pid+" was gone", func() bool {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat") // a container may have nothing that reaps
			return syscall.Kill(must(strconv.Atoi(pid)), 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestBadChildEndsItsTurnAndIsGone(t *testing.T) {
	for name, c := range map[string]struct{ does, want string }{
		"crashes":            {`printf '{"jsonrpc":'; exit 7`, "exited (exit status 7)"},
		"hangs":              {"sleep 600", "yielded nothing for 2s"},
		"hangs in a line":    {`printf '{"jsonrpc":'; sleep 600`, "yielded nothing for 2s"},
		"hangs in a tool":    {`echo '{"jsonrpc":"2.0","id":1,"method":"execute","params":{"tool_use_id":"c","name":"mine","own":true}}'; sleep 600`, "function mine did not return within 1s"},
		"closes its stdout":  {"exec >&-; sleep 600", "closed its stdin or stdout"},
		"prints":             {"echo hello", `sent a broken message: \"hello\"`},
		"answers a stranger": {`echo '{"jsonrpc":"2.0","id":99,"result":{}}'`, "sent a broken message"},
		"sends bad params":   {`echo '{"jsonrpc":"2.0","id":1,"method":"execute","params":[]}'`, "sent a broken message"},
		"sends too much":     {"head -c 17000000 /dev/zero", "sent a message of over 16 MiB"},
		"never reads":        {`yes '{"jsonrpc":"2.0","id":1,"method":"what"}'`, "has over 10000 requests open"},
		"emits and is deaf":  {`yes '{"jsonrpc":"2.0","id":1,"method":"emit","params":{"type":"assistant.delta","payload":{}}}'`, "has over 10000 requests open"},
		"fails":              {`echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":1,"message":"no luck"}}'; read -r _`, "no luck"},
	} {
		// With its first message the step becomes the reader.
		const emit = `echo '{"jsonrpc":"2.0","method":"emit","params":{"type":"assistant.delta","payload":{}}}'; `
		for when, first := range map[string]string{"at once": "", "after an event": emit} {
			t.Run(name+" "+when, func(t *testing.T) {
				var limits runner.Limits
				if strings.HasPrefix(name, "hangs") {
					limits = runner.Limits{Silence: 2, Function: 1}
				}
				args, pids := shell(t, first+c.does)
				b := newBench(t, limits, args...)
				b.say("go")
				if b.want(harness.Error, c.want); name != "fails" { // whose stderr may still be on its way
					b.want(harness.Error, `"trace":"last words`)
				}
				wantGone(t, pids)
			})
		}
	}
}

// Each answer comes with the event itself, so both pipes are full long before the child reads.
func TestChildMayWriteFarAheadOfItsReading(t *testing.T) {
	t.Parallel()
	const events = 20
	args, pids := shell(t, `text=$(head -c 50000 /dev/zero | tr '\0' x)
for n in $(seq `+strconv.Itoa(events)+`); do
  echo '{"jsonrpc":"2.0","id":"e'$n'","method":"emit","params":{"type":"assistant.thinking","payload":{"content":"'$text'"}}}'
done
echo '{"jsonrpc":"2.0","id":"e0","method":"what"}'
echo '{"jsonrpc":"2.0","method":"emit","params":{"type":"assistant.message","payload":{"content":[{"type":"text","text":"done"}]}}}'
echo '{"jsonrpc":"2.0","id":'$id',"result":{}}'
echo '{"jsonrpc":"2.0","id":"late","method":"emit","params":{"type":"assistant.thinking","payload":{"content":"late"}}}'
exec cat >"$0.read"`)
	h := must(Start(t.Context(), Command{Name: "ahead", Args: args, Env: []string{"PATH=" + os.Getenv("PATH")}}))
	defer h.Close()
	var mu sync.Mutex
	var log []harness.Event
	all := func() []harness.Event { mu.Lock(); defer mu.Unlock(); return log }
	for event, err := range h.Step(t.Context(), harness.Session{ID: "s"}, all, noTools{}) {
		mu.Lock()
		event.Seq = int64(len(log))
		log = append(log, must(event, err))
		mu.Unlock()
	}
	if len(log) != events+1 {
		t.Fatalf("the step yielded %d events", len(log))
	}
	var read []byte
	eventually(t, "all was answered", func() bool {
		read, _ = os.ReadFile(pids + ".read")
		return bytes.Count(read, []byte(`"2.0","id":`)) == events+2 && bytes.HasSuffix(read, []byte("\n"))
	})
	mirrored := 0
	for line := range bytes.Lines(read) {
		var m struct {
			ID     string
			Params logParams
			Error  rpc.Error
		}
		must(0, json.Unmarshal(line, &m))
		n, _ := strconv.Atoi(strings.TrimPrefix(m.ID, "e"))
		if m.ID == "" && m.Params.From != mirrored || n > mirrored || m.Error.Code != map[string]int{"e0": rpc.NoMethod, "late": rpc.Over}[m.ID] {
			t.Fatalf("after %d events came %.200s", mirrored, line)
		}
		mirrored += len(m.Params.Events)
	}
}

type noTools struct{ harness.Tools }

func (noTools) List() []harness.Tool { return nil }

// The handshake's own limit is longer than these tests wait.
func TestHangingHandshakeIsCutShort(t *testing.T) {
	interrupt := func(b *bench) {
		must(b.Post(b.t.Context(), b.session.ID, runner.Post{Event: harness.Event{Type: harness.Interrupt}}))
		b.want(harness.Status, "interrupted")
	}
	for name, c := range map[string]struct {
		turnsBefore int
		stop        func(*bench)
	}{
		"by an interrupt":                 {0, interrupt},
		"by an interrupt in a later turn": {1, interrupt},
		"by the worker's stop":            {0, func(b *bench) { go b.Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			args, pids := shell(t, `echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":1}}'`)
			args[2] = `if [ -e "$0.hang" ]; then echo $$ >"$0.new"; mv "$0.new" "$0.hung"; exec sleep 600; fi; ` + args[2]
			b := newBench(t, runner.Limits{}, args...)
			for range c.turnsBefore {
				b.say("go")
				b.want(harness.Provision, "sh")
			}
			must(0, os.WriteFile(pids+".hang", nil, 0o600))
			b.say("go")
			eventually(t, "it hung", func() bool { _, err := os.Stat(pids + ".hung"); return err == nil })
			c.stop(b)
			wantGone(t, pids+".hung")
		})
	}
}

func TestChildDiesWithItsHost(t *testing.T) {
	t.Parallel()
	args, pids := shell(t, "")
	args[2] += "; sleep 600" // and so it does not exit when its stdin closes
	host := exec.Command(must(os.Executable()), args...)
	host.Env = []string{"ROLE=host", "PATH=" + os.Getenv("PATH")}
	if out, err := host.CombinedOutput(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("%v: %s", err, out)
	}
	wantGone(t, pids)
}

func TestCheckedProcessServesTheTurn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(0, os.Symlink(must(os.Executable()), filepath.Join(dir, prefix+"x")))
	f := &Finder{Env: []string{"ROLE=harness", "PATH=" + dir}}
	first := must(f.Open(t.Context(), Spec{Name: "x"})).(*lent)
	must(0, errors.Join(first.Check(t.Context(), harness.Agent{}), first.Close()))
	other := must(f.Open(t.Context(), Spec{Name: "x", Entry: "another"})).(*lent)
	second := must(f.Open(t.Context(), Spec{Name: "x"})).(*lent)
	must(0, errors.Join(other.Close(), second.Close()))
	if second.Harness != first.Harness || other.Harness == first.Harness || first.Alive() {
		t.Error("the checked process did not serve just its own agent, once")
	}
}

func TestTailIsNotCutWithinAWord(t *testing.T) {
	var kept tail
	for range 10_000 {
		fmt.Fprint(&kept, "a-whole-secret ")
	}
	if got := kept.String(); len(got) > tailSize || len(got) < tailSize-30 || !strings.HasPrefix(got, "a-whole-secret ") {
		t.Errorf("got %d bytes: %.40s", len(got), got)
	}
}
