package tracer_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/tracer"
)

func onEachServer(t *testing.T, test func(*site)) {
	t.Run("private", func(t *testing.T) { test(newSite(t)) })
	t.Run("shared", func(t *testing.T) {
		s := newSite(t)
		s.serve()
		test(s)
	})
}

func (s *site) refused(err, cause error, text string) tracer.RefusedError {
	s.Helper()
	refused, ok := errors.AsType[*tracer.RefusedError](err)
	if !ok || !errors.Is(err, fs.ErrPermission) || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
		s.Fatalf("got %v; want a refusal for %v with %q", err, cause, text)
	}
	return *refused
}

func TestADeniedCallNeverRuns(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.write("app/.purser/policy.yaml", `deny: [{id: ours, pattern: "^echo project", reason: not here}]`)
		tr := s.tracer(tracer.Options{FailOpen: true})
		shell := s.shell(tr)
		refused := s.refused(shell("echo denied"), nil, "(no): it is not wanted")
		equal(s, "grounds", fmt.Sprintln(refused.Rules, refused.Reason, refused.Err), "[no] it is not wanted <nil>\n")
		s.refused(shell("echo project"), nil, "not here")
		equal(s, "close", tr.Close(), nil)
		s.refused(shell("echo late"), tracer.ErrClosed, "closed")

		// The session keeps its project when a later run goes on in another folder.
		shell = s.shell(s.tracer(tracer.Options{Session: tr.Session(), Dir: s.TempDir()}))
		s.refused(shell("echo project"), nil, "not here")
		equal(s, "runs", s.ran.Load(), 0)
		equal(s, "allowed", shell("echo fine"), nil)
		equal(s, "totals", s.totals(tr), format.Totals{ToolCalls: 4, Failed: 3, Denied: 3})
	})
}

func TestWhatIsRecorded(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	tr, broken := s.tracer(tracer.Options{}), errors.New("it broke")
	secret := "ghp_" + strings.Repeat("a1B2c3", 6)
	tr.Prompt(ctx, "Tidy up")
	tr.Model(ctx, tracer.ModelCall{Model: "m", Text: "I will.", Tokens: capsule.Tokens{Input: 10, Output: 2, CacheRead: 5}})
	tr.Model(ctx, tracer.ModelCall{Model: "m", Tokens: capsule.Tokens{Output: 1}})
	tr.Model(ctx, tracer.ModelCall{Model: "m", Err: broken})
	call := func(in any, body func() (any, error)) (any, error) {
		return tracer.Wrap(tr, "tool", func(context.Context, any) (any, error) { return body() })(ctx, in)
	}
	must(call(map[string]any{"ratio": math.NaN(), "data": []byte(secret)}, func() (any, error) { return make(chan int), nil }))
	must(call(nil, func() (any, error) { return strings.Repeat("long ", 2<<20), nil }))
	out, err := call("x", func() (any, error) { return "half of it", broken })
	equal(t, "what the caller gets", [2]any{out, err}, [2]any{"half of it", broken})
	var group sync.WaitGroup
	group.Go(func() {
		defer func() { equal(t, "the panic", recover(), "oops") }()
		_, _ = call(nil, func() (any, error) { panic("oops") })
	})
	group.Go(func() { _, _ = call(nil, func() (any, error) { runtime.Goexit(); return nil, nil }) })
	group.Wait()
	must(tr.Subagent(ctx, "researcher", "Look around", func(_ context.Context, sub *tracer.Tracer) (string, error) {
		for range 20 {
			group.Go(func() { equal(t, "at once", s.shell(sub)("echo fine"), nil) })
		}
		group.Wait()
		return "Nothing there", nil
	}))
	tr.Say(ctx, "Done \xff")
	equal(t, "close", tr.Close(), nil)

	equal(t, "totals", s.totals(tr), format.Totals{ToolCalls: 26, Failed: 3, Tokens: capsule.Tokens{Input: 10, Output: 3, CacheRead: 5}})
	s.shows(tr.Session(), "> Tidy up", "< I will.", "the call to m failed: it broke", "NaN", "<chan int>", "half of it", "panic: oops",
		"goroutine exited", "Look around", "Nothing there", "< Done")
	all := s.purser("show", "--json", tr.Session())
	equal(t, "the secret is sealed", strings.Contains(all, secret), false)
	equal(t, "the sub-agent's capsules", strings.Count(all, `"researcher-`), 1+3*20)
	s.purser("verify")
}

func TestAHeldCallWaits(t *testing.T) {
	onEachServer(t, func(s *site) {
		tr := s.tracer(tracer.Options{})
		shell, done := s.shell(tr), make(chan error)
		go func() { done <- shell("echo held 1") }()
		hold := <-s.holds
		equal(s, "runs before the answer", s.ran.Load(), 0)
		s.purser("approve", hold, "--yes")
		equal(s, "approved", <-done, nil)

		go func() { done <- shell("echo held 1") }()
		s.purser("reject", <-s.holds, "--note", "once is enough")
		s.refused(<-done, nil, "once is enough")

		ctx, cancel := context.WithCancel(s.Context())
		go func() { <-s.holds; cancel() }()
		_, err := tr.Begin(ctx, "Bash", "echo held 2")
		s.refused(err, context.Canceled, "a person must see it")

		for _, timeout := range []time.Duration{-1, time.Millisecond} {
			shell := s.shell(s.tracer(tracer.Options{Session: tr.Session(), HoldTimeout: timeout}))
			refused := s.refused(shell("echo held 3"), nil, "purser approve")
			equal(s, "unanswered", errors.Is(&refused, tracer.ErrUnanswered), timeout > 0)
			s.purser("approve", refused.Hold, "--yes")
			equal(s, "made again", shell("echo held 3"), nil)
		}
		got := s.totals(tr)
		equal(s, "runs, calls, failed, pending, mismatches", [5]int64{s.ran.Load(), got.ToolCalls, got.Failed, got.NoResult, got.Mismatches}, [5]int64{3, 7, 4, 0, 0})
	})
}

func TestALostServer(t *testing.T) {
	s := newSite(t)
	kill := s.serve()
	closed, open, gone := s.tracer(tracer.Options{}), s.tracer(tracer.Options{FailOpen: true}), s.tracer(tracer.Options{FailOpen: true})
	running, held := must(closed.Begin(t.Context(), "Bash", "echo slow")), make(chan error)
	go func() { held <- s.shell(open)("echo held") }()
	hold := <-s.holds
	kill()

	running.End("finished meanwhile", nil)
	closed.Say(t.Context(), "said meanwhile")
	s.refused(s.shell(closed)("echo fine"), tracer.ErrUnavailable, "unavailable")
	_, err := tracer.New(t.Context(), tracer.Options{})
	equal(t, "a new tracer fails", errors.Is(err, tracer.ErrUnavailable), true)
	for _, tr := range []*tracer.Tracer{open, open, open, gone} {
		equal(t, "failing open", s.shell(tr)("echo fine"), nil)
	}
	equal(t, "closing says what is missing", strings.Contains(fmt.Sprint(gone.Close()), "1 call ran ungated"), true)

	s.serve()
	s.eventually("the idle tracers catch up", func() bool { return s.totals(open).Gaps == 1 && s.totals(closed).Failed == 1 })
	s.purser("reject", hold)
	s.refused(<-held, nil, "rejected")
	equal(t, "runs", s.ran.Load(), 4)
	equal(t, "close", errors.Join(open.Close(), closed.Close()), nil)
	equal(t, "gaps", s.totals(open).Gaps, 1)
	equal(t, "totals", s.totals(closed), format.Totals{ToolCalls: 2, Failed: 1})
	s.shows(open.Session(), "3 calls ran ungated")
	s.shows(closed.Session(), "finished meanwhile", "said meanwhile")
}

func TestARefusedTokenIsNoOutage(t *testing.T) {
	s := newSite(t)
	s.serve()
	shell := s.shell(s.tracer(tracer.Options{FailOpen: true}))
	s.purser("token", "revoke", strings.Split(os.Getenv("PURSER_TOKEN"), "_")[1])
	s.eventually("the token is refused", func() bool { return shell("echo fine") != nil })
	_, err := tracer.New(t.Context(), tracer.Options{FailOpen: true})
	equal(t, "a new tracer fails", err != nil, true)
}

func TestTheSettingsMayNameTheServer(t *testing.T) {
	s := newSite(t)
	s.serve()
	own := filepath.Dir(s.write("client/config.yaml", fmt.Sprintf("server: %s\ntoken: %s\n", os.Getenv("PURSER_SERVER"), os.Getenv("PURSER_TOKEN"))))
	t.Setenv("PURSER_HOME", own)
	t.Setenv("PURSER_BINARY", s.binary)
	for _, unset := range []string{"PURSER_TOKEN", "PURSER_SERVER"} {
		t.Setenv(unset, "")
		tr := s.tracer(tracer.Options{})
		s.refused(s.shell(tr)("echo denied"), nil, "not wanted")
		equal(t, "denials on the server", s.totals(tr).Denied, 1)
	}
}

func TestABadSetUpIsExplained(t *testing.T) {
	s := newSite(t)
	fails := func(o tracer.Options, want string) {
		t.Helper()
		if _, err := tracer.New(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
	fails(tracer.Options{Agent: "a/b"}, "has a slash")
	fails(tracer.Options{Server: "unix:" + filepath.Join(s.home, "socket")}, "PURSER_TOKEN")
	fails(tracer.Options{Server: "not an address", Token: "t"}, "https://HOST")
	s.write(".purser/policy.yaml", "deny: [")
	fails(tracer.Options{FailOpen: true}, "policy.yaml")
	t.Setenv("PURSER_BINARY", "")
	t.Setenv("PATH", t.TempDir())
	fails(tracer.Options{FailOpen: true}, "go install ./cmd/purser")
}

func TestSeal(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	tr := s.tracer(tracer.Options{})
	order := tracer.Action{Key: "k", Action: "write_po", Payload: map[string]any{"po_id": "PO-7781", "total": 1250.5}}
	attempt := must(tr.Seal(ctx, order))
	equal(t, "sealed again", must(tr.Seal(ctx, order)).ID, attempt.ID)
	equal(t, "its id", must(action.ID(attempt.Capsule)), attempt.ID)
	s.purser("action", "verify", s.write("a.json", string(attempt.Capsule)), "--payload", s.write("p.json", `{"total": 1250.50, "po_id": "PO-7781"}`))
	equal(t, "a warning", must(tr.Seal(ctx, tracer.Action{Confirms: attempt.ID})).Warning != "", true)
	must(tr.Seal(ctx, tracer.Action{Confirms: attempt.ID, Output: "booked"}))
	invoice := must(tr.Seal(ctx, tracer.Action{Confirms: attempt.ID, Relation: "follows", Received: []byte{}, ReceivedType: "invoice"}))
	equal(t, "the bytes' digest", strings.Contains(string(invoice.Capsule), "e3b0c44298fc1c14"), true)
	equal(t, "confirmed", strings.Contains(s.purser("action", "trail", attempt.ID), "write_po: confirmed"), true)
	for want, a := range map[string]tracer.Action{"no digest": {Action: "a", Payload: math.NaN()}, "names no action": {}} {
		if _, err := tr.Seal(ctx, a); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallTooLargeToJudgeIsRefused(t *testing.T) {
	s := newSite(t)
	tr := s.tracer(tracer.Options{FailOpen: true})
	s.refused(s.shell(tr)(strings.Repeat("x", 64<<20)), nil, "over 64 MiB")
	equal(t, "close", tr.Close(), nil)
	s.shows(tr.Session(), "1 record could not be sealed")
}
