package gate

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Three registers lead to a hold's capsules. They only say where to look: what was
// held, answered and used is read from the signed text.
//
//	call/BINDING       the id of the hold that this call is under
//	hold/ID            its session and the key of its decision
//	waiting/EXPIRY/ID  exists until a person answers

type holdEntry struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
	Key     string `json:"key"`
}

func waitingName(expires time.Time, id string) string {
	return fmt.Sprintf("waiting/%012d/%s", expires.Unix(), id)
}

func answerKey(id string) string { return "answer:" + id }
func useKey(id string) string    { return "use:" + id }

// hold settles a call that needs a person: it uses their answer if there is one, and
// otherwise lets the call wait.
func (g *Gate) hold(view *ledger.Reader, s *sealing) error {
	current, err := view.Register("call/" + s.body.Binding)
	if err != nil {
		return err
	}
	var h *Hold
	if current.Version > 0 {
		if h, err = g.load(view, string(current.Value)); err != nil && !errors.Is(err, ErrNoHold) {
			return err
		}
	}
	if h == nil || h.Binding != s.body.Binding || h.State == Expired || h.State == Used {
		h = &Hold{State: Waiting, ID: strings.ToLower(rand.Text()[:8]), Expires: g.now().Add(s.policy.ApprovalTTL()).Truncate(time.Second)}
		s.newHold = true
	}
	s.body.Hold, s.body.Expires, s.outcome.Hold = h.ID, h.Expires, h.ID
	if h.State != Waiting {
		// The key makes the answer good for one call, even against a twin with the same id.
		s.spec.Key, s.spec.ParentKey, s.spec.Approver, s.write.Fresh = useKey(h.ID), answerKey(h.ID), h.By, true
		s.write.Swaps = []ledger.Swap{{Name: current.Name, Version: current.Version}}
		if h.State == Approved {
			s.spec.AuthorityType, s.outcome.Run = capsule.HumanApproved, true
		} else {
			s.spec.Status, s.outcome.Message = capsule.StatusBlocked, s.rejected(cmp.Or(h.By, "a person"), h.Note)
		}
		return nil
	}
	s.spec.Key += ":" + h.ID
	s.body.OthersOnly = s.othersOnly()
	s.spec.AuthorityType, s.spec.Status, s.outcome.Message = capsule.Escalated, capsule.StatusBlocked, s.held(g.command("approve "+h.ID))
	if s.Call.CanAsk {
		s.spec.Status, s.outcome.Ask, s.outcome.Message = capsule.StatusPending, true, s.asking(g.command("approve "+h.ID))
	} else if s.Wait {
		s.spec.Status, s.outcome.Pending, s.body.Waits = capsule.StatusPending, true, true
		s.outcome.Message = s.waiting(g.command("approve " + h.ID))
	}
	if s.newHold {
		s.write.Swaps = []ledger.Swap{
			{Name: current.Name, Version: current.Version, Value: []byte(h.ID)},
			{Name: "hold/" + h.ID, Value: agent.Raw(holdEntry{s.Agent, s.Session, s.spec.Key})},
			{Name: waitingName(h.Expires, h.ID), Value: []byte(h.ID)},
		}
	}
	return nil
}

// ErrNoHold reports an id that names no hold.
var ErrNoHold = errors.New("no call is held under the id")

// load reads a hold's state from its signed capsules.
func (g *Gate) load(view *ledger.Reader, id string) (*Hold, error) {
	missing := fmt.Errorf("%w %q", ErrNoHold, id)
	register, err := view.Register("hold/" + id)
	var entry holdEntry
	if err != nil || agent.Unmarshal(register.Value, &entry) != nil {
		return nil, cmp.Or(err, missing)
	}
	chain, _, err := view.Chain(entry.Agent, entry.Session)
	if err = cmp.Or(err, g.Ledger.FollowKey(view)); err != nil {
		return nil, err
	}
	var decision format.Decision
	c, meta, err := g.signed(view, chain, entry.Key, format.KindDecision, &decision)
	if c == nil || decision.Hold != id || len(c.Execution.ToolCalls) != 1 {
		return nil, cmp.Or(err, missing)
	}
	h := &Hold{
		ID: id, State: Waiting, Agent: chain.Agent, Session: chain.Session, Sequence: c.Sequence, At: c.Trigger.Timestamp,
		Tool: c.Execution.ToolCalls[0].Tool, Arguments: c.Execution.ToolCalls[0].Arguments, Subject: c.Outcome.Summary,
		Class: decision.Class, Dir: decision.Dir, Project: decision.Project, Rules: decision.Rules, Reason: decision.Reason,
		Expires: decision.Expires, Binding: decision.Binding, Sender: meta.Sender, key: entry.Key, callID: meta.CallID,
		othersOnly: decision.OthersOnly, actionID: decision.ActionID, CallerWaits: decision.Waits,
	}
	var answer format.Approval
	answered, _, err := g.signed(view, chain, answerKey(id), format.KindApproval, &answer)
	used := false
	switch {
	case err != nil:
	case answered != nil && answer.Hold == id && answer.Binding == h.Binding:
		h.State, h.By, h.Note, h.Expires = Rejected, answered.Authority.Approver, answer.Note, answer.Expires
		if answer.Approved {
			h.State = Approved
		}
		used, err = wasUsed(view, chain, answered.Sequence, id)
	case c.Outcome.Status == capsule.StatusPending && meta.CallID != "" && !decision.Waits: // the agent's user may have said yes
		used, err = view.Ran(chain, meta.CallID)
	}
	if used {
		h.State = Used
	} else if !g.now().Before(h.Expires) {
		h.State = Expired
	}
	return h, err
}

// signed returns the gate's own capsule under a key, or nil unless the ledger's key
// signed it as that, in that chain.
func (g *Gate) signed(view *ledger.Reader, chain format.Chain, key string, kind capsule.Kind, body any) (*capsule.Capsule, format.Meta, error) {
	row, found, err := view.Keyed(chain, format.FromGate, key)
	if !found {
		return nil, format.Meta{}, err
	}
	sealed := capsule.Sealed{Canonical: row.Canonical, Hash: row.Hash, Signature: row.Signature}
	if sealed.Verify(keys.Public(g.Ledger.Keys().Capsule())) != nil {
		return nil, format.Meta{}, nil
	}
	c, meta, undecodable := row.Decode(body)
	if undecodable != nil || meta.Origin != format.FromGate || meta.Kind != kind || meta.Key != key ||
		c.Domain != chain.Agent || c.Context.SessionID != chain.Session {
		return nil, format.Meta{}, nil
	}
	return c, meta, nil
}

// wasUsed looks through the chain after an answer for the decision that used it. A
// capsule that is missing or altered could be that one, and so counts as a use.
func wasUsed(view *ledger.Reader, chain format.Chain, answer int64, id string) (used bool, err error) {
	sign, next := []byte(`"key":"`+useKey(id)+`"`), answer+1
	err = view.Capsules(chain, next, func(row format.Row) error {
		if used = row.Sequence != next || bytes.Contains(row.Canonical, sign) || capsule.Hash(row.Canonical) != row.Hash; used {
			return ledger.Stop
		}
		next++
		return nil
	})
	return used || next < chain.Length, err
}
