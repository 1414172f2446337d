package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	systemPath     = "/usr/bin:/bin:/usr/sbin:/sbin"
	commandTimeout = 5 * time.Minute
)

// A Machine is a throwaway home and project, in which a real agent runs against
// the scripted model. Both have the same paths inside the rig and outside it.
type Machine struct {
	Home    string
	Project string
	// Env holds further NAME=value pairs for the agent and for purser. Nothing
	// comes from the test's own environment.
	Env []string
	// Bin is the folder first on the agent's PATH. If empty, it is that of Binary.
	Bin string

	t      testing.TB
	agent  string
	python string
	user   User // 0 for the test's own
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
	Requests       []Request // what the model was sent, for a scenario
}

// A Request is one exchange with the scripted model.
type Request struct {
	Path  string          `json:"path"`
	Body  json.RawMessage `json:"request"`
	Reply json.RawMessage `json:"reply"`
}

// ModelSaw reports whether a request held the text, as it is written in JSON.
func (r Result) ModelSaw(text string) bool {
	for _, request := range r.Requests {
		if bytes.Contains(request.Body, []byte(text)) {
			return true
		}
	}
	return false
}

// Rig returns a machine for an agent, by its name in test/rig/agents.py or in
// purser. It ends the test where the rig cannot run.
func Rig(t testing.TB, agent string) *Machine {
	t.Helper()
	if testing.Short() {
		t.Skip("real agents do not run with -short: leave the flag out")
	}
	if runtime.GOOS != "linux" {
		t.Skip("the rig needs Linux namespaces: run the tests on Linux, or in a Linux virtual machine")
	}
	if err := namespaces(); err != nil {
		Missing(t, "the rig's isolation", "install iproute2 and util-linux 2.38 or newer, and allow user namespaces ("+err.Error()+")")
	}
	agent = strings.TrimSuffix(agent, "-code")
	if _, err := os.Stat(Cache(t, "agents", strings.TrimSuffix(agent, "-direct"), "node_modules")); err != nil {
		Missing(t, "the agent "+agent, runSetup)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := &Machine{Home: filepath.Join(dir, "home"), Project: filepath.Join(dir, "shop"), t: t, agent: agent, python: Python(t)}
	if err := errors.Join(os.Mkdir(m.Home, 0o700), os.Mkdir(m.Project, 0o700)); err != nil {
		t.Fatal(err)
	}
	return m
}

var namespaces = sync.OnceValue(func() error {
	const probe = "unshare --user --map-root-user --net --mount --pid --fork --mount-proc " +
		"sh -c 'ip link set lo up && unshare --user --map-user=1000 true'"
	cmd := exec.Command("/bin/sh", "-c", probe)
	cmd.Env = []string{"PATH=" + systemPath}
	out, err := cmd.CombinedOutput()
	if err != nil && len(out) > 0 {
		return errors.New(string(bytes.TrimSpace(out)))
	}
	return err
})

// Play runs the agent through a scenario, and fails the test unless it exits 0.
// The flags are run-agent's, such as "--turn", "2", or "--" and the agent's own.
func (m *Machine) Play(scenario Scenario, flags ...string) Result {
	m.t.Helper()
	return m.PlayFile(m.save(scenario), flags...)
}

func (m *Machine) save(scenario Scenario) string {
	m.t.Helper()
	data, err := json.Marshal(scenario)
	if err != nil {
		m.t.Fatal(err)
	}
	path := filepath.Join(m.tempDir(), "scenario.json")
	if err := os.WriteFile(path, data, 0o644); err != nil {
		m.t.Fatal(err)
	}
	return path
}

// PlayFile is Play for a file. A bare name such as "basic" is one in test/rig/scenarios.
func (m *Machine) PlayFile(path string, flags ...string) Result {
	m.t.Helper()
	return m.must(m.agent, m.TryPlayFile(path, flags...))
}

// TryPlayFile is PlayFile for a run that may fail.
func (m *Machine) TryPlayFile(path string, flags ...string) Result {
	m.t.Helper()
	env, args, log := m.runAgent(path)
	result := m.run(env, "", m.python, append(args, flags...))
	result.Requests = readRequests(m.t, log)
	return result
}

// runAgent returns how Python is to start run-agent, and where the model's log will be.
func (m *Machine) runAgent(path string) (env, args []string, log string) {
	m.t.Helper()
	if filepath.Ext(path) == "" {
		path = Root(m.t, "test", "rig", "scenarios", path+".json")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		m.t.Fatal(err)
	}
	bin := m.Bin
	if bin == "" {
		bin = filepath.Dir(Binary(m.t))
	}
	log = filepath.Join(m.tempDir(), "model.jsonl")
	args = []string{Root(m.t, "test", "rig", "run-agent"), m.agent, path}
	args = append(args, "--home", m.Home, "--project", m.Project, "--path", bin, "--log", log)
	for _, pair := range m.Env {
		args = append(args, "--env", pair)
	}
	// No HOME: run-agent takes that for the real one, which it refuses to show.
	return []string{"PATH=" + systemPath, "LANG=C.UTF-8", "AGENTS_DIR=" + Cache(m.t, "agents")}, args, log
}

// Purser runs purser in the machine's project and home, and fails the test unless it exits 0.
func (m *Machine) Purser(args ...string) Result {
	m.t.Helper()
	return m.must("purser "+strings.Join(args, " "), m.TryPurser("", args...))
}

// TryPurser is Purser with an input, for a command that may fail.
func (m *Machine) TryPurser(stdin string, args ...string) Result {
	m.t.Helper()
	binary := Binary(m.t)
	env := []string{"HOME=" + m.Home, "USER=dev", "LANG=C.UTF-8", "PATH=" + filepath.Dir(binary) + ":" + systemPath}
	return m.run(append(env, m.Env...), stdin, binary, args)
}

func (m *Machine) run(env []string, stdin, program string, args []string) Result {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	if m.user != 0 {
		line := m.user.Command(append([]string{program}, args...)...)
		program, args = line[0], line[1:]
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = m.Project, env, 5*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		m.t.Errorf("starting %s: %v", program, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (m *Machine) must(what string, r Result) Result {
	m.t.Helper()
	if r.Code != 0 {
		m.t.Fatalf("%s exited %d\nstdout:\n%s\nstderr:\n%s", what, r.Code, r.Stdout, r.Stderr)
	}
	return r
}
