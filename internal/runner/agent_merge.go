package runner

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/runner/setting"
)

// Merge replaces each of the agent's settings that a JSON object has.
func (a *Agent) Merge(text []byte) error {
	var given, members map[string]any
	if err := json.Unmarshal(text, &given, json.WithUnmarshalers(json.UnmarshalFromFunc(keepDigits))); err != nil || given == nil {
		return invalid("an agent's settings are an object with a name and a model")
	}
	_ = json.Unmarshal(agent.Raw(a), &members) // we wrote it
	maps.Copy(members, given)
	shorthand(members)
	var merged Agent
	text, _ = json.Marshal(members, json.Deterministic(true), jsontext.CanonicalizeRawFloats(true)) // it came from JSON
	err := json.Unmarshal(text, &merged, json.RejectUnknownMembers(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		name := strings.ReplaceAll(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "/", ".")
		if err = fmt.Errorf("%.100s has the wrong form%s", name, expected(wrong)); errors.Is(wrong, json.ErrUnknownName) {
			err = fmt.Errorf("unknown setting %.100s", name)
		}
		return InvalidError{setting.Blame(wrong.JSONPointer, hint.Wrap(err, "docs/runtime.md lists an agent's settings"))}
	}
	*a = merged
	return err
}

// keepDigits leaves a number as it was written, since it may be meant as text.
func keepDigits(decoder *jsontext.Decoder, value *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	digits, err := decoder.ReadValue()
	*value = digits.Clone()
	return err
}

// expected says what a setting takes, if that has a short name.
func expected(wrong *json.SemanticError) string {
	if wrong.GoType == nil {
		return ""
	} else if wrong.JSONPointer.Parent() == "/tools" {
		return "; it takes a tool's name, such as bash, or {type: bash}"
	}
	switch wrong.GoType.Kind() {
	case reflect.Int, reflect.Int64:
		return "; it takes a whole number, without quotes"
	case reflect.String:
		return "; it takes text, so put it in quotes"
	case reflect.Slice:
		return "; it takes a list, such as [a, b]"
	}
	return ""
}

// shorthand rewrites the other spellings that people and Wake's clients use.
func shorthand(members map[string]any) {
	switch model := members["model"].(type) {
	case string:
		members["model"] = map[string]any{"id": model}
	case map[string]any:
		if model["speed"] == "standard" {
			delete(model, "speed")
		}
		if model["thinking"] == false {
			model["thinking"] = "off"
		}
	}
	list, _ := members["tools"].([]any)
	for i, entry := range list {
		if tool, ok := entry.(map[string]any); ok && tool["type"] != nil {
			list[i] = tool["type"]
		}
	}
	asText(members["env"])
	asText(members["metadata"])
	list, _ = members["mcp_servers"].([]any)
	for _, entry := range list {
		if server, ok := entry.(map[string]any); ok {
			if asText(server["env"]); server["transport"] == "stdio" || server["transport"] == "http" {
				delete(server, "transport")
			}
			asText(server["args"])
			maps.DeleteFunc(server, func(_ string, value any) bool { return value == nil })
		}
	}
}

// asText lets a number or a boolean stand without quotes where only text can be meant.
func asText(values any) {
	text := func(value any) any {
		switch value := value.(type) {
		case bool:
			return strconv.FormatBool(value)
		case jsontext.Value:
			return string(value)
		}
		return value
	}
	switch values := values.(type) {
	case map[string]any:
		for name, value := range values {
			values[name] = text(value)
		}
	case []any:
		for i, value := range values {
			values[i] = text(value)
		}
	}
}
