package agent

import (
	"bytes"
	"encoding/json"

	"github.com/purser-project/purser/internal/canon"
)

// OrEmpty returns a call's arguments, or an empty object where it has none.
func OrEmpty(arguments json.RawMessage) json.RawMessage {
	if given := bytes.TrimSpace(arguments); len(given) == 0 || string(given) == "null" {
		return json.RawMessage("{}")
	}
	return arguments
}

// Fingerprint stands for a call whose arguments all count, however their JSON is spelled.
func Fingerprint(tool string, arguments []byte) string {
	if canonical, err := canon.Append(nil, arguments); err == nil {
		arguments = canonical
	}
	return Digest(tool, string(arguments))
}
