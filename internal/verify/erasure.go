package verify

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"unique"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A digest stands for a hash in a quarter of its room.
type digest [16]byte

func digestOf(hash string) digest {
	sum := sha256.Sum256([]byte(hash))
	return digest(sum[:])
}

// A tombstone is what an erasure says of one capsule, in 48 bytes.
type tombstone struct {
	sequence       int64
	hash, previous digest
	kind           unique.Handle[capsule.Kind]
}

// erasures holds what the sound erasure capsules say.
type erasures struct {
	tombstones map[Name][]tombstone
	sorted     sync.Once
	listed     []Erasure
}

func (es *erasures) erase(e *entry) error {
	var body format.Erasure
	if _, _, err := e.Decode(&body); err != nil {
		return errors.New("the erasure is malformed")
	}
	name := Name{body.Agent, body.Session}
	if name.Agent == format.OwnAgent {
		return errors.New("the erasure names the ledger's own chain, which is never erased")
	}
	if es.tombstones == nil {
		es.tombstones = map[Name][]tombstone{}
	}
	stones := es.tombstones[name]
	for _, c := range body.Capsules {
		stones = append(stones, tombstone{c.Sequence, digestOf(c.Hash), digestOf(c.PreviousHash), unique.Make(c.Kind)})
	}
	es.tombstones[name] = stones

	// One command seals an erasure for every few hundred capsules.
	n := int64(len(body.Capsules))
	if last := len(es.listed) - 1; last >= 0 && es.listed[last].Name == name && es.listed[last].By == body.By &&
		es.listed[last].Reason == body.Reason && e.signed.at.Sub(es.listed[last].At).Abs().Minutes() < 1 {
		es.listed[last].Capsules += n
	} else if len(es.listed) < MaxProblems {
		es.listed = append(es.listed, Erasure{Name: name, Capsules: n, By: body.By, At: e.signed.at, Reason: body.Reason})
	}
	return nil
}

// openErased takes the header of a row with no text from the erasure that names it.
// The capsule's time is then the column's, which nothing signs.
func (es *erasures) openErased(e *entry, k *key) {
	bySequence := func(a, b tombstone) int { return cmp.Compare(a.sequence, b.sequence) }
	es.sorted.Do(func() {
		for _, stones := range es.tombstones {
			slices.SortStableFunc(stones, bySequence)
		}
	})
	e.opened = true
	stones := es.tombstones[e.filed()]
	i, found := slices.BinarySearchFunc(stones, tombstone{sequence: e.Sequence}, bySequence)
	switch {
	case !found:
		e.fault = errors.New("its text is gone, and no erasure accounts for that")
	case stones[i].hash != digestOf(e.Hash):
		e.fault = errors.New("its text is gone, and the erasure names another hash")
	case !k.signed(e.Hash, e.Signature):
		e.fault = capsule.ErrSignature
	default:
		e.erased, e.version = &stones[i], format.Version
		e.signed = header{chain: e.filed(), sequence: e.Sequence, at: e.At, version: format.Version, kind: stones[i].kind.Value(), signer: k.fingerprint}
	}
}

// link returns the place that a sound entry claims, for a chain that ends in head.
func (e *entry) link(head string) capsule.Header {
	h := capsule.Header{Sequence: e.signed.sequence, PreviousHash: e.signed.previous}
	if e.erased != nil {
		if h.PreviousHash = head; e.erased.previous != digestOf(head) {
			h.PreviousHash = "another than " + head
		}
	}
	return h
}
