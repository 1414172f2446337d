package jsonl

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// Recent is a small map for a parser's saved state. It forgets its oldest
// entries, so that the state does not grow with the transcript.
type Recent[T any] []struct {
	Key   string `json:"k"`
	Value T      `json:"v,omitzero"`
}

// Get returns the value of key, or nil. It is valid until the next Put or Take.
func (r Recent[T]) Get(key string) *T {
	for i := len(r) - 1; i >= 0; i-- {
		if r[i].Key == key {
			return &r[i].Value
		}
	}
	return nil
}

// Take removes key and returns its value.
func (r *Recent[T]) Take(key string) (value T, ok bool) {
	for i := len(*r) - 1; i >= 0; i-- {
		if (*r)[i].Key == key {
			value = (*r)[i].Value
			*r = slices.Delete(*r, i, i+1)
			return value, true
		}
	}
	return value, false
}

// Put makes key the newest of at most limit entries.
func (r *Recent[T]) Put(key string, value T, limit int) {
	r.Take(key)
	if len(*r) >= limit {
		*r = slices.Delete(*r, 0, len(*r)-limit+1)
	}
	*r = append(*r, Recent[T]{{key, value}}...)
}

// Short returns a digest that is long enough to tell apart the entries of one [Recent].
func Short(parts ...string) string { return agent.Digest(parts...)[:10] }

// Random reports whether an id has too much chance in it to be given twice, as
// those of model providers have. Gateways and local models count from call_0 in
// every session, or draw from a thousand numbers.
func Random(id string) bool {
	const minLength, minVariety = 20, 8
	tail := id[strings.IndexByte(id, '_')+1:]
	if len(tail) < minLength {
		return false
	}
	var seen [256]bool
	variety, digits := 0, 0
	for _, c := range []byte(tail) {
		if !seen[c] {
			seen[c] = true
			variety++
		}
		if c <= '9' && c >= '0' || c >= 'A' && c <= 'Z' {
			digits++
		}
	}
	// Words joined by underscores, such as functions.read_file_lines:0, are not chance.
	return variety >= minVariety && digits >= 4
}

// Numbered reports whether an id looks like the output of a counter.
func Numbered(id string) bool {
	return id != "" && id[len(id)-1] >= '0' && id[len(id)-1] <= '9' && !Random(id)
}

// CallKeys gives keys to the calls of one transcript. It is part of a saved state.
type CallKeys struct {
	First Recent[string] `json:"first,omitempty"`
}

// Key returns the key of a call, which is its id. But a model that numbers its
// calls may start again in every reply, so a later call with such an id gets a key
// of its own unless the parts that tell it apart are those of the first.
func (c *CallKeys) Key(id string, parts ...string) string {
	const limit = 64
	if !Numbered(id) {
		return id
	}
	this := Short(parts...)
	first, seen := c.First.Take(id)
	if !seen {
		first = this
	}
	if c.First.Put(id, first, limit); first == this {
		return id
	}
	return id + "#" + this
}

// Env returns a spec's Env from names and values in turn, without the empty values.
func Env(pairs ...string) map[string]any {
	env := make(map[string]any, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			env[pairs[i]] = pairs[i+1]
		}
	}
	return env
}
