package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/token"
)

const order = `{"actions":[{"action":"write_po","developer":"po-agent@v1","payload":{"po_id":"PO-7781"}}]}`

func TestEveryRouteWithEveryRole(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		s.file("policy.yaml", askPolicy)
		users := map[string]user{"none": {site: s}}
		for _, role := range []api.Role{api.Agent, api.Viewer, api.Approver, api.Admin} {
			users[string(role)] = s.as("ada", role)
		}
		ok[api.Sealed](users["agent"], "POST /v1/specs", note("s", "1", "hello"))
		for _, name := range []string{"helper", "spare"} {
			users["admin"].do("POST /v1/agents", `{"harness":"echo","name":"`+name+`"}`)
		}
		const anyone, writers, readers, chain = "agent viewer approver admin", "agent admin", "viewer approver admin", "?agent=bot&session=s"
		table := map[string]struct {
			roles, query string
			body         any
		}{
			"GET /healthz":               {roles: "none " + anyone},
			"GET /metrics":               {roles: readers},
			"GET /v1/me":                 {roles: anyone},
			"POST /v1/specs":             {writers, "", note("s", "2", "again")},
			"POST /v1/writes":            {writers, "", `{"writes":[{"agent":"bot","session":"s","specs":[{"key":"3"}]}]}`},
			"POST /v1/positions":         {writers, "", `{"names":["a"]}`},
			"POST /v1/traces":            {writers, "", `{}`},
			"POST /v1/gated":             {writers, "", `{"agent":"bot","session":"s"}`},
			"POST /v1/decisions":         {writers, "", shell("s", "ls")},
			"POST /v1/completions":       {writers, "", `{"agent":"bot","session":"s","call_id":"c","tool":"t"}`},
			"GET /v1/policy":             {roles: anyone},
			"GET /v1/holds":              {roles: anyone},
			"GET /v1/holds/{id}":         {roles: anyone},
			"POST /v1/holds/{id}/answer": {"approver admin", "", `{"approve":true}`},
			"POST /v1/actions":           {"agent approver admin", "", order},
			"GET /v1/actions/trail":      {anyone, "?id=" + ok[api.ActionReceipts](users["agent"], "POST /v1/actions", order).Receipts[0].ID, nil},
			"GET /v1/actions/open":       {roles: anyone},
			"GET /v1/sessions":           {roles: anyone},
			"GET /v1/session":            {anyone, "?name=s", nil},
			"GET /v1/capsules":           {anyone, chain, nil},
			"GET /v1/activity":           {roles: readers},
			"GET /v1/search":             {readers, "?q=hello", nil},
			"GET /v1/events":             {roles: anyone},
			"GET /v1/checkpoint":         {roles: anyone},
			"GET /v1/proofs/inclusion":   {anyone, chain + "&sequence=0", nil},
			"GET /v1/proofs/consistency": {anyone, "?from=1", nil},
			"GET /v1/log":                {roles: readers},
			"GET /v1/log/leaves":         {roles: readers},
			"GET /v1/log/nodes":          {readers, "?at=0,0", nil},
			"GET /v1/export":             {readers, "?name=s", nil},
			"POST /v1/erasures/plan":     {"admin", "", `{"session":"s"}`},
			"POST /v1/erasures":          {"admin", "", `{"plan":{"sessions":[]},"reason":"asked"}`},
			"POST /v1/keys/rotate":       {"admin", "", `{}`},
			"GET /v1/tokens":             {roles: "admin"},
			"POST /v1/tokens":            {"admin", "", `{"person":"bo","role":"viewer"}`},
			"DELETE /v1/tokens/{id}":     {roles: "admin"},

			"GET /v1/talk":                 {roles: "admin"},
			"GET /v1/talk/socket":          {roles: "admin"},
			"POST /v1/agents":              {"admin", "", `{"name":"new","harness":"echo"}`},
			"GET /v1/agents":               {roles: anyone},
			"GET /v1/agents/{id}":          {roles: anyone},
			"PATCH /v1/agents/{id}":        {"admin", "", `{"system":"Be brief."}`},
			"POST /v1/agents/{id}/archive": {roles: "admin"},
			"GET /v1/agents/{id}/versions": {roles: anyone},

			"POST /v1/sessions":                      {writers, "", `{"agent_id":"helper"}`},
			"GET /v1/sessions/{id}":                  {roles: anyone},
			"DELETE /v1/sessions/{id}":               {roles: writers},
			"POST /v1/sessions/{id}/archive":         {roles: writers},
			"POST /v1/sessions/{id}/interrupt":       {roles: writers},
			"POST /v1/sessions/{id}/events":          {writers, "", `{"type":"user.message","payload":{"content":"hi"}}`},
			"GET /v1/sessions/{id}/events":           {roles: anyone},
			"GET /v1/sessions/{id}/stream":           {roles: anyone},
			"GET /v1/sessions/{id}/artifacts/{name}": {roles: anyone},
		}
		for path, methods := range ok[struct{ Paths map[string]map[string]any }](users["none"], "GET /openapi.json", nil).Paths {
			for method := range methods {
				if route := strings.ToUpper(method) + " " + path; table[route].roles == "" {
					t.Errorf("the table lacks %s", route)
				}
			}
		}
		for route, row := range table {
			for role, u := range users {
				id := ""
				if strings.Contains(route, "/holds/") {
					id = ok[api.Decision](users["agent"], "POST /v1/decisions", shell("s", "echo ask "+role+route)).Hold
				} else if strings.Contains(route, "/tokens/") {
					id = s.as("bo", api.Viewer).ID
				} else if strings.Contains(route, "/agents/") {
					id = "spare"
				} else if strings.Contains(route, "/sessions/") {
					id = ok[struct{ ID string }](users["agent"], "POST /v1/sessions", `{"agent_id":"helper"}`).ID
				}
				want := http.StatusForbidden
				if strings.Contains(row.roles, role) {
					want = cmp.Or(map[string]int{
						"POST /v1/agents": 201, "POST /v1/sessions": 201, "POST /v1/sessions/{id}/events": 202, "DELETE /v1/sessions/{id}": 204,
						"GET /v1/sessions/{id}/artifacts/{name}": 404, "GET /v1/talk": 404, "GET /v1/talk/socket": 404,
					}[route], http.StatusOK)
				} else if role == "none" {
					want = http.StatusUnauthorized
				}
				if got := u.do(strings.Replace(route, "{id}", id, 1)+row.query, row.body); got.status != want {
					t.Errorf("%s as %s: %d %.200s; want %d", route, role, got.status, got.text, want)
				}
			}
		}
	})
}

func TestAnAgentIsKeptToItsOwn(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		s.file("policy.yaml", askPolicy)
		ada, bo := s.as("ada", api.Agent), s.as("bo", api.Agent)
		ok[api.Sealed](bo, "POST /v1/specs", note("s-bo", "1", "mine"))
		hold := ok[api.Decision](ada, "POST /v1/decisions", shell("s-ada", "echo ask")).Hold
		ok[api.BatchResult](ada, "POST /v1/writes", `{"machine":"m","writes":[{"positions":[{"name":"p","value":"YQ=="}]}]}`)

		bo.refused("POST /v1/specs", note("s-ada", "1", "forged"), 403, api.CodeNotOwner)
		bo.refused("POST /v1/decisions", shell("s-ada", "ls"), 403, api.CodeNotOwner)
		bo.refused("POST /v1/gated", `{"agent":"bot","session":"s-ada"}`, 403, api.CodeNotOwner)
		for _, path := range []string{
			"capsules?agent=bot&session=s-ada", "capsules?agent=purser&session=ledger", "session?name=s-ada", "session?name=purser/ledger",
			"proofs/inclusion?agent=bot&session=s-ada&sequence=0", "holds/" + hold,
		} {
			bo.refused("GET /v1/"+path, nil, 404, "")
		}
		for _, path := range []string{"sessions", "holds", "session?name=s-", "session?name=last"} {
			if got := bo.do("GET /v1/"+path, nil); got.status != 200 || bytes.Contains(got.text, []byte("s-ada")) {
				t.Errorf("%s: %d %s", path, got.status, got.text)
			}
		}
		position := func(u user, machine, name string) string {
			return string(ok[api.Positions](u, "POST /v1/positions", api.PositionQuery{Machine: machine, Names: []string{name}}).Values[0])
		}
		equal(t, "her position", position(ada, "m", "p"), "a")
		equal(t, "what is not hers", position(bo, "m", "p")+position(ada, "n", "p")+position(ada, "", "token/"+ada.ID), "")

		ada.refused("POST /v1/writes", `{"writes":[{"agent":"bot","session":"s-ada","origin":"gate","specs":[{"key":"k"}]}]}`, 422, "origin")
		ada.refused("POST /v1/specs", `{"agent":"bot","session":"s-ada","specs":[{"key":"k","kind":"approval"}]}`, 422, "kind")
		for _, route := range []string{"specs", "gated", "decisions"} {
			ada.refused("POST /v1/"+route, `{"agent":"purser","session":"ledger"}`, 422, "own chain")
		}
		equal(t, "her chain", s.Kinds("bot", "s-ada"), "decision action")
		equal(t, "the sender is sealed", strings.Contains(s.Text("bot", "s-bo"), `"sender":"bo"`), true)
	})
}

func TestTokensEnd(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		other := serve(t, ledgertest.Open(t, s.Home, s.Location))
		admin := s.as("root", api.Admin)
		ada := user{other, ok[api.NewToken](admin, "POST /v1/tokens", `{"person":"ada","role":"viewer"}`)}
		brief := user{s, ok[api.NewToken](admin, "POST /v1/tokens", api.TokenRequest{Person: "bo", Role: api.Viewer, Expires: time.Now().Add(time.Second)})}
		equal(t, "who", ok[api.Token](ada, "GET /v1/me", nil).Person, "ada")
		stream := listen(ada, "", "")
		ok[api.Token](admin, "DELETE /v1/tokens/"+ada.ID, nil)
		time.Sleep(max(time.Second, time.Until(brief.Expires)))
		ada.refused("GET /v1/me", nil, 401, "revoked")
		brief.refused("GET /v1/me", nil, 401, "expired")
		for range stream { // it must end
		}

		own := s.Text("purser", "ledger")
		equal(t, "the revocation is sealed", strings.Contains(own, "token "+ada.ID+" for ada: revoked"), true)
		equal(t, "the secret is sealed", strings.Contains(own, ada.Secret), false)
		clean, _ := (*redact.Redactor)(nil).Text([]byte("see " + ada.Secret))
		equal(t, "a token in a transcript", string(clean), "see [REDACTED:purser-token]")
		admin.refused("POST /v1/tokens", `{"person":"x","role":"agent","policy":"../policy"}`, 422, "policy's name")
		admin.refused("POST /v1/tokens", `{"person":"x","role":"king"}`, 422, "role")

		ok[any](admin, "POST /v1/keys/rotate", `{}`)
		ok[api.Sealed](user{other, admin.NewToken}, "POST /v1/specs", note("s", "1", "tokens and the other server outlive a rotation"))

		// Whoever can edit the database, but has no keys, cannot widen a token.
		viewer := s.as("eve", api.Viewer)
		name := []byte("token/" + viewer.ID)
		stored := must(s.Values(t.Context(), "token/", []string{string(name)}))[0]
		s.Tamper("UPDATE registers SET value = $1 WHERE name = $2", bytes.Replace(stored, []byte("viewer"), []byte("admin"), 1), name)
		viewer.refused("GET /v1/tokens", nil, 401, "unknown")
	})
}

func TestATokensOwnPolicy(t *testing.T) {
	s := start(t)
	s.file("policies/ci.yaml", askPolicy)
	ci := user{s, must(token.Create(t.Context(), s.Ledger.Ledger, api.TokenRequest{Person: "ci", Role: api.Agent, Policy: "ci"}, "test"))}
	equal(t, "under the server's", ok[api.Decision](s.as("ada", api.Agent), "POST /v1/decisions", shell("a", "echo ask")).Verdict, "allow")
	decision, policy := ok[api.Decision](ci, "POST /v1/decisions", shell("b", "echo ask")), ok[api.Policy](ci, "GET /v1/policy", nil)
	equal(t, "under its own", decision.Verdict, "ask")
	equal(t, "its text", policy, api.Policy{Name: "ci", Text: askPolicy, Digest: decision.Policy})
	s.file("policies/ci.yaml", "deny: [")
	equal(t, "once it is broken", fmt.Sprint(ok[api.Decision](ci, "POST /v1/decisions", shell("b", "ls")).Rules), "[gate.policy-unreadable]")
}

func TestHoldWaitAnswerComplete(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		s.file("policy.yaml", askPolicy+"self_approval: deny\n")
		ada, secret := s.as("ada", api.Agent), "ghp_"+strings.Repeat("aB3x", 9)
		q := shell("s", "echo ask "+secret)
		q.Wait, q.CanAsk = true, true
		held := ok[api.Decision](ada, "POST /v1/decisions", q)
		if held.Run || held.Ask || !held.Pending {
			t.Fatalf("held: %+v", held)
		}
		equal(t, "with no answer", ok[api.Hold](ada, "GET /v1/holds/"+held.Hold+"?wait=0.05", nil).State, "waiting")
		polled := make(chan reply)
		go func() { polled <- ada.do("GET /v1/holds/"+held.Hold+"?wait=60", nil) }()
		answer, bo := "POST /v1/holds/"+held.Hold+"/answer", s.as("bo", api.Approver)
		s.as("ada", api.Admin).refused(answer, `{"approve":true}`, 403, api.CodeOwnHold)
		bo.refused(answer, `{}`, 422, "approve")
		ok[api.Hold](bo, answer, `{"approve":true}`)
		bo.refused(answer, `{"approve":false}`, 409, api.CodeSettled)
		equal(t, "the long poll", bytes.Contains((<-polled).text, []byte(`"state":"approved"`)), true)

		complete := func(id string) api.Sealed {
			return ok[api.Sealed](ada, "POST /v1/completions", api.Completion{
				Agent: "bot", Session: "s", CallID: id, Tool: q.Tool, Arguments: q.Arguments, Result: json.RawMessage(`"done"`),
			})
		}
		q.CallID = held.CallID
		equal(t, "once approved", ok[api.Decision](ada, "POST /v1/decisions", q).Run, true)
		equal(t, "a mismatch", complete(q.CallID).Mismatch, false)
		equal(t, "sealed anew", complete(q.CallID).Sealed, 0)
		equal(t, "the chain", s.Kinds("bot", "s"), "decision action approval action decision call action")
		chain := s.Capsules("bot", "s")
		equal(t, "the call's parent", chain[5].ParentID, chain[4].ID)
		equal(t, "its approver", chain[5].Authority.Approver, "bo")
		equal(t, "the secret is sealed", strings.Contains(s.Text("bot", "s"), secret), false)

		q.CallID = "second"
		equal(t, "a second time", ok[api.Decision](ada, "POST /v1/decisions", q).Pending, true)
		equal(t, "a call that did not wait is a mismatch", complete("second").Mismatch, true)
		equal(t, "policies sealed", strings.Count(s.Kinds("purser", "ledger"), "policy"), 1)
		equal(t, "who sent the policy", strings.Contains(s.Text("purser", "ledger"), `"sender":"ada"`), true)
	})
}

func TestThePlaceIsTheCallers(t *testing.T) {
	s := start(t)
	ada := s.as("ada", api.Agent)
	s.file("app/.purser/policy.yaml", askPolicy)
	q := shell("disk", "echo ask")
	q.Dir = s.Home + "/app"
	equal(t, "a policy on the server's disk", ok[api.Decision](ada, "POST /v1/decisions", q).Verdict, "allow")

	q = shell("s", "echo ask")
	q.Place = &api.Place{Project: "/work/app", ProjectPolicy: askPolicy, Home: "/home/ada", Gate: []string{"/opt/gate"}, Host: "laptop"}
	equal(t, "the project's policy", ok[api.Decision](ada, "POST /v1/decisions", q).Verdict, "ask")
	q.Arguments = json.RawMessage(`{"command":"echo x > /opt/gate/x"}`)
	equal(t, "the caller's gate", ok[api.Decision](ada, "POST /v1/decisions", q).Verdict, "deny")
	equal(t, "the caller's host", s.Capsules("bot", "s")[0].Context.Environment["host"], any("laptop"))
	q.Place = &api.Place{Project: "/work"}
	equal(t, "the fixed project", *ada.refused("POST /v1/decisions", q, 409, api.CodeOtherProject).Project, "/work/app")
}
