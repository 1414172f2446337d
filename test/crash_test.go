package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/test/synth"
)

// A user has a throwaway home, and an environment with nothing else in it.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) user { return user{t, t.TempDir()} }

func (u user) command(stdin string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(u.t), args...)
	cmd.Env, cmd.Dir, cmd.Stdin = []string{"HOME=" + u.home}, u.home, strings.NewReader(stdin)
	return cmd
}

func (u user) run(stdin string, args ...string) string {
	u.t.Helper()
	var stderr bytes.Buffer
	cmd := u.command(stdin, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.t.Errorf("purser %v: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func (u user) save(name, text string) {
	path := filepath.Join(u.home, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

// holds checks that the ledger verifies, and has what a single clean run would give.
func (u user) holds(want synth.Totals) {
	u.t.Helper()
	type totals struct {
		ToolCalls int `json:"tool_calls"`
		Failed    int
		NoResult  int `json:"no_result"`
		Gaps      int
		Tokens    struct{ Input, Output int }
	}
	sum := func(args ...string) (all totals) {
		var sessions []totals
		_ = json.Unmarshal([]byte(u.run("", append(args, "sessions", "--json")...)), &sessions)
		for _, s := range sessions {
			all.ToolCalls, all.Failed, all.NoResult, all.Gaps = all.ToolCalls+s.ToolCalls, all.Failed+s.Failed, all.NoResult+s.NoResult, all.Gaps+s.Gaps
			all.Tokens.Input, all.Tokens.Output = all.Tokens.Input+s.Tokens.Input, all.Tokens.Output+s.Tokens.Output
		}
		return all
	}
	clean := u.t.TempDir()
	u.run("", "--home", clean, "record")
	if got, once := sum(), sum("--home", clean); got != once || got.ToolCalls != want.Calls || got.Failed != want.Failed {
		u.t.Errorf("the ledger has %+v; one run gives %+v; the transcripts hold %+v", got, once, want)
	}
	u.run("", "verify")
}

func stopPayload(s *synth.Session, home string) string {
	return fmt.Sprintf(`{"hook_event_name":"Stop","session_id":%q,"cwd":%q,"transcript_path":%q}`, s.ID, s.Cwd, s.Path(home))
}

func TestKillsAtRandomMomentsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	u, random := newUser(t), rand.New(rand.NewPCG(2, 0))
	sessions := []*synth.Session{synth.New(synth.Claude, 1), synth.New(synth.Codex, 2), synth.New(synth.Claude, 3)}
	// Kills are spread over as long as a run takes here, so that they land in every phase.
	span, kills, finished := 20*time.Millisecond, 0, 0
	for kills < 200 {
		s := sessions[random.IntN(len(sessions))]
		if err := s.Append(u.home, s.Turn(1+random.IntN(12))); err != nil {
			t.Fatal(err)
		}
		cmd := u.command("", "record")
		if random.IntN(2) == 0 {
			cmd = u.command(stopPayload(s, u.home), "hook", s.Agent)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		timer.Stop()
		switch {
		case err == nil:
			finished, span = finished+1, span*4/5
		case cmd.ProcessState.Exited():
			t.Fatalf("after %d kills, %v: %v", kills, cmd.Args, err)
		default:
			kills, span = kills+1, span*21/20
		}
	}
	t.Logf("%d runs finished between the kills", finished)
	u.run("", "record")
	var want synth.Totals
	for _, s := range sessions {
		want.Add(s.Totals)
	}
	u.holds(want)
}

func TestEightHooksAtOnceLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	sessions := []*synth.Session{synth.New(synth.Claude, 1), synth.New(synth.Codex, 2)}
	for range 10 {
		var hooks sync.WaitGroup
		for i := range 8 {
			s := sessions[i%2]
			turn := s.Turn(3) // the agent is still writing while the hooks before this one read
			for _, part := range [][]byte{turn[:len(turn)/2], turn[len(turn)/2:]} {
				if err := s.Append(u.home, part); err != nil {
					t.Fatal(err)
				}
			}
			payload := stopPayload(s, u.home)
			hooks.Go(func() { u.run(payload, "hook", s.Agent) })
		}
		hooks.Wait()
	}
	want := sessions[0].Totals
	want.Add(sessions[1].Totals)
	u.holds(want)
	if log, err := os.ReadFile(filepath.Join(u.home, ".purser", "purser.log")); err == nil {
		t.Errorf("the hooks logged:\n%s", log)
	}
}

func TestRacingHooksUseOneApprovalOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.save(".purser/policy.yaml", "ask: [{id: wait, tool: Bash, field: command, pattern: held, reason: ask first}]")
	try := func(id int) string {
		return u.run(fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/src/app","tool_use_id":"t%d",`+
			`"tool_name":"Bash","tool_input":{"command":"echo held"}}`, id), "hook", "codex", "--gate")
	}
	for round := range 5 {
		id := regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(try(round * 10))
		if id == nil {
			t.Fatal("the call was not held")
		}
		u.run("", "approve", id[1])
		var ran atomic.Int64
		var retries sync.WaitGroup
		for i := range 4 {
			retries.Go(func() {
				if try(round*10+1+i/2) == "" {
					ran.Add(1)
				}
			})
		}
		if retries.Wait(); ran.Load() != 1 {
			t.Fatalf("%d retries ran", ran.Load())
		}
	}
	u.run("", "verify")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	want, err := synth.Fill(u.home, 1, 12<<20)
	if err != nil {
		t.Fatal(err)
	}
	// A limit on the size of files fails a write as a full disk does, and needs no root.
	cmd := u.command("", "record")
	cmd.Path, cmd.Args = testenv.Tool(t, "sh"), append([]string{"sh", "-c", `ulimit -f 8000 && exec "$@"`, "sh"}, cmd.Args...)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "nothing was lost") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
	u.run("", "record")
	u.holds(want)
}

func TestSessionsOutliveTheirTranscripts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	if _, err := synth.Fill(u.home, 1, 1<<20); err != nil {
		t.Fatal(err)
	}
	u.run("", "record")
	before := u.run("", "sessions", "--json") + u.run("", "show", "last", "--json")
	for _, folder := range []string{".claude", ".codex"} {
		_ = os.RemoveAll(filepath.Join(u.home, folder))
	}
	u.run("", "record")
	if after := u.run("", "sessions", "--json") + u.run("", "show", "last", "--json"); after != before || len(after) < 1000 {
		t.Error("the ledger changed with the transcripts")
	}
	u.run("", "verify")
}
