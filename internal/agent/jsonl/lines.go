package jsonl

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
)

// Limits on one line. A line past either becomes a gap.
const (
	MaxLine  = 64 << 20
	MaxDepth = 1000
)

const (
	bom   = "\xef\xbb\xbf"
	space = " \t\r\n"
)

// A line is the bytes up to and including a newline, or up to the end.
type line struct {
	text  []byte // without its ending, marks and outer space; valid until the next line
	size  int64  // as stored
	ended bool   // by a newline
	// start and length place the text in the line, also when it was not held.
	start, length int64
	deep          bool   // nested past MaxDepth
	digest        []byte // set in place of a long text that is past a limit
}

// lineOf returns the line of these stored bytes.
func lineOf(stored []byte) line {
	rest := trimLeft(stored)
	text := bytes.TrimRight(rest, space)
	return line{
		text: text, size: int64(len(stored)), start: int64(len(stored) - len(rest)), length: int64(len(text)),
		deep: TooDeep(text),
	}
}

// unreadable names the limit that the line is past, if any.
func (l line) unreadable() string {
	switch {
	case l.deep:
		return "nested more than 1,000 levels deep"
	case l.digest != nil:
		return "longer than 64 MiB"
	}
	return ""
}

// A scanner splits on 0x0A alone: U+2028 and a lone CR are ordinary text.
type scanner struct {
	in *bufio.Reader
	// at, if the input can be read again, spares holding a long line before its
	// length is known. offset is the place in it of the next line.
	at     io.ReaderAt
	offset int64
	buf    []byte
}

// holdLimit is how much of a line is kept while looking for its end, when it can
// be read again.
const holdLimit = 1 << 20

func (s *scanner) next() (l line, err error) {
	chunk, err := s.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		l, err = s.long(chunk)
	} else {
		l = lineOf(chunk)
	}
	if err != nil && (!errors.Is(err, io.EOF) || l.size == 0) {
		return l, err
	}
	l.ended = err == nil
	s.offset += l.size
	return l, nil
}

// long reads a line that outgrew the reader's buffer.
func (s *scanner) long(first []byte) (line, error) {
	limit := MaxLine
	if s.at != nil {
		limit = holdLimit
	}
	s.buf = append(s.buf[:0], first...)
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(s.buf) <= limit {
		var chunk []byte
		chunk, err = s.in.ReadSlice('\n')
		s.buf = append(s.buf, chunk...)
	}
	if !errors.Is(err, bufio.ErrBufferFull) && len(bytes.TrimRight(s.buf, space)) <= MaxLine {
		return lineOf(s.buf), err
	}

	l, err := s.measure(err)
	if l.deep || l.length > MaxLine || s.at == nil {
		return l, err
	}
	l.text, l.digest = make([]byte, l.length), nil
	if _, readErr := s.at.ReadAt(l.text, s.offset+l.start); readErr != nil {
		return l, io.ErrUnexpectedEOF
	}
	return l, err
}

// measure reads, without holding it, the rest of the line that begins in s.buf.
// err is what the last read returned.
func (s *scanner) measure(err error) (line, error) {
	chunk := trimLeft(s.buf)
	start := int64(len(s.buf) - len(chunk))
	l, sum := line{start: start, size: start}, sha256.New()
	var depth nesting
	for {
		// The digest so far is the text's, unless more than space follows.
		text := bytes.TrimRight(chunk, space)
		if len(text) > 0 {
			sum.Write(text)
			l.digest, l.length = sum.Sum(l.digest[:0]), l.size+int64(len(text))-start
			l.deep = l.deep || depth.exceeded(chunk)
		}
		sum.Write(chunk[len(text):])
		if l.size += int64(len(chunk)); !errors.Is(err, bufio.ErrBufferFull) {
			return l, err
		}
		chunk, err = s.in.ReadSlice('\n')
	}
}

// Trim removes byte-order marks and white space from around a JSON text.
func Trim(text []byte) []byte { return bytes.TrimRight(trimLeft(text), space) }

func trimLeft(text []byte) []byte {
	text = bytes.TrimLeft(text, space)
	for bytes.HasPrefix(text, []byte(bom)) {
		text = bytes.TrimLeft(text[len(bom):], space)
	}
	return text
}

// TooDeep reports whether JSON text nests past MaxDepth.
func TooDeep(text []byte) bool {
	if len(text) <= MaxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		return false
	}
	return new(nesting).exceeded(text)
}

// nesting follows the depth of JSON text that arrives in pieces.
type nesting struct {
	depth             int
	inString, escaped bool
}

// exceeded takes the next piece, and reports whether it goes past MaxDepth.
func (n *nesting) exceeded(piece []byte) bool {
	for i := 0; i < len(piece); i++ {
		if n.inString && !n.escaped {
			if i = plainEnd(piece, i); i == len(piece) {
				break
			}
		}
		switch c := piece[i]; {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.inString = !n.inString
		case n.inString:
			n.escaped = c == '\\'
		case c == '{' || c == '[':
			if n.depth++; n.depth > MaxDepth {
				return true
			}
		case c == '}' || c == ']':
			n.depth--
		}
	}
	return false
}
