package policy

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// example is a call that a rule must match, or must not.
type example struct {
	line  int
	match bool
	tool  string
	text  string // the command, path, URL or field, if there is no input
	input map[string]any
}

// readExamples takes `match` and `not_match` lists, or one list of matches.
func (r *reader) readExamples(into *rule, node *yaml.Node) {
	read := func(list *yaml.Node, match bool) {
		r.items(list, "examples", func(item *yaml.Node) {
			into.examples = append(into.examples, r.readExample(item, match))
		})
	}
	if node.Kind == yaml.SequenceNode {
		read(node, true)
		return
	}
	r.entries(node, "`examples`", func(key, list *yaml.Node) {
		read(list, r.oneOf(key, "match", "not_match") == "match")
	})
}

func (r *reader) readExample(node *yaml.Node, match bool) example {
	e := example{line: node.Line, match: match}
	if node.Kind == yaml.ScalarNode {
		e.text = node.Value
		return e
	}
	e.input = map[string]any{}
	r.entries(node, "an example", func(key, value *yaml.Node) {
		if r.oneOf(key, "tool", "input") == "tool" {
			e.tool = r.scalar(value)
		} else if value.Decode(&e.input) != nil {
			r.failf(value, "an example's `input` must be a mapping of the tool's arguments")
		}
	})
	return e
}

// Result is the outcome of one of a rule's examples.
type Result struct {
	Rule    string  `json:"rule"`
	File    string  `json:"file"`
	Line    int     `json:"line"`
	Example string  `json:"example"`
	Match   bool    `json:"match"` // whether the rule should match
	Verdict Verdict `json:"verdict"`
	OK      bool    `json:"ok"`
}

// Test judges every rule's examples at a place. An example of an allow rule
// matches if the rule lifts something and the call then runs.
func (p *Policy) Test(at Place) []Result {
	var results []Result
	for _, r := range slices.Concat(p.rules, p.allows) {
		at := at
		if r.project != "" {
			at.Dir, at.Project = r.project, r.project
		}
		for _, e := range r.examples {
			call := p.exampleCall(r, e)
			d := p.Judge(call, at)
			matched := slices.Contains(d.Rules, r.ID) && (r.Verdict != Allow || !d.Verdict.Stops())
			results = append(results, Result{r.ID, r.file, e.line, Subject(call), e.match, d.Verdict, matched == e.match})
		}
	}
	return results
}

func (p *Policy) exampleCall(r *rule, e example) Call {
	call := Call{Tool: e.tool, Class: r.class}
	if call.Tool == "" && r.toolNames != nil {
		call.Tool = r.toolNames[0]
	}
	for _, name := range []string{"Bash", "Write", "Edit", "Read", "WebFetch"} {
		if call.Tool == "" && r.tool != nil && r.tool.MatchString(name) {
			call.Tool = name
		}
	}
	call.Tool = cmp.Or(call.Tool, "Bash")
	call.Class = p.ClassOf(call)
	if e.input == nil {
		key := "input"
		switch call.Class {
		case Shell:
			key = "command"
		case Read, Write, Delete:
			key = "file_path"
		case Fetch:
			key = "url"
		}
		e.input = map[string]any{cmp.Or(r.field, key): e.text}
	}
	call.Input = []byte(compact(e.input))
	return call
}
