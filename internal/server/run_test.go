package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/token"
)

// obedient does what a message says: it waits, keeps a file, or has the gate judge a command
// that is never run. Otherwise it answers with its system prompt.
type obedient struct{}

func (obedient) Info() harness.Info {
	return harness.Info{Name: "obedient", Version: "1", Compatibility: harness.Compatibility}
}

func (obedient) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }

func (obedient) Step(ctx context.Context, s harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		e, _ := events.Latest(harness.UserMessage)
		answer := s.Agent.System
		switch verb, rest, _ := strings.Cut(textOf(e), " "); verb {
		case "wait":
			<-ctx.Done()
			return
		case "keep":
			if !yield(harness.NewEvent(harness.Artifact, harness.File{Name: rest, MIMEType: "text/html", Data: []byte("<script>\xff")}), nil) {
				return
			}
		case "echo":
			result, err := tools.Execute(ctx, harness.Call{
				ID: e.ID, Name: "bash", Input: agent.Raw(map[string]string{"command": textOf(e)}), Func: func(context.Context) harness.Result { return harness.Result{} },
			})
			if answer = "ran " + string(result.Code); err != nil {
				yield(harness.Event{}, err)
				return
			}
		}
		yield(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: harness.TextBlocks(answer), StopReason: "end_turn"}), nil)
	}
}

func textOf(e harness.Event) string {
	var m harness.Message
	must(0, e.Decode(&m))
	return harness.TextOf(m.Content)
}

// wakeAgent has the members that Wake's client sends.
const wakeAgent = `{"name": "bot", "model": {"id": "claude-test", "speed": "standard", "provider": "anthropic"}, "system": "first", "description": null,
	"tools": [{"type": "bash", "config": {}}], "mcp_servers": [], "metadata": {"harness": "obedient"}}`

// running returns the admin of a site that runs the agent bot.
func running(t *testing.T) user {
	t.Parallel()
	root := serve(t, ledgertest.New(t), func(o *server.Options) {
		o.Runner = must(runner.New(runner.Options{
			Config: o.Config, Ledger: o.Ledger, NoSandbox: true,
			Harness: func(context.Context, *runner.Agent) (harness.Harness, error) { return obedient{}, nil },
		}))
		t.Cleanup(o.Runner.Close)
	}).as("root", api.Admin)
	equal(t, "the new agent's status", root.do("POST /v1/agents", wakeAgent).status, http.StatusCreated)
	return root
}

// A chat is a user's view of one session.
type chat struct {
	user
	path string
}

func (u user) chat() chat {
	return chat{u, "/v1/sessions/" + ok[runner.Session](u, "POST /v1/sessions", `{"agent_id": "bot", "environment_id": null, "metadata": {}}`).ID}
}

func message(text, key string) string {
	return fmt.Sprintf(`{"type": "user.message", "payload": {"content": [{"type": "text", "text": %q}]}, "parent_id": null, "metadata": null, "idempotency_key": %q}`, text, key)
}

func (c chat) post(text, key string) harness.Event {
	return ok[harness.Event](c.user, "POST "+c.path+"/events", message(text, key))
}

// stream returns the events of a stream, until that ends or one's payload has the text last.
func (c chat) stream(query, lastID, last string) (events []harness.Event) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	request := c.request("GET "+c.path+"/stream?"+query, nil).WithContext(ctx)
	if lastID != "" {
		request.Header.Set("Last-Event-ID", lastID)
	}
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer response.Body.Close()
	lines, frame := bufio.NewScanner(response.Body), ""
	for lines.Scan() {
		if data, isData := strings.CutPrefix(lines.Text(), "data: "); !isData {
			frame += lines.Text() + ";"
		} else if e := (harness.Event{}); json.Unmarshal([]byte(data), &e) == nil && e.ID != "" {
			equal(c.t, "the frame", strings.HasSuffix(frame, "id: "+e.ID+";event: event;"), true)
			if events = append(events, e); last != "" && strings.Contains(string(e.Payload), last) {
				return events
			}
		}
	}
	if lines.Err() != nil || last != "" {
		c.t.Fatalf("the stream ended (%v) after %s", lines.Err(), seqs(events))
	}
	return events
}

// ask returns the answer to a message.
func (c chat) ask(text string) string {
	c.t.Helper()
	events := c.stream(fmt.Sprint("since=", c.post(text, "").Seq), "", `"to":"idle"`)
	return textOf(events[len(events)-2])
}

func seqs(events []harness.Event) (text string) {
	for _, e := range events {
		text += fmt.Sprint(e.Seq)
	}
	return text
}

type page[T any] struct {
	Data []T
	Next any
}

func TestASessionKeepsItsAgentsVersion(t *testing.T) {
	root := running(t)
	root.refused("POST /v1/agents", wakeAgent, http.StatusConflict, "taken")
	root.refused("POST /v1/agents", `{"name": "b", "model": "m", "tols": []}`, http.StatusUnprocessableEntity, "unknown setting tols")
	root.refused("POST /v1/agents", `[]`, http.StatusUnprocessableEntity, "an object")
	root.refused("PATCH /v1/agents/bot", `{"name": "other"}`, http.StatusUnprocessableEntity, "cannot change")
	old := root.chat()
	for range 2 {
		equal(t, "the version", ok[runner.StoredAgent](root, "PATCH /v1/agents/bot", `{"system": "second"}`).Version, 2)
	}
	equal(t, "the answers", old.ask("hi")+" "+root.chat().ask("hi"), "first second")
	equal(t, "version 1", ok[runner.StoredAgent](root, "GET /v1/agents/bot?version=1", nil).System, "first")
	equal(t, "versions", len(ok[page[runner.StoredAgent]](root, "GET /v1/agents/bot/versions", nil).Data), 2)
	equal(t, "the list", ok[page[runner.StoredAgent]](root, "GET /v1/agents", nil).Data[0].Model.ID, "claude-test")
	for _, route := range []string{"GET /v1/agents/bot?version=3", "GET /v1/agents/no", "GET /v1/agents/no/versions", "POST /v1/agents/no/archive"} {
		root.refused(route, nil, http.StatusNotFound, "no agent")
	}
	equal(t, "archived", ok[runner.StoredAgent](root, "POST /v1/agents/bot/archive", nil).ArchivedAt != nil, true)
	root.refused("POST /v1/sessions", `{"agent_id": "bot"}`, http.StatusConflict, "archived")
	equal(t, "an old session's answer", old.ask("hi"), "first")
}

func TestEventsArePagedAndStreamed(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		c := running(t).as("ada", api.Agent).chat()
		equal(t, "no events", strings.TrimSpace(string(c.do("GET "+c.path+"/events", nil).text)), `{"data":[]}`)
		c.ask("one")
		c.ask("two")
		var all []harness.Event
		for next := any(0); next != nil; {
			got := ok[page[harness.Event]](c.user, fmt.Sprint("GET ", c.path, "/events?limit=4&since=", next), nil)
			all, next = append(all, got.Data...), got.Next
		}
		equal(t, "the pages", seqs(all), "012345678")
		equal(t, "max_events", seqs(c.stream("max_events=3", "", "")), "012")
		equal(t, "since", seqs(c.stream("since=7&max_events=2", "", "")), "78")
		equal(t, "after an id", seqs(c.stream("max_events=2", all[4].ID, "")), "56")
		equal(t, "a browser's reconnection", seqs(c.stream("since=2&max_events=2", all[4].ID, "")), "56")
		equal(t, "after an unknown id", seqs(c.stream("max_events=2", "unknown", "")), "01")
		posted := make(chan struct{}) // the stream can have the event before the post has its answer
		time.AfterFunc(100*time.Millisecond, func() { c.do("POST "+c.path+"/events", message("three", "")); close(posted) })
		equal(t, "after the last id", textOf(c.stream("max_events=1", all[8].ID, "")[0]), "three")
		<-posted
		c.refused("GET "+c.path+"/events?since=-1", nil, http.StatusUnprocessableEntity, "since")
	})
}

func TestKeysInterruptsAndEnds(t *testing.T) {
	c := running(t).as("ada", api.Agent).chat()
	first := c.post("wait", "k1")
	equal(t, "a repeat", c.post("wait", "k1").ID, first.ID)
	waiting := c.post("next", "k2")
	equal(t, "a message that waits", [2]int64{waiting.Seq, c.post("next", "k2").Seq}, [2]int64{-1, -1})
	c.stream("", "", "backend")
	equal(t, "the status", ok[runner.Session](c.user, "GET "+c.path, nil).Status, runner.Running)
	c.refused("POST "+c.path+"/events", `{"type": "tool_result", "payload": {}}`, http.StatusUnprocessableEntity, "only user.message")
	c.refused("POST "+c.path+"/events", `{"type": "user.message", "payload": {}}`, http.StatusUnprocessableEntity, "no text")
	ok[runner.Session](c.user, "POST "+c.path+"/interrupt", nil)
	var kinds []harness.Type
	for _, e := range c.stream("", "", `"to":"idle"`) {
		kinds = append(kinds, e.Type)
	}
	equal(t, "the first turn", fmt.Sprint(kinds), "[user.message status provision interrupt status]")
	equal(t, "the second turn", seqs(c.stream("since=5", "", `"to":"idle"`)), "5678")
	again := c.post("next", "k2")
	equal(t, "a repeat after its turn", fmt.Sprint(again.ID, again.Seq), fmt.Sprint(waiting.ID, 5))

	c.post("wait", "")
	equal(t, "delete", c.do("DELETE "+c.path, nil).status, http.StatusNoContent)
	equal(t, "the end", ok[runner.Session](c.user, "POST "+c.path+"/archive", nil).Status, runner.Terminated)
	c.refused("POST "+c.path+"/events", message("more", ""), http.StatusConflict, "ended")
}

func TestAnArtifactIsNeverAPage(t *testing.T) {
	c := running(t).chat()
	c.ask("keep out/é 1.html")
	got := c.do("GET "+c.path+"/artifacts/out%2F%C3%A9%201.html", nil)
	equal(t, "the bytes", string(got.text), "<script>\xff")
	equal(t, "the type", got.header.Get("Content-Type"), "application/octet-stream")
	equal(t, "an attachment", strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment"), true)
	c.refused("GET "+c.path+"/artifacts/other", nil, http.StatusNotFound, "no artifact")
}

func TestAnothersSessionIsNotThere(t *testing.T) {
	root := running(t)
	ada, eve := root.as("ada", api.Agent).chat(), root.as("eve", api.Agent)
	ada.ask("keep a")
	for _, route := range []string{"GET ", "DELETE ", "POST /archive", "POST /interrupt", "GET /events", "GET /stream", "GET /artifacts/a"} {
		eve.refused(strings.Replace(route, " ", " "+ada.path, 1), nil, http.StatusNotFound, "no session")
	}
	eve.refused("POST "+ada.path+"/events", message("hi", ""), http.StatusNotFound, "no session")
	eve.refused("POST /v1/sessions", map[string]string{"agent_id": "bot", "workspace_path": t.TempDir()}, http.StatusForbidden, "only an admin")
	equal(t, "eve's list", len(ok[page[runner.Session]](eve, "GET /v1/sessions", nil).Data), 0)
	equal(t, "a viewer's list", ok[page[runner.Session]](root.as("vi", api.Viewer), "GET /v1/sessions", nil).Data[0].Owner, "ada")

	// Nor can its owner put words in the model's memory by sealing them in the chain.
	forged := note(strings.TrimPrefix(ada.path, "/v1/sessions/"), "1", "")
	forged.Specs[0] = api.Spec(`{"key": "1", "response": "x", "env": {"event": {"id": "1", "type": "tool_result", "payload": {}}}}`)
	ok[api.Sealed](ada.user, "POST /v1/specs", forged)
	equal(t, "the events", seqs(ok[page[harness.Event]](ada.user, "GET "+ada.path+"/events", nil).Data), "012345")
}

func TestASessionIsJudgedByItsTokensPolicy(t *testing.T) {
	root := running(t)
	root.file("policy.yaml", askPolicy)
	root.file("policies/ci.yaml", "deny: [{id: quiet, pattern: echo, reason: a test}]")
	ci := user{root.site, must(token.Create(t.Context(), root.Ledger.Ledger, api.TokenRequest{Person: "ada", Role: api.Agent, Policy: "ci"}, "test"))}.chat()
	ada := root.as("ada", api.Agent)
	equal(t, "under ci", ci.ask("echo hi"), "ran permission_denied")
	equal(t, "under ci, with another token", chat{ada, ci.path}.ask("echo hi"), "ran permission_denied")
	c := ada.chat()
	equal(t, "under the server's", c.ask("echo hi"), "ran ")

	since := fmt.Sprint("since=", c.post("echo ask", "").Seq)
	c.stream(since, "", `"held"`)
	hold := ok[runner.Session](ada, "GET "+c.path, nil).Holds[0]
	ok[any](root, "POST /v1/holds/"+hold+"/answer", `{"approve": true}`)
	events := c.stream(since, "", `"to":"idle"`)
	equal(t, "after approval", textOf(events[len(events)-2]), "ran ")
}
