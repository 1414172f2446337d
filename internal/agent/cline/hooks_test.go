package cline

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/policy"
)

func machine(t *testing.T, system string, env ...string) agent.Machine {
	return agent.Machine{Home: t.TempDir(), OS: system, Getenv: func(name string) string {
		if i := slices.Index(env, name); i >= 0 {
			return env[i+1]
		}
		return ""
	}}
}

func fromCLI(tool, input string) []byte {
	return []byte(`{"hookName":"tool_call","taskId":"conv_1","sessionContext":{"rootSessionId":"s"},"tool_call":{"id":"c","name":"` + tool + `","input":` + input + `}}`)
}

func fromExtension(tool, parameters string) []byte {
	return []byte(`{"hookName":"PreToolUse","taskId":"1","preToolUse":{"toolName":"` + tool + `","parameters":` + parameters + `}}`)
}

func TestAPolicySeesEveryShapeOfInput(t *testing.T) {
	for want, payloads := range map[string][][]byte{
		"ls; make": {
			fromCLI("run_commands", `{"commands":["ls","make"]}`),
			fromCLI("run_commands", `["ls","make"]`), // two commands, and not one with an argument
			fromExtension("run_commands", `{"commands":"[\"ls\",\"make\"]"}`),
		},
		"make all": {
			fromCLI("run_commands", `"make all"`),
			fromCLI("run_commands", `{"commands":[{"command":"make","args":["all"]}]}`),
			fromExtension("execute_command", `{"command":"@shop:make all"}`),
		},
		"[ -f a ]": {fromExtension("run_commands", `{"commands":"[ -f a ]"}`)},
		"a.txt": {
			fromCLI("read_files", `["a.txt"]`),
			fromCLI("apply_patch", `"*** Add File: a.txt"`),
			fromExtension("read_files", `{"files":"[{\"path\":\"a.txt\"}]"}`),
			fromExtension("write_to_file", `{"absolutePath":"a.txt"}`),
		},
		"https://example.com": {fromExtension("fetch_web_content", `{"requests":"[{\"url\":\"https://example.com\"}]"}`)},
	} {
		for _, payload := range payloads {
			call := must(Adapter{}.Event(machine(t, "linux"), payload)).Call
			same(t, string(payload), policy.Subject(policy.Call{Tool: call.Tool, Class: policy.Class(call.Class), Input: call.Input}), want)
		}
	}
}

func TestFingerprintsAgree(t *testing.T) {
	const input = `{"path":"a","new_text":"{\"k\": 1}","old_text":null,"insert_line":3}`
	m, want := machine(t, "linux"), inputOf("editor", []byte(input)).fingerprint()
	same(t, "CLI", must(Adapter{}.Event(m, fromCLI("editor", input))).Call.Fingerprint, want)
	strings := `{"insert_line":"3","path":"a","new_text":"{\"k\": 1}","old_text":"null"}`
	same(t, "extension", must(Adapter{}.Event(m, fromExtension("editor", strings))).Call.Fingerprint, want)
	if inputOf("editor", []byte(`{"path":"a","new_text":"other","insert_line":3}`)).fingerprint() == want {
		t.Error("other text has the same fingerprint")
	}
}

func TestPayloadsThatCannotBeJudged(t *testing.T) {
	for _, payload := range [][]byte{
		[]byte("garbage"), []byte("{}"), []byte(`{"taskId":"1"}`), []byte(`{"hookName":"TaskComplete","taskId":"../.."}`),
		fromExtension("", `{"command":"ls"}`), fromExtension("run_commands", `{}`),
	} {
		if _, err := (Adapter{}).Event(machine(t, "linux"), payload); err == nil {
			t.Errorf("%s was accepted", payload)
		}
	}
}

func TestEventsLeadToTheirTranscripts(t *testing.T) {
	data := t.TempDir()
	m, dir := machine(t, "darwin", "CLINE_DATA_DIR", data), filepath.Join(data, "sessions", "s")
	agenttest.Write(t, filepath.Join(dir, "s"+sessionSuffix), session())
	for payload, want := range map[string]string{
		`{"hookName":"agent_end","taskId":"conv_1","sessionContext":{"rootSessionId":"s"}}`: dir,
		`{"hookName":"TaskComplete","taskId":"conv_1"}`:                                     dir,
		`{"hookName":"TaskCancel","taskId":"17"}`: filepath.Join(m.Home,
			"Library", "Application Support", "Code", "User", "globalStorage", "saoudrizwan.claude-dev", "tasks", "17"),
	} {
		if got := must(Adapter{}.Event(m, []byte(payload))).Transcripts; !slices.Contains(got, want) {
			t.Errorf("%s leads to %q", payload, got)
		}
	}
}
