package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/purser-project/purser/internal/hint"
)

// A TOML is a settings file in TOML. Its methods take a key as its dotted parts.
// It edits whole lines, so it reads inline tables but does not change them.
type TOML struct {
	text
	values     map[string]any
	statements []statement
}

// A statement is a table's header, or a key with its value.
type statement struct {
	header bool
	key    []string // in full, from the top of the file
	// parts are the places of the last parts of key: those written in this statement.
	parts []unstable.Range
	// from is the start of its first line, and to the line break after its last.
	from, to int
	end      int // of its value
}

// OpenTOML reads and parses a file, which need not exist.
func OpenTOML(path string) (*TOML, error) {
	content, err := Read(path)
	if err != nil {
		return nil, err
	}
	return ParseTOML(path, content)
}

// ParseTOML parses what [Read] returned for path.
func ParseTOML(path string, content []byte) (*TOML, error) {
	text, err := newText(path, content)
	if err != nil {
		return nil, err
	}
	t := &TOML{text: text}
	if at := tooDeep(t.data, "#"); at >= 0 {
		return nil, t.fault(t.lineOf(at), fmt.Sprintf("nested more than %d levels deep", maxDepth))
	}
	if err := t.parse(); err != nil {
		line := 1
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decode.Position()
		}
		return nil, t.fault(line, printable(strings.TrimPrefix(err.Error(), "toml: ")))
	}
	return t, nil
}

func (t *TOML) parse() error {
	t.values, t.statements = map[string]any{}, nil
	if err := toml.Unmarshal(t.data, &t.values); err != nil {
		return err
	}
	var parser unstable.Parser
	var table []string
	for parser.Reset(t.data); parser.NextExpression(); {
		node := parser.Expression()
		s := statement{header: node.Kind != unstable.KeyValue}
		if !s.header {
			s.key = slices.Clone(table)
		}
		for parts := node.Key(); parts.Next(); {
			s.key, s.parts = append(s.key, string(parts.Node().Data)), append(s.parts, parts.Node().Raw)
		}
		end := node.Raw
		if s.header {
			table, end = s.key, s.parts[len(s.parts)-1]
		}
		s.end = int(end.Offset + end.Length)
		s.from, s.to = t.lineStart(int(s.parts[0].Offset)), t.lineEnd(s.end)
		t.statements = append(t.statements, s)
	}
	return parser.Error()
}

// Get returns the value of a key, or nil. Tables are map[string]any.
func (t *TOML) Get(key ...string) any {
	var v any = t.values
	for _, part := range key {
		table, _ := v.(map[string]any)
		v = table[part]
	}
	return v
}

// Place returns "file:line" for a key, or for the inline table that holds it.
func (t *TOML) Place(key ...string) string {
	for ; len(key) > 0; key = key[:len(key)-1] {
		for _, s := range t.statements {
			if s.under(key) {
				return fmt.Sprintf("%s:%d", t.path, t.lineOf(s.from))
			}
		}
	}
	return t.path
}

func (s statement) under(key []string) bool {
	return len(s.key) >= len(key) && slices.Equal(s.key[:len(key)], key)
}

// AddList adds a top-level key that the file lacks. It goes above the first table,
// since any later line would belong to a table.
func (t *TOML) AddList(key string, values []string) error {
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = tomlString(v)
	}
	line := tomlKey(key) + " = [" + strings.Join(quoted, ", ") + "]"
	after := -1
	if strings.HasPrefix(string(t.data), "#:") { // editors read #:schema on the first line only
		after = t.lineEnd(0)
	}
	for _, s := range t.statements {
		if s.header {
			break
		}
		after = s.to
	}
	if after < 0 {
		t.splice(0, 0, line+t.newline)
	} else {
		t.splice(after, after, t.newline+line)
	}
	return t.check(true, key)
}

// SetString gives a key of a table its value: in place if the key has a line of its
// own, and otherwise in a new table at the end, which replaces any old one.
func (t *TOML) SetString(table []string, key, value string) error {
	full := append(slices.Clone(table), key)
	for _, s := range t.statements {
		if name := s.parts[len(s.parts)-1]; !s.header && slices.Equal(s.key, full) {
			t.splice(int(name.Offset+name.Length), s.end, " = "+tomlString(value))
			return t.check(true, full...)
		}
	}
	if err := t.Remove(table...); err != nil {
		return err
	}
	parts := make([]string, len(table))
	for i, part := range table {
		parts[i] = tomlKey(part)
	}
	lines := "[" + strings.Join(parts, ".") + "]" + t.newline + tomlKey(key) + " = " + tomlString(value)
	if end := t.breakBefore(len(t.data)); len(t.data) == 0 {
		t.splice(0, 0, lines+t.newline)
	} else {
		t.splice(end, end, t.newline+t.newline+lines)
	}
	return t.check(true, table...)
}

// Remove takes out a key or a table, with all that lies under it.
func (t *TOML) Remove(key ...string) error {
	if t.Get(key...) == nil {
		return nil
	}
	for _, s := range slices.Backward(t.statements) {
		if !s.under(key) {
			continue
		}
		from, to := t.breakBefore(s.from), s.to
		switch {
		case s.from == 0 || s.header && from == 0: // the first line takes the break after it
			to += len(t.breakAt(to))
		case s.header && t.lineStart(from) == from: // a header takes the blank line above it
			from = t.breakBefore(from)
		}
		t.splice(from, to, "")
	}
	return t.check(false, key...)
}

func (t *TOML) breakAt(offset int) string {
	for _, newline := range []string{"\r\n", "\n"} {
		if strings.HasPrefix(string(t.data[offset:min(offset+2, len(t.data))]), newline) {
			return newline
		}
	}
	return ""
}

// Rename gives the last part of a key a name that is not in use.
func (t *TOML) Rename(key []string, name string) error {
	if t.Get(key...) == nil {
		return nil
	}
	for _, s := range slices.Backward(t.statements) {
		if i := len(key) - 1 - (len(s.key) - len(s.parts)); s.under(key) && i >= 0 {
			t.splice(int(s.parts[i].Offset), int(s.parts[i].Offset+s.parts[i].Length), tomlKey(name))
		}
	}
	return t.check(false, key...)
}

// check parses the text again after an edit, and sees that key has come or gone.
func (t *TOML) check(present bool, key ...string) error {
	if t.parse() == nil && (t.Get(key...) != nil) == present {
		return nil
	}
	place := t.path
	if before, err := ParseTOML(t.path, t.original); err == nil {
		place = before.Place(key...)
	}
	err := fmt.Errorf("%s: cannot edit %s in the form that it has; the file was left as it is", place, tomlKey(key[0]))
	return hint.Wrap(err, "write it under a [header] of its own rather than between braces, then try again")
}

func tomlKey(s string) string {
	if s != "" && strings.Trim(s, alphanumerics+"_-") == "" {
		return s
	}
	return tomlString(s)
}

func tomlString(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String() + `"`
}
