package cli

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// printJSON prints one value, indented. A nil slice is an empty list.
func (a *app) printJSON(v any) error { return a.print(v, jsontext.WithIndent("  ")) }

// printJSONLine prints one value on one line.
func (a *app) printJSONLine(v any) error { return a.print(v) }

func (a *app) print(v any, options ...json.Options) error {
	text, err := json.Marshal(v, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...)
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(append(escapeControls(text), '\n'))
	return err
}

// escapeControls escapes the C1 controls in a JSON text. JSON allows them bare, and
// a terminal would obey them.
func escapeControls(text []byte) []byte {
	var out []byte
	for {
		i := bytes.IndexByte(text, 0xc2)
		if i < 0 || i+1 == len(text) {
			if out == nil {
				return text
			}
			return append(out, text...)
		}
		if c := text[i+1]; 0x80 <= c && c <= 0x9f {
			out = fmt.Appendf(append(out, text[:i]...), `\u%04x`, c)
		} else {
			out = append(out, text[:i+2]...)
		}
		text = text[i+2:]
	}
}
