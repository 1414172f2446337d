// Package audit judges recorded calls under a policy, as the gate would have.
package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/timeline"
)

// An Audit says which calls to judge, and how. It writes nothing.
type Audit struct {
	Config   *config.Config
	Adapters []agent.Adapter
	// Policy loads the policy of a project, or with "" that of none.
	Policy func(project string) (*policy.Policy, error)
	// Filter selects sessions, and its times also bound the calls within them.
	Filter ledger.Filter
	// Examples is how many different calls each rule keeps.
	Examples int
	// Progress, if set, hears how many capsules have been read.
	Progress func(done, total int64)

	policies map[string]*policy.Policy
	homes    *regexp.Regexp
}

// Run judges each selected call once, however many capsules tell of it.
func (a *Audit) Run(ctx context.Context, r ledger.Source) (*Report, error) {
	own, err := a.Policy("")
	if err != nil {
		return nil, err
	}
	a.policies = map[string]*policy.Policy{"": own}
	a.homes = regexp.MustCompile(`^(/home/[^/]+|/Users/[^/]+|/root|[A-Za-z]:[\\/]Users[\\/][^\\/]+)(?:[\\/]|$)`)
	sessions, err := r.Sessions(a.Filter)
	if err != nil {
		return nil, err
	}
	var done, total int64
	for _, chain := range sessions {
		total += chain.Length
	}
	report := &Report{Policy: own.Digest(), examples: a.Examples}
	for _, chain := range sessions {
		calls := report.Calls
		if err := a.session(ctx, r, chain, report); err != nil {
			return nil, fmt.Errorf("%s/%s: %w", chain.Agent, chain.Session, err)
		}
		if report.Calls > calls {
			report.Sessions++
		}
		if done += chain.Length; a.Progress != nil {
			a.Progress(done, total)
		}
	}
	report.sort()
	return report, nil
}

func (a *Audit) covers(at time.Time) bool {
	return !at.Before(a.Filter.Since) && (a.Filter.Until.IsZero() || !at.After(a.Filter.Until))
}

func (a *Audit) session(ctx context.Context, r ledger.Source, chain format.Chain, report *Report) error {
	t, err := timeline.Read(ctx, r, chain)
	if err != nil {
		return err
	}
	cfg := *a.Config
	cfg.Machine.Home = a.homeOf(chain.Dir)
	project := checkout.Project(chain.Dir, cfg.Machine.Home)
	places := map[string]policy.Place{}
	for i := range t.Len() {
		kind, at := t.Peek(i)
		if !a.covers(at) || kind != capsule.KindCall && kind != timeline.KindErased && kind != timeline.KindUnreadable {
			continue
		}
		e, err := t.Entry(i)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if e.Call == nil || !e.Call.Reported && (len(e.Call.Decisions) == 0 || e.Dir == "") {
			// Without a folder, a decision is of an excluded project and has no arguments.
			if e.Call != nil || e.Summary == string(capsule.KindCall) {
				report.Unjudged++
			}
			continue
		}
		own := project
		if len(e.Call.Decisions) > 0 { // the gate saw the disk as it was then
			own = e.Call.Decisions[0].Project
		}
		place, known := places[own]
		if !known {
			place = gate.PlaceOf(&cfg, a.Adapters, chain.Dir, own)
			places[own] = place
		}
		place.Dir = cmp.Or(e.Dir, chain.Dir)
		call := a.callOf(chain.Agent, e.Call)
		if call.Tool == "" {
			report.Unseen++
			continue
		}
		if d := a.policyOf(own, report).Judge(call, place); spoiled(call, d) {
			report.Unjudged++
		} else {
			report.add(chain, e, call, d)
		}
	}
	return nil
}

// spoiled reports whether a call could not be read, perhaps only because it was cut
// before it was sealed. The gate would have seen it whole.
func spoiled(call policy.Call, d policy.Decision) bool {
	return d.Verdict.Stops() && (d.Rules[0] == "shell.unreadable" || d.Rules[0] == "call.malformed") && bytes.Contains(call.Input, []byte("[CUT: "))
}

// homeOf guesses the home of a session that was recorded on another machine, where
// this user's home would make every path under it a stranger's.
func (a *Audit) homeOf(dir string) string {
	home := a.Config.Machine.Home
	if match := a.homes.FindStringSubmatch(dir); match != nil && (home == "" || !strings.HasPrefix(dir+"/", home+"/")) {
		return match[1]
	}
	return home
}

func (a *Audit) callOf(agentName string, c *timeline.Call) policy.Call {
	call := policy.Call{Tool: c.Tool, Input: c.Arguments}
	for _, adapter := range a.Adapters {
		if adapter.Info().Name != agentName {
			continue
		}
		if restater, ok := adapter.(agent.Restater); ok {
			call.Tool, call.Input = restater.Restate(call.Tool, call.Input)
		}
		if gater, ok := adapter.(agent.Gater); ok {
			call.Class = policy.Class(gater.Class(call.Tool))
		}
	}
	return call
}

// policyOf does without a project's rules if they cannot be read, and says so.
func (a *Audit) policyOf(project string, report *Report) *policy.Policy {
	p, known := a.policies[project]
	if !known {
		var err error
		if p, err = a.Policy(project); err != nil {
			p, report.Problems = a.policies[""], append(report.Problems, err.Error())
		}
		a.policies[project] = p
	}
	return p
}
