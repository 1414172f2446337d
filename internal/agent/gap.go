package agent

import (
	"fmt"
	"path/filepath"

	"github.com/purser-project/purser/capsule"
)

// A Gap is a part of a source that could not be read.
type Gap struct {
	File   string `json:"file"`
	Line   int64  `json:"line,omitzero"`
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	Reason string `json:"reason"`
}

// Spec returns the spec that seals the gap. The place tells it from another gap
// of the same bytes, and must not change when the file is moved.
func (g Gap) Spec(place string) capsule.Spec {
	where := filepath.Base(g.File)
	if g.Line > 0 {
		where += fmt.Sprintf(":%d", g.Line)
	}
	return capsule.Spec{
		Key:        "gap:" + Digest(place, g.SHA256),
		Kind:       capsule.KindGap,
		Summary:    fmt.Sprintf("%s: %s (%d bytes)", where, g.Reason, g.Size),
		Structured: Raw(g),
	}
}
