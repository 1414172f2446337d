package child

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/rpc"
)

// The kinds of harness, in the order in which a name is looked for.
const (
	KindBuiltIn = "built-in"
	KindProgram = "program"
	KindPython  = "python"
)

// An Entry is a harness that was found.
type Entry struct {
	harness.Info
	Kind   string `json:"kind"`
	Source string `json:"source,omitzero"`
	// Error says why it did not load.
	Error string `json:"error,omitzero"`
	// Conflict says why its name does not lead to it.
	Conflict string `json:"conflict,omitzero"`
}

// A Listing is all that was found.
type Listing struct {
	Harnesses []Entry `json:"harnesses"`
	Python    string  `json:"python,omitzero"`
	// PythonError says why Python's harnesses are missing.
	PythonError string `json:"python_error,omitzero"`
}

// List loads every harness that can be found.
func (f *Finder) List(ctx context.Context, python string) (l Listing) {
	for _, h := range f.BuiltIn {
		l.Harnesses = append(l.Harnesses, Entry{Info: h.Info(), Kind: KindBuiltIn})
	}
	programs := f.programs()
	var loading sync.WaitGroup
	for i := range programs {
		loading.Go(func() { f.load(ctx, &programs[i]) })
	}
	var adapters []Entry
	var err error
	if l.Python, err = f.python(python); err == nil {
		adapters, err = f.adapters(ctx, l.Python)
	}
	if lacksSDK(err) {
		l.PythonError = l.Python + " lacks purser's SDK"
	} else if err != nil {
		l.PythonError = withLastWords(err)
	}
	loading.Wait()
	l.Harnesses = slices.Concat(l.Harnesses, programs, adapters)
	for i := range l.Harnesses {
		e := &l.Harnesses[i]
		if err := e.Check(); err != nil && e.Error == "" {
			e.Error = err.Error()
		}
		for j, other := range l.Harnesses {
			if e.Conflict == "" && other.Name == e.Name && (j < i || j > i && e.Kind == KindPython) {
				e.Conflict = "the name is taken by " + cmp.Or(other.Source, "a built-in harness")
				if other.Kind == KindPython {
					e.Conflict += " too, so neither is used"
				}
			}
		}
	}
	return l
}

func (f *Finder) programs() (found []Entry) {
	var seen []os.FileInfo // PATH often has a folder twice, or a link to one
	for _, dir := range f.path() {
		info, err := os.Stat(dir)
		if err != nil || slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		seen = append(seen, info)
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			name, ok := strings.CutPrefix(file.Name(), prefix)
			if runtime.GOOS == "windows" {
				name = strings.TrimSuffix(name, filepath.Ext(name))
			}
			if ok && name != "" && !file.IsDir() {
				found = append(found, Entry{Info: harness.Info{Name: name}, Kind: KindProgram, Source: filepath.Join(dir, file.Name())})
			}
		}
	}
	return found
}

func (f *Finder) load(ctx context.Context, e *Entry) {
	if _, err := exec.LookPath(e.Source); err != nil {
		e.Error = "it cannot be run: " + errors.Unwrap(err).Error()
		return
	}
	h, err := f.StartProgram(ctx, e.Name, "", e.Source)
	if err != nil {
		e.Error = withLastWords(err)
		return
	}
	e.Version, e.Compatibility = h.Info().Version, h.Info().Compatibility
	h.stop()
}

func withLastWords(err error) string {
	if traced, ok := errors.AsType[*tracedError](err); ok && traced.trace != "" {
		return err.Error() + ": " + traced.trace[strings.LastIndexByte(traced.trace, '\n')+1:]
	}
	return err.Error()
}

func (f *Finder) adapters(ctx context.Context, python string) ([]Entry, error) {
	c, err := f.command("list of "+python, "", []string{python, "-m", "purser.harness", "list"})
	if err != nil {
		return nil, err
	}
	p, err := spawn(c)
	if err != nil {
		return nil, err
	}
	defer p.stdout.Close()
	defer p.stop()
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.fail("did not come within %s", startTime) })()
	text, _ := io.ReadAll(io.LimitReader(p.stdout, rpc.MaxMessage)) // what is cut short does not parse
	for line := range bytes.Lines(text) {
		var found []Entry
		if json.Unmarshal(line, &found) == nil && found != nil { // other lines were printed while Python started
			for i := range found {
				found[i].Kind, found[i].Conflict = KindPython, ""
			}
			return found, nil
		}
	}
	return nil, fmt.Errorf("%w without listing any", p.hungUp())
}
