package runner

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

// Merge replaces each of the agent's settings that a JSON object has.
func (a *Agent) Merge(text []byte) error {
	var given, members map[string]any
	if err := json.Unmarshal(text, &given); err != nil || given == nil {
		return invalid("an agent's settings are an object with a name and a model")
	}
	_ = json.Unmarshal(agent.Raw(a), &members) // we wrote it
	maps.Copy(members, given)
	shorthand(members)
	var merged Agent
	text, _ = json.Marshal(members, json.Deterministic(true)) // it came from JSON
	err := json.Unmarshal(text, &merged, json.RejectUnknownMembers(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		name := strings.ReplaceAll(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "/", ".")
		if err = fmt.Errorf("%.100s has the wrong form%s", name, expected(wrong.GoType)); errors.Is(wrong, json.ErrUnknownName) {
			err = fmt.Errorf("unknown setting %.100s", name)
		}
		return InvalidError{settingError{wrong.JSONPointer, hint.Wrap(err, "docs/runtime.md lists an agent's settings")}}
	}
	*a = merged
	return err
}

// expected says what a setting of that type takes, if it has a short name.
func expected(t reflect.Type) string {
	if t == nil {
		return ""
	}
	switch t.Kind() {
	case reflect.Int, reflect.Int64:
		return "; it takes a whole number, without quotes"
	case reflect.String:
		return "; it takes text, so put a number in quotes"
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
		if tool, ok := entry.(map[string]any); ok {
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
		case float64:
			return strconv.FormatFloat(value, 'f', -1, 64)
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

// MergeFile is Merge for a YAML file. It then applies flags and completes the agent. A
// fault is named with its line.
func (a *Agent) MergeFile(path string, text []byte, flags func()) error {
	var root yaml.Node
	var value any
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil {
		err = root.Decode(&value)
	}
	var more any
	switch {
	case root.IsZero() && err.Error() == "EOF":
		return fmt.Errorf("%s is empty", path)
	case err != nil:
		return fmt.Errorf("%s: %s", path, strings.TrimSpace(strings.NewReplacer("yaml: ", "", "unmarshal errors:\n", "").Replace(err.Error())))
	case decoder.Decode(&more) == nil && more != nil:
		return fmt.Errorf("%s: settings after --- would be ignored; a file has one agent", path)
	}
	if err = a.Merge(agent.Raw(value)); err == nil {
		flags()
		err = a.Complete()
	}
	if fault, ok := errors.AsType[settingError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, lineOf(root.Content[0], fault.at), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// lineOf returns the line of a setting, or of the nearest that holds it.
func lineOf(node *yaml.Node, at jsontext.Pointer) int {
	line := node.Line
	for name := range at.Tokens() {
		parent := node
		for i, child := range parent.Content {
			if parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == name {
				node, line = child, child.Line
			} else if parent.Kind == yaml.MappingNode && i%2 == 0 && child.Value == name {
				node, line = parent.Content[i+1], child.Line
			}
		}
		if node == parent {
			break
		}
	}
	return line
}
