package server_test

import (
	"bufio"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// listen returns a stream's capsules, until it ends.
func listen(u user, query, lastID string) <-chan api.Capsule {
	r := u.request("GET /v1/events"+query, nil)
	r.Header.Set("Last-Event-ID", lastID)
	response := must(http.DefaultClient.Do(r)) //nolint:bodyclose // below
	events := make(chan api.Capsule, 100)
	go func() {
		defer close(events)
		defer response.Body.Close()
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			var c api.Capsule
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &c) == nil {
				events <- c
			}
		}
	}()
	return events
}

func TestEventsReachEveryServerAndResume(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		other := serve(t, ledgertest.Open(t, s.Home, s.Location))
		ada, bo, viewer := s.as("ada", api.Agent), s.as("bo", api.Agent), user{other, s.as("vi", api.Viewer).NewToken}
		all, own := listen(viewer, "?agent=bot", ""), listen(ada, "?from=0", "")
		ok[api.Sealed](bo, "POST /v1/specs", note("b", "1", "his"))
		ok[api.Sealed](ada, "POST /v1/specs", note("a", "1", "hers"))
		s.MustAppend(ledger.Write{Agent: "bot", Session: "direct", Origin: format.FromHook, Specs: []capsule.Spec{{Key: "1"}}})
		first := <-all
		equal(t, "all", first.Session+(<-all).Session+(<-all).Session, "badirect")
		equal(t, "an agent's first", (<-own).Session, "a")
		resumed := listen(viewer, "?from=0", fmt.Sprint(first.Leaf))
		equal(t, "resumed", (<-resumed).Session+(<-resumed).Session, "adirect")
		viewer.refused("GET /v1/events?from=999", nil, 409, "another ledger")
		equal(t, "stopping with streams open", other.stop(), nil)
	})
}

func TestPagesVerifyFromTheirOwnBytes(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		ada := s.as("ada", api.Admin)
		const session, odd = "../a b/é?&", "NUL \x00, \u2028, \U0001F600, \uFFFF, <&>"
		for i := range 7 {
			ok[api.Sealed](ada, "POST /v1/specs", note(session, fmt.Sprint("k\x00", i), odd))
			ok[api.Sealed](ada, "POST /v1/specs", note(fmt.Sprint("s", i), "k", "x"))
		}
		seen := map[string]bool{}
		for cursor, more := "", true; more; more = cursor != "" {
			page := ok[api.Sessions](ada, "GET /v1/sessions?limit=3&cursor="+cursor, nil)
			for _, c := range page.Sessions {
				equal(t, c.Session+" twice", seen[c.Session], false)
				seen[c.Session] = true
			}
			cursor = page.Next
		}
		equal(t, "sessions", len(seen), 8)

		head, query := ok[api.Head](ada, "GET /v1/checkpoint", nil), "?agent=bot&session="+url.QueryEscape(session)
		checkpoint := must(format.OpenCheckpoint(head.Checkpoint, format.LogOrigin(head.LedgerID), must(hex.DecodeString(head.LogKey))))
		path := func(route string) (hashes []tlog.Hash) {
			for _, hash := range ok[api.Proof](ada, route, nil).Hashes {
				hashes = append(hashes, tlog.Hash(hash))
			}
			return hashes
		}
		var chain []capsule.Sealed
		for from := new(int64); from != nil; {
			page := ok[api.Capsules](ada, fmt.Sprint("GET /v1/capsules", query, "&limit=3&from=", *from), nil)
			for _, c := range page.Capsules {
				row := c.Row()
				sealed, _, _ := row.Sealed()
				chain = append(chain, sealed)
				equal(t, "the text", strings.Contains(*c.Canonical, `NUL \u0000, `+odd[7:]), true)
				proof := path(fmt.Sprint("GET /v1/proofs/inclusion", query, "&sequence=", c.Sequence))
				equal(t, "inclusion", tlog.CheckRecord(proof, checkpoint.Size, checkpoint.Root, c.Leaf, format.LeafHash(c.Agent, c.Session, c.Sequence, c.Hash)), nil)
			}
			from = page.Next
		}
		equal(t, "capsules", len(chain), 7)
		equal(t, "the chain", capsule.VerifyChain(chain, ed25519.PublicKey(must(hex.DecodeString(head.FirstKey)))), nil)
		older := tlog.Hash(ok[api.Hashes](ada, "GET /v1/log/nodes?at=2,0", nil).Hashes[0])
		equal(t, "consistency", tlog.CheckTree(path("GET /v1/proofs/consistency?from=4"), checkpoint.Size, checkpoint.Root, 4, older), nil)

		plan := ok[api.ErasePlan](ada, "POST /v1/erasures/plan", `{"session":"s3"}`)
		equal(t, "erased", ok[api.EraseResult](ada, "POST /v1/erasures", api.EraseOrder{Plan: plan, Reason: "asked"}).Erased, 1)
		equal(t, "its text", ok[api.Capsules](ada, "GET /v1/capsules?agent=bot&session=s3", nil).Capsules[0].Canonical, nil)
		equal(t, "an export", string(ada.do("GET /v1/export?name=s2&name=s3", nil).text[:2]), "PK")
		ada.refused("GET /v1/export?name=nothing", nil, 404, api.CodeNoSession)
		equal(t, "a metric", strings.Contains(string(ada.do("GET /metrics", nil).text), "\npurser_recorded_capsules_total 14\n"), true)
	})
}
