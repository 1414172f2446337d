package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/token"
)

func problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// invalid blames the request for err, unless err has a status of its own.
func invalid(err error) error {
	if err == nil {
		return nil
	} else if p := problemOf(err); p.Status != http.StatusInternalServerError || p.Code != "" {
		return err
	}
	p := problem(http.StatusUnprocessableEntity, "%s", err)
	p.Hint = hint.Of(err)
	return p
}

var problemsOnce sync.Once

// useProblems gives huma's own errors our shape. huma has only a global for that.
func useProblems() {
	problemsOnce.Do(func() {
		huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
			var details []string
			for _, cause := range causes {
				if detail, ok := errors.AsType[*huma.ErrorDetail](cause); !ok {
					details = append(details, fmt.Sprint(cause))
				} else if detail.Location == "body" { // its Value would repeat the body, secrets and all
					details = append(details, detail.Message)
				} else {
					details = append(details, fmt.Sprintf("%.200s: %.200s", detail.Location, detail.Message))
				}
			}
			if details != nil {
				message = strings.Join(details, "; ")
			}
			return problem(status, "%s", message)
		}
	})
}

// problemOf gives an error its status and code.
func problemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	p := problem(http.StatusInternalServerError, "%s", err)
	if refused, ok := errors.AsType[*ledger.RefusedError](err); ok {
		p.Status, p.Code, p.Write = http.StatusUnprocessableEntity, api.CodeRefused, &refused.Write
		if refused.Spec >= 0 {
			p.Spec, p.Detail = &refused.Spec, fmt.Sprintf("spec %d: %s", refused.Spec, p.Detail)
		}
	}
	if other, ok := errors.AsType[*gate.OtherProjectError](err); ok {
		p.Status, p.Code, p.Project = http.StatusConflict, api.CodeOtherProject, &other.Project
	}
	if _, ok := errors.AsType[export.UnfitError](err); ok {
		p.Status = http.StatusUnprocessableEntity
	} else if _, ok := errors.AsType[ledger.DamagedError](err); ok {
		p.Code = api.CodeDamaged
	}
	for _, known := range []struct {
		err    error
		status int
		code   string
	}{
		{ledger.ErrNotOwner, http.StatusForbidden, api.CodeNotOwner},
		{ledger.ErrNoSession, http.StatusNotFound, api.CodeNoSession},
		{ledger.ErrNoAction, http.StatusNotFound, api.CodeNoAction},
		{gate.ErrNoHold, http.StatusNotFound, api.CodeNoHold},
		{gate.ErrOwnHold, http.StatusForbidden, api.CodeOwnHold},
		{gate.ErrSettled, http.StatusConflict, api.CodeSettled},
		{runner.ErrNoAgent, http.StatusNotFound, "no_agent"},
		{runner.ErrNoArtifact, http.StatusNotFound, "no_artifact"},
		{runner.ErrTaken, http.StatusConflict, "taken"},
		{runner.ErrEnded, http.StatusConflict, "terminated"},
		{runner.ErrErased, http.StatusGone, "erased"},
		{runner.ErrFull, http.StatusTooManyRequests, ""},
		{runner.InvalidError{}, http.StatusUnprocessableEntity, ""},
		{token.ErrUnknown, http.StatusNotFound, ""},
		{token.ErrInvalid, http.StatusUnauthorized, ""},
		{ledger.ErrBusy, http.StatusServiceUnavailable, api.CodeUnavailable},
		{ledger.ErrAway, http.StatusServiceUnavailable, api.CodeUnavailable},
		{ledger.ErrOtherKey, http.StatusServiceUnavailable, api.CodeUnavailable},
		{context.DeadlineExceeded, http.StatusServiceUnavailable, api.CodeUnavailable},
		{context.Canceled, http.StatusServiceUnavailable, api.CodeUnavailable},
	} {
		if errors.Is(err, known.err) {
			p.Status, p.Code = known.status, known.code
			if p.Code == api.CodeUnavailable { // the rest names the database or a folder, and is for the log
				p.Detail = known.err.Error()
			}
			break
		}
	}
	p.Title, p.Hint = http.StatusText(p.Status), hint.Of(err)
	if errors.Is(err, ledger.ErrOtherKey) { // its own hint points into the part that was cut
		p.Hint = "copy the ledger's keys/ into this server's home"
	}
	return p
}

// problem notes err for the log, and sets the headers that go with its status.
func (c *caller) problem(err error) *api.Problem {
	c.err = err
	p := problemOf(err)
	switch p.Status {
	case http.StatusUnauthorized:
		c.Header().Set("WWW-Authenticate", `Bearer realm="purser"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.Header().Set("Retry-After", "1")
	}
	return p
}

// refuse answers with a problem. w is the one that the guard passed on.
func (s *Server) refuse(w http.ResponseWriter, err error) {
	p := w.(*caller).problem(err)
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = encode(w, p)
}
