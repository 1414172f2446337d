package server

import (
	"errors"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
)

// An export marks any failed read of the tree as damage, whatever made it fail.
func TestADatabaseThatIsAwayIsNotCalledDamaged(t *testing.T) {
	for cause, want := range map[error]string{ledger.ErrAway: api.CodeUnavailable, errors.New("a node is missing"): api.CodeDamaged} {
		if got := problemOf(ledger.Damaged(cause)).Code; got != want {
			t.Errorf("%v: got %q, want %q", cause, got, want)
		}
	}
}
