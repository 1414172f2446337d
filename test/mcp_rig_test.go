package test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/internal/testenv"
)

const mcpPolicy = `extends: default
deny:
  - {id: no-secret-word, tool: mcp__demo__echo, field: message, pattern: forbidden, reason: not that word}
ask:
  - {id: ask-first, tool: 'mcp__demo__.*', field: message, pattern: careful, reason: a person decides}
`

// An mcpHome is a throwaway home and project for `purser mcp`.
type mcpHome struct {
	t             *testing.T
	ctx           context.Context
	home, project string
	env           []string
}

func newMCPHome(t *testing.T) *mcpHome {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the servers of these tests need a POSIX shell")
	}
	t.Parallel()
	testenv.Binary(t) // before the clock runs
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	h := &mcpHome{t: t, ctx: ctx, home: t.TempDir(), project: t.TempDir()}
	h.env = []string{"HOME=" + h.home, "USER=dev", "PATH=/usr/bin:/bin"}
	h.must(os.Mkdir(filepath.Join(h.home, ".purser"), 0o700))
	h.policy(mcpPolicy)
	return h
}

func (h *mcpHome) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *mcpHome) contains(text string, wants ...string) {
	h.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			h.t.Fatalf("%q is not in:\n%.2000s", want, text)
		}
	}
}

func (h *mcpHome) policy(text string) {
	h.must(os.WriteFile(filepath.Join(h.home, ".purser", "policy.yaml"), []byte(text), 0o600))
}

func (h *mcpHome) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.ctx, testenv.Binary(h.t), args...)
	cmd.Dir, cmd.Env = h.project, h.env
	return cmd
}

func (h *mcpHome) run(stdin string, args ...string) testenv.Result {
	h.t.Helper()
	var stdout, stderr strings.Builder
	cmd := h.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		h.t.Fatal(err)
	}
	return testenv.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (h *mcpHome) purser(args ...string) string {
	h.t.Helper()
	r := h.run("", args...)
	if r.Code != 0 {
		h.t.Fatalf("purser %v exited %d: %s%s", args, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// approve approves the hold that a refusal names.
func (h *mcpHome) approve(refusal string) {
	h.t.Helper()
	h.contains(refusal, "purser is holding", "ask-first")
	h.purser("approve", regexp.MustCompile(`purser approve (\w+)`).FindStringSubmatch(refusal)[1])
}

// record checks the totals of the one session that there should be, and returns its chain.
func (h *mcpHome) record(calls, failed, gaps int) string {
	h.t.Helper()
	var sessions []struct {
		Agent        string
		Calls        int `json:"tool_calls"`
		NoResult     int `json:"no_result"`
		Failed, Gaps int
	}
	h.must(json.Unmarshal([]byte(h.purser("sessions", "--json")), &sessions))
	if got, want := fmt.Sprint(sessions), fmt.Sprintf("[{mcp %d 0 %d %d}]", calls, failed, gaps); got != want {
		h.t.Fatalf("agent, calls, those with no result, failed ones and gaps are %s, want %s", got, want)
	}
	return h.purser("show", "last", "--json")
}

// connect starts the proxy under the official client.
func (h *mcpHome) connect(options *mcp.ClientOptions, server ...string) *mcp.ClientSession {
	h.t.Helper()
	cmd := h.command(append([]string{"mcp", "--name", "demo"}, server...)...)
	cmd.Stderr = h.t.Output()
	// With no roots to ask for, the reference server exits when its input ends.
	options.Capabilities = &mcp.ClientCapabilities{}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(h.ctx, &mcp.CommandTransport{Command: cmd}, nil)
	h.must(err)
	h.t.Cleanup(func() { _ = session.Close() })
	return session
}

// call returns a result's text, after "error: " if it is one.
func (h *mcpHome) call(session *mcp.ClientSession, tool string, arguments map[string]any) (text string) {
	h.t.Helper()
	result, err := session.CallTool(h.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	h.must(err)
	if result.IsError {
		text = "error: "
	}
	for _, content := range result.Content {
		if content, ok := content.(*mcp.TextContent); ok {
			text += content.Text
		}
	}
	return text
}

// An mcpPipe is a running proxy that a test talks to line by line.
type mcpPipe struct {
	*mcpHome
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr strings.Builder
}

func (h *mcpHome) start(server ...string) *mcpPipe {
	h.t.Helper()
	p := &mcpPipe{mcpHome: h, cmd: h.command(append([]string{"mcp", "--name", "demo"}, server...)...)}
	in, errIn := p.cmd.StdinPipe()
	out, errOut := p.cmd.StdoutPipe()
	p.in, p.out, p.cmd.Stderr = in, bufio.NewReader(out), &p.stderr
	h.must(errors.Join(errIn, errOut, p.cmd.Start()))
	return p
}

// ask sends a line and returns the next that comes back.
func (p *mcpPipe) ask(line string) string {
	p.t.Helper()
	_, err := io.WriteString(p.in, line+"\n")
	p.must(err)
	return p.read()
}

func (p *mcpPipe) read() string {
	p.t.Helper()
	line, err := p.out.ReadString('\n')
	p.must(err)
	return strings.TrimSuffix(line, "\n")
}

// wait fails unless the proxy exits with the status.
func (p *mcpPipe) wait(status int) {
	p.t.Helper()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("the proxy ended with %v, want status %d\n%s", err, status, &p.stderr)
	}
}

func (p *mcpPipe) end(status int) {
	p.t.Helper()
	p.must(p.in.Close())
	p.wait(status)
}

func mcpEcho(id int, message string) string {
	return fmt.Sprintf(`{"method":"tools/call","params":{"name":"echo","arguments":{"message":"%s"}},"jsonrpc":"2.0","id":%d}`, message, id)
}

// everything returns the command of the protocol's reference server.
func (h *mcpHome) everything() (node, script string) {
	h.t.Helper()
	script = testenv.Cache(h.t, "mcp", "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
	if _, err := os.Stat(script); err != nil {
		testenv.Missing(h.t, "server-everything", "run ./scripts/setup")
	}
	if node, err := exec.LookPath(testenv.Cache(h.t, "agents", "node", "bin", "node")); err == nil {
		return node, script
	}
	return testenv.Tool(h.t, "node"), script
}

// The reference server has no setting for its address, and would listen on all of them.
const mcpOnLoopback = `const { Server } = require("node:net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
};`

// everythingOverHTTP starts the reference server and returns its URL.
func (h *mcpHome) everythingOverHTTP() string {
	h.t.Helper()
	node, script := h.everything()
	preload, log := filepath.Join(h.home, "loopback.cjs"), filepath.Join(h.home, "server.log")
	h.must(os.WriteFile(preload, []byte(mcpOnLoopback), 0o600))
	out, err := os.Create(log)
	h.must(err)
	defer out.Close()
	cmd := exec.Command(node, "--require", preload, script, "streamableHttp")
	cmd.Dir, cmd.Env, cmd.Stdout = h.project, h.env, out
	h.must(cmd.Start())
	h.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for ; ; time.Sleep(20 * time.Millisecond) {
		text, err := os.ReadFile(log)
		h.must(errors.Join(err, h.ctx.Err()))
		if port := regexp.MustCompile(`port (\d+)\n`).FindSubmatch(text); port != nil {
			return fmt.Sprintf("http://127.0.0.1:%s/mcp", port[1])
		}
	}
}
