package ledger

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// An Erasure names capsules of one chain that are to lose their text.
type Erasure struct {
	Agent, Session string
	Sequences      []int64
	By, Reason     string
}

// maxErased is the most capsules that one erasure capsule names.
const maxErased = 200

// Erase removes the text of capsules, each together with a signed capsule that says so,
// and returns how many it erased. The bytes stay in the store's files until [Ledger.Scrub].
func (l *Ledger) Erase(ctx context.Context, e Erasure) (erased int, err error) {
	if e.Agent == format.OwnAgent {
		return 0, errors.New("the ledger's own chain is never erased")
	}
	// From the end, so that until the last batch the title and the folder are found at the start.
	batches := slices.Collect(slices.Chunk(slices.Compact(slices.Sorted(slices.Values(e.Sequences))), maxErased))
	for _, sequences := range slices.Backward(batches) {
		var n int
		err := l.withKeys(func(drafter drafter) error {
			return l.transact(ctx, drafter, func(a *appender) (err error) { n, err = a.erase(e, sequences); return err })
		})
		if err != nil {
			return erased, err
		}
		erased += n
	}
	return erased, nil
}

// Scrub rewrites the store's files without what was erased. Writers wait meanwhile.
func (l *Ledger) Scrub(ctx context.Context) error { return l.store.Scrub(ctx) }

func (a *appender) erase(e Erasure, sequences []int64) (int, error) {
	own, err := a.chain(format.OwnAgent, format.OwnSession)
	if err != nil {
		return 0, err
	}
	c, err := a.chain(e.Agent, e.Session)
	if err != nil {
		return 0, err
	}
	signers, err := a.signers(own.Chain)
	if err != nil {
		return 0, err
	}
	erasure := format.Erasure{By: e.By, Reason: e.Reason, Agent: e.Agent, Session: e.Session}
	var rows []db.Args
	for _, sequence := range sequences {
		row, found, err := a.Capsule(c.Chain, sequence)
		if err != nil {
			return 0, err
		} else if !found {
			return 0, fmt.Errorf("%s/%s has no capsule %d", e.Agent, e.Session, sequence)
		} else if row.Canonical == nil {
			continue
		}
		// We are about to vouch for its place, so it must be what was signed for that place.
		sealed, meta, err := row.Sealed()
		header, _ := sealed.Header()
		if err != nil || sealed.Verify(signers[meta.Signer]) != nil || header.Agent != e.Agent || header.Session != e.Session || header.Sequence != sequence {
			return 0, fmt.Errorf("capsule %d of %s/%s does not verify, and erasing it would hide that", sequence, e.Agent, e.Session)
		}
		key := keyDigest(meta.Origin, meta.Key)
		erasure.Capsules = append(erasure.Capsules, format.Erased{
			Sequence: sequence, ID: header.ID, Kind: meta.Kind, Hash: row.Hash, PreviousHash: header.PreviousHash, KeyDigest: hex.EncodeToString(key[:]),
		})
		rows = append(rows, db.Args{c.ID, sequence})
	}
	if len(rows) == 0 {
		return 0, nil
	}
	if err := a.tx.Exec("UPDATE capsules SET canonical = NULL WHERE chain = $1 AND sequence = $2", rows...); err != nil {
		return 0, err
	}
	if err := c.reindex(); err != nil {
		return 0, err
	}
	return len(rows), own.remark("", capsule.Spec{
		Key: "erasure:" + idText(own.Length), Kind: format.KindErasure, Type: capsule.TypeAuth, Approver: e.By,
		Summary: fmt.Sprintf("%s erased %d of the capsules of %s/%s", e.By, len(rows), e.Agent, e.Session), Structured: body(erasure),
	})
}

// signers returns each key that the ledger has had, by its fingerprint.
func (a *appender) signers(own format.Chain) (map[string]ed25519.PublicKey, error) {
	current := keys.Public(a.keys.Capsule())
	signers := map[string]ed25519.PublicKey{capsule.Fingerprint(current): current}
	// Newest first: each key that we trust vouches for the one before it.
	err := a.tx.Query("SELECT "+rowColumns+" FROM capsules WHERE chain = $1 AND kind = $2 ORDER BY sequence DESC", func(_ int, r db.Row) error {
		var handover format.Handover
		row := readRow(&own, r)
		_, _, err := row.Decode(&handover)
		previous, _ := keys.ParseHex(handover.Previous)
		proof, _ := hex.DecodeString(handover.Proof)
		if err == nil && previous != nil && ed25519.Verify(current, handover.Statement(a.log.LedgerID), proof) {
			signers[capsule.Fingerprint(previous)], current = previous, previous
		}
		return nil
	}, db.Args{own.ID, string(format.KindHandover)})
	return signers, err
}

// reindex takes the chain's title and folder from the capsules that still have their text.
func (c *chain) reindex() error {
	hadTitle, hadDir := c.Title, c.Dir
	c.Title, c.Dir = "", ""
	scan := func(had, where string, found func(*capsule.Capsule) bool) error {
		if had == "" { // the search would read the whole chain, for each batch, and find nothing
			return nil
		}
		return scanned(c.a.tx.Scan("SELECT canonical FROM capsules WHERE chain = $1 AND canonical IS NOT NULL "+where+" ORDER BY sequence",
			func(r db.Row) error {
				if content, err := (&capsule.Sealed{Canonical: r.Bytes(0)}).Capsule(); err == nil && found(content) {
					return Stop
				}
				return nil
			}, db.Args{c.ID}))
	}
	return errors.Join(
		scan(hadTitle, "AND kind = 'prompt'", func(prompt *capsule.Capsule) bool {
			if prompt.Context.AgentID == c.Agent {
				c.Title = title(prompt.Trigger.Request)
			}
			return c.Title != ""
		}),
		scan(hadDir, `AND canonical LIKE '%"cwd":"%'`, func(content *capsule.Capsule) bool {
			dir, _ := content.Context.Environment["cwd"].(string)
			c.Dir = plainText(dir)
			return dir != ""
		}),
		c.a.tx.Exec("UPDATE chains SET title = $2, cwd = $3 WHERE id = $1", db.Args{c.ID, c.Title, c.Dir}),
	)
}
