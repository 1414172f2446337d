package server_test

import (
	"encoding/json"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestAnApprovalCoversNoOtherCommand(t *testing.T) {
	s := start(t)
	s.file("policy.yaml", askPolicy)
	ada := s.as("ada", api.Agent)
	decide := func(arguments string) api.Decision {
		q := shell("s", "")
		q.Arguments, q.Cosmetic = json.RawMessage(arguments), []string{"command", "description"}
		return ok[api.Decision](ada, "POST /v1/decisions", q)
	}
	held := decide(`{"command":"echo ask one","description":"a"}`)
	ok[api.Hold](s.as("bo", api.Approver), "POST /v1/holds/"+held.Hold+"/answer", `{"approve":true}`)
	equal(t, "another command", decide(`{"command":"echo ask two","description":"a"}`).Run, false)
	equal(t, "the same, reworded", decide(`{"command":"echo ask one","description":"b"}`).Run, true)
}

func TestAServerThatOnlyAnswersFollowsARotation(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		s.file("policy.yaml", askPolicy)
		other := serve(t, ledgertest.Open(t, s.Home, s.Location))
		ada, bo := s.as("ada", api.Admin), user{other, s.as("bo", api.Approver).NewToken}
		before := ok[api.Decision](ada, "POST /v1/decisions", shell("s", "echo ask before")).Hold
		ok[any](ada, "POST /v1/keys/rotate", `{}`)
		after := ok[api.Decision](ada, "POST /v1/decisions", shell("s", "echo ask after")).Hold
		bo.refused("GET /v1/holds/"+before, nil, 404, api.CodeNoHold)
		equal(t, "the new hold", ok[api.Hold](bo, "POST /v1/holds/"+after+"/answer", `{"approve":true}`).State, "approved")
	})
}
