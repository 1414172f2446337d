package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/redact"
)

// A desk is the ledger as one person on one machine may use it: each write names its
// sender, and no register is in reach but their own.
type desk struct {
	*Server
	who    *caller
	prefix string
}

// desk returns the caller's desk. The server's own notes on a client are at another than
// any that the client can name.
func (s *Server) desk(who *caller, space ...string) desk {
	return desk{s, who, "client/" + agent.Digest(append(space, who.Person)...) + "/"}
}

// register keeps a name within what an index takes.
func (d desk) register(name string) string {
	if len(name) > ledger.MaxName {
		return d.prefix + "#" + agent.Digest(name)
	}
	return d.prefix + "=" + name
}

// sign makes the writes the caller's.
func (d desk) sign(writes []ledger.Write) {
	for i := range writes {
		w := &writes[i]
		w.Sender, w.Owner, w.Swaps = d.who.Person, d.who.only(), slices.Clone(w.Swaps)
		for j := range w.Swaps {
			w.Swaps[j].Name = d.register(w.Swaps[j].Name)
		}
	}
}

func (d desk) Append(ctx context.Context, writes ...ledger.Write) ([]ledger.Result, error) {
	d.sign(writes)
	ctx, cancel := writing(ctx)
	defer cancel()
	results, err := d.Ledger.Append(ctx, writes...)
	for i := range results {
		d.metrics.capsules.Add(results[i].Sealed)
	}
	d.watch.poke()
	return results, err
}

func (d desk) Values(ctx context.Context, _ string, names []string) ([][]byte, error) {
	own := make([]string, len(names))
	for i, name := range names {
		own[i] = d.register(name)
	}
	return d.Ledger.Values(ctx, d.prefix, own)
}

func tooMany(n, limit int, what string) error {
	if n <= limit {
		return nil
	}
	return problem(http.StatusRequestEntityTooLarge, "the request has %d %s; the limit is %d", n, what, limit)
}

func parseSpecs(write int, given []api.Spec) ([]capsule.Spec, error) {
	specs := make([]capsule.Spec, len(given))
	for i, text := range given {
		var err error
		if specs[i], err = record.ParseSpec(text); err != nil {
			return nil, &ledger.RefusedError{Write: write, Spec: i, Err: err}
		}
	}
	return specs, nil
}

func receipts(from []ledger.Receipt) []api.Receipt {
	wire := make([]api.Receipt, len(from))
	for i, receipt := range from {
		wire[i] = api.Receipt(receipt)
	}
	return wire
}

func (s *Server) sealSpecs(ctx context.Context, who *caller, in *body[api.SealRequest]) (api.Sealed, error) {
	if err := tooMany(len(in.Body.Specs), api.MaxSpecs, "specs"); err != nil {
		return api.Sealed{}, err
	}
	specs, err := parseSpecs(0, in.Body.Specs)
	if err != nil {
		return api.Sealed{}, err
	}
	return s.seal(ctx, who, ledger.Write{Agent: in.Body.Agent, Session: in.Body.Session, Dir: in.Body.Dir, Specs: specs})
}

// seal does for a program what `purser seal` does.
func (s *Server) seal(ctx context.Context, who *caller, w ledger.Write) (api.Sealed, error) {
	w.Origin = format.FromSDK
	if err := ledger.CheckChain(w.Agent, w.Session, w.Origin); err != nil {
		return api.Sealed{}, invalid(err)
	}
	cleaner, done := s.cleaner()
	defer done()
	var summary record.Summary
	given, err := record.With(s.Config, s.desk(who), cleaner).Seal(ctx, w, &summary)
	if given == nil {
		given = slices.Repeat([]ledger.Receipt{{Excluded: true}}, len(w.Specs))
	}
	return api.Sealed{Receipts: receipts(given), Sealed: summary.Capsules, Redacted: summary.Redacted, Mismatch: summary.Mismatches > 0}, err
}

func (s *Server) write(ctx context.Context, who *caller, in *body[api.Batch]) (out api.BatchResult, err error) {
	specs, positions := 0, 0
	for _, w := range in.Body.Writes {
		specs, positions = specs+len(w.Specs), positions+len(w.Positions)
	}
	if err := cmp.Or(tooMany(len(in.Body.Writes), api.MaxSpecs, "writes"), tooMany(specs, api.MaxSpecs, "specs"),
		tooMany(positions, api.MaxSpecs, "positions")); err != nil {
		return out, err
	}
	cleaner, done := s.cleaner()
	defer done()
	writes := make([]ledger.Write, len(in.Body.Writes))
	out.Results = make([]api.WriteResult, len(writes))
	for i := range writes {
		if writes[i], err = parseWrite(i, &in.Body.Writes[i]); err != nil {
			return out, err
		}
		writes[i].Dir = cleaner.Text(writes[i].Dir)
		for j := range writes[i].Specs {
			spec := &writes[i].Specs[j]
			out.Results[i].Redacted += cleaner.Clean(spec, redact.NamesDotenv(spec.Arguments))
		}
	}
	results, err := s.desk(who, in.Body.Machine).Append(ctx, writes...)
	for i, result := range results {
		wire := &out.Results[i]
		wire.Conflict, wire.Receipts, wire.Sealed, wire.Added = result.Conflict, receipts(result.Receipts), result.Sealed, result.Added
	}
	return out, err
}

func parseWrite(index int, given *api.Write) (w ledger.Write, err error) {
	w = ledger.Write{Agent: given.Agent, Session: given.Session, Origin: cmp.Or(given.Origin, format.FromSDK), Dir: given.Dir, Fresh: given.Fresh}
	if !w.Origin.Outside() {
		err = fmt.Errorf("the origin %.40q is not one of transcript, hook, sdk", w.Origin)
	}
	for _, position := range given.Positions {
		swap := ledger.Swap{Name: position.Name, Version: ledger.AnyVersion, Value: position.Value}
		if position.Version != nil {
			swap.Version = *position.Version
		}
		if w.Swaps = append(w.Swaps, swap); len(swap.Value) > api.MaxPosition {
			err = errors.New("a position has over 4 MiB")
		}
	}
	if err != nil {
		return w, &ledger.RefusedError{Write: index, Spec: -1, Err: err}
	}
	w.Specs, err = parseSpecs(index, given.Specs)
	return w, err
}

func (s *Server) positions(ctx context.Context, who *caller, in *body[api.PositionQuery]) (out api.Positions, err error) {
	if err = tooMany(len(in.Body.Names), api.MaxNames, "names"); err != nil {
		return out, err
	}
	// A name that is asked for again and again would multiply its value.
	if len(slices.Compact(slices.Sorted(slices.Values(in.Body.Names)))) < len(in.Body.Names) {
		return out, invalid(errors.New("a name is given twice"))
	}
	out.Values, err = s.desk(who, in.Body.Machine).Values(ctx, "", in.Body.Names)
	return out, err
}
