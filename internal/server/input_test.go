package server_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/server"
)

func TestBadRequestsAreNamedAndStoreNothing(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		ada := s.as("ada", api.Admin)
		const good = `{"agent":"bot","session":"s","specs":[{"key":"1"}],"positions":[{"name":"p","value":"YQ=="}]}`
		p := ada.refused("POST /v1/writes", `{"writes":[`+good+`,{"agent":"bot","session":"t","specs":[{"key":"1"},{"key":"2","tol":"x"}]}]}`, 422, "tol")
		equal(t, "its place", [2]int{*p.Write, *p.Spec}, [2]int{1, 1})
		ada.refused("POST /v1/writes", `{"writes":[`+good+`,{"agent":"bot","specs":[{"key":"1"}]}]}`, 422, "session id is empty")
		ada.refused("POST /v1/specs", `{"agent":`, 422, "not JSON")
		ada.refused("POST /v1/specs", `[]`, 422, "not a JSON object")
		ada.refused("POST /v1/specs", `{"agent":1}`, 422, "/agent has the wrong type")
		ada.refused("POST /v1/specs", `{"specs":[`+strings.Repeat("{},", api.MaxSpecs)+`{}]}`, 413, "limit")
		ada.refused("GET /v1/sessions?limit=0", nil, 422, "limit")
		ada.refused("GET /v1/sessions?cursor=x", nil, 422, "cursor")
		ada.refused("GET /v1/specs", nil, 405, "POST")
		ada.refused("GET /v1/nothing", nil, 404, "route")
		ada.refused("GET /v1/log/nodes?at=63,1", nil, 404, "no node")
		ada.refused("GET /v1/proofs/consistency?from=999", nil, 422, "leaves")
		for _, path := range []string{"session?name=%00%ff", "capsules?agent=%00&session=%ff", "holds/%00%ff"} {
			ada.refused("GET /v1/"+path, nil, 404, "")
		}
		equal(t, "sessions", len(ok[api.Sessions](ada, "GET /v1/sessions", nil).Sessions), 0)
		equal(t, "the position", len(ok[api.Positions](ada, "POST /v1/positions", `{"names":["p"]}`).Values[0]), 0)
	})
}

// raw sends the head of a request with the start of its body.
func (u user) raw(framing, body string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(u.url, "http://")))
	u.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "POST /v1/specs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n%s", u.Secret, framing, body)
	return conn
}

func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestLargeBodies(t *testing.T) {
	ada := start(t).as("ada", api.Agent)
	equal(t, "declared", statusOn(ada.raw(fmt.Sprint("Content-Length: ", api.MaxBody+1), "")), 413)
	equal(t, "in chunks", statusOn(ada.raw("Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", api.MaxBody+1, strings.Repeat(" ", api.MaxBody+1)))), 413)
	equal(t, "within the limit", ok[api.Sealed](ada, "POST /v1/specs", note("s", "1", strings.Repeat("a b ", 1<<19))).Sealed, 1)
}

func TestSlowClientsTimeOut(t *testing.T) {
	s := start(t, func(o *server.Options) { o.Patience = 300 * time.Millisecond })
	equal(t, "a stalled body", statusOn(s.as("ada", api.Agent).raw("Content-Length: 10", "{")), 408)
	equal(t, "with no token", statusOn(user{site: s}.raw("Content-Length: 10", "{")), 401)
	silent := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	defer silent.Close()
	_ = silent.SetDeadline(time.Now().Add(time.Minute))
	_, err := io.ReadAll(silent)
	equal(t, "a silent client is dropped", err, nil)
}

func TestAFloodIsRefused(t *testing.T) {
	s := start(t, func(o *server.Options) { o.Rate = 5 })
	for _, u := range []user{s.as("ada", api.Agent), {site: s}} {
		var got reply
		for i := 0; i < 5000 && got.status != 429; i++ {
			got = u.do("GET /v1/me", nil)
		}
		equal(t, "the refusal", fmt.Sprint(got.status, got.header["Retry-After"]), "429 [1]")
	}
	ok[api.Token](s.as("bo", api.Agent), "GET /v1/me", nil)
}

func TestStoppingFinishesWhatWasAccepted(t *testing.T) {
	s := start(t)
	body := string(must(api.Marshal(note("s", "1", "late"))))
	conn := s.as("ada", api.Agent).raw(fmt.Sprint("Expect: 100-continue\r\nContent-Length: ", len(body)), "")
	equal(t, "accepted", statusOn(conn), 100)
	stopped := make(chan error)
	go func() { stopped <- s.stop() }()
	time.Sleep(100 * time.Millisecond)
	fmt.Fprint(conn, body)
	equal(t, "the answer", statusOn(conn), 200)
	equal(t, "stopping", <-stopped, nil)
	equal(t, "the chain", s.Kinds("bot", "s"), "reply")
}

func TestHostAndOrigin(t *testing.T) {
	ada := start(t, func(o *server.Options) { o.Hosts = []string{"purser.example"} }).as("ada", api.Viewer)
	for names, want := range map[[2]string]int{
		{"localhost:1", ""}: 200, {"[::1]:1", "http://[::1]:1"}: 200, {"purser.example", "https://purser.example"}: 200,
		{"127.0.0.1:1", "https://purser.example"}: 200, {"other.example", ""}: 403, {"localhost.other.example", ""}: 403,
		{"localhost:1", "http://localhost:2"}: 403, {"localhost:1", "null"}: 403, {"localhost:1", "https://other.example"}: 403,
	} {
		r := ada.request("GET /v1/me", nil) // it goes to our own server, whatever the header says
		r.Host = names[0]
		r.Header.Set("Origin", names[1])
		equal(t, fmt.Sprint(names), must(send(r)).status, want)
	}
}

func TestCleaningTwiceChangesNothing(t *testing.T) {
	s := start(t)
	ada, long, secret := s.as("ada", api.Agent), strings.Repeat("é line\n", 40_000), "ghp_"+strings.Repeat("aB3x", 9)
	specs := []capsule.Spec{
		{Key: "1", Tool: "t", Arguments: agent.Raw([]string{secret, "password=" + secret[4:]}), Result: agent.Raw(long), Summary: long},
		{Key: "2", Tool: long, Result: agent.Raw([]string{long, secret + long, long}), SideEffects: strings.Fields(long)},
		{Key: "3", Tool: "t", Result: agent.Raw(strings.Fields(long)), Env: map[string]any{"a": long, "token": secret, "n": 1}},
		{Key: "4", Tool: "read", Arguments: agent.Raw(map[string]string{"path": ".env"}), Result: agent.Raw("NAME=some value\n")},
	}
	dirty := ok[api.BatchResult](ada, "POST /v1/writes", api.Batch{Writes: []api.Write{{Agent: "bot", Session: "once", Specs: must(api.EncodeSpecs(specs))}}})
	for i := range specs {
		(&record.Cleaner{}).Clean(&specs[i], i == 3)
	}
	clean := ok[api.BatchResult](ada, "POST /v1/writes", api.Batch{Writes: []api.Write{{Agent: "bot", Session: "twice", Specs: must(api.EncodeSpecs(specs))}}})
	equal(t, "secrets found", [2]int{dirty.Results[0].Redacted, clean.Results[0].Redacted}, [2]int{4, 0})
	twice := s.Capsules("bot", "twice")
	for i, c := range s.Capsules("bot", "once") {
		content := func(c *capsule.Capsule) []byte {
			delete(c.Context.Environment, "purser")
			return agent.Raw([]any{c.Execution, c.Outcome, c.Context.Environment})
		}
		equal(t, fmt.Sprint("capsule ", i, " is the same"), bytes.Equal(content(c), content(twice[i])), true)
	}
}

// FuzzBodies wants every body either taken or blamed, and never a fault of the server.
func FuzzBodies(f *testing.F) {
	routes := []string{"specs", "writes", "positions", "gated", "decisions", "completions", "erasures/plan", "erasures", "tokens"}
	for i, body := range []string{
		`{"agent":"a","session":"s","specs":[null,{"key":"1","tool":"t","arguments":{"a":1,"a":"\ud800"}}]}`,
		`{"writes":[{"positions":[{"name":"","version":-7,"value":""},{"name":"","value":""}]},{"agent":"a","session":"s","fresh":true,"specs":[{"key":"k"}]}]}`,
		`{"machine":"\u0000","names":["","\u0000"]}`,
		`{"agent":"a","session":"s","cwd":"C:\\x"}`,
		`{"agent":"a","session":"s","tool":"bash","arguments":{"command":"ls","command":1e999},"place":{"project":"","project_policy":"ask: ["}}`,
		`{"agent":"a","session":"s","call_id":"c","tool":"t","status":"odd","result":"\u0000"}`,
		`{"session":"last","sequence":-1}`,
		`{"plan":{"sessions":[{"agent":"purser","session":"ledger","capsules":[{"sequence":0}]}]},"reason":"r"}`,
		`{"person":"p","role":"agent","expires_at":"9999-12-31T23:59:59.5Z"}`,
	} {
		f.Add(uint8(i), body)
	}
	l := ledgertest.New(f)
	s := must(server.New(f.Context(), server.Options{Ledger: l.Ledger, Config: settings(f, l)}))
	f.Cleanup(s.Close)
	lent := must(s.Lend(f.Context(), "ada"))
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, user{&site{t: t, url: "http://localhost"}, lent}.request("POST /v1/"+routes[int(route)%len(routes)], body))
		if w.Code >= 500 || !jsontext.Value(w.Body.Bytes()).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}
