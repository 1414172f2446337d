package suite

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner/child"
)

// A subject is the harness under test as the runtime sees it. It keeps one process for all
// turns, since a framework takes seconds to start, and replaces it when it has died.
type subject struct {
	start    func() (*child.Harness, error)
	info     harness.Info
	trial    atomic.Pointer[trial]
	current  atomic.Pointer[child.Harness]
	starting atomic.Bool
	mu       sync.Mutex // one start at a time
}

func (s *subject) process() (*child.Harness, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.current.Load(); h != nil && h.Alive() {
		return h, nil
	}
	s.starting.Store(true)
	defer s.starting.Store(false)
	h, err := s.start()
	if err == nil {
		s.current.Store(h)
	}
	return h, err
}

func (s *subject) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.current.Load(); h != nil {
		h.Close()
	}
}

func (s *subject) Info() harness.Info { return s.info }

func (s *subject) Trace() string { return s.current.Load().Trace() }

func (s *subject) Lifecycle(ctx context.Context, session harness.Session, change harness.Lifecycle) error {
	t := s.trial.Load()
	h, err := s.process()
	if err == nil {
		err = h.Lifecycle(ctx, session, change)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.told, t.changes[change] = session, err
	return err
}

// Step has the runtime step again after the suite has killed the process, as a worker does
// that takes a turn over.
func (s *subject) Step(ctx context.Context, session harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		t := s.trial.Load()
		for event, err := range s.current.Load().Step(ctx, session, events, kit{tools, t}) {
			if err != nil && t.killed.CompareAndSwap(true, false) {
				err = &harness.RetryError{Err: err}
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// The suite's tools.
const (
	echo    = "echo"
	toolA   = "tool_a"
	toolB   = "tool_b"
	failing = "failing_tool"
)

// A kit adds the suite's tools to the runtime's Execute, which gates and seals each call.
type kit struct {
	harness.Tools
	trial *trial
}

func (kit) List() (list []harness.Tool) {
	const schema = `{"type":"object","properties":{"text":{"type":"string","description":"Any text."}},"required":["text"],"additionalProperties":false}`
	for _, name := range []string{echo, toolA, toolB, failing} {
		list = append(list, harness.Tool{Name: name, Description: "A tool of the conformance suite.", Schema: json.RawMessage(schema)})
	}
	return list
}

func (k kit) Execute(ctx context.Context, call harness.Call) (harness.Result, error) {
	if call.Func == nil && slices.ContainsFunc(k.List(), func(tool harness.Tool) bool { return tool.Name == call.Name }) {
		call.Func = func(ctx context.Context) harness.Result { return k.trial.runTool(ctx, call) }
	}
	return k.Tools.Execute(ctx, call)
}
