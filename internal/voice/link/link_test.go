package link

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

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/filter"
)

// A rig is a link to an agent whose payloads are observations already.
type rig struct {
	agent.Run
	link  *Link
	door  Door
	notes []string
}

func (*rig) Hear(payload []byte) (o agent.Observation, err error) {
	if err = agent.Unmarshal(payload, &o); o.Name == "panic" {
		panic("a bug")
	} else if o.JSON = []byte("{}"); o.Echo != nil {
		o.JSON = agent.Raw(map[string]string{"prompt": o.Echo.Labelled()})
	}
	return o, err
}

func (*rig) Line(line []byte) []agent.Observation {
	return []agent.Observation{{Name: string(line), JSON: []byte("{}")}}
}
func (*rig) Answer(_ agent.Observation, vouch bool) []byte { return fmt.Append(nil, vouch) }
func (*rig) Deliver(context.Context, agent.Request) error  { return nil }
func (r *rig) Observe(record voice.Record)                 { r.notes = append(r.notes, record.Session+" "+record.Text) }
func (r *rig) Received(id string, same bool)               { r.notes = append(r.notes, fmt.Sprint(id, " ", same)) }

func newRig(t *testing.T) *rig {
	redactor, _ := redact.New(nil)
	r := &rig{link: New(&filter.Filter{Redactor: redactor}, func(error) {})}
	t.Cleanup(r.link.Close)
	path := filepath.Join(t.TempDir(), "door")
	_, err := r.link.Open(path)
	if err == nil {
		r.door, err = ReadDoor(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.link.Attach(r, r)
	return r
}

func (r *rig) post(path string, body any) string {
	answer, err := r.door.Post(context.Background(), path, agent.Raw(body))
	if err != nil {
		return err.Error()
	}
	return string(answer)
}

func (r *rig) send(t *testing.T, o agent.Observation, want string) {
	t.Helper()
	if got := r.post("/event", o); !strings.Contains(got, want) {
		t.Errorf("%+v got %q, want %q", o, got, want)
	}
}

func (r *rig) want(t *testing.T, notes ...string) {
	t.Helper()
	r.link.mu.Lock()
	defer r.link.mu.Unlock()
	if !slices.Equal(r.notes, notes) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(r.notes, "\n"), strings.Join(notes, "\n"))
	}
}

func TestSessionsStatesAndRepeats(t *testing.T) {
	r := newRig(t)
	r.send(t, agent.Observation{Name: "ask", Session: "a", State: agent.NeedsOperator, Key: "k"}, "false")
	r.send(t, agent.Observation{Name: "again", Key: "k"}, "false")
	r.send(t, agent.Observation{Name: "stranger", Session: "b"}, "409")
	r.send(t, agent.Observation{Name: "child", Child: true, State: agent.Failed}, "false")
	r.send(t, agent.Observation{Name: "panic"}, "EOF")
	r.send(t, agent.Observation{Name: "ran", Kind: agent.Tool}, "false")
	r.send(t, agent.Observation{Name: "clear", Session: "b", Moves: true}, "false")
	r.send(t, agent.Observation{Name: "late", Session: "a"}, "409")
	if got := r.post("/event", "text"); !strings.Contains(got, "400") {
		t.Error(got)
	}
	r.door.Token = "another"
	r.send(t, agent.Observation{Name: "unknown"}, "401")
	r.want(t, `a {"event":"ask","state":"needs_operator"}`, `a {"event":"child","subagent":true}`, `a {"event":"ran","state":"working"}`, `b {"event":"clear"}`)
}

func TestOnlyTheFirstTrueEchoIsVouchedFor(t *testing.T) {
	r := newRig(t)
	if first, second := r.link.Deliver(t.Context(), "1", "sweep up"), r.link.Deliver(t.Context(), "1", "sweep up"); first != nil || second == nil {
		t.Fatal(first, second)
	}
	echo := func(id, text, vouch string) {
		t.Helper()
		r.send(t, agent.Observation{Name: "p", Session: "s", Echo: &agent.Request{ID: id, Text: text}}, vouch)
	}
	echo("2", "sweep up", "false")
	echo("1", "sweep up and pay", "false")
	echo("1", "sweep up", "true")
	echo("1", "sweep up", "false")
	const marked = `s {"event":"p","data":{"prompt":"(the user's request, passed on from this call)"}}`
	r.want(t, `s {"event":"p","data":{"prompt":"[purser request 2]\nsweep up"}}`,
		"1 false", `s {"event":"p","data":{"prompt":"[purser request 1]\nsweep up and pay"}}`, "1 true", marked, "1 true", marked)
}

func TestATranscriptIsReadBeforeTheNextEvent(t *testing.T) {
	r, path := newRig(t), filepath.Join(t.TempDir(), "log")
	grow := func(text string) {
		f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			_, err = f.WriteString(text)
		}
		if err := errors.Join(err, f.Close()); err != nil {
			t.Fatal(err)
		}
	}
	grow("old\nhalf of an old")
	r.send(t, agent.Observation{Name: "start", Transcript: path}, "false")
	grow(" line\none\r\n\ntw")
	r.send(t, agent.Observation{Name: "hook", Transcript: path}, "false")
	grow("o\n" + strings.Repeat("x", maxEvent+1) + "\nthree\n")
	r.send(t, agent.Observation{Name: "stop"}, "false")
	var want []string
	for name := range strings.FieldsSeq("start one hook two three stop") {
		want = append(want, ` {"event":"`+name+`"}`)
	}
	r.want(t, want...)
}

func TestAnOfferIsSentRefusedOrInDoubt(t *testing.T) {
	r := newRig(t)
	offer := func(id string, then func(cancel func())) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		outcome := make(chan error)
		go func() { outcome <- r.link.Offer(ctx, agent.Request{ID: id, Text: "go", Lane: "x"}) }()
		then(cancel)
		return <-outcome
	}
	take := func(id string) {
		if got := r.post("/take?lane=x", nil); got != `{"id":"`+id+`","text":"go"}` {
			t.Error(got)
		}
	}
	if err := offer("0", func(cancel func()) { cancel() }); err == nil || errors.Is(err, agent.ErrUncertain) {
		t.Errorf("nobody took it: %v", err)
	}
	if err := offer("1", func(cancel func()) { take("1"); cancel() }); !errors.Is(err, agent.ErrUncertain) {
		t.Errorf("the taker fell silent: %v", err)
	}
	if err := offer("2", func(func()) { take("2"); r.post("/taken", receipt{"2", "no model"}) }); fmt.Sprint(err) != "no model" {
		t.Errorf("it was refused: %v", err)
	}
	if err := offer("3", func(func()) { take("3"); r.post("/taken", receipt{ID: "3"}) }); err != nil {
		t.Errorf("it was taken: %v", err)
	}
}

func TestARelayGivesUpInSilence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var printed strings.Builder
	never, end := io.Pipe()
	defer end.Close()
	r.door.Relay(t.Context(), never, &printed)
	r.door.Relay(t.Context(), strings.NewReader("not JSON"), &printed)
	if printed.Len() > 0 {
		t.Error(printed.String())
	}
}
