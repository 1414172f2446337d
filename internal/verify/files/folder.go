package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/ledger/format"
)

type folder struct {
	fs.FS
	dir string // where it is on disk, unless it is in an archive
}

func (d folder) has(name string) bool {
	_, err := fs.Stat(d, name)
	return err == nil
}

// check refuses what is no plain file: opening a pipe would wait for ever.
func (d folder) check(name string) error {
	if !fs.ValidPath(name) {
		return errors.New("it is no path within the export")
	}
	info, err := fs.Stat(d, name)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is no plain file")
	}
	return err
}

// text has read decode a file that holds one value.
func (d folder) text(name string, read func(*decoder) error) (err error) {
	defer func() { err = in(name, err) }()
	if err := d.check(name); err != nil {
		return err
	}
	file, err := d.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return newDecoder(file).whole(read)
}

func (d folder) decode(name string, into any) error {
	return d.text(name, func(text *decoder) error { return text.decode(into) })
}

func in(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200q: %w", name, err)
}

// keys returns the keys in agent-capsule's and qp-capsule's files.
func (d folder) keys() (keys []string, err error) {
	var known map[string]string
	var other struct {
		Keys      map[string]string `json:"keys"`
		PublicKey string            `json:"public_key"`
		Epochs    []keyEpoch        `json:"epochs"`
	}
	for name, into := range map[string]any{"known_keys.json": &known, "keyring.json": &other, "index.json": &other} {
		if d.has(name) {
			err = errors.Join(err, d.decode(name, into))
		}
	}
	keys = slices.AppendSeq(slices.Collect(maps.Values(known)), maps.Values(other.Keys))
	for _, epoch := range other.Epochs {
		keys = append(keys, epoch.Key)
	}
	return append(keys, other.PublicKey), err
}

type keyEpoch struct {
	Key string `json:"public_key_hex"`
}

func (f *File) openFolder(d folder) (err error) {
	f.Folder = true
	if d.has(format.ManifestFile) {
		return f.openOurs(d)
	}
	if f.Keys, err = d.keys(); err != nil {
		return err
	}
	switch {
	case d.has("index.json"):
		return f.openBundle(d)
	case d.has("chains") || d.has("meta.db"):
		return f.openHome(d)
	case d.has("purser/proofs"):
		return in(format.ManifestFile, fs.ErrNotExist)
	}
	return errForeign
}

func (f *File) openOurs(d folder) error {
	err := d.text(format.ManifestFile, func(text *decoder) (err error) { f.Manifest, err = text.manifest(); return err })
	if err != nil {
		return err
	}
	if f.Format = f.Manifest.Format; !slices.Contains([]string{"bundle", "db", "cps"}, f.Format) {
		return fmt.Errorf("its manifest names the format %.40q", f.Format)
	}
	known := map[string]bool{"index.json": true, "keyring.json": true, "known_keys.json": true}
	for i, listed := range f.Manifest.Chains {
		known[listed.File] = true
		read := d.quoted(listed.File)
		switch {
		case i == 0:
		case f.Format == "db":
			read = d.table(listed.File)
		case f.Format == "cps":
			read = func(fn func(Item) error) error {
				return d.text(listed.File, func(text *decoder) error { return text.flatArray(fn) })
			}
		}
		prove := func() (proof format.Proof, err error) { return proof, d.decode(listed.Proof, &proof) }
		f.Chains = append(f.Chains, Chain{listed.Agent, listed.Session, prove, read})
	}
	f.findStrays(d, known)
	if f.Format != "bundle" {
		return nil
	}
	if f.Index = new(Index); !d.has("index.json") {
		return nil
	}
	return d.decode("index.json", f.Index)
}

func (d folder) quoted(name string) func(func(Item) error) error {
	return func(fn func(Item) error) error {
		return d.text(name, func(text *decoder) error { return text.chainFile(fn) })
	}
}

func (f *File) findStrays(d folder, known map[string]bool) {
	for _, pattern := range []string{"*.json", "chains/*/*.db"} {
		names, _ := fs.Glob(d, pattern) // the patterns are sound
		f.Strays = append(f.Strays, slices.DeleteFunc(names, func(name string) bool { return known[name] })...)
	}
}

// openBundle opens what agent-capsule exported.
func (f *File) openBundle(d folder) error {
	f.Format, f.Index = "bundle", new(Index)
	if err := d.decode("index.json", f.Index); err != nil {
		return err
	}
	if f.Index.Chains == nil {
		return errForeign
	}
	known := map[string]bool{"index.json": true, "meta.json": true}
	for _, c := range f.Index.Chains {
		known[c.ID+".json"] = true
		f.Chains = append(f.Chains, Chain{Agent: c.Tool, Session: strings.TrimPrefix(c.ID, c.Tool+"-"), Read: d.quoted(c.ID + ".json")})
	}
	if f.Index.Meta != nil || d.has("meta.json") {
		f.Meta = &Chain{Agent: "meta", Session: "meta", Read: d.quoted("meta.json")}
	}
	f.findStrays(d, known)
	return nil
}

// openHome opens agent-capsule's own folder. It leaves the private key alone.
func (f *File) openHome(d folder) error {
	f.Format = "db"
	names, _ := fs.Glob(d, "chains/*/*.db") // the pattern is sound
	for _, name := range names {
		f.Chains = append(f.Chains, Chain{Agent: path.Base(path.Dir(name)), Session: strings.TrimSuffix(path.Base(name), ".db"), Read: d.table(name)})
	}
	if d.has("meta.db") {
		f.Meta = &Chain{Agent: "meta", Session: "meta", Read: d.table("meta.db")}
	}
	return nil
}
