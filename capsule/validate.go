package capsule

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A FieldError says which field keeps a text from being a CPS capsule.
type FieldError struct {
	Field string // a dotted path
	// Problem is missing_field, wrong_type, invalid_value or chain_violation.
	Problem string
}

func (e *FieldError) Error() string {
	return fmt.Sprintf("%s: %s", e.Field, strings.ReplaceAll(e.Problem, "_", " "))
}

// shapes lists each required field after its section, with the first bytes of the
// JSON kinds that it may have.
var shapes = [...]struct{ path, kinds string }{
	{"id", `"`}, {"type", `"`}, {"domain", `"`}, {"parent_id", `"n`}, {"sequence", "0"},
	{"previous_hash", `"n`}, {"spec_version", `"`},
	{"trigger", "{"}, {"context", "{"}, {"reasoning", "{"}, {"authority", "{"}, {"execution", "{"}, {"outcome", "{"},
	{"trigger.type", `"`}, {"trigger.source", `"`}, {"trigger.timestamp", `"`}, {"trigger.request", `"`},
	{"trigger.correlation_id", `"n`}, {"trigger.user_id", `"n`},
	{"context.agent_id", `"`}, {"context.session_id", `"n`}, {"context.environment", "{"},
	{"reasoning.analysis", `"`}, {"reasoning.options", "["}, {"reasoning.options_considered", "["},
	{"reasoning.selected_option", `"`}, {"reasoning.reasoning", `"`}, {"reasoning.confidence", "0"},
	{"reasoning.model", `"n`}, {"reasoning.prompt_hash", `"n`},
	{"authority.type", `"`}, {"authority.approver", `"n`}, {"authority.policy_reference", `"n`},
	{"authority.chain", "["}, {"authority.escalation_reason", `"n`},
	{"execution.tool_calls", "["}, {"execution.duration_ms", "0"}, {"execution.resources_used", "{"},
	{"outcome.status", `"`}, {"outcome.result", `{["0tfn`}, {"outcome.summary", `"`}, {"outcome.error", `"n`},
	{"outcome.side_effects", "["}, {"outcome.metrics", "{"},
}

// Validate checks that text has the full form of CPS 1.0, which is stricter than
// a chain needs to verify. A fault in one field is a [*FieldError].
func Validate(text []byte) error {
	if err := validateShape(text); err != nil {
		return err
	}
	var c Capsule
	if err := json.Unmarshal(text, &c); err != nil {
		return err
	}
	switch {
	case !c.Type.valid():
		return &FieldError{"type", "invalid_value"}
	case c.Sequence < 0:
		return &FieldError{"sequence", "invalid_value"}
	case c.Reasoning.Confidence < 0 || c.Reasoning.Confidence > 1:
		return &FieldError{"reasoning.confidence", "invalid_value"}
	case (c.Sequence == 0) != (c.PreviousHash == ""):
		return &FieldError{"previous_hash", "chain_violation"}
	}
	return nil
}

func validateShape(text []byte) error {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	for _, shape := range shapes {
		value, ok := fields[shape.path]
		if !ok {
			return &FieldError{shape.path, "missing_field"}
		}
		if !strings.Contains(shape.kinds, string(rune(value.Kind()))) {
			return &FieldError{shape.path, "wrong_type"}
		}
		if shape.kinds != "{" || strings.Contains(shape.path, ".") {
			continue
		}
		var section map[string]jsontext.Value
		if err := json.Unmarshal(value, &section); err != nil {
			return err
		}
		for name, inner := range section {
			fields[shape.path+"."+name] = inner
		}
	}
	return nil
}
