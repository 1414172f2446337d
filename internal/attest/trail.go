package attest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
)

// find returns a statement. If owner is set, another's looks as if it did not exist.
func find(r *ledger.Reader, id, owner string) (*ledger.Statement, error) {
	if id = strings.ToLower(id); len(id) != 64 || strings.Trim(id, "0123456789abcdef") != "" {
		return nil, &InvalidError{Err: hint.Wrap(fmt.Errorf("%.70q is not an action capsule's id", id), "an id has 64 hex digits")}
	}
	s, err := r.Statement(id)
	if err == nil && owner != "" && s.Owner != owner {
		return nil, fmt.Errorf("%w %s", ledger.ErrNoAction, id)
	}
	return s, err
}

// root returns the first statement of a trail, as far up as erasures let it be followed.
func root(r *ledger.Reader, id, owner string) (*ledger.Statement, error) {
	s, err := find(r, id, owner)
	for seen := map[string]bool{}; err == nil && s.Chain.Parent != ""; s, err = r.Statement(s.Chain.Parent) {
		if seen[s.Chain.Parent] {
			return nil, errCycle(s.ID)
		}
		seen[s.Chain.Parent] = true
	}
	return s, err
}

func errCycle(id string) error {
	return ledger.Damaged(fmt.Errorf("the action capsule %.64s is its own ancestor", id))
}

// Trail returns the whole tree that a statement is in, each parent before its children.
// If owner is set, the statement must be in a session of theirs.
func Trail(r *ledger.Reader, id, owner string) (trail []api.Statement, err error) {
	first, err := root(r, id, owner)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for stack := []api.Statement{wire(first)}; len(stack) > 0; {
		s := stack[len(stack)-1]
		if stack, trail = stack[:len(stack)-1], append(trail, s); seen[s.ID] {
			return nil, errCycle(s.ID)
		}
		seen[s.ID] = true
		children, err := r.Children(s.ID)
		if err != nil {
			return nil, err
		}
		for _, child := range slices.Backward(children) {
			next := wire(child)
			next.Parent, next.Depth = s.ID, s.Depth+1
			stack = append(stack, next)
		}
	}
	return trail, nil
}

// Open returns what was held and never closed, or dispatched and never confirmed, oldest
// first. only is "", "held" or "dispatched". If owner is set, only their sessions count.
func Open(r *ledger.Reader, only, owner string) (open []api.Statement, err error) {
	if only != "" && only != "held" && only != "dispatched" {
		return nil, &InvalidError{Err: fmt.Errorf("what is open is held or dispatched, not %.40q", only)}
	}
	all, err := r.OpenStatements()
	for _, s := range all {
		if (owner == "" || s.Owner == owner) && (only == "" || s.Waits() == (only == "held")) {
			open = append(open, wire(s))
		}
	}
	return open, err
}

func wire(s *ledger.Statement) api.Statement {
	state := "erased"
	if s.Text != nil {
		state = s.State()
	}
	return api.Statement{
		ID: s.ID, Parent: s.Chain.Parent, Relation: s.Chain.Relation, Action: s.Effect.Type, State: state, At: s.At, Developer: s.Developer,
		Origin: string(s.Origin), Agent: s.Agent, Session: s.Session, Sequence: s.Sequence, Capsule: s.Text,
	}
}
