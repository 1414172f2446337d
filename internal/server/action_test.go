package server_test

import (
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestActionsAreKeptToTheirOwnerAndClaimNoPerson(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		s.file("policy.yaml", askPolicy)
		ada, bo, cy := s.as("ada", api.Agent), s.as("bo", api.Agent), s.as("cy", api.Approver)
		child := func(parent string, in api.Action) api.ActionRequest {
			in.Confirms = parent
			return api.ActionRequest{Actions: []api.Action{in}}
		}
		id := ok[api.ActionReceipts](ada, "POST /v1/actions", order).Receipts[0].ID
		bo.refused("GET /v1/actions/trail?id="+id, nil, 404, api.CodeNoAction)
		bo.refused("POST /v1/actions", child(id, api.Action{}), 422, "has no action capsule")
		bo.refused("POST /v1/actions", `{"session":"ada","actions":[{"action":"a","developer":"d"}]}`, 403, api.CodeNotOwner)
		bo.refused("POST /v1/actions", `{"agent":"purser","session":"ledger","actions":[]}`, 422, "own chain")
		ada.refused("POST /v1/specs", `{"agent":"bot","session":"s","specs":[{"key":"k","kind":"action"}]}`, 422, "kind")
		equal(t, "what is open for another", len(ok[api.Statements](bo, "GET /v1/actions/open", nil).Statements), 0)

		byHand := child(id, api.Action{Human: true, Output: []byte(`"booked"`)})
		ada.refused("POST /v1/actions", byHand, 403, "needs a person")
		ok[api.ActionReceipts](cy, "POST /v1/actions", byHand)
		equal(t, "the confirmation", ok[api.Statements](ada, "GET /v1/actions/trail?id="+id, nil).Statements[1].State, "confirmed, by a person's decision")

		ok[api.Decision](ada, "POST /v1/decisions", shell("s", "echo ask"))
		held := ok[api.Statements](ada, "GET /v1/actions/open?only=held", nil).Statements[0].ID
		for _, relation := range []string{"supersedes", "confirms"} {
			ada.refused("POST /v1/actions", child(held, api.Action{Relation: relation}), 422, "only the gate")
		}
		ok[api.ActionReceipts](ada, "POST /v1/actions", child(held, api.Action{Relation: "supersedes", Verdict: "expired"}))
		equal(t, "what is open", len(ok[api.Statements](ada, "GET /v1/actions/open", nil).Statements), 0)
	})
}
