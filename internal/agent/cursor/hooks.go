package cursor

import (
	"cmp"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/livedb"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Gater = Adapter{}

// A payload is what any of Cursor's hooks gets on standard input.
type payload struct {
	Event      string   `json:"hook_event_name"`
	Thread     string   `json:"conversation_id"`
	Session    string   `json:"session_id"`
	Generation string   `json:"generation_id"`
	Model      string   `json:"model"`
	Version    string   `json:"cursor_version"`
	Roots      []string `json:"workspace_roots"`
	Dir        string   `json:"cwd"`
	Transcript string   `json:"transcript_path"`
	Prompt     string   `json:"prompt"`

	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	CallID   string         `json:"tool_use_id"`
	Output   jsontext.Value `json:"tool_output"`
	Duration jsontext.Value `json:"duration"`
	Error    string         `json:"error_message"`
	Failure  string         `json:"failure_type"`

	Status     string      `json:"status"`
	Loop       jsonl.Count `json:"loop_count"`
	TokensIn   jsonl.Count `json:"input_tokens"`
	TokensOut  jsonl.Count `json:"output_tokens"`
	CacheRead  jsonl.Count `json:"cache_read_tokens"`
	CacheWrite jsonl.Count `json:"cache_write_tokens"`

	Subagent    string      `json:"subagent_id"`
	Task        string      `json:"task"`
	Description string      `json:"description"`
	Summary     string      `json:"summary"`
	DurationMS  jsonl.Count `json:"duration_ms"`
}

// Event implements [agent.Hooker].
func (Adapter) Event(m agent.Machine, text []byte) (agent.Event, error) {
	var p payload
	if err := jsonl.Decode(text, &p); err != nil {
		return agent.Event{}, errors.New("the hook's payload is not a JSON object")
	}
	if p.Event == "" {
		return agent.Event{}, errors.New("the hook's payload has no hook_event_name")
	}
	p.Thread = cmp.Or(p.Thread, p.Session)
	w := witness{source: "hook", thread: p.Thread, root: p.root(m), model: p.Model}
	e := agent.Event{Session: w.session(), Dir: localPath(p.Dir)}
	if len(p.Roots) > 0 { // the project, where cwd is wherever one command runs
		e.Dir = localPath(p.Roots[0])
	}
	w.env = jsonl.Env("cwd", e.Dir, "version", p.Version)
	switch p.Event {
	case "preToolUse":
		if p.Tool == "" || len(p.Input) == 0 {
			return e, errors.New("the hook's payload lacks tool_name or tool_input")
		}
		e.Call, e.Pass = p.call(&w), []byte(`{"permission":"allow"}`+"\n")
	case "beforeSubmitPrompt":
		e.Specs, e.Pass = w.say(nil, capsule.KindPrompt, p.Generation+jsonl.Short(p.Prompt), p.Prompt), []byte(`{"continue":true}`+"\n")
	case "postToolUse", "postToolUseFailure":
		e.Specs = p.result(&w)
	case "subagentStop":
		e.Specs, e.Transcripts = p.subagent(&w), p.sources(m, e.Session)
	case "stop": // whose input counts the cache too
		place := p.Generation + "/" + strconv.FormatInt(int64(p.Loop), 10)
		e.Specs, e.Transcripts = w.usage(w.ended(nil, place, p.Status, ""), place, capsule.Tokens{
			Input: int64(max(p.TokensIn-p.CacheRead-p.CacheWrite, 0)), Output: int64(max(p.TokensOut, 0)),
			CacheRead: int64(max(p.CacheRead, 0)), CacheWrite: int64(max(p.CacheWrite, 0)),
		}), p.sources(m, e.Session)
	case "sessionStart":
		e.Starts = true
	case "sessionEnd":
		e.Ends, e.Transcripts = true, p.sources(m, e.Session)
	}
	if p.Thread == "" {
		e.Specs = nil
	}
	return e, nil
}

func (p *payload) call(w *witness) *agent.Call {
	c := newCall(p.Tool, p.Input)
	call := &agent.Call{ID: p.CallID, Tool: p.Tool, Class: Adapter{}.Class(p.Tool), Input: c.input, Fingerprint: c.fingerprint()}
	if w.root != "" {
		call.AgentID = w.thread
	}
	switch {
	case call.Class == "patch" && c.file() != "":
		call.Class = "write"
	case c.family == "task":
		call.Cosmetic = []string{"description"}
	case c.family == "shell":
		call.Cosmetic = []string{"description", "timeout", "block_until_ms"}
		if p.Dir != "" && c.fields != nil && c.text("cwd", "working_directory") == "" {
			c.fields["cwd"] = jsontext.Value(agent.Raw(localPath(p.Dir)))
			call.Input = agent.Raw(c.fields)
		}
	}
	return call
}

func (p *payload) result(w *witness) []capsule.Spec {
	if p.Tool == "" {
		return nil
	}
	c := newCall(p.Tool, p.Input)
	// In 3.7 an id may be empty. The duration has microseconds, and tells repeats apart.
	s := w.call(c, p.CallID, agent.Digest(p.Generation, p.CallID, p.Tool, string(p.Input), string(p.Duration)))
	s.Fingerprint = c.fingerprint()
	o := finished(c, p.Output)
	if p.Event == "postToolUseFailure" {
		o = outcome{status: capsule.StatusFailure, result: agent.Raw(p.Error)}
		if p.Failure == "permission_denied" {
			o.status = capsule.StatusBlocked
		}
	}
	var took jsonl.Count
	_ = agent.Unmarshal(p.Duration, &took) // or it is unknown
	o.duration = int64(took)
	return []capsule.Spec{o.onto(s, c.effects())}
}

// subagent tells of the call that began a sub-agent, which in 3.7 fires no postToolUse.
func (p *payload) subagent(w *witness) []capsule.Spec {
	if p.Subagent == "" || p.Task == "" || p.Status == "" {
		return nil
	}
	c := newCall("Task", agent.Raw(map[string]string{"description": p.Description, "prompt": p.Task}))
	o := outcome{status: capsule.StatusFailure, result: agent.Raw(cmp.Or(p.Summary, p.Status)), duration: int64(p.DurationMS)}
	if p.Status == "completed" {
		o.status = capsule.StatusSuccess
	}
	w.model = "" // the payload's is the sub-agent's
	return []capsule.Spec{o.onto(w.call(c, p.Subagent, p.Subagent+p.Task), nil)}
}

// transcripts returns the agent-transcripts folders of the payload's projects.
func (p *payload) transcripts(m agent.Machine) []string {
	var folders []string
	for _, root := range p.Roots {
		folders = append(folders, filepath.Join(projectsDir(m), slug(root), transcriptsFolder))
	}
	return folders
}

func plainName(id string) bool {
	return filepath.IsLocal(id) && id != "." && !strings.ContainsAny(id, `/\`)
}

// root returns the conversation whose sub-agent sent the payload, or "". In 3.7 such
// a payload has an id of its own, no transcript_path, and no word of its parent.
func (p *payload) root(m agent.Machine) (root string) {
	if folder := filepath.Dir(p.Transcript); filepath.Base(folder) == subagentsFolder {
		return filepath.Base(filepath.Dir(folder))
	}
	if p.Transcript != "" || !plainName(p.Thread) {
		return ""
	}
	known := false
	err := livedb.Read(editorDB(m), func(v *livedb.View) error {
		c, err := composerOf(v, p.Thread)
		if known = c.Created != ""; err == nil {
			root, _, err = rootOf(v, c)
		}
		return err
	})
	if err == nil && (known || root != "") {
		return root
	}
	for _, folder := range p.transcripts(m) {
		if settings.Exists(filepath.Join(folder, p.Thread)) {
			return ""
		}
		if found := inEach(folder, subagentsFolder, p.Thread+".jsonl"); len(found) > 0 {
			return filepath.Base(filepath.Dir(filepath.Dir(found[0])))
		}
	}
	return ""
}

// sources returns where the session may be on disk. The CLI names no transcript.
func (p *payload) sources(m agent.Machine, session string) []string {
	if !plainName(session) {
		return nil
	}
	paths := []string{editorDB(m)}
	for _, chats := range chatDirs(m) {
		paths = append(paths, inEach(chats, session, storeFile)...)
	}
	for _, folder := range p.transcripts(m) {
		paths = append(paths, filepath.Join(folder, session), filepath.Join(folder, session+".jsonl"))
	}
	if strings.HasSuffix(p.Transcript, ".jsonl") {
		paths = append(paths, p.Transcript, filepath.Join(filepath.Dir(p.Transcript), subagentsFolder))
	}
	return paths
}

// Reply implements [agent.Gater]. It never asks: preToolUse would let the call run.
func (Adapter) Reply(a agent.Answer) []byte {
	return append(agent.Raw(map[string]string{"permission": "deny", "user_message": a.Message, "agent_message": a.Message}), '\n')
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	project := filepath.Join(projectsDir(m), "*")
	return agent.Places{
		Settings:      []string{hooksFile(m), managedDir(m)},
		SettingsNames: []string{".cursor/hooks.json"},
		Scratch: []string{
			filepath.Join(dir(m), "plans"), filepath.Join(project, "assets"), filepath.Join(project, "agent-tools"),
			filepath.Join(project, "agent-notes"), filepath.Join(project, "canvases"),
		},
	}
}
