package record

import (
	"context"
	"errors"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/redact"
)

// Seal cleans the specs of one write and appends them, all or none. The receipts,
// and a refusal's place, are those of the specs as they were given. In an excluded
// project nothing is sealed, and there are no receipts; a single spec that names
// such a folder is left out, and its receipt says so.
func (r *Recorder) Seal(ctx context.Context, w ledger.Write, summary *Summary) ([]ledger.Receipt, error) {
	if r.excludes(w.Dir) {
		summary.Excluded += len(w.Specs)
		return nil, nil
	}
	for i := range w.Specs {
		if err := ledger.CheckSpec(&w.Specs[i], w.Origin); err != nil {
			return nil, &ledger.RefusedError{Spec: i, Err: err}
		}
	}
	// A result may come in another call, or another process, than its arguments.
	open := task{name: "open/" + w.Agent + "/" + w.Session}
	if len(r.cfg.Exclude) > 0 || slices.ContainsFunc(w.Specs, spansWrites) {
		stored, err := r.sink.Values(ctx, "open/", []string{open.name})
		if err != nil {
			return nil, err
		}
		open.position = decodePosition(stored[0])
	}
	before, given := open.encode(), len(w.Specs)
	kept, from := r.admit(w.Specs, &open.left)
	p := r.cleaner.prepare(kept, &open.dotenv)
	if w.Specs, w.Dir = p.specs, r.cleaner.Text(w.Dir); !slices.Equal(before, open.encode()) {
		w.Swaps = append(slices.Clip(w.Swaps), open.swap()...)
	}
	results, err := r.sink.Append(ctx, w)
	if refused, ok := errors.AsType[*ledger.RefusedError](err); ok && refused.Spec >= 0 {
		at, _ := slices.BinarySearch(p.places, refused.Spec)
		refused.Spec = from[at]
	}
	if err != nil {
		return nil, err
	}
	if results[0].Conflict {
		return nil, ErrConflict
	}
	summary.add(&w, &results[0], p.redacted)
	summary.Excluded += given - len(kept)
	receipts := slices.Repeat([]ledger.Receipt{{Excluded: true}}, given)
	for i, place := range p.places {
		receipts[from[i]] = results[0].Receipts[place]
	}
	return receipts, nil
}

// spansWrites reports whether a spec opens a call on a .env file, or may end one without
// saying so. For all others the list of open calls need not be read.
func spansWrites(s capsule.Spec) bool {
	if s.EffectiveStatus() == capsule.StatusPending {
		return redact.NamesDotenv(s.Arguments)
	}
	kind := s.EffectiveKind()
	return kind == capsule.KindResult || (kind == capsule.KindCall || len(s.Result) > 0) && len(s.Arguments) <= len("null")
}

// ErrConflict reports that a condition of a write did not hold.
var ErrConflict = errors.New("a condition of the write did not hold")
