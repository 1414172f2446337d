package codex

import (
	"cmp"
	"strconv"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// tokenUsage is as Codex counts: input includes the cache, and output reasoning.
type tokenUsage struct {
	Input      jsonl.Count `json:"input_tokens,omitzero"`
	Output     jsonl.Count `json:"output_tokens,omitzero"`
	CacheRead  jsonl.Count `json:"cached_input_tokens,omitzero"`
	CacheWrite jsonl.Count `json:"cache_write_input_tokens,omitzero"`
}

func (u tokenUsage) tokens() capsule.Tokens {
	read, write := max(0, int64(u.CacheRead)), max(0, int64(u.CacheWrite))
	return capsule.Tokens{
		Input: max(0, int64(u.Input)-read-write), Output: max(0, int64(u.Output)), CacheRead: read, CacheWrite: write,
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
	for _, n := range []jsonl.Count{u.Input, u.Output, u.CacheRead, u.CacheWrite} {
		id = append(strconv.AppendInt(id, int64(n), 10), ' ')
	}
	return string(id)
}

// usageRecord counts one response of the model (0.177).
func (p *parser) usageRecord(r *row, specs []capsule.Spec) []capsule.Spec {
	v := &r.Payload
	id := v.ThreadUsage.id()
	if v.ThreadUsage == (tokenUsage{}) {
		id = v.ResponseID + " " + v.Usage.id()
	}
	p.Itemised = true
	return p.spend(specs, id, v.Usage, cmp.Or(v.Model, p.Model))
}

// tokenCount counts a response in a rollout that has only running totals. The
// event is repeated whenever a rate limit changes, and after a compaction.
func (p *parser) tokenCount(r *row, specs []capsule.Spec) []capsule.Spec {
	info, earlier := &r.Payload.Info, p.Total
	if info.Total == (tokenUsage{}) || info.Total == earlier {
		return specs
	}
	p.Total = info.Total
	// A fork starts from its parent's total.
	carriedOver := p.Thread.ForkedFrom != "" && !p.Answered && earlier == tokenUsage{}
	if p.Itemised || carriedOver {
		return specs
	}
	used := info.Total.since(earlier)
	if info.Last != nil {
		used = *info.Last
	}
	return p.spend(specs, info.Total.id(), used, p.Model)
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
