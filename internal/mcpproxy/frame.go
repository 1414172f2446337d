package mcpproxy

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

// MaxMessage is the most bytes in a message or a batch, in either direction.
const MaxMessage = 32 << 20

// A frame gathers one message. Past MaxMessage it keeps only a digest and an outline,
// from which whoever waits for the message can be told.
type frame struct {
	text    []byte
	size    int64
	digest  hash.Hash // nil within the limit
	outline outline
}

func (f *frame) tooLarge() bool { return f.digest != nil }

func (f *frame) Write(p []byte) (int, error) {
	if f.size += int64(len(p)); f.size <= MaxMessage {
		f.text = append(f.text, p...)
		return len(p), nil
	}
	if f.digest == nil {
		f.digest = sha256.New()
		f.skim(f.text)
		f.text = nil
	}
	f.skim(p)
	return len(p), nil
}

func (f *frame) skim(p []byte) {
	f.digest.Write(p)
	f.outline.add(p)
}

// An outline is a message with what is nested in it emptied and its long strings cut.
// The id may stand anywhere: the TypeScript SDK writes it last.
type outline struct {
	text            []byte
	depth, kept     int
	quoted, escaped bool
	start, length   int // of the current string
}

const (
	maxOutline       = 1 << 20
	maxOutlineString = 1 << 10
)

func (o *outline) add(p []byte) {
	for _, c := range p {
		keep := o.depth <= o.kept
		switch {
		case o.quoted:
			o.quoted, o.escaped = o.escaped || c != '"', !o.escaped && c == '\\'
			if o.length++; keep && o.quoted && o.length > maxOutlineString {
				o.text, keep = o.text[:min(o.start, len(o.text))], false
			}
		case c == '"':
			o.quoted, o.start, o.length = true, len(o.text)+1, 0
		case c == '{' || c == '[':
			if o.depth++; o.kept == 0 {
				if o.kept = 1; c == '[' {
					o.kept = 2
				}
			}
		case c == '}' || c == ']':
			o.depth--
			keep = o.depth <= o.kept
		case c <= ' ':
			keep = false
		}
		if keep && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

// copyLine copies up to the next line feed, and drops that. At the end of the input it
// returns io.EOF, after copying any last, unfinished line.
func copyLine(f *frame, r *bufio.Reader) error {
	for {
		part, err := r.ReadSlice('\n')
		_, _ = f.Write(bytes.TrimSuffix(part, []byte("\n")))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// eachLine reads the stdio transport to its end.
func eachLine(r io.Reader, handle func(*frame)) error {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		var f frame
		err := copyLine(&f, lines)
		if f.size > 0 {
			handle(&f)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
