package ledger

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/ledger/format"
)

// A Source is a ledger to read, here or on a server. [Reader] documents the methods.
// A chain is known by its agent and session: only a local one has an ID.
type Source interface {
	Sessions(f Filter) ([]format.Chain, error)
	Find(name string) (format.Chain, error)
	Chain(agent, session string) (format.Chain, bool, error)
	Capsules(c format.Chain, from int64, fn func(format.Row) error) error
	Capsule(c format.Chain, sequence int64) (format.Row, bool, error)
	PromptErased(c format.Chain) (bool, error)
	CheckEnd(c format.Chain) error

	Log() (format.Log, error)
	Genesis() (format.Genesis, error)
	Chains() ([]format.Chain, error)
	Waiting() (int64, error)
	Leaves(from int64, fn func(format.Row) error) error
	Node(level int, index int64) (tlog.Hash, error)
	tlog.HashReader
}
