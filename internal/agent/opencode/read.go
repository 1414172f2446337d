package opencode

import (
	"cmp"
	"iter"
	"slices"

	"github.com/purser-project/purser/internal/agent"
)

const stateVersion = 1

// A page ends at either size.
const pageMessages, pageBytes = 100, 2 << 20

// A mark is a message's place in its session.
type mark struct {
	Time int64  `json:"time,omitzero"`
	ID   string `json:"id,omitzero"`
}

func (m mark) before(other mark) bool {
	return cmp.Or(cmp.Compare(m.Time, other.Time), cmp.Compare(m.ID, other.ID)) < 0
}

// A cursor is the saved state: up to here, messages can no longer change.
type cursor struct {
	Version int  `json:"v"`
	At      mark `json:"at,omitzero"`
	// Count is how many messages lie behind it. If that changes, as after an undo or
	// a clock that was set back, the session is read again.
	Count int `json:"count,omitzero"`
}

// A row is a message or a part, as it is stored.
type row struct {
	id, file string
	data     []byte
}

type storedMessage struct {
	row
	at    mark
	parts []row
}

func (m *storedMessage) size() int {
	size := len(m.data)
	for _, p := range m.parts {
		size += len(p.data)
	}
	return size
}

type session struct {
	ID        string `json:"id"`
	ParentID  string `json:"parentID"`
	Directory string `json:"directory"`
	Version   string `json:"version"`
}

// A page is a stretch of a session's messages.
type page struct {
	session
	top      string // the session whose chain it belongs to
	topDir   string
	spawn    string // the key of the call that started a sub-agent, on its first page
	from     cursor
	messages []storedMessage
	// last is the session's newest message, and lastReply the model's newest.
	last, lastReply mark
}

// A store gives the page after a cursor, or the first page if the cursor no longer fits.
type store interface {
	page(from cursor) (page, error)
}

// Read implements [agent.Adapter].
func (a Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		if isSessionFile(src.Path) {
			read(tree(src.Path), src.Size, state, yield)
			return
		}
		sources := []agent.Source{src}
		if src.Part == "" { // a whole database, which no one state describes
			var err error
			if sources, err = a.Split(src, ""); err != nil {
				yield(agent.Batch{}, err)
			}
			state = nil
		}
		for _, s := range sources {
			if !read(database{s.Path, sessionOf(s.Part)}, s.Size, state, yield) {
				return
			}
		}
	}
}

func read(s store, size int64, state []byte, yield func(agent.Batch, error) bool) bool {
	var saved cursor
	if agent.Unmarshal(state, &saved) != nil || saved.Version != stateVersion {
		saved = cursor{}
	}
	for next, more := saved, true; more; {
		p, err := s.page(next)
		if err != nil {
			yield(agent.Batch{}, err)
			return false
		}
		if p.from != next {
			saved, next = p.from, p.from
		}
		b := agent.Batch{Session: p.top, Dir: p.topDir, Idle: true}
		for i := range p.messages {
			m := p.decode(&p.messages[i])
			b.Specs, b.Idle = m.specs(b.Specs), b.Idle && m.at == p.last && len(m.parts) == 0 // parts follow their message
			// The newest message is always read again: a fork writes it before its parts.
			keep := saved == next && m.over && m.at.before(p.last)
			if next.At, next.Count = m.at, next.Count+1; keep {
				saved = next
			}
		}
		if p.spawn != "" && len(b.Specs) > 0 {
			b.Specs[0].ParentKey = p.spawn
		}
		if more = len(p.messages) > 0 && next.At.before(p.last); !more {
			b.Progress = size
		}
		b.More, b.State = more, agent.Raw(cursor{stateVersion, saved.At, saved.Count})
		if !yield(b, nil) {
			return false
		}
	}
	return true
}

// topOf follows a session's parents. One that is gone still names the chain.
func topOf(s session, find func(id string) (session, bool)) session {
	for seen := []string{s.ID}; s.ParentID != "" && !slices.Contains(seen, s.ParentID); seen = append(seen, s.ID) {
		parent, found := find(s.ParentID)
		if !found {
			return session{ID: s.ParentID, Directory: s.Directory}
		}
		s = parent
	}
	return s
}
