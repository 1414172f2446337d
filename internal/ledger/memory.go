package ledger

import (
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Reading back what it has just written costs a busy writer a fifth of each commit. So where
// the store can tell that nobody else has written, one transaction hands its reads to the next.

// memoryLimit bounds the chains, marks and leases in a memory, and so keeps it to some 10 MB.
const memoryLimit = 1 << 16

// A memory is a part of the ledger as a transaction left it. It has one user at a time.
type memory struct {
	turn   int64
	log    format.Log
	chains map[[2]string]*chain
	marks  map[markKey]*mark
	whole  map[int64]bool   // chains that it has seen begin, and so has all the marks of
	leases map[string]int64 // the registers' versions
	// backlogged counts the marks in the backlog, all of which it has.
	backlogged int
}

// recall takes up the memory of the transaction before, or begins a new one. The memory of
// one that fails is thereby lost.
func (a *appender) recall(m *memory) error {
	sole, ok := a.tx.(db.Sole)
	if !ok {
		return nil
	}
	turn, err := sole.Turn()
	if m == nil || m.turn+1 != turn || 8*len(m.chains)+len(m.marks)+len(m.leases) > memoryLimit {
		m = &memory{chains: map[[2]string]*chain{}, marks: a.marks.known, whole: a.marks.whole, leases: map[string]int64{}}
	}
	m.turn, a.memory, a.marks.known, a.marks.whole = turn, m, m.marks, m.whole
	return err
}

// remember returns the memory of a transaction that has committed, if it has one.
func (a *appender) remember() *memory {
	m := a.memory
	if m == nil {
		return nil
	}
	m.log = a.log.Log
	for name, c := range a.chains {
		if c.a = nil; c.Length > 0 {
			m.chains[name] = c
		}
	}
	return m
}

// remembers reports whether the transaction has the memory of the one before.
func (a *appender) remembers() bool { return a.memory != nil && a.memory.log.LedgerID != "" }

func (a *appender) head() (format.Log, error) {
	if a.remembers() {
		return a.memory.log, nil
	}
	return a.Log()
}

// holds reports whether a lease's register is still at its version.
func (a *appender) holds(lease Register) (bool, error) {
	if a.memory != nil {
		if version, ok := a.memory.leases[lease.Name]; ok {
			return version == lease.Version, nil
		}
	}
	version, err := a.versions(lease.Name)
	if err != nil {
		return false, err
	} else if a.memory != nil {
		a.memory.leases[lease.Name] = version[0]
	}
	return version[0] == lease.Version, nil
}
