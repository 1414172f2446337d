package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
)

func (s *step) artifact(event harness.Event) (*entry, error) {
	var file harness.File
	if len(event.Payload) > 2*maxArtifact {
		return nil, broke("yielded an artifact of over 4 MiB")
	} else if err := decode(event, &file); err != nil {
		return nil, err
	}
	data, kept := file.Data, file.Data != nil || file.Path != ""
	if file.Path != "" {
		var err error
		if data, err = s.readArtifact(file.Path); err != nil {
			return nil, broke("yielded an artifact that cannot be read: %s", err)
		}
		file.Name = cmp.Or(file.Name, filepath.Base(file.Path))
	}
	switch {
	case file.Name == "" || len(file.Name) > 255 || len(file.Kind)+len(file.MIMEType)+len(file.URI)+len(file.Metadata) > maxMetadata:
		return nil, broke("yielded an artifact without a name of up to 255 bytes, or with over 64 KiB of other fields")
	case !kept && file.URI == "":
		return nil, broke("yielded an artifact with no data, path or uri")
	case len(data) > maxArtifact:
		return nil, broke("yielded an artifact of over 4 MiB")
	}
	file.Data, file.Path, file.SHA256, file.Name = nil, "", "", s.clean.text(file.Name, 255)
	file.URI, file.Metadata = s.clean.text(file.URI, maxMetadata), s.clean.json(file.Metadata)
	if kept {
		if utf8.Valid(data) {
			data = []byte(s.clean.prose(string(data)))
		} else {
			data = []byte(s.clean.scrub(string(data)))
		}
		sum := sha256.Sum256(data)
		file.SHA256, file.Size = hex.EncodeToString(sum[:]), int64(len(data))
		file.URI = "purser://artifacts/" + s.session + "/" + url.PathEscape(file.Name)
	}
	e := note(event.Type, file, "artifact %s", strings.TrimSpace(file.Name+" "+file.SHA256))
	e.Data = data
	return e, nil
}

func (s *step) readArtifact(path string) ([]byte, error) {
	if inside, err := filepath.Rel(s.opening.Workspace, path); err == nil && filepath.IsAbs(path) {
		path = inside
	}
	root, err := os.OpenRoot(s.opening.Workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a plain file", path))
	}
	f, err := root.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxArtifact+1))
}

// Artifacts returns the latest artifact of each name, in the order of the names, without its bytes.
func Artifacts(view *ledger.Reader, s Session) ([]harness.File, error) {
	latest := map[string]harness.File{}
	err := eachArtifact(view, s, func(file harness.File) { file.Data = nil; latest[file.Name] = file })
	files := slices.AppendSeq([]harness.File{}, maps.Values(latest))
	slices.SortFunc(files, func(a, b harness.File) int { return cmp.Compare(a.Name, b.Name) })
	return files, err
}

// Artifact returns the latest artifact of a name, with its bytes.
func Artifact(view *ledger.Reader, s Session, name string) (found harness.File, err error) {
	err = eachArtifact(view, s, func(file harness.File) {
		if file.Name == name {
			found = file
		}
	})
	if found.SHA256 == "" {
		err = cmp.Or(err, fmt.Errorf("%w named %.200q is kept in session %s", ErrNoArtifact, name, s.ID))
	}
	return found, err
}

func eachArtifact(view *ledger.Reader, s Session, fn func(harness.File)) error {
	c := cursor{agent: s.AgentID, session: s.ID}
	return c.read(view, func(e *entry, _ int64) error {
		var file harness.File
		if e.Type == harness.Artifact && agent.Unmarshal(e.Payload, &file) == nil {
			file.Data = e.Data
			fn(file)
		}
		return nil
	})
}
