package test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/purser-project/purser/internal/testenv"
)

type verifyReport struct {
	Valid            bool
	Chains, Capsules int
	Problems         []struct {
		Agent, Session, Reason string
		BrokenAt               *int `json:"broken_at"`
		Leaf                   *int
	}
	Warnings, Unproven []string
}

// places returns where each problem is: "bot/b 3", or "leaf 7".
func (r verifyReport) places() (places []string) {
	for _, p := range r.Problems {
		switch {
		case p.BrokenAt != nil:
			places = append(places, fmt.Sprintf("%s/%s %d", p.Agent, p.Session, *p.BrokenAt))
		case p.Leaf != nil:
			places = append(places, fmt.Sprint("leaf ", *p.Leaf))
		default:
			places = append(places, "log")
		}
	}
	return places
}

// exits runs purser, requires an exit status, and returns what it printed.
func (u user) exits(status int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, errs bytes.Buffer
	cmd := u.command("", args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("purser %q: got %v, want exit status %d\n%s%s", args, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func (u user) verified(status int, args ...string) (report verifyReport) {
	u.t.Helper()
	out, _ := u.exits(status, append([]string{"verify", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Valid != (status == 0) || len(report.Unproven) == 0 {
		u.t.Fatalf("%v in\n%s", err, out)
	}
	return report
}

func (u user) ledgerPath() string { return filepath.Join(u.home, ".purser", "ledger.db") }

func (u user) tamper(statements string) {
	u.t.Helper()
	store, err := sql.Open("sqlite", u.ledgerPath())
	if err == nil {
		defer store.Close()
		_, err = store.Exec(statements)
	}
	if err != nil {
		u.t.Fatal(err)
	}
}

// threeSessions returns a user whose ledger has the genesis at leaf 0, and then the
// sessions a, b and c of eight capsules each. Session b is chain 3, from leaf 9 to 16.
func threeSessions(t *testing.T) user {
	u := newUser(t)
	var specs strings.Builder
	for i := range 8 {
		fmt.Fprintf(&specs, `{"key":"%d","tool":"shell","arguments":{"command":"make step%[1]d"},"result":"ok"}`+"\n", i)
	}
	for _, session := range []string{"a", "b", "c"} {
		u.run(specs.String(), "seal", "--agent", "bot", "--session", session)
	}
	return u
}

// auditor returns a user who has a copy of u's ledger, and no keys.
func (u user) auditor(t *testing.T) user {
	t.Helper()
	other := newUser(t)
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(u.ledgerPath() + suffix)
		if err != nil {
			t.Fatal(err)
		}
		if len(data) > 0 {
			other.save(".purser/ledger.db"+suffix, string(data))
		}
	}
	return other
}

func TestVerifyNamesThePlace(t *testing.T) {
	t.Parallel()
	honest := threeSessions(t)
	if report := honest.auditor(t).verified(0); report.Chains != 3 || report.Capsules != 24 {
		t.Fatalf("the honest ledger gives %+v", report)
	}
	const (
		shiftLeaves = "UPDATE capsules SET leaf = -leaf WHERE leaf >= 12; UPDATE capsules SET leaf = 1 - leaf WHERE leaf < 0;"
		shiftChain  = `UPDATE capsules SET sequence = -sequence WHERE chain = 3 AND sequence >= 3;
			UPDATE capsules SET sequence = %d - sequence WHERE sequence < 0; UPDATE chains SET length = length + %[1]d WHERE id = 3;`
		cutTail = "DELETE FROM capsules WHERE chain = 3 AND sequence >= 6;"
	)
	for _, c := range []struct{ name, sql, place, reason string }{
		{"edited byte", "UPDATE capsules SET canonical = replace(canonical, 'step3', 'step9') WHERE chain = 3", "bot/b 3", "does not match its hash"},
		{"emptied row", "UPDATE capsules SET canonical = NULL WHERE leaf = 12", "bot/b 3", "text is gone"},
		{"deleted row", "DELETE FROM capsules WHERE leaf = 12", "bot/b 3", "capsule 3 is missing"},
		{"swapped rows", `CREATE TEMP TABLE old AS SELECT * FROM capsules; UPDATE capsules SET (hash, signature, canonical, at) =
			(SELECT hash, signature, canonical, at FROM old WHERE old.leaf = 25 - capsules.leaf) WHERE leaf IN (12, 13)`, "bot/b 3", "capsule 4 stands in its place"},
		{"inserted row", shiftLeaves + fmt.Sprintf(shiftChain, 1) +
			"INSERT INTO capsules SELECT 12, chain, 3, kind, at, hash, signature, canonical FROM capsules WHERE leaf = 10", "bot/b 3", "capsule 1 stands where"},
		{"row before the log", "INSERT INTO capsules SELECT -5, 3, 8, kind, at, hash, signature, '{}' FROM capsules WHERE leaf = 10", "bot/b 0", "hash"},
		{"renumbered chain", "DELETE FROM capsules WHERE leaf = 12;" + fmt.Sprintf(shiftChain, -1), "bot/b 3", "capsule 3 is missing"},
		{"renumbered columns", fmt.Sprintf(shiftChain, 5), "bot/b 3", "numbered 8"},
		{"sequence that is no number", "UPDATE capsules SET sequence = -0.5 WHERE leaf = 9", "bot/b 0", "was signed as 0"},
		{"cut tail", cutTail, "bot/b 6", "cut short"},
		{"cut tail and index", cutTail + "UPDATE chains SET length = 6, head = (SELECT hash FROM capsules WHERE leaf = 14) WHERE id = 3",
			"leaf 15", "after capsule 5 of bot/b"},
		{"deleted session", "DELETE FROM capsules WHERE chain = 3", "bot/b 0", "all missing"},
		{"deleted session and index", "DELETE FROM capsules WHERE chain = 2; DELETE FROM chains WHERE id = 2", "leaf 1", "lacks 8 of its 25"},
		{"deleted head", "DELETE FROM log", "log", "damaged"},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := honest.auditor(t)
			u.tamper(c.sql)
			for _, args := range [][]string{nil, {"b"}} {
				if report := u.verified(1, args...); !slices.Equal(report.places(), []string{c.place}) || !strings.Contains(report.Problems[0].Reason, c.reason) {
					t.Errorf("verify %v: want %q at %s, got %v: %+v", args, c.reason, c.place, report.places(), report.Problems)
				}
			}
		})
	}
}

func TestVerifyKeepsStoredTextOffTheTerminal(t *testing.T) {
	t.Parallel()
	u := threeSessions(t)
	u.tamper("INSERT INTO chains (agent, session) VALUES ('bot', char(27) || '[2Jx' || char(10) || 'Verified')")
	if out, _ := u.exits(1, "verify"); strings.Contains(out, "\x1b") || strings.Count(out, "\n") != 2 || !strings.HasPrefix(out, "NOT VERIFIED") {
		t.Errorf("printed %q", out)
	}
}

func TestVerifyWithAPinnedKey(t *testing.T) {
	t.Parallel()
	u, forger := threeSessions(t), threeSessions(t)
	key := u.run("", "keys", "public")
	u.save("plain", key)
	u.save("json", u.run("", "keys", "public", "--json"))
	u.save("bom", "\ufeff"+strings.ToUpper(strings.TrimSpace(key))+"\r\n")
	u.save("utf16", "\xff\xfe"+strings.Join(strings.Split(key, ""), "\x00")+"\x00")
	for _, arg := range []string{strings.TrimSpace(key), "plain", "json", "bom", "utf16"} {
		if report := u.verified(0, "--key", arg); len(report.Warnings) > 0 {
			t.Errorf("--key %s: %+v", arg, report)
		}
	}
	for arg, want := range map[string]string{"": "neither", key[:16]: "neither", ".purser/keys/capsule.key": "private", ".purser/ledger.db": "does not hold"} {
		if _, stderr := u.exits(2, "verify", "--key", arg); !strings.Contains(stderr, want) {
			t.Errorf("--key %q: %s", arg, stderr)
		}
	}

	// The same sessions, signed anew, take the ledger's place.
	u.save(".purser/config.yaml", fmt.Sprintf("db: %q", forger.ledgerPath()))
	if report := u.verified(1, "--key", "plain"); !slices.Equal(report.places(), []string{"purser/ledger 0"}) {
		t.Errorf("pinned: %+v", report)
	}
	if out, _ := u.exits(0, "verify"); !strings.Contains(out, "this home's is "+key[:16]) {
		t.Errorf("no warning of the other key:\n%s", out)
	}
}

func TestVerifyNeverPassesOnNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, args := range [][]string{{"verify"}, {"verify", "--home", "missing"}, {"verify", "last"}} {
		if stdout, stderr := u.exits(2, args...); stdout != "" || !strings.Contains(stderr, "no ledger") {
			t.Errorf("%v printed %q and %q", args, stdout, stderr)
		}
	}
	if made, _ := os.ReadDir(u.home); len(made) > 0 {
		t.Errorf("it created %v", made)
	}
	u.save(".purser/ledger.db", "")
	u.exits(2, "verify")
	u.save(".purser/ledger.db", strings.Repeat("no database\n", 100))
	u.exits(2, "verify")

	u = threeSessions(t)
	u.exits(2, "verify", "missing.json")
	u.exits(2, "verify", "")
	u.tamper("DELETE FROM capsules; DELETE FROM chains; UPDATE log SET ledger_id = '', size = 0, frontier = NULL, checkpoint = '', signer = ''")
	u.verified(1)
	u.tamper("PRAGMA user_version = 99")
	if _, stderr := u.exits(2, "verify"); !strings.Contains(stderr, "needs a newer purser") {
		t.Error(stderr)
	}
}

func TestRecordFinalizeVerifies(t *testing.T) {
	t.Parallel()
	u, args := newUser(t), []string{"record", "--finalize", testenv.Root(t, "examples")}
	if out, _ := u.exits(0, args...); !strings.Contains(out, "Sealed") || !strings.Contains(out, "Verified") {
		t.Error(out)
	}
	u.tamper("UPDATE capsules SET canonical = canonical || ' ' WHERE leaf = 5")
	var got struct {
		Transcripts int
		Verify      verifyReport
	}
	out, _ := u.exits(1, append(args, "--json")...)
	if err := json.Unmarshal([]byte(out), &got); err != nil || got.Transcripts == 0 || len(got.Verify.Problems) != 1 {
		t.Errorf("%v in\n%s", err, out)
	}
}
