package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
)

func actionScale(b *bench) {
	small := pick(b, 10_000, 1_000)
	for _, shape := range []string{"as one trail", "each alone"} {
		var sealing, verifying []func(int) timing
		for _, n := range []int{10 * small, small} {
			var m machine
			var store string
			sealing = append(sealing, func(int) (took timing) {
				check(os.RemoveAll(m.home))
				check(os.RemoveAll(m.purserHome))
				settle()
				m = b.machine(b.folder())
				took, store = m.sealOrders(n, shape == "as one trail")
				return took
			})
			verifying = append(verifying, func(int) timing { return m.verifyActions(store, n) })
		}
		sealed := interleave(3, sealing...)
		verified := interleave(3, verifying...)
		name := fmt.Sprintf(" %s action capsules, %s: time, against %s", count(10*small), shape, count(small))
		b.table.atMost("Sealing"+name, sealed[0].over(sealed[1]), 15, times, against(sealed[0], sealed[1]))
		b.table.atMost("Verifying"+name, verified[0].over(verified[1]), 15, times, against(verified[0], verified[1]))
	}
}

func actionRates(b *bench) {
	if _, err := os.Stat(filepath.Join(b.testPython(), "..", "capsule-emit")); err != nil {
		b.table.skip("Action capsules, against the PyPI packages", "they are not installed")
		return
	}
	m := b.machine(b.folder())
	compare := func(name string, n int, ours, theirs func(int) timing) {
		took := interleave(9, ours, theirs)
		rates := digits(float64(n)/took[0].wall.Seconds()) + " against " + digits(float64(n)/took[1].wall.Seconds())
		b.table.atLeast(name, took[1].over(took[0]), 10, times, rates)
	}
	const seals = 100
	compare("Action capsules sealed a second, one to a commit, against `capsule-emit`", seals,
		func(int) timing { return sealOneByOne(b.folder(), seals) },
		func(int) timing { return selfTimed(m.actionPeer("seal", b.folder(), fmt.Sprint(seals)), seals) })

	small := pick(b, 10_000, 1_000)
	_, store := m.sealOrders(small, false)
	signed, err := os.ReadFile(store)
	check(err)
	plain := regexp.MustCompile(`"(signature|key_id)":"[0-9a-f]+",`).ReplaceAll(signed, nil)
	for _, c := range []struct {
		name, task string
		text       []byte
	}{
		{"Signed action capsules verified a second, against `capsule-emit`", "signed", signed},
		{"Unsigned action capsules verified a second, against `agent-action-capsule`", "plain", plain},
	} {
		all, sample := filepath.Join(m.home, "all.jsonl"), filepath.Join(m.home, "sample.jsonl")
		check(os.WriteFile(all, c.text, 0o600))
		check(os.WriteFile(sample, bytes.Join(bytes.SplitAfter(c.text, []byte("\n"))[:1000], nil), 0o600))
		compare(c.name, small,
			func(int) timing { return m.verifyActions(all, small) },
			func(int) timing { return selfTimed(m.actionPeer(c.task, sample), small) })
	}
}

// testPython has the packages of test/requirements.txt.
func (b *bench) testPython() string { return filepath.Join(b.peers, "..", "venv", "bin", "python") }

func (m machine) actionPeer(args ...string) *exec.Cmd {
	script, err := filepath.Abs(filepath.Join("test", "bench", "action.py"))
	check(err)
	cmd := m.command(m.testPython(), append([]string{script}, args...)...)
	cmd.Env = append(cmd.Env, "CAPSULE_WITNESS=off", "CAPSULE_ANCHOR=off")
	return cmd
}

func order(n int) api.Action {
	return api.Action{
		Action: "write_order", Operator: "acme", Developer: "po-agent@v1", Effect: "dispatched",
		Payload: fmt.Appendf(nil, `{"po_id":%d,"vendor":"Frobozz","total":"1240.19"}`, n),
	}
}

// sealOrders seals a batch, and returns the file that they are exported to.
func (m machine) sealOrders(n int, trail bool) (timing, string) {
	var lines bytes.Buffer
	for i := range n {
		o := order(i)
		if trail && i > 0 {
			o.Confirms, o.Relation = "previous", "follows"
		}
		check(json.NewEncoder(&lines).Encode(o))
	}
	cmd := m.purser("action", "seal", "--batch")
	cmd.Stdin = &lines
	took, ids := output(cmd)
	expect("ids printed", bytes.Count(ids, []byte("\n")), n)
	store := filepath.Join(m.home, "ledger.jsonl")
	output(m.purser("export", "--format", "aac", "--out", store))
	return took, store
}

func (m machine) verifyActions(store string, n int) timing {
	took, out := output(m.purser("action", "verify", "--store", store))
	expect("all were verified", bytes.HasPrefix(out, []byte("Verified "+count(n)+" action capsules")), true)
	return took
}

// sealOneByOne calls the code behind `action seal` as the peer's library is called:
// in one process, with each statement on disk before the next begins.
func sealOneByOne(home string, n int) timing {
	ctx := context.Background()
	cfg, err := config.Load(home)
	check(err)
	l, err := ledger.Open(ctx, home, filepath.Join(home, "ledger.db"))
	check(err)
	defer l.Close()
	cleaner, err := record.NewCleaner(cfg)
	check(err)
	sealer := attest.Sealer{Config: cfg, Ledger: l, Cleaner: cleaner}
	var start time.Time
	for i := range n + 1 {
		receipts, err := sealer.Seal(ctx, []api.Action{order(i)})
		check(err)
		expect("the statement's place", receipts[0].Sequence, int64(i))
		if i == 0 {
			start = time.Now()
		}
	}
	return timing{wall: time.Since(start)}
}
