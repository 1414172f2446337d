// Package actions checks files of action capsules, in the layouts that
// agent-action-capsule and capsule-emit use: Class 1, envelopes and disclosed payloads.
package actions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxBytes bounds a store, which is held in memory.
const maxBytes = 2 << 30

var errTooLarge = errors.New("it is larger than 2 GiB")

// A Store is capsules in their order, and where each was found.
type Store struct {
	texts   [][]byte
	places  []place
	skipped int // bookkeeping lines
	size    int64
}

type place struct {
	file string
	line int // 0 for a whole file, and minus the position in a list
}

func (p place) String() string {
	switch {
	case p.line > 0:
		return fmt.Sprintf("%s:%d", p.file, p.line)
	case p.line < 0:
		return fmt.Sprintf("%s[%d]", p.file, -p.line-1)
	}
	return p.file
}

// ReadFile reads a file as it was saved, or stdin for "-".
func ReadFile(path string, stdin io.Reader) ([]byte, error) {
	var buffer bytes.Buffer
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil && info.Size() > maxBytes {
			return nil, fmt.Errorf("%s: %w", path, errTooLarge)
		} else if err == nil {
			buffer.Grow(int(info.Size()) + bytes.MinRead)
		}
		stdin = f
	}
	if n, err := buffer.ReadFrom(io.LimitReader(stdin, maxBytes+1)); err != nil {
		return nil, err
	} else if n > maxBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return buffer.Bytes(), nil
}

// ReadStore reads JSON Lines, a JSON list, {"ledger": [...]}, a folder of *.json
// files, or capsule-emit's folder of segments. A store with no capsule is an error.
func ReadStore(path string, stdin io.Reader) (*Store, error) {
	files := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		if files, err = folder(path); err != nil {
			return nil, err
		}
	}
	s := &Store{}
	for _, file := range files {
		data, err := ReadFile(file, stdin)
		if err != nil {
			return nil, err
		} else if s.size += int64(len(data)); s.size > maxBytes {
			return nil, fmt.Errorf("%s: %w", path, errTooLarge)
		} else if err := s.add(file, data); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	if len(s.texts) == 0 {
		return nil, fmt.Errorf("%s holds no action capsules", path)
	}
	return s, nil
}

func folder(dir string) (files []string, err error) {
	if _, err := os.Stat(filepath.Join(dir, "segments")); err == nil {
		return segments(dir)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext == ".json" || ext == ".jsonl" {
			files = append(files, filepath.Join(dir, entry.Name()))
			err = errors.Join(err, regular(files[len(files)-1]))
		}
	}
	return files, err
}

func segments(dir string) (files []string, err error) {
	path := filepath.Join(dir, "manifest.json")
	if err := regular(path); err != nil {
		return nil, err
	}
	data, err := ReadFile(path, nil)
	if err != nil {
		return nil, err
	}
	var manifest struct {
		Segments []struct {
			Name string `json:"name"`
		} `json:"segments"`
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, segment := range manifest.Segments {
		if !filepath.IsLocal(segment.Name) {
			return nil, fmt.Errorf("%s: the segment %.80q is outside the folder", path, segment.Name)
		}
		file := filepath.Join(dir, "segments", segment.Name)
		if err := regular(file); err != nil {
			return nil, fmt.Errorf("the manifest lists a segment that cannot be read: %w", err)
		}
		files = append(files, file)
	}
	return files, nil
}

// regular keeps a pipe or a device in someone else's folder from being read.
func regular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a file", path)
	}
	return err
}

func (s *Store) add(file string, data []byte) error {
	data = utf8Of(data)
	trimmed := bytes.TrimSpace(data)
	first, _, more := bytes.Cut(trimmed, []byte("\n"))
	switch first = bytes.TrimSpace(first); {
	case len(trimmed) == 0:
		return nil
	case trimmed[0] == '[':
		return s.addList(file, trimmed)
	case !more || !bytes.HasSuffix(first, []byte("}")) && !linesFollow(trimmed) || jsontext.Value(trimmed).IsValid(lenient()):
		if members := membersOf(trimmed); members["ledger"] != nil && members["capsule_id"] == nil {
			return s.addList(file, members["ledger"])
		}
		s.addOne(place{file, 0}, trimmed)
		return nil
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) > 0 {
			s.addOne(place{file, number}, line)
		}
	}
	return nil
}

// linesFollow tells JSON Lines with a broken first line from one broken, indented object.
func linesFollow(text []byte) bool {
	_, rest, _ := bytes.Cut(text, []byte("\n"))
	return rest[0] == '{'
}

func (s *Store) addList(file string, list []byte) error {
	var items []jsontext.Value
	if err := json.Unmarshal(list, &items, lenient()); err != nil {
		return fmt.Errorf("the list of capsules cannot be read: %w", err)
	}
	for i, item := range items {
		s.addOne(place{file, -i - 1}, item)
	}
	return nil
}

func (s *Store) addOne(at place, text []byte) {
	if bookkeeping(text) {
		s.skipped++
		return
	}
	s.texts, s.places = append(s.texts, text), append(s.places, at)
}

// bookkeeping recognises the lines that capsule-emit keeps between capsules. What has
// a format_version is a capsule, and cannot escape its checks under such a label.
func bookkeeping(text []byte) bool {
	if bytes.Contains(text[:min(len(text), 512)], []byte(`"action_id"`)) { // nearly every capsule, and no such line
		return false
	}
	members := membersOf(text)
	switch strings.Trim(string(members["kind"]), `"`) {
	case "checkpoint_stamp", "disclosure_record", "checkpoint_witness_backfill":
	default:
		if string(members["record_type"]) != `"padding"` {
			return false
		}
	}
	return members["format_version"] == nil
}

// membersOf splits an object, and returns nil for anything else or for a repeated name.
// What is wrong within a member is left for the verifier to find.
func membersOf(text []byte) map[string]jsontext.Value {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), lenient())
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	members := map[string]jsontext.Value{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil
		}
		name := token.String()
		value, err := d.ReadValue()
		if err != nil || members[name] != nil {
			return nil
		}
		members[name] = text[int(d.InputOffset())-len(value) : d.InputOffset()]
	}
	if _, err := d.ReadToken(); err != nil || len(bytes.TrimSpace(text[d.InputOffset():])) > 0 {
		return nil
	}
	return members
}

func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// IsStore reports whether data is a list, a ledger or lines of several capsules.
func IsStore(data []byte) bool {
	var s Store
	if s.add("", data) != nil || len(s.texts) == 0 {
		return false
	}
	return (len(s.texts) > 1 || s.places[0].line < 0) && membersOf(s.texts[0])["capsule_id"] != nil
}
