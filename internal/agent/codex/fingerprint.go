package codex

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// fingerprint returns a digest of what a call does, from the tool_name, tool_input
// and cwd of its PreToolUse payload. The parser gives the same call the same
// digest. It is "" where the two cannot be compared.
func fingerprint(tool string, input []byte, cwd string) string {
	if tool != "Bash" && tool != "apply_patch" {
		return argumentsFingerprint(tool, input)
	}
	var in struct {
		Command string `json:"command"`
	}
	_ = jsonl.Decode(input, &in) // input that is no object has no command
	if tool == "Bash" {
		return commandFingerprint(in.Command)
	}
	return patchFingerprint(editsOf(in.Command, cwd))
}

func commandFingerprint(command string) string {
	if command == "" {
		return ""
	}
	return agent.Digest("Bash", command)
}

// patchFingerprint covers what a patch does to which files, and the content of new
// ones. It leaves out the hunks: for a patch made by a script, 0.177 keeps only a
// diff of its own making.
func patchFingerprint(edits []fileEdit) string {
	if len(edits) == 0 {
		return ""
	}
	byPath := make(map[string]string, len(edits))
	for _, e := range edits {
		if !jsonl.IsAbs(e.path) {
			return ""
		}
		byPath[e.path] = agent.Digest(e.action, e.path, e.movedTo, e.content)
	}
	parts := make([]string, 0, len(byPath))
	for _, part := range byPath {
		parts = append(parts, part)
	}
	slices.Sort(parts)
	return agent.Digest(parts...)
}

// argumentsFingerprint serves the tools whose payload repeats their arguments.
// Hooks and rollouts join a namespace to a name in different ways.
func argumentsFingerprint(tool string, arguments []byte) string {
	if !strings.HasPrefix(tool, "mcp__") && !strings.HasPrefix(tool, "collaboration") {
		return ""
	}
	v := jsontext.Value(bytes.Clone(arguments))
	_ = v.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // or it stays as it is
	canonical := string(v)
	if canonical == "null" {
		canonical = ""
	}
	name := strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || c == '.' {
			return -1
		}
		return c
	}, tool)
	return agent.Digest(name, cmp.Or(canonical, "{}"))
}
