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

// readHeader reads the header of a text whose seal holds.
func readHeader(text []byte) (header, error) {
	if h, ok := skimHeader(text); ok {
		return h, nil
	}
	return decodeHeader(text)
}

// skimHeader is decodeHeader at a fraction of the cost, for the texts that purser
// writes. It gives up on any that two parsers could read differently.
func skimHeader(text []byte) (h header, ok bool) {
	s := skimmer{text: text}
	h.sequence = -1
	s.object(func(key []byte) {
		switch string(key) {
		case "context":
			s.object(func(key []byte) {
				switch string(key) {
				case "environment":
					s.member("purser", func() { h.skimMeta(&s) })
				case "session_id":
					h.chain.Session = string(s.string())
				}
			})
		case "domain":
			h.chain.Agent = string(s.string())
		case "previous_hash":
			h.previous = string(s.string())
		case "sequence":
			h.sequence = s.count()
		case "trigger":
			s.member("timestamp", func() {
				if h.at.UnmarshalText(s.string()) != nil {
					s.fail()
				}
				h.at = h.at.UTC()
			})
		}
	})
	return h, s.done() && h.sequence >= 0 && h.version == format.Version
}

func (h *header) skimMeta(s *skimmer) {
	s.object(func(key []byte) {
		switch string(key) {
		case "kind":
			h.kind = capsule.Kind(s.string())
		case "signer":
			h.signer = string(s.string())
		case "v":
			h.version = int(s.count())
		}
	})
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
