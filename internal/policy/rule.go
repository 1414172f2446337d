package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/policy/builtin"
	"github.com/purser-project/purser/internal/policy/place"
)

// rule is a rule from a policy file. Every condition that is set must hold.
type rule struct {
	Rule
	file string

	toolNames []string       // a `tool` that is only names and bars
	tool      *regexp.Regexp // any other
	class     Class
	field     string
	pattern   *regexp.Regexp
	when      *vm.Program
	command   string
	arguments string
	project   string
	cwd       string
	liftsIDs  []string
	examples  []example
}

// facts is what a `when` expression can see.
type facts struct {
	Tool    string         `expr:"tool"`
	Class   string         `expr:"class"`
	Input   map[string]any `expr:"input"`
	Command string         `expr:"command"`
	Program string         `expr:"program"`
	Args    []string       `expr:"args"`
	Path    string         `expr:"path"`
	URL     string         `expr:"url"`
	Cwd     string         `expr:"cwd"`
	Project string         `expr:"project"`
	Home    string         `expr:"home"`
}

// covers checks the conditions that are about the call as a whole.
func (r *rule) covers(q *question) bool {
	switch {
	case r.toolNames != nil && !slices.Contains(r.toolNames, q.Tool),
		r.tool != nil && !r.tool.MatchString(q.Tool),
		r.class != "" && r.class != q.Class,
		r.command != "" && (len(q.subjects) != 1 || q.subjects[0] != r.command),
		r.arguments != "" && r.arguments != argumentsDigest(q.Input),
		r.cwd != "" && q.zones.Resolve(q.zones.Project, r.cwd) != q.dir:
		return false
	case r.project != "":
		// An allow rule does not follow a call that leaves the project.
		return q.zones.Resolve("/", r.project) == q.zones.Project &&
			(r.Verdict != Allow || r.cwd != "" || q.zones.InProject(q.dir))
	}
	return true
}

// argumentsDigest names a call's arguments, whatever their order and spacing.
func argumentsDigest(input []byte) string {
	value := jsontext.Value(slices.Clone(input))
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return digest(input)
	}
	return digest(value)
}

// onSteps reports whether the pattern is about the call's steps, as against
// some other field.
func (r *rule) onSteps(q *question) bool {
	if r.field == "" {
		return true
	}
	values := q.args.field(r.field)
	return len(values) > 0 && (q.Class == Shell && (r.field == "command" || r.field == "cmd" || r.field == "commands") ||
		q.Class != MCP && slices.Equal(values, q.subjects) ||
		q.Class == MCP && (slices.Equal(values, q.args.queries()) || slices.Equal(values, q.args.commands())))
}

func (r *rule) texts(q *question) []string {
	if r.field == "" {
		return q.subjects
	}
	return q.args.field(r.field)
}

// holds evaluates `when` for a step, which may be nil.
func (r *rule) holds(q *question, step *builtin.Step) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	f := facts{Tool: q.Tool, Class: string(q.Class), Input: q.args, Cwd: q.dir, Project: q.zones.Project, Home: q.zones.Home}
	if step != nil {
		f.Program, f.Args, f.Path, f.URL, f.Cwd = step.Program, step.Args, step.Path, step.URL, cmp.Or(step.Dir, q.dir)
		if step.Path == "" && step.URL == "" {
			f.Command = step.Text[step.Start:]
		}
	}
	result, err := expr.Run(r.when, f)
	return result == true, err
}

// objections applies a deny, ask or flag rule. It objects to each step that it
// matches, so that an allow rule can lift one step and leave another, and to
// the whole call if the raw text matches in some further place.
func (r *rule) objections(q *question) []objection {
	if !r.covers(q) {
		return nil
	}
	var found []objection
	object := func(step, seen *builtin.Step) bool {
		o := objection{id: r.ID, level: r.Verdict.level(), reason: r.Reason, safer: r.Safer, step: step, guarded: r.Verdict == Deny}
		ok, err := r.holds(q, seen)
		if err != nil {
			// A rule that cannot be worked out must neither vanish nor refuse for good.
			cause, _, _ := strings.Cut(err.Error(), "\n")
			o.level, o.reason = min(o.level, builtin.Ask), "the `when` of rule "+r.ID+" failed: "+cause
		}
		if ok || err != nil {
			found = append(found, o)
		}
		return ok || err != nil
	}
	unexplained := 1
	if r.pattern != nil {
		unexplained = 0
		for _, text := range r.texts(q) {
			unexplained += len(r.pattern.FindAllStringIndex(text, len(q.steps)+1))
		}
	}
	if r.onSteps(q) {
		for i := range q.steps {
			if step := &q.steps[i]; r.pattern == nil || r.pattern.MatchString(step.Text) || r.pattern.MatchString(step.Text[step.Start:]) {
				object(step, step)
				unexplained--
			}
		}
	}
	if unexplained > 0 && len(q.steps) == 0 {
		object(nil, nil)
	}
	for i := 0; unexplained > 0 && i < len(q.steps) && !object(nil, &q.steps[i]); {
		i++
	}
	return found
}

// lifts reports whether an allow rule removes one objection.
func (r *rule) lifts(q *question, o objection) bool {
	named := slices.Contains(r.liftsIDs, o.id)
	if !named && (o.guarded || len(r.liftsIDs) > 0) || !r.covers(q) {
		return false
	}
	if ok, err := r.holds(q, o.step); !ok || err != nil {
		return false
	}
	if r.pattern == nil {
		return named || o.level < builtin.Deny || r.command != "" || r.arguments != ""
	}
	if r.spellsOut(q) {
		return true
	}
	if o.step == nil || o.step.Text == "" || !r.onSteps(q) {
		if q.Class == Shell && r.onSteps(q) {
			return false // only a step can be vouched for
		}
		texts := r.texts(q)
		return (named || o.level < builtin.Deny) && len(texts) > 0 &&
			!slices.ContainsFunc(texts, func(text string) bool { return !r.pattern.MatchString(text) })
	}
	if o.step.Path != "" {
		return (named || o.level < builtin.Deny) && r.pattern.MatchString(o.step.Path)
	}
	return r.vouchesFor(o, 0, named) || o.step.Start > 0 && r.vouchesFor(o, o.step.Start, named)
}

// spellsOut reports whether the pattern is plain text, and the whole call.
func (r *rule) spellsOut(q *question) bool {
	if len(q.subjects) != 1 || !r.onSteps(q) {
		return false
	}
	bare, err := regexp.Compile(strings.TrimSuffix(strings.TrimPrefix(r.pattern.String(), "^"), "$"))
	if err != nil {
		return false
	}
	text, whole := bare.LiteralPrefix()
	return whole && text == q.subjects[0]
}

// vouchesFor matches the pattern at one offset of a step's text. The match
// must reach what the objection is about: the program behind any wrapper, the
// file that is at stake, or for a deny the very end.
func (r *rule) vouchesFor(o objection, from int, named bool) bool {
	text := o.step.Text
	match := r.pattern.FindStringIndex(text[from:])
	if match == nil || match[0] != 0 {
		return false
	}
	end := from + match[1]
	switch {
	case end <= o.step.Start, place.Climbs(o.operand) && !strings.Contains(r.pattern.String(), `\.\.`):
		return false
	case o.level == builtin.Deny && !named:
		return end == len(text)
	case o.operand != "" && !named:
		return end == len(text) || end > strings.LastIndex(text, o.operand) && strings.Contains(text, o.operand)
	}
	return true
}
