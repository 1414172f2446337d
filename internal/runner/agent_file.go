package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/runner/setting"
)

// An AgentFile knows the lines of the settings that were read from it.
type AgentFile struct {
	// Flags has the settings that replace the file's, for whose faults it is not blamed.
	Flags Agent
	path  string
	root  *yaml.Node
}

// MergeFile is Merge for a YAML file. A fault is named with its line.
func (a *Agent) MergeFile(path string, text []byte) (*AgentFile, error) {
	root, err := parseYAML(text)
	if errors.Is(err, io.EOF) || err == nil && root.Tag == "!!null" {
		return nil, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		problem := regexp.MustCompile(`^(yaml: )?(line \d+: )?`).ReplaceAllString(err.Error(), "")
		return nil, fmt.Errorf("%s:%d: %s", path, firstBadLine(text, err), problem)
	}
	f := &AgentFile{path: path, root: root}
	if err := a.Merge(agent.Raw(valueOf(root, ""))); err != nil {
		if _, placed := errors.AsType[setting.Error](err); !placed {
			err = setting.Blame("", err)
		}
		return nil, f.Place(err)
	}
	return f, nil
}

// Place puts the file's name and line before an error that blames one of its settings.
// Any other is returned as it is, as all are if f is nil.
func (f *AgentFile) Place(err error) error {
	fault, ok := errors.AsType[setting.Error](err)
	if f == nil || !ok {
		return err
	}
	at := fault.At
	if at == "/harness" && f.Flags.Harness != "" || at == "/python" && f.Flags.Python != "" || at.Parent() == "/tools" && f.Flags.Tools != nil {
		return err
	}
	line, found := lineOf(f.root, at)
	for _, source := range []jsontext.Pointer{"/metadata/harness", "/model/provider"} { // as Complete takes them
		if at == "/harness" && !found {
			line, found = lineOf(f.root, source)
		}
	}
	if at == "/python" && !found { // it is $PURSER_PYTHON
		return err
	}
	return fmt.Errorf("%s:%d: %w", f.path, line, err)
}

// parseYAML returns a text's one document, whose aliases and merges are safe to follow.
func parseYAML(text []byte) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	keysAsText(&root)
	err := root.Decode(new(any))
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(several.Errors[0])
	}
	for err == nil {
		var more any
		if err = decoder.Decode(&more); errors.Is(err, io.EOF) {
			return root.Content[0], nil
		} else if more != nil {
			err = errors.New("settings after --- would be ignored; a file has one agent")
		}
	}
	return nil, err
}

func keysAsText(node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
		keysAsText(child)
	}
}

// firstBadLine returns how many lines it takes to get the same error. The parser gives no
// line for some faults, and for others that of the block which holds them.
func firstBadLine(text []byte, err error) int {
	lines := slices.Collect(bytes.Lines(text))
	return 1 + sort.Search(len(lines), func(i int) bool {
		_, got := parseYAML(bytes.Join(lines[:i+1], nil))
		return got != nil && got.Error() == err.Error()
	})
}

// valueOf returns the setting at a place. Unless that takes a number, a scalar is its text as
// written: YAML would make 1.2 of 1.20, and 493 of 0755.
func valueOf(node *yaml.Node, at jsontext.Pointer) any {
	switch node.Kind {
	case yaml.AliasNode:
		return valueOf(node.Alias, at)
	case yaml.MappingNode:
		members := map[string]any{}
		for name, member := range membersOf(node) {
			members[name] = valueOf(&member, at.AppendToken(name))
		}
		return members
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = valueOf(item, at.AppendToken(strconv.Itoa(i)))
		}
		return items
	}
	var value any
	_ = node.Decode(&value) // parseYAML has
	_, isText := value.(string)
	switch holder := at.Parent().LastToken(); {
	case isText, value == false && at == "/model/thinking":
		return value
	case value == nil && holder != "env" && holder != "args":
		return nil
	case holder == "limits" || at == "/model/max_tokens":
		if n, err := strconv.ParseInt(node.Value, 10, 64); err == nil { // 010 is ten
			return n
		} else if agent.Raw(value) != nil { // JSON has no .inf
			return value
		}
	}
	return node.Value
}

// membersOf returns a mapping's members, with those that it merges.
func membersOf(node *yaml.Node) (members map[string]yaml.Node) {
	_ = node.Decode(&members) // parseYAML has
	return members
}

// lineOf returns the line of a setting, or else of the nearest that would hold it.
func lineOf(node *yaml.Node, at jsontext.Pointer) (line int, found bool) {
	line = node.Line
	for name := range at.Tokens() {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}
		parent := node
		if i, err := strconv.Atoi(name); err == nil && parent.Kind == yaml.SequenceNode && i < len(parent.Content) {
			node, line = parent.Content[i], parent.Content[i].Line
			continue
		}
		member, ok := membersOf(parent)[name]
		if !ok {
			return line, false
		}
		node, line = &member, member.Line
		for i := 0; i < len(parent.Content); i += 2 {
			if key := parent.Content[i]; key.Value == name { // a block begins below its key
				line = key.Line
			}
		}
	}
	return line, true
}
