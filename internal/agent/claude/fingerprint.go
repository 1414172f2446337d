package claude

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// toolInput has the arguments of Claude Code's own tools that say what a call does.
type toolInput struct {
	Command string

	FilePath     string
	NotebookPath string
	Path         string
	Pattern      string

	Content    string
	OldString  string
	NewString  string
	ReplaceAll bool
	NewSource  string
	Edits      jsontext.Value

	URL         string
	Query       string
	Prompt      string
	Skill       string
	Subject     string
	Description string
}

func inputOf(input []byte) *toolInput {
	var in toolInput
	_ = jsonl.Walk(input, in.read) // input that is no object has none of the fields
	return &in
}

// Fingerprint returns a digest of what a call does that is the same for its
// transcript row and its PreToolUse payload. It is "" for a file path that cannot
// be made absolute, such as one under ~.
//
// In 2.1.358 both hold the command and the written text as Claude Code normalised
// them. Only the payload's file path is absolute, so the parser resolves its own.
func Fingerprint(tool string, input []byte) string { return inputOf(input).fingerprint(tool, input) }

func (in *toolInput) fingerprint(tool string, whole []byte) string {
	file := func(path string, parts ...string) string {
		if !jsonl.IsAbs(path) {
			return ""
		}
		return agent.Digest(append(parts, tool, jsonl.Abs("", path))...)
	}
	switch tool {
	case "Bash", "PowerShell":
		return agent.Digest(tool, in.Command)
	case "Read":
		return file(in.FilePath)
	case "Write":
		return file(in.FilePath, in.Content)
	case "Edit":
		return file(in.FilePath, in.OldString, in.NewString, strconv.FormatBool(in.ReplaceAll))
	case "MultiEdit":
		return file(in.FilePath, canonical(in.Edits))
	case "NotebookEdit":
		return file(in.NotebookPath, in.NewSource)
	case "WebFetch":
		return agent.Digest(tool, in.URL)
	case "Agent", "Task":
		return agent.Digest("Agent", in.Prompt)
	}
	if strings.HasPrefix(tool, "mcp__") {
		return agent.Digest(tool, canonical(whole))
	}
	// Claude Code adds to the input of some of its other tools, so only the
	// arguments that say what is sought can be compared.
	return agent.Digest(tool, in.Pattern, in.Query, in.URL, in.Command)
}

// canonical makes the order of keys and the spelling of strings not matter.
func canonical(value []byte) string {
	v := jsontext.Value(bytes.Clone(value))
	_ = v.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // or it stays as it is
	return string(v)
}

func (in *toolInput) summary() string {
	if in.Pattern != "" && in.Path != "" {
		return in.Pattern + " in " + in.Path
	}
	return cmp.Or(in.Command, in.FilePath, in.NotebookPath, in.URL, in.Pattern, in.Query, in.Path,
		in.Skill, in.Subject, in.Description)
}

// effect returns what the call does to a file if it succeeds.
func (in *toolInput) effect(tool string) string {
	switch {
	case tool == "Write" && in.FilePath != "":
		return "wrote " + in.FilePath
	case (tool == "Edit" || tool == "MultiEdit") && in.FilePath != "":
		return "edited " + in.FilePath
	case tool == "NotebookEdit" && in.NotebookPath != "":
		return "edited " + in.NotebookPath
	}
	return ""
}
