package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Status is where a session stands.
type Status string

// The statuses.
const (
	Idle         Status = "idle"
	Running      Status = "running"
	Rescheduling Status = "rescheduling" // it waits for a person, for a worker, or to try the model again
	Terminated   Status = "terminated"
)

// A Change is the payload of a status event.
type Change struct {
	From   Status `json:"from"`
	To     Status `json:"to"`
	Reason string `json:"reason"`
	// Message says what failed, before a retry.
	Message string `json:"message,omitzero"`
	// Holds are the ids under which calls wait for a person.
	Holds []string `json:"holds,omitzero"`
}

// A session has three registers, which change in the same write as its chain.
const (
	statePrefix  = "run/session/"
	activePrefix = "run/active/" // a copy of the state, while there is a turn to finish
	leasePrefix  = "run/lease/"  // its version is the lease; it changes whenever the worker does
)

// A state says what a session needs next. It holds no content.
type state struct {
	Agent  string `json:"agent"`
	Owner  string `json:"owner"`
	Status Status `json:"status"`
	// Job names the workflow that is to run the turn, and Worker the process that has taken it up.
	Job    string `json:"job,omitzero"`
	Worker string `json:"worker,omitzero"`
	// Holds has the hold of each call that waits, by the call's id.
	Holds map[string]string `json:"holds,omitzero"`
	// Waits are those of the holds whose answer wakes the turn. The harness has passed over any others.
	Waits []string `json:"waits,omitzero"`
	// Solo keeps workers away from a turn that was begun at a terminal.
	Solo bool `json:"solo,omitzero"`
	// Stop asks the worker to end the turn.
	Stop bool `json:"stop,omitzero"`

	session string
	version int64
}

func (s *state) active() bool { return s.Job != "" || len(s.Holds) > 0 }

func stateOf(session string, register ledger.Register) (*state, error) {
	s := &state{session: session, version: register.Version}
	if register.Version == 0 {
		return nil, NoSession(session)
	}
	return s, agent.Unmarshal(register.Value, s)
}

func readState(view *ledger.Reader, session string) (*state, error) {
	register, err := view.Register(statePrefix + session)
	if err != nil {
		return nil, err
	}
	return stateOf(session, register)
}

func (r *Runner) state(ctx context.Context, session string) (s *state, err error) {
	err = r.Ledger.View(ctx, func(view *ledger.Reader) error { s, err = readState(view, session); return err })
	return s, err
}

// write returns a write of entries that also stores the state, if nobody else has since it was read.
func (s *state) write(sender string, entries ...*entry) ledger.Write {
	w := writeOf(s.Agent, s.session, cmp.Or(sender, s.Owner), entries)
	text := agent.Raw(s)
	w.Swaps = []ledger.Swap{{Name: statePrefix + s.session, Version: s.version, Value: text}, {Name: activePrefix + s.session, Version: ledger.AnyVersion}}
	if s.active() {
		w.Swaps[1].Value = text
	}
	return w
}

func writeOf(agent, session, sender string, entries []*entry) ledger.Write {
	w := ledger.Write{Agent: agent, Session: session, Origin: format.FromRuntime, Sender: sender, Relayed: true}
	for _, e := range entries {
		w.Specs = append(w.Specs, e.toSpec())
	}
	return w
}

// moveTo changes the status, and returns the event that says so, if it is a change.
func (s *state) moveTo(to Status, change Change) []*entry {
	if s.Status == to || s.Status == Terminated {
		return nil
	}
	change.From, change.To, s.Status = s.Status, to, to
	return []*entry{quiet(harness.Status, change)}
}

// newJob gives the turn to whichever worker comes.
func (s *state) newJob() { s.Job, s.Worker, s.Waits = s.session+":"+uuid.NewString()[:8], "", nil }

// takeOver returns the write that gives the turn a new job and ends any worker's lease. If a
// worker had the turn, the log says so: deltas before that are of a reply that never ended.
func (s *state) takeOver() ledger.Write {
	var entries []*entry
	if s.Worker != "" {
		entries = s.moveTo(Rescheduling, Change{Reason: "worker_lost"})
	}
	for _, e := range entries {
		e.spec.Kind, e.spec.Summary = capsule.KindNote, "the process that ran this turn was lost, and another goes on"
	}
	s.newJob()
	w := s.write("", entries...)
	w.Swaps = append(w.Swaps, s.revoke())
	return w
}

// revoke is the swap that ends any worker's lease.
func (s *state) revoke() ledger.Swap {
	return ledger.Swap{Name: leasePrefix + s.session, Version: ledger.AnyVersion, Value: []byte(s.Job)}
}

// writeTime bounds one write. A caller that goes away must not cancel it, as others may share its transaction.
const writeTime = 15 * time.Second

func (r *Runner) append(ctx context.Context, w ledger.Write) (ledger.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTime)
	defer cancel()
	results, err := r.Ledger.Append(ctx, w)
	if err != nil {
		return ledger.Result{}, err
	}
	return results[0], nil
}
