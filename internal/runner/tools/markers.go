package tools

import (
	"regexp"
	"sync"
)

// leftOut is the note that stands for the middle of a command's output.
const leftOut = "%d bytes left out"

// markers matches what purser shows a model in place of a text: a redaction, the mark of
// a cut, an image's description, and leftOut.
var markers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[(?:REDACTED:[a-z0-9-]+|CUT: \d+ bytes in all, sha256:[0-9a-f]+|[a-z]+/[a-z]+: \d+ bytes, sha256:[0-9a-f]{64}|\d+ bytes left out)\]`)
})

// newMarker returns a marker that after has more often than before, or "". Writing it
// would put the marker in place of what it stood for.
func newMarker(before, after string) string {
	found := markers().FindAllString(after, -1)
	if len(found) == 0 {
		return ""
	}
	had := map[string]int{}
	for _, marker := range markers().FindAllString(before, -1) {
		had[marker]++
	}
	for _, marker := range found {
		if had[marker]--; had[marker] < 0 {
			return marker
		}
	}
	return ""
}
