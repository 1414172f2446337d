package cline

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// maxFile is the size of the largest file that is read. Cline holds a file in one
// JavaScript string, which cannot be longer.
const maxFile = 512 << 20

// A document is as much of a file as can be read: a list of messages, bare or
// wrapped in a session's object.
type document struct {
	header  header
	wrapped bool
	listed  bool // the list was reached
	items   []span
	// rest is what follows a fault. A file that merely ends early is unfinished instead.
	rest       span
	unfinished bool
}

type span struct {
	offset int64
	text   []byte
}

// header is what a session's file says besides its messages.
type header struct {
	Version jsonl.Count
	Agent   string
	Session string
	Origin  struct {
		Source   string `json:"source"`
		Version  string `json:"version"`
		Subagent string `json:"subagent"`
	}
}

// load reads a file, and tries again if Cline is just writing it.
func load(path string) (*document, error) {
	const tries, pause = 4, 15 * time.Millisecond
	for try, size := 1, -1; ; try++ {
		data, err := readFile(path)
		if err != nil {
			return nil, err
		}
		doc := split(data)
		if !doc.unfinished || len(data) == size || try == tries {
			doc.unfinished = doc.unfinished && len(data) > 0
			return doc, nil
		}
		size = len(data)
		time.Sleep(pause)
	}
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s has over %d MiB, which is more than purser reads", path, maxFile>>20)
	}
	return os.ReadFile(path)
}

// sniff reads how a file begins.
func sniff(path string) *document {
	f, err := os.Open(path)
	if err != nil {
		return &document{}
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 4<<10)) // what was read will do
	return split(start)
}

func split(data []byte) *document {
	doc, text := &document{}, bytes.TrimLeft(data, "\ufeff")
	s := scanner{doc: doc, data: data, base: int64(len(data) - len(text)),
		dec: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))}
	err := s.top()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		doc.unfinished = true
	} else {
		doc.rest = span{s.offset(), bytes.TrimSpace(data[s.offset():])}
	}
	return doc
}

type scanner struct {
	doc  *document
	dec  *jsontext.Decoder
	data []byte
	base int64 // the length of a byte-order mark
}

func (s *scanner) offset() int64 { return s.base + s.dec.InputOffset() }

func (s *scanner) top() error {
	switch s.dec.PeekKind() {
	case '[':
		return s.list()
	case '{':
		s.doc.wrapped = true
		return s.object()
	case 0:
		_, err := s.dec.ReadToken()
		return err
	}
	return errors.New("neither a list nor an object")
}

// within calls each until the list or object that comes next has ended.
func (s *scanner) within(end jsontext.Kind, each func() error) error {
	_, err := s.dec.ReadToken()
	for err == nil && s.dec.PeekKind() != end {
		err = each()
	}
	if err == nil {
		_, err = s.dec.ReadToken()
	}
	return err
}

func (s *scanner) list() error {
	s.doc.listed = true
	return s.within(']', func() error {
		value, err := s.dec.ReadValue()
		if err == nil {
			start := s.offset() - int64(len(value))
			s.doc.items = append(s.doc.items, span{start, s.data[start:s.offset()]})
		}
		return err
	})
}

func (s *scanner) object() error {
	h := &s.doc.header
	return s.within('}', func() error {
		token, err := s.dec.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		if key == "messages" && s.dec.PeekKind() == '[' {
			return s.list()
		}
		value, err := s.dec.ReadValue()
		switch {
		case err != nil:
		case key == "version":
			_ = agent.Unmarshal(value, &h.Version) // a Count takes any value
		case key == "agent":
			h.Agent = jsonl.String(value)
		case key == "sessionId":
			h.Session = jsonl.String(value)
		case key == "origin":
			_ = jsonl.Decode(value, &h.Origin) // provenance is optional
		}
		return err
	})
}

// position is the state of a source. Cline edits and removes messages, so an offset
// would mean nothing: it counts specs, and holds a digest of their keys.
type position struct {
	Specs int    `json:"specs"`
	Keys  string `json:"keys"`
}

// unseen drops the specs that the last reading gave, if the file still begins with
// them. Otherwise all are given again, and their keys keep them from doubling.
func unseen(specs []capsule.Spec, state []byte) (fresh []capsule.Spec, next []byte) {
	var last position
	_ = agent.Unmarshal(state, &last) // a state that cannot be used matches nothing
	fresh, h := specs, sha256.New()
	digest := func() string { return hex.EncodeToString(h.Sum(nil)[:16]) }
	for i := range specs {
		fmt.Fprintf(h, "%s %q\n", specs[i].Kind, specs[i].Key)
		if i+1 == last.Specs && digest() == last.Keys {
			fresh = specs[i+1:]
		}
	}
	return fresh, agent.Raw(position{len(specs), digest()})
}
