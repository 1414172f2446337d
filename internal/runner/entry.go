package runner

import (
	"cmp"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger/format"
)

// An entry is what the runner seals in one capsule, at context.environment.event. Most are
// events. The rest of the capsule tells the same in the ledger's usual terms, for its views.
type entry struct {
	ID       string             `json:"id"`
	Type     harness.Type       `json:"type,omitzero"`
	Payload  stdjson.RawMessage `json:"payload,omitzero"`
	ParentID string             `json:"parent_id,omitzero"`
	Metadata stdjson.RawMessage `json:"metadata,omitzero"`
	// Lifted says that the payload has a gap, at byte Lifted, for a value that stands in
	// the capsule's own field. The payload is then kept as a string.
	Lifted int `json:"lifted,omitzero"`

	Opening *opening `json:"opening,omitzero"` // only in a chain's first capsule
	// Queued marks a message that waits for its turn. It is sealed again, as an event, when that begins.
	Queued bool `json:"queued,omitzero"`
	// Starts is the id of the call whose tool runs next.
	Starts string `json:"starts,omitzero"`
	// Own marks a call of the harness's own function, which only the harness can run.
	Own  bool   `json:"own,omitzero"`
	Data []byte `json:"data,omitzero"` // an artifact's bytes

	at time.Time
	// spec is the capsule's part, as far as the entry's maker knows it.
	spec capsule.Spec
}

// An opening is what a session is fixed to.
type opening struct {
	Agent     Agent             `json:"agent"`
	Version   int               `json:"agent_version"`
	Workspace string            `json:"workspace"`
	Policy    string            `json:"policy,omitzero"` // that of the token which made the session
	Metadata  map[string]string `json:"metadata,omitzero"`
}

func (e *entry) isEvent() bool { return e.Type != "" && !e.Queued }

func (e *entry) event(session string, seq int64) harness.Event {
	return harness.Event{ID: e.ID, SessionID: session, Seq: seq, Type: e.Type, Payload: e.Payload, ParentID: e.ParentID, Metadata: e.Metadata, CreatedAt: e.at}
}

// newEntry puts a payload in canonical form, so that it reads the same before and after a restart.
func newEntry(t harness.Type, payload any, spec capsule.Spec) *entry {
	e := &entry{Type: t, at: now(), spec: spec}
	e.ID = newID(e.at)
	if raw, ok := payload.(stdjson.RawMessage); ok && len(raw) > 0 { // its maker has decoded it
		e.Payload = canonical(raw)
	} else if payload != nil {
		e.Payload = canonical(agent.Raw(payload))
	}
	return e
}

func canonical(text []byte) []byte {
	if out, err := canon.Append(make([]byte, 0, len(text)), text); err == nil {
		return out
	}
	return text
}

const crockford = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

// newID returns a ULID: 48 bits of time and 80 of chance, in Crockford's base 32.
func newID(at time.Time) string {
	var id [20]byte
	binary.BigEndian.PutUint64(id[2:], uint64(at.UnixMilli()))
	_, _ = rand.Read(id[10:]) // never fails
	return base32.NewEncoding(crockford).EncodeToString(id[:])[6:]
}

// note returns an event that the ledger's views show as a line.
func note(t harness.Type, payload any, format string, args ...any) *entry {
	return newEntry(t, payload, capsule.Spec{Kind: capsule.KindNote, Summary: capsule.Quote(fmt.Sprintf(format, args...))})
}

// quiet returns an entry that the ledger's views pass over.
func quiet(t harness.Type, payload any) *entry {
	return newEntry(t, payload, capsule.Spec{Kind: format.KindEvent, Summary: string(t)})
}

// liftable is the length from which a value is not worth keeping twice.
const liftable = 256

// toSpec returns the entry's capsule.
func (e *entry) toSpec() capsule.Spec {
	spec, stored := e.spec, *e
	if len(e.Payload) > liftable {
		value := spec.Result
		if text := cmp.Or(spec.Prompt, spec.Response, spec.Thinking); text != "" {
			value = canon.AppendString(nil, text)
		} else if spec.Kind == capsule.KindCall {
			value = spec.Arguments
		}
		if before, after, ok := strings.Cut(string(e.Payload), string(value)); ok && len(value) > liftable/2 && before != "" {
			stored.Lifted, stored.Payload = len(before), canon.AppendString(nil, before+after)
		}
	}
	env := map[string]any{"event": agent.Raw(&stored)}
	maps.Copy(env, spec.Env)
	spec.Env, spec.Timestamp, spec.Key = env, e.at, cmp.Or(spec.Key, e.ID)
	return spec
}

// entryOf reads a capsule of the session's chain. It returns nil for one that another
// writer sealed, such as the gate.
func entryOf(row *format.Row) (*entry, error) {
	if row.Canonical == nil {
		return nil, ErrErased
	}
	var c struct {
		Context struct {
			Environment struct {
				Event  jsontext.Value `json:"event"`
				Purser struct {
					Origin format.Origin `json:"origin"`
				} `json:"purser"`
			} `json:"environment"`
		} `json:"context"`
	}
	if err := agent.Unmarshal(row.Canonical, &c); err != nil || c.Context.Environment.Purser.Origin != format.FromRuntime {
		return nil, err
	}
	e := &entry{at: row.At}
	if err := agent.Unmarshal(c.Context.Environment.Event, e); err != nil || e.Lifted == 0 {
		return e, err
	}
	var rest string
	value, err := liftedValue(row)
	if err = cmp.Or(err, json.Unmarshal(e.Payload, &rest)); err != nil || e.Lifted < 0 || e.Lifted > len(rest) {
		return nil, fmt.Errorf("capsule %d is no event of this runtime", row.Sequence)
	}
	e.Payload = append(append(append(make([]byte, 0, len(rest)+len(value)), rest[:e.Lifted]...), value...), rest[e.Lifted:]...)
	e.Lifted = 0
	return e, nil
}

func liftedValue(row *format.Row) (jsontext.Value, error) {
	type call struct{ Arguments, Result jsontext.Value }
	var c struct {
		Trigger   struct{ Request jsontext.Value }
		Reasoning struct{ Reasoning jsontext.Value }
		Outcome   struct{ Result jsontext.Value }
		Execution struct {
			Calls []call `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(row.Canonical, &c, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	first := append(c.Execution.Calls, call{})[0]
	return map[capsule.Kind]jsontext.Value{
		capsule.KindPrompt: c.Trigger.Request, capsule.KindThinking: c.Reasoning.Reasoning, capsule.KindReply: c.Outcome.Result,
		capsule.KindCall: first.Arguments, capsule.KindResult: first.Result,
	}[row.Kind], err
}
