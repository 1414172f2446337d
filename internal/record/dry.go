package record

import (
	"cmp"
	"context"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
)

// Dry is a [Sink] that counts and stores nothing. It knows the ledger's positions
// and not its keys, so a transcript that has moved counts as new.
type Dry struct {
	Ledger Sink // nil if there is none yet
	seen   map[string]bool
}

// Values implements [Sink].
func (d *Dry) Values(ctx context.Context, prefix string, names []string) ([][]byte, error) {
	if d.Ledger == nil {
		return make([][]byte, len(names)), nil
	}
	return d.Ledger.Values(ctx, prefix, names)
}

// Append implements [Sink].
func (d *Dry) Append(_ context.Context, writes ...ledger.Write) ([]ledger.Result, error) {
	if d.seen == nil {
		d.seen = map[string]bool{}
	}
	results := make([]ledger.Result, len(writes))
	for i, w := range writes {
		result := &results[i]
		for _, s := range w.Specs {
			kind, status := s.EffectiveKind(), s.EffectiveStatus()
			name := agent.Digest(w.Agent, string(kind), cmp.Or(s.GlobalID, w.Session+"/"+s.Key))
			result.Receipts = append(result.Receipts, ledger.Receipt{New: !d.seen[name]})
			if d.seen[name] {
				continue
			}
			d.seen[name] = true
			result.Sealed++
			result.Added.Tokens = result.Added.Tokens.Plus(capsule.TokensOf(s.Usage))
			switch kind {
			case capsule.KindGap:
				result.Added.Gaps++
			case capsule.KindCall:
				result.Added.ToolCalls++
			}
			if (kind == capsule.KindCall || kind == capsule.KindResult) && (status == capsule.StatusFailure || status == capsule.StatusBlocked) {
				result.Added.Failed++
			}
		}
	}
	return results, nil
}
