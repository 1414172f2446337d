package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

// A Source is a transcript with the adapter that reads it.
type Source struct {
	Adapter agent.Adapter
	agent.Source
}

// A Finder collects sources.
type Finder struct {
	// Session lets a file that holds many sessions give only this one.
	Session string
	Sources []Source
	// Looked lists the places that Discover searched.
	Looked []string
	// Problems are files and folders that could not be listed. They stop nothing else.
	Problems []error

	seen map[string]bool
}

// Discover searches the places where agents keep their transcripts.
func (f *Finder) Discover(adapters []agent.Adapter, m agent.Machine) {
	for _, adapter := range adapters {
		for _, root := range adapter.Roots(m) {
			f.Looked = append(f.Looked, root)
			f.Under(adapter, root)
		}
	}
}

// Under adds an agent's transcripts at or under a path, which need not exist.
func (f *Finder) Under(adapter agent.Adapter, path string) {
	path, info, err := resolve(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		f.Problems = append(f.Problems, err)
	case !info.IsDir():
		f.add(adapter, path, info)
	default:
		f.folder(path, func(path string) agent.Adapter {
			if adapter.Matches(path) {
				return adapter
			}
			return nil
		})
	}
}

// Named adds a file or folder that the user named, telling the agent from the content.
// In a folder, files that are no transcripts are passed over.
func (f *Finder) Named(adapters []agent.Adapter, name string) error {
	path, info, err := resolve(name)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	recognise := func(path string) agent.Adapter {
		if i := slices.IndexFunc(adapters, func(a agent.Adapter) bool { return a.Recognises(path) }); i >= 0 {
			return adapters[i]
		}
		return nil
	}
	if info.IsDir() {
		f.Looked = append(f.Looked, name)
		f.folder(path, recognise)
		return nil
	}
	if !info.Mode().IsRegular() {
		return hint.Wrap(fmt.Errorf("%s is not a regular file", name), "save it to a file first")
	}
	if adapter := recognise(path); adapter != nil {
		f.add(adapter, path, info)
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_ = file.Close()
	if info.Size() == 0 {
		return fmt.Errorf("%s is empty, so it is not a transcript", name)
	}
	var titles []string
	for _, adapter := range adapters {
		titles = append(titles, adapter.Info().Title)
	}
	if last := len(titles) - 1; last > 0 {
		titles = []string{strings.Join(titles[:last], ", "), titles[last]}
	}
	return hint.Wrap(fmt.Errorf("%s is not a transcript of %s", name, strings.Join(titles, " or ")),
		"other programs' actions can be piped to `purser seal`")
}

// resolve gives each spelling of a path one name, and so one position.
func resolve(path string) (string, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path, info, nil
}

func (f *Finder) once(path string) bool {
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	first := !f.seen[path]
	f.seen[path] = true
	return first
}

// A found file is a transcript that a walk came across.
type found struct {
	adapter agent.Adapter
	path    string
	info    fs.FileInfo
}

// folder adds the files under dir that have an owner. When little has changed, a run
// spends most of its time asking for their sizes and dates, so every core does that.
func (f *Finder) folder(dir string, owner func(path string) agent.Adapter) {
	var files []found
	f.walk(dir, owner, &files)
	var stats sync.WaitGroup
	for share := range slices.Chunk(files, max(len(files)/runtime.GOMAXPROCS(0)+1, 256)) {
		stats.Go(func() {
			for i := range share {
				share[i].info, _ = os.Lstat(share[i].path)
			}
		})
	}
	stats.Wait()
	f.Sources = slices.Grow(f.Sources, len(files))
	for _, file := range files {
		if file.info != nil { // else it has just been removed
			f.add(file.adapter, file.path, file.info)
		}
	}
}

// walk follows links, since people move large folders elsewhere and link them back.
func (f *Finder) walk(dir string, owner func(path string) agent.Adapter, files *[]found) {
	folder, err := os.Open(dir)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = folder.ReadDir(-1)
		_ = folder.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Problems = append(f.Problems, err)
	}
	for _, entry := range entries {
		path := dir + string(filepath.Separator) + entry.Name()
		switch kind := entry.Type(); {
		case kind.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules":
			f.walk(path, owner, files)
		case kind.IsRegular():
			if adapter := owner(path); adapter != nil {
				*files = append(*files, found{adapter: adapter, path: path})
			}
		case kind&fs.ModeSymlink != 0:
			target, info, err := resolve(path)
			if err == nil && info.IsDir() && !strings.HasPrefix(path, strings.TrimSuffix(target, "/")+string(filepath.Separator)) && f.once(target) {
				f.walk(target, owner, files)
			} else if err == nil && info.Mode().IsRegular() {
				if adapter := owner(path); adapter != nil {
					*files = append(*files, found{adapter: adapter, path: target})
				}
			}
		}
	}
}

func (f *Finder) add(adapter agent.Adapter, path string, info fs.FileInfo) {
	if !info.Mode().IsRegular() || !f.once(path) {
		return
	}
	sources := []agent.Source{{
		Path: path, Size: info.Size(), Modified: info.ModTime(),
		Stamp: strconv.FormatInt(info.Size(), 36) + "." + strconv.FormatInt(info.ModTime().UnixNano(), 36),
	}}
	if splitter, ok := adapter.(agent.Splitter); ok {
		var err error
		if sources, err = splitter.Split(sources[0], f.Session); err != nil {
			f.Problems = append(f.Problems, fmt.Errorf("%s: %w", path, err))
		}
	}
	for _, source := range sources {
		f.Sources = append(f.Sources, Source{adapter, source})
	}
}
