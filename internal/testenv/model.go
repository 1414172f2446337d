package testenv

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Model is the rig's scripted model, running alone on loopback.
type Model struct {
	// URL is the base address for a client of any of its APIs. It takes any key.
	URL string

	t   testing.TB
	log string
}

// ScriptedModel serves a scenario until the test ends. Its calls need a Tool and an
// Input, as [Use] gives them, and only a request that offers tools is played a step.
// It answers 400 to a conversation that the real APIs would refuse.
func ScriptedModel(t testing.TB, scenario Scenario) *Model {
	t.Helper()
	python, dir := Python(t), t.TempDir()
	path, log := filepath.Join(dir, "scenario.json"), filepath.Join(dir, "model.jsonl")
	data, err := json.Marshal(scenario)
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), python, "-I", "-S", Root(t, "test", "rig", "scripted_model.py"), path, "--strict", "--log", log)
	cmd.Env, cmd.Stderr = []string{"LANG=C.UTF-8"}, os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the scripted model did not start: %v", err)
	}
	return &Model{URL: strings.TrimSpace(url), t: t, log: log}
}

// Requests returns what the model has been sent so far.
func (m *Model) Requests() []Request {
	m.t.Helper()
	return readRequests(m.t, m.log)
}

// Saw reports whether a request held the text, as it is written in JSON.
func (m *Model) Saw(text string) bool {
	m.t.Helper()
	return Result{Requests: m.Requests()}.ModelSaw(text)
}

func readRequests(t testing.TB, log string) []Request {
	t.Helper()
	data, err := os.ReadFile(log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	var requests []Request
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			t.Errorf("the model's log: %v", err)
		}
		requests = append(requests, request)
	}
	return requests
}
