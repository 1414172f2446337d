// Package erase finds the capsules that must lose their text for something to be gone:
// those that were named, and those that repeat it.
package erase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/search"
)

// These travel to and from a server as they are.
type (
	// A Request selects capsules. Those that meet all of its conditions go.
	Request = api.EraseRequest
	// A Plan lists what will go.
	Plan = api.ErasePlan
	// A Session is one chain's part of a plan.
	Session = api.EraseSession
	// A Target is one capsule that will go.
	Target = api.EraseTarget
)

type planner struct {
	Plan
	sessions map[[2]string]*Session
	selected map[int64]bool     // by leaf
	prompts  map[string]bool    // ids
	calls    map[[3]string]bool // agent, session and call id or fingerprint
}

// Find makes the plan for a request. It changes nothing.
func Find(r *ledger.Reader, request Request) (*Plan, error) {
	scan, err := scope(r, request)
	if err != nil {
		return nil, err
	}
	text, err := newMatcher(request.Text)
	if err != nil {
		return nil, err
	}
	p := &planner{sessions: map[[2]string]*Session{}, selected: map[int64]bool{}, prompts: map[string]bool{}, calls: map[[3]string]bool{}}
	err = scan(func(row format.Row) error {
		switch {
		case row.Canonical == nil, !request.Before.IsZero() && !row.At.Before(request.Before), text != nil && !text.matches(row.Canonical):
		case row.Agent != format.OwnAgent:
			p.add(row, false)
			if text == nil { // else a quote goes only if it holds the text too
				p.note(row)
			}
		case text != nil:
			p.Kept = append(p.Kept, row.Sequence)
		}
		return nil
	})
	if err == nil && len(p.prompts)+len(p.calls) > 0 {
		err = r.Leaves(0, func(row format.Row) error { // a fork quotes its parent's prompts
			if !p.selected[row.Leaf] && row.Canonical != nil && p.quotes(row) {
				p.add(row, true)
			}
			return nil
		})
	}
	for _, s := range p.Sessions {
		slices.SortFunc(s.Capsules, func(a, b Target) int { return int(a.Sequence - b.Sequence) })
	}
	return &p.Plan, err
}

func scope(r *ledger.Reader, request Request) (func(func(format.Row) error) error, error) {
	if request.Session == "" {
		if request.Sequence != nil || request.Text == "" && request.Before.IsZero() {
			return nil, hint.Wrap(errors.New("nothing was named to erase"), "name a session, a text or a date")
		}
		return func(fn func(format.Row) error) error { return r.Leaves(0, fn) }, nil
	}
	chain, err := r.Find(request.Session)
	switch {
	case err != nil:
		return nil, err
	case chain.Agent == format.OwnAgent:
		return nil, errors.New("the ledger's own chain is never erased")
	case request.Sequence == nil:
		return func(fn func(format.Row) error) error { return r.Capsules(chain, 0, fn) }, nil
	}
	row, found, err := r.Capsule(chain, *request.Sequence)
	if err == nil && !found {
		err = fmt.Errorf("%s/%s has capsules 0 to %d, and no %d", chain.Agent, chain.Session, chain.Length-1, *request.Sequence)
	}
	return func(fn func(format.Row) error) error { return fn(row) }, err
}

func (p *planner) add(row format.Row, quotes bool) {
	name := [2]string{row.Agent, row.Session}
	if p.sessions[name] == nil {
		p.sessions[name] = &Session{Agent: row.Agent, Session: row.Session}
		p.Sessions = append(p.Sessions, p.sessions[name])
	}
	p.selected[row.Leaf] = true
	p.sessions[name].Capsules = append(p.sessions[name].Capsules, Target{Sequence: row.Sequence, Kind: row.Kind, At: row.At, Quotes: quotes})
}

// note remembers by what other capsules would name this one.
func (p *planner) note(row format.Row) {
	if row.Kind == capsule.KindPrompt {
		header, _ := (&capsule.Sealed{Canonical: row.Canonical}).Header()
		p.prompts[header.ID] = true
	}
	for _, name := range callNames(row) {
		p.calls[name] = true
	}
}

// callNames returns what ties a call to the gate's decisions on it, which repeat its
// arguments. A retry has another id, and the same fingerprint.
func callNames(row format.Row) (names [][3]string) {
	if row.Kind == capsule.KindCall || row.Kind == format.KindDecision {
		_, meta, _ := row.Sealed()
		for _, id := range []string{meta.CallID, meta.Fingerprint} {
			if id != "" {
				names = append(names, [3]string{row.Agent, row.Session, id})
			}
		}
	}
	return names
}

func (p *planner) quotes(row format.Row) bool {
	// The trigger is the last section, and a string cannot hold a bare quotation mark.
	const sign = `"trigger":{"correlation_id":"`
	if at := bytes.LastIndex(row.Canonical, []byte(sign)); at >= 0 {
		if id, _, _ := bytes.Cut(row.Canonical[at+len(sign):], []byte(`"`)); p.prompts[string(id)] && row.Agent != format.OwnAgent {
			return true
		}
	}
	if p.sessions[[2]string{row.Agent, row.Session}] == nil {
		return false
	}
	names := callNames(row)
	if row.Kind == capsule.KindCall { // another run of the same command quotes nothing
		names = names[:min(len(names), 1)]
	}
	return slices.ContainsFunc(names, func(name [3]string) bool { return p.calls[name] })
}

// Carry erases what a plan lists, clears the bytes from the store's files and the search
// index, and returns how many capsules it erased. It is safe to run again after an error.
func Carry(ctx context.Context, l *ledger.Ledger, plan *Plan, by, reason string) (erased int, err error) {
	for _, s := range plan.Sessions {
		e := ledger.Erasure{Agent: s.Agent, Session: s.Session, By: by, Reason: reason}
		for _, target := range s.Capsules {
			e.Sequences = append(e.Sequences, target.Sequence)
		}
		n, err := l.Erase(ctx, e)
		if erased += n; err != nil {
			return erased, err
		}
	}
	if err := errors.Join(search.Clear(ctx, l.Location()), l.Scrub(ctx)); err != nil {
		return erased, hint.Wrap(fmt.Errorf("the capsules are erased, but their bytes are still in the files of the ledger or its search index: %w", err),
			"run the same command again")
	}
	return erased, nil
}
