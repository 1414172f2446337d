package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"go.yaml.in/yaml/v3"

	"github.com/purser-project/purser/internal/policy/builtin"
)

func (r *reader) readRules(verdict Verdict, list *yaml.Node) {
	r.items(list, string(verdict), func(node *yaml.Node) {
		next := &rule{Rule: Rule{Verdict: verdict, Origin: r.origin}, file: r.name}
		var conditions []string
		r.entries(node, "a rule", func(key, value *yaml.Node) {
			if r.readCondition(next, key.Value, value) {
				conditions = append(conditions, key.Value+": "+value.Value)
			} else {
				r.readDetail(next, key, value)
			}
		})
		next.Match = strings.Join(conditions, ", ")
		// A project's ids may repeat the user's: a clash must not let a
		// repository break the gate.
		same := func(other *rule) bool { return other.ID == next.ID && other.Origin == next.Origin }
		switch {
		case next.ID == "":
			r.failf(node, "this rule needs an `id`")
		case slices.ContainsFunc(r.rules, same), slices.ContainsFunc(r.allows, same),
			isBuiltIn(next.ID):
			r.failf(node, "the id %q is taken by another rule", next.ID)
		case next.field != "" && next.pattern == nil:
			r.failf(node, "rule %s has a `field` but no `pattern`", next.ID)
		case len(conditions) == 0 && len(next.liftsIDs) == 0:
			r.failf(node, "rule %s needs a `pattern`, a `when` or a `tool`", next.ID)
		}
		if next.Reason == "" {
			next.Reason = "matches rule " + next.ID
		}
		if verdict == Allow {
			r.allows = append(r.allows, next)
		} else {
			r.rules = append(r.rules, next)
		}
	})
}

func isBuiltIn(id string) bool {
	return slices.ContainsFunc(builtin.Rules(), func(b *builtin.Rule) bool { return b.ID == id })
}

// readCondition reads a key that narrows what a rule matches, if this is one.
func (r *reader) readCondition(into *rule, key string, value *yaml.Node) bool {
	switch key {
	case "tool":
		if text := r.scalar(value); strings.ContainsAny(text, `\.+*?()[]{}^$`) {
			r.compile(value, text)
			into.tool = r.compile(value, "^(?:"+text+")$")
		} else {
			into.toolNames = strings.Split(text, "|")
		}
	case "class":
		into.class = r.class(value)
	case "field":
		into.field = r.scalar(value)
	case "pattern":
		into.pattern = r.compile(value, r.scalar(value))
	case "when":
		var err error
		// With no clock, an expression always gives the same answer.
		into.when, err = expr.Compile(r.scalar(value), expr.Env(facts{}), expr.AsBool(), expr.DisableBuiltin("now"))
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.failf(value, "bad `when`: %s", cause)
		}
	case "command":
		into.command = r.scalar(value)
	case "arguments":
		into.arguments = r.scalar(value)
	case "project":
		into.project = r.scalar(value)
	case "cwd":
		into.cwd = r.scalar(value)
	default:
		return false
	}
	if r.scalar(value) == "" {
		r.failf(value, "`%s` is empty", key)
	}
	return true
}

func (r *reader) readDetail(into *rule, key, value *yaml.Node) {
	switch key.Value {
	case "id":
		into.ID = r.scalar(value)
	case "reason":
		into.Reason = r.scalar(value)
	case "safer":
		into.Safer = r.scalar(value)
	case "rationale", "label":
	case "lifts":
		if into.Verdict != Allow {
			r.failf(key, "only an allow rule has `lifts`")
		}
		r.items(value, "lifts", func(id *yaml.Node) {
			// Other ids may belong to a project's rules, which are not always loaded.
			family, _, _ := strings.Cut(r.scalar(id), ".")
			inFamily := func(b *builtin.Rule) bool { return strings.HasPrefix(b.ID, family+".") }
			if isBuiltIn(id.Value) || family == id.Value || !slices.ContainsFunc(builtin.Rules(), inFamily) {
				into.liftsIDs = append(into.liftsIDs, id.Value)
			} else {
				r.failf(id, "no rule has the id %q; `purser policy show` lists them", id.Value)
			}
		})
	case "examples":
		r.readExamples(into, value)
	default:
		r.failf(key, "unknown key %q; a rule has id, tool, class, field, pattern, when, command, arguments, project, cwd, lifts, reason, safer and examples", key.Value)
	}
}

func (r *reader) compile(at *yaml.Node, pattern string) *regexp.Regexp {
	if strings.ContainsAny(pattern, "\u00a0\u202f") { // as pasted from a page; the rule would never match
		r.failf(at, `bad pattern: it has a no-break space; type a plain one, or \x{A0} if you mean it`)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "error parsing regexp: ")
		if strings.Contains(cause, "(?=") || strings.Contains(cause, "(?!") || strings.Contains(cause, "(?<") {
			cause += "; there is no lookahead or lookbehind, so put that condition in `when`"
		}
		r.failf(at, "bad pattern: %s", cause)
	}
	return compiled
}
