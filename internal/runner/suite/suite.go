// Package suite tests a harness against the contract. docs/conformance.md describes the scenarios.
//
// The harness runs as a process of its own on the real runtime. The suite stands between
// the two (subject.go), and plays the model (model.go).
package suite

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/runner/child"
)

// Options say what is tested, and how.
type Options struct {
	// Start starts the harness, with further variables.
	Start func(ctx context.Context, env []string) (*child.Harness, error)
	Entry string
	// Provider is openai or anthropic.
	Provider string
	// Only names the scenarios to run. Empty means all.
	Only []string
	// Timeout bounds a turn. 0 means a minute.
	Timeout time.Duration
	// Patience is how long the model or a tool waits for what should come at once. 0 means ten seconds.
	Patience time.Duration
	// Each, if set, is told of each scenario as it ends.
	Each func(Outcome)
}

// The ways in which a scenario ends.
const (
	Passed      = "passed"
	Failed      = "failed"
	Unsupported = "unsupported"
)

// An Outcome is how one scenario went.
type Outcome struct {
	Name       string `json:"name"`
	Status     string `json:"status"`
	Message    string `json:"message"`
	Trace      string `json:"trace,omitzero"`
	DurationMS int64  `json:"duration_ms"`
}

// A Report is how the suite went.
type Report struct {
	Harness     harness.Info `json:"harness"`
	OK          bool         `json:"ok"`
	Passed      int          `json:"passed"`
	Failed      int          `json:"failed"`
	Unsupported int          `json:"unsupported"`
	Scenarios   []Outcome    `json:"scenarios"`
}

func (o *Options) complete() error {
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	for _, name := range o.Only {
		if !slices.Contains(names, name) {
			return hint.Wrap(fmt.Errorf("no scenario is named %.70q", name), "there are %s", strings.Join(names, ", "))
		}
	}
	if o.Provider != "openai" && o.Provider != "anthropic" {
		return fmt.Errorf("the provider %.70q is neither openai nor anthropic", o.Provider)
	} else if o.Timeout < 0 {
		return fmt.Errorf("the timeout %s is negative", o.Timeout)
	}
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.Patience = cmp.Or(o.Patience, min(10*time.Second, o.Timeout/3))
	return nil
}

// A bench is what the scenarios of one run share.
type bench struct {
	Options
	runner  *runner.Runner
	model   *model
	subject *subject
}

// Run runs the suite. An error means that the harness could not be tested.
func Run(ctx context.Context, o Options) (Report, error) {
	err := o.complete()
	if err != nil {
		return Report{}, err
	}
	b := &bench{Options: o}
	if b.model, err = newModel(); err != nil {
		return Report{}, err
	}
	defer b.model.Close()
	b.subject = &subject{start: func() (*child.Harness, error) { return b.start(ctx) }}
	defer b.subject.end()
	h, err := b.subject.process()
	if err != nil {
		return Report{}, err
	}
	b.subject.info = h.Info()
	dir, err := os.MkdirTemp("", "purser-suite-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(dir)
	cfg := &config.Config{
		Home: filepath.Join(dir, "home"), DB: filepath.Join(dir, "home", "ledger.db"), Workspaces: filepath.Join(dir, "workspaces"),
		Machine: agent.Machine{Home: dir, OS: runtime.GOOS, Getenv: func(string) string { return "" }},
	}
	l, err := ledger.Open(ctx, cfg.Home, cfg.DB)
	if err != nil {
		return Report{}, err
	}
	defer l.Close()
	b.runner, err = runner.New(runner.Options{
		Config: cfg, Ledger: l, Role: runner.Solo,
		Harness: func(context.Context, *runner.Agent) (harness.Harness, error) { return b.subject, nil },
	})
	if err != nil {
		return Report{}, err
	}
	defer b.runner.Close()
	if err := b.runner.Open(); err != nil {
		return Report{}, err
	}
	return b.playAll(ctx, h.Unsupported())
}

// start has each new process check the agent. A framework is imported there, which on a busy
// machine would use up the time of the turn that follows a kill.
func (b *bench) start(ctx context.Context) (*child.Harness, error) {
	h, err := b.Start(ctx, b.model.variables())
	if err != nil {
		return nil, err
	}
	if err = h.Info().Check(); err == nil {
		err = h.Check(ctx, new(b.agent("")).ForHarness())
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (b *bench) agent(system string) runner.Agent {
	a := runner.Agent{Name: "conformance", Harness: "tested", Entry: b.Entry, System: system}
	a.Tools, a.Model = []string{}, harness.Model{ID: "scripted", Provider: b.Provider, BaseURL: b.model.baseURL(b.Provider)}
	return a
}

func (b *bench) playAll(ctx context.Context, excuses map[string]string) (Report, error) {
	report := Report{Harness: b.subject.info}
	for _, s := range scenarios() {
		if len(b.Only) > 0 && !slices.Contains(b.Only, s.name) {
			continue
		}
		outcome := Outcome{Name: s.name, Status: Unsupported, Message: excuses[s.name]}
		if !s.optional || outcome.Message == "" {
			outcome = b.play(ctx, s)
		}
		switch {
		case ctx.Err() != nil:
			return report, ctx.Err()
		case outcome.Status == Passed:
			report.Passed++
		case outcome.Status == Failed:
			report.Failed++
		default:
			report.Unsupported++
		}
		if report.Scenarios = append(report.Scenarios, outcome); b.Each != nil {
			b.Each(outcome)
		}
	}
	report.OK = report.Failed == 0
	return report, nil
}

func (b *bench) play(ctx context.Context, s scenario) Outcome {
	began := time.Now()
	t, err := b.newTrial(ctx)
	if err == nil {
		err = s.run(t)
	}
	outcome := Outcome{Name: s.name, Status: Passed}
	if complaint := t.finish(err != nil); err != nil {
		outcome.Status, outcome.Message, outcome.Trace = Failed, err.Error(), t.trace
		if complaint != "" {
			outcome.Message += "; the model had refused a request: " + complaint
		}
	}
	outcome.DurationMS = time.Since(began).Milliseconds()
	return outcome
}
