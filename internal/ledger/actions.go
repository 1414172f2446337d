package ledger

import (
	"cmp"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Action capsules form a forest across all chains. Marks find each by its id, list its
// children and list what is open. A list is a negative scope with one mark for each
// member, so that writers of different chains never change the same row.

const openScope = -1

func actionMark(id string) markKey { return markKey{0, digestOf("action", id)} }

func openMark(id string) markKey { return markKey{openScope, digestOf(id)} }

// childScope has 62 bits of the parent's id, so its reader checks each member's parent.
func childScope(parent string) int64 {
	d := digestOf("children", parent)
	return openScope - 1 - int64(binary.BigEndian.Uint64(d[:])>>2)
}

// tipMark points at the gate's latest statement about an action.
func tipMark(chain int64, actionID string) markKey { return markKey{chain, digestOf("tip", actionID)} }

// ErrNoAction reports an id that names no action capsule of this ledger.
var ErrNoAction = errors.New("this ledger has no action capsule")

// ActionSpec builds and signs a statement, and returns the spec that keeps it, with the
// statement's id as its key. It must not be cleaned: any change would break that id.
func ActionSpec(s action.Statement, key ed25519.PrivateKey) (capsule.Spec, error) {
	text, id, err := action.Build(s)
	if err == nil {
		text, err = action.Sign(text, key)
	}
	if err != nil {
		return capsule.Spec{}, err
	}
	return capsule.Spec{Key: id, Kind: format.KindAction, Type: capsule.TypeAuth, Timestamp: s.Time, Summary: "action " + id, Structured: text}, nil
}

// addAction seals a statement whose parent, if it has one, is in this ledger.
func (c *chain) addAction(w *Write, d *draft, parent string) (mark, error) {
	var a format.Action
	if err := json.Unmarshal(d.spec.Structured, &a); err != nil || a.ID == "" {
		return mark{}, &RefusedError{Err: errors.New("the spec holds no action capsule")}
	}
	marks := c.a.marks
	var above mark
	if a.Chain.Parent != "" {
		var found bool
		if above, found = marks.get(actionMark(a.Chain.Parent)); marks.err != nil {
			return mark{}, marks.err
		} else if !found {
			return mark{}, &RefusedError{Err: fmt.Errorf("%w %s", ErrNoAction, a.Chain.Parent)}
		}
	}
	m, err := c.seal(w, d, parent, mark{})
	if err != nil {
		return m, err
	}
	// A mark's text is the id of the open item that the statement belongs to. A
	// confirmation that showed nothing belongs to its parent's.
	named := m
	switch confirms := a.Chain.Relation == "confirms" && above.has(dispatched); {
	case confirms && a.Dispatched():
		named.text = above.text
	case above.text != "" && (a.Chain.Relation == "supersedes" || confirms && a.Settled()):
		marks.delete(openMark(above.text))
	}
	if named.text == "" && (a.Waits() || a.Dispatched()) && a.Chain.Relation != "duplicates" {
		named.text = a.ID
		marks.put(openMark(a.ID), m)
	}
	if a.Dispatched() {
		named.flags = dispatched
	}
	marks.put(actionMark(a.ID), named)
	if a.Chain.Parent != "" {
		child := m
		child.text = a.ID // so that a trail goes on past an erasure
		marks.put(markKey{childScope(a.Chain.Parent), digestOf(a.ID)}, child)
	}
	if w.Origin != format.FromAttest {
		marks.put(tipMark(c.ID, a.ActionID), m)
	}
	return m, nil
}

// A Statement is an action capsule, and where the ledger keeps it.
type Statement struct {
	format.Action
	// Text is the capsule with its envelope. It is nil once erased, and Action is then empty.
	Text                  []byte
	Agent, Session, Owner string
	Sequence              int64
	Origin                format.Origin
}

// StatementOf reads the action capsule in a row.
func StatementOf(row format.Row) (*Statement, error) {
	s := &Statement{Agent: row.Agent, Session: row.Session, Sequence: row.Sequence}
	if row.Canonical == nil {
		return s, nil
	}
	var content struct {
		Context struct {
			Environment struct {
				Meta struct {
					Origin format.Origin `json:"origin"`
				} `json:"purser"`
			} `json:"environment"`
		} `json:"context"`
		Outcome struct {
			Result jsontext.Value `json:"result"`
		} `json:"outcome"`
	}
	err := json.Unmarshal(row.Canonical, &content)
	if err == nil {
		s.Text, s.Origin = content.Outcome.Result, content.Context.Environment.Meta.Origin
		err = json.Unmarshal(s.Text, &s.Action)
	}
	if err != nil {
		return nil, Damaged(fmt.Errorf("capsule %d of %s/%s cannot be read", row.Sequence, row.Agent, row.Session))
	}
	return s, nil
}

func (r *Reader) statementAt(m mark) (*Statement, error) {
	var row *format.Row
	var owner string
	err := r.tx.Query("SELECT "+rowColumns+", agent, session, owner FROM capsules JOIN chains ON chains.id = chain WHERE chain = $1 AND sequence = $2",
		func(_ int, stored db.Row) error {
			row, owner = new(readRow(&format.Chain{Agent: stored.Text(8), Session: stored.Text(9)}, stored)), stored.Text(10)
			return nil
		}, db.Args{m.chain, m.sequence})
	if err != nil {
		return nil, err
	} else if row == nil {
		return nil, Damaged(errors.New("an action capsule is gone from the ledger"))
	}
	s, err := StatementOf(*row)
	if err == nil {
		s.Owner = owner
	}
	return s, err
}

func (r *Reader) statement(key markKey, name string) (*Statement, error) {
	marks := newMarks(r.tx)
	m, found := marks.get(key)
	if !found {
		return nil, cmp.Or(marks.err, fmt.Errorf("%w %.64s", ErrNoAction, name))
	}
	return r.statementAt(m)
}

// Statement returns the action capsule with an id, or [ErrNoAction].
func (r *Reader) Statement(id string) (*Statement, error) {
	s, err := r.statement(actionMark(id), id)
	if err == nil && s.Text == nil {
		s.ID = id
	}
	return s, err
}

// Latest returns the gate's latest statement about an action of a chain, or [ErrNoAction].
func (r *Reader) Latest(c format.Chain, actionID string) (*Statement, error) {
	return r.statement(tipMark(c.ID, actionID), "about "+actionID)
}

// listed returns a list's statements, oldest first. Those that were erased are left out,
// unless the list has their ids.
func (r *Reader) listed(scope int64) ([]*Statement, error) {
	var marks []mark
	err := r.tx.Query("SELECT value FROM marks WHERE scope = $1", func(_ int, row db.Row) error {
		marks = append(marks, decodeMark(row.Bytes(0)))
		return nil
	}, db.Args{scope})
	var list []*Statement
	for i := 0; i < len(marks) && err == nil; i++ {
		var s *Statement
		if s, err = r.statementAt(marks[i]); err == nil && (s.Text != nil || marks[i].text != "") {
			s.ID = cmp.Or(s.ID, marks[i].text)
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b *Statement) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Sequence, b.Sequence)) })
	return list, err
}

// Children returns the statements that name a parent, oldest first.
func (r *Reader) Children(id string) ([]*Statement, error) {
	list, err := r.listed(childScope(id))
	return slices.DeleteFunc(list, func(s *Statement) bool { return s.Text != nil && s.Chain.Parent != id }), err
}

// OpenStatements returns what was held and never closed, or dispatched and never
// confirmed, oldest first.
func (r *Reader) OpenStatements() ([]*Statement, error) { return r.listed(openScope) }

// StatementRows calls fn for each capsule that keeps a statement, in the order of the log.
func (r *Reader) StatementRows(fn func(format.Row) error) error {
	return scanned(r.tx.Scan("SELECT "+rowColumns+`, agent, session FROM capsules JOIN chains ON chains.id = chain
		WHERE kind = $1 AND leaf IS NOT NULL ORDER BY leaf`, func(row db.Row) error {
		return fn(readRow(&format.Chain{Agent: row.Text(8), Session: row.Text(9)}, row))
	}, db.Args{string(format.KindAction)}))
}
