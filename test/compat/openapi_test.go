package compat

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any
	Items                *schema
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
	Required             []string
	Enum                 []any
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema schema }
}

type document struct {
	Components struct{ Schemas map[string]schema }
	Paths      map[string]map[string]struct {
		OperationID string
		Roles       []string `json:"x-roles"`
		RequestBody body
		Responses   map[string]body
		Parameters  []struct {
			In, Name string
			Required bool
			Schema   schema
		}
	}
}

func servedOpenAPI(t *testing.T) string {
	return newUser(t).serve().get("/openapi.json", "")
}

func (s surface) addOpenAPI(t *testing.T, text string) {
	w := schemaWalk{out: s, seen: map[string]bool{}}
	must(t, json.Unmarshal([]byte(text), &w.document))
	for route, methods := range w.Paths {
		for method, op := range methods {
			name := "http " + strings.ToUpper(method) + " " + route
			s.add("%s", name)
			s.add("%s is %s", name, op.OperationID)
			for _, role := range op.Roles {
				s.add("%s admits %s", name, role)
			}
			for _, p := range op.Parameters {
				w.value(name+" "+p.In+" "+p.Name, p.Schema, true)
				if p.Required {
					s.add("%s%s%s", name, needs, p.Name)
				}
			}
			if op.RequestBody.Required {
				s.add("%s%sa body", name, needs)
			}
			for media, content := range op.RequestBody.Content {
				w.value(name+" takes "+media, content.Schema, true)
			}
			for status, response := range op.Responses {
				s.add("%s gives %s", name, status)
				for media, content := range response.Content {
					w.value(name+" gives "+status+" "+media, content.Schema, false)
				}
			}
		}
	}
}

type schemaWalk struct {
	document
	out  surface
	seen map[string]bool
}

// value describes a schema. A required member is a demand in a request, and a promise in a reply.
func (w schemaWalk) value(name string, v schema, request bool) {
	if v.Ref != "" {
		target := path.Base(v.Ref)
		w.out.add("%s: %s", name, target)
		if visit := fmt.Sprint(target, request); !w.seen[visit] {
			w.seen[visit] = true
			w.value("schema "+target, w.Components.Schemas[target], request)
		}
		return
	}
	if v.Type == nil {
		v.Type = "any"
	}
	typed := fmt.Sprintf("%s: %v", name, v.Type)
	w.out.add("%s", typed)
	for _, choice := range v.Enum {
		w.out.add("%s may be %v", name, choice)
	}
	if v.Items != nil {
		w.value(name+"[]", *v.Items, request)
	}
	if rest := (schema{}); json.Unmarshal(v.AdditionalProperties, &rest) == nil {
		w.value(name+".*", rest, request)
	}
	for key, member := range v.Properties {
		w.value(name+"."+key, member, request)
		if required := slices.Contains(v.Required, key); required && request {
			w.out.add("%s%s%s", typed, needs, key)
		} else if required {
			w.out.add("%s.%s is always given", name, key)
		}
	}
}

func TestBreaksOfTheOpenAPIDocumentAreReported(t *testing.T) {
	describe := func(text string) surface {
		s := surface{}
		s.addOpenAPI(t, text)
		return s
	}
	tryEdits(t, describe, `{"paths": {"/v1/decisions": {"post": {
		"x-roles": ["agent"], "parameters": [{"in": "query", "name": "wait"}],
		"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Question"}}}},
		"responses": {"200": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Decision"}}}}}}}},
	"components": {"schemas": {
		"Question": {"type": "object", "required": ["tool"], "properties": {"tool": {"type": "string"}}},
		"Decision": {"type": "object", "required": ["verdict"], "properties": {"verdict": {"enum": ["allow", "deny"]}}}}}}`, []edit{
		{"/v1/decisions", "/v1/verdicts", "POST /v1/decisions"},
		{`["agent"]`, `["admin"]`, "admits agent"},
		{`"200"`, `"201"`, "gives 200"},
		{`"name": "wait"`, `"name": "wait", "required": true`, "needs wait"},
		{`{"type": "string"}`, `{"type": "integer"}`, "Question.tool"},
		{`["tool"], "properties": {`, `["tool", "cwd"], "properties": {"cwd": {}, `, "needs cwd"},
		{`["verdict"]`, `[]`, "verdict is always given"},
		{`"allow", `, ``, "may be allow"},
		{`["tool"], "properties": {`, `[], "properties": {"cwd": {"type": "object", "required": ["a"], "properties": {"a": {}}}, `, ""},
		{`["verdict"], "properties": {`, `["verdict", "id"], "properties": {"id": {}, `, ""},
		{`"paths": {`, `"paths": {"/v1/{id}": {"get": {"parameters": [{"name": "id", "required": true}]}}, `, ""},
	})
}
