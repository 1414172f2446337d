// Package api holds the wire types of `purser serve`, for the server and its clients.
// docs/api.md describes the routes, and /openapi.json is generated from these types.
package api

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a request.
const (
	MaxBody     = 64 << 20
	MaxSpecs    = 10_000  // in one request, and as many writes or positions
	MaxNames    = 100_000 // of positions to read at once
	MaxPosition = 4 << 20 // bytes in one position's value
)

// Marshal encodes a body. Raw arguments pass as they were spelled, with their repeated
// names and broken Unicode, as the gate must judge what the tool will get.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// Unmarshal decodes a response. It passes over members that a later server added.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// A Problem is an error as RFC 9457 lays it out.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   string `json:"code,omitzero" doc:"Names the cause, where a client may branch on it"`
	Hint   string `json:"hint,omitzero" doc:"What to do next"`
	Write  *int   `json:"write,omitzero" doc:"The index of the write at fault"`
	Spec   *int   `json:"spec,omitzero" doc:"The index of the spec at fault"`
	// Project comes with [CodeOtherProject].
	Project *string `json:"project,omitzero" doc:"The project to which the session is fixed"`
}

// The codes of a [Problem].
const (
	CodeNoSession    = "no_session"    // 404
	CodeNoHold       = "no_hold"       // 404
	CodeNotOwner     = "not_owner"     // 403: somebody else began the session
	CodeOwnHold      = "own_hold"      // 403: the policy wants another person's answer
	CodeSettled      = "settled"       // 409: the hold no longer waits
	CodeOtherProject = "other_project" // 409: decide again, with the place and policy of Project
	CodeRefused      = "refused"       // 422: a write can never be stored as it is
	CodeDamaged      = "damaged"       // 500: the ledger is not as it was written
	CodeUnavailable  = "unavailable"   // 503: trying again is safe
)

func (p *Problem) Error() string {
	if p.Detail == "" {
		return fmt.Sprintf("%d %s", p.Status, p.Title)
	}
	return p.Detail
}

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns the media type of a problem.
func (p *Problem) ContentType(string) string { return "application/problem+json" }

// Health is the answer of GET /healthz.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

// ErrAway reports that no answer came from a purser server. The request may have arrived.
var ErrAway = errors.New("cannot be reached")

// Status returns the status with which the server refused a request, or 0.
func Status(err error) int {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Status
	}
	return 0
}
