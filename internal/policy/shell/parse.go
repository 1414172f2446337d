package shell

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script parses and follows text in the given shell, and returns its output.
func (w *walker) script(s *scope, text, stdin string) string {
	if !w.spend(len(text)) {
		return ""
	}
	if looksLikePowerShell(text) {
		// Either shell might get it. Bash runs the lines before one that it
		// cannot parse, and the other reader sees those too.
		w.powerShell(w.fork(s), text)
	}
	file, err := parse(text, syntax.LangBash)
	if err != nil && !errors.Is(err, ErrLimit) {
		if asZsh, zshErr := parse(text, syntax.LangZsh); zshErr == nil {
			file, err = asZsh, nil
		}
	}
	switch {
	case err == nil:
		return w.list(s, file.Stmts, stdin)
	case errors.Is(err, ErrLimit):
		w.stop(err)
	case looksLikePowerShell(text):
	case w.windows:
		w.powerShell(s, text)
	default:
		w.Unreadable(err)
		// The lines before the fault would run, and may deserve worse than a hold.
		var stmts []*syntax.Stmt
		for stmt, err := range syntax.NewParser().StmtsSeq(shallowReader{strings.NewReader(text)}) {
			if err == nil {
				stmts = append(stmts, stmt)
			}
		}
		w.list(s, stmts, stdin)
	}
	return Derived(text)
}

// Parses reports whether text is a well-formed script.
func Parses(text string) bool {
	_, err := parse(text, syntax.LangBash)
	return err == nil
}

func parse(text string, lang syntax.LangVariant) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(lang)).Parse(shallowReader{strings.NewReader(text)}, "")
}

// shallowReader ends a parse that has recursed far beyond MaxDepth. The parser
// has no such limit of its own, and a megabyte of "(" would exhaust the stack;
// but it reads a kilobyte at a time from wherever it has got to.
type shallowReader struct{ *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 100 * MaxDepth
	var pc [1]uintptr
	if r.Len() > 0 && int64(r.Len()) < r.Size() && runtime.Callers(maxFrames, pc[:]) > 0 {
		return 0, errTooDeep()
	}
	return r.Reader.Read(p)
}
