package gate_test

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// trail checks the statements as a counterparty would, and returns their states and how many are open.
func (f *fixture) trail() (states string, open int) {
	f.t.Helper()
	var texts [][]byte
	var list []string
	f.l.MustView(func(r *ledger.Reader) error {
		var all []*ledger.Statement
		err := r.StatementRows(func(row format.Row) error {
			s, err := ledger.StatementOf(row)
			all = append(all, s)
			return err
		})
		for i, s := range all {
			texts, list = append(texts, s.Text), append(list, s.State())
			payload, err := attest.Disclose(r, s.ID)
			if digest, _ := action.Digest(payload); err != nil || digest != s.Effect.Request || i > 0 && s.Chain.Parent != all[i-1].ID {
				f.t.Errorf("%s is not tied to %s: %v", s.Text, payload, err)
			}
			if strings.Contains(string(s.Text), "echo") || strings.Contains(string(s.Text), `"ada"`) {
				f.t.Errorf("%s holds content", s.Text)
			}
		}
		waiting, _ := r.OpenStatements()
		open = len(waiting)
		return err
	})
	for _, result := range action.VerifyStore(texts) {
		if !result.OK {
			f.t.Errorf("%+v", result)
		}
	}
	return strings.Join(list, " > "), open
}

func TestTheGateStatesWhatItSawAndNoMore(t *testing.T) {
	canAsk := func(r *gate.Request) { r.Call.CanAsk = true }
	tell := func(f *fixture, w ledger.Write, id, command string, spec capsule.Spec) {
		spec.Key, spec.Tool, spec.Fingerprint, spec.Success = id, "Bash", agent.Digest(command), new(spec.Status == "")
		w.Agent, w.Session, w.Specs = "bot", "s", []capsule.Spec{spec}
		f.l.MustAppend(w, w)
	}
	approved := func(f *fixture) {
		f.decide("echo held")
		f.answer(f.decide("echo held").Hold, true)
		f.decide("echo held")
	}
	hook := ledger.Write{Origin: format.FromHook}
	for _, c := range []struct {
		name, policy string
		play         func(*fixture)
		want         string
		open         int
	}{
		{"allowed", "", func(f *fixture) { f.decide("echo fine"); f.transcript("call-1", "echo fine") }, "", 0},
		{"denied twice under one id", "", func(f *fixture) {
			f.decide("echo denied")
			f.decide("echo denied", func(r *gate.Request) { r.Call.ID = "call-1" })
			f.transcript("call-1", "echo denied")
		}, "denied", 0},
		{"only observed", "mode: observe\n", func(f *fixture) { f.decide("echo denied") }, "allowed", 0},
		{"flagged", "flag: [{id: f, tool: Bash, field: command, pattern: flagged, reason: r}]\n", func(f *fixture) {
			f.decide("echo flagged")
			tell(f, hook, "call-1", "echo flagged", capsule.Spec{})
		}, "allowed > executed, unconfirmed", 1},
		{"rejected", "", func(f *fixture) { f.answer(f.decide("echo held").Hold, false); f.decide("echo held") }, "held > rejected by a person", 0},
		{"let through, with no result", "", approved, "held > approved by a person", 1},
		{"from a transcript", "", func(f *fixture) { approved(f); f.transcript("call-3", "echo held") },
			"held > approved by a person > executed, unconfirmed, backfilled", 1},
		{"relayed", "", func(f *fixture) {
			approved(f)
			tell(f, ledger.Write{Origin: format.FromSDK, Relayed: true}, "call-3", "echo held", capsule.Spec{})
		}, "held > approved by a person > executed, unconfirmed, relayed by the gate", 1},
		{"failed", "", func(f *fixture) {
			approved(f)
			tell(f, hook, "call-3", "echo held", capsule.Spec{Status: capsule.StatusFailure})
		},
			"held > approved by a person > errored, unconfirmed", 1},
		{"other arguments", "", func(f *fixture) { approved(f); f.transcript("call-3", "echo other") }, "held > approved by a person", 1},
		{"asked", "", func(f *fixture) { f.decide("echo held", canAsk); tell(f, hook, "call-1", "echo held", capsule.Spec{}) },
			"held > executed, unconfirmed", 1},
		{"asked, and a person agreed", "", func(f *fixture) {
			f.decide("echo held", canAsk)
			tell(f, hook, "call-1", "echo held", capsule.Spec{AuthorityType: capsule.HumanApproved})
		}, "held > executed, unconfirmed, by a person's decision", 1},
		{"asked, and refused", "", func(f *fixture) {
			f.decide("echo held", canAsk)
			tell(f, hook, "call-1", "echo held", capsule.Spec{Status: capsule.StatusBlocked})
		}, "held > closed without running", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			check := func(t *testing.T) {
				f := setup(t, c.policy+rules)
				c.play(f)
				if got, open := f.trail(); got != c.want || open != c.open {
					t.Errorf("got %q with %d open, want %q with %d", got, open, c.want, c.open)
				}
			}
			if c.name == "from a transcript" {
				ledgertest.OnEachStore(t, check)
			} else {
				check(t)
			}
		})
	}
}

func TestAnyArgumentsGetAStatement(t *testing.T) {
	for _, extra := range []string{`1.50`, `1e400`, `{"a":1,"a":2}`, `"\ud800"`, strings.Repeat("[", 150) + strings.Repeat("]", 150)} {
		f := setup(t, rules)
		o := f.decide("", func(r *gate.Request) { r.Call.Input = []byte(`{"command":"echo denied","x":` + extra + `}`) })
		if got, _ := f.trail(); o.Unsealed != nil || got != "denied" {
			t.Errorf("%.20s: %q, %v", extra, got, o.Unsealed)
		}
	}
}
