package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/internal/testenv"
)

// actionPeers runs purser and the PyPI packages in one folder, with witnesses off.
type actionPeers struct {
	*testing.T
	dir string
}

func newActionPeers(t *testing.T) actionPeers {
	t.Parallel()
	p := actionPeers{t, t.TempDir()}
	if _, err := os.Stat(filepath.Join(filepath.Dir(testenv.Python(t)), "capsule-emit")); err != nil {
		testenv.Missing(t, "capsule-emit", "run scripts/setup")
	}
	return p
}

func (p actionPeers) run(status int, program string, args ...string) string {
	p.Helper()
	switch program {
	case "purser":
		program = testenv.Binary(p)
	case "action_peer.py":
		program, args = testenv.Python(p), append([]string{testenv.Root(p, "test", program)}, args...)
	default:
		program = filepath.Join(filepath.Dir(testenv.Python(p)), program)
	}
	cmd := exec.CommandContext(p.Context(), program, args...)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir, "PATH=/usr/bin:/bin", "PYTHONUTF8=1", "CAPSULE_WITNESS=off", "CAPSULE_ANCHOR=off"}
	out, err := cmd.CombinedOutput()
	if _, ended := errors.AsType[*exec.ExitError](err); err != nil && !ended || cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %v, want status %d\n%s", cmd, err, status, out)
	}
	return string(out)
}

func (p actionPeers) says(out string, wants ...string) {
	p.Helper()
	for _, want := range wants {
		if !strings.Contains(out, want) {
			p.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func (p actionPeers) replace(file, old, with string) {
	p.Helper()
	path := filepath.Join(p.dir, file)
	data, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(data), old) {
		p.Fatalf("%s has no %q: %v", file, old, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(data), old, with, 1)), 0o600); err != nil {
		p.Fatal(err)
	}
}

func TestWeAcceptCapsuleEmit(t *testing.T) {
	p := newActionPeers(t)
	p.run(0, "action_peer.py", "emit", ".")
	verify := func(status int, args ...string) string {
		return p.run(status, "purser", append([]string{"action", "verify"}, args...)...)
	}
	const segment = "ledger/segments/seg-000001.jsonl"
	for _, store := range []string{"ledger", segment} {
		p.says(verify(0, "--store", store), "Verified 4 action capsules", ": 3 capsules.", "Not signed: 1 capsule")
	}
	p.says(verify(0, "--store", "ledger", "--payload", "order.json"), "matches the agent_input_digest")
	p.says(verify(0, "--store", "ledger", "--payload", "invoice.pdf"), "matches the carried_input_digest")
	p.says(verify(0, "disclosed.json", "--key", "key"), "matches the agent_input_digest")
	p.says(verify(1, "--store", "ledger", "--key", "key"), "seg-000001.jsonl:4: error: the capsule is not signed", "1 of 4")

	p.replace("disclosed.json", `"lines": []`, `"lines": [1]`)
	p.says(verify(1, "disclosed.json"), "disclosure_mismatch")
	p.replace(segment, "acme", "acne")
	p.says(verify(1, "--store", "ledger"), "capsule_id_mismatch", "signs another id")
}

func TestPeersAcceptOurActions(t *testing.T) {
	p := newActionPeers(t)
	seal := func(args ...string) string {
		return strings.TrimSpace(p.run(0, "purser", append([]string{"action", "seal", "--operator", "Zoë <&> 😀", "--developer", "po-agent@v1"}, args...)...))
	}
	const order = `{"total": 1240.19, "note": null}`
	held := seal(order, "--action", "write_order", "--verdict", "hitl_dispatched")
	sent := seal(order, "--confirms", held, "--relation", "supersedes", "--verdict", "executed")
	seal("--confirms", sent, "--output", `{"po": "PO-7"}`)
	seal(order, "--action", "send_payment", "--verdict", "denied", "--references", strings.Repeat("c", 64)+":responds_to")
	key := strings.TrimSpace(p.run(0, "purser", "keys", "public"))
	p.run(0, "purser", "export", "--format", "aac", "--out", "ledger.jsonl")

	p.says(p.run(0, "agent-action-capsule", "verify", "--store", "ledger.jsonl"), "4 capsule(s)", "effect_mode=confirmed", held, sent)
	p.says(p.run(0, "capsule-emit", "verify", "--store", "ledger.jsonl", "--require-signature"), "4/4 VALID")
	p.says(p.run(0, "purser", "action", "verify", "--store", "ledger.jsonl", "--key", key), "Verified 4")

	p.replace("ledger.jsonl", "po-agent@v1", "po-agent@v2")
	p.says(p.run(1, "agent-action-capsule", "verify", "--store", "ledger.jsonl"), "capsule_id_mismatch")
}

// The vectors leave out most malformed members, so the reference judges a thousand more.
func TestActionVerifierAgreesWithTheReference(t *testing.T) {
	p := newActionPeers(t)
	p.run(0, "action_peer.py", "mutate", ".")
	type outcome struct {
		OK       bool
		ID       string
		Findings []string
		Derived  action.Derived
	}
	var cases []struct {
		Name    string
		Capsule json.RawMessage
		Want    outcome
	}
	data, err := os.ReadFile(filepath.Join(p.dir, "cases.json"))
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) < 1000 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		r := action.Verify(c.Capsule)
		got := outcome{OK: r.OK, ID: r.ID, Derived: r.Derived}
		for _, f := range r.Findings {
			if f.Code != "reference_type_unresolved" { // which is in the vectors, and newer than the release
				got.Findings = append(got.Findings, fmt.Sprint(f.Check, " ", f.Severity, " ", f.Code))
			}
		}
		if !cmp.Equal(got, c.Want, cmpopts.EquateEmpty()) {
			t.Errorf("%s:\n got %v\nwant %v", c.Name, got, c.Want)
		}
	}
	t.Logf("%d capsules", len(cases))
}
