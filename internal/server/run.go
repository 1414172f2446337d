package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/token"
)

type newSession struct {
	AgentID       string            `json:"agent_id"`
	Workspace     string            `json:"workspace_path,omitzero" doc:"An existing folder; only an admin may name one"`
	Metadata      map[string]string `json:"metadata,omitzero"`
	EnvironmentID string            `json:"environment_id,omitzero" doc:"Must be null: an agent's settings describe its sandbox"`
}

func (s *Server) createSession(ctx context.Context, who *caller, in *body[newSession]) (runner.Session, error) {
	given := &in.Body
	a, err := s.Runner.Agent(ctx, given.AgentID, 0)
	switch {
	case err != nil:
		return runner.Session{}, err
	case a.ArchivedAt != nil:
		return runner.Session{}, problem(http.StatusConflict, "the agent %q is archived", a.Name)
	case given.EnvironmentID != "":
		return runner.Session{}, invalid(errors.New("there are no environments: an agent's own settings describe its sandbox"))
	case given.Workspace != "" && who.only() != "":
		return runner.Session{}, problem(http.StatusForbidden, "only an admin may name a workspace")
	}
	return s.Runner.Create(ctx, runner.Plan{
		Agent: a.Agent, Version: a.Version, Workspace: given.Workspace, Owner: who.Person, Policy: who.Policy, Metadata: given.Metadata,
	})
}

// SessionPath names a session that purser runs. It is exported so that huma can fill it in.
type SessionPath struct {
	ID string `path:"id"`
}

func (s *Server) runSession(ctx context.Context, who *caller, in *SessionPath) (runner.Session, error) {
	session, err := s.Runner.Session(ctx, in.ID)
	if err == nil && who.only() != "" && session.Owner != who.Person {
		return runner.Session{}, runner.NoSession(in.ID)
	}
	return session, err
}

func (s *Server) terminate(ctx context.Context, who *caller, in *SessionPath) (runner.Session, error) {
	if _, err := s.runSession(ctx, who, in); err != nil {
		return runner.Session{}, err
	} else if err := s.Runner.Terminate(ctx, in.ID, who.Person); err != nil {
		return runner.Session{}, err
	}
	return s.Runner.Session(ctx, in.ID)
}

func (s *Server) deleteSession(ctx context.Context, who *caller, in *SessionPath) (none, error) {
	_, err := s.terminate(ctx, who, in)
	return none{}, err
}

func (s *Server) interrupt(ctx context.Context, who *caller, in *SessionPath) (runner.Session, error) {
	if _, err := s.post(ctx, who, &postInput{*in, newEvent{Type: harness.Interrupt}}); err != nil {
		return runner.Session{}, err
	}
	return s.Runner.Session(ctx, in.ID)
}

type newEvent struct {
	Type     harness.Type    `json:"type" enum:"user.message,interrupt"`
	Payload  json.RawMessage `json:"payload,omitzero"`
	ParentID string          `json:"parent_id,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
	Key      string          `json:"idempotency_key,omitzero"`
}

type postInput struct {
	SessionPath
	Body newEvent
}

func (s *Server) post(ctx context.Context, who *caller, in *postInput) (harness.Event, error) {
	if _, err := s.runSession(ctx, who, &in.SessionPath); err != nil {
		return harness.Event{}, err
	}
	defer s.watch.poke()
	e := &in.Body
	return s.Runner.Post(ctx, in.ID, runner.Post{
		Event: harness.Event{Type: e.Type, Payload: e.Payload, ParentID: e.ParentID, Metadata: e.Metadata}, Key: e.Key, Sender: who.Person,
	})
}

type eventPage struct {
	Data []harness.Event `json:"data"`
	Next *int64          `json:"next,omitzero" doc:"The since of the next page"`
}

type eventPageQuery struct {
	SessionPath
	Since int64 `query:"since" minimum:"0" doc:"The first seq"`
	Limit int   `query:"limit" minimum:"1" maximum:"100000" default:"10000"`
}

func (s *Server) sessionEvents(ctx context.Context, who *caller, in *eventPageQuery) (out eventPage, err error) {
	session, err := s.runSession(ctx, who, &in.SessionPath)
	if err != nil {
		return out, err
	}
	var more bool
	if out.Data, more, err = s.Runner.Feed(session, in.Since).Next(ctx, in.Limit); more {
		out.Next = new(out.Data[len(out.Data)-1].Seq + 1)
	}
	return out, err
}

type streamQuery struct {
	SessionPath
	Since  int64  `query:"since" minimum:"0" doc:"The first seq"`
	Max    int    `query:"max_events" minimum:"0" doc:"End after so many"`
	LastID string `header:"Last-Event-ID" doc:"The event after which to go on"`
}

func (s *Server) sessionStream(ctx context.Context, who *caller, in *streamQuery) (sender, error) {
	session, err := s.runSession(ctx, who, &in.SessionPath)
	if err != nil {
		return nil, err
	}
	feed := s.Runner.Feed(session, in.Since)
	if in.LastID != "" {
		if err := feed.After(ctx, in.LastID); err != nil {
			return nil, err
		}
	}
	return func(w http.ResponseWriter) error {
		w.Header().Set("X-Accel-Buffering", "no")
		if err := s.followSession(ctx, who, feed, in.Max); ctx.Err() == nil && !errors.Is(err, token.ErrInvalid) {
			return err
		}
		return nil
	}, nil
}

func (s *Server) followSession(ctx context.Context, who *caller, feed *runner.Feed, limit int) error {
	var text bytes.Buffer
	for sent, count := time.Now(), 0; s.closing.Err() == nil; text.Reset() {
		grown, page := s.watch.next(), 500
		if limit > 0 {
			page = min(page, limit-count)
		}
		events, more, err := feed.Next(ctx, page)
		if err != nil {
			return err
		}
		for _, e := range events {
			fmt.Fprintf(&text, "id: %s\nevent: event\ndata: ", e.ID)
			if err := encode(&text, e); err != nil {
				return err
			}
			text.WriteByte('\n')
		}
		if text.Len() == 0 && time.Since(sent) >= heartbeat {
			fmt.Fprintf(&text, "event: heartbeat\ndata: {\"ts\":%q}\n\n", time.Now().UTC().Format(time.RFC3339))
		}
		if count += len(events); text.Len() > 0 {
			sent = time.Now()
		}
		if err := who.push(text.Bytes()); err != nil || limit > 0 && count == limit {
			return err
		}
		idle := heartbeat - time.Since(sent)
		if more {
			idle = 0
		}
		if err := s.await(ctx, who, grown, idle); err != nil {
			return err
		}
	}
	return nil
}

type artifactPath struct {
	SessionPath
	Name string `path:"name"`
}

func (s *Server) artifact(ctx context.Context, who *caller, in *artifactPath) (sender, error) {
	session, err := s.runSession(ctx, who, &in.SessionPath)
	if err != nil {
		return nil, err
	}
	file, err := view(ctx, s, func(r *ledger.Reader, out *harness.File) (err error) {
		*out, err = runner.Artifact(r, session, in.Name)
		return err
	})
	return func(w http.ResponseWriter) error { // never under its own type, or a page in it would run as ours
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
		w.Header().Set("ETag", `"`+file.SHA256+`"`)
		_, err := w.Write(file.Data)
		return err
	}, err
}

// withRuns adds to a page of sessions how those stand that purser runs.
func withRuns(r *ledger.Reader, page *sessionPage) error {
	for _, chain := range page.Sessions.Sessions {
		if len(chain.Session) != len("00000000-0000-0000-0000-000000000000") {
			continue
		}
		session, err := runner.ReadSession(r, chain.Session)
		if err == nil && session.AgentID == chain.Agent {
			page.Data = append(page.Data, session)
		} else if err != nil && !errors.Is(err, ledger.ErrNoSession) {
			return err
		}
	}
	return nil
}
