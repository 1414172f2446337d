package action_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"time"

	"github.com/purser-project/purser/action"
)

// An order is sent and then confirmed. Whoever gets the two capsules can check them
// without seeing the order.
func Example() {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // in earnest, ed25519.GenerateKey
	var store [][]byte
	seal := func(s action.Statement) string {
		s.ActionID, s.Operator, s.Developer = "po-42", "acme", "po-agent@v1"
		s.Time = time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)
		capsule, id, err := action.Build(s)
		if err == nil {
			capsule, err = action.Sign(capsule, key)
		}
		if err != nil {
			log.Fatal(err)
		}
		store = append(store, capsule)
		return id
	}
	order, _ := action.Digest([]byte(`{"vendor": "Frobozz", "total": 1240.19}`))
	receipt, _ := action.Digest([]byte(`{"po": "PO-7"}`))

	sent := seal(action.Statement{Effect: &action.Effect{Type: "write_order", Status: "dispatched", RequestDigest: order}})
	seal(action.Statement{
		Parent: sent, Relation: "confirms",
		Effect: &action.Effect{Type: "write_order", Status: "confirmed", RequestDigest: order, ResponseDigest: receipt},
	})

	for _, r := range action.VerifyStore(store) {
		signer, err := r.Signer()
		fmt.Println(r.OK, r.Derived.EffectMode, err == nil && signer.Equal(key.Public()))
	}
	fmt.Println(action.VerifyStore(store[1:])[0].Findings[0].Code)
	// Output:
	// true dispatched_unconfirmed true
	// true confirmed true
	// chain_parent_missing
}
