// Package attest keeps action capsules in the ledger: it seals what callers state,
// and reads trails back. The gate's own statements are made in package gate.
package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
)

// DefaultAgent names the chains of statements whose caller names no session.
const DefaultAgent = "actions"

// ErrNoPerson refuses human_disposed from a caller who is not known to be a person.
var ErrNoPerson = errors.New("human_disposed needs a person: one at a terminal, or with an approver's or admin's token")

// An InvalidError blames a request, or the statement at Index in it.
type InvalidError struct {
	Index int
	Err   error
}

func (e *InvalidError) Error() string { return e.Err.Error() }

// Unwrap returns the reason.
func (e *InvalidError) Unwrap() error { return e.Err }

// A Sealer seals one caller's statements in one session. It serves one goroutine.
type Sealer struct {
	Config  *config.Config
	Ledger  *ledger.Ledger
	Cleaner *record.Cleaner
	// Agent and Session default to [DefaultAgent] and the sender.
	Agent, Session string
	Sender         string
	// Owner, if set, must have begun the session, and that of each parent.
	Owner string
	// Person says that the caller is known to be one.
	Person bool

	operator string
}

// Seal stores statements, all or none, and returns a receipt for each.
func (s *Sealer) Seal(ctx context.Context, actions []api.Action) ([]api.ActionReceipt, error) {
	w := ledger.Write{
		Agent: cmp.Or(s.Agent, DefaultAgent), Session: cmp.Or(s.Session, s.Sender, "local"),
		Origin: format.FromAttest, Sender: s.Sender, Owner: s.Owner, Fresh: true,
	}
	if err := ledger.CheckChain(w.Agent, w.Session, format.FromSDK); err != nil {
		return nil, &InvalidError{Err: err}
	}
	s.operator = Operator(s.Config, s.Ledger.Keys())
	for ctx.Err() == nil {
		b := batch{Sealer: s, write: w, byID: map[string]*ledger.Statement{}, byKey: map[string]int{}}
		var err error
		if slices.ContainsFunc(actions, func(a api.Action) bool { return a.Key != "" || a.Confirms != "" }) {
			err = s.Ledger.View(ctx, func(r *ledger.Reader) error { return b.plan(r, actions) })
		} else {
			err = b.plan(nil, actions)
		}
		if err != nil || len(b.write.Specs) == 0 {
			return b.receipts, err
		}
		results, err := s.Ledger.Append(ctx, b.write)
		if err != nil {
			return nil, err
		} else if results[0].Conflict { // a twin with the same key was quicker
			continue
		}
		for i, spec := range b.specOf {
			if spec >= 0 {
				b.receipts[i].Sequence = results[0].Receipts[spec].Sequence
			}
		}
		return b.receipts, nil
	}
	return nil, ctx.Err()
}

// A batch is one attempt to store a request.
type batch struct {
	*Sealer
	write    ledger.Write
	receipts []api.ActionReceipt
	specOf   []int // for each receipt; -1 if it was sealed before
	byID     map[string]*ledger.Statement
	byKey    map[string]int // places in receipts
}

// plan needs a reader only for statements that have a key or a parent.
func (b *batch) plan(r *ledger.Reader, actions []api.Action) (err error) {
	var chain format.Chain
	if r != nil {
		var exists bool
		if chain, exists, err = r.Chain(b.write.Agent, b.write.Session); err != nil {
			return err
		} else if exists && b.Owner != "" && chain.Owner != b.Owner {
			return ledger.ErrNotOwner
		}
	}
	for i, in := range actions {
		if len(in.Key) > 1000 {
			return &InvalidError{i, errors.New("the key has over 1,000 bytes")}
		}
		if known, err := b.repeat(r, chain, in.Key); err != nil {
			return err
		} else if known {
			continue
		}
		parent, err := b.parent(r, in.Confirms)
		if invalid, ok := errors.AsType[*InvalidError](err); ok {
			return &InvalidError{i, invalid.Err}
		} else if errors.Is(err, ledger.ErrNoAction) {
			return &InvalidError{i, hint.Wrap(err, "a parent must be in this ledger; cite another ledger's capsule with --references")}
		} else if err != nil {
			return err
		}
		if err := b.add(in, parent); err != nil {
			return &InvalidError{i, err}
		}
	}
	return nil
}

// keyPrefix keeps callers' keys apart from the ids that stand in for missing ones.
const keyPrefix = "key:"

// repeat gives the receipt of the statement that has a key already, if there is one.
func (b *batch) repeat(r *ledger.Reader, chain format.Chain, key string) (bool, error) {
	if key == "" {
		return false, nil
	} else if i, found := b.byKey[key]; found {
		b.receipts, b.specOf = append(b.receipts, b.receipts[i]), append(b.specOf, b.specOf[i])
		b.receipts[len(b.receipts)-1].New = false
		return true, nil
	}
	b.byKey[key] = len(b.receipts)
	row, found, err := r.Keyed(chain, format.FromAttest, keyPrefix+key)
	if !found {
		return false, err
	}
	kept, err := ledger.StatementOf(row)
	if err != nil {
		return false, err
	} else if kept.Text == nil {
		return false, &InvalidError{len(b.receipts), fmt.Errorf("the statement with the key %.70q was erased", key)}
	}
	b.receipts = append(b.receipts, api.ActionReceipt{ID: kept.ID, Agent: row.Agent, Session: row.Session, Sequence: row.Sequence, Capsule: kept.Text})
	b.specOf = append(b.specOf, -1)
	return true, nil
}

func (b *batch) parent(r *ledger.Reader, id string) (*ledger.Statement, error) {
	switch {
	case id == "":
		return nil, nil
	case id == api.Previous && len(b.receipts) == 0:
		return nil, &InvalidError{Err: errors.New("the first statement has no previous one")}
	case id == api.Previous:
		id = b.receipts[len(b.receipts)-1].ID
	}
	if parent := b.byID[id]; parent != nil {
		return parent, nil
	}
	return find(r, id, b.Owner)
}

func (b *batch) add(in api.Action, parent *ledger.Statement) error {
	statement, warning, err := b.statement(in, parent)
	var spec capsule.Spec
	if err == nil {
		spec, err = ledger.ActionSpec(statement, b.Ledger.Keys().Capsule())
	}
	kept := &ledger.Statement{Text: spec.Structured, Origin: format.FromAttest}
	if err == nil {
		err = json.Unmarshal(kept.Text, &kept.Action)
	}
	if err != nil {
		return err
	}
	if in.Key != "" {
		spec.Key = keyPrefix + in.Key
	}
	b.byID[kept.ID] = kept
	b.receipts = append(b.receipts, api.ActionReceipt{
		ID: kept.ID, New: true, Agent: b.write.Agent, Session: b.write.Session, Warning: warning, Capsule: kept.Text,
	})
	b.specOf, b.write.Specs = append(b.specOf, len(b.write.Specs)), append(b.write.Specs, spec)
	return nil
}
