package record

import (
	"cmp"
	"context"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/ledger"
)

// A position says how far a source is sealed. It is stored with the capsules before
// it, and with no condition: if a slower reader sets it back, the keys keep what is
// read again from being sealed again.
type position struct {
	stamp string // of the source, once it was read to its end
	state []byte // the adapter's
	// The keys of calls that have no result yet, and name a .env file or were excluded.
	dotenv, left []string
}

// leftMark tells the two lists apart where they are stored.
const leftMark = "\x00left:"

const positionPrefix = "position/local/"

func positionName(s *Source) string {
	return positionPrefix + s.Adapter.Info().Name + "/" + s.Path + "\x00" + s.Part
}

func (p *position) encode() (data []byte) {
	fields := append([]string{p.stamp, string(p.state)}, p.dotenv...)
	for _, key := range p.left {
		fields = append(fields, leftMark+key)
	}
	for _, field := range fields {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	return data
}

// decodePosition reads anything that it does not understand as the start.
func decodePosition(data []byte) (p position) {
	for i := 0; len(data) > 0; i++ {
		n, size := binary.Uvarint(data)
		if size <= 0 || n > uint64(len(data)-size) {
			return position{}
		}
		switch field := data[size : size+int(n)]; i {
		case 0:
			p.stamp = string(field)
		case 1:
			p.state = field
		default:
			if key, ok := strings.CutPrefix(string(field), leftMark); ok {
				p.left = append(p.left, key)
			} else {
				p.dotenv = append(p.dotenv, key)
			}
		}
		data = data[size+int(n):]
	}
	return p
}

// A task is a source that has changed since its position.
type task struct {
	Source
	name string
	rank time.Time
	position
}

// changed returns the sources that need reading.
func changed(ctx context.Context, sink Sink, sources []Source) ([]task, error) {
	names := make([]string, len(sources))
	for i := range sources {
		names[i] = positionName(&sources[i])
	}
	stored, err := sink.Values(ctx, positionPrefix, names)
	if err != nil {
		return nil, err
	}
	var tasks []task
	for i, source := range sources {
		if at := decodePosition(stored[i]); at.stamp != source.Stamp || at.stamp == "" {
			tasks = append(tasks, task{Source: source, name: names[i], position: at})
		}
	}
	return tasks, nil
}

// order puts the oldest source first, so that history which a fork copied is sealed in
// its parent. A file in a folder that is named after a transcript follows that transcript.
func order(tasks []task) {
	stems := make(map[string]time.Time, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		t.rank = t.began()
		stems[strings.TrimSuffix(t.Path, filepath.Ext(t.Path))] = t.rank
	}
	for i := range tasks {
		t := &tasks[i]
		for dir, up := filepath.Dir(t.Path), 0; up < 4; dir, up = filepath.Dir(dir), up+1 {
			if began, ok := stems[dir]; ok {
				t.rank = began
			}
		}
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Or(a.rank.Compare(b.rank), strings.Compare(a.name, b.name)) })
}

// began is the best guess at when a source was begun, since a parent may go on after its
// fork. A copy of a file is born anew, but often keeps the time of its last change.
func (t *task) began() time.Time {
	created := t.Created
	if created.IsZero() && t.Part == "" {
		created = born(t.Path)
	}
	if created.IsZero() || created.After(t.Modified) {
		return t.Modified
	}
	return created
}

func (t *task) swap() []ledger.Swap {
	return []ledger.Swap{{Name: t.name, Version: ledger.AnyVersion, Value: t.encode()}}
}
