package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// AllowAlways adds to the user's policy a rule that lets this call through
// from now on: this tool, exactly this command or these arguments, in this
// project, and only past the rules that d names. The rest of the text stays
// as it is. If the rule is already there, the text comes back unchanged.
func AllowAlways(userText []byte, call Call, at Place, d Decision) (newText []byte, ruleID string, err error) {
	file := &File{Name: "policy.yaml", Text: userText}
	p, err := Load(file, nil)
	if err != nil {
		return nil, "", err
	}
	if d.Verdict != Ask {
		return nil, "", fmt.Errorf("only a held call can be allowed from now on, and this one's verdict is %s", d.Verdict)
	}
	call.Class = p.ClassOf(call)
	q, err := newQuestion(call, at)
	if err != nil {
		return nil, "", err
	}
	lines := p.narrowRule(q, d)
	ruleID = "always-" + digest([]byte(strings.Join(lines, "\n")))[len("sha256:"):][:8]
	isNew := func(r *rule) bool { return r.ID == ruleID }
	if slices.ContainsFunc(p.allows, isNew) {
		return userText, ruleID, nil
	}
	if file.Text, err = addAllowRule(file, append([]string{"id: " + ruleID}, lines...)); err != nil {
		return nil, "", err
	}
	if after, err := Load(file, nil); err != nil || !slices.ContainsFunc(after.allows, isNew) {
		return nil, "", errors.New("cannot add a rule to policy.yaml as it is laid out; write `allow` as a plain list")
	}
	return file.Text, ruleID, nil
}

// narrowRule returns the rule's keys and values. Go's quoting is also YAML's.
func (p *Policy) narrowRule(q *question, d Decision) []string {
	lines := []string{"tool: " + strconv.Quote(regexp.QuoteMeta(q.Tool))}
	if commands := q.args.commands(); q.Class == Shell && len(commands) == 1 {
		lines = append(lines, "command: "+strconv.Quote(commands[0]))
	} else {
		lines = append(lines, "arguments: "+argumentsDigest(q.Input))
	}
	if q.zones.Project != "" {
		lines = append(lines, "project: "+strconv.Quote(cmp.Or(q.at.Project, q.at.Dir)))
	}
	if !q.zones.InProject(q.dir) {
		lines = append(lines, "cwd: "+strconv.Quote(q.dir))
	}
	var held []string
	for _, id := range d.Rules {
		if !slices.ContainsFunc(p.Rules(), func(r Rule) bool { return r.ID == id && !r.Verdict.Stops() }) {
			held = append(held, strconv.Quote(id))
		}
	}
	return append(lines, "lifts: ["+strings.Join(held, ", ")+"]", "reason: approved with --always")
}

// addAllowRule splices the rule in at the head of the allow list.
func addAllowRule(file *File, rule []string) ([]byte, error) {
	top, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	text, marked := strings.CutPrefix(string(file.Text), byteOrderMark)
	eol := "\n"
	if strings.Contains(text, "\r\n") {
		eol = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += eol
	}
	item := func(indent int) string {
		pad := strings.Repeat(" ", indent)
		return pad + "- " + strings.Join(rule, eol+pad+"  ") + eol
	}
	lines := slices.Collect(strings.Lines(text))
	key, list := findKey(top, "allow")
	switch {
	case top != nil && top.Style&yaml.FlowStyle != 0, list != nil && list.Style&yaml.FlowStyle != 0 && len(list.Content) > 0:
		return rewriteWithRule(top, item(0))
	case key == nil:
		lines = append(lines, "allow:"+eol, item(2))
	case len(list.Content) == 0:
		comment := cmp.Or(key.LineComment, list.LineComment)
		lines[key.Line-1] = strings.TrimSpace("allow: "+comment) + eol + item(2)
	default:
		lines = slices.Insert(lines, key.Line, item(list.Column-1))
	}
	if marked {
		lines = slices.Insert(lines, 0, byteOrderMark)
	}
	return []byte(strings.Join(lines, "")), nil
}

// rewriteWithRule is for text in braces or brackets, which has no line to
// splice at. Comments survive; spacing may not.
func rewriteWithRule(top *yaml.Node, item string) ([]byte, error) {
	var added yaml.Node
	if err := yaml.Unmarshal([]byte("allow:\n"+item), &added); err != nil {
		return nil, fmt.Errorf("writing the new rule: %w", err)
	}
	entry := added.Content[0].Content
	if _, list := findKey(top, "allow"); list == nil {
		top.Content = append(top.Content, entry...)
	} else {
		list.Kind, list.Tag, list.Content = yaml.SequenceNode, "!!seq", append(list.Content, entry[1].Content...)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(top), encoder.Close()); err != nil {
		return nil, fmt.Errorf("writing the policy: %w", err)
	}
	return out.Bytes(), nil
}

func findKey(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}
