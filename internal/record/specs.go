package record

import (
	"context"
	"errors"
	"slices"

	"github.com/purser-project/purser/internal/ledger"
)

// Seal cleans the specs of one write and appends them, all or none. The receipts,
// and a refusal's place, are those of the specs as they were given. In an excluded
// project nothing is sealed, and there are no receipts.
func (r *Recorder) Seal(ctx context.Context, w ledger.Write, summary *Summary) ([]ledger.Receipt, error) {
	if r.excludes(w.Dir) || slices.ContainsFunc(w.Specs, r.excludesSpec) {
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
	stored, err := r.sink.Values(ctx, "open/", []string{open.name})
	if err != nil {
		return nil, err
	}
	open.position = decodePosition(stored[0])
	before := open.dotenv
	p := r.cleaner.prepare(w.Specs, &open.dotenv)
	if w.Specs, w.Dir = p.specs, r.cleaner.Text(w.Dir); !slices.Equal(before, open.dotenv) {
		w.Swaps = append(slices.Clip(w.Swaps), open.swap()...)
	}
	results, err := r.sink.Append(ctx, w)
	if refused, ok := errors.AsType[*ledger.RefusedError](err); ok && refused.Spec >= 0 {
		refused.Spec, _ = slices.BinarySearch(p.places, refused.Spec)
	}
	if err != nil {
		return nil, err
	}
	if results[0].Conflict {
		return nil, ErrConflict
	}
	summary.add(&w, &results[0], p.redacted)
	receipts := make([]ledger.Receipt, len(p.places))
	for i, place := range p.places {
		receipts[i] = results[0].Receipts[place]
	}
	return receipts, nil
}

// ErrConflict reports that a condition of a write did not hold.
var ErrConflict = errors.New("a condition of the write did not hold")
