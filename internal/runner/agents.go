package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A StoredAgent is one version of an agent, as the ledger's own chain keeps it. Its id is its name.
type StoredAgent struct {
	ID string `json:"id"`
	Agent
	Version    int        `json:"version"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
	ArchivedAt *time.Time `json:"archived_at"`
}

// The register run/agent/NAME counts an agent's versions by its own.
const agentPrefix = "run/agent/"

func agentKey(name string, version int) string { return "agent:" + name + ":" + strconv.Itoa(version) }

// storedAgent returns a version of an agent; 0 is the latest.
func storedAgent(view *ledger.Reader, name string, version int) (a StoredAgent, err error) {
	if version == 0 {
		latest, err := view.Register(agentPrefix + name)
		if err != nil || latest.Version == 0 {
			return a, cmp.Or(err, fmt.Errorf("%w is named %.70q", ErrNoAgent, name))
		}
		version = int(latest.Version)
	}
	own, _, err := view.Chain(format.OwnAgent, format.OwnSession)
	if err != nil {
		return a, err
	}
	row, found, err := view.Keyed(own, format.FromRuntime, agentKey(name, version))
	if !found {
		return a, cmp.Or(err, fmt.Errorf("%w is named %.70q with version %d", ErrNoAgent, name, version))
	}
	_, _, err = row.Decode(&a)
	return a, err
}

// Agent returns a version of a stored agent; 0 is the latest.
func (r *Runner) Agent(ctx context.Context, name string, version int) (a StoredAgent, err error) {
	err = r.Ledger.View(ctx, func(view *ledger.Reader) error { a, err = storedAgent(view, name, version); return err })
	return a, err
}

// Agents returns the latest version of each agent, or with a name each version of that one.
func (r *Runner) Agents(ctx context.Context, name string) (all []StoredAgent, err error) {
	err = r.Ledger.View(ctx, func(view *ledger.Reader) error {
		if name != "" {
			latest, err := storedAgent(view, name, 0)
			all = make([]StoredAgent, latest.Version)
			for i := 0; i < len(all) && err == nil; i++ {
				all[i], err = storedAgent(view, name, i+1)
			}
			return err
		}
		registers, err := view.Registers(agentPrefix, "")
		all = make([]StoredAgent, len(registers))
		for i := 0; i < len(all) && err == nil; i++ {
			all[i], err = storedAgent(view, registers[i].Name[len(agentPrefix):], 0)
		}
		return err
	})
	return all, err
}

// AddAgent stores a new agent.
func (r *Runner) AddAgent(ctx context.Context, a Agent, sender string) (StoredAgent, error) {
	stored := StoredAgent{ID: a.Name, Agent: a, CreatedAt: now()}
	if ok, err := r.sealAgent(ctx, &stored, sender); err != nil || ok {
		return stored, err
	}
	return stored, fmt.Errorf("an agent %q exists, so %w", a.Name, ErrTaken)
}

// ChangeAgent stores what change makes of an agent as its next version, if that differs.
// Sessions keep the version with which they began.
func (r *Runner) ChangeAgent(ctx context.Context, name, sender string, change func(*StoredAgent) error) (StoredAgent, error) {
	for {
		a, err := r.Agent(ctx, name, 0)
		if err != nil {
			return a, err
		}
		before := agent.Raw(a)
		if err := change(&a); err != nil || bytes.Equal(before, agent.Raw(a)) {
			return a, err
		} else if a.Name != name {
			return a, invalid("an agent's name is its id, and cannot change")
		}
		if ok, err := r.sealAgent(ctx, &a, sender); err != nil || ok {
			return a, err
		}
	}
}

func (r *Runner) sealAgent(ctx context.Context, a *StoredAgent, sender string) (ok bool, err error) {
	if err := r.admit(&a.Agent); err != nil {
		return false, err
	}
	a.Version, a.UpdatedAt = a.Version+1, now()
	results, err := r.Ledger.Append(ctx, ledger.Write{
		Agent: format.OwnAgent, Session: format.OwnSession, Origin: format.FromRuntime, Sender: sender,
		Swaps: []ledger.Swap{{Name: agentPrefix + a.Name, Version: int64(a.Version - 1), Value: []byte(a.Name)}},
		Specs: []capsule.Spec{{
			Key: agentKey(a.Name, a.Version), Kind: format.KindAgent, Timestamp: a.UpdatedAt,
			Summary: fmt.Sprintf("agent %s, version %d", a.Name, a.Version), Structured: agent.Raw(a),
		}},
	})
	return err == nil && !results[0].Conflict, err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
