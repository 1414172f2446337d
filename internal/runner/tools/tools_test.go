package tools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/sandbox"
	"github.com/purser-project/purser/internal/testenv"
)

type object = map[string]any

// scratch returns options with a workspace, purser's home and a user's home of their own.
func scratch(t *testing.T) Options {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"HOME": top + "/user", "PATH": "/usr/bin:/bin", "PURSER_TOKEN": "token-of-purser", "ANTHROPIC_API_KEY": "key-of-the-model"}
	put(t, top+"/user/note", "of the user")
	put(t, top+"/work/a.txt", "one\ntwo\nthree\n")
	return Options{Workspace: top + "/work", Home: top + "/purser", Getenv: func(name string) string { return env[name] }}
}

func open(t *testing.T, o Options) *Set {
	t.Helper()
	s, err := Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func needSandbox(t *testing.T) {
	t.Helper()
	if err := sandbox.Probe(t.Context()); err != nil {
		testenv.Missing(t, "bubblewrap", err.Error())
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

// expect runs a tool as the runner does, and checks the result's code and a part of its text.
func expect(t *testing.T, s *Set, name string, input object, code harness.ErrorCode, part string) string {
	t.Helper()
	return expectCall(t, s, name, input, func(string, string) error { return nil }, code, part)
}

func expectCall(t *testing.T, s *Set, name string, input object, access func(secret, host string) error, code harness.ErrorCode, part string) string {
	t.Helper()
	raw, _ := json.Marshal(input)
	if err := s.Get(name).Check(raw); err != nil {
		t.Fatal(err)
	}
	result := s.Get(name).Run(t.Context(), Call{Input: raw, Access: access})
	text := harness.TextOf(result.Content)
	if result.Code != code || result.IsError != (code != "") || !strings.Contains(text, part) {
		t.Errorf("%s %.300s\n got %q: %.600s\nwant %q: %s", name, raw, result.Code, text, code, part)
	}
	return text
}

func TestBash(t *testing.T) {
	needSandbox(t)
	o := scratch(t)
	o.Env = map[string]string{"GREETING": "hello"}
	s := open(t, o)
	expect(t, s, "bash", object{"command": "echo $GREETING >b.txt; cat a.txt; echo aside >&2"}, "", "three\naside\n")
	expect(t, s, "file_read", object{"path": "b.txt"}, "", "hello\n")
	expect(t, s, "bash", object{"command": "true"}, "", "[no output]")
	expect(t, s, "bash", object{"command": "printf half; exit 3"}, harness.Failed, "half\n[exit status 3]")
	expect(t, s, "bash", object{"command": "sleep 600", "timeout_seconds": 1}, harness.TimeExceeded, "stopped after 1 s")
	expect(t, s, "bash", object{"command": `printf 'a\377b'`}, "", "a\uFFFDb")
	expect(t, s, "bash", object{"command": ": " + strings.Repeat("x", maxCommand-2)}, "", "[no output]")
	expect(t, s, "bash", object{"command": strings.Repeat("x", maxCommand+1)}, harness.InvalidInput, "Write it to a file")
	text := expect(t, s, "bash", object{"command": "seq 200000"}, "", "\n[1157823 bytes left out]\n")
	if !strings.HasPrefix(text, "1\n2\n") || !strings.HasSuffix(text, "\n200000\n") {
		t.Error("the ends of a long output were not kept")
	}
}

func TestNoSecretReachesACommand(t *testing.T) {
	needSandbox(t)
	o := scratch(t)
	o.Home = o.Workspace + "/state/purser"
	o.Env = map[string]string{"COPY": secretValue}
	keep(t, o, "KEY", "example.com")
	s := open(t, o)
	// In reverse, what leaked would pass the scrubber.
	text := expect(t, s, "bash", object{"command": "{ echo {{vault:KEY}}; env; cat /proc/[0-9]*/{environ,cmdline} state/purser/* ../user/*; } 2>&1 | tr '\\0' '\\n' | rev"}, "", "}}YEK:tluav{{")
	backwards := []byte(text)
	slices.Reverse(backwards)
	for _, secret := range []string{secretValue, "AGE-SECRET-KEY", "token-of-purser", "key-of-the-model", "of the user"} {
		if strings.Contains(string(backwards), secret) {
			t.Errorf("the command saw %s", secret)
		}
	}
}

func TestNoPartOfASecretSurvivesACut(t *testing.T) {
	needSandbox(t)
	o := scratch(t)
	keep(t, o, "KEY", "example.com")
	s := open(t, o)
	edge := maxText/2 + s.scrubber.Margin()
	dots := func(n int) string { return strings.Repeat(".", n) }
	put(t, o.Workspace+"/long", dots(edge-9)+secretValue+dots(1000)+secretValue+dots(edge-9))
	put(t, o.Workspace+"/line", dots(maxText+s.scrubber.Margin()-9)+secretValue+dots(9))
	put(t, o.Workspace+"/short", "a "+secretValue+" b")
	expect(t, s, "file_read", object{"path": "short"}, "", "a [REDACTED:vault] b")
	text := expect(t, s, "bash", object{"command": "cat long"}, "", "left out") + expect(t, s, "file_read", object{"path": "line"}, "", "this is its start")
	if strings.Contains(text, secretValue[:5]) || strings.Contains(text, secretValue[len(secretValue)-5:]) {
		t.Error("a part of the secret is in a result")
	}
}

func TestOffered(t *testing.T) {
	for want, settings := range map[string]Settings{
		"bash file_read file_write file_edit":              {},
		"bash file_read file_write file_edit http_request": {Hosts: []string{"example.com"}},
		"file_read file_write file_edit":                   {Tools: []string{"file_*"}, MCPServers: []MCPServer{{Name: "unused", Command: "absent"}}},
		"":                                                 {Tools: []string{}},
	} {
		o := scratch(t)
		o.Settings = settings
		s := open(t, o)
		var names []string
		for _, tool := range s.List() {
			names = append(names, tool.Name)
			if !json.Valid(tool.Schema) || tool.Check([]byte(`{"nonsense":1}`)) == nil {
				t.Errorf("the schema of %s checks nothing", tool.Name)
			}
			if tool.ReadOnly != (tool.Name == "file_read") || tool.Sandboxed == (tool.Name == "http_request") {
				t.Errorf("%s has the wrong flags", tool.Name)
			}
		}
		if got := strings.Join(names, " "); got != want || settings.NeedsSandbox() != (s.Get("bash") != nil) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	o := scratch(t)
	if o.NoSandbox = true; open(t, o).Get("bash").Sandboxed {
		t.Error("bash claims a sandbox that it does not have")
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		`{"tools":["bsah"]}`:                              `no tool "bsah"`,
		`{"tools":["*_read"]}`:                            "only at its end",
		`{"tools":["http_request"]}`:                      "needs hosts",
		`{"tools":["mcp__a__b"]}`:                         "no tool",
		`{"hosts":["http://a.com"]}`:                      "hosts: ",
		`{"env":{"A=":"b"}}`:                              "env: ",
		`{"env":{"A":"{{vault:B}}"}}`:                     "only by http_request",
		`{"mcp_servers":[{"name":"a"}]}`:                  "a command or a url",
		`{"mcp_servers":[{"name":"a__b","command":"x"}]}`: "a name is",
		`{"mcp_servers":[{"name":"a","url":"a.com"}]}`:    "not an http",
		`{"mcp_servers":[{"name":"a","command":"x"},{"name":"a","command":"y"}]}`: "two are named",
	} {
		var settings Settings
		if err := json.Unmarshal([]byte(text), &settings); err != nil {
			t.Fatal(err)
		} else if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestBadInput(t *testing.T) {
	check := open(t, scratch(t)).Get("bash").Check
	for input, want := range map[string]string{
		``:                                       "bash takes command (string, required), timeout_seconds (integer)",
		`{"cmd":"ls"}`:                           `"cmd"`,
		`{"command":null}`:                       `command: type: null`,
		`{"command":"ls","timeout_seconds":601}`: "601 is greater than 600.",
		`{"command":"ls","command":"pwd"}`:       "duplicate",
		`{"command":"ls","Command":"pwd"}`:       `"Command"`,
		`{"command":`:                            "not valid JSON",
		`"ls"`:                                   "must be a JSON object",
		`{"command":["` + strings.Repeat("x", 9999) + `"]}`: `want "string"`,
	} {
		if err := check([]byte(input)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 600 {
			t.Errorf("%.50s: got %v, want %s", input, err, want)
		}
	}
}
