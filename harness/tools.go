package harness

import (
	"context"
	"encoding/json"
	"errors"
)

// Tools is the one way from a harness to an effect. It is safe for concurrent use.
type Tools interface {
	// List returns the tools that the agent may use.
	List() []Tool
	// Execute checks a call's input, asks the gate, seals the intent, runs the tool and
	// seals the result, as tool_use and tool_result events. A harness may yield those two
	// as well: they are matched, and not stored twice.
	//
	// A call whose id has a result gets that result, and does not run again. A refusal or
	// a failure of the tool is a Result, to be shown to the model as it is. An error means
	// that the step is over, and Step must return.
	Execute(ctx context.Context, call Call) (Result, error)
}

// ErrHeld is Execute's error for a call that waits for a person. Step is called again
// once there is an answer, and then executes the same call under the same id.
var ErrHeld = errors.New("the call waits for a person")

// A Tool describes a tool to a model.
type Tool struct {
	Name            string          `json:"name"`
	Description     string          `json:"description"`
	Schema          json.RawMessage `json:"schema"` // JSON Schema of the input
	RequiresSandbox bool            `json:"requires_sandbox"`
}

// A Call is one use of a tool. Its ID is unique within the session.
type Call struct {
	ID    string          `json:"tool_use_id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	// Func is set for a tool of the harness's own. It is gated, recorded and never
	// repeated like any other, but runs outside the sandbox.
	Func func(context.Context) Result `json:"-"`
}

// A Result is what came of a call, after redacting and cutting.
type Result struct {
	ID      string    `json:"tool_use_id"`
	Content []Block   `json:"content"`
	IsError bool      `json:"is_error"`
	Code    ErrorCode `json:"error_code,omitzero"`
}

// An ErrorCode says why a call failed.
type ErrorCode string

// The reasons for which a call fails.
const (
	Unavailable      ErrorCode = "unavailable"
	TimeExceeded     ErrorCode = "execution_time_exceeded"
	InvalidInput     ErrorCode = "invalid_tool_input"
	OutputTooLarge   ErrorCode = "output_too_large"
	PermissionDenied ErrorCode = "permission_denied"
	NotFound         ErrorCode = "not_found"
	StringNotFound   ErrorCode = "string_not_found"
	Cancelled        ErrorCode = "cancelled"       // the turn ended first
	OutcomeUnknown   ErrorCode = "outcome_unknown" // the runtime died while the tool ran
	Failed           ErrorCode = "unknown"         // any other failure, such as a command's exit status
)
