package codex

import (
	"strings"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A fileEdit is what a patch does to one file.
type fileEdit struct {
	action  string // add, update or delete
	path    string
	movedTo string
	content string // of an added file
	diff    string // of an updated one, where Codex gives it
}

// editsOf reads the headers of a patch in Codex's own format, made in the folder dir.
func editsOf(patch, dir string) []fileEdit {
	var edits []fileEdit
	var content strings.Builder
	finish := func() {
		if content.Len() > 0 {
			edits[len(edits)-1].content = content.String()
			content.Reset()
		}
	}
	action := ""
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if added, ok := strings.CutPrefix(line, "+"); ok && action == "add" {
			content.WriteString(added)
			content.WriteByte('\n')
			continue
		}
		// Codex forgives an indented header, but in an update that is a line of context.
		if action != "update" {
			line = strings.TrimSpace(line)
		}
		if !strings.HasPrefix(line, "*** ") {
			continue
		}
		header, name, _ := strings.Cut(line[len("*** "):], ": ")
		path := jsonl.Abs(dir, strings.TrimSpace(name))
		switch {
		case path == "":
		case header == "Add File", header == "Update File", header == "Delete File":
			finish()
			action = strings.ToLower(strings.TrimSuffix(header, " File"))
			edits = append(edits, fileEdit{action: action, path: path})
		case header == "Move to" && action == "update":
			edits[len(edits)-1].movedTo = path
		}
	}
	finish()
	return edits
}

// patchOf writes edits as a patch. Of one that a script made, the rollout keeps
// the changes and not the text.
func patchOf(edits []fileEdit) string {
	var b strings.Builder
	b.WriteString("*** Begin Patch\n")
	for _, e := range edits {
		switch e.action {
		case "add":
			b.WriteString("*** Add File: " + e.path + "\n")
			for line := range strings.Lines(e.content) {
				b.WriteString("+" + strings.TrimSuffix(line, "\n") + "\n")
			}
		case "delete":
			b.WriteString("*** Delete File: " + e.path + "\n")
		default:
			b.WriteString("*** Update File: " + e.path + "\n")
			if e.movedTo != "" {
				b.WriteString("*** Move to: " + e.movedTo + "\n")
			}
			if e.diff != "" {
				b.WriteString(strings.TrimSuffix(e.diff, "\n") + "\n")
			}
		}
	}
	return b.String() + "*** End Patch\n"
}

// effectsOf returns the side effects of edits that were applied.
func effectsOf(edits []fileEdit) []string {
	var effects []string
	for _, e := range edits {
		switch {
		case e.action == "add":
			effects = append(effects, "wrote "+e.path)
		case e.action == "delete":
			effects = append(effects, "deleted "+e.path)
		case e.movedTo != "" && e.movedTo != e.path:
			effects = append(effects, "deleted "+e.path, "wrote "+e.movedTo)
		default:
			effects = append(effects, "edited "+e.path)
		}
	}
	return effects
}

// pathsOf names the files of a patch, for a summary.
func pathsOf(edits []fileEdit) string {
	paths := make([]string, len(edits))
	for i, e := range edits {
		paths[i] = e.path
	}
	return strings.Join(paths, ", ")
}
