package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
)

// State is where a hold stands.
type State string

// The states of a hold.
const (
	Waiting  State = "waiting"
	Approved State = "approved"
	Rejected State = "rejected"
	Used     State = "used" // the call has had its answer
	Expired  State = "expired"
)

// A Hold is a call that needs a person, as its signed decision tells of it.
type Hold struct {
	ID        string          `json:"id"`
	State     State           `json:"state"`
	Agent     string          `json:"agent"`
	Session   string          `json:"session"`
	Sequence  int64           `json:"sequence"`
	Sender    string          `json:"sender,omitzero"`
	At        time.Time       `json:"held_at"`
	Expires   time.Time       `json:"expires_at"`
	Tool      string          `json:"tool"`
	Class     string          `json:"class,omitzero"`
	Subject   string          `json:"subject"`
	Arguments json.RawMessage `json:"arguments"`
	Dir       string          `json:"cwd"`
	Project   string          `json:"project"`
	Rules     []string        `json:"rules"`
	Reason    string          `json:"reason"`
	By        string          `json:"answered_by,omitzero"`
	Note      string          `json:"note,omitzero"`
	Binding   string          `json:"-"`
	// CallerWaits says that the call goes on by itself once it is approved.
	CallerWaits bool `json:"caller_waits,omitzero"`

	key, callID, actionID string
	othersOnly            bool
}

// Waiting returns the holds that wait for an answer, oldest first.
func (g *Gate) Waiting(ctx context.Context) (holds []*Hold, err error) {
	err = g.Ledger.View(ctx, func(view *ledger.Reader) error {
		registers, err := view.Registers("waiting/", waitingName(g.now(), ""))
		for _, register := range registers {
			h, err := g.load(view, string(register.Value))
			if err != nil && !errors.Is(err, ErrNoHold) {
				return err
			} else if err == nil && h.State == Waiting {
				holds = append(holds, h)
			}
		}
		return err
	})
	slices.SortFunc(holds, func(a, b *Hold) int { return a.At.Compare(b.At) })
	return holds, err
}

// Glance returns the id and the agent of each hold that the index has as waiting. It needs
// no keys, and so checks no signature: use it only to suggest an id.
func Glance(view *ledger.Reader, now time.Time) (holds []*Hold, err error) {
	registers, err := view.Registers("waiting/", waitingName(now, ""))
	for _, waiting := range registers {
		var entry holdEntry
		if register, err := view.Register("hold/" + string(waiting.Value)); err == nil && agent.Unmarshal(register.Value, &entry) == nil {
			holds = append(holds, &Hold{ID: string(waiting.Value), Agent: entry.Agent})
		}
	}
	return holds, err
}

// Hold returns one hold, in whatever state.
func (g *Gate) Hold(ctx context.Context, id string) (h *Hold, err error) {
	err = g.Ledger.View(ctx, func(view *ledger.Reader) error {
		h, err = g.load(view, strings.ToLower(id))
		return err
	})
	if errors.Is(err, ErrNoHold) {
		err = hint.Wrap(err, "`purser approvals` lists what waits")
	}
	return h, err
}

// ErrSettled reports that a hold no longer waits for an answer.
var ErrSettled = errors.New("it no longer waits")

// ErrOwnHold refuses an answer from the person whose agent made the call.
var ErrOwnHold = errors.New("the policy wants the answer of somebody other than the person whose agent made the call")

// Answerable returns why a hold cannot be answered, or nil.
func (h *Hold) Answerable() error {
	why := map[State]string{
		Approved: "was approved by " + h.By, Rejected: "was rejected by " + h.By, Used: "has had its answer", Expired: "has expired",
	}[h.State]
	if why == "" {
		return nil
	}
	err := fmt.Errorf("hold %s %s, so %w", h.ID, why, ErrSettled)
	if h.State == Approved {
		return hint.Wrap(err, "the agent can make the call again now")
	}
	return hint.Wrap(err, "if the agent makes the call again, it is held anew")
}

// An Answer is what a person says to a hold.
type Answer struct {
	Approve bool
	By      string
	Note    string
}

// Answer seals a person's answer. It lasts as long again as the hold was to, and the
// same call can use it once.
func (g *Gate) Answer(ctx context.Context, id string, answer Answer) (*Hold, error) {
	h, err := g.Hold(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := h.Answerable(); err != nil {
		return h, err
	} else if h.othersOnly && strings.EqualFold(answer.By, h.Sender) {
		return h, ErrOwnHold
	}
	cleaner, err := record.NewCleaner(g.Config)
	if err != nil {
		return nil, err
	}
	now := g.now()
	spec := capsule.Spec{
		Key: answerKey(h.ID), ParentKey: h.key, Kind: format.KindApproval, Type: capsule.TypeAuth, Timestamp: now, CallID: h.callID,
		AuthorityType: capsule.HumanApproved, Approver: answer.By, Summary: answer.By + " approved hold " + h.ID,
		Structured: agent.Raw(format.Approval{
			Hold: h.ID, Approved: answer.Approve, Binding: h.Binding, Note: answer.Note,
			Expires: now.Add(h.Expires.Sub(h.At)).Truncate(time.Second),
		}),
	}
	if !answer.Approve {
		spec.AuthorityType, spec.Status, spec.Summary = capsule.Escalated, capsule.StatusBlocked, answer.By+" rejected hold "+h.ID
	}
	cleaner.Clean(&spec, false)
	statement, err := g.answerStatement(ctx, h, &spec, answer.Approve)
	if err != nil {
		return nil, err
	}
	results, err := g.Ledger.Append(ctx, ledger.Write{
		Agent: h.Agent, Session: h.Session, Origin: format.FromGate, Sender: answer.By, Specs: append([]capsule.Spec{spec}, statement...), Fresh: true,
		Swaps: []ledger.Swap{{Name: waitingName(h.Expires, h.ID), Version: ledger.AnyVersion}},
	})
	if err != nil {
		return nil, err
	}
	if h, err = g.Hold(ctx, id); err == nil && results[0].Conflict {
		err = fmt.Errorf("hold %s was answered meanwhile, so %w", id, ErrSettled)
	}
	return h, err
}

// Withdraw takes a hold off the list of those that wait, since its call will not be made
// again. An answer to it lets no later call through.
func (g *Gate) Withdraw(ctx context.Context, id string) error {
	h, err := g.Hold(ctx, id)
	if err != nil || h.State == Used {
		return err
	}
	_, err = g.Ledger.Append(ctx, ledger.Write{Swaps: []ledger.Swap{
		{Name: waitingName(h.Expires, h.ID), Version: ledger.AnyVersion}, {Name: "call/" + h.Binding, Version: ledger.AnyVersion},
	}})
	return err
}
