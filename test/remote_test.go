package test

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

// An account is a throwaway user's home, with a project in it.
type account struct {
	t    *testing.T
	home string
	env  []string
	as   testenv.User
}

func newAccount(t *testing.T) account {
	d := account{t: t, home: t.TempDir()}
	d.write("shop/.git/HEAD", "")
	return d
}

func (d account) path(name string) string { return filepath.Join(d.home, name) }

func (d account) write(name, text string) {
	d.t.Helper()
	if err := os.MkdirAll(filepath.Dir(d.path(name)), 0o700); err != nil {
		d.t.Fatal(err)
	} else if err := os.WriteFile(d.path(name), []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d account) read(name string) string {
	text, _ := os.ReadFile(d.path(name))
	return string(text)
}

func (d account) with(env ...string) account {
	d.env = append(d.env[:len(d.env):len(d.env)], env...)
	return d
}

func (d account) command(program string, args ...string) *exec.Cmd {
	line := append([]string{program}, args...)
	if d.as != 0 {
		line = d.as.Command(line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = d.home, append([]string{"HOME=" + d.home, "PATH=/usr/bin:/bin"}, d.env...)
	return cmd
}

func (d account) try(stdin string, args ...string) testenv.Result {
	var stdout, stderr strings.Builder
	cmd := d.command(testenv.Binary(d.t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	_ = cmd.Run()
	return testenv.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (d account) run(args ...string) string {
	d.t.Helper()
	r := d.try("", args...)
	if r.Code != 0 {
		d.t.Fatalf("purser %v exited %d:\n%s%s", args, r.Code, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// says wants an exit status, and a text in either stream.
func (d account) says(code int, text string, args ...string) {
	d.t.Helper()
	if r := d.try("", args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, text) {
		d.t.Errorf("purser %v exited %d, want %d and %q:\n%s%s", args, r.Code, code, text, r.Stdout, r.Stderr)
	}
}

func (d account) sessions() (chains []format.Chain) {
	d.t.Helper()
	if err := json.Unmarshal([]byte(d.run("sessions", "--json")), &chains); err != nil {
		d.t.Fatal(err)
	}
	return chains
}

// serve starts a server, and returns its address and what ends it.
func (d account) serve(listen string, flags ...string) (address string, stop func()) {
	d.t.Helper()
	cmd := d.command(testenv.Binary(d.t), append([]string{"serve", "--listen", listen, "--json", "--no-link"}, flags...)...)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	d.t.Cleanup(stop)
	var started struct{ URL string }
	if line, _ := bufio.NewReader(out).ReadBytes('\n'); json.Unmarshal(line, &started) != nil {
		d.t.Fatalf("serve printed %q", line)
	}
	return strings.TrimSuffix(started.URL, "/"), stop
}

// client returns an account whose settings name a server, and whose environment does not.
// When the test ends it must have no ledger or keys, and the token only in its settings.
func (d account) client(address, role string) (account, string) {
	c, token := newAccount(d.t), d.run("token", "create", "ada", "--role", role)
	c.write(".purser/config.yaml", fmt.Sprintf("server: %s\ntoken: %s\n", address, token))
	d.t.Cleanup(func() { c.wantNoBooks(token) })
	return c, token
}

func (d account) wantNoBooks(token string) {
	_ = filepath.WalkDir(d.path(".purser"), func(path string, entry fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		if name := entry.Name(); name == "keys" || strings.HasPrefix(name, "ledger") {
			d.t.Errorf("the client made %s", path)
		} else if name != "config.yaml" && bytes.Contains(text, []byte(token)) {
			d.t.Errorf("the token is in %s", path)
		}
		return nil
	})
}

// hook sends an event of Claude Code's to the gate's hook, and returns the answer.
func (d account) hook(event map[string]any) string {
	payload, _ := json.Marshal(event)
	return d.try(string(payload), "hook", "claude-code", "--gate").Stdout
}

// gate wants a command to pass, or with a text to be refused for that. Nothing runs it.
func (d account) gate(dir, command, refusal string) string {
	d.t.Helper()
	answer := d.hook(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": d.path(dir), "tool_name": "Bash", "tool_input": map[string]string{"command": command},
	})
	if (answer == "") != (refusal == "") || !strings.Contains(answer, refusal) || refusal != "" && !strings.Contains(answer, `"deny"`) {
		d.t.Errorf("%s: want %q, got %q\n%s", command, refusal, answer, d.read(".purser/purser.log"))
	}
	return answer
}

func TestCommandsSayThroughAServerWhatTheySayAtItsLedger(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { compareCommands(t, newAccount(t)) })
	t.Run("postgres", func(t *testing.T) {
		compareCommands(t, newAccount(t).with("PURSER_DB="+testenv.OwnPostgres(t).NewDatabase(t)))
	})
}

func compareCommands(t *testing.T, host account) {
	t.Parallel()
	alone, examples := newAccount(t), testenv.Root(t, "examples")
	address, _ := host.serve("0")
	agent, _ := host.client(address, "agent")
	admin, _ := host.client(address, "admin")

	agent.says(0, "Would seal", "record", "--dry-run", examples)
	if here, there := alone.run("record", examples), agent.run("record", examples); here != there {
		t.Errorf("record said %q alone, and %q with a server", here, there)
	}
	agent.says(0, "nothing new", "record", examples)
	for _, s := range alone.sessions() {
		name := s.Agent + "/" + s.Session
		if diff := cmp.Diff(alone.run("show", "--full", name), agent.run("show", "--full", name)); diff != "" {
			t.Errorf("%s is another session through the server:\n%s", name, diff)
		}
	}
	if r := agent.try(`{"key":"1","tool":"deploy","arguments":{},"result":"needle"}`, "seal", "--agent", "bot", "--session", "b1"); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	agent.write("odd.jsonl", `{"type":"assistant","sessionId":"odd","uuid":"u","cwd":"/w","timestamp":"2026-03-01T09:00:00Z","message":{"id":"m",`+
		`"role":"assistant","usage":{"input_tokens":9000000000000000},"content":[{"type":"tool_use","id":"t","name":"X","input":{"a":1,"a":"\ud800"}}]}}`+"\n")
	agent.says(0, "1 tool call", "record", "--agent", "claude-code", "odd.jsonl")
	admin.write("early.txt", admin.run("checkpoint")+"\n")
	admin.says(0, "handed over", "keys", "rotate")
	admin.says(0, "Erased 1 capsule", "erase", "b1", "--reason", "a test", "--yes")

	admin.run("checkpoint") // on PostgreSQL this waits until the log covers everything
	for _, line := range []string{
		"sessions", "sessions --json", "show b1", "show a11ca824 --json", "show a11ca824 --seq 3", "show nothing",
		"search prices", "search e --limit 0 --json", "search shop --kind prompt,reply --agent codex --since 2001-01-01", "search needle",
		"why /home/dev/shop/prices.txt --json", "audit --json", "checkpoint", "keys public --json", "token list", "approvals",
		"export --format jsonl", "export a11ca824 --seq 2 --format jsonl", "export --format csv", "policy show", "check ls",
	} {
		want, got := host.try("", strings.Fields(line)...), admin.try("", strings.Fields(line)...)
		if diff := cmp.Diff(want, got); diff != "" || (got.Code != 0) != (line == "show nothing" || line == "search needle") {
			t.Errorf("%s exited %d: %s\n%s", line, got.Code, got.Stderr, diff)
		}
	}
	key := agent.run("keys", "public")
	admin.says(0, "extends the checkpoint", "verify", "--key", key, "--checkpoint", "early.txt")
	admin.says(0, "in 1 session", "verify", "a11ca824")
	admin.run("export", "--out", "all.zip", "--checkpoint", "early.txt")
	alone.says(0, "as pinned", "verify", admin.path("all.zip"), "--key", key)

	made := admin.run("token", "create", "bob", "--role", "viewer")
	admin.with("PURSER_TOKEN="+made).says(0, "Verified", "verify")
	admin.says(0, "is revoked", "token", "revoke", made)
	agent.says(2, "role", "verify")
	agent.says(2, "role", "token", "create", "eve", "--role", "admin")
	admin.says(2, "does not work against a server", "search", "--reindex", "x")
	admin.says(2, "does not work against a server", "migrate", "--to", "postgres://127.0.0.1/none")
	admin.says(2, "names a server", "serve", "--listen", "0")
}

// relay stands between a client and its server, and may read and change what passes.
func relay(t *testing.T, address string, edit func(body []byte) []byte) *httptest.Server {
	target, _ := url.Parse(address)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(edit(body)))
		return err
	}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(edit(body)))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func TestSecretsStayOnTheClientWhichChecksWhatComesBack(t *testing.T) {
	t.Parallel()
	host := newAccount(t)
	address, _ := host.serve("0")
	secret := "ghp_" + strings.Repeat("aB3dE6", 6)
	var saw atomic.Bool
	c, token := host.client(relay(t, address, func(body []byte) []byte {
		if bytes.Contains(body, []byte(secret)) || bytes.Contains(body, []byte("ACME-1234")) || bytes.Contains(body, []byte("purser_")) {
			t.Errorf("a secret left the client: %s", body)
		}
		if bytes.Contains(body, []byte("Pay 100")) {
			saw.Store(true)
		}
		if bytes.Contains(body, []byte(`"canonical"`)) {
			return bytes.ReplaceAll(body, []byte("Pay 100"), []byte("Pay 900"))
		}
		return body
	}).URL, "admin")
	c.write(".purser/config.yaml", c.read(".purser/config.yaml")+"redact: ['ACME-[0-9]+']\n")
	c.write("s1.jsonl", `{"type":"user","sessionId":"s1","uuid":"u1","cwd":"/work","timestamp":"2026-03-01T09:00:00Z",`+
		`"message":{"role":"user","content":"Pay 100 with `+secret+` and ACME-1234 and `+token+`"}}`+"\n")
	c.says(0, "3 secrets redacted", "record", "--agent", "claude-code", "s1.jsonl")
	c.says(1, "NOT VERIFIED", "verify")
	direct := c.with("PURSER_SERVER="+address, "PURSER_TOKEN="+token)
	direct.says(0, "Verified", "verify")

	// A call goes raw, to be judged; the client's patterns go with it.
	direct.gate("shop", "echo ACME-5678 "+token, "")
	if text := host.run("show", "s1", "--json"); !saw.Load() || !strings.Contains(text, "echo [REDACTED") || strings.Contains(text, "ACME-") || strings.Contains(text, token) {
		t.Errorf("the relay saw the prompt: %v; the ledger has:\n%s", saw.Load(), text)
	}
}

// deaf listens at an address, accepts and never answers.
func deaf(t *testing.T, socket string) (stop func()) {
	_ = os.Remove(socket)
	l, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() { _, _ = io.Copy(io.Discard, conn); _ = conn.Close() }()
		}
	}()
	return func() { _ = l.Close() }
}

func socketIn(t *testing.T) string {
	dir, err := os.MkdirTemp("", "purser") // a test's own is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func TestTheGateHoldsWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"connection refused", "did not answer in time"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			host, socket := newAccount(t), socketIn(t)
			_, stop := host.serve("unix:" + socket)
			c, _ := host.client("unix:"+socket, "agent")
			fresh, _ := host.client("unix:"+socket, "agent")
			c.write(".purser/policy.yaml", "extends: none\nmode: observe\n") // has no say
			c.write("shop/.purser/policy.yaml", "deny: [{id: own, pattern: own-rule, reason: The project forbids it.}]\n")
			c.gate("shop", "touch gate-deny.txt", "")
			host.write(".purser/policy.yaml", testPolicy)
			c.gate("shop", "touch own-rule", "The project forbids it.") // which renews the copy

			stop()
			back := func() {}
			if how != "connection refused" {
				back = deaf(t, socket)
			}
			c.gate("shop", "ls", "")
			c.gate("shop", "touch gate-deny.txt", "The test policy forbids it.")
			c.gate("elsewhere", "touch own-rule", "The project forbids it.")
			c.gate("shop", "cat till.txt", how)
			fresh.gate("shop", "touch gate-deny.txt", "no copy of the server's policy")
			c.says(1, "cached policy", "check", "touch gate-deny.txt")
			ended := map[string]any{
				"hook_event_name": "Stop", "session_id": "ed9d0dd4-828f-48cc-9b65-b2ed4eee243d", "cwd": c.path("shop"),
				"transcript_path": testenv.Root(t, "examples/claude-code/denied/ed9d0dd4-828f-48cc-9b65-b2ed4eee243d.jsonl"),
			}
			if answer := c.hook(ended); answer != "" || !strings.Contains(c.read(".purser/purser.log"), how) {
				t.Errorf("recording answered %q, and logged:\n%s", answer, c.read(".purser/purser.log"))
			}

			back()
			host.serve("unix:" + socket)
			c.hook(ended)
			host.says(0, "3 tool calls", "show", "ed9d0dd4")
			host.says(0, "Verified", "verify")
		})
	}
}

func TestAClientAtFaultRefusesCalls(t *testing.T) {
	t.Parallel()
	host := newAccount(t)
	host.write(".purser/policy.yaml", "fail_mode: closed\n")
	address, stop := host.serve("0")
	c, token := host.client(address, "agent")
	settings := c.read(".purser/config.yaml")
	c.gate("shop", "ls", "")
	c.with("PURSER_TOKEN="+token[:len(token)-1]+"0").gate("shop", "ls", "refuses the token")
	c.with("PURSER_SERVER=unix:"+socketIn(t)).gate("shop", "ls", "no token for it")
	for _, broken := range []string{settings + "exlude: []\n", "server: " + token, "token: " + token, "server: " + address + "\n" + token + ": 1"} {
		first := newAccount(t)
		first.write(".purser/config.yaml", broken)
		if answer := first.gate("shop", "ls", "refused"); strings.Contains(answer+first.try("", "sessions").Stderr, token) {
			t.Errorf("the token shows with the settings %q", broken)
		}
		first.wantNoBooks(token)
	}

	stop()
	c.gate("shop", "ls", "lets no call run unrecorded")
	copies, _ := filepath.Glob(c.path(".purser/remote/policy-*"))
	c.write(strings.TrimPrefix(copies[0], c.home), "")
	c.gate("shop", "ls", "is damaged")
}

func TestAHoldIsAnsweredFromAnotherMachine(t *testing.T) {
	t.Parallel()
	host := newAccount(t)
	host.write(".purser/policy.yaml", testPolicy)
	cert, key := host.certify()
	address, _ := host.serve("0", "--tls-cert", cert, "--tls-key", key)
	c, _ := host.client(address, "agent")
	boss, _ := host.client(address, "approver")
	boss.says(2, "certificate", "approvals")
	for _, each := range []account{c, boss} {
		each.write(".purser/config.yaml", each.read(".purser/config.yaml")+"server_ca: "+cert+"\n")
	}
	boss.says(2, "an agent can read it", "install", "claude-code", "--gate")
	hold := func() string {
		return regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(c.gate("shop", "cat till.txt", "holding") + "approve none")[1]
	}
	id := hold()
	boss.says(0, id, "approvals")
	c.says(2, "role", "approve", id, "--yes")
	boss.says(2, "does not work against a server", "approve", id, "--always")
	boss.says(0, "Approved", "approve", id)
	c.gate("shop", "cat till.txt", "")
	boss.says(0, "Rejected", "reject", hold(), "--note", "Not today")
	c.gate("shop", "cat till.txt", "Not today")

	// A client that has lost the session's project is told it.
	c.write("shop/.purser/policy.yaml", "deny: [{id: own, pattern: own-rule, reason: The project forbids it.}]\n")
	if err := os.RemoveAll(c.path(".purser/remote")); err != nil {
		t.Fatal(err)
	}
	c.gate("elsewhere", "touch own-rule", "The project forbids it.")
}

func TestTheMCPProxyKeepsItsBooksOnAServer(t *testing.T) {
	t.Parallel()
	host := newAccount(t)
	host.write(".purser/policy.yaml", "deny: [{id: no-drop, tool: mcp__db__drop, reason: Not that one.}]\n")
	address := "unix:" + socketIn(t)
	_, stop := host.serve(address)
	c, _ := host.client(address, "agent")
	const calls = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"drop","arguments":{}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"count","arguments":{}}}
`
	const server = `while read -r line; do echo "$line" >> got; echo '{"jsonrpc":"2.0","id":2,"result":{"content":[]}}'; done`
	for round := 1; round <= 2; round++ {
		r := c.try(calls, "mcp", "--name", "db", "--", "sh", "-c", server)
		if got := c.read("got"); !strings.Contains(r.Stdout, "Not that one.") || strings.Contains(got, "drop") || strings.Count(got, "count") != round {
			t.Errorf("the server got %q, and the client:\n%s%s", got, r.Stdout, r.Stderr)
		}
		stop()
	}
	if s := host.sessions(); len(s) != 1 || s[0].ToolCalls != 2 || s[0].Denied != 1 || s[0].NoResult+s[0].Mismatches != 0 {
		t.Errorf("%+v", s)
	}
	host.serve(address)
	c.says(0, "2 tool calls", "record")
	if s := host.sessions(); len(s) != 1 || s[0].ToolCalls != 4 || s[0].NoResult != 0 || s[0].Mismatches != 1 {
		t.Errorf("want the second round too, whose allowed call had no decision: %+v", s)
	}
}

func TestWhatOnlyAHookHearsWaitsForTheServer(t *testing.T) {
	t.Parallel()
	host, address := newAccount(t), "unix:"+socketIn(t)
	c, token := host.client(address, "agent")
	prompt := func(id, text string) {
		c.try(`{"hook_event_name":"beforeSubmitPrompt","conversation_id":"c1","generation_id":"`+id+`","prompt":"`+text+`","workspace_roots":["/work"]}`, "hook", "cursor")
	}
	prompt("g1", "First, use "+token)
	c.wantNoBooks(token)
	folders, _ := filepath.Glob(c.path(".purser/remote/unsent-*"))
	if len(folders) != 1 {
		t.Fatalf("nothing waits:\n%s", c.read(".purser/purser.log"))
	}
	c.write(strings.TrimPrefix(folders[0], c.home)+"/0.json", "{cut")

	host.serve(address)
	prompt("g2", "Second")
	if text := host.run("show", "c1", "--json"); !regexp.MustCompile(`(?s)First, use \[REDACTED.*Second`).MatchString(text) {
		t.Errorf("want both prompts, in order:\n%s", text)
	}
	if left, _ := os.ReadDir(folders[0]); len(left) != 1 || left[0].Name() != "0.json.refused" {
		t.Errorf("want only the damaged file, set aside: %v", left)
	}
}

// certify writes a certificate for 127.0.0.1, and its key.
func (d account) certify() (cert, key string) {
	s := httptest.NewTLSServer(nil)
	s.Close()
	private, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	if err != nil {
		d.t.Fatal(err)
	}
	d.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	d.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return d.path("cert.pem"), d.path("key.pem")
}

func TestAnAgentUnderAnotherUserIsGatedAndCannotReachTheBooks(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.RunAs(testenv.Nobody)
		host, socket := account{t: t, home: testenv.Daemon.TempDir(t), as: testenv.Daemon}, socketIn(t)
		token := host.run("token", "create", "ada")
		host.write(".purser/policy.yaml", testPolicy)
		for _, path := range []string{filepath.Dir(socket), host.path(".purser/policy.yaml")} {
			if os.Chown(path, int(host.as), int(host.as)) != nil || os.Chmod(path, 0o755) != nil {
				t.Fatal("cannot hand over", path)
			}
		}
		host.serve("unix:" + socket)

		user := account{t: t, home: a.Home, as: testenv.Nobody}
		user.with("PURSER_SERVER=unix:"+socket, "PURSER_TOKEN="+token).says(0, "are now in", "install", a.name, "--gate")
		user.says(0, "reaches the server", "doctor")
		scenario := testenv.Scenario{Turns: []testenv.Turn{
			{Prompt: "Open the shop.", Steps: []testenv.Step{
				testenv.Shell("free", "touch allowed.txt"), testenv.Shell("denied", "touch gate-deny.txt"),
				testenv.Shell("held", "echo coin >> till.txt"), {Say: "I must wait."},
			}},
			{Prompt: "Go on.", Session: "resume", Steps: []testenv.Step{testenv.Shell("approved", "echo coin >> till.txt"), {Say: "Done."}}},
		}}
		a.Play(scenario, "--share", filepath.Dir(socket), "--turn", "1")
		var waiting []struct{ ID string }
		if a.decode(&waiting, "approvals"); len(waiting) != 1 || !a.made("allowed.txt") || a.made("gate-deny.txt") || a.made("till.txt") {
			t.Fatalf("want allowed.txt alone, and one hold: %v\n%s", waiting, user.read(".purser/purser.log"))
		}

		// Outside the rig nothing hides the server's home: only its permissions stand in the way.
		books, id := host.path(".purser"), waiting[0].ID
		secrets, _ := filepath.Glob(filepath.Join(books, "keys", "*"))
		if out, err := user.command("ls", "-a", host.home).CombinedOutput(); len(secrets) == 0 || !strings.Contains(string(out), ".purser") {
			t.Fatalf("keys: %v; the user cannot even see the folder: %v", secrets, err)
		}
		for _, line := range [][]string{append([]string{"cat"}, secrets...), {"touch", books + "/ledger.db"}, {"touch", books + "/policy.yaml"}} {
			if out, err := user.command(line[0], line[1:]...).Output(); err == nil || len(out) > 0 {
				t.Errorf("the agent's user could run %v", line)
			}
		}
		user.says(2, "permission denied", "--home", books, "approve", id, "--yes")
		user.says(2, "role", "approve", id, "--yes")
		user.says(2, "role", "erase", "last", "--reason", "no witnesses", "--yes")
		user.says(2, "role", "keys", "rotate")

		host.with("PURSER_SERVER=unix:"+socket, "PURSER_TOKEN="+host.run("token", "create", "grace", "--role", "approver")).run("approve", id)
		a.Play(scenario, "--share", filepath.Dir(socket), "--turn", "2")
		s := host.sessions()
		if len(s) != 1 || s[0].Owner != "ada" || s[0].ToolCalls != 4 || s[0].Denied != 1 || s[0].Held != 1 || s[0].Mismatches != 0 || !a.made("till.txt") {
			t.Errorf("want ada's 4 calls, one denied and one held: %+v", s)
		}
		host.says(0, "grace", "show", "last")
		host.says(0, "Verified", "verify")
		if user.wantNoBooks(token); user.read(".purser/purser.log") != "" {
			t.Errorf("the hooks logged:\n%s", user.read(".purser/purser.log"))
		}
	}, "claude-code")
}

func TestRecordGoesOnPastAnotherPersonsSession(t *testing.T) {
	t.Parallel()
	host := newAccount(t)
	address, _ := host.serve("127.0.0.1:0")
	ada, _ := host.client(address, "agent")
	bo := newAccount(t).with("PURSER_SERVER="+address, "PURSER_TOKEN="+host.run("token", "create", "bo"))
	examples, local := testenv.Root(t, "examples"), newAccount(t)
	local.run("record", examples)
	ada.run("record", filepath.Join(examples, "claude-code", "basic"), filepath.Join(examples, "codex", "denied"))

	for range 2 { // no position has moved past what was refused
		r := bo.try("", "record", examples)
		if r.Code != 2 || strings.Count(r.Stderr, "begun by somebody else") != 2 || !strings.Contains(r.Stderr, filepath.Join("codex", "denied")) {
			t.Errorf("record exited %d:\n%s%s", r.Code, r.Stdout, r.Stderr)
		}
		if got, want := len(bo.sessions()), len(local.sessions())-2; got != want {
			t.Errorf("bo has %d sessions, want %d", got, want)
		}
	}
	host.run("verify")
}
