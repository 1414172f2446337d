package codex

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A thread is what a rollout says of itself. Each session, fork and sub-agent is
// a thread with a rollout of its own.
type thread struct {
	ID      string `json:"id,omitzero"`
	Session string `json:"session,omitzero"` // the thread at the top, for a sub-agent
	Start   int64  `json:"start,omitzero"`
	// Items says that the rollout lists what its scripts ran.
	Items bool `json:"items,omitzero"`

	ForkedFrom string `json:"forked_from,omitzero"`
	// Origin is the thread of the latest header. A copied history brings its own.
	Origin string `json:"origin,omitzero"`
	// OwnFrom is the ordinal of the first row that is no copy, if the header tells.
	OwnFrom int64 `json:"own_from,omitzero"`
	// ParentKept says that the rollout that this one was forked from is on disk, and
	// ParentsTurn that the current turn is to be had from there.
	ParentKept  bool `json:"parent_kept,omitzero"`
	ParentsTurn bool `json:"parents_turn,omitzero"`

	// Task is a digest of a sub-agent's name, and Spawn the key of the call that gave it.
	Task  string `json:"task,omitzero"`
	Spawn string `json:"spawn,omitzero"`
}

// agent returns the id that hooks give a sub-agent, and "" for the main agent.
func (t *thread) agent() string {
	if t.ID == t.Session {
		return ""
	}
	return t.ID
}

// copied reports whether a row is known to be recorded from another rollout. Other
// copies do give specs, with the global ids of their originals.
func (t *thread) copied(r *row) bool {
	if t.OwnFrom > 0 && r.Ordinal >= 0 {
		return r.Ordinal < t.OwnFrom
	}
	return t.ParentsTurn
}

// meta reads a header. The first one names the rollout.
func (p *parser) meta(r *row) {
	v, t := &r.Payload, &p.Thread
	id := cmp.Or(v.ID, v.SessionID)
	if id != t.Origin {
		t.Origin, p.Turn, p.Seen = id, "", nil
		if id != t.ID { // a thread may repeat its own header, and go on counting
			p.Total = tokenUsage{}
		}
	}
	if t.Session == "" && id != "" {
		t.ID, t.Session, t.Start = id, p.sessionOf(v), jsonl.Millis(r.at)
		t.ForkedFrom, t.OwnFrom, t.Items = v.ForkedFrom, v.OwnFrom, v.HistoryMode == "paginated"
		t.ParentKept = t.ForkedFrom != "" && t.OwnFrom == 0 && findRollout(p.path, t.ForkedFrom) != ""
		if v.AgentPath != "" {
			t.Task = jsonl.Short(path.Base(v.AgentPath))
		}
	}
	if id == t.ID {
		p.moveTo(v.Cwd)
		p.Branch, p.Version, p.env = cmp.Or(v.Branch, p.Branch), cmp.Or(v.Version, p.Version), nil
	}
}

// skip keeps what later rows need of a copied one.
func (p *parser) skip(r *row) {
	v := &r.Payload
	if v.Type == "token_count" && v.Total != (tokenUsage{}) {
		p.Total = v.Total
	}
	if v.Name == "spawn_agent" && p.Thread.Task == jsonl.Short(inputOf(argumentsOf(v)).Task) && !jsonl.Numbered(v.CallID) {
		p.Thread.Spawn = v.CallID
	}
}

// sessionOf returns the thread at the top of a header's thread. 0.123 names only
// the parent, which may be a sub-agent too.
func (p *parser) sessionOf(v *payload) string {
	const maxDepth = 16
	for range maxDepth {
		parent := v.parent()
		if parent == "" || v.SessionID != "" && v.SessionID != v.ID {
			break
		}
		var r row
		found := jsonl.Sniff(findRollout(p.path, parent), func(text []byte) bool {
			return decodeRow(bytes.Clone(text), &r) == nil && r.Type == "session_meta"
		})
		if !found {
			return parent
		}
		v = &r.Payload
	}
	return cmp.Or(v.SessionID, v.ID)
}

// parent returns the thread that started a sub-agent.
func (v *payload) parent() string {
	var source struct {
		Subagent struct {
			Spawn struct {
				Parent string `json:"parent_thread_id"`
			} `json:"thread_spawn"`
		} `json:"subagent"`
	}
	if v.Source.Kind() == '{' {
		_ = jsonl.Decode(v.Source, &source) // it is an object
	}
	return cmp.Or(v.Parent, source.Subagent.Spawn.Parent)
}

// findRollout returns the path of a thread's rollout, or "". It looks in the few
// folders where Codex would keep it, given the path of another.
func findRollout(other, id string) string {
	folder := filepath.Dir(other)
	home := filepath.Dir(folder)
	if filepath.Base(folder) != "archived_sessions" {
		home = filepath.Join(folder, "..", "..", "..", "..")
	}
	folders := []string{folder, filepath.Join(home, "archived_sessions")}
	if ms := uuidTime(id); ms != 0 {
		for _, days := range []int{0, -1, 1} { // folders have the local date
			day := time.UnixMilli(ms).UTC().AddDate(0, 0, days).Format("2006/01/02")
			folders = append(folders, filepath.Join(home, "sessions", day))
		}
	}
	for _, folder := range folders {
		for _, path := range pathsIn(folder) {
			if strings.HasSuffix(strings.TrimSuffix(path, ".zst"), "-"+id+".jsonl") {
				return path
			}
		}
	}
	return ""
}

// threadOf guesses a thread's id from the name of its rollout.
func threadOf(path string) string {
	const prefix = len("rollout-2006-01-02T15-04-05-")
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".zst"), ".jsonl")
	if strings.HasPrefix(name, "rollout-") && len(name) > prefix && name[len("rollout-2006-01-02")] == 'T' {
		return name[prefix:]
	}
	return name
}

// uuidTime returns the milliseconds that a version 7 UUID begins with, and 0 for
// any other id.
func uuidTime(id string) int64 {
	if len(id) != 36 || id[8] != '-' || id[14] != '7' {
		return 0
	}
	ms, _ := strconv.ParseInt(id[:8]+id[9:13], 16, 64)
	return ms
}

// older reports whether the id a is known to have been made before b.
func older(a, b string) bool { return uuidTime(a) != 0 && uuidTime(a) < uuidTime(b) }

// localPath turns the file: URL of 0.177 into a path of the system that wrote it.
func localPath(name string) string {
	if !strings.HasPrefix(name, "file://") {
		return name
	}
	u, err := url.Parse(name)
	switch {
	case err != nil:
		return name
	case u.Host != "" && u.Host != "localhost":
		return `\\` + u.Host + strings.ReplaceAll(u.Path, "/", `\`)
	case len(u.Path) > 2 && u.Path[2] == ':':
		return strings.ReplaceAll(u.Path[1:], "/", `\`)
	}
	return u.Path
}
