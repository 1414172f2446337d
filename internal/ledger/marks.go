package ledger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/google/uuid"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Marks are what the writer remembers of sealed capsules, so that it need not read
// them. They hold no content, and so outlast an erasure.

type digest [16]byte

func digestOf(parts ...string) digest {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

// about makes the digests of one call begin alike, so that a commit finds them on one page.
// It takes the call's id, or the key of a decision on it.
func (d digest) about(name string) digest {
	shared := digestOf(format.CallOfKey(name))
	copy(d[:2], shared[:])
	return d
}

func keyDigest(origin format.Origin, key string) digest {
	return digestOf("key", string(origin.Scope()), key).about(key)
}

func decisionDigest(callID string) digest { return digestOf("decision", callID).about(callID) }

// A markKey's scope is a chain's id, 0 for what holds across chains, or negative for a
// list of action capsules or the backlog.
type markKey struct {
	scope  int64
	digest digest
}

// compare gives the table's order, in which writing touches each page once.
func (k markKey) compare(o markKey) int {
	return cmp.Or(cmp.Compare(k.scope, o.scope), bytes.Compare(k.digest[:], o.digest[:]))
}

type flags uint16

const (
	// Of a key.
	toldCall flags = 1 << iota
	toldResult
	failed
	refused
	copied // the capsule is in another chain
	// Of a decision.
	lets     // the call may run, if only once the agent's user agrees
	asks     // the agent's user decides
	approved // by a person
	// Of an action capsule.
	dispatched
)

// A mark points at a capsule.
type mark struct {
	flags           flags
	chain, sequence int64
	id              uuid.UUID
	print           string // of a call's arguments
	text            string // of a queue; of a decision, its action_id
}

func (m mark) has(f flags) bool { return m.flags&f != 0 }

func (m mark) encode() []byte {
	data := append(make([]byte, 0, 32+len(m.print)+len(m.text)), m.id[:]...)
	for _, n := range [...]int64{int64(m.flags), m.chain, m.sequence, int64(len(m.print))} {
		data = binary.AppendUvarint(data, uint64(n))
	}
	return append(append(data, m.print...), m.text...)
}

func decodeMark(data []byte) (m mark) {
	data = data[copy(m.id[:], data):]
	next := func() int64 {
		n, size := binary.Uvarint(data)
		data = data[max(size, 0):]
		return int64(n)
	}
	m.flags, m.chain, m.sequence = flags(next()), next(), next()
	split := min(max(next(), 0), int64(len(data)))
	m.print, m.text = string(data[:split]), string(data[split:])
	return m
}

// marks is the table as one transaction sees it. Its first error sticks, and shows in flush.
type marks struct {
	tx    db.Tx
	known map[markKey]*mark // nil for one that is known to be absent
	dirty map[markKey]bool
	late  map[markKey]bool // those of dirty that may wait in the backlog
	whole map[int64]bool   // scopes of which known has every mark
	err   error
}

func newMarks(tx db.Tx) *marks {
	return &marks{tx: tx, known: map[markKey]*mark{}, dirty: map[markKey]bool{}, late: map[markKey]bool{}, whole: map[int64]bool{}}
}

const (
	selectMark = "SELECT value FROM marks WHERE scope = $1 AND digest = $2"
	putMark    = "INSERT INTO marks (scope, digest, value) VALUES ($1, $2, $3) ON CONFLICT (scope, digest) DO UPDATE SET value = excluded.value"
	deleteMark = "DELETE FROM marks WHERE scope = $1 AND digest = $2"
)

// lacking notes as absent the marks that are not known, and returns how to ask for them.
func (s *marks) lacking(keys []markKey) (missing []markKey, args []db.Args) {
	for _, key := range keys {
		if s.whole[key.scope] {
			continue
		} else if _, ok := s.known[key]; !ok {
			s.known[key] = nil
			missing, args = append(missing, key), append(args, db.Args{key.scope, key.digest[:]})
		}
	}
	return missing, args
}

// load fetches marks together, ahead of their use.
func (s *marks) load(keys ...markKey) {
	if missing, args := s.lacking(keys); len(missing) > 0 && s.err == nil {
		s.err = s.tx.Query(selectMark, func(i int, r db.Row) error {
			s.known[missing[i]] = new(decodeMark(r.Bytes(0)))
			return nil
		}, args...)
	}
}

func (s *marks) get(key markKey) (mark, bool) {
	m, ok := s.known[key]
	if !ok {
		s.load(key)
		m = s.known[key]
	}
	if m != nil {
		return *m, true
	}
	return mark{}, false
}

func (s *marks) put(key markKey, m mark) { s.known[key], s.dirty[key] = &m, true }

func (s *marks) delete(key markKey) { s.known[key], s.dirty[key] = nil, true }

func (s *marks) flush() error {
	keys := make([]markKey, 0, len(s.dirty))
	for key := range s.dirty {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, markKey.compare)
	var puts, deletes []db.Args
	for i := range keys {
		if key, m := &keys[i], s.known[keys[i]]; m != nil {
			puts = append(puts, db.Args{key.scope, key.digest[:], m.encode()})
		} else {
			deletes = append(deletes, db.Args{key.scope, key.digest[:]})
		}
	}
	if s.err == nil && len(puts) > 0 {
		s.err = s.tx.Exec(putMark, puts...)
	}
	if s.err == nil && len(deletes) > 0 {
		s.err = s.tx.Exec(deleteMark, deletes...)
	}
	return s.err
}
