package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/hint"
)

// Apply makes a plan's edits, in order. Each file is replaced in one step and is on
// disk when Apply returns. A link stays a link, and a file keeps its mode and owner.
// If a file is no longer as the plan read it, or cannot be written, the edits before
// it are taken back.
func Apply(plan agent.Plan) error {
	for i, edit := range plan.Edits {
		err := apply(edit)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(plan.Edits[:i]) {
			done.Before, done.After = done.After, done.Before
			err = errors.Join(err, apply(done))
		}
		return err
	}
	return nil
}

func apply(edit agent.Edit) error {
	target, err := resolve(edit.Path)
	if err != nil {
		return err
	}
	unchanged := func() error {
		now, err := Read(target)
		if err == nil && !Same(now, edit.Before) {
			err = fmt.Errorf("%s changed while purser was editing it; the file was left as it is", edit.Path)
			return hint.Wrap(err, "try again")
		}
		return err
	}
	if edit.After == nil {
		if err := unchanged(); err != nil || edit.Before == nil {
			return err
		}
		if err := os.Remove(target); err != nil {
			return err
		}
		return syncDir(filepath.Dir(target))
	}
	err = replace(target, edit.After, edit.Executable, unchanged)
	if errors.Is(err, fs.ErrPermission) {
		return hint.Wrap(err, "make it writable, or add the entries that --dry-run shows by other means")
	}
	return err
}

// Write replaces a file of our own in one step, durably.
func Write(path string, content []byte, executable bool) error {
	return replace(path, content, executable, func() error { return nil })
}

// replace calls ready as late as it can, and gives up if that fails.
func replace(path string, content []byte, executable bool, ready func() error) error {
	mode := fs.FileMode(0o600)
	old, err := os.Stat(path)
	if err == nil {
		if mode = old.Mode().Perm(); mode&0o222 == 0 { // a rename would get past it
			return fmt.Errorf("%s is read-only: %w", path, fs.ErrPermission)
		}
	}
	if executable {
		mode |= mode & 0o444 >> 2
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(f.Name())
	_, err = f.Write(content)
	if err = errors.Join(err, keepOwner(f, old), f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if err := ready(); err != nil {
		return err
	}
	return durable.Rename(f.Name(), path)
}

// resolve follows links to the file that they name, which need not exist.
func resolve(path string) (string, error) {
	for range 40 {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // not a link; any other fault shows on reading
		}
		if !filepath.IsAbs(next) {
			// ".." in a link counts from where its folder really is.
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			next = filepath.Join(dir, next)
		}
		path = next
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", path)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
