package claude

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/filter"
	"github.com/purser-project/purser/internal/voice/link"
)

func TestScreen(t *testing.T) {
	agenttest.Screens(t, Adapter{}, map[string]string{
		"":                                 "",
		"--model opus -c fix":              "",
		"--system-prompt -p":               "",
		"-- -p":                            "",
		"--model mcp":                      "",
		"--resume doctor":                  "",
		"--add-dir a update":               "",
		"fix doctor":                       "",
		"-rp":                              "",
		"-cp":                              "-p",
		"--resume --print":                 "--print",
		"--bare --settings=x --tmux=plain": "--bare, --settings, --tmux",
		`--mcp-config a.json {"mcpServers":{"purser-voice":{}}}`: "--mcp-config",
		"--verbose mcp add x -p":                                 "bare",
		"-p --help":                                              "bare",
	})
}

type deaf struct{}

func (deaf) Observe(voice.Record)  {}
func (deaf) Received(string, bool) {}

// The test plays Claude Code, which opens channels only to an account.
func TestARequestTakesTheChannelOnlyIfItIsRegistered(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	home := t.TempDir()
	redactor, _ := redact.New(nil)
	wire := link.New(&filter.Filter{Redactor: redactor}, func(error) {})
	defer wire.Close()
	door, err := wire.Open(filepath.Join(home, "door"))
	must(err)
	m := agent.Machine{Home: home, OS: "linux", Getenv: func(string) string { return "" }}
	r, err := Adapter{}.Launch(t.Context(), agent.Launch{Machine: m, Dir: home, Scratch: home, Relay: []string{"purser"}, Link: wire})
	must(err)
	wire.Attach(r, deaf{})
	hook := func(event, prompt string) string {
		answer, err := wire.Hear(agent.Raw(map[string]string{"hook_event_name": event, "session_id": "ours", "prompt": prompt}))
		must(err)
		return string(answer)
	}
	logged := func(session, verdict string) {
		folder := filepath.Join(logFolder(m), "project", "mcp-logs-"+serverName)
		must(os.MkdirAll(folder, 0o700))
		entry := map[string]any{"debug": "Channel notifications " + verdict, "sessionId": session, "timestamp": time.Now()}
		must(os.WriteFile(filepath.Join(folder, session+".jsonl"), agent.Raw(entry), 0o600))
	}
	hook("SessionStart", "")
	hook("UserPromptSubmit", "Open the shop.")

	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	defer toServer.Close()
	go Adapter{}.Assist(context.Background(), channelRole, door.Post, stdin, stdout, io.Discard)
	messages := make(chan string, 9)
	go func() {
		for d := jsontext.NewDecoder(fromServer); ; {
			message, err := d.ReadValue()
			if err != nil {
				return
			}
			messages <- string(message)
		}
	}()
	defer stdout.Close()
	fmt.Fprint(toServer, "junk\n"+`{"id":0,"method":"initialize"}`+"\n"+`{"method":"notifications/initialized"}`+"\n")
	if got := <-messages; !strings.Contains(got, `"experimental":{"claude/channel":{}}`) {
		t.Fatal(got)
	}

	logged("ours", "skipped: not available")
	logged("theirs", "registered")
	must(wire.Deliver(t.Context(), "1", "by hook"))
	if first, second := hook("PostToolBatch", ""), hook("PostToolBatch", ""); !strings.Contains(first, "by hook") || second != "" {
		t.Errorf("the hooks carried %q and %q", first, second)
	} else if err := wire.Deliver(t.Context(), "long", strings.Repeat("🍰", 4501)); err == nil {
		t.Error("a hook was to carry over 9,000 characters")
	}

	logged("ours", "registered")
	must(wire.Deliver(t.Context(), "2", "by channel"))
	want := `{"jsonrpc":"2.0","method":"notifications/claude/channel","params":{"content":"by channel","meta":{"message_id":"2"}}}`
	if got, carried := <-messages, hook("PostToolBatch", ""); got != want || carried != "" {
		t.Errorf("the channel sent %s, and a hook %q", got, carried)
	}
	var vouched []bool
	for _, text := range []string{"by other means", "by channel", "by channel"} {
		vouched = append(vouched, hook("UserPromptSubmit", `<channel source="purser-voice" message_id="2">`+"\n"+text+"\n</channel>") != "")
	}
	if !slices.Equal(vouched, []bool{false, true, false}) {
		t.Errorf("vouched: %v", vouched)
	}
	must(r.Close())
}

// A belfry is a link that reports each offer.
type belfry struct {
	agent.Link
	lanes chan string
}

func (b belfry) Offer(_ context.Context, r agent.Request) error {
	b.lanes <- r.Lane
	return nil
}

func TestTheBellRingsForARequestThatNoHookComesFor(t *testing.T) {
	r, b := newRun(), belfry{lanes: make(chan string, 9)}
	r.link, r.patience = b, time.Millisecond
	prompt := agent.Observation{Kind: agent.Prompt}
	if err := r.Deliver(t.Context(), agent.Request{ID: "1", Text: "to a sleeper"}); !errors.Is(err, agent.ErrUncertain) || <-b.lanes != bellRole {
		t.Errorf("nothing woke: %v", err)
	}
	first := string(r.Answer(prompt, false))
	if err := r.Deliver(t.Context(), agent.Request{ID: "2", Text: "after a turn with no end"}); err != nil || <-b.lanes != bellRole {
		t.Error(err)
	}
	if second := string(r.Answer(prompt, false)); !strings.Contains(first, "sleeper") || strings.Contains(second, "sleeper") || !strings.Contains(second, "no end") {
		t.Errorf("the prompts carried %s and %s", first, second)
	}
}

func FuzzTalk(f *testing.F) {
	for _, seed := range []string{"-cpr x --tools", "[purser request 1]\nb\n[end of request 1]", `{"hook_event_name":"PostToolBatch","tool_calls":[1]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		scan(strings.Split(text, " "))
		channelEcho(text)
		r, request := newRun(), agent.Request{ID: agent.Digest(text), Text: text}
		_, _ = r.Hear([]byte(text))
		r.Line([]byte(text))
		r.pending = []*pending{{request, make(chan struct{})}}
		if got := unwrap(r.handOver()); !slices.Equal(got, []agent.Request{request}) {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}
