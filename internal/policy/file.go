package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxFile is the size of the largest policy file, which is read before every call.
const maxFile = 1 << 20

const byteOrderMark = "\xef\xbb\xbf"

// reader reads one policy file into a Policy, and keeps the first error.
type reader struct {
	*Policy
	name, origin string
	err          error
}

func (r *reader) failf(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s", r.name, at.Line, fmt.Sprintf(format, args...))
	}
}

// parseYAML returns the top of a file's one document, or nil if it has none.
func parseYAML(file *File) (*yaml.Node, error) {
	if len(file.Text) > maxFile {
		return nil, fmt.Errorf("%s: a policy file may hold 1 MiB at most", file.Name)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(file.Text))
	var doc, extra yaml.Node
	err := decoder.Decode(&doc)
	if err == nil {
		if err = decoder.Decode(&extra); err == nil && extra.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: a policy file holds one YAML document", file.Name, extra.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		cause := strings.TrimPrefix(err.Error(), "yaml: ")
		if rest, ok := strings.CutPrefix(cause, "line "); ok {
			return nil, fmt.Errorf("%s:%s", file.Name, rest)
		}
		return nil, fmt.Errorf("%s:1: %s", file.Name, cause)
	}
	if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
		return nil, nil
	}
	return doc.Content[0], nil
}

func (p *Policy) read(file *File, origin string) error {
	top, err := parseYAML(file)
	if top == nil {
		return err
	}
	r := &reader{Policy: p, name: file.Name, origin: origin}
	failMode := ""
	r.entries(top, "a policy", func(key, value *yaml.Node) {
		switch key.Value {
		case "deny", "ask", "flag":
			r.readRules(Verdict(key.Value), value)
		case "version", "description", "_note":
		case "extends", "allow", "mode", "fail_mode", "approval_ttl", "approval_timeout_s", "self_approval", "notify", "tools":
			switch {
			case origin == OriginProject && (key.Value != "extends" || value.Value != baseDefault):
				r.failf(key, "a project's policy may only add deny, ask and flag rules; move `%s` to your own policy", key.Value)
			case key.Value == "fail_mode":
				failMode = r.oneOf(value, "open", "closed")
			case origin == OriginUser:
				r.readSetting(key.Value, value)
			}
		default:
			r.failf(key, "unknown key %q; the keys are extends, mode, fail_mode, approval_ttl, self_approval, notify, tools, deny, ask, flag and allow", key.Value)
		}
	})
	if origin == OriginUser {
		p.failClosed = failMode == "closed" || failMode == "" && p.base == baseStrict
	}
	return r.err
}

func (r *reader) readSetting(key string, value *yaml.Node) {
	switch key {
	case "extends":
		r.base = r.oneOf(value, baseDefault, baseStrict, baseNone)
	case "allow":
		r.readRules(Allow, value)
	case "mode":
		r.observe = r.oneOf(value, "enforce", "observe") == "observe"
	case "self_approval":
		r.othersOnly = r.oneOf(value, "allow", "deny") == "deny"
	case "notify":
		r.notify = r.scalar(value)
	case "approval_ttl", "approval_timeout_s":
		text := r.scalar(value)
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		ttl, err := time.ParseDuration(text)
		if err != nil || ttl <= 0 {
			r.failf(value, "%s must be a time above zero, such as 90s, 15m or 2h", key)
		}
		r.approvalTTL = ttl
	case "tools":
		r.tools = map[string]Class{}
		r.entries(value, "`tools`", func(name, class *yaml.Node) { r.tools[name.Value] = r.class(class) })
	}
}

func (r *reader) class(node *yaml.Node) Class {
	return Class(r.oneOf(node, "shell", "read", "write", "delete", "patch", "fetch", "sql", "mcp"))
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries visits a mapping in order. An empty value counts as an empty mapping.
func (r *reader) entries(node *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		r.failf(node, "%s must be a mapping of keys to values", what)
	}
	seen := map[string]bool{}
	for i := 0; i+1 < len(node.Content) && r.err == nil; i += 2 {
		key := node.Content[i]
		if seen[key.Value] {
			r.failf(key, "%q appears twice", key.Value)
		}
		seen[key.Value] = true
		visit(key, followAlias(node.Content[i+1]))
	}
}

// items visits a list in order. An empty value counts as an empty list.
func (r *reader) items(node *yaml.Node, what string, visit func(item *yaml.Node)) {
	if node.Kind != yaml.SequenceNode && node.Tag != "!!null" {
		r.failf(node, "`%s` must be a list", what)
	}
	for i := 0; i < len(node.Content) && r.err == nil; i++ {
		visit(followAlias(node.Content[i]))
	}
}

func (r *reader) scalar(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode {
		r.failf(node, "expected text, not a list or a mapping; put it in quotes")
	}
	if node.Tag == "!!null" {
		return ""
	}
	return node.Value
}

func (r *reader) oneOf(node *yaml.Node, choices ...string) string {
	if !slices.Contains(choices, r.scalar(node)) {
		r.failf(node, "%q is not one of %s", node.Value, strings.Join(choices, ", "))
	}
	return node.Value
}
