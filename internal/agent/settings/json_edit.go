package settings

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// Set makes value the value at p, and creates the objects that lead to it. An equal
// value stays as it is written.
func (j *JSON) Set(p Path, value any) error {
	raw, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("%s: %w", j.path, err)
	}
	if old := j.find(p); old != nil {
		have, want := jsontext.Value(j.Standard(p)), jsontext.Value(raw).Clone()
		if have.Canonicalize() == nil && want.Canonicalize() == nil && bytes.Equal(have, want) {
			return nil
		}
		spread := bytes.ContainsRune(j.data[old.StartOffset:old.EndOffset], '\n')
		j.splice(old.StartOffset, old.EndOffset, j.layOut(raw, spread, j.indentAt(old.StartOffset)))
		return j.parse()
	}
	if len(p) == 0 {
		return j.begin(raw)
	}
	parent := p[:len(p)-1]
	key, ok := p[len(p)-1].(string)
	switch {
	case !ok:
		return fmt.Errorf("%s: no element %v", j.path, p)
	case j.find(parent) == nil:
		return j.Set(parent, map[string]jsontext.Value{key: raw})
	}
	name, err := json.Marshal(key)
	if err != nil {
		return fmt.Errorf("%s: %w", j.path, err)
	}
	return j.add(parent, '{', string(name)+": ", raw)
}

// Append adds value to the end of the array at p, which it creates if need be.
func (j *JSON) Append(p Path, value any) error {
	if j.find(p) == nil {
		return j.Set(p, []any{value})
	}
	raw, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("%s: %w", j.path, err)
	}
	return j.add(p, '[', "", raw)
}

// begin gives a blank file its object.
func (j *JSON) begin(raw []byte) error {
	object := j.layOut(raw, true, "") + j.newline
	if j.lineStart(len(j.data)) != len(j.data) {
		object = j.newline + object
	}
	j.splice(len(j.data), len(j.data), object)
	return j.parse()
}

// add writes one more item into a container, in the layout of its neighbours.
func (j *JSON) add(p Path, kind hujson.Kind, label string, raw []byte) error {
	v := j.find(p)
	if v.Value.Kind() != kind {
		want := "an object"
		if kind == '[' {
			want = "a list"
		}
		return j.fault(j.lineOf(v.StartOffset), fmt.Sprintf("%q should be %s", fmt.Sprint(p[len(p)-1]), want))
	}
	items, closer := itemsOf(v), v.EndOffset-1
	outer := j.indentAt(v.StartOffset)
	indent, tail := outer+j.indentUnit(), v.StartOffset+1
	var last item
	var comma string
	if len(items) > 0 {
		last = items[len(items)-1]
		tail = last.value.EndOffset
		if last.value.AfterExtra != nil { // the user ends lists with a comma
			tail, comma = last.comma()+1, ","
		}
		if j.lineStart(last.first().StartOffset) > v.StartOffset {
			indent = j.indentAt(last.first().StartOffset)
		}
	}

	// Comments after the last item are about that item, so ours goes after them.
	at := tail + len(bytes.TrimRight(j.data[tail:closer], blanks))
	switch end := j.lineEnd(at); {
	case end < closer:
		j.splice(end, end, j.newline+indent+label+j.layOut(raw, true, indent)+comma)
	case len(items) == 0 && (len(p) == 0 || j.lineStart(v.StartOffset) > j.root.StartOffset):
		j.splice(at, at, j.newline+indent+label+j.layOut(raw, true, indent)+j.newline+outer)
	default:
		j.splice(at, at, " "+label+j.layOut(raw, false, "")+comma)
	}
	if len(items) > 0 && comma == "" {
		j.splice(last.value.EndOffset, last.value.EndOffset, ",")
	}
	return j.parse()
}

// Remove takes out the value at p, if there is one, and then each container on the
// path that this leaves with neither items nor comments. The outermost object stays.
func (j *JSON) Remove(p Path) error {
	if len(p) == 0 || j.find(p) == nil {
		return nil
	}
	parent := p[:len(p)-1]
	items := itemsOf(j.find(parent))
	j.cut(items, indexOf(items, p[len(p)-1]))
	if err := j.parse(); err != nil {
		return err
	}
	v := j.find(parent)
	if len(bytes.Trim(j.data[v.StartOffset+1:v.EndOffset-1], blanks)) > 0 {
		return nil
	}
	if len(parent) > 0 && !j.shadows(parent) {
		return j.Remove(parent)
	}
	j.splice(v.StartOffset+1, v.EndOffset-1, "")
	return j.parse()
}

// shadows reports whether removing p would bring an earlier value of its key to life.
func (j *JSON) shadows(p Path) bool {
	items, step := itemsOf(j.find(p[:len(p)-1])), p[len(p)-1]
	return indexOf(items[:indexOf(items, step)], step) >= 0
}

// cut undoes what add did: it removes an item, one comma and the space before it.
func (j *JSON) cut(items []item, i int) {
	it := items[i]
	from, to := it.first().StartOffset, it.value.EndOffset
	ownComma := i < len(items)-1 || it.value.AfterExtra != nil
	if ownComma {
		j.splice(it.comma(), it.comma()+1, "")
	}
	switch start := len(bytes.TrimRight(j.data[:from], " \t")); {
	case j.lineStart(start) != start:
		from = start
	case len(bytes.Trim(j.data[to:j.lineEnd(to)], blanks)) == 0:
		from = j.breakBefore(start)
	default: // the line goes on, and the break before it may end a comment
		to = len(j.data) - len(bytes.TrimLeft(j.data[to:], " \t"))
	}
	j.splice(from, to, "")
	if !ownComma && i > 0 {
		j.splice(items[i-1].comma(), items[i-1].comma()+1, "")
	}
}

func (j *JSON) indentAt(offset int) string {
	line := j.data[j.lineStart(offset):offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// indentUnit returns one level of the file's indentation.
func (j *JSON) indentUnit() string {
	for _, it := range itemsOf(j.root) {
		if at := it.first().StartOffset; j.lineStart(at) > j.root.StartOffset && j.indentAt(at) != "" {
			return j.indentAt(at)
		}
	}
	return "  "
}

// layOut formats a value on one line, or spread over lines below the given indent.
func (j *JSON) layOut(raw []byte, spread bool, indent string) string {
	v := jsontext.Value(raw).Clone()
	// Neither call can fail: raw is our own encoding, and indents are blanks.
	if !spread {
		_ = v.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
		return string(v)
	}
	_ = v.Indent(jsontext.WithIndent(j.indentUnit()))
	return strings.ReplaceAll(string(v), "\n", j.newline+indent)
}
