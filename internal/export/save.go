package export

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/page"
)

// A folder stores the file that write makes, under a name with forward slashes.
type folder func(name string, write func(io.Writer) error) error

// IsArchive reports whether a path asks for a folder in one zip file.
func IsArchive(path string) bool { return strings.EqualFold(filepath.Ext(path), ".zip") }

// Stream writes the export as one stream, which for a folder is a zip archive.
func (e *Export) Stream(ctx context.Context, w io.Writer) error {
	defer e.conclude()
	return buffered(w, func(w io.Writer) error {
		switch {
		case e.IsFolder():
			return e.writeArchive(ctx, w)
		case e.Format == HTML:
			return page.Export(w, func(w io.Writer) error { return e.writeArchive(ctx, w) })
		case e.Format == CPS:
			_, err := e.writeCPS(ctx, w, e.sessions[0])
			return err
		case e.Format == JSONL:
			return e.writeLines(ctx, w)
		case e.Format == AAC:
			return e.writeActions(ctx, w)
		case e.Format == CSV:
			return e.writeCSV(ctx, w)
		}
		return e.writeMarkdown(ctx, w)
	})
}

func (e *Export) writeArchive(ctx context.Context, w io.Writer) error {
	archive, now := zip.NewWriter(w), time.Now()
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	err := e.writeFolder(ctx, func(name string, write func(io.Writer) error) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: now}
		header.SetMode(0o600)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		return write(file)
	})
	if err != nil {
		return err // with no directory at its end, the archive does not open
	}
	return archive.Close()
}

// Save writes the export to a new file or folder, which appears whole or not at all.
// Only its owner can read it.
func (e *Export) Save(ctx context.Context, path string) error {
	asFolder := e.IsFolder() && !IsArchive(path)
	switch {
	case !e.IsFolder() && IsArchive(path):
		return fmt.Errorf("a %s export is one file, and no zip archive", e.Format)
	case !e.IsFolder() && path != "" && os.IsPathSeparator(path[len(path)-1]):
		return fmt.Errorf("a %s export is one file, and %s names a folder", e.Format, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := errors.Join(vacant(path, asFolder), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(path), ".purser-partial-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	e.scratch = partial
	made := filepath.Join(partial, "partial")
	if asFolder {
		err = e.writeFolder(ctx, func(name string, write func(io.Writer) error) error {
			return create(filepath.Join(made, filepath.FromSlash(name)), write)
		})
		e.conclude()
	} else {
		err = create(made, func(w io.Writer) error { return e.Stream(ctx, w) })
	}
	if err != nil {
		return err
	}
	if err := vacant(path, asFolder); err != nil { // a long export gives others time
		return err
	}
	if asFolder {
		_ = os.Remove(path) // an empty folder; if it stays, the renaming says so
	}
	return durable.Rename(made, path)
}

// vacant reports why an export cannot take a path. A folder can take an empty one's.
func vacant(path string, asFolder bool) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if asFolder && info.IsDir() {
		if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
			return nil
		}
	}
	return hint.Wrap(fmt.Errorf("%s already exists", path), "an export replaces nothing: remove it, or choose another path")
}

func create(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = buffered(f, write); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	b := bufio.NewWriterSize(w, 64<<10)
	if err := write(b); err != nil {
		return err
	}
	return b.Flush()
}
