package verify

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A header is all of a capsule's signed text that something else is held to.
type header struct {
	chain    Name
	sequence int64
	previous string
	at       time.Time
	version  int
	kind     capsule.Kind
	signer   string
}

func readHeader(text []byte) (header, error) {
	return decodeHeader(text)
}

func decodeHeader(text []byte) (header, error) {
	var c struct {
		Domain   string `json:"domain"`
		Sequence *int64 `json:"sequence"`
		Previous string `json:"previous_hash"`
		Trigger  struct {
			Timestamp time.Time `json:"timestamp"`
		} `json:"trigger"`
		Context struct {
			Session     string `json:"session_id"`
			Environment struct {
				Purser struct {
					Version int          `json:"v"`
					Kind    capsule.Kind `json:"kind"`
					Signer  string       `json:"signer"`
				} `json:"purser"`
			} `json:"environment"`
		} `json:"context"`
	}
	err := json.Unmarshal(text, &c)
	switch meta := c.Context.Environment.Purser; {
	case meta.Version > format.Version:
		return header{version: meta.Version}, format.ErrNewer
	case err != nil || c.Sequence == nil || *c.Sequence < 0 || meta.Version < 1:
		return header{}, errors.New("the text is signed, but is no capsule of a ledger")
	default:
		return header{Name{c.Domain, c.Context.Session}, *c.Sequence, c.Previous, c.Trigger.Timestamp.UTC(), meta.Version, meta.Kind, meta.Signer}, nil
	}
}
