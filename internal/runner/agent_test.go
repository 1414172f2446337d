package runner

import (
	"fmt"
	"strings"
	"testing"
)

func readAgent(a *Agent, text string) error {
	file, err := a.MergeFile("a.yaml", []byte(text))
	if err != nil {
		return err
	}
	return file.Place(a.Complete())
}

func TestAgentFiles(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFname: a\r\nmodel: claude-x\r\n":                                                             "anthropic claude-x []",
		"name: a\nmodel: {id: llama, thinking: off}\ntools: [bash]\n":                                      "openai llama [bash]",
		"name: a\nharness: echo\nenv: {PORT: 8080, CI: true}\n---\n":                                       "echo  []",
		"name: a\nmodel: {id: m, provider: anthropic, speed: standard}\ntools: [{type: bash, config: {}}]": "anthropic m [bash]",

		"":      "a.yaml is empty",
		"---\n": "a.yaml is empty",
		"name: a\nmodel: llama\nmetadata: {harness: null}\n": "openai llama []",
		"- a\n":                                                         "a.yaml:1: an agent's settings are an object",
		"name: a\n\tmodel: m\n":                                         "a.yaml:2: found a tab",
		"name: a\nmodel: m\nmodel: n\n":                                 `a.yaml:3: mapping key "model" already defined`,
		"name: a\nmodel: m\n\nsytem: x\n":                               "a.yaml:4: unknown setting sytem",
		"name: a\nmodel:\n  id: m\n  max_tokens: many\n":                "a.yaml:4: model.max_tokens has the wrong form; it takes a whole number",
		"name: a\nmodel: m\ntools:\n  - bsh\n":                          "a.yaml:4: tools: there is no tool",
		"name: a\nmodel: m\nmcp_servers:\n  - name: x\n    comand: y\n": "a.yaml:5: unknown setting mcp_servers.0.comand",
		"model: m\nname: purser\n":                                      "a.yaml:2: the name",
		"name: a\n":                                                     "a.yaml:1: the agent has neither",
		"name: a\nmodel: m\n---\nname: b\n":                             "a.yaml:4: settings after ---",

		"\tname: a\nmodel: m\n":                                                     "a.yaml:1: found character",
		"name: a\n# *m\nmodel: *m\nsystem: x\n":                                     "a.yaml:3: unknown anchor",
		"name: a\nmodel: m\nenv: &e {A: *e}\n":                                      "a.yaml:3: anchor 'e' value contains itself",
		"name: a\nmodel: m\nsystem: \x01\n":                                         "a.yaml:3: control characters",
		"name: a\nmodel: m\n---\nx: y: z\n":                                         "a.yaml:4: mapping values",
		"name: a\nmodel: m\nlimits:\n  tokens: 1\n  steps: -1\n":                    "a.yaml:5: limits.steps is negative",
		"name: a\nmodel: m\nlimits:\n  steps: .inf\n":                               "a.yaml:4: limits.steps has the wrong form; it takes a whole number",
		"name: a\nmodel: m\nhosts:\n  - a.com\n  - a b\n":                           "a.yaml:5: hosts: ",
		"name: a\nmodel: m\ntools:\n  - bash\n  - {name: bash}\n":                   "a.yaml:5: tools.1 has the wrong form; it takes a tool's name",
		"name: a\nmodel: m\nmcp_servers:\n  - {name: x, command: y}\n  - name: z\n": `a.yaml:5: mcp_servers: "z"`,
		"name: a\nmodel: m\nmetadata: &m\n  A=: b\nenv:\n  <<: *m\n":                "a.yaml:4: env: ",
	} {
		var a Agent
		err := readAgent(&a, text)
		got := fmt.Sprint(a.Harness, " ", a.Model.ID, " ", a.Tools)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestTextIsKeptAsWritten(t *testing.T) {
	for _, text := range []string{"1.20", "0755", "007", "0x1F", "1e3", "1_000", "+1", "2026-01-01", "12345678901234567890", ".inf", "True"} {
		var a Agent
		must(0, readAgent(&a, strings.ReplaceAll(`name: a
model: VALUE
system: &one VALUE
metadata: &all {A: VALUE, VALUE: key}
env: {<<: *all, B: *one, VALUE: own}
mcp_servers: [{name: s, command: VALUE, args: [VALUE, *one], env: *all}]`, "VALUE", text)))
		server := a.MCPServers[0]
		for _, got := range []string{a.Model.ID, a.System, a.Metadata["A"], a.Env["A"], a.Env["B"], server.Command, server.Args[0], server.Args[1], server.Env["A"]} {
			equal(t, got, text)
		}
		equal(t, a.Metadata[text]+" "+a.Env[text], "key own")
	}
	var a Agent
	must(0, readAgent(&a, "name: a\nmodel: {id: m, thinking: false}\nsystem:\nlimits: {steps: &n 010, tokens: 1e3}\nenv: {N: *n, H: ~, E: , NULL: null}"))
	equal(t, fmt.Sprint(a.Model.Thinking, a.System, a.Limits, a.Env), "off{10 1000 0 0} map[E: H:~ N:010 NULL:null]")
	must(0, a.Merge([]byte(`{"limits": {"steps": 4.0}, "env": {"GO": 1.20, "ID": 12345678901234567890}}`)))
	equal(t, fmt.Sprint(a.Limits, a.Env), "{4 0 0 0} map[GO:1.20 ID:12345678901234567890]")
}

func FuzzAgentFile(f *testing.F) {
	f.Add("name: a\nmodel: &m {id: x}\nmetadata: *m\ntools: [{type: [1]}]\nmcp_servers: [{transport: {}}]\n")
	f.Fuzz(func(t *testing.T, text string) {
		var a Agent
		if err := readAgent(&a, text); err == nil && (a.Name == "" || a.Harness == "") || err != nil && !strings.HasPrefix(err.Error(), "a.yaml") {
			t.Errorf("%+v, %v", a, err)
		}
	})
}

func TestASecretInAnAgentIsNotSealed(t *testing.T) {
	b := start(t, nil)
	token := "ghp_" + strings.Repeat("aB3x", 9)
	a := Agent{Name: "x", Harness: "scripted", System: "Use " + token}
	stored := must(b.AddAgent(t.Context(), a, "ada"))
	equal(t, strings.Contains(stored.System, token), false)
	must(0, a.Merge([]byte(`{"name": "y", "mcp_servers": [{"name": "gh", "command": "gh-mcp", "env": {"GITHUB_TOKEN": "`+token+`"}}]}`)))
	_, err := b.AddAgent(t.Context(), a, "ada")
	equal(t, strings.Contains(fmt.Sprint(err), "seem to hold a secret"), true)
	a.MCPServers[0].Env["GITHUB_TOKEN"] = "${GITHUB_TOKEN}"
	must(b.AddAgent(t.Context(), a, "ada"))
	equal(t, strings.Contains(b.l.Text("purser", "ledger"), token), false)
}
