package attest

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Operator returns who is accountable where a statement names nobody.
func Operator(cfg *config.Config, set *keys.Set) string {
	if cfg.Operator != "" {
		return cfg.Operator
	}
	return "purser:" + capsule.Fingerprint(keys.Public(set.Log()))
}

// CallType returns the effect's type for a call of a tool.
func CallType(tool string) string { return cmp.Or(strings.ToValidUTF8(tool, "\uFFFD"), "tool_call") }

// CallPayload returns what the request digest of the gate's statements covers. The
// arguments are those of the decision, redacted. The binding is keyed and covers the raw
// ones, so the digest stands for exactly one call and confirms no guess at it.
func CallPayload(tool string, arguments json.RawMessage, binding string) []byte {
	rest := canon.AppendString(append(canon.AppendString([]byte(`"binding":`), binding), `,"tool":`...), CallType(tool))
	if text := string(arguments); text != "" && text != "null" && text != "{}" {
		payload := []byte(`{"arguments":` + text + "," + string(rest) + "}")
		if _, err := action.Digest(payload); err == nil { // repeated keys and deep nesting have no digest
			return payload
		}
	}
	return []byte("{" + string(rest) + "}")
}

// Disclose returns the payload behind the request digest of a trail that the gate began.
func Disclose(r *ledger.Reader, id string) ([]byte, error) {
	first, err := root(r, id, "")
	if err != nil {
		return nil, err
	} else if first.Text != nil && first.Origin != format.FromGate {
		return nil, errors.New("the gate did not begin this trail, and the ledger keeps no other payloads")
	}
	chain, _, err := r.Chain(first.Agent, first.Session)
	if err != nil {
		return nil, err
	}
	row, _, err := r.Capsule(chain, first.Sequence-1) // the two are sealed in one write
	if err != nil {
		return nil, err
	}
	var decision format.Decision
	if c, _, err := row.Decode(&decision); err == nil && len(c.Execution.ToolCalls) == 1 {
		call := c.Execution.ToolCalls[0]
		payload := CallPayload(call.Tool, call.Arguments, decision.Binding)
		if digest, _ := action.Digest(payload); digest == first.Effect.Request {
			return payload, nil
		}
	}
	return nil, errors.New("the decision that held this request was erased or changed")
}
