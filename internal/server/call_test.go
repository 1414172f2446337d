package server_test

import (
	"net/http"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/format"
)

func TestADecisionSealsItsCallOnce(t *testing.T) {
	ada := start(t).as("ada", api.Agent)
	// The first decision fixes the project, and so cannot share its commit. The others do.
	for _, command := range []string{"ls", "pwd", "pwd", "purser approve abcd2345"} {
		q := shell("s", command)
		q.Seal, q.CallID = true, command
		equal(t, "unsealed", ok[api.Decision](ada, "POST /v1/decisions", q).Unsealed, "")
	}
	chain := ok[format.Chain](ada, "GET /v1/session?name=s", nil)
	equal(t, "calls, pending and failed", [3]int64{chain.ToolCalls, chain.NoResult, chain.Failed}, [3]int64{3, 2, 1})

	q := shell("s", "ls")
	q.Seal, q.Origin = true, format.FromHook
	ada.refused("POST /v1/decisions", q, http.StatusUnprocessableEntity, "only for the origin sdk")
}
