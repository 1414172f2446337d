package tools

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// maxFile is the most bytes of a file that the file tools take.
const maxFile = 16 << 20

var (
	errTooLarge = fmt.Errorf("it has more than %d MiB; use bash for it", maxFile>>20)
	errMoved    = errors.New("it changed while it was being opened; try again")
)

// An entry is a name in an open folder of the workspace. The file need not exist.
type entry struct {
	dir  *os.Root
	name string
}

// enter opens the folder of a file that a tool may use. os.Root keeps it in the workspace.
// It follows no link that appeared after Locate, since a command that runs meanwhile
// could point one at what is hidden or read-only.
func (s *Set) enter(path string, write, create bool) (entry, error) {
	rel, err := s.box.Locate(path, write)
	if err != nil {
		return entry{}, err
	}
	dir, err := os.OpenRoot(s.box.Workspace())
	if err != nil {
		return entry{}, err
	}
	names := strings.Split(rel, string(filepath.Separator))
	for _, name := range names[:len(names)-1] {
		next, err := descend(dir, name, create)
		dir.Close()
		if err != nil {
			return entry{}, err
		}
		dir = next
	}
	return entry{dir, names[len(names)-1]}, nil
}

func descend(dir *os.Root, name string, create bool) (*os.Root, error) {
	if create {
		if err := dir.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	named, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	} else if !named.IsDir() {
		return nil, syscall.ENOTDIR
	}
	next, err := dir.OpenRoot(name)
	if err != nil {
		return nil, err
	} else if opened, err := next.Stat("."); err != nil || !os.SameFile(named, opened) {
		next.Close()
		return nil, errMoved
	}
	return next, nil
}

// read returns a regular file's content. Its FileInfo comes with errTooLarge too.
func (e entry) read() (string, fs.FileInfo, error) {
	named, err := e.dir.Lstat(e.name)
	switch {
	case err != nil:
		return "", nil, err
	case named.IsDir():
		return "", nil, errors.New("it is a folder")
	case !named.Mode().IsRegular():
		return "", nil, errors.New("it is not a regular file")
	case named.Size() > maxFile:
		return "", named, errTooLarge
	}
	f, err := e.dir.OpenFile(e.name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe in its place must not hang us
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	if opened, err := f.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(named, opened) {
		return "", nil, errMoved
	}
	var text strings.Builder
	text.Grow(int(named.Size()))
	if n, err := io.Copy(&text, io.LimitReader(f, maxFile+1)); err != nil {
		return "", nil, err
	} else if n > maxFile {
		return "", named, errTooLarge
	}
	return text.String(), named, nil
}

// write leaves the old content or the new, and returns once that is on disk, as the log
// will say it is. A file keeps the permissions in old, if there is one.
func (e entry) write(text string, old fs.FileInfo) error {
	if old != nil && old.Mode()&0o200 == 0 {
		return fs.ErrPermission
	}
	temporary := ".purser-" + rand.Text()
	f, err := e.dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = e.dir.Remove(temporary) }()
	if old != nil {
		keepOwner(f, old)
		err = f.Chmod(old.Mode().Perm())
	}
	_, failed := f.WriteString(text)
	if err = errors.Join(err, failed, f.Sync(), f.Close()); err != nil {
		return err
	} else if err := e.dir.Rename(temporary, e.name); err != nil || runtime.GOOS == "windows" { // it cannot sync a folder
		return err
	}
	dir, err := e.dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
