package ledger

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// The cross-check holds each call that ran in a gated session to the gate's
// decision. They meet by call id, and failing that by their arguments: for each
// fingerprint, a queue lists the decisions that no call has claimed yet.

const maxQueue = 64

func (c *chain) queueMark(print string) markKey { return c.mark(digestOf("queue", print)) }

func (c *chain) queue(print string) []digest {
	m, _ := c.a.marks.get(c.queueMark(print))
	var queue []digest
	for entry := range slices.Chunk([]byte(m.text), len(digest{})) {
		if len(entry) == len(digest{}) {
			queue = append(queue, digest(entry))
		}
	}
	return queue
}

func (c *chain) setQueue(print string, queue []digest) {
	var text []byte
	for _, entry := range queue[max(len(queue)-maxQueue, 0):] {
		text = append(text, entry[:]...)
	}
	if len(text) == 0 {
		c.a.marks.delete(c.queueMark(print))
	} else {
		c.a.marks.put(c.queueMark(print), mark{text: string(text)})
	}
}

func (c *chain) addDecision(w *Write, d *draft) (mark, error) {
	parent, name := c.parent(w, d), digestOf("decision by key", d.spec.Key)
	claimed := false
	if id := d.spec.CallID; id != "" {
		name = decisionDigest(id)
		call, found := c.a.marks.get(c.mark(keyDigest(format.FromTranscript, id)))
		if claimed = call.has(toldCall) && !call.has(toldResult); found && parent == "" {
			parent = call.id.String()
		}
	}
	m, err := c.seal(w, d, parent, mark{})
	if err != nil {
		return m, err
	}
	decision := m
	decision.print = d.shortPrint()
	var body format.Decision
	if d.status == capsule.StatusPending || bytes.Contains(d.spec.Structured, []byte(`"action_id"`)) {
		_ = json.Unmarshal(d.spec.Structured, &body) // the gate wrote it
		decision.text = body.ActionID
	}
	switch authority := d.capsule.Authority; {
	case d.status == capsule.StatusBlocked && authority.Type == capsule.Escalated:
		c.added.Held++
	case d.status == capsule.StatusBlocked:
		c.added.Denied++
	case d.status == capsule.StatusPending:
		c.added.Held++
		if !body.Waits {
			decision.flags = lets | asks
		}
	case authority.Type == capsule.HumanApproved:
		decision.flags = lets | approved
	default:
		decision.flags = lets
	}
	c.a.marks.put(c.mark(name), decision)
	if decision.print != "" && !claimed {
		if queue := c.queue(decision.print); !slices.Contains(queue, name) {
			c.setQueue(decision.print, append(queue, name))
		}
	}
	return m, nil
}

// decisionOn finds the decision on the call m, and claims it: at once if it names the call,
// and else once the call has ended.
func (c *chain) decisionOn(d *draft, m mark) (mark, bool) {
	if c.GatedAt.IsZero() || m.has(copied) {
		return mark{}, false
	}
	name := decisionDigest(d.callID())
	decision, found := c.a.marks.get(c.mark(name))
	if !m.has(toldCall) {
		return decision, found
	}
	if !found && m.has(toldResult) && m.print != "" {
		// A refused call may be missing from the transcript, so one that ran takes the
		// oldest decision that let it, and only then the oldest of any kind.
		for _, entry := range c.queue(m.print) {
			candidate, _ := c.a.marks.get(c.mark(entry))
			if fits := candidate.has(lets) != wasRefused(d, m); fits || !found {
				name, decision, found = entry, candidate, true
				if fits {
					break
				}
			}
		}
	}
	if found && decision.print != "" {
		queue := c.queue(decision.print)
		if i := slices.Index(queue, name); i >= 0 {
			c.setQueue(decision.print, slices.Delete(queue, i, i+1))
		}
	}
	return decision, found
}

// wasRefused reports whether a call never ran. Some agents report a hook's refusal
// as any other failure, with its message, which names us.
func wasRefused(d *draft, m mark) bool {
	return m.has(refused) || m.has(failed) && bytes.Contains(d.spec.Result, []byte("purser"))
}

// crossCheck seals a mismatch if the call m has ended, and ran without the gate's leave.
func (c *chain) crossCheck(d *draft, m, decision mark, decided bool) error {
	if c.GatedAt.IsZero() || !m.has(toldCall) || !m.has(toldResult) || m.has(copied|refused) {
		return nil
	}
	began := d.spec.Timestamp
	if d.kind == capsule.KindResult {
		began = began.Add(-time.Duration(d.spec.DurationMS) * time.Millisecond)
	}
	var problem, summary string
	switch {
	case decided && !decision.has(lets):
		if wasRefused(d, m) {
			return nil
		}
		problem, summary = format.AfterDeny, "ran although the gate refused it"
	case decided && !decision.covers(m):
		problem, summary = format.OtherArguments, "ran with other arguments than the gate was shown"
	case !decided && m.print != "" && !began.Before(c.GatedAt) && !wasRefused(d, m):
		problem, summary = format.NoDecision, "ran with no decision of the gate"
	default:
		return nil
	}
	return c.remark(m.id.String(), capsule.Spec{
		Key: "mismatch:" + idText(m.sequence), Kind: format.KindMismatch, Type: capsule.TypeAuth, Status: capsule.StatusFailure,
		Timestamp: d.capsule.Trigger.Timestamp, AgentID: d.spec.AgentID, CallID: d.callID(),
		Summary: summary, Structured: body(format.Mismatch{Problem: problem}),
	})
}

// Ran reports whether the chain holds a result of the call that an agent knows by
// this id, other than a refusal.
func (r *Reader) Ran(chain format.Chain, callID string) (bool, error) {
	m, _, err := r.keyMark(chain, format.FromTranscript, callID)
	return m.has(toldResult) && !m.has(refused), err
}
