package tracer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/purser-project/purser/capsule"
)

// A RefusedError says that a call did not run. It matches [fs.ErrPermission].
type RefusedError struct {
	Tool string
	// Rules and Reason are the policy's, if it denied or held the call.
	Rules  []string
	Reason string
	// Hold is the id under which the call was held, if it was.
	Hold string
	// Message is written for the model, to be given as the tool's result.
	Message string
	// Err is nil if the policy or a person said no. Otherwise it is why no answer came:
	// [ErrUnavailable], [ErrUnanswered], [ErrClosed], the context's error or the server's.
	Err error
}

func (e *RefusedError) Error() string { return e.Message }

// Unwrap returns Err.
func (e *RefusedError) Unwrap() error { return e.Err }

// Is reports whether target is [fs.ErrPermission].
func (e *RefusedError) Is(target error) bool { return target == fs.ErrPermission }

// ErrUnanswered is the cause of a refusal if no person answered a hold in time.
var ErrUnanswered = errors.New("nobody answered in time")

type question struct {
	subject
	Wait  bool   `json:"wait"`
	Seal  bool   `json:"seal"`
	Place *place `json:"place,omitzero"`
}

type decision struct {
	Run      bool     `json:"run"`
	Verdict  string   `json:"verdict"`
	Rules    []string `json:"rules"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
	Hold     string   `json:"hold"`
	Pending  bool     `json:"pending"`
	Unsealed string   `json:"unsealed"`
}

// admit returns nil if the call may run.
func (c *Call) admit(ctx context.Context) *RefusedError {
	s := c.session
	var d decision
	err := s.catchUp(ctx)
	if !errors.Is(err, ErrUnavailable) {
		d, err = c.decide(ctx)
	}
	switch {
	case d.Pending:
		d, err = c.await(ctx, d)
	case s.FailOpen && errors.Is(err, ErrUnavailable):
		c.ungated = true
		s.backlog.miss(1, 0)
		s.retryLater()
		s.Log.Warn("purser: a call runs ungated", "tool", c.subject.Tool, "error", err)
		return nil
	}
	if err == nil && d.Run {
		return nil
	}
	refused := &RefusedError{Tool: c.subject.Tool, Rules: d.Rules, Reason: d.Reason, Hold: d.Hold, Message: d.Message, Err: err}
	if err != nil && d.Pending {
		refused.Message = fmt.Sprintf("purser held this call for a person %s, and it did not run: %v. "+
			"After `purser approve %s`, make exactly the same call again.", d.grounds(), err, d.Hold)
	} else if err != nil {
		refused.Message = fmt.Sprintf("purser refused this call, and it did not run: %v.", err)
	}
	switch blocked := c.completion(capsule.StatusBlocked, encode(refused.Message), 0); {
	case errors.Is(err, ErrClosed), err == nil && d.Unsealed == "": // the server sealed its own refusal
	case passing(err):
		s.postpone(blocked, err)
	default:
		s.record(ctx, blocked)
	}
	return refused
}

func (d *decision) grounds() string {
	if len(d.Rules) == 0 {
		return "(" + d.Reason + ")"
	}
	return "(" + d.Rules[0] + ": " + d.Reason + ")"
}

func (c *Call) decide(ctx context.Context) (d decision, err error) {
	s := c.session
	q := question{subject: c.subject, Wait: s.HoldTimeout > 0, Seal: true}
	var project *string
	for range 2 {
		if s.server.remote {
			if q.Place, err = placeOf(s.Dir, project); err != nil {
				return d, err
			}
		}
		err = s.server.post(ctx, "/v1/decisions", q, &d)
		p, _ := errors.AsType[*problem](err)
		if p == nil || p.Project == nil {
			break
		}
		project = p.Project // an earlier run began the session elsewhere
	}
	if err == nil && d.Verdict == "" {
		err = errors.New("the server gave no verdict")
	}
	return d, err
}

// await waits for a person, also through an outage, and then uses their answer. With an
// error it returns the decision that held the call, which must not run even if the tracer fails open.
func (c *Call) await(ctx context.Context, held decision) (decision, error) {
	s := c.session
	s.Log.Warn(held.Message, "tool", c.subject.Tool, "hold", held.Hold)
	waiting, cancel := context.WithTimeoutCause(ctx, s.HoldTimeout, ErrUnanswered)
	defer cancel()
	for {
		var hold struct{ State string }
		switch err := s.server.do(waiting, http.MethodGet, "/v1/holds/"+url.PathEscape(held.Hold)+"?wait=5", nil, &hold); {
		case passing(err):
			pause(waiting, time.Second)
		case err != nil:
			return held, err
		case hold.State == "expired":
			return held, ErrUnanswered
		case hold.State == "waiting":
			pause(waiting, 10*time.Millisecond) // a server that is stopping answers at once
		default:
			d, err := c.decide(ctx)
			if err != nil {
				return held, err
			} else if !d.Pending {
				return d, nil
			}
			held = d // the same call, made twice at once, used the answer
			s.Log.Warn(held.Message, "tool", c.subject.Tool, "hold", held.Hold)
		}
	}
}
