package mcpproxy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A schema is what the proxy needs of a tool's input schema. It may be nil.
type schema struct {
	properties map[string]*schema
	folded     map[string]string // the properties' names
	items      *schema
	header     string // x-mcp-header
}

const maxSchemaDepth = 8

func readSchema(o object, depth int) *schema {
	if o == nil || depth > maxSchemaDepth {
		return nil
	}
	s := &schema{
		properties: map[string]*schema{}, folded: map[string]string{},
		items: readSchema(o.object("items"), depth+1), header: o.text("x-mcp-header"),
	}
	for _, m := range o.object("properties") {
		s.properties[m.name], s.folded[fold(m.name)] = readSchema(objectOf(m.value), depth+1), m.name
	}
	return s
}

// vetArguments reports a key that a server may read under another name than the
// policy does, which knows "command" but not "COMMAND". Further down, where the schema
// says nothing, keys are the user's data, such as http_proxy beside HTTP_PROXY.
func (s *schema) vetArguments(arguments jsontext.Value) error {
	seen := map[string]string{}
	for _, m := range objectOf(arguments) {
		if s != nil && s.declares(m.name) {
			continue
		} else if other, ok := seen[fold(m.name)]; ok && other != m.name {
			return fmt.Errorf("the argument %.40q could be read as %.40q", m.name, other)
		}
		seen[fold(m.name)] = m.name
	}
	return s.vet(arguments)
}

func (s *schema) declares(name string) bool {
	_, ok := s.properties[name]
	return ok
}

func (s *schema) vet(value jsontext.Value) error {
	if s == nil {
		return nil
	}
	items, _ := split(value, '[')
	for _, item := range items {
		if err := s.items.vet(item.value); err != nil {
			return err
		}
	}
	for _, m := range objectOf(value) {
		if name, ok := s.folded[fold(m.name)]; ok && !s.declares(m.name) {
			return fmt.Errorf("the argument %.40q could be read as %.40q", m.name, name)
		} else if err := s.properties[m.name].vet(m.value); err != nil {
			return err
		}
	}
	return nil
}

// setHeaders repeats the arguments that the schema wants in headers, as HTTP servers
// demand from protocol 2026-07-28 on.
func (s *schema) setHeaders(header http.Header, arguments object) {
	if s == nil {
		return
	}
	for _, m := range arguments {
		property, text := s.properties[m.name], string(m.value)
		if property == nil {
			continue
		}
		switch m.value.Kind() {
		case '{':
			property.setHeaders(header, objectOf(m.value))
			continue
		case '[', 'n':
			continue
		case '"':
			text = object{m}.text(m.name)
		case '0':
			number, _ := strconv.ParseFloat(text, 64) // the server refuses one out of range
			text = strconv.FormatFloat(number, 'f', -1, 64)
		}
		if property.header != "" {
			header.Set("Mcp-Param-"+property.header, headerValue(text))
		}
	}
}

func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) ||
		strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}
