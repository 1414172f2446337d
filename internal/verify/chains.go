package verify

import (
	"fmt"
	"math"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// healed is how many good capsules in a row end a broken stretch. One fault upsets
// the capsule after it, or every later one, so a stretch is one problem.
const healed = 2

// A chain is one session as the pass has seen it so far.
type chain struct {
	capsule.Chain
	name     Name
	lastLeaf int64
	shaky    int  // good capsules still needed to end a broken stretch
	broken   bool // it has a problem
	listed   bool // the index has it
}

// A loss is capsules that a chain is known to lack, somewhere between two leaves.
type loss struct{ after, before, count int64 }

// chains follows the links of every chain at once.
type chains struct {
	report  *Report
	options *Options
	byName  map[Name]*chain
	order   []*chain
	// misfiled has the names under which another chain's capsules were found.
	misfiled map[Name]bool
	lost     []loss
}

func newChains(report *Report, options *Options) *chains {
	return &chains{report: report, options: options, byName: map[Name]*chain{}, misfiled: map[Name]bool{}}
}

func (cs *chains) get(name Name) *chain {
	c := cs.byName[name]
	if c == nil {
		c = &chain{name: name, lastLeaf: -1}
		cs.byName[name], cs.order = c, append(cs.order, c)
	}
	return c
}

func (cs *chains) broken(name Name) bool { return cs.byName[name] != nil && cs.byName[name].broken }

func (cs *chains) counts(name Name) bool {
	return name != Name{} && (name != ownChain() || name == cs.options.Only)
}

// place returns the chain in which an entry is judged: the one that it was signed
// for, unless it is a stranger in another and not missed at home.
func (cs *chains) place(e *entry) *chain {
	filed, signed := e.filed(), e.signed.chain
	if !e.sound() || filed == signed {
		return cs.get(filed)
	}
	if filed == (Name{}) || cs.options.opens(signed) && cs.get(signed).Length == e.signed.sequence {
		cs.misfiled[filed] = true
		return cs.get(signed)
	}
	return cs.get(filed)
}

func (cs *chains) add(e *entry) {
	if !e.opened {
		return
	}
	c := cs.place(e)
	if cs.counts(c.name) {
		cs.report.Capsules++
		if e.erased != nil {
			cs.report.Erased++
		}
	}
	at := c.Length
	err := cs.link(c, e)
	c.lastLeaf = e.Leaf
	switch {
	case err == nil:
		c.shaky = max(c.shaky-1, 0)
		return
	case c.shaky > 0:
	case c.name == Name{}:
		cs.report.add(Problem{Reason: "a row of no session: " + err.Error()}.atLeaf(e.Leaf))
	default:
		cs.report.add(inChain(c.name, at, err.Error()).atLeaf(e.Leaf))
	}
	c.shaky, c.broken = healed, true
}

// link moves a chain past an entry, and says why the entry does not belong there.
func (cs *chains) link(c *chain, e *entry) error {
	err := e.fault
	if err == nil && e.signed.chain != c.name {
		err = fmt.Errorf("capsule %d of %s stands in its place", e.signed.sequence, e.signed.chain)
	}
	if err != nil {
		if e.Sequence == c.Length {
			c.Length, c.Head = c.Length+1, e.Hash
		}
		return err
	}
	cs.lose(c, e.signed.sequence, e.Leaf)
	if err := c.Add(e.link(c.Head), e.Hash); err != nil {
		return err
	}
	return e.columns()
}

// lose notes that a chain lacks the capsules from its length up to a sequence.
func (cs *chains) lose(c *chain, sequence, beforeLeaf int64) {
	if sequence > c.Length && len(cs.lost) < maxHoles {
		cs.lost = append(cs.lost, loss{c.lastLeaf, beforeLeaf, sequence - c.Length})
	}
}

// finish holds the index to the chains. whole says that the log lacks nothing, so
// that where the two differ it is the index that is wrong.
func (cs *chains) finish(index []format.Chain, whole bool) {
	for _, listed := range index {
		name := Name{listed.Agent, listed.Session}
		if !cs.options.opens(name) {
			continue
		}
		c := cs.get(name)
		at, reason := min(c.Length, max(listed.Length, 0)), ""
		switch {
		case c.listed:
			at, reason = 0, "the index lists the session twice"
		case c.shaky > 0 || cs.misfiled[name]:
		case c.Length == 0 && whole:
			reason = "the index lists a session that the log does not have"
		case c.Length == 0:
			reason = "the session's capsules are all missing"
		case listed.Length > c.Length && !whole:
			reason = fmt.Sprintf("the chain is cut short: it has %d capsules of %d", c.Length, listed.Length)
		case listed.Length != c.Length:
			reason = fmt.Sprintf("the index gives the chain %d capsules, but it has %d", listed.Length, c.Length)
		case listed.Head != c.Head:
			at, reason = c.Length-1, "the index names another capsule as the chain's last"
		}
		if c.listed = true; reason != "" {
			cs.report.add(inChain(name, at, reason))
			cs.lose(c, listed.Length, math.MaxInt64)
			c.broken = true
		}
	}
	if only := cs.options.Only; only != (Name{}) && cs.get(only).Length == 0 && !cs.broken(only) {
		cs.report.add(inChain(only, 0, "the ledger has no capsule of this session"))
	}
	for _, c := range cs.order {
		if c.Length > 0 && !c.listed && !c.broken {
			cs.report.add(inChain(c.name, 0, "the session is missing from the index"))
		}
		if c.Length > 0 && cs.counts(c.name) {
			cs.report.Chains++
		}
	}
}
