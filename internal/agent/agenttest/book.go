// Package agenttest holds what the tests of every adapter share. A [Book] reads
// sources and counts as a ledger does, and fails the test where an adapter breaks
// the contract of package agent.
//
//	book := agenttest.Record(t, adapter, agenttest.Write(t, "s.jsonl", line1, line2))
//	book.Want(agenttest.Totals{Calls: 1, NoResult: 1})
package agenttest

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
)

// An Entry is a spec that a ledger would seal.
type Entry struct {
	capsule.Spec
	Session string
	// Copy says that another session had the same GlobalID first.
	Copy bool
}

// A Book is a ledger in memory, for one adapter.
type Book struct {
	Entries []Entry
	// Dirs has the folder of each session that has entries.
	Dirs map[string]string

	t       testing.TB
	adapter agent.Adapter
	states  map[[2]string][]byte
	sealed  map[sealKey]bool
	owners  map[string]string // the first session of each GlobalID
}

// A call and its result share a key, and are sealed once each.
type sealKey struct {
	session, key string
	result       bool
}

// New returns an empty book.
func New(t testing.TB, a agent.Adapter) *Book {
	return &Book{
		Dirs: map[string]string{}, t: t, adapter: a,
		states: map[[2]string][]byte{}, sealed: map[sealKey]bool{}, owners: map[string]string{},
	}
}

// Record returns a new book that has read the files and folders.
func Record(t testing.TB, a agent.Adapter, paths ...string) *Book {
	t.Helper()
	return New(t, a).Record(paths...)
}

// Record reads what is new in the files, and in the transcripts under the folders.
func (b *Book) Record(paths ...string) *Book {
	b.t.Helper()
	for _, root := range paths {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !b.adapter.Matches(path) {
				return err
			}
			return b.Read(Source(b.t, path))
		})
		if err != nil {
			b.t.Fatal(err)
		}
	}
	return b
}

// Read reads one source to its end, from where this book last left it.
func (b *Book) Read(src agent.Source) error {
	b.t.Helper()
	id := [2]string{src.Path, src.Part}
	for batch, err := range b.adapter.Read(src, b.states[id]) {
		if err != nil {
			return err
		}
		b.add(batch)
		b.states[id] = batch.State
	}
	return nil
}

// State returns the saved state of a file.
func (b *Book) State(path string) []byte { return b.states[[2]string{path}] }

// Forget drops the saved states, so that every source is read again from its start.
func (b *Book) Forget() *Book {
	clear(b.states)
	return b
}

func (b *Book) add(batch agent.Batch) {
	b.t.Helper()
	if len(batch.Specs) == 0 {
		return
	}
	if batch.Session == "" {
		b.t.Errorf("a batch of %d specs has no session", len(batch.Specs))
	}
	b.Dirs[batch.Session] = cmp.Or(b.Dirs[batch.Session], batch.Dir)
	for _, s := range batch.Specs {
		if err := breach(&s); err != nil {
			b.t.Errorf("%s %q: %v", s.EffectiveKind(), s.Key, err)
		}
		key := sealKey{batch.Session, s.Key, s.Kind == capsule.KindResult}
		if b.sealed[key] {
			continue
		}
		b.sealed[key] = true
		owner := batch.Session
		if s.GlobalID != "" {
			owner = cmp.Or(b.owners[s.GlobalID], owner)
			b.owners[s.GlobalID] = owner
		}
		b.Entries = append(b.Entries, Entry{s, batch.Session, owner != batch.Session})
	}
}

// Of returns the entries of one kind, without copies.
func (b *Book) Of(kind capsule.Kind) []Entry {
	var entries []Entry
	for _, e := range b.Entries {
		if e.EffectiveKind() == kind && !e.Copy {
			entries = append(entries, e)
		}
	}
	return entries
}

// Texts returns the text of each prompt, reply or thought, or the summary of each
// entry of another kind, without copies.
func (b *Book) Texts(kind capsule.Kind) []string {
	var texts []string
	for _, e := range b.Of(kind) {
		switch kind {
		case capsule.KindPrompt:
			texts = append(texts, e.Prompt)
		case capsule.KindReply:
			texts = append(texts, e.Response)
		case capsule.KindThinking:
			texts = append(texts, e.Thinking)
		default:
			texts = append(texts, e.Summary)
		}
	}
	return texts
}

// Source describes a file.
func Source(t testing.TB, path string) agent.Source {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return agent.Source{Path: path, Size: info.Size(), Modified: info.ModTime()}
}

// Write makes a file of lines and returns its path. A relative name, which may
// have folders in it, goes into a new temporary folder.
func Write(t testing.TB, name string, lines ...string) string {
	t.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(t.TempDir(), name)
	}
	write(t, name, os.O_TRUNC, []byte(strings.Join(lines, "\n")+"\n"))
	return name
}

// Append adds text to a file, with no newline of its own.
func Append(t testing.TB, path, text string) {
	t.Helper()
	write(t, path, os.O_APPEND, []byte(text))
}

func write(t testing.TB, path string, flag int, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	_, err = f.Write(content)
	if err = cmp.Or(err, f.Close()); err != nil {
		t.Fatal(err)
	}
}
