package tools

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
)

// checker returns a tool's Check. The schema is compiled at the first call. One that cannot
// be, such as one that refers to another document, is left to the MCP server that gave it.
func checker(tool harness.Tool) func(json.RawMessage) error {
	compile := sync.OnceValues(func() (*jsonschema.Resolved, error) {
		var schema jsonschema.Schema
		if err := json.Unmarshal(tool.Schema, &schema); err != nil {
			return nil, err
		}
		if !strings.Contains(schema.Schema, "draft-07") { // the validator refuses drafts but this and its default
			schema.Schema = ""
		}
		return schema.Resolve(nil)
	})
	return func(input json.RawMessage) error {
		// A repeated key is refused here, so the gate and the tool cannot read different values.
		var value any
		if err := jsonv2.Unmarshal(agent.OrEmpty(input), &value); err != nil {
			return fmt.Errorf("the input of %s is not valid JSON: %w", tool.Name, err)
		} else if _, ok := value.(map[string]any); !ok {
			return fmt.Errorf("the input of %s must be a JSON object", tool.Name)
		}
		if schema, err := compile(); err == nil {
			if err := schema.Validate(value); err != nil {
				return fmt.Errorf("the input does not fit: %s. %s takes %s", plainly(err), tool.Name, signature(schema.Schema()))
			}
		}
		return nil
	}
}

// orEmpty takes no input for an empty one, as some models send it.
// plainly shortens the validator's message, which quotes whole values.
func plainly(err error) string {
	text := strings.TrimPrefix(err.Error(), "validating root: ")
	text = strings.NewReplacer("validating /properties/", "", "validating ", "", "<invalid reflect.Value>", "null", "/1 is ", " is ", ".000000", "").Replace(text)
	if len(text) > 400 {
		text = strings.ToValidUTF8(text[:200]+"…"+text[len(text)-150:], "")
	}
	return text
}

// signature lists a schema's properties, the required ones first.
func signature(schema *jsonschema.Schema) string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		kind := "any type"
		if property := schema.Properties[name]; property != nil && property.Type != "" {
			kind = property.Type
		} else if property != nil && len(property.Types) > 0 {
			kind = strings.Join(property.Types, " or ")
		}
		if slices.Contains(schema.Required, name) {
			required = append(required, fmt.Sprintf("%s (%s, required)", name, kind))
		} else {
			optional = append(optional, fmt.Sprintf("%s (%s)", name, kind))
		}
	}
	if len(schema.Properties) == 0 {
		return "what its schema says"
	}
	return strings.Join(append(required, optional...), ", ")
}
