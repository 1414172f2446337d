package opencode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/livedb"
)

// The database also holds the user's credentials, in tables that no query here names.

const sessionColumns = "SELECT id, parent_id, directory, version, time_updated, time_created FROM session"

func sessionIn(r livedb.Row) session {
	return session{ID: r.Text(0), ParentID: r.Text(1), Directory: r.Text(2), Version: r.Text(3)}
}

// sessionOf returns the session of a source's Part, which is ID, or TOP/ID for a sub-agent.
func sessionOf(part string) string { return part[strings.LastIndexByte(part, '/')+1:] }

// A stamp covers a session's newest messages, since only those change.
const stampQuery = `SELECT m.id || ':' || m.time_updated || ':' ||
	(SELECT count(*) || ':' || total(time_updated) FROM part WHERE message_id = m.id)
	FROM message m WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 8`

func splitDatabase(file agent.Source, only string) (sources []agent.Source, err error) {
	query, args := sessionColumns+" ORDER BY time_created, id", []any{}
	if only != "" {
		query, args = `WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT s.id FROM session s JOIN family ON s.parent_id = family.id) `+
			sessionColumns+" WHERE id IN family", []any{only}
	}
	err = livedb.Read(file.Path, func(v *livedb.View) error {
		if ok, err := v.Has("session", "message", "part"); !ok {
			if file.Size == 0 {
				return err
			}
			return cmp.Or(err, errors.New("it lacks the tables session, message and part; a newer purser may know its format"))
		}
		var sessions []session
		byID, updated, created := map[string]session{}, map[string]int64{}, map[string]int64{}
		err := v.Query(query, func(r livedb.Row) error {
			s := sessionIn(r)
			sessions, byID[s.ID], updated[s.ID], created[s.ID] = append(sessions, s), s, r.Int(4), r.Int(5)
			return nil
		}, args...)
		for _, s := range sessions {
			// With its parent's time and a longer name, a sub-agent is read after the call that started it.
			top := topOf(s, func(id string) (session, bool) { s, ok := byID[id]; return s, ok }).ID
			src := agent.Source{Path: file.Path, Part: s.ID, Modified: time.UnixMilli(cmp.Or(updated[top], updated[s.ID]))}
			src.Created = time.UnixMilli(cmp.Or(created[top], created[s.ID]))
			if top != s.ID {
				src.Part = top + "/" + s.ID
			}
			stamp := []string{fmt.Sprint(updated[s.ID])}
			err = cmp.Or(err, v.Query(stampQuery, func(r livedb.Row) error { stamp = append(stamp, r.Text(0)); return nil }, s.ID))
			if src.Stamp = agent.Digest(stamp...); len(stamp) > 2 { // a lone message may not have its parts yet
				src.Size = file.Size / int64(len(sessions))
			}
			sources = append(sources, src)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sources, nil
}

// A database is one session's part of a database.
type database struct{ path, session string }

func (d database) page(from cursor) (p page, err error) {
	err = livedb.Read(d.path, func(v *livedb.View) error {
		var failed error
		find := func(id string) (s session, found bool) {
			failed = cmp.Or(failed, v.Query(sessionColumns+" WHERE id = ?", func(r livedb.Row) error { s, found = sessionIn(r), true; return nil }, id))
			return s, found
		}
		p.session, _ = find(d.session)
		top := topOf(p.session, find)
		p.top, p.topDir = top.ID, top.Directory
		if err := cmp.Or(failed, d.bounds(v, &p, from), d.messages(v, &p)); err != nil {
			return err
		}
		switch {
		case p.last == mark{}:
			return d.elsewhere(v)
		case p.ParentID == "" || p.from.Count > 0:
			return nil
		}
		return v.Query("SELECT id, data FROM part WHERE session_id = ? AND instr(data, ?) ORDER BY id", func(r livedb.Row) error {
			if p.spawn = spawnKey(row{id: r.Text(0), data: r.Bytes(1)}, p.ID); p.spawn != "" {
				return livedb.Stop
			}
			return nil
		}, p.ParentID, p.ID)
	})
	return p, err
}

// bounds finds where the page begins and where the session ends.
func (d database) bounds(v *livedb.View, p *page, from cursor) error {
	err := v.Query("SELECT count(*) FROM message WHERE session_id = ? AND (time_created, id) <= (?, ?)", func(r livedb.Row) error {
		if r.Int(0) == int64(from.Count) {
			p.from = from
		}
		return nil
	}, d.session, from.At.Time, from.At.ID)
	return cmp.Or(err, v.Query("SELECT time_created, id, data FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC", func(r livedb.Row) error {
		at := mark{r.Int(0), r.Text(1)}
		if p.last = cmp.Or(p.last, at); isReply(r.Bytes(2)) {
			p.lastReply = at
			return livedb.Stop
		}
		return nil
	}, d.session))
}

func (d database) messages(v *livedb.View, p *page) error {
	const query = "SELECT time_created, id, data FROM message WHERE session_id = ? AND (time_created, id) > (?, ?) ORDER BY time_created, id"
	size, previous := 0, p.from.At
	return v.Query(query, func(r livedb.Row) error {
		m := storedMessage{row: row{r.Text(1), d.path, r.Bytes(2)}, at: mark{r.Int(0), r.Text(1)}}
		if !previous.before(m.at) { // or the pages would never end
			return fmt.Errorf("the message %q has a time that is not a whole number", m.id)
		}
		err := v.Query("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", func(r livedb.Row) error {
			m.parts = append(m.parts, row{r.Text(0), d.path, r.Bytes(1)})
			return nil
		}, m.id)
		p.messages, size, previous = append(p.messages, m), size+m.size(), m.at
		if err == nil && (len(p.messages) >= pageMessages || size >= pageBytes) {
			return livedb.Stop
		}
		return err
	}, d.session, p.from.At.Time, p.from.At.ID)
}

// elsewhere reports a session that is kept only in the table session_message, which
// 1.19.5 creates but puts no conversation in.
func (d database) elsewhere(v *livedb.View) error {
	if ok, err := v.Has("session_message"); !ok {
		return err
	}
	return v.Query("SELECT 1 FROM session_message WHERE session_id = ? AND type = 'assistant'", func(livedb.Row) error {
		return fmt.Errorf("the session %s is in the table session_message, which purser cannot read; a newer purser may", d.session)
	}, d.session)
}
