package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/ledger/format"
)

// The lines of a jsonl export that are no capsules have one member, so named.
const (
	manifestLine = "purser_manifest"
	proofLine    = "purser_proof"
	endLine      = "purser_end"
)

// openText opens one file of JSON.
func (f *File) openText(r io.ReaderAt, name string) error {
	begin := func() *decoder { return newDecoder(io.NewSectionReader(r, 0, math.MaxInt64)) }
	bare := func(layout string, read func(*decoder, func(Item) error) error) error {
		f.Format = layout
		f.Chains = []Chain{{Agent: "file", Session: name, Read: func(fn func(Item) error) error {
			return begin().whole(func(d *decoder) error { return read(d, fn) })
		}}}
		return nil
	}
	probe := begin()
	switch probe.PeekKind() {
	case '[':
		return bare("cps", (*decoder).flatArray)
	case '{':
	default:
		return fmt.Errorf("%w; of purser's, csv and markdown are not signed", errForeign)
	}
	var telling string
	enough := errors.New("enough")
	err := probe.members(func(name string) error {
		if name == manifestLine || name == "capsules" || name == "signature" || name == "capsule_id" {
			telling = name
			return enough
		}
		return probe.SkipValue()
	})
	switch {
	case telling == manifestLine:
		return f.openLines(&lines{decoder: begin()})
	case telling == "capsules":
		return bare("bundle", (*decoder).chainFile)
	case telling == "capsule_id":
		return ErrActions
	case telling == "signature":
		return bare("jsonl", (*decoder).flatLines)
	case err != nil:
		return probe.explain(err)
	}
	return errForeign
}

// flatLines reads capsules that follow each other with nothing around them.
func (d *decoder) flatLines(fn func(Item) error) error {
	for {
		d.left = maxValue
		value, err := d.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = d.flat(value, fn)
		}
		if err != nil {
			return err
		}
	}
}

// lines reads a jsonl export from start to end.
type lines struct {
	*decoder
}

// next reads up to the value of the next line's first member, and returns its name.
// It leaves a capsule's line unread, and returns "".
func (l *lines) next() (string, error) {
	l.left = maxValue
	if l.PeekKind() != '{' {
		return "", l.expect('{')
	}
	// A peek leaves the decoder's buffer at the value, and the source has what follows that.
	const room = 256
	buffered := l.UnreadBuffer()
	more, _ := l.source.Peek(room) // less at the end, which reading then reports
	ahead := jsontext.NewDecoder(io.MultiReader(bytes.NewReader(buffered), bytes.NewReader(more)))
	_, _ = ahead.ReadToken() // the brace
	token, err := ahead.ReadToken()
	if errors.Is(err, io.ErrUnexpectedEOF) && len(more) < room {
		return "", errCut
	} else if token.Kind() != '"' {
		return "", nil
	}
	name := token.String()
	if name != manifestLine && name != proofLine && name != endLine {
		return "", nil
	}
	return name, errors.Join(l.expect('{'), l.expect('"'))
}

func (f *File) openLines(l *lines) (err error) {
	name, err := l.next()
	if err == nil && name != manifestLine {
		return errForeign
	}
	if err == nil {
		f.Manifest, err = l.manifest()
	}
	if err == nil {
		err = l.expect('}')
	}
	if err == nil {
		name, err = l.next()
	}
	if err != nil {
		return l.explain(err)
	}
	prove := func() (proof format.Proof, err error) {
		if name != proofLine {
			return proof, errors.New("it lacks the proof of a chain that its manifest lists")
		}
		if err = l.decode(&proof); err == nil {
			err = l.expect('}')
		}
		return proof, l.explain(err)
	}
	f.Format = "jsonl"
	for i, listed := range f.Manifest.Chains {
		f.Chains = append(f.Chains, Chain{listed.Agent, listed.Session, prove, func(fn func(Item) error) (err error) {
			if name, err = l.capsules(fn); err == nil && i == len(f.Manifest.Chains)-1 {
				err = l.finish(name)
			}
			return l.explain(err)
		}})
	}
	return nil
}

// capsules reads up to the next line that is none, and returns its name.
func (l *lines) capsules(fn func(Item) error) (string, error) {
	for {
		name, err := l.next()
		if err != nil || name != "" {
			return name, err
		}
		value, err := l.ReadValue()
		if err == nil {
			err = l.flat(value, fn)
		}
		if err != nil {
			return "", err
		}
	}
}

func (l *lines) finish(name string) error {
	if name != endLine {
		return errors.New("it has a chain that its manifest does not list")
	}
	if err := l.SkipValue(); err != nil {
		return err
	}
	if err := l.expect('}'); err != nil {
		return err
	}
	return l.end()
}
