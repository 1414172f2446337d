// Package files finds the chains in an export, be it purser's, agent-capsule's or
// qp-capsule's, and reads them a capsule at a time. It verifies nothing.
package files

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/page"
)

var (
	errForeign = errors.New("it is no export of purser, agent-capsule or qp-capsule")
	errCut     = errors.New("it is cut short")
	// ErrActions reports a file of action capsules, which have a verifier of their own.
	ErrActions = errors.New("it holds action capsules, and no session")
	// ErrLedger reports a file that is a whole ledger.
	ErrLedger = errors.New("it is a ledger, and no export")
)

// An Item is a capsule as a file has it.
type Item struct {
	Hash, Signature, SignedBy string
	Canonical                 []byte // nil if it has no text
	// Sequence and Previous are unsigned copies, where the file has them.
	Sequence *int64
	Previous *string
}

// A Chain is read once, and in a stream only in its turn: Proof first, if it has one.
// An error that is [fs.ErrNotExist] says that its file is missing.
type Chain struct {
	// Agent and Session are what the file calls it.
	Agent, Session string
	Proof          func() (format.Proof, error)
	Read           func(fn func(Item) error) error
}

// Indexed is what index.json says of a chain.
type Indexed struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Length int64  `json:"length"`
	Head   string `json:"head_hash"`
}

// An Index is agent-capsule's list of a bundle's chains.
type Index struct {
	PublicKey string    `json:"public_key"`
	Meta      *Indexed  `json:"meta"`
	Chains    []Indexed `json:"chains"`
}

// A File is an open export.
type File struct {
	// Format is bundle, db, cps or jsonl.
	Format string
	// Manifest is set if purser wrote proofs. Chains is then in its order.
	Manifest *format.Manifest
	Chains   []Chain
	Index    *Index
	// Meta is agent-capsule's chain of its chains' ends.
	Meta *Chain
	// Folder says that it is a folder or an archive, and not one file out of one.
	Folder bool
	// Page says that the bundle came out of an exported page.
	Page bool
	// Keys are public keys, in hex, that lie in the folder or beside the file.
	Keys []string
	// Strays are files in the folder that look like chains, and that nothing lists.
	Strays []string

	closers []io.Closer
}

// Close releases the file.
func (f *File) Close() {
	for _, c := range slices.Backward(f.closers) {
		_ = c.Close() // it was only read
	}
}

// Open opens a file, a folder or a zip archive, by its content.
func Open(path string) (*File, error) {
	f := &File{}
	if err := f.open(path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// OpenReader opens a zip archive, or one file of JSON.
func OpenReader(r io.ReaderAt, size int64, name string) (*File, error) {
	f := &File{}
	return f, f.openReader(r, size, name)
}

// OpenFS opens a folder.
func OpenFS(fsys fs.FS) (*File, error) {
	f := &File{}
	return f, f.openFolder(folder{FS: fsys})
}

func (f *File) openDir(path string) error {
	root, err := os.OpenRoot(path) // no link leads out of it
	if err != nil {
		return err
	}
	f.closers = append(f.closers, root)
	return f.openFolder(folder{root.FS(), path})
}

func (f *File) open(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	beside := folder{os.DirFS(dir), dir}
	switch {
	case info.IsDir():
		return f.openDir(path)
	case !info.Mode().IsRegular():
		return errors.New("it is neither a file nor a folder")
	case info.Size() == 0:
		return errors.New("it is empty")
	// These speak of the files around them.
	case name == "manifest.json" && beside.has("proofs"):
		return f.openDir(filepath.Join(dir, ".."))
	case name == "index.json", name == "meta.json" && beside.has("index.json"), name == "meta.db" && beside.has("chains"):
		return f.openDir(dir)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	f.closers = append(f.closers, file)
	var magic [16]byte
	_, _ = file.ReadAt(magic[:], 0) // what cannot be read is no SQLite file
	if string(magic[:]) == "SQLite format 3\x00" {
		f.Format = "db"
		f.Chains, err = f.openDB(path, name)
	} else {
		err = f.openReader(file, info.Size(), name)
	}
	if !f.Folder && f.Manifest == nil {
		f.Keys, _ = beside.keys() // they may be of something else
	}
	return err
}

func (f *File) openReader(r io.ReaderAt, size int64, name string) error {
	var magic [2]byte
	if _, err := r.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch string(magic[:]) {
	case "PK":
		return f.openArchive(r, size)
	case "<!":
		archive, err := page.Bundle(io.NewSectionReader(r, 0, size))
		if err != nil {
			return err
		}
		f.Page = true
		return f.openArchive(bytes.NewReader(archive), int64(len(archive)))
	case "\xff\xfe", "\xfe\xff":
		return errors.New("it is UTF-16, as a shell's > may make of an export, which is UTF-8")
	}
	return f.openText(r, name)
}

func (f *File) openArchive(r io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return fmt.Errorf("the archive is cut short or damaged: %w", err)
	}
	seen := map[string]bool{}
	for _, file := range archive.File {
		if seen[file.Name] { // another program might unpack the other
			return fmt.Errorf("the archive has %.200q twice", file.Name)
		}
		seen[file.Name] = true
	}
	// A file manager archives the folder, not its content.
	entries, _ := fs.ReadDir(archive, ".")
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "__MACOSX" })
	top := folder{FS: archive}
	if len(entries) == 1 && entries[0].IsDir() && entries[0].Name() != "chains" {
		if top.FS, err = fs.Sub(archive, entries[0].Name()); err != nil {
			return err
		}
	}
	return f.openFolder(top)
}
