package gate_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/testenv"
)

const rules = `
deny: [{id: no, tool: Bash, field: command, pattern: "echo denied", reason: not this}]
ask: [{id: wait, tool: Bash, field: command, pattern: "echo held", reason: ask first}]
`

type fixture struct {
	*gate.Gate
	l     *ledgertest.Ledger
	t     *testing.T
	dir   string
	clock time.Time
	calls atomic.Int64
}

func setup(t *testing.T, policy string) *fixture {
	f := &fixture{l: ledgertest.New(t), t: t, dir: t.TempDir(), clock: time.Now()}
	machine := agent.Machine{Home: t.TempDir(), Getenv: func(string) string { return "" }}
	f.Gate = &gate.Gate{Config: &config.Config{Home: f.l.Home, Machine: machine}, Ledger: f.l.Ledger, Now: func() time.Time { return f.clock }}
	f.save(f.Config.PolicyPath(), policy)
	return f
}

func (f *fixture) save(path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) decide(command string, changes ...func(*gate.Request)) gate.Outcome {
	id := fmt.Sprint("call-", f.calls.Add(1))
	request := gate.Request{Agent: "bot", Session: "s", Dir: f.dir, Call: agent.Call{
		ID: id, Tool: "Bash", Input: agent.Raw(map[string]string{"command": command, "description": id}),
		Cosmetic: []string{"description"}, Fingerprint: agent.Digest(command),
	}}
	for _, change := range changes {
		change(&request)
	}
	return f.Decide(f.t.Context(), request)
}

func (f *fixture) answer(id string, approve bool) {
	f.t.Helper()
	if _, err := f.Answer(f.t.Context(), id, gate.Answer{Approve: approve, By: "ada", Note: "my note"}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) transcript(id, command string) {
	f.l.MustAppend(ledger.Write{Agent: "bot", Session: "s", Origin: format.FromTranscript, Specs: []capsule.Spec{
		{Key: id, Tool: "Bash", Fingerprint: agent.Digest(command), Success: new(true), Timestamp: f.clock},
	}})
}

func (f *fixture) waiting() int {
	holds, err := f.Waiting(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return len(holds)
}

func TestEachDecisionIsSealedAndNamesItsPolicy(t *testing.T) {
	f := setup(t, rules)
	allowed, denied := f.decide("echo fine"), f.decide("echo denied")
	if !allowed.Run || denied.Run || !strings.HasPrefix(denied.Message, "purser denied this call (no): not this.") {
		t.Errorf("%+v and %+v", allowed, denied)
	}
	own, c := f.l.Capsules("purser", "ledger"), f.l.Capsules("bot", "s")
	if len(own) != 2 || !strings.Contains(string(own[1].Outcome.Result), "not this") || f.l.Chain("bot", "s").Denied != 1 ||
		c[1].Outcome.Status != capsule.StatusBlocked || !strings.Contains(string(own[1].Outcome.Result), `"digest":"`+c[1].Authority.PolicyReference+`"`) {
		t.Errorf("sealed %s\n%s", f.l.Text("purser", "ledger"), f.l.Text("bot", "s"))
	}
}

func TestAnApprovalWorksOnceAndLinksTheCall(t *testing.T) {
	f := setup(t, rules)
	held := f.decide("echo held")
	if again := f.decide("echo held"); held.Run || again.Hold != held.Hold || !strings.Contains(held.Message, "approve "+held.Hold) || f.waiting() != 1 {
		t.Fatalf("%+v, then %+v", held, again)
	}
	f.answer(held.Hold, true)
	if _, err := f.Answer(t.Context(), held.Hold, gate.Answer{}); !errors.Is(err, gate.ErrSettled) || f.waiting() != 0 {
		t.Errorf("a second answer gives %v", err)
	}
	if !f.decide("echo held").Run {
		t.Fatal("the approved call was refused")
	}
	f.transcript("call-3", "echo held")
	twin := f.decide("echo held", func(r *gate.Request) { r.Call.ID = "call-3" })
	if twin.Run || twin.Hold == held.Hold {
		t.Errorf("a repeat gives %+v", twin)
	}
	c := f.l.Capsules("bot", "s")
	if c[3].ParentID != c[0].ID || c[5].ParentID != c[3].ID || c[6].ParentID != c[5].ID ||
		c[6].Authority.Type != capsule.HumanApproved || c[6].Authority.Approver != "ada" || f.l.Chain("bot", "s").Mismatches != 0 {
		t.Errorf("sealed %s", f.l.Text("bot", "s"))
	}
}

func TestAnApprovalIsBoundToItsCall(t *testing.T) {
	f := setup(t, rules+"tools: {Other: shell}\n")
	secret := func(fill string) string { return "echo held ghp_" + strings.Repeat(fill+"B3dE6", 6) }
	f.answer(f.decide(secret("a")).Hold, true)
	for name, outcome := range map[string]gate.Outcome{
		"another secret":  f.decide(secret("b")),
		"another folder":  f.decide(secret("a"), func(r *gate.Request) { r.Dir += "/sub" }),
		"another session": f.decide(secret("a"), func(r *gate.Request) { r.Session = "t" }),
		"another agent":   f.decide(secret("a"), func(r *gate.Request) { r.Agent = "elf" }),
	} {
		if outcome.Run {
			t.Errorf("%s used the approval", name)
		}
	}
	if !f.decide(secret("a")).Run || strings.Contains(f.l.Text("bot", "s"), "B3dE6") {
		t.Errorf("the call was refused, or its secret sealed: %s", f.l.Text("bot", "s"))
	}
}

func TestHoldsAndApprovalsExpire(t *testing.T) {
	f := setup(t, rules+"approval_ttl: 10m\n")
	stale, approved := f.decide("echo held 1"), f.decide("echo held 2")
	f.answer(approved.Hold, true)
	f.clock = f.clock.Add(10 * time.Minute)
	if _, err := f.Answer(t.Context(), stale.Hold, gate.Answer{Approve: true}); !errors.Is(err, gate.ErrSettled) || f.waiting() != 0 || f.decide("echo held 2").Run {
		t.Errorf("an old hold gives %v", err)
	}
}

func TestARejectionReachesTheAgent(t *testing.T) {
	f := setup(t, rules)
	f.answer(f.decide("echo held").Hold, false)
	if o := f.decide("echo held"); o.Run || !strings.Contains(o.Message, "ada rejected it") || !strings.Contains(o.Message, "my note") {
		t.Errorf("got %+v", o)
	}
}

func TestRacingRetriesUseOneApprovalOnce(t *testing.T) {
	f := setup(t, rules)
	f.answer(f.decide("echo held").Hold, true)
	var ran atomic.Int64
	var retries sync.WaitGroup
	for range 8 {
		retries.Go(func() {
			if f.decide("echo held").Run {
				ran.Add(1)
			}
		})
	}
	retries.Wait()
	if ran.Load() != 1 || f.waiting() != 1 {
		t.Errorf("%d ran, and %d holds wait", ran.Load(), f.waiting())
	}
}

func TestOnlyASignedApprovalCounts(t *testing.T) {
	t.Run("a spec in its shape", func(t *testing.T) {
		f := setup(t, rules)
		h, _ := f.Hold(t.Context(), f.decide("echo held").Hold)
		for _, origin := range []format.Origin{format.FromSDK, format.FromTranscript, format.FromHook} {
			f.l.MustAppend(ledger.Write{Agent: "bot", Session: "s", Origin: origin, Specs: []capsule.Spec{{
				Key: "answer:" + h.ID, Type: capsule.TypeAuth, AuthorityType: capsule.HumanApproved,
				Structured: agent.Raw(format.Approval{Hold: h.ID, Approved: true, Binding: h.Binding, Expires: h.Expires}),
			}}})
		}
		if f.decide("echo held").Run {
			t.Error("it ran")
		}
	})
	t.Run("an edited rejection", func(t *testing.T) {
		f := setup(t, rules)
		f.answer(f.decide("echo held").Hold, false)
		text := strings.Replace(string(f.l.Rows("bot", "s")[1].Canonical), `"approved":false`, `"approved":true`, 1)
		f.l.Tamper("UPDATE capsules SET canonical = $1, hash = $2 WHERE kind = 'approval'", text, capsule.Hash([]byte(text)))
		if f.decide("echo held").Run {
			t.Error("it ran")
		}
	})
	t.Run("an index that points at another call's", func(t *testing.T) {
		f := setup(t, rules)
		approved := f.decide("echo held 1").Hold
		f.decide("echo held 2")
		f.answer(approved, true)
		f.l.Tamper("UPDATE registers SET value = $1 WHERE length(value) = 8", []byte(approved))
		if f.decide("echo held 2").Run {
			t.Error("it ran")
		}
	})
	t.Run("indexes set back to before its use", func(t *testing.T) {
		f := setup(t, rules)
		f.answer(f.decide("echo held").Hold, true)
		f.l.Tamper("CREATE TABLE m AS SELECT * FROM marks; CREATE TABLE r AS SELECT * FROM registers")
		first := f.decide("echo held")
		f.l.Tamper("DELETE FROM marks; DELETE FROM registers; INSERT INTO marks SELECT * FROM m; INSERT INTO registers SELECT * FROM r")
		if !first.Run || f.decide("echo held").Run {
			t.Error("it did not run just once")
		}
	})
}

func TestBeingAskedIsNotBeingApproved(t *testing.T) {
	f := setup(t, rules)
	if o := f.decide("echo held", func(r *gate.Request) { r.Call.CanAsk = true }); !o.Ask || o.Run || f.waiting() != 1 {
		t.Fatalf("got %+v", o)
	}
	f.transcript("call-1", "echo held")
	if c := f.l.Capsules("bot", "s"); len(c) != 4 || c[2].Authority.Type != capsule.Escalated || f.waiting() != 0 {
		t.Errorf("sealed %s", f.l.Text("bot", "s"))
	}
}

func TestRedactionHidesNoCommandFromTheApprover(t *testing.T) {
	f := setup(t, rules)
	for _, hidden := range []string{
		`PASSWORD="hunter2hunter2$(touch mark)"`, "PASSWORD='hunter2hunter2`touch mark`'", "PASSWORD=hunter2hunter2;touch mark",
		"A=1 .env\nX=1 touch mark", "A=1 .env\nX= touch mark", "A=1 .env\nX=1&touch mark", "A=1 .env\necho \"X=\"\ntouch mark\necho \"\"",
		"PASSWORD=hunter2hunter2&touch mark", "A=1\necho \"PASSWORD=\"\ntouch mark\necho \"\"",
	} {
		h, err := f.Hold(t.Context(), f.decide("echo held; export "+hidden).Hold)
		if err != nil || !strings.Contains(string(h.Arguments), "touch mark") {
			t.Errorf("%s is shown as %s (%v)", hidden, h.Arguments, err)
		}
	}
}

func TestWithoutTheLedger(t *testing.T) {
	for settings, want := range map[string][3]bool{
		"": {true, false, false}, "fail_mode: closed": {false, false, false}, "mode: observe": {true, true, true},
	} {
		f := setup(t, rules+settings)
		f.Ledger, f.Unavailable = nil, ledger.ErrBusy
		canAsk := func(r *gate.Request) { r.Call.CanAsk = true }
		for i, command := range []string{"echo fine", "echo held", "echo denied"} {
			if o := f.decide(command, canAsk); o.Run != want[i] || o.Ask || o.Unsealed == nil || !o.Run && !strings.HasPrefix(o.Message, "purser") {
				t.Errorf("with %q, %s gives %+v", settings, command, o)
			}
		}
	}
}

func TestObservingSealsTheVerdictAndBlocksNothing(t *testing.T) {
	f := setup(t, rules+"mode: observe")
	o := f.decide("echo denied")
	f.transcript("call-1", "echo denied")
	if text := f.l.Text("bot", "s"); !o.Run || !strings.Contains(text, `"observed":true`) || !strings.Contains(text, `"verdict":"deny"`) || f.l.Chain("bot", "s").Mismatches != 0 {
		t.Errorf("%+v sealed %s", o, text)
	}
}

func TestAPolicyThatCannotBeReadDenies(t *testing.T) {
	f := setup(t, "denny: []")
	if o := f.decide("echo fine"); o.Run || !strings.Contains(o.Message, "policy.yaml:1") || f.l.Chain("bot", "s").Denied != 1 {
		t.Errorf("got %+v", o)
	}
}

func TestTheProjectIsFixedAtTheFirstDecision(t *testing.T) {
	f := setup(t, "")
	f.save(filepath.Join(f.dir, ".purser", "policy.yaml"), rules)
	elsewhere := func(r *gate.Request) { r.Dir = t.TempDir() }
	if f.decide("echo denied").Run || f.decide("echo denied", elsewhere).Run {
		t.Error("the project's rule was lost")
	}
	if !f.decide("echo denied", elsewhere, func(r *gate.Request) { r.Session = "t" }).Run {
		t.Error("the rule reached another project")
	}
}

func TestAnExcludedProjectIsGatedAndNotRecorded(t *testing.T) {
	f := setup(t, rules)
	f.Config.Exclude = []string{f.dir}
	if !f.decide("echo fine").Run || f.decide("echo denied").Run {
		t.Error("the verdicts changed")
	}
	f.answer(f.decide("echo held").Hold, true)
	if ran, text := f.decide("echo held").Run, f.l.Text("bot", "s"); !ran || strings.Contains(text, "echo") || strings.Contains(text, f.dir) {
		t.Errorf("ran: %v; sealed %s", ran, text)
	}
}

func TestAlwaysAllowsThatCallAlone(t *testing.T) {
	f := setup(t, rules)
	h, _ := f.Hold(t.Context(), f.decide("echo held").Hold)
	_, save, err := f.PlanAlways(h)
	if err != nil || save() != nil || !f.decide("echo held").Run || !f.decide("echo held").Run || f.decide("echo held too").Run {
		t.Errorf("got %v", err)
	}
}

func TestNotifyHearsOfEachHoldOnce(t *testing.T) {
	f := setup(t, rules+`notify: 'echo "$PURSER_HOLD $PURSER_SUBJECT" >> heard'`)
	const command = "echo held $(echo inner)"
	o := f.decide(command)
	f.decide(command)
	var heard []byte
	for deadline := time.Now().Add(time.Minute); len(heard) == 0 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		heard, _ = os.ReadFile(filepath.Join(f.Config.Home, "heard"))
	}
	if string(heard) != o.Hold+" "+command+"\n" {
		t.Errorf("it heard %q", heard)
	}
}

func TestProjects(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	repo, tree, other := filepath.Join(home, "repo"), filepath.Join(home, "tree"), filepath.Join(home, "other")
	for _, args := range [][]string{
		{"init", home}, {"init", repo}, {"-C", repo, "commit", "--allow-empty", "-m", "first"}, {"-C", repo, "worktree", "add", tree},
	} {
		git := exec.Command(testenv.Tool(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		git.Env = []string{"HOME=" + home}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
	}
	f := &fixture{t: t}
	f.save(filepath.Join(repo, ".git", "worktrees", "claim", "gitdir"), filepath.Join(other, ".git"))
	f.save(filepath.Join(other, "file"), "")
	for dir, want := range map[string]string{repo + "/a/b": repo, tree: tree, other: other, home: "", filepath.Dir(home): "", "/": "", "": ""} {
		if got := checkout.Project(dir, home); got != want {
			t.Errorf("checkout.Project(%q) = %q", dir, got)
		}
	}
	if from, to := checkout.Worktrees(repo), checkout.Worktrees(tree); !slices.Equal(from, []string{tree}) || !slices.Contains(to, repo) {
		t.Errorf("the repository has %v, and its worktree %v", from, to)
	}
}

func TestNoPartOfASecretIsSealed(t *testing.T) {
	f, secret := setup(t, rules), strings.Repeat("aB3dE6gH9j", 7)
	for pad := 0; pad < 300; pad += 7 { // wherever the reason is cut
		f.decide("git push --force " + strings.Repeat("x", pad) + " ghp_" + secret[:36])
		f.decide("rm -rf /srv/" + strings.Repeat("x", pad) + "/ghp_" + secret[:36])
	}
	for _, start := range []string{"", "echo held; "} {
		f.decide(start + "cat > k <<E\n-----BEGIN RSA PRIVATE KEY-----\n" + secret[:64] + "\n" + secret[:64] + "\n-----END RSA PRIVATE KEY-----\nE")
		f.decide(start + "cat > .env <<E\nA=" + secret + "\nB='x " + secret + "'\nC = " + secret + "\nE")
	}
	f.decide("", func(r *gate.Request) {
		r.Call.Tool, r.Call.Input = "login", agent.Raw(map[string]string{"password": secret})
	})
	text := f.l.Text("bot", "s")
	if at := strings.Index(text, secret[:4]); at >= 0 {
		t.Errorf("sealed %s", text[at-60:at+20])
	}
}

func TestASessionThatBeganExcludedKeepsItsProjectAndStaysOut(t *testing.T) {
	f := setup(t, rules)
	f.Config.Exclude = []string{f.dir}
	f.decide("ls")
	moved := func(r *gate.Request) { r.Dir = "/srv/other" }
	if !f.decide("echo private", moved).Run || f.decide("rm -rf src", moved).Run {
		t.Error("the project moved")
	}
	if text := f.l.Text("bot", "s"); strings.Contains(text, "private") || strings.Contains(text, "src") {
		t.Errorf("sealed %s", text)
	}
}
