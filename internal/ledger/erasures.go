package ledger

import (
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Erased is an erasure that was carried out.
type Erased struct {
	Erasure
	At time.Time
}

// Erasures returns what the ledger's own chain says was erased of a chain.
func Erasures(r Source, c format.Chain) (erasures []Erased, err error) {
	own, found, err := r.Chain(format.OwnAgent, format.OwnSession)
	if !found {
		return nil, err
	}
	err = r.Capsules(own, 0, func(row format.Row) error {
		if row.Kind != format.KindErasure {
			return nil
		}
		var body format.Erasure
		if _, _, err := row.Decode(&body); err == nil && body.Agent == c.Agent && body.Session == c.Session {
			e := Erased{Erasure{Agent: c.Agent, Session: c.Session, By: body.By, Reason: body.Reason}, row.At}
			for _, erased := range body.Capsules {
				e.Sequences = append(e.Sequences, erased.Sequence)
			}
			erasures = append(erasures, e)
		}
		return nil
	})
	return erasures, err
}

// PromptErased reports whether a chain has lost the text that would give it a title.
// It looks at the first capsules only, so that a list of sessions stays quick.
func (r *Reader) PromptErased(c format.Chain) (erased bool, err error) {
	err = r.tx.Query("SELECT 1 FROM capsules WHERE chain = $1 AND sequence < 32 AND kind = $2 AND canonical IS NULL LIMIT 1",
		func(int, db.Row) error { erased = true; return nil }, db.Args{c.ID, string(capsule.KindPrompt)})
	return erased, err
}
