package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/timeline"
)

// A Report is what a policy says of the recorded calls.
type Report struct {
	// Policy is the digest of the policy, without any project's rules.
	Policy   string `json:"policy"`
	Sessions int    `json:"sessions"`
	Calls    int    `json:"calls"`
	Allow    int    `json:"allow"`
	Flag     int    `json:"flag"`
	Ask      int    `json:"ask"`
	Deny     int    `json:"deny"`
	// Unjudged counts further calls, whose arguments are not in the ledger, or not whole.
	Unjudged int `json:"unjudged"`
	// Unseen counts further calls, which their agent never shows to the gate.
	Unseen int `json:"unseen"`
	// Rules has the strictest first, and among equals the busiest.
	Rules []*Rule `json:"rules"`
	// Problems says why projects' own rules were left out.
	Problems []string `json:"problems"`

	examples int
}

// A Rule has the calls whose verdict it decided, so each call counts under one rule.
type Rule struct {
	ID      string         `json:"id"`
	Verdict policy.Verdict `json:"verdict"`
	Calls   int            `json:"calls"`
	// Refused counts those that did not run as it was.
	Refused  int    `json:"refused"`
	Sessions int    `json:"sessions"`
	Safer    string `json:"safer,omitzero"`
	// Examples are the latest calls that differ, the latest first.
	Examples []Example `json:"examples"`

	lastChain int64
}

// An Example is one recorded call.
type Example struct {
	Agent    string    `json:"agent"`
	Session  string    `json:"session"`
	Sequence int64     `json:"sequence"`
	At       time.Time `json:"at"`
	Tool     string    `json:"tool"`
	Subject  string    `json:"subject"`
	Reason   string    `json:"reason"`
}

func (r *Report) add(chain format.Chain, e *timeline.Entry, call policy.Call, d policy.Decision) {
	r.Calls++
	switch d.Verdict {
	case policy.Allow:
		r.Allow++
		return
	case policy.Flag:
		r.Flag++
	case policy.Ask:
		r.Ask++
	case policy.Deny:
		r.Deny++
	}
	// Two projects may give one id to rules of different strength.
	i := slices.IndexFunc(r.Rules, func(rule *Rule) bool { return rule.ID == d.Rules[0] && rule.Verdict == d.Verdict })
	if i < 0 {
		i, r.Rules = len(r.Rules), append(r.Rules, &Rule{ID: d.Rules[0], Verdict: d.Verdict, Safer: d.Safer})
	}
	rule := r.Rules[i]
	rule.Calls++
	if e.Status == capsule.StatusBlocked || e.Call.Refused() {
		rule.Refused++
	}
	if rule.lastChain != chain.ID {
		rule.lastChain = chain.ID
		rule.Sessions++
	}
	rule.keep(r.examples, Example{
		Agent: chain.Agent, Session: chain.Session, Sequence: e.Sequence, At: e.At, Tool: call.Tool,
		Subject: strings.Clone(capsule.Quote(policy.Subject(call))), Reason: strings.Clone(capsule.Quote(d.Reason)),
	})
}

func (r *Rule) keep(most int, example Example) {
	if i := slices.IndexFunc(r.Examples, func(e Example) bool { return e.Tool == example.Tool && e.Subject == example.Subject }); i >= 0 {
		if r.Examples[i].At.After(example.At) {
			return
		}
		r.Examples = slices.Delete(r.Examples, i, i+1)
	}
	at, _ := slices.BinarySearchFunc(r.Examples, example, func(a, b Example) int { return b.At.Compare(a.At) })
	r.Examples = slices.Insert(r.Examples, at, example)
	r.Examples = r.Examples[:min(len(r.Examples), most)]
}

func (r *Report) sort() {
	order := []policy.Verdict{policy.Deny, policy.Ask, policy.Flag}
	slices.SortFunc(r.Rules, func(a, b *Rule) int {
		return cmp.Or(slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), b.Calls-a.Calls, strings.Compare(a.ID, b.ID))
	})
}
