package why

import (
	stdjson "encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// A Line is one line of an edit.
type Line struct {
	// Op is "+" for a line that was added, "-" for one that was removed, and " " for context.
	Op   string `json:"op"`
	Text string `json:"text"`
	// Asked marks the line that the question was about.
	Asked bool `json:"asked,omitzero"`
}

// A hunk is a run of an edit's lines.
type hunk struct {
	lines []Line
	// ragged says that its first and last lines may be only parts of the file's.
	ragged bool
}

// decode returns a call's arguments. Some agents put JSON in a string.
func decode(raw stdjson.RawMessage) (value any) {
	_ = agent.Unmarshal(raw, &value) // what cannot be read has no edits
	return unwrap(value)
}

// unwrap returns the object or list that a string holds, or else the value.
func unwrap(value any) any {
	var inner any
	if text, ok := value.(string); ok && strings.IndexAny(text, "{[") == 0 && agent.Unmarshal([]byte(text), &inner) == nil {
		return inner
	}
	return value
}

// member returns the first of an object's members that has one of the names, however it
// is cased or punctuated.
func member(object map[string]any, names ...string) any {
	for _, name := range names {
		for have, value := range object {
			if strings.EqualFold(strings.ReplaceAll(have, "_", ""), name) && value != nil {
				return value
			}
		}
	}
	return nil
}

// hunksOf reads the edits in a call's arguments. Tools differ in their names for things,
// but each takes an old and a new text, a whole text, or a patch. named says whether a
// path in a patch is the file's.
func hunksOf(value any, named func(path string) bool) (hunks []hunk) {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, "*** Begin Patch") || strings.HasPrefix(value, "*** ") || strings.HasPrefix(value, "@@") || strings.Contains(value, "\n@@ ") {
			return patchHunks(value, named)
		}
		return blockHunks(value)
	case []any:
		for _, item := range value {
			hunks = append(hunks, hunksOf(item, named)...)
		}
	case map[string]any:
		before, _ := member(value, "oldstring", "oldtext", "oldstr", "old", "search").(string)
		if after, ok := member(value, "newstring", "newtext", "newstr", "new", "replace", "inserttext").(string); ok {
			return []hunk{{compare(split(before), split(after)), before != ""}}
		}
		if whole, ok := member(value, "content", "contents", "filetext", "newsource", "codeedit", "code", "streamcontent").(string); ok && !strings.Contains(whole, "*** Begin Patch") {
			if blocks := blockHunks(whole); blocks != nil {
				return blocks
			}
			return []hunk{{lines: compare(nil, split(whole))}}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			hunks = append(hunks, hunksOf(unwrap(value[name]), named)...)
		}
	}
	return hunks
}

// patchHunks reads a unified diff, or the like with "*** Update File:" headers.
func patchHunks(patch string, named func(string) bool) (hunks []hunk) {
	ours, open := true, false
	lines := split(patch)
	for i, line := range lines {
		header, name, isHeader := strings.Cut(line, ": ")
		switch {
		case isHeader && header == "*** Move to":
			ours = ours || named(strings.TrimSpace(name))
		case isHeader && strings.HasPrefix(header, "*** "):
			ours, open = named(strings.TrimSpace(name)), false
		case strings.HasPrefix(line, "--- ") && i+1 < len(lines) && strings.HasPrefix(lines[i+1], "+++ "):
		case strings.HasPrefix(line, "+++ ") && i > 0 && strings.HasPrefix(lines[i-1], "--- "):
			name, _, _ = strings.Cut(line[4:], "\t")
			ours, open = named(name) || named(strings.TrimPrefix(name, "b/")), false
		case line == "" && !open, line != "" && !strings.ContainsAny(line[:1], "+- "):
			open = false
		case ours:
			if !open {
				hunks, open = append(hunks, hunk{}), true
			}
			if line == "" { // context that lost its space
				line = " "
			}
			last := &hunks[len(hunks)-1]
			last.lines = append(last.lines, Line{Op: line[:1], Text: line[1:]})
		}
	}
	return hunks
}

// blockHunks reads SEARCH and REPLACE blocks.
func blockHunks(text string) (hunks []hunk) {
	if !strings.Contains(text, " SEARCH") {
		return nil
	}
	var before, after []string
	var into *[]string
	marks := func(line, word, runes string) bool {
		fence, ok := strings.CutSuffix(strings.TrimRight(line, " >"), word)
		return ok && len(fence) >= 3 && strings.Trim(fence, runes) == ""
	}
	for _, line := range split(text) {
		switch {
		case marks(line, " SEARCH", "-<"):
			before, after, into = nil, nil, &before
		case into == &before && marks(line, "", "="):
			into = &after
		case into == &after && marks(line, " REPLACE", "+>"):
			hunks, into = append(hunks, hunk{lines: compare(before, after)}), nil
		case into != nil:
			*into = append(*into, line)
		}
	}
	return hunks
}

// compare returns a diff by the longest common subsequence of lines. Past a million
// pairs of them, all between the common start and end counts as changed.
func compare(before, after []string) (lines []Line) {
	add := func(op string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, Line{Op: op, Text: text})
		}
	}
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		add(" ", before[0])
		before, after = before[1:], after[1:]
	}
	n, m := len(before), len(after)
	for n > 0 && m > 0 && before[n-1] == after[m-1] {
		n, m = n-1, m-1
	}
	i, j := 0, 0
	if n > 0 && m > 0 && n <= 1<<20/m {
		common := make([]int32, (n+1)*(m+1))
		at := func(i, j int) *int32 { return &common[i*(m+1)+j] }
		for i := n - 1; i >= 0; i-- {
			for j := m - 1; j >= 0; j-- {
				if *at(i, j) = max(*at(i+1, j), *at(i, j+1)); before[i] == after[j] {
					*at(i, j) = *at(i+1, j+1) + 1
				}
			}
		}
		for i < n && j < m {
			switch {
			case before[i] == after[j]:
				add(" ", before[i])
				i, j = i+1, j+1
			case *at(i+1, j) >= *at(i, j+1):
				add("-", before[i])
				i++
			default:
				add("+", after[j])
				j++
			}
		}
	}
	add("-", before[i:n]...)
	add("+", after[j:m]...)
	add(" ", after[m:]...)
	return lines
}
