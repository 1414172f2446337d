package ledger

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// veil returns the writes with the adapters' digests keyed. Where an agent gives no id,
// an adapter digests the text as it was before redaction. Sealed as it is, that digest
// would confirm a guess at a secret that was redacted, or later erased.
func (d drafter) veil(writes []Write) []Write {
	writes = slices.Clone(writes)
	for i := range writes {
		w := &writes[i]
		if w.Origin.Scope() != format.FromTranscript.Scope() {
			continue
		}
		w.Specs = slices.Clone(w.Specs)
		for j := range w.Specs {
			s := &w.Specs[j]
			s.Key, s.ParentKey = d.veilKey(s.Key), d.veilKey(s.ParentKey)
			if len(s.GlobalID) >= digestDigits && len(s.GlobalID) <= MaxName { // a longer one must still be refused
				s.GlobalID = d.keys.MAC("global id", s.GlobalID)[:digestDigits]
			}
		}
	}
	return writes
}

const digestDigits = 32

// veilKey changes only keys of the form KIND:DIGEST. Others are the agent's own ids, by
// which the gate's decisions find their calls.
func (d drafter) veilKey(key string) string {
	kind, rest, _ := strings.Cut(key, ":")
	switch capsule.Kind(kind) {
	case capsule.KindPrompt, capsule.KindReply, capsule.KindThinking, capsule.KindNote, capsule.KindCall:
		if len(rest) >= digestDigits && len(key) <= MaxName {
			return kind + ":" + d.keys.MAC("key", key)[:digestDigits]
		}
	}
	return key
}
