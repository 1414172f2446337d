package codex

import (
	"cmp"
	"strconv"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
)

// tokenUsage is as Codex counts: input includes the cache, and output reasoning.
type tokenUsage struct {
	Input      int64 `json:"input,omitzero"`
	Output     int64 `json:"output,omitzero"`
	CacheRead  int64 `json:"cache_read,omitzero"`
	CacheWrite int64 `json:"cache_write,omitzero"`
}

func (u tokenUsage) tokens() capsule.Tokens {
	read, write := max(0, u.CacheRead), max(0, u.CacheWrite)
	return capsule.Tokens{
		Input: max(0, u.Input-read-write), Output: max(0, u.Output), CacheRead: read, CacheWrite: write,
	}
}

// since returns what a running total has added to an earlier one. A total that
// fell has started again, as it does when 0.40 resumes.
func (u tokenUsage) since(earlier tokenUsage) tokenUsage {
	if u.Input < earlier.Input || u.Output < earlier.Output {
		return u
	}
	return tokenUsage{u.Input - earlier.Input, u.Output - earlier.Output, u.CacheRead - earlier.CacheRead, u.CacheWrite - earlier.CacheWrite}
}

func (u tokenUsage) id() string {
	id := make([]byte, 0, 48)
	for _, n := range []int64{u.Input, u.Output, u.CacheRead, u.CacheWrite} {
		id = append(strconv.AppendInt(id, n, 10), ' ')
	}
	return string(id)
}

// usageRecord counts one response of the model (0.177).
func (p *parser) usageRecord(r *row, specs []capsule.Spec) []capsule.Spec {
	v := &r.Payload
	if v.Last == nil {
		return specs
	}
	id := v.Total.id()
	if v.Total == (tokenUsage{}) {
		id = v.ResponseID + " " + v.Last.id()
	}
	p.Itemised = true
	return p.spend(specs, id, *v.Last, cmp.Or(v.Model, p.Model))
}

// tokenCount counts a response in a rollout that has only running totals. The
// event is repeated whenever a rate limit changes, and after a compaction.
func (p *parser) tokenCount(r *row, specs []capsule.Spec) []capsule.Spec {
	v, earlier := &r.Payload, p.Total
	if v.Total == (tokenUsage{}) || v.Total == earlier {
		return specs
	}
	p.Total = v.Total
	// A fork starts from its parent's total.
	carriedOver := p.Thread.ForkedFrom != "" && !p.Answered && earlier == tokenUsage{}
	if p.Itemised || carriedOver {
		return specs
	}
	used := v.Total.since(earlier)
	if v.Last != nil {
		used = *v.Last
	}
	return p.spend(specs, v.Total.id(), used, p.Model)
}

// spend appends the usage of a response, which id tells from the others of its turn.
func (p *parser) spend(specs []capsule.Spec, id string, used tokenUsage, model string) []capsule.Spec {
	usage := used.tokens().Usage()
	if usage == nil {
		return specs
	}
	key := "usage:" + agent.Digest(p.scope(), id)
	return append(specs, capsule.Spec{Kind: capsule.KindUsage, Key: key, GlobalID: key, Usage: usage, Model: model})
}
