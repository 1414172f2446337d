// Package settings edits the files in which agents keep their settings. The files
// are the user's, so an edit is a splice: every byte outside our own entries stays.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

const (
	maxSize  = 8 << 20
	maxDepth = 200
	bom      = "\xef\xbb\xbf"
)

// Read returns the content of a settings file: nil if there is none, and never nil
// if there is, as [agent.Edit] has it.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, hint.Wrap(fmt.Errorf("%s is not a regular file", path), "move it out of the way, then try again")
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a settings file", path, maxSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return append([]byte{}, data...), nil
}

// Same reports whether two results of [Read] are equal. An empty file differs from
// a missing one.
func Same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// System returns where a machine-wide file is to be read. PURSER_SYSTEM_ROOT puts a
// folder in front, to examine a mounted image or to keep a test off the machine.
func System(m agent.Machine, path string) string {
	if root := m.Getenv("PURSER_SYSTEM_ROOT"); root != "" {
		return filepath.Join(root, path[len(filepath.VolumeName(path)):])
	}
	return path
}

// Exists reports whether there is a file or folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// OnPath reports whether the machine's PATH has the named program.
func OnPath(m agent.Machine, name string) bool {
	endings := []string{""}
	if m.OS == "windows" {
		endings = []string{".exe", ".cmd"}
	}
	for _, folder := range filepath.SplitList(m.Getenv("PATH")) {
		for _, ending := range endings {
			info, err := os.Stat(filepath.Join(folder, name+ending))
			if err == nil && !info.IsDir() && filepath.IsAbs(folder) {
				return true
			}
		}
	}
	return false
}

// RealPath returns path made absolute, with the links resolved in as much of it as exists.
func RealPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// A text is a file as it was read and as it is to be.
type text struct {
	path     string
	original []byte
	mark     string // the byte-order mark, which data leaves out
	data     []byte
	newline  string
}

func newText(path string, content []byte) (text, error) {
	t := text{path: path, original: content, data: content, newline: "\n"}
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		err := fmt.Errorf("%s:1: the text is UTF-16; the file was left as it is", path)
		return t, hint.Wrap(err, "save it as UTF-8, then try again")
	}
	if rest, ok := bytes.CutPrefix(content, []byte(bom)); ok {
		t.mark, t.data = bom, rest
	}
	if i := bytes.IndexByte(t.data, '\n'); i > 0 && t.data[i-1] == '\r' {
		t.newline = "\r\n"
	}
	return t, nil
}

// Path returns the file's path.
func (t *text) Path() string { return t.path }

// HasBOM reports whether the file begins with a byte-order mark.
func (t *text) HasBOM() bool { return t.mark != "" }

// Bytes returns the content with the changes so far, or nil for a file that is
// still missing.
func (t *text) Bytes() []byte {
	if t.original == nil && len(t.data) == 0 {
		return nil
	}
	return append(append([]byte{}, t.mark...), t.data...)
}

// Edits returns the edit that saves the changes, if there are any.
func (t *text) Edits() []agent.Edit {
	after := t.Bytes()
	if Same(t.original, after) {
		return nil
	}
	return []agent.Edit{{Path: t.path, Before: t.original, After: after}}
}

func (t *text) splice(from, to int, s string) {
	t.data = slices.Concat(t.data[:from], []byte(s), t.data[to:])
}

func (t *text) lineOf(offset int) int { return 1 + bytes.Count(t.data[:offset], []byte("\n")) }

func (t *text) lineStart(offset int) int { return bytes.LastIndexByte(t.data[:offset], '\n') + 1 }

// lineEnd returns the offset of the next line break, or of the end.
func (t *text) lineEnd(offset int) int {
	i := bytes.IndexByte(t.data[offset:], '\n')
	switch {
	case i < 0:
		return len(t.data)
	case i > 0 && t.data[offset+i-1] == '\r':
		i--
	}
	return offset + i
}

// breakBefore returns the start of the line break that ends at offset, or offset.
func (t *text) breakBefore(offset int) int {
	switch {
	case bytes.HasSuffix(t.data[:offset], []byte("\r\n")):
		return offset - 2
	case bytes.HasSuffix(t.data[:offset], []byte("\n")):
		return offset - 1
	}
	return offset
}

// fault is the error for content that we cannot edit.
func (t *text) fault(line int, cause string) error {
	err := fmt.Errorf("%s:%d: %s; the file was left as it is", t.path, line, cause)
	return hint.Wrap(err, "fix that line, then try again")
}
