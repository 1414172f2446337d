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

const bom = "\xef\xbb\xbf"

// A line is the bytes up to and including a newline, or up to the end.
type line struct {
	text   []byte // without its ending, marks and outer space; valid until the next line
	size   int64  // as stored
	ended  bool   // by a newline
	digest []byte // set in place of text when the line is over MaxLine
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

func (s *scanner) next() (line, error) {
	chunk, err := s.in.ReadSlice('\n')
	l := line{text: chunk, size: int64(len(chunk))}
	if errors.Is(err, bufio.ErrBufferFull) {
		l, err = s.long(chunk)
	}
	if err != nil && (!errors.Is(err, io.EOF) || l.size == 0) {
		return l, err
	}
	l.ended = err == nil
	l.text = Trim(l.text)
	s.offset += l.size
	return l, nil
}

func (s *scanner) long(first []byte) (line, error) {
	limit := int64(MaxLine + 2)
	if s.at != nil {
		limit = holdLimit
	}
	sum := sha256.New()
	l := line{size: int64(len(first))}
	s.buf = append(s.buf[:0], first...)
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var chunk []byte
		chunk, err = s.in.ReadSlice('\n')
		if l.size += int64(len(chunk)); l.size <= limit {
			s.buf = append(s.buf, chunk...)
			continue
		}
		sum.Write(s.buf)
		s.buf = s.buf[:0]
		sum.Write(bytes.TrimSuffix(chunk, []byte("\n")))
	}
	switch {
	case l.size <= limit:
		l.text = s.buf
	case l.size > MaxLine+2:
		l.digest, s.buf = sum.Sum(nil), nil
	default:
		l.text = make([]byte, l.size)
		if _, readErr := s.at.ReadAt(l.text, s.offset); readErr != nil {
			return l, io.ErrUnexpectedEOF
		}
	}
	return l, err
}

// Trim removes byte-order marks and white space from around a JSON text.
func Trim(text []byte) []byte {
	text = bytes.Trim(text, " \t\r\n")
	for bytes.HasPrefix(text, []byte(bom)) {
		text = bytes.TrimLeft(text[len(bom):], " \t\r\n")
	}
	return text
}

// TooDeep reports whether JSON text nests past MaxDepth.
func TooDeep(text []byte) bool {
	if len(text) <= MaxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
