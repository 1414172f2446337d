package cursor

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/livedb"
)

// One view of a database reads no more than this, so that Cursor never waits for us.
const (
	batchMessages = 200
	batchBytes    = 2 << 20
)

// A place is how far a conversation's list of messages was read.
type place struct {
	Version int `json:"v"`
	// Done counts the messages that will not change again, and Last is the id of the last.
	Done int    `json:"done"`
	Last string `json:"last"`
	Dir  string `json:"dir,omitzero"`
	// Asked is the time of the latest prompt in store.db, which dates nothing else.
	Asked time.Time `json:"asked,omitzero"`
	// Open has the place in the list of each call in store.db that awaits its result.
	Open jsonl.Recent[int] `json:"open,omitempty"`

	next int // beyond Done if a message that may still change was passed in this run
}

// start returns the first of count messages to read. A rewind or a summary replaces
// the list, which is then read from its beginning.
func (p *place) start(count int, id func(int) string) int {
	if p.Done < 0 || p.Done > count || p.Done > 0 && id(p.Done-1) != p.Last {
		*p = place{Version: p.Version, Dir: p.Dir}
	}
	return max(p.Done, p.next)
}

// pass moves beyond the message at index i.
func (p *place) pass(i int, id string, final bool) {
	if p.next = i + 1; final && p.Done == i {
		p.Done, p.Last = i+1, id
	}
}

// batches reads a database with a new view for each batch.
func batches(src agent.Source, state []byte, read func(*livedb.View, agent.Source, *place) (agent.Batch, error)) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		var at place
		if agent.Unmarshal(state, &at) != nil || at.Version != stateVersion {
			at = place{Version: stateVersion}
		}
		for {
			var b agent.Batch
			err := livedb.Read(src.Path, func(v *livedb.View) (err error) { b, err = read(v, src, &at); return err })
			if err != nil {
				yield(agent.Batch{}, err)
				return
			}
			if b.State, b.Dir = agent.Raw(at), at.Dir; !b.More {
				b.Progress = src.Size
			}
			if !yield(b, nil) || !b.More {
				return
			}
		}
	}
}

// fetch returns the value that a query finds for a key, or nil.
func fetch(v *livedb.View, query, key string) (value []byte, err error) {
	err = v.Query(query, func(r livedb.Row) error { value = r.Bytes(0); return livedb.Stop }, key)
	return value, err
}

// decode reads a row's JSON, or says why it is a gap.
func decode[T any](value []byte, into *T) (reason string) {
	switch {
	case len(value) == 0:
		return "is missing"
	case len(value) > jsonl.MaxLine:
		return "has over 64 MiB"
	case jsonl.TooDeep(value) || jsonl.Decode(value, into) != nil:
		return "is not a JSON object"
	}
	return ""
}

func gap(path, key string, value []byte, reason string) capsule.Spec {
	sum := sha256.Sum256(value)
	return agent.Gap{File: path, Size: int64(len(value)), SHA256: hex.EncodeToString(sum[:]), Reason: key + " " + reason}.Spec(key)
}
