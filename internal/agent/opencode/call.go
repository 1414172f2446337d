package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/plugin"
)

type toolState struct {
	Status      string         `json:"status"`
	Input       jsontext.Value `json:"input"`
	Output      jsontext.Value `json:"output"`
	Error       string         `json:"error"`
	Time        span           `json:"time"`
	Attachments []attachment   `json:"attachments"`
	Metadata    struct {
		Exit    jsontext.Value `json:"exit"` // null for a command that was killed
		Session string         `json:"sessionId"`
	} `json:"metadata"`
}

// input has the arguments that say what a call does.
type input struct {
	Command     string `json:"command"`
	FilePath    string `json:"filePath"`
	Path        string `json:"path"`
	Pattern     string `json:"pattern"`
	PatchText   string `json:"patchText"`
	URL         string `json:"url"`
	Query       string `json:"query"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (p *part) key() string {
	if id := string(p.CallID); !plugin.Reusable(id) {
		return id
	}
	return string(p.CallID) + "#" + p.id
}

// spawnKey returns the key of a part if it is the call that started this sub-agent.
func spawnKey(r row, child string) string {
	p := part{id: r.id}
	if !bytes.Contains(r.data, []byte(child)) || jsonl.Decode(r.data, &p) != nil || p.State.Metadata.Session != child {
		return ""
	}
	return p.key()
}

// call appends a call, and its result if it has one. They are two specs because the
// call may have been sealed while it ran.
func (m *message) call(p *part, specs []capsule.Spec) []capsule.Spec {
	state := &p.State
	if state.Status == "pending" && !m.over { // its arguments are still streaming
		return specs
	}
	var in input
	_ = jsonl.Decode(state.Input, &in) // input that is no object has none of the fields
	digest, effects := fingerprint(p.Tool, state.Input), in.effects(p.Tool, m.dir())
	call := m.spec(capsule.KindCall, "", string(p.CallID), digest)
	call.Key, call.CallID, call.Tool, call.Timestamp = p.key(), string(p.CallID), cmp.Or(p.Tool, "unknown"), state.Time.Start.Time()
	result := call
	call.Arguments, call.Summary = json.RawMessage(state.Input), in.summary(effects)
	if m.hooked(p) {
		call.Fingerprint = digest
	}
	specs = append(specs, call)

	switch exit := string(state.Metadata.Exit); state.Status {
	case "completed":
		result.Result, result.Success = json.RawMessage(state.Output), new(exit == "" || exit == "0")
		if result.SideEffects = effects; state.Attachments != nil {
			result.Structured = agent.Raw(state.Attachments)
		}
	case "error":
		if result.Result, result.Success = agent.Raw(state.Error), new(false); neverRan(state.Error) {
			result.Status = capsule.StatusBlocked
		}
	default:
		return specs
	}
	result.Kind, result.Timestamp = capsule.KindResult, state.Time.End.Time()
	result.DurationMS = jsonl.Elapsed(jsonl.Millis(call.Timestamp), result.Timestamp)
	return append(specs, result)
}

// hooked reports whether a call passes the plugin. The user's own ! commands lie in a
// reply with no step of the model's, and an interrupt may end a call that has no input yet.
func (m *message) hooked(p *part) bool {
	cutShort := p.State.Status == "error" && len(p.State.Input) <= len("{}")
	return m.has("step-start") && !p.Metadata.ProviderExecuted && !cutShort
}

// neverRan reports whether an error's wording says that its call was stopped before it began.
func neverRan(text string) bool {
	text = strings.TrimPrefix(text, "Error: ")
	for _, start := range []string{
		"The user rejected permission", "The user has specified a rule which prevents",
		"Model tried to call unavailable tool", "Invalid input for tool",
	} {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return plugin.Refusal(text)
}

// fingerprint covers all the arguments, since the plugin is given the ones that are stored.
func fingerprint(tool string, arguments []byte) string {
	v := jsontext.Value(bytes.Clone(arguments))
	_ = v.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // or it stays as it is
	return agent.Digest(tool, string(v))
}

func (in *input) summary(effects []string) string {
	if in.Pattern != "" && in.Path != "" {
		return in.Pattern + " in " + in.Path
	}
	var files []string
	for _, effect := range effects {
		_, path, _ := strings.Cut(effect, " ")
		files = append(files, path)
	}
	return cmp.Or(in.Command, strings.Join(files, ", "), in.FilePath, in.URL, in.Pattern, in.Query, in.Path, in.Name, in.Description)
}

// effects returns what the call does to files if it succeeds.
func (in *input) effects(tool, dir string) (effects []string) {
	add := func(verb, path string) {
		if path = strings.TrimSpace(path); path != "" {
			effects = append(effects, verb+" "+jsonl.Abs(dir, path))
		}
	}
	switch tool {
	case "write":
		add("wrote", in.FilePath)
	case "edit", "multiedit":
		add("edited", in.FilePath)
	case "apply_patch", "patch":
		for line := range strings.Lines(in.PatchText) {
			switch heading, path, _ := strings.Cut(line, ":"); heading {
			case "*** Add File":
				add("wrote", path)
			case "*** Update File":
				add("edited", path)
			case "*** Delete File":
				add("deleted", path)
			case "*** Move to":
				if last := len(effects) - 1; last >= 0 {
					effects[last] = strings.Replace(effects[last], "edited ", "deleted ", 1)
				}
				add("wrote", path)
			}
		}
	}
	return effects
}
