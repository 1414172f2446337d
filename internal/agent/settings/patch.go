package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// A Patch holds what removing our entries cannot know about a file's past: whether
// it existed, and whether an empty "hooks": {} was the user's or ours. It leads from
// the file without our entries to the file as it was, and fits no other content.
type Patch struct {
	// Digest is the SHA-256 of the content that the patch fits.
	Digest string `json:"digest"`
	// Missing says that there was no file.
	Missing bool `json:"missing,omitzero"`
	// Text replaces the bytes between From and To.
	From int    `json:"from,omitzero"`
	To   int    `json:"to,omitzero"`
	Text []byte `json:"text,omitzero"`
}

// NewPatch returns the patch that turns stripped into original.
func NewPatch(stripped, original []byte) Patch {
	p := Patch{Digest: digest(stripped), Missing: original == nil}
	if p.Missing {
		return p
	}
	end := len(original)
	for p.From < min(len(stripped), end) && stripped[p.From] == original[p.From] {
		p.From++
	}
	for p.To = len(stripped); min(p.To, end) > p.From && stripped[p.To-1] == original[end-1]; {
		p.To, end = p.To-1, end-1
	}
	p.Text = original[p.From:end]
	return p
}

// Apply returns the original if the patch fits content, and otherwise content.
func (p Patch) Apply(content []byte) []byte {
	switch {
	case p.Digest != digest(content) || p.From < 0 || p.From > p.To || p.To > len(content):
		return content
	case p.Missing:
		return nil
	}
	return append([]byte{}, slices.Concat(content[:p.From], p.Text, content[p.To:])...)
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
