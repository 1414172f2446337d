// Package jsonl follows a transcript that grows by lines of JSON. It keeps the
// place between runs and turns what cannot be read into gaps, so that an adapter
// only has to understand one record at a time.
package jsonl

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
)

// A Parser understands one agent's records. It is a pointer to a struct whose
// exported fields are saved as JSON between runs: they must stay small, hold no
// content, and be all that the next record depends on. Then the specs are the
// same wherever the file was cut.
type Parser interface {
	// Parse appends the specs of one record. They must not share memory with it.
	// An error turns the record into a gap, unless it is [ErrUnknownType].
	Parse(r Record, specs []capsule.Spec) ([]capsule.Spec, error)
	// Session returns the chain of the specs so far and the folder that it began in.
	// Until the records have told, it returns known as false, with a guess that is
	// used only if the file ends first.
	Session() (id, dir string, known bool)
}

// ErrUnknownType is a parser's answer to a record of a type that it does not know.
// Agents keep adding such types, so the record is passed over. But a file that has
// them and gives no spec is taken for a new layout, not for an empty session.
var ErrUnknownType = errors.New("a record of an unknown type")

// A Record is one line that is not blank.
type Record struct {
	Text []byte // valid only during Parse
	// Number counts records from 1. Unlike a line number or an offset it survives
	// blank lines, other line endings and compression.
	Number int64
	// Offset lets [LineAt] read the record again in a later run.
	Offset int64
}

// ID stands for the record in a key, where the agent gives no id of its own.
func (r Record) ID() string {
	sum := sha256.Sum256(r.Text)
	return strconv.FormatInt(r.Number, 10) + "-" + hex.EncodeToString(sum[:6])
}

// A batch ends at the soft size if no call waits for its result, and at the hard
// size anyway. Sealing the hard size holds the ledger's lock for some 30 ms.
const (
	softBytes, hardBytes = 1 << 20, 2 << 20
	softSpecs, hardSpecs = 400, 600

	bytesPerSpec = 1500 // of transcript, a low guess
)

// place is how far a file was read.
type place struct {
	Version int            `json:"v"`
	Offset  int64          `json:"offset"`
	Check   string         `json:"check"`
	Lines   int64          `json:"lines"`
	Records int64          `json:"records"`
	Time    time.Time      `json:"time,omitzero"` // of the latest spec, for a gap after it
	Parser  jsontext.Value `json:"parser"`
}

// Read implements [agent.Adapter.Read]. Raise version when the parser's saved
// fields change their meaning: files are then read again from the start.
func Read(src agent.Source, state []byte, version int, newParser func() Parser) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		f, err := open(src.Path)
		if err != nil {
			yield(agent.Batch{}, err)
			return
		}
		defer f.close()
		r := reader{file: f, size: src.Size, parser: newParser()}
		if !r.resume(state, version) {
			r.place, r.parser = place{Version: version}, newParser()
		}
		if err := f.start(r.Offset); err != nil {
			yield(agent.Batch{}, err)
			return
		}
		for {
			batch, err := r.batch()
			if !yield(batch, nil) || !batch.More {
				return
			}
			if err != nil {
				yield(agent.Batch{}, fmt.Errorf("%s:%d: %w", src.Path, r.Lines+1, err))
				return
			}
		}
	}
}

type reader struct {
	place
	file   *file
	size   int64
	parser Parser
	// puzzled says that something was passed over without being understood.
	puzzled bool
}

func (r *reader) resume(state []byte, version int) bool {
	return len(state) > 0 && agent.Unmarshal(state, &r.place) == nil && r.Version == version && r.Offset > 0 &&
		r.Check != "" && r.Check == r.file.check(r.Offset) && agent.Unmarshal(r.Parser, r.parser) == nil
}

// batch reads on. Beside an error it returns what came before the error.
func (r *reader) batch() (b agent.Batch, err error) {
	start, open, results := r.Offset, 0, int64(0)
	// Specs are large, and growing their list step by step would be most of our garbage.
	b.Specs = make([]capsule.Spec, 0, min(max(0, r.size-start)/bytesPerSpec, softSpecs+softSpecs/8))
	for b.More = true; b.More; {
		var l line
		if l, err = r.file.next(); err != nil || !l.ended && !whole(l) {
			if err == nil || errors.Is(err, io.EOF) {
				b.More, err = false, nil
			}
			// A record that is still being written is an object that has not ended.
			r.puzzled = r.puzzled || len(l.text) > 0 && (l.text[0] != '{' || firstObject(l.text) > 0)
			break
		}
		before := len(b.Specs)
		b.Specs = r.parse(l, b.Specs)
		open = max(0, open+r.note(b.Specs[before:]))
		// A result may come from a file of its own, and so outweigh its record.
		for i := before; i < len(b.Specs); i++ {
			results += int64(len(b.Specs[i].Result))
		}
		size, count := max(r.Offset-start, results), len(b.Specs)
		full := size >= hardBytes || count >= hardSpecs || open == 0 && (size >= softBytes || count >= softSpecs)
		if _, _, known := r.parser.Session(); full && (known || count >= 20*hardSpecs || size >= 20*hardBytes) {
			break
		}
	}
	b.Session, b.Dir, _ = r.parser.Session()
	r.Check, r.Parser = r.file.check(r.Offset), jsontext.Value(agent.Raw(r.parser))
	b.State, b.Progress, b.Idle = agent.Raw(r.place), r.file.progress(), !r.puzzled
	return b, err
}

// whole reports whether a last line with no newline is finished all the same.
func whole(l line) bool { return len(l.text) > 0 && firstObject(l.text) == len(l.text) }

// firstObject returns the length of the JSON object that text begins with, or 0.
func firstObject(text []byte) int {
	c := Cursor{text: text}
	if c.Kind() != '{' {
		return 0
	}
	return len(c.Value())
}

func (r *reader) parse(l line, specs []capsule.Spec) []capsule.Spec {
	if l.length > 0 {
		specs = r.records(l, specs)
	}
	r.Offset += l.size
	if l.ended {
		r.Lines++
	}
	return specs
}

// records appends the specs of a line that is not blank.
func (r *reader) records(l line, specs []capsule.Spec) []capsule.Spec {
	r.Records++
	parsed, reason := r.record(l, specs)
	if reason == "" {
		return parsed
	}
	// A record counts before its newline is written, so it must also count when
	// the newline never came and something else follows it on its line.
	text, end := l.text, l.start+l.length
	part := func(n int) line {
		p := lineOf(text[:n])
		p.start = end - int64(len(text))
		return p
	}
	for n := firstObject(text); n > 0 && n < len(text); n = firstObject(text) {
		specs = r.orGap(part(n), specs)
		text = trimLeft(text[n:])
		r.Records++
	}
	switch len(text) {
	case len(l.text):
		return append(specs, r.gap(l, reason))
	case 0: // only a byte-order mark followed
		r.Records--
		return specs
	}
	return r.orGap(part(len(text)), specs)
}

func (r *reader) orGap(l line, specs []capsule.Spec) []capsule.Spec {
	parsed, reason := r.record(l, specs)
	if reason != "" {
		return append(specs, r.gap(l, reason))
	}
	return parsed
}

// record appends the specs of one record, or says why it is a gap.
func (r *reader) record(l line, specs []capsule.Spec) (parsed []capsule.Spec, reason string) {
	if reason := l.unreadable(); reason != "" {
		return nil, reason
	}
	parsed, err := r.parser.Parse(Record{l.text, r.Records, r.Offset}, specs)
	switch {
	case errors.Is(err, ErrUnknownType) && string(l.text) != "null":
		r.puzzled = true
		return specs, ""
	case agent.Malformed(err):
		return nil, "not valid JSON"
	case err != nil || string(l.text) == "null": // which decodes into any struct
		return nil, "a record of an unknown shape"
	}
	return parsed, ""
}

// note keeps the time of the latest spec, and returns by how much the specs
// change the number of calls that wait for a result.
func (r *reader) note(specs []capsule.Spec) (waiting int) {
	for i := range specs {
		s := &specs[i]
		if !s.Timestamp.IsZero() {
			r.Time = s.Timestamp
		} else {
			s.Timestamp = r.Time
		}
		switch {
		case s.Kind == capsule.KindResult:
			waiting--
		case s.EffectiveStatus() == capsule.StatusPending:
			waiting++
		}
	}
	return waiting
}

func (r *reader) gap(l line, reason string) capsule.Spec {
	digest := l.digest
	if digest == nil {
		sum := sha256.Sum256(l.text)
		digest = sum[:]
	}
	return agent.Gap{
		File: r.file.os.Name(), Line: r.Lines + 1, Offset: r.Offset + l.start,
		Size: l.length, SHA256: hex.EncodeToString(digest), Reason: reason,
	}.Spec(strconv.FormatInt(r.Records, 10))
}
