package link

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A tail follows a file of lines that another program writes.
type tail struct {
	path    string
	offset  int64
	partial []byte // the start of a line that has no end yet
	skip    bool   // the rest of this line is of no use
	failed  bool   // the last read did, and has said so
}

// follow starts at the file's end, or at its start if it does not exist yet.
func follow(path string) *tail {
	t := &tail{path: path}
	if info, err := os.Stat(path); err == nil {
		t.toEnd(info.Size())
	}
	return t
}

// toEnd steps back one byte, which ends the last line unless that is still being written.
func (t *tail) toEnd(size int64) { t.offset, t.partial, t.skip = max(size-1, 0), nil, size > 0 }

// read calls fn with each new whole line. It reports a lasting error once.
func (t *tail) read(fn func(line []byte)) error {
	err := t.lines(fn)
	if errors.Is(err, fs.ErrNotExist) || err != nil && t.failed {
		return nil
	}
	t.failed = err != nil
	return err
}

func (t *tail) lines(fn func(line []byte)) error {
	info, err := os.Stat(t.path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == t.offset {
		return err
	} else if info.Size() < t.offset { // rewritten, with what has been told already
		t.toEnd(info.Size())
	}
	f, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReaderSize(io.NewSectionReader(f, t.offset, info.Size()-t.offset), 64<<10)
	for {
		part, err := r.ReadSlice('\n')
		t.offset += int64(len(part))
		if t.skip = t.skip || len(t.partial)+len(part) > maxEvent; t.skip {
			t.partial = nil
		} else {
			t.partial = append(t.partial, part...)
		}
		switch {
		case err == nil:
			line := bytes.TrimSpace(bytes.TrimPrefix(t.partial, []byte("\ufeff")))
			if t.partial, t.skip = nil, false; len(line) > 0 {
				fn(line)
			}
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}
