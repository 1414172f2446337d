package pi

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// input has the arguments that say what a call does.
type input struct {
	edit
	Command jsonl.Text     `json:"command"`
	Path    jsonl.Text     `json:"path"`
	Content jsonl.Text     `json:"content"`
	Edits   jsontext.Value `json:"edits"`
	Pattern jsonl.Text     `json:"pattern"`
	Code    string         `json:"code"`
	URL     string         `json:"url"`
	Query   string         `json:"query"`
}

type edit struct {
	Old jsonl.Text `json:"oldText"`
	New jsonl.Text `json:"newText"`
}

func inputOf(arguments []byte) *input {
	var in input
	_ = jsonl.Decode(arguments, &in) // input that is no object has none of the fields
	return &in
}

// path returns the path that Pi's file tools make of the argument: they drop a leading
// @, take a file URL, and read typographic spaces as plain ones.
func (in *input) path() string {
	path := strings.Map(func(r rune) rune {
		if r == 0xa0 || r >= 0x2000 && r <= 0x200a || r == 0x202f || r == 0x205f || r == 0x3000 {
			return ' '
		}
		return r
	}, strings.TrimPrefix(string(in.Path), "@"))
	if !strings.HasPrefix(path, "file://") {
		return path
	}
	// The URL standard, unlike net/url, drops tabs and line ends, and takes \ for /.
	address, err := url.Parse(strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(strings.TrimSpace(path)))
	if err != nil {
		return path
	}
	if len(address.Path) > 2 && address.Path[2] == ':' { // a drive
		return address.Path[1:]
	}
	return address.Path
}

// edits returns the replacements as the hook sees them. The file has them as the model
// wrote them: a list, one alone, either of those in a string, or beside the path.
func (in *input) edits() []edit {
	value := in.Edits
	if value.Kind() == '"' {
		value = jsontext.Value(jsonl.String(value))
	}
	var edits []edit
	if one := (edit{}); agent.Unmarshal(value, &edits) != nil && agent.Unmarshal(value, &one) == nil {
		edits = []edit{one}
	}
	if in.edit != (edit{}) {
		edits = append(edits, in.edit)
	}
	return edits
}

// fingerprint leaves out numbers and switches, which Pi converts to the types of the
// tool's schema before the hook sees them.
func (in *input) fingerprint(tool string) string {
	parts := []string{tool, string(in.Command), in.path(), string(in.Content), string(in.Pattern), in.Code, in.URL, in.Query}
	for _, e := range in.edits() {
		parts = append(parts, string(e.Old), string(e.New))
	}
	return agent.Digest(parts...)
}

func (in *input) summary(dir string) string {
	if in.Pattern != "" && in.Path != "" {
		return string(in.Pattern) + " in " + in.path()
	}
	return cmp.Or(string(in.Command), jsonl.Abs(dir, in.path()), in.URL, string(in.Pattern), in.Query, in.Code)
}

// effect returns what the call does to a file if it succeeds.
func (in *input) effect(tool, dir string) string {
	switch path := jsonl.Abs(dir, in.path()); {
	case path != "" && tool == "write":
		return "wrote " + path
	case path != "" && tool == "edit":
		return "edited " + path
	}
	return ""
}

// Restate implements [agent.Restater]. The gate must judge the file that Pi will open,
// however the model spelled it.
func (Adapter) Restate(tool string, arguments json.RawMessage) (string, json.RawMessage) {
	switch tool {
	case "read", "write", "edit", "grep", "find", "ls":
		var members map[string]jsontext.Value
		if in := inputOf(arguments); in.path() != string(in.Path) && agent.Unmarshal(arguments, &members) == nil {
			members["path"] = jsontext.Value(agent.Raw(in.path()))
			return tool, agent.Raw(members)
		}
	}
	return tool, arguments
}
