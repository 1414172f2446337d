package ledger

import (
	"errors"
	"slices"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// serve stores a group of requests. Unless wait is set, one whose chain another writer
// holds is left to wait by itself.
func (a *appender) serve(group []*request, wait bool) (err error) {
	if a.drafter, a.requests = group[0].drafter, len(group); len(group) == 1 {
		a.standby = group[0].standby
	}
	all := group
	if a.locker != nil {
		if names := chainNames(all); !wait && len(names) > 0 {
			a.locker.Expect(selectLog)
			a.locker.Expect(selectChains+byName, names...)
			if _, args := newMarks(nil).lacking(needs(all, a.expected)); len(args) > 0 {
				a.locker.Expect(selectMark, args...)
			}
		}
		if group, err = a.lock(group, wait); err != nil {
			return err
		}
	}
	if err := a.begin(); err != nil {
		return err
	}
	if err := a.prefetch(all); err != nil {
		return err
	}
	if err := a.writeAll(group); err != nil {
		return err
	}
	return a.store()
}

func (a *appender) writeAll(group []*request) (err error) {
	for _, r := range group {
		a.drafter, r.results = r.drafter, make([]Result, len(r.writes))
		for i := range r.writes {
			if r.results[i], err = a.write(&r.writes[i], r.drafts[i]); err != nil {
				if refused, ok := errors.AsType[*RefusedError](err); ok {
					refused.Write = i
				}
				return err
			}
		}
	}
	return nil
}

// lock returns the requests whose locks are held.
func (a *appender) lock(group []*request, wait bool) ([]*request, error) {
	if wait && len(group[0].locks()) > requestLocks {
		return group, a.locker.Lock(false, ledgerLock)
	} else if err := a.locker.Lock(true, ledgerLock); err != nil {
		return nil, err
	}
	var names []string
	var owners []*request
	for _, r := range group {
		own := r.locks()
		if len(own) > requestLocks {
			r.err = errAlone
			continue
		}
		for _, name := range own {
			names, owners = append(names, name), append(owners, r)
		}
	}
	if wait {
		return group, a.locker.Lock(false, names...)
	}
	held, err := a.locker.TryLock(names...)
	for i, ok := range held {
		if !ok {
			owners[i].err = errAlone
		}
	}
	return slices.DeleteFunc(slices.Clone(group), func(r *request) bool { return r.err != nil }), err
}

func eachWrite(group []*request, fn func(w *Write, drafts []*draft)) {
	for _, r := range group {
		for i := range r.writes {
			if len(r.drafts[i]) > 0 {
				fn(&r.writes[i], r.drafts[i])
			}
		}
	}
}

func chainNames(group []*request) (names []db.Args) {
	eachWrite(group, func(w *Write, _ []*draft) { names = append(names, db.Args{w.Session, w.Agent}) })
	if _, _, lone := group[0].lone(); lone && len(group) == 1 { // for the guesser
		names = append(names[:1], db.Args{format.OwnSession, format.OwnAgent})
	}
	return names
}

// prefetch reads the group's chains, and then their marks, together. A chain whose lock
// we did not get is read too, and nothing uses it.
func (a *appender) prefetch(group []*request) error {
	if a.locker == nil {
		return nil
	}
	names := chainNames(group)
	if len(names) == 0 {
		return nil
	}
	chains, err := a.Reader.chains(byName, names...)
	for _, stored := range chains {
		a.open(stored)
		a.ids.Put([2]string{stored.Agent, stored.Session}, stored.ID, 4096)
	}
	a.marks.load(needs(group, func(name [2]string) *chain { return a.chains[name] })...)
	return err
}

func needs(group []*request, find func(name [2]string) *chain) (keys []markKey) {
	eachWrite(group, func(w *Write, drafts []*draft) {
		if c := find([2]string{w.Agent, w.Session}); c != nil {
			keys = append(keys, c.needs(w, drafts)...)
		}
	})
	return keys
}

// expected returns a chain with only the id that it had last time, if that is known.
func (a *appender) expected(name [2]string) *chain {
	if id, ok := a.ids.Get(name); ok {
		return &chain{Chain: format.Chain{ID: id}}
	}
	return nil
}
