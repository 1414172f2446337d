package claude_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/testenv"
)

func TestFingerprintIsOfWhatACallDoes(t *testing.T) {
	for _, test := range []struct{ tool, input, alike, unlike string }{
		{"Bash", `{"command":"ls"}`, `{"description":"List","command":"l\u0073"}`, `{"command":"ls -a"}`},
		{"Write", `{"file_path":"/a/b","content":"x"}`, `{"content":"x","file_path":"/a/./b"}`, `{"file_path":"/a/b","content":"y"}`},
		{"Edit", `{"file_path":"/a"}`, `{"file_path":"/a","replace_all":false}`, `{"file_path":"/a","replace_all":true}`},
		{"mcp__db__query", `{"a":1,"b":2}`, `{"b": 2, "a": 1}`, `{"a":1,"b":3}`},
	} {
		of := func(input string) string { return claude.Fingerprint(test.tool, []byte(input)) }
		if of(test.input) != of(test.alike) || of(test.input) == of(test.unlike) {
			t.Errorf("%s: %s must equal %s, and not %s", test.tool, test.input, test.alike, test.unlike)
		}
	}
}

// Claude Code rewrites some inputs between the model, the transcript and the hook.
func TestTheRealAgentsHookAndTranscriptAgree(t *testing.T) {
	m := testenv.Rig(t, "claude-code")
	m.Bin = t.TempDir()
	log := filepath.Join(m.Project, "payloads.txt")
	agenttest.Write(t, filepath.Join(m.Home, ".claude", "settings.json"),
		`{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"cat >> '`+log+`'"}]}]}}`)
	tool := func(id, name, input string) testenv.Step {
		return testenv.Step{Calls: []testenv.Call{{ID: id, Tool: name, Input: json.RawMessage(input)}}}
	}
	steps := []testenv.Step{
		testenv.Shell("cd", "cd "+m.Project+" && echo one"),
		testenv.Shell("find", `find . -name none -exec echo {} \\;`),
		tool("write", "Write", `{"file_path":"a.txt","content":"café  \r\nb \n"}`),
		tool("read", "Read", `{"file_path":"./a.txt","limit":"5"}`),
		tool("edit", "Edit", `{"file_path":"a.txt","old_string":"café","new_string":"tea  \n"}`),
		tool("all", "Edit", `{"file_path":"a.txt","old_string":"tea","new_string":"tea!","replace_all":"true"}`),
		testenv.Shell("down", "mkdir sub && cd sub"),
		tool("below", "Write", `{"file_path":"b.txt","content":"b"}`),
	}
	m.Play(testenv.OneTurn("Go.", steps...))

	content, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	payloads := make([]preToolUse, len(steps))
	for i, dec := 0, json.NewDecoder(bytes.NewReader(content)); i < len(steps); i++ {
		if err := dec.Decode(&payloads[i]); err != nil {
			t.Fatalf("payload %d: %v", i, err)
		}
	}
	checkFingerprints(t, record(t, filepath.Join(m.Home, ".claude", "projects")), payloads)
}
