package server_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/keys"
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

func TestAServerIsUnhealthyUntilItHasTheRotatedKey(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s, home := start(t), t.TempDir()
		copyKeys := func() {
			must(0, os.RemoveAll(keys.Dir(home)))
			must(0, os.Mkdir(keys.Dir(home), 0o700))
			for _, file := range must(os.ReadDir(keys.Dir(s.Home))) {
				if !file.IsDir() {
					text := must(os.ReadFile(filepath.Join(keys.Dir(s.Home), file.Name())))
					must(0, os.WriteFile(filepath.Join(keys.Dir(home), file.Name()), text, 0o600))
				}
			}
		}
		copyKeys()
		ada := s.as("ada", api.Admin)
		there := user{serve(t, ledgertest.Open(t, home, s.Location)), ada.NewToken}
		healthy := func() bool { return strings.Contains(string(there.do("GET /metrics", nil).text), "\npurser_healthy 1") }
		ok[api.Health](there, "GET /healthz", nil)
		ok[any](ada, "POST /v1/keys/rotate", `{}`)
		there.refused("GET /healthz", nil, 503, api.CodeUnavailable)
		equal(t, "healthy without the key", healthy(), false)
		p := there.refused("POST /v1/specs", note("s", "1", "hello"), 503, "signed with another key")
		equal(t, "the home is named", strings.Contains(p.Detail, home), false)
		copyKeys()
		ok[api.Health](there, "GET /healthz", nil)
		equal(t, "healthy with it", healthy(), true)
		equal(t, "sealed", ok[api.Sealed](there, "POST /v1/specs", note("s", "1", "hello")).Sealed, 1)
	})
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
