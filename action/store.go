package action

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// VerifyStore checks each capsule as [Verify] does, and its link to a parent anywhere
// in the list. The results are in the list's order, and the time is linear.
//
// A store that passes may still be incomplete: nothing shows that a capsule with no
// children was removed, or that the order was changed.
func VerifyStore(capsules [][]byte) []Result {
	const batch = 256
	s := store{make([]Result, len(capsules)), make([]link, len(capsules))}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(capsules)/batch+1) {
		workers.Go(func() {
			var c verifier
			for end := 0; end < len(capsules); {
				end = int(next.Add(batch))
				for i := end - batch; i < min(end, len(capsules)); i++ {
					s.results[i] = c.verify(capsules[i], &s.links[i])
				}
			}
		})
	}
	workers.Wait()
	s.resolve()
	s.descend()
	s.compareSiblings()
	return s.results
}

// A link is what the checks between capsules need of one.
type link struct {
	id, parentID, relation string // as claimed
	actionID               string
	effectType, request    string
	slot                   int // where in its findings those on the parent belong

	parent *link
	top    *link // the first capsule with an effect in the run of open ones that ends here
	index  int
	state  walkState

	chained, genuine, backfilled bool
	hasEffect, executed          bool
	binds                        bool // open or expired: what supersedes it must be the same action
	blind                        bool // top is unknown, for an ancestor is missing or changed
}

type walkState uint8

const (
	unseen walkState = iota
	climbing
	settled
)

func (c *verifier) link() link {
	id, verdict := c.capsule.str("capsule_id"), c.disposition.str("verdict_class")
	return link{
		id: id, parentID: c.chain.str("parent_capsule_id"), relation: c.chain.str("relation"),
		actionID: c.capsule.str("action_id"), effectType: c.effect.str("type"), request: c.effect.str("request_digest"),
		slot:       len(c.Findings),
		chained:    c.chain.kind == kindObject,
		genuine:    id != "" && id == c.ID,
		backfilled: c.capsule.get("provenance_mode").str("mode") == "backfilled",
		hasEffect:  c.effect.kind == kindObject,
		executed:   verdict == "executed",
		binds:      verdict == "expired" || listed(verdict, openVerdicts),
	}
}

type store struct {
	results []Result
	links   []link
}

// report adds a finding of check 6 in its place.
func (s *store) report(l *link, severity, code, detail string) {
	r := &s.results[l.index]
	r.Findings = slices.Insert(r.Findings, l.slot, Finding{6, severity, code, detail})
	r.OK = r.OK && severity != "error"
	l.slot++
}

// resolve finds each parent. A capsule that only claims an id yields to one that has it.
func (s *store) resolve() {
	byID := make(map[string]*link, len(s.links))
	for i := range s.links {
		l := &s.links[i]
		l.index = i
		if first := byID[l.id]; l.id != "" && (first == nil || l.genuine && !first.genuine) {
			byID[l.id] = l
		}
	}
	for i := range s.links {
		if l := &s.links[i]; l.chained {
			if l.parent = byID[l.parentID]; l.parent == nil {
				s.report(l, "error", "chain_parent_missing", "the parent "+quote(l.parentID)+" is not in the store")
			}
		}
	}
}

// descend visits each capsule once, after its parent.
func (s *store) descend() {
	var path []*link
	for i := range s.links {
		l := &s.links[i]
		for path = path[:0]; l != nil && l.state == unseen; l = l.parent {
			l.state, path = climbing, append(path, l)
		}
		if l != nil && l.state == climbing {
			for _, member := range path[slices.Index(path, l):] {
				member.parent = nil
				s.report(member, "error", "chain_cycle", "the capsule is its own ancestor")
			}
		}
		for _, l := range slices.Backward(path) {
			s.bind(l)
			l.state = settled
		}
	}
}

// bind holds a capsule that closes an open one to the same action and the same request.
func (s *store) bind(l *link) {
	if l.hasEffect {
		l.top = l
	}
	if l.relation != "supersedes" {
		return
	}
	p := l.parent
	if l.blind = p == nil || !p.genuine || p.binds && p.blind; l.blind && p != nil {
		s.report(l, "info", "deferral_binding_not_evaluated", "an ancestor is missing or was changed, so the request was not compared")
	}
	if p == nil || !p.genuine || !p.binds {
		return
	}
	if l.actionID != p.actionID {
		s.report(l, "error", "supersedes_action_mismatch", "action_id is "+quote(l.actionID)+", but the capsule that it closes has "+quote(p.actionID))
	}
	if p.top == nil {
		return
	}
	if l.top = p.top; !l.executed && !l.hasEffect {
		return
	}
	if l.effectType != l.top.effectType {
		s.report(l, "error", "supersedes_effect_type_mismatch", "effect.type is "+quote(l.effectType)+", but what was held is "+quote(l.top.effectType))
	}
	if l.top.request != "" && l.request != l.top.request {
		s.report(l, "error", "supersedes_request_digest_mismatch", "effect.request_digest is not that of the request that was held, "+quote(l.top.request))
	}
}

// compareSiblings tells of second closures, and of imports that repeat a live capsule.
func (s *store) compareSiblings() {
	closers := map[string]string{}
	for i := range s.links {
		l, r := &s.links[i], &s.results[i]
		note := func(check int, code, detail string) {
			r.Findings = append(r.Findings, Finding{check, "info", code, detail})
		}
		switch {
		case l.relation == "supersedes" && !slices.ContainsFunc(r.Findings, breaksLink):
			if first, closed := closers[l.parentID]; closed {
				note(6, "concurrent_supersedes", "the parent was already closed by "+quote(first)+", which stands")
			} else {
				closers[l.parentID] = l.id
			}
		case l.relation == "duplicates" && l.parent != nil:
			note(9, "duplicate_collapsed", "this repeats its parent; count the two once")
			if l.parent.backfilled {
				note(9, "duplicate_parent_not_contemporaneous", "the capsule that this repeats was itself backfilled")
			}
		}
	}
}

func breaksLink(f Finding) bool { return f.Check == 6 && isError(f) }
