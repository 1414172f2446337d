package record

import (
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Summary tells what one run added.
type Summary struct {
	// Transcripts counts the sources that were looked at, changed or not.
	Transcripts int `json:"transcripts"`
	// Excluded counts those that lie in excluded projects.
	Excluded int   `json:"excluded"`
	Sessions int   `json:"sessions"`
	Capsules int64 `json:"capsules"`
	format.Totals
	Redacted int     `json:"redacted"`
	Problems []error `json:"-"`

	sessions map[[2]string]bool
}

func (s *Summary) add(w *ledger.Write, result *ledger.Result, redacted []int) {
	if result.Sealed == 0 {
		return
	}
	if s.sessions == nil {
		s.sessions = map[[2]string]bool{}
	}
	s.sessions[[2]string{w.Agent, w.Session}] = true
	s.Sessions, s.Capsules = len(s.sessions), s.Capsules+result.Sealed
	s.Add(result.Added)
	for i, receipt := range result.Receipts {
		if receipt.New {
			s.Redacted += redacted[i]
		}
	}
}
