package compat

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestSamplesOfStoredFormatsOpen uses each home that make-sample wrote with an earlier
// purser. The keys in them were made for this test, and guard nothing.
func TestSamplesOfStoredFormatsOpen(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob("testdata/*.zip")
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		for name, test := range map[string]func(user){
			"ledger": readLedger, "exports": readExports, "settings": readSettings, "server": readThroughServer, "writing": goOn,
		} {
			t.Run(filepath.Base(sample)+"/"+name, func(t *testing.T) { test(unpack(t, sample)) })
		}
	}
}

func unpack(t *testing.T, sample string) user {
	u := newUser(t)
	archive, err := zip.OpenReader(sample)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(u.home, archive))
	home := filepath.Join(u.home, ".purser")
	must(t, os.Rename(filepath.Join(u.home, "home"), home))
	must(t, os.Chmod(home, 0o700))
	must(t, os.WriteFile(filepath.Join(home, "vault.key"), []byte("AGE-SECRET-"+"KEY-"+u.read("vault-key.tail")), 0o600))
	return u
}

func readLedger(u user) {
	u.gives(u.read("verify.json"), "verify")
	u.gives(`{"valid": true, "pinned": true}`, "verify", "--key", "key.pub", "--checkpoint", "checkpoint.txt")
	u.gives(u.read("sessions.json"), "sessions")
	u.gives(u.read("show.json"), "show", "gated")
	u.says(u.run("show", "gated"), "no-prod-seed", "approved by dev", "the budget allows it")
	u.says(u.run("show", "notes"), "to be kept", "a customer asked")
	u.says(u.run("search", "kept"), "notes")
	u.says(u.run("action", "open"), "Bash")
}

func readExports(u user) {
	var ledger struct {
		Chains, Capsules int
		Rotations        []struct{ Key string }
	}
	must(u.t, json.Unmarshal([]byte(u.read("verify.json")), &ledger))
	must(u.t, os.RemoveAll(filepath.Join(u.home, ".purser")))
	whole := fmt.Sprintf(`{"valid": true, "chains": %d, "capsules": %d, "erased": 1}`, ledger.Chains, ledger.Capsules)
	const session = `{"valid": true, "chains": 1, "capsules": 7}`
	for file, want := range map[string]string{"bundle.zip": whole, "db.zip": whole, "gated.jsonl": session, "gated.html": session, "gated.cps.json": session} {
		u.gives(want, "verify", "exports/"+file, "--key", "key.pub")
	}
	u.gives(`{"ok": true, "results": [{}, {}, {}, {}, {}]}`, "action", "verify", "--store", "exports/actions.jsonl", "--key", "key.pub")
}

func readSettings(u user) {
	u.run("policy", "test")
	u.says(u.run("policy", "show"), "no-prod-seed", "orders", "targets", "own-branches", "always-")
	u.gives(`{"verdict": "allow"}`, "check", "--cwd", "/home/dev/shop", "order --real")
	u.says(u.run("vault", "list"), "SAMPLE", "api.example.com")
}

func readThroughServer(u user) {
	token := "purser_" + strings.TrimSpace(u.read("admin.tail"))
	u.says(u.serve().get("/v1/agents/stored", token), `"system":"Be kept."`, `"version":1`)
}

func goOn(u user) {
	const workspace = "/tmp/purser-sample" // sealed in the session
	must(u.t, os.MkdirAll(workspace, 0o755))
	u.t.Cleanup(func() { _ = os.Remove(workspace) })
	u.says(u.run("run", "--resume", "last", "ACME-12345678 again"), "echo: [REDACTED", "again")
	u.says(u.run("show", "last"), "echo: hello", "again")
	u.says(u.run("run", "--workspace", "exports", "anew"), "echo: anew") // as agent.yaml has it
	u.run("keys", "rotate")
	u.gives(`{"valid": true, "chains": 6, "rotations": [{}, {}]}`, "verify", "--key", "key.pub", "--checkpoint", "checkpoint.txt")
}

func (u user) read(name string) string {
	text, err := os.ReadFile(filepath.Join(u.home, name))
	must(u.t, err)
	return string(text)
}

func (u user) says(out string, wants ...string) {
	u.t.Helper()
	for _, want := range wants {
		if !strings.Contains(out, want) {
			u.t.Errorf("%q is not in:\n%s", want, out)
		}
	}
}

// gives runs a command whose JSON must have all that want has, and may have further members.
func (u user) gives(want string, args ...string) {
	u.t.Helper()
	var wanted, got any
	must(u.t, json.Unmarshal([]byte(want), &wanted))
	must(u.t, json.Unmarshal([]byte(u.run(append(args, "--json")...)), &got))
	if fault := lacks(got, wanted); fault != "" {
		u.t.Errorf("%v: %s", args, fault)
	}
}

func lacks(got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, member := range want {
			if fault := lacks(object[key], member); fault != "" && key != "unproven" { // which is prose
				return "." + key + fault
			}
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(want) {
			return fmt.Sprintf(" has %d entries, want %d", len(list), len(want))
		}
		for i := range want {
			if fault := lacks(list[i], want[i]); fault != "" {
				return fmt.Sprintf("[%d]%s", i, fault)
			}
		}
	default:
		if got != want {
			return fmt.Sprintf(" is %v, want %v", got, want)
		}
	}
	return ""
}
