package mcpproxy

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
)

// The methods that the proxy looks into.
const (
	methodCall        = "tools/call"
	methodList        = "tools/list"
	methodCancelled   = "notifications/cancelled"
	methodTaskResult  = "tasks/result"
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodListen      = "subscriptions/listen"
)

// The error codes of JSON-RPC.
const (
	codeParse    = -32700
	codeInvalid  = -32600
	codeInternal = -32603
)

// A member is one entry of a JSON object, or with no name one of a list.
type member struct {
	name  string
	value jsontext.Value
}

// An object keeps its members in order, repeated ones too. Values share the text's memory.
type object []member

func split(text []byte, kind jsontext.Kind) (members object, ok bool) {
	if jsontext.Value(text).Kind() != kind {
		return nil, false
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := d.ReadToken(); err != nil {
		return nil, false
	}
	for next := d.PeekKind(); next != '}' && next != ']'; next = d.PeekKind() {
		var name string
		if kind == '{' {
			token, err := d.ReadToken()
			if err != nil {
				return nil, false
			}
			name = token.String()
		}
		value, err := d.ReadValue()
		if err != nil {
			return nil, false
		}
		end := int(d.InputOffset())
		members = append(members, member{name, text[end-len(value) : end : end]})
	}
	_, err := d.ReadToken()
	return members, err == nil && len(bytes.Trim(text[d.InputOffset():], " \t\r\n")) == 0
}

// objectOf returns nil for anything but an object.
func objectOf(text []byte) object {
	members, ok := split(text, '{')
	if !ok {
		return nil
	}
	return members
}

func (o object) get(name string) jsontext.Value {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].name == name {
			return o[i].value
		}
	}
	return nil
}

func (o object) object(name string) object { return objectOf(o.get(name)) }

func (o object) text(name string) (text string) {
	if value := o.get(name); value.Kind() == '"' {
		_ = agent.Unmarshal(value, &text) // it was read as a string before
	}
	return text
}

// fold returns the same text for all that some JSON library takes for one key: Go's
// ignores case, and those in C stop at a NUL.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// exact reports a key that servers would not all read alike.
func (o object) exact(names ...string) error {
	for _, name := range names {
		seen := false
		for _, m := range o {
			switch {
			case m.name == name && seen:
				return fmt.Errorf("the key %q is repeated", name)
			case m.name == name:
				seen = true
			case fold(m.name) == name:
				return fmt.Errorf("the key %.40q could be read as %q", m.name, name)
			}
		}
	}
	return nil
}

// A message is one request, notification or response.
type message struct {
	raw    []byte
	fields object
	id     jsontext.Value // nil in a notification
	method string
	params object
}

func (m *message) isRequest() bool  { return m.id != nil && m.fields.get("method") != nil }
func (m *message) isResponse() bool { return m.id != nil && m.fields.get("method") == nil }

// version returns the protocol version that a request states, as each does from 2026-07-28 on.
func (m *message) version() string {
	return m.params.object("_meta").text("io.modelcontextprotocol/protocolVersion")
}

var errNotJSON = errors.New("the line is not one JSON object or list")

// parse reads a line, which holds a message or a batch of them.
func parse(line []byte) (messages []*message, batch bool, err error) {
	items, batch := split(line, '[')
	if !batch {
		items = object{{value: line}}
	}
	for _, item := range items {
		fields, ok := split(item.value, '{')
		if !ok && !batch {
			return nil, false, errNotJSON
		}
		messages = append(messages, &message{
			raw: item.value, fields: fields, id: fields.get("id"), method: fields.text("method"), params: fields.object("params"),
		})
	}
	return messages, batch, nil
}

// vet reports why a server could take a client's message for something else than we do.
func (m *message) vet() error {
	if jsontext.Value(m.raw).Kind() != '{' {
		return errors.New("an entry of the batch is not an object")
	} else if !utf8.Valid(m.raw) {
		return errors.New("the message is not UTF-8")
	} else if err := m.fields.exact("id", "method", "params"); err != nil {
		return err
	}
	switch method := m.fields.get("method"); {
	case method != nil && method.Kind() != '"':
		return errors.New(`"method" is not a string`)
	case m.method == methodCall && m.params.text("name") == "":
		return errors.New(`a tool call needs "name" in its "params"`)
	case m.method == methodCall:
		return m.params.exact("name", "arguments")
	case strings.TrimSpace(fold(m.method)) == methodCall:
		return fmt.Errorf("the method %.40q could be read as %q", m.method, methodCall)
	}
	return nil
}

// idKey returns one text for all the spellings in which a server may repeat an id.
func idKey(id jsontext.Value) string {
	if len(bytes.Trim(id, "-0123456789")) > 0 {
		if id := id.Clone(); id.Canonicalize() == nil {
			return string(id)
		}
	}
	return string(id)
}

// oneLine turns line breaks between JSON tokens into spaces. Python's servers end a
// line at a carriage return too, and could find a second message inside the first.
func oneLine(text []byte) []byte {
	text = bytes.TrimRight(text, "\r\n")
	for i, c := range text {
		if c == '\r' || c == '\n' {
			text[i] = ' '
		}
	}
	return text
}

func response(id jsontext.Value, field string, body any) []byte {
	if id == nil {
		id = jsontext.Value("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%q:%s}`, []byte(id), field, []byte(agent.Raw(body)))
}

func errorResponse(id jsontext.Value, code int, cause error) []byte {
	return response(id, "error", map[string]any{"code": code, "message": "purser: " + cause.Error()})
}

// refusal answers a call with a failed result, which clients show to the model, as
// they may not a protocol error.
func refusal(m *message, text string) []byte {
	result := map[string]any{"isError": true, "content": []any{map[string]string{"type": "text", "text": text}}}
	if m.version() != "" {
		result["resultType"] = "complete"
	}
	return response(m.id, "result", result)
}

func joinBatch(items [][]byte) []byte {
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
}
