package timeline

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Text returns what a person would read in a result: a string itself, the text of a
// list of content blocks, or a command's output. Any other value stays JSON.
func Text(value json.RawMessage) string {
	var text string
	switch jsontext.Value(value).Kind() {
	case 0, 'n':
		return ""
	case '"':
		if unmarshal(value, &text) == nil {
			return text
		}
	case '[':
		var blocks []struct {
			Text *string `json:"text"`
		}
		if unmarshal(value, &blocks) != nil {
			break
		}
		texts := make([]string, len(blocks))
		for i, block := range blocks {
			if block.Text == nil {
				return string(value)
			}
			texts[i] = strings.TrimSuffix(*block.Text, "\n")
		}
		return strings.Join(texts, "\n")
	case '{':
		var ran struct {
			Output   string         `json:"output"`
			ExitCode jsontext.Value `json:"exit_code"`
			Metadata struct {
				ExitCode jsontext.Value `json:"exit_code"`
			} `json:"metadata"`
			Rest jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only encoding/json's options
		}
		if unmarshal(value, &ran) != nil || len(ran.Rest) > 0 {
			break
		}
		switch code := cmp.Or(string(ran.ExitCode), string(ran.Metadata.ExitCode)); {
		case code != "" && code != "0" && code != "null":
			return "Exit code " + code + "\n" + ran.Output
		case code != "" || ran.Output != "":
			return ran.Output
		}
	}
	return string(value)
}

// Subject returns a call's summary, or failing that its arguments.
func (e *Entry) Subject() string {
	if e.Summary != "" || e.Call == nil {
		return e.Summary
	}
	if arguments := string(e.Call.Arguments); arguments != "{}" && arguments != "null" {
		return arguments
	}
	return ""
}
