package gemini

import (
	"cmp"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const shellTool = "run_shell_command"

// input has the arguments that say what a call is about, under the names of all versions.
type input struct {
	Command      string `json:"command"`
	FilePath     string `json:"file_path"`
	AbsolutePath string `json:"absolute_path"`
	DirPath      string `json:"dir_path"`
	Path         string `json:"path"`
	Pattern      string `json:"pattern"`
	Query        string `json:"query"`
	URL          string `json:"url"`
	Prompt       string `json:"prompt"`
	Objective    string `json:"objective"`
}

func inputOf(args []byte) (in input) {
	_ = jsonl.Decode(args, &in) // other arguments have no summary
	return in
}

func (in input) path() string { return cmp.Or(in.FilePath, in.AbsolutePath, in.DirPath, in.Path) }

func (in input) summary() string {
	return cmp.Or(in.Command, in.Pattern, in.path(), in.URL, in.Query, in.Prompt, in.Objective)
}

// verb says what a call that succeeded did to its file.
func (in input) verb(tool string) string {
	switch {
	case in.path() == "":
	case tool == "write_file":
		return "wrote"
	case tool == "replace":
		return "edited"
	}
	return ""
}

// cosmetic lists the arguments that do not change what a call does.
func cosmetic(tool string) []string {
	if tool == shellTool {
		return []string{"wait_for_previous", "description"}
	}
	return []string{"wait_for_previous"}
}

// fingerprint is all that joins a call to the gate's decision, since hooks carry no id.
func fingerprint(tool string, args []byte) string {
	var values map[string]any
	if agent.Unmarshal(args, &values) != nil {
		return agent.Digest(tool, string(args))
	}
	for _, name := range cosmetic(tool) {
		delete(values, name)
	}
	return agent.Digest(tool, string(agent.Raw(values)))
}
