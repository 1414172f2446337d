package runner

import (
	"fmt"
	"strings"
	"testing"
)

func TestAgentFiles(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFname: a\r\nmodel: claude-x\r\n":                                                             "anthropic claude-x []",
		"name: a\nmodel: {id: llama, thinking: off}\ntools: [bash]\n":                                      "openai llama [bash]",
		"name: a\nharness: echo\nenv: {PORT: 8080, CI: true}\n---\n":                                       "echo  []",
		"name: a\nmodel: {id: m, provider: anthropic, speed: standard}\ntools: [{type: bash, config: {}}]": "anthropic m [bash]",

		"":                                "a.yaml is empty",
		"- a\n":                           "a.yaml: an agent's settings are an object",
		"name: a\n\tmodel: m\n":           "a.yaml: line 2:",
		"name: a\nmodel: m\nmodel: n\n":   `a.yaml: line 3: mapping key "model" already defined`,
		"name: a\nmodel: m\n\nsytem: x\n": "a.yaml:4: unknown setting sytem",
		"name: a\nmodel:\n  id: m\n  max_tokens: many\n":                "a.yaml:4: model.max_tokens has the wrong form; it takes a whole number",
		"name: a\nmodel: m\ntools:\n  - bsh\n":                          "a.yaml:3: ",
		"name: a\nmodel: m\nmcp_servers:\n  - name: x\n    comand: y\n": "a.yaml:5: unknown setting mcp_servers.0.comand",
		"model: m\nname: purser\n":                                      "a.yaml:2: the name",
		"name: a\n":                                                     "a.yaml:1: the agent has neither",
		"name: a\nmodel: m\n---\nname: b\n":                             "a.yaml: settings after ---",
	} {
		var a Agent
		err := a.MergeFile("a.yaml", []byte(text), func() {})
		got := fmt.Sprint(a.Harness, " ", a.Model.ID, " ", a.Tools)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzAgentFile(f *testing.F) {
	f.Add("name: a\nmodel: &m {id: x}\nmetadata: *m\ntools: [{type: [1]}]\nmcp_servers: [{transport: {}}]\n")
	f.Fuzz(func(t *testing.T, text string) {
		var a Agent
		if err := a.MergeFile("a.yaml", []byte(text), func() {}); err == nil && (a.Name == "" || a.Harness == "") || err != nil && !strings.HasPrefix(err.Error(), "a.yaml") {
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
