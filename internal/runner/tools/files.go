package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/sandbox"
)

const pathSchema = `"path": {"type": "string", "minLength": 1, "description": "A file in the workspace, by its relative or absolute path"}`

type readInput struct {
	Path  string  `json:"path"`
	Start float64 `json:"start_line"`
	End   float64 `json:"end_line"`
}

func (s *Set) fileRead() *Tool {
	return &Tool{ReadOnly: true, Sandboxed: true, Run: typed(s.runRead), Tool: describe("file_read",
		"Read a text file in the workspace, or some of its lines.",
		`{"type": "object", "required": ["path"], "additionalProperties": false, "properties": {`+pathSchema+`,
		"start_line": {"type": "integer", "minimum": 1, "description": "The first line to read, counting from 1"},
		"end_line": {"type": "integer", "minimum": 1, "description": "The last line to read"}}}`)}
}

func (s *Set) runRead(_ context.Context, in readInput, _ Call) harness.Result {
	if in.End != 0 && in.End < in.Start {
		return failure(harness.InvalidInput, "end_line is before start_line.")
	}
	file, err := s.enter(in.Path, false, false)
	if err != nil {
		return fileFailure("read", in.Path, err)
	}
	defer file.dir.Close()
	text, _, err := file.read()
	if err != nil {
		return fileFailure("read", in.Path, err)
	} else if text == "" {
		return success("[the file is empty]")
	} else if strings.Contains(text[:min(len(text), 8<<10)], "\x00") {
		return failure(harness.Failed, "%s is not UTF-8 text. It has %d bytes.", in.Path, len(text))
	}
	var out strings.Builder
	n := 0
	for line := range strings.Lines(text) {
		if n++; float64(n) < in.Start {
			continue
		} else if in.End != 0 && float64(n) > in.End {
			break
		} else if out.Len() == 0 && len(line) > maxText {
			start := s.scrubStart(line[:min(len(line), maxText+s.scrubber.Margin())])
			return success(withNote(start, "line %d has %d bytes, and this is its start; the next is start_line %d", n, len(line), n+1))
		} else if out.Len()+len(line) > maxText {
			return success(withNote(out.String(), "there is more: go on with start_line %d", n))
		}
		out.WriteString(line)
	}
	if out.Len() == 0 {
		return failure(harness.InvalidInput, "start_line is past the end: the last line of %s is %d.", in.Path, n)
	}
	return success(out.String())
}

type writeInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (s *Set) fileWrite() *Tool {
	return &Tool{Sandboxed: true, Run: typed(s.runWrite), Tool: describe("file_write",
		"Create or replace a file in the workspace. Missing folders are made.",
		`{"type": "object", "required": ["path", "content"], "additionalProperties": false, "properties": {`+pathSchema+`,
		"content": {"type": "string"}}}`)}
}

func (s *Set) runWrite(_ context.Context, in writeInput, _ Call) harness.Result {
	if strings.HasSuffix(in.Path, "/") {
		return failure(harness.InvalidInput, "%s names a folder, not a file.", in.Path)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	// Only a file that exists can take a marker, so a refusal leaves no new folders.
	marker := newMarker("", in.Content)
	file, err := s.enter(in.Path, true, marker == "")
	if marker != "" && errors.Is(err, fs.ErrNotExist) {
		return markerFailure(marker)
	} else if err != nil {
		return fileFailure("write", in.Path, err)
	}
	defer file.dir.Close()
	before, info, err := file.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errTooLarge) {
		return fileFailure("write", in.Path, err)
	} else if marker := newMarker(before, in.Content); marker != "" {
		return markerFailure(marker)
	} else if err := file.write(in.Content, info); err != nil {
		return fileFailure("write", in.Path, err)
	}
	return success(fmt.Sprintf("Wrote %d bytes to %s.", len(in.Content), in.Path))
}

type editInput struct {
	Path string `json:"path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all"`
}

func (s *Set) fileEdit() *Tool {
	return &Tool{Sandboxed: true, Run: typed(s.runEdit), Tool: describe("file_edit",
		"Replace an exact piece of text in a file of the workspace. It must occur once, unless replace_all is set.",
		`{"type": "object", "required": ["path", "old_string", "new_string"], "additionalProperties": false, "properties": {`+pathSchema+`,
		"old_string": {"type": "string", "minLength": 1}, "new_string": {"type": "string"}, "replace_all": {"type": "boolean"}}}`)}
}

func (s *Set) runEdit(_ context.Context, in editInput, _ Call) harness.Result {
	s.writing.Lock()
	defer s.writing.Unlock()
	file, err := s.enter(in.Path, true, false)
	if err != nil {
		return fileFailure("edit", in.Path, err)
	}
	defer file.dir.Close()
	before, info, err := file.read()
	if err != nil {
		return fileFailure("edit", in.Path, err)
	}
	// Models write \n whatever the file has.
	if crlf := strings.Count(before, "\r\n"); crlf > 0 && !strings.Contains(in.Old+in.New, "\r") &&
		(crlf == strings.Count(before, "\n") || !strings.Contains(before, in.Old)) {
		in.Old, in.New = strings.ReplaceAll(in.Old, "\n", "\r\n"), strings.ReplaceAll(in.New, "\n", "\r\n")
	}
	count := strings.Count(before, in.Old)
	switch marker := newMarker("", in.Old); {
	case count == 0 && marker != "":
		return failure(harness.StringNotFound, "old_string is not in %s. %s stands for text that you were not shown: choose an old_string without it.", in.Path, marker)
	case count == 0:
		return failure(harness.StringNotFound, "old_string is not in %s. It must match exactly, with its spaces and tabs.", in.Path)
	case count > 1 && !in.All:
		return failure(harness.InvalidInput, "old_string occurs %d times in %s. Add the text around the one you mean, or set replace_all.", count, in.Path)
	case int64(len(before))+int64(count)*int64(len(in.New)-len(in.Old)) > maxFile:
		return failure(harness.OutputTooLarge, "The edit would give %s more than %d MiB.", in.Path, maxFile>>20)
	}
	after := strings.ReplaceAll(before, in.Old, in.New)
	if marker := newMarker(before, after); marker != "" {
		return markerFailure(marker)
	} else if err := file.write(after, info); err != nil {
		return fileFailure("edit", in.Path, err)
	} else if count > 1 {
		return success(fmt.Sprintf("Replaced %d occurrences in %s.", count, in.Path))
	}
	return success(fmt.Sprintf("Replaced 1 occurrence in %s.", in.Path))
}

func markerFailure(marker string) harness.Result {
	return failure(harness.InvalidInput, "Nothing was written: %s stands for text that you were not shown, and would take its place. "+
		"Use file_edit on the parts around it.", marker)
}

func fileFailure(verb, path string, err error) harness.Result {
	code := harness.Failed
	switch {
	case errors.Is(err, sandbox.ErrDenied), errors.Is(err, fs.ErrPermission):
		code = harness.PermissionDenied
	case errors.Is(err, fs.ErrNotExist):
		code = harness.NotFound
	case errors.Is(err, errTooLarge):
		code = harness.OutputTooLarge
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return failure(code, "Cannot %s %s: %v.", verb, path, err)
}
