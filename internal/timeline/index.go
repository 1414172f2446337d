package timeline

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Source holds a chain's rows. A *ledger.Reader is one.
type Source interface {
	Capsules(c format.Chain, from int64, fn func(format.Row) error) error
	Capsule(c format.Chain, sequence int64) (format.Row, bool, error)
}

// A Timeline lists a chain's entries in order of time, and of the chain where times
// are equal. Capsules that only count tokens are left out.
//
// It keeps a few numbers for each capsule and no text: [Timeline.Entry] reads that
// from the source again.
type Timeline struct {
	source Source
	chain  format.Chain
	groups []*group
	agents map[string]*subAgent
}

// A group is the capsules of one entry.
type group struct {
	kind      capsule.Kind
	at        int64 // in microseconds
	sequences []int64
	agent     *subAgent
	print     name
	aside     bool
	// What is known of a call.
	call, decided, refused, unleashed, script bool
	end                                       int64
}

type subAgent struct {
	SubAgent
	starter *group
	named   bool // Task was looked up
}

// A name stands for an id or a key, which may be long. Zero is none.
type name uint64

// An indexer is the state of the one pass that sorts capsules into groups.
type indexer struct {
	*Timeline
	seed    maphash.Seed
	byName  map[name]*group
	answers map[name]int64  // the sequences of approvals, by their ids
	unheard map[name]*group // requests from the voice page, by the text that the agent should show back
	gated   int64           // when the gate first saw the session
	last    int64           // the time of the latest dated capsule
	undated []*group        // those before the first dated one
}

// Read indexes a chain. The source must stay open and unchanged while the timeline is used.
func Read(ctx context.Context, source Source, chain format.Chain) (*Timeline, error) {
	t := &Timeline{source: source, chain: chain, agents: map[string]*subAgent{}}
	x := &indexer{Timeline: t, seed: maphash.MakeSeed(), byName: map[name]*group{}, answers: map[name]int64{}, unheard: map[name]*group{}}
	err := source.Capsules(chain, 0, func(row format.Row) error {
		if row.Kind != capsule.KindUsage && row.Kind != format.KindEvent {
			x.add(row)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(t.groups, func(a, b *group) int { return cmp.Compare(a.at, b.at) })
	x.joinByArguments()
	x.joinScripts()
	number := 0
	for _, g := range t.groups {
		if g.agent != nil && g.agent.Number == 0 {
			number++
			g.agent.Number = number
		}
	}
	return t, nil
}

// Len returns the number of entries.
func (t *Timeline) Len() int { return len(t.groups) }

// Peek returns the kind and time of entry i without reading it.
func (t *Timeline) Peek(i int) (capsule.Kind, time.Time) {
	return t.groups[i].kind, time.UnixMicro(t.groups[i].at).UTC()
}

// Find returns the first entry that was made from a capsule, or -1.
func (t *Timeline) Find(sequence int64) int {
	return slices.IndexFunc(t.groups, func(g *group) bool { return slices.Contains(g.sequences, sequence) })
}

// SubAgents returns how many sub-agents worked in the session.
func (t *Timeline) SubAgents() int { return len(t.agents) }

func (x *indexer) name(space, text string) name {
	if text == "" {
		return 0
	}
	return name(maphash.Comparable(x.seed, [2]string{space, text}))
}

func (x *indexer) remember(n name, g *group) {
	if n != 0 {
		x.byName[n] = g
	}
}

func (x *indexer) open(kind capsule.Kind, at int64) *group {
	g := &group{kind: kind, at: at}
	x.groups = append(x.groups, g)
	return g
}

func (x *indexer) add(row format.Row) {
	var h header
	at := row.At.UnixMicro()
	if kind := decode(row, &h); kind != "" {
		x.open(kind, at).sequences = []int64{row.Sequence}
		return
	}
	meta, parent := &h.Context.Environment.Meta, x.byName[x.name("id", h.ParentID)]
	// What a transcript left undated has the time of sealing, perhaps months later.
	// It belongs beside its neighbours.
	undated := meta.Origin == format.FromTranscript && row.At.Equal(meta.SealedAt.Truncate(time.Microsecond))
	if undated {
		at = cmp.Or(x.last, at)
	} else {
		for _, g := range x.undated {
			g.at = at
		}
		x.last, x.undated = at, nil
	}
	if x.gated == 0 && (meta.Kind == format.KindGated || meta.Kind == format.KindDecision) {
		x.gated = at
	}
	g := x.placeRequest(row, meta, at)
	if g == nil {
		g = x.place(&h, parent, at)
	}
	if x.last == 0 {
		x.undated = append(x.undated, g)
	}
	g.sequences = append(g.sequences, row.Sequence)
	if g.agent == nil {
		g.agent = x.agent(h.Context.AgentID, parent)
	}
	switch meta.Kind {
	case capsule.KindPrompt, capsule.KindReply, capsule.KindThinking:
	case format.KindApproval:
		x.answers[x.name("id", h.ID)] = row.Sequence
	default:
		x.remember(x.name("id", h.ID), g)
	}
}

// placeRequest puts a request from the voice page, and the prompt in which the agent's transcript
// repeats it, in one group. A prompt that differs in any way, or comes again, stands by itself.
func (x *indexer) placeRequest(row format.Row, meta *format.Meta, at int64) *group {
	if meta.Origin != format.FromVoice && (meta.Kind != capsule.KindPrompt || len(x.unheard) == 0) {
		return nil
	}
	var c content
	decode(row, &c)
	if meta.Origin != format.FromVoice {
		text := x.name("request", strings.TrimSpace(c.Trigger.Request))
		defer delete(x.unheard, text)
		return x.unheard[text]
	}
	var sent format.Request
	if unmarshal(c.Outcome.Result, &sent) != nil || sent.Delivered == "" {
		return nil
	}
	g := x.open(meta.Kind, at)
	x.unheard[x.name("request", strings.TrimSpace(agent.Request{ID: meta.Key, Text: sent.Delivered}.Labelled()))] = g
	return g
}

// place returns the group that a capsule belongs to, which may be new.
func (x *indexer) place(h *header, parent *group, at int64) *group {
	meta := &h.Context.Environment.Meta
	switch meta.Kind {
	case capsule.KindCall, capsule.KindResult:
		return x.placeCall(h, parent, at)
	case format.KindDecision:
		id := x.name("call", meta.CallID)
		g := x.byName[id]
		if g == nil {
			g = x.open(capsule.KindCall, at)
			g.print = x.name("print", meta.Fingerprint)
			x.remember(id, g)
		}
		if !g.call {
			g.refused = h.Outcome.Status == capsule.StatusBlocked
		}
		if answer, ok := x.answers[x.name("id", h.ParentID)]; ok && !slices.Contains(g.sequences, answer) {
			g.sequences = append(g.sequences, answer)
		}
		g.decided = true
		return g
	case format.KindApproval, format.KindMismatch, format.KindAction:
		if parent != nil && parent.kind == capsule.KindCall {
			parent.unleashed = parent.unleashed || meta.Kind == format.KindMismatch
			return parent
		}
	}
	g := x.open(meta.Kind, at)
	g.aside = meta.Kind == capsule.KindNote && parent != nil && parent.kind == capsule.KindNote
	return g
}

func (x *indexer) placeCall(h *header, parent *group, at int64) *group {
	meta := &h.Context.Environment.Meta
	key, id := x.name("key of "+string(meta.Origin.Scope()), meta.Key), x.name("call", cmp.Or(meta.CallID, meta.Key))
	waits := func(g *group) bool { return g != nil && g.decided && g.end == 0 }
	g := x.byName[key]
	switch {
	case g != nil:
	case waits(x.byName[id]):
		g = x.byName[id]
	case waits(parent): // the ledger matched them by their arguments
		g = parent
	default:
		g = x.open(capsule.KindCall, at)
	}
	x.remember(key, g)
	x.remember(id, g)
	g.end = max(g.end, at+h.Execution.DurationMS*1000, 1)
	if meta.Kind == capsule.KindCall {
		g.call, g.at, g.print = true, at, x.name("print", meta.Fingerprint)
	}
	if h.Outcome.Status != capsule.StatusPending {
		g.refused = h.Outcome.Status == capsule.StatusBlocked
	}
	return g
}

// joinByArguments pairs the calls and decisions that no id has joined, as the ledger's
// cross-check does: a call takes the oldest decision on the same arguments that agrees
// with whether it ran, and failing that the oldest.
func (x *indexer) joinByArguments() {
	const lookAhead = 64
	queues := map[name][]*group{}
	for _, g := range x.groups {
		if g.decided && g.end == 0 && g.print != 0 {
			queues[g.print] = append(queues[g.print], g)
		}
	}
	for _, g := range x.groups {
		queue := queues[g.print]
		if !g.call || g.decided || g.end < x.gated || len(queue) == 0 {
			continue
		}
		i := max(slices.IndexFunc(queue[:min(len(queue), lookAhead)], func(d *group) bool { return d.refused == g.refused }), 0)
		if g.unleashed && !queue[i].refused { // it ran with no decision, so this one is another call's
			continue
		}
		g.sequences, queue[i].sequences = append(g.sequences, queue[i].sequences...), nil
		copy(queue[1:], queue[:i])
		queues[g.print] = queue[1:]
	}
	x.groups = slices.DeleteFunc(x.groups, func(g *group) bool { return g.sequences == nil })
}

// joinScripts gives a script that was stopped at its first call the refusal that came while it ran.
// The transcript has only the script, with no fingerprint, and the gate saw only the call.
func (x *indexer) joinScripts() {
	var script *group
	for _, g := range x.groups {
		switch {
		case g.call && g.refused && !g.decided && g.print == 0:
			script = g
		case script != nil && g.decided && g.refused && g.end == 0 && g.at <= script.end && g.agent == script.agent:
			script.sequences, script.script, g.sequences = append(script.sequences, g.sequences...), true, nil
			script = nil
		}
	}
	x.groups = slices.DeleteFunc(x.groups, func(g *group) bool { return g.sequences == nil })
}

func (x *indexer) agent(id string, parent *group) *subAgent {
	if id == "" || id == x.chain.Agent {
		return nil
	}
	a := x.agents[id]
	if a == nil {
		a = &subAgent{SubAgent: SubAgent{ID: id, Depth: 1}}
		x.agents[id] = a
	}
	// The gate may have seen its calls before its first prompt was recorded.
	if a.starter == nil && parent != nil && parent.call && parent.agent != a {
		if a.starter = parent; parent.agent != nil {
			a.Depth = parent.agent.Depth + 1
		}
	}
	return a
}
