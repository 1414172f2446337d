package opencode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// maxFile is the largest message or part that is read from the tree.
const maxFile = 64 << 20

// A tree is the file of one session in the layout before the database:
//
//	storage/session/PROJECT/SESSION.json
//	storage/message/SESSION/MESSAGE.json
//	storage/part/MESSAGE/PART.json
type tree string

func (t tree) id() string { return strings.TrimSuffix(filepath.Base(string(t)), ".json") }

func (t tree) dir(kind, id string) string {
	return filepath.Join(filepath.Dir(filepath.Dir(filepath.Dir(string(t)))), kind, id)
}

// find reads a session of the same project. One whose file is broken still has its messages.
func (t tree) find(id string) (s session, found bool) {
	if filepath.Base(id) != id {
		return s, false
	}
	r, err := load(filepath.Dir(string(t)), id)
	_ = jsonl.Decode(r.data, &s)
	s.ID = id
	return s, err == nil
}

// list returns the ids in a folder, which sort by age.
func list(dir string) (ids []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !entry.IsDir() {
			ids = append(ids, id)
		}
	}
	if slices.Sort(ids); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return ids, err
}

func load(dir, id string) (r row, err error) {
	r = row{id: id, file: filepath.Join(dir, id+".json")}
	info, err := os.Stat(r.file)
	if err != nil {
		return r, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return r, fmt.Errorf("%s is not a regular file of at most 64 MiB", r.file)
	}
	r.data, err = os.ReadFile(r.file)
	return r, err
}

func (t tree) parts(message string) (parts []row, err error) {
	dir := t.dir("part", message)
	ids, err := list(dir)
	for _, id := range ids {
		r, err := load(dir, id)
		if err != nil {
			return nil, err
		}
		parts = append(parts, r)
	}
	return parts, err
}

func (t tree) split(file agent.Source, only string) []agent.Source {
	s, _ := t.find(t.id())
	top := topOf(s, t.find).ID
	if only != "" && top != only {
		return nil
	}
	if info, err := os.Stat(filepath.Join(filepath.Dir(file.Path), top+".json")); err == nil && top != s.ID {
		file.Modified = info.ModTime().Add(1) // so that it follows the call that started it
		file.Created = file.Modified
	}
	ids, _ := list(t.dir("message", s.ID)) // reading reports the error
	stamp := []string{file.Stamp, fmt.Sprint(len(ids))}
	cover := func(dir, id string) {
		if info, err := os.Stat(filepath.Join(dir, id+".json")); err == nil {
			stamp = append(stamp, fmt.Sprint(id, info.Size(), info.ModTime().UnixNano()))
		}
	}
	for _, id := range ids[max(0, len(ids)-3):] {
		cover(t.dir("message", s.ID), id)
		parts, _ := list(t.dir("part", id))
		for _, part := range parts {
			cover(t.dir("part", id), part)
		}
	}
	file.Stamp = agent.Digest(stamp...)
	return []agent.Source{file}
}

func (t tree) page(from cursor) (p page, err error) {
	p.session, _ = t.find(t.id())
	top, dir := topOf(p.session, t.find), t.dir("message", p.ID)
	p.top, p.topDir = top.ID, top.Directory
	ids, err := list(dir)
	if err != nil || len(ids) == 0 {
		return p, err
	}
	if from.Count > 0 && from.Count <= len(ids) && ids[from.Count-1] == from.At.ID {
		p.from = from
	}
	p.last = mark{ID: ids[len(ids)-1]}
	for _, id := range slices.Backward(ids) {
		if r, _ := load(dir, id); isReply(r.data) {
			p.lastReply = mark{ID: id}
			break
		}
	}
	for size, rest := 0, ids[p.from.Count:]; len(rest) > 0 && len(p.messages) < pageMessages && size < pageBytes; rest = rest[1:] {
		m := storedMessage{at: mark{ID: rest[0]}}
		if m.row, err = load(dir, rest[0]); err != nil {
			return p, err
		}
		if m.parts, err = t.parts(m.id); err != nil {
			return p, err
		}
		p.messages, size = append(p.messages, m), size+m.size()
	}
	if p.ParentID != "" && p.from.Count == 0 {
		p.spawn = t.spawn(p.session)
	}
	return p, nil
}

// spawn returns the key of the call that started a sub-agent, if it can be read.
func (t tree) spawn(child session) string {
	if filepath.Base(child.ParentID) != child.ParentID {
		return ""
	}
	ids, _ := list(t.dir("message", child.ParentID))
	for _, id := range ids {
		parts, _ := t.parts(id)
		for _, r := range parts {
			if key := spawnKey(r, child.ID); key != "" {
				return key
			}
		}
	}
	return ""
}
