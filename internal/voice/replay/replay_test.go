package replay_test

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/internal/voice/replay"
)

func TestTheFilterKeepsEveryCommandErrorAndReply(t *testing.T) { keeps(t, "testdata") }

func TestItDoesSoInAllRecordings(t *testing.T) { keeps(t, testenv.Shared(t, "data", "recorded")) }

func keeps(t *testing.T, root string) {
	results, err := replay.All(root)
	if err != nil || len(results) == 0 {
		t.Fatal(len(results), err)
	}
	for _, r := range results {
		t.Logf("%s: %d of %d bytes, with %d things to keep", r.Name, len(r.Sent), r.Raw, r.Wanted)
		if r.Wanted == 0 || len(r.Lost) > 0 {
			t.Errorf("lost %q of %d:\n%s", r.Lost, r.Wanted, r.Sent)
		}
		for _, unwanted := range []string{"Summary so far", `"oversize"`, "session_id"} {
			if strings.Contains(r.Sent, unwanted) {
				t.Errorf("%s sent %s:\n%s", r.Name, unwanted, r.Sent)
			}
		}
	}
}
