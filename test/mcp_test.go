package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/internal/mcpproxy"
	"github.com/purser-project/purser/internal/testenv"
)

func TestMCPReferenceServer(t *testing.T) {
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			h := newMCPHome(t)
			node, script := h.everything()
			server := []string{"--", node, script, "stdio"}
			if transport == "http" {
				server = []string{h.everythingOverHTTP()}
			}
			progress, updated := make(chan bool, 100), make(chan bool, 100)
			session := h.connect(&mcp.ClientOptions{
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress <- true },
				ResourceUpdatedHandler:      func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updated <- true },
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Tester"}}, nil
				},
			}, server...)
			await := func(what string, arrived chan bool) {
				select {
				case <-arrived:
				case <-h.ctx.Done():
					t.Fatal("no notification of " + what)
				}
			}
			_, err := session.ListTools(h.ctx, nil)
			h.must(err)

			secret := "ghp_" + strings.Repeat("aB3", 12)
			h.contains(h.call(session, "echo", map[string]any{"message": "hi " + secret}), "Echo: hi "+secret)
			h.contains(h.call(session, "echo", map[string]any{"message": "forbidden"}), "error: purser denied", "no-secret-word")
			h.contains(h.call(session, "echo", map[string]any{"Message": "forbidden"}), "error: purser refused", `read as "message"`)
			h.contains(h.call(session, "get-sum", map[string]any{"a": "x"}), "error: ", "Invalid arguments")
			h.contains(h.call(session, "trigger-elicitation-request", map[string]any{}), "Tester")

			long := &mcp.CallToolParams{Name: "trigger-long-running-operation", Arguments: map[string]any{"duration": 0.2, "steps": 2}}
			long.SetProgressToken("p")
			_, err = session.CallTool(h.ctx, long)
			h.must(err)
			await("progress", progress)

			// Over HTTP these come on a stream of their own.
			h.must(session.Subscribe(h.ctx, &mcp.SubscribeParams{URI: "demo://resource/dynamic/text/1"}))
			h.call(session, "toggle-subscriber-updates", map[string]any{})
			await("an updated resource", updated)
			h.call(session, "toggle-subscriber-updates", map[string]any{})

			careful := map[string]any{"message": "careful"}
			held := h.call(session, "echo", careful)
			h.must(session.Close())
			h.approve(held)
			session = h.connect(&mcp.ClientOptions{}, server...)
			h.contains(h.call(session, "echo", careful), "Echo: careful")
			h.contains(h.call(session, "echo", careful), "error: purser is holding")
			h.must(session.Close())

			chain := h.record(11, 5, 0)
			if strings.Contains(chain, secret) || strings.Contains(chain, `"kind":"mismatch"`) {
				t.Errorf("the chain holds the secret or a mismatch:\n%s", chain)
			}
			h.checkApprovedCall(chain)
			h.purser("verify")
		})
	}
}

func TestMCPUnderARealAgent(t *testing.T) {
	m := testenv.Rig(t, "claude-code")
	h := newMCPHome(t)
	node, script := h.everything()
	h.must(os.Rename(filepath.Join(h.home, ".purser"), filepath.Join(m.Home, ".purser")))
	settings, err := json.Marshal(map[string]any{"mcpServers": map[string]any{
		"demo": map[string]any{"command": "purser", "args": []string{"mcp", "--name", "demo", "--", node, script, "stdio"}},
	}})
	h.must(err)
	echo := func(word string) testenv.Step {
		return testenv.Step{Calls: []testenv.Call{{ID: word, Tool: "mcp__demo__echo", Input: map[string]string{"message": word}}}}
	}
	played := m.Play(testenv.OneTurn("Echo two words.", echo("hello"), echo("forbidden")),
		"--share", testenv.Cache(t, "mcp"), "--", "--mcp-config="+string(settings), "--allowedTools=mcp__demo__echo")
	if !played.ModelSaw("Echo: hello") || !played.ModelSaw("purser denied this call (no-secret-word)") || played.ModelSaw("Echo: forbidden") {
		t.Errorf("the model was told otherwise:\n%s%s", played.Stdout, played.Stderr)
	}
	h.env = append(h.env, "HOME="+m.Home)
	h.record(2, 1, 0)
}

// checkApprovedCall follows the approved call's result back to its hold.
func (h *mcpHome) checkApprovedCall(chain string) {
	h.t.Helper()
	var capsules []struct {
		ID        string
		Parent    string `json:"parent_id"`
		Authority struct{ Type string }
		Context   struct {
			Environment struct{ Purser struct{ Kind string } }
		}
	}
	h.must(json.Unmarshal([]byte(chain), &capsules))
	trails := map[string]string{}
	for _, c := range capsules {
		trails[c.ID] = trails[c.Parent] + " " + c.Context.Environment.Purser.Kind + ":" + c.Authority.Type
	}
	h.contains(fmt.Sprint(trails), "decision:escalated approval:human_approved decision:human_approved call:human_approved result:human_approved")
	h.contains(chain, `"gate_executed"`)
}

func TestMCPTaskIsSealedWithItsRealResult(t *testing.T) {
	h := newMCPHome(t)
	node, script := h.everything()
	p := h.start("--", node, script, "stdio")
	answer := func(id int, line string) string {
		reply := p.ask(line)
		for !strings.Contains(reply, fmt.Sprintf(`"id":%d`, id)) {
			reply = p.read()
		}
		return reply
	}
	answer(1, mcpInitialize)
	task := answer(2, mcpInitialized+"\n"+
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"simulate-research-query","arguments":{"topic":"tea"},"task":{}}}`)
	h.contains(task, `"taskId"`)
	h.contains(strings.Join(strings.Fields(h.purser("sessions", "--json")), ""), `"no_result":1`)
	h.contains(answer(3, `{"jsonrpc":"2.0","id":3,"method":"tasks/result","params":{`+regexp.MustCompile(`"taskId":"[^"]+"`).FindString(task)+`}}`), "Research Report")
	h.must(p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(128 + int(syscall.SIGTERM))
	h.contains(h.record(1, 0, 0), "Research Report")
}

// With cat for a server, whatever reaches the server comes back to the test.

func TestMCPPassesAllElseUnchanged(t *testing.T) {
	h := newMCPHome(t)
	lines := `{ "id" : 1.50, "method":"x/unknown", "params":{"n":1e400,"s":"\u00e9\ud800<","a":1,"a":2}, "extra":[] }
{"jsonrpc":"2.0","id":1.5,"result":{}}
{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":12345678901234567890}}
{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"gone"}}
[ {"jsonrpc":"2.0","id":"s1","error":{"code":-1,"message":"no"}} , {"method":"notifications/x"} ]
`
	r := h.run(lines, "mcp", "--", "sh", "-c", "echo not json; cat; echo complaint >&2; exit 7")
	if r.Stdout != "not json\n"+lines || r.Stderr != "complaint\n" || r.Code != 7 {
		t.Errorf("got %+v", r)
	}
	if _, err := os.Stat(filepath.Join(h.home, ".purser", "ledger.db")); err == nil {
		t.Error("a ledger was made with no call to seal")
	}
}

func TestMCPStoppedCallsNeverReachTheServer(t *testing.T) {
	h := newMCPHome(t)
	p := h.start("--", "cat")
	denied := `{"name":"echo","arguments":{"message":"forbidden"}}`
	for _, c := range [][2]string{
		{mcpEcho(1, "forbidden"), "purser denied"},
		{mcpEcho(1, "careful"), "purser is holding"},
		{"\ufeff" + mcpEcho(1, `\u0066orbidden`) + "\r", "purser denied"},
		{`{"id":1,"m\u0065thod":"tools\/call","params":` + denied + `}`, "purser denied"},
		{`{"id":null,"method":"tools/call","params":` + denied + `}`, "purser denied"},
		{`{"id":1,"method":"tools/call","method":"ping","params":` + denied + `}`, "is repeated"},
		{`{"id":1,"method":"ping","Method":"tools/call","params":` + denied + `}`, "could be read as"},
		{`{"id":1,"method\u0000":"tools/call","params":` + denied + `}`, "could be read as"},
		{`{"id":1,"method":"Tools/Call","params":` + denied + `}`, "could be read as"},
		{`{"id":1,"method":["tools/call"],"params":` + denied + `}`, "not a string"},
		{`{"id":1,"method":"tools/` + "\xff" + `call","params":` + denied + `}`, "not UTF-8"},
		{`{"id":1,"method":"tools/call","params":{"name":"x"},"paramſ":` + denied + `}`, "could be read as"},
		{`{"id":1,"method":"tools/call","params":{"name":"echo","name":"x","arguments":{"message":"forbidden"}}}`, "is repeated"},
		{`{"id":1,"method":"tools/call","params":{"name":"echo","ARGUMENTS":{"message":"forbidden"}}}`, "could be read as"},
		{`{"id":1,"method":"tools/call","params":["echo",{"message":"forbidden"}]}`, "needs"},
		{mcpEcho(1, `forbidden","message":"hi`), "call.malformed"},
		{mcpEcho(1, `hi","MESSAGE":"forbidden`), "could be read as"},
		{`{"method":"ping"}` + mcpEcho(1, "forbidden"), "-32700"},
		{"[[" + mcpEcho(1, "forbidden") + "]]", "not an object"},
		{"[" + mcpEcho(1, "forbidden") + "," + mcpEcho(2, "careful") + "]", "purser is holding"},
	} {
		h.contains(p.ask(c[0]), c[1])
	}
	note := `{"method":"notifications/x"}`
	if got := p.ask(`{"method":"tools/call","params":` + denied + "}\n" + note); got != note {
		t.Errorf("after a denied call with no id came %s", got)
	}
	if got := p.ask(`{"a":` + "\r" + mcpEcho(1, "forbidden") + "\r}"); strings.Contains(got, "\r") {
		t.Errorf("a server that ends lines at a carriage return finds a call in %q", got)
	}
	h.contains(p.ask("["+note+","+mcpEcho(1, "forbidden")+","+mcpEcho(2, "hi")+"]"), `[{"jsonrpc":"2.0","id":1,`, "purser denied")
	if got, want := p.read(), "["+note+","+mcpEcho(2, "hi")+"]"; got != want {
		t.Errorf("the server got %s, want %s", got, want)
	}
	h.contains(p.ask(mcpEcho(2, "again")), "has no answer yet")
	p.end(0)
}

func TestMCPFailuresPassThroughAndAreSealed(t *testing.T) {
	h := newMCPHome(t)
	p := h.start("--", "cat")
	for id, answer := range []string{
		`{"id":0,"result":{"content":[]}}`,
		`{"id":1,"result":{"isError":true,"content":[{"type":"text","text":"it broke"}]}}`,
		`[{"id":2.0,"error":{"code":-32602,"message":"no such tool"}}]`,
	} {
		p.ask(mcpEcho(id, "hi"))
		if got := p.ask(answer); got != answer {
			t.Errorf("%s became %s", answer, got)
		}
	}
	p.ask(mcpEcho(3, "hi"))
	p.ask(`{"method":"notifications/cancelled","params":{"requestId":3}}`)
	p.end(0)
	h.contains(h.record(4, 3, 0), "it broke", "no such tool", "the client cancelled")
}

func TestMCPMessagesOverTheLimit(t *testing.T) {
	h := newMCPHome(t)
	server := fmt.Sprintf(`read -r call; printf '{"result":{"text":"'; head -c %d /dev/zero | tr '\0' x; echo '"},"id":2}'; cat`, mcpproxy.MaxMessage)
	p := h.start("--", "sh", "-c", server)
	large := strings.Repeat("x", mcpproxy.MaxMessage)
	h.contains(p.ask(mcpEcho(1, large)), `"id":1,"error"`, "from the client", "limit is 32 MiB")
	h.contains(p.ask(mcpEcho(2, "hi")), `"id":2,"error"`, "from the server", "limit is 32 MiB")
	h.contains(p.ask(`{"result":"`+large+`","id":"s1"}`), `"id":"s1","error"`) // which the server is told
	if fits := `{"method":"` + large[len(`{"method":""}`):] + `"}`; p.ask(fits) != fits {
		t.Error("a message at the limit did not pass")
	}
	p.end(0)
	h.record(1, 1, 3)
}

func TestMCPServerDies(t *testing.T) {
	h := newMCPHome(t)
	p := h.start("--", "sh", "-c", "read -r call; kill -9 $$")
	h.contains(p.ask(mcpEcho(1, "hi")), `"id":1,"error"`, "the server ended (signal: killed)")
	p.wait(128 + 9)
	h.contains(h.record(1, 1, 0), "no result: the server ended")
}

func TestMCPBadCommandLines(t *testing.T) {
	h := newMCPHome(t)
	for want, args := range map[string][]string{
		"needs a server":        {},
		"goes after `--`":       {"cat"},
		"cannot be started":     {"--", "./absent"},
		"cannot be a server's":  {"--name", "a__b", "--", "cat"},
		"is for a URL":          {"--header", "A: b", "--", "cat"},
		"not a valid http":      {"ftp://127.0.0.1/"},
		"form 'NAME: VALUE'":    {"--header", "Bearer hunter2", "http://127.0.0.1/"},
		"${TOKEN}, which is no": {"--header", "A: hunter2 ${TOKEN}", "http://127.0.0.1/"},
		"line break":            {"--header", "A: hunter2\nB: c", "http://127.0.0.1/"},
	} {
		r := h.run("", append([]string{"mcp"}, args...)...)
		if r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, want) || strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("%q: got %+v, want %q", args, r, want)
		}
	}
}

func TestMCPLedgerCannotBeWritten(t *testing.T) {
	for name, block := range map[string]func(h *mcpHome, db string) (undo func() error){
		"cannot be opened": func(h *mcpHome, db string) func() error {
			h.must(os.Mkdir(db, 0o700))
			return func() error { return os.Remove(db) }
		},
		"busy": func(h *mcpHome, db string) func() error {
			h.run("", "seal", "--agent", "a", "--session", "s") // creates it
			lock := flock.New(db + "-lock")
			h.must(lock.Lock())
			return lock.Unlock
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newMCPHome(t)
			undo := block(h, filepath.Join(h.home, ".purser", "ledger.db"))
			p := h.start("--", "cat")
			h.contains(p.ask(mcpEcho(1, "hi")), mcpEcho(1, "hi"))
			h.contains(p.ask(`{"id":1,"result":{"text":"kept for later"}}`), "kept for later")
			h.contains(p.ask(mcpEcho(2, "forbidden")), "purser denied")
			h.contains(p.ask(mcpEcho(3, "careful")), "cannot be held")
			h.policy(mcpPolicy + "fail_mode: closed\n")
			h.contains(p.ask(mcpEcho(4, "hi")), "lets no call run unrecorded")
			h.must(undo())
			p.end(0)
			h.contains(p.stderr.String(), "was not sealed")
			h.contains(h.record(4, 3, 0), "kept for later", "ran with no decision")
		})
	}
}

func TestMCPApprovalStaysWithItsServer(t *testing.T) {
	h := newMCPHome(t)
	call := mcpEcho(1, "careful")
	try := func(server ...string) string {
		return h.run(call, append([]string{"mcp", "--name", "demo", "--"}, server...)...).Stdout
	}
	h.approve(try("cat"))
	h.contains(try("cat", "-u"), "purser is holding")
	h.contains(try("cat"), call)
}
