package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) showCapsule(r ledger.Source, chain format.Chain, sequence int64) error {
	row, found, err := r.Capsule(chain, sequence)
	if err != nil {
		return err
	} else if !found {
		return hint.Wrap(fmt.Errorf("%s/%s has no capsule %d", chain.Agent, chain.Session, sequence), "its capsules are numbered from 0 to %d", chain.Length-1)
	}
	text, err := flatCapsule(row)
	if err != nil {
		return err
	} else if a.json {
		_, err = a.stdout.Write(append(text, '\n'))
		return err
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return fmt.Errorf("capsule %d: %w", sequence, err)
	}
	tree := fieldTree{term.NewScreen(a.stdout)}
	// The order in which the format tells its story; the text itself is sorted by name.
	for _, name := range strings.Fields(`sequence id type domain parent_id spec_version trigger context reasoning authority
		execution outcome previous_hash hash signature signed_by signed_at`) {
		tree.member("", name, fields[name], false)
		delete(fields, name)
	}
	tree.members("", fields, false)
	return tree.Flush()
}

// A fieldTree prints JSON as indented fields, with the lines of long texts unfolded.
type fieldTree struct{ *term.Screen }

func (t fieldTree) members(indent string, members map[string]any, exact bool) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		t.member(indent, name, members[name], exact)
	}
}

// member leaves out the format's own empty fields. Within arguments and results, which
// are exact, an empty value means something.
func (t fieldTree) member(indent, name string, value any, exact bool) {
	if !exact && isBlank(value) {
		return
	}
	exact = exact || name == "arguments" || name == "result"
	label, inner := indent+t.Paint(term.Accent, term.Command(name, pipedLine)+":"), indent+"  "
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			t.Println(label)
			t.members(inner, value, exact)
			return
		}
	case []any:
		if len(value) > 0 {
			t.Println(label)
			for i, element := range value {
				t.member(inner, fmt.Sprint(i), element, exact)
			}
			return
		}
	case string:
		if text := term.Visible(value); strings.Contains(text, "\n") {
			t.Println(label)
			for line := range strings.Lines(text) {
				t.Println(inner, t.Paint(term.Faint, "|"), strings.TrimSuffix(" "+strings.TrimSuffix(line, "\n"), " "))
			}
			return
		} else if text != "" {
			t.Println(label, " ", text)
			return
		}
	}
	text, _ := json.Marshal(value) // it came from JSON
	t.Println(label, " ", string(text))
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
