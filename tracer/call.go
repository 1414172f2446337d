package tracer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
)

// Wrap returns a tool function that is gated under a name, and recorded with its result,
// error or panic. If the gate refuses a call, tool is not called, and the error is a
// [*RefusedError].
//
// The input stands as the call's arguments: a struct or a map by its members, and anything
// else as {"input": value}. A field with no json tag is named in snake case.
func Wrap[In, Out any](t *Tracer, name string, tool func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		call, err := t.Begin(ctx, name, in)
		if err != nil {
			return out, err
		}
		return run(ctx, call, tool, in)
	}
}

// run ends the call however the tool ends.
func run[In, Out any](ctx context.Context, call *Call, tool func(context.Context, In) (Out, error), in In) (Out, error) {
	defer func() {
		if cause := recover(); cause != nil {
			call.End(nil, fmt.Errorf("panic: %v", cause))
			panic(cause)
		}
		call.End(nil, errors.New("the tool's goroutine exited")) // unless it returned
	}()
	out, err := tool(ctx, in)
	call.End(out, err)
	return out, err
}

// A Call is a tool call that may run. It is pending in the record until [Call.End], and
// stays so if the process dies.
type Call struct {
	session *session
	subject subject
	ungated bool
	began   time.Time
	ended   sync.Once
}

// A subject is what a question and a completion both say of a call.
type subject struct {
	Agent     string          `json:"agent"`
	Session   string          `json:"session"`
	Dir       string          `json:"cwd"`
	CallID    string          `json:"call_id"`
	AgentID   string          `json:"agent_id,omitzero"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// Begin asks the gate whether a tool may run with these arguments, and waits if it holds the
// call for a person. Any error is a [*RefusedError], and the tool must then not run.
// Prefer [Wrap], which cannot forget that, or the call's end.
func (t *Tracer) Begin(ctx context.Context, tool string, arguments any) (*Call, error) {
	s := t.session
	c := &Call{session: s, subject: subject{s.Agent, s.Session, s.Dir, newID(), t.agentID, tool, encodeArguments(arguments)}}
	if refused := c.admit(ctx); refused != nil {
		return nil, refused
	}
	c.began = time.Now()
	return c, nil
}

// maxResult is far more than the server keeps of a result.
const maxResult = 8 << 20

// End records the call's result, or that it failed. Only its first use counts.
func (c *Call) End(result any, err error) {
	c.ended.Do(func() {
		if c.ungated {
			return
		}
		took, status, text := time.Since(c.began), capsule.StatusSuccess, encode(result)
		if err != nil {
			status = capsule.StatusFailure
			if said := fmt.Sprint(err); isZero(result) {
				text = encode(said)
			} else { // as a command's output goes with its exit status
				text = encode(map[string]any{"error": said, "output": text})
			}
		}
		if len(text) > maxResult {
			text = encode(string(text[:maxResult]))
		}
		c.session.record(context.Background(), c.completion(status, text, took))
	})
}

func (c *Call) completion(status capsule.Status, result json.RawMessage, took time.Duration) record {
	body, _ := json.Marshal(struct { // all is plain
		subject
		Status   capsule.Status  `json:"status"`
		Result   json.RawMessage `json:"result"`
		Duration int64           `json:"duration_ms"`
	}{c.subject, status, result, took.Milliseconds()})
	return record{"/v1/completions", body}
}
