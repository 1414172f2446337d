// Package plugin serves agents that have no command hooks, but load TypeScript into
// their own process. It installs one file that calls `purser hook`, and reads what
// that file sends.
package plugin

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

//go:embed bridge.ts
var bridge string

const (
	mark        = "// Written by `purser install`, which will overwrite any change."
	declaration = "declare const installed: Installed;"
	definition  = "const installed: Installed = "
)

// A File is one agent's plugin.
type File struct {
	Agent string
	Path  string
	// Source is the agent's own part. Its first line imports from bridge.ts.
	Source string
}

// installed is Installed of bridge.ts.
type installed struct {
	Program string `json:"program"`
	Home    string `json:"home"`
	Agent   string `json:"agent"`
	Gate    bool   `json:"gate"`
	Strict  bool   `json:"strict"`
}

// Content joins both parts. The bridge's exports go, because OpenCode calls every
// export of a file as a plugin.
func (f File) Content(h agent.Hooks) []byte {
	values := agent.Raw(installed{h.Program, h.Home, f.Agent, h.Gate, h.Gate && h.Strict})
	shared := strings.ReplaceAll(bridge, "\nexport ", "\n")
	shared = strings.Replace(shared, declaration, definition+string(values)+";", 1)
	_, own, _ := strings.Cut(f.Source, "\n")
	return []byte(mark + "\n" + shared + own)
}

// ours looks past the first line, which an editor may have given a byte-order mark.
func ours(content []byte) bool { return bytes.Contains(content, []byte(mark)) }

// Install implements [agent.Hooker.Install].
func (f File) Install(h agent.Hooks) (agent.Plan, error) {
	before, err := settings.Read(f.Path)
	if err != nil {
		return agent.Plan{}, err
	}
	if len(before) > 0 && !ours(before) {
		return agent.Plan{}, hint.Wrap(fmt.Errorf("%s is not purser's, and was left as it is", f.Path),
			"rename it, then run `purser install %s` again", f.Agent)
	}
	after := f.Content(h)
	if bytes.Equal(before, after) {
		return agent.Plan{}, nil
	}
	return agent.Plan{Edits: []agent.Edit{{Path: f.Path, Before: before, After: after}}}, nil
}

// Uninstall implements [agent.Hooker.Uninstall].
func (f File) Uninstall() (agent.Plan, error) {
	before, err := settings.Read(f.Path)
	if err != nil || !ours(before) {
		return agent.Plan{}, err
	}
	return agent.Plan{Edits: []agent.Edit{{Path: f.Path, Before: before}}}, nil
}

// Inspect is the part of [agent.Hooker.Inspect] that the file alone can tell.
func (f File) Inspect() (agent.Setup, error) {
	content, err := settings.Read(f.Path)
	if err != nil || !ours(content) {
		return agent.Setup{}, err
	}
	var in installed
	_, values, _ := bytes.Cut(content, []byte("\n"+definition))
	values, _, _ = bytes.Cut(values, []byte("\n"))
	_ = agent.Unmarshal(bytes.TrimRight(values, ";\r"), &in) // if that fails, the content differs too
	hooks := agent.Hooks{Program: in.Program, Home: in.Home, Gate: in.Gate, Strict: in.Strict}
	command := settings.NewCommand(hooks, f.Agent)
	command.Gate = hooks.Gate
	s := agent.Setup{Hooks: &hooks, Files: []string{f.Path}, Probe: command.Args()}
	if !bytes.Equal(content, f.Content(hooks)) {
		s.Problems = []string{fmt.Sprintf("%s was edited, or written by another version of purser; run `purser install %s`", f.Path, f.Agent)}
	}
	return s, nil
}
