package jsonl

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A file is an open transcript, plain or compressed with Zstandard.
type file struct {
	scanner
	os   *os.File
	zstd *zstd.Decoder
}

func open(path string) (*file, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &file{os: f}, nil
}

func (f *file) compressed() bool { return strings.HasSuffix(f.os.Name(), ".zst") }

// start makes the scanner begin at offset, which must be 0 for a compressed file.
func (f *file) start(offset int64) (err error) {
	if f.compressed() {
		f.zstd, err = zstd.NewReader(f.os, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		f.scanner = scanner{in: buffered(f.zstd)}
		return err
	}
	_, err = f.os.Seek(offset, io.SeekStart)
	f.scanner = scanner{in: buffered(f.os), at: f.os, offset: offset}
	return err
}

// readers spares a buffer for each of the thousands of files in an import.
var readers sync.Pool

func buffered(r io.Reader) *bufio.Reader {
	if in, ok := readers.Get().(*bufio.Reader); ok {
		in.Reset(r)
		return in
	}
	return bufio.NewReaderSize(r, 64<<10)
}

func (f *file) close() {
	if f.in != nil {
		f.in.Reset(nil)
		readers.Put(f.in)
	}
	if f.zstd != nil {
		f.zstd.Close()
	}
	_ = f.os.Close() // only read
}

// check returns a digest of the file's first bytes and of those just before
// offset, by which a file that was replaced or cut is told from one that grew.
func (f *file) check(offset int64) string {
	const span = 512
	n := min(offset, span)
	buf := make([]byte, 2*n)
	_, headErr := f.os.ReadAt(buf[:n], 0)
	_, tailErr := f.os.ReadAt(buf[n:], offset-n)
	if f.compressed() || headErr != nil || tailErr != nil {
		return ""
	}
	sum := sha256.Sum256(buf)
	return hex.EncodeToString(sum[:8])
}

// progress returns how many of the stored bytes have been read.
func (f *file) progress() int64 {
	if !f.compressed() {
		return f.offset
	}
	n, _ := f.os.Seek(0, io.SeekCurrent)
	return n
}

// Sniff reports whether match accepts one of the first lines of a file. Lines
// that do not begin like a JSON object are not shown to it.
func Sniff(path string, match func(text []byte) bool) bool {
	const maxLines = 50
	f, err := open(path)
	if err != nil {
		return false
	}
	defer f.close()
	if f.start(0) != nil {
		return false
	}
	for seen := 0; seen < maxLines; {
		l, err := f.next()
		if err != nil {
			return false
		}
		if len(l.text) > 0 {
			seen++
			if l.text[0] == '{' && !l.deep && match(l.text) {
				return true
			}
		}
	}
	return false
}

// LineAt returns the text of the record at an offset, or nil. A compressed file
// gives nil: it is read from its start in every run, so a parser has seen it all.
func LineAt(path string, offset int64) []byte {
	f, err := open(path)
	if err != nil {
		return nil
	}
	defer f.close()
	if f.compressed() || f.start(offset) != nil {
		return nil
	}
	l, err := f.next()
	if err != nil || l.unreadable() != "" {
		return nil
	}
	return l.text
}

// Each calls f with every line of r that is not blank, and its number from 1.
// A line past a limit is an error.
func Each(r io.Reader, f func(number int, text []byte) error) error {
	s := scanner{in: buffered(r)}
	for number := 1; ; number++ {
		l, err := s.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case l.unreadable() != "":
			return fmt.Errorf("line %d: %s", number, l.unreadable())
		case len(l.text) > 0:
			if err := f(number, l.text); err != nil {
				return err
			}
		}
	}
}
