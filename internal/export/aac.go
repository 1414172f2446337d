package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// writeActions writes the sessions' action capsules, one to a line, in the order of the
// log. Ancestors in other sessions come too, as a store with a missing parent fails.
func (e *Export) writeActions(ctx context.Context, w io.Writer) error {
	selected := map[[2]string]bool{}
	for _, p := range e.sessions {
		selected[[2]string{p.Agent, p.Session}] = true
	}
	// Parents come before their children, so one pass backwards finds all ancestors.
	type link struct {
		id, parent string
		wanted     bool
	}
	var links []link
	rows := func(fn func(format.Row) error) error { return e.r.Leaves(0, fn) }
	if local, ok := e.r.(*ledger.Reader); ok { // which need not hand over the other capsules
		rows = local.StatementRows
	}
	each := func(fn func(*format.Row, *ledger.Statement) error) error {
		return rows(func(row format.Row) error {
			if row.Kind != format.KindAction {
				return nil
			}
			s, err := ledger.StatementOf(row)
			if err != nil {
				return err
			}
			return errors.Join(fn(&row, s), ctx.Err())
		})
	}
	chains, err := e.r.Chains()
	if err == nil && len(chains) > len(selected)+1 { // the one is the ledger's own
		err = each(func(row *format.Row, s *ledger.Statement) error {
			links = append(links, link{s.ID, s.Chain.Parent, selected[[2]string{row.Agent, row.Session}]})
			return nil
		})
	}
	if err != nil {
		return err
	}
	ancestors := map[string]bool{}
	for _, l := range slices.Backward(links) {
		if l.parent != "" && (l.wanted || ancestors[l.id]) {
			ancestors[l.parent] = true
		}
	}
	err = each(func(row *format.Row, s *ledger.Statement) error {
		if !selected[[2]string{row.Agent, row.Session}] && !ancestors[s.ID] {
			return nil
		} else if s.Text == nil {
			e.Erased++
			return nil
		} else if capsule.Hash(row.Canonical) != row.Hash {
			e.faults++
		}
		e.Capsules++
		e.Kinds[row.Kind]++
		_, err := w.Write(append(s.Text, '\n'))
		return err
	})
	switch {
	case err == nil && e.Capsules == 0:
		return hint.Wrap(UnfitError{errors.New("the sessions have no action capsule")}, "the gate makes them for what it flags, holds or denies, and `purser action seal` for the rest")
	case e.Erased > 0:
		e.Warnings = append(e.Warnings, fmt.Sprintf("%d of the action capsules were erased and are left out, so a child of one will lack its parent", e.Erased))
	}
	return err
}
