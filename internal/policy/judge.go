package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/builtin"
	"github.com/purser-project/purser/internal/policy/place"
)

// question is a call, read and broken into steps.
type question struct {
	Call
	args     arguments
	at       Place
	zones    *place.Map
	dir      string // the call's own working folder, resolved
	subjects []string
	steps    []builtin.Step
}

// objection is one rule applying to one step, or to the whole call if step is nil.
type objection struct {
	id            string
	level         builtin.Level
	reason, safer string
	step          *builtin.Step
	operand       string
	// guarded objections are lifted only by an allow rule that names them.
	guarded bool
}

// ClassOf returns the class under which the policy judges a call.
func (p *Policy) ClassOf(call Call) Class {
	return cmp.Or(p.tools[call.Tool], call.Class, classByName(call.Tool))
}

// Judge returns the verdict on a call made at a place.
func (p *Policy) Judge(call Call, at Place) (d Decision) {
	// Agents run a call whose hook has crashed, so a fault must end in a verdict.
	defer func() {
		if fault := recover(); fault != nil {
			d = Malformed(fmt.Sprint(faultPrefix, fault))
		}
	}()
	call.Class = p.ClassOf(call)
	q, err := newQuestion(call, at)
	if err != nil {
		return Malformed(err.Error())
	}
	q.breakDown()
	var standing []objection
	var lifters []*rule
	for _, o := range p.objections(q) {
		if i := slices.IndexFunc(p.allows, func(r *rule) bool { return r.lifts(q, o) }); i >= 0 {
			lifters = append(lifters, p.allows[i])
		} else {
			standing = append(standing, o)
		}
	}
	return decide(standing, lifters)
}

const faultPrefix = "a fault in purser: "

// Malformed is the decision on a call that cannot be read.
func Malformed(cause string) Decision {
	r := builtin.Malformed()
	return Decision{Verdict: Deny, Rules: []string{r.ID}, Reason: r.Reason + ": " + cause}
}

func newQuestion(call Call, at Place) (*question, error) {
	args, err := parseArguments(call.Input)
	if err != nil {
		return nil, err
	}
	q := &question{Call: call, args: args, at: at, zones: place.NewMap(at)}
	q.dir = q.zones.Dir
	if dir := args.workdir(); dir != "" && (call.Class == Shell || call.Class == Patch) {
		q.dir = q.zones.Resolve(q.dir, dir)
	}
	return q, nil
}

func (p *Policy) objections(q *question) []objection {
	var all []objection
	for i := range q.steps {
		for _, f := range q.steps[i].Findings {
			level := p.levelOf(f.Rule)
			if level == builtin.Off {
				continue
			}
			reason := f.Rule.Reason
			if f.Detail != "" {
				reason += ": " + f.Detail
			}
			all = append(all, objection{
				id: f.Rule.ID, level: level, reason: reason, safer: f.Rule.Safer,
				step: &q.steps[i], operand: f.Operand, guarded: f.Rule.Vital,
			})
		}
	}
	if len(p.rules)+len(p.allows) > 0 {
		q.subjects = q.args.subjects(q.Class)
	}
	// A rule from a file goes first: its reason is the user's own.
	var own []objection
	for _, r := range p.rules {
		own = append(own, r.objections(q)...)
	}
	return append(own, all...)
}

func decide(standing []objection, lifters []*rule) Decision {
	d := Decision{Verdict: Allow}
	note := func(id string) {
		if !slices.Contains(d.Rules, id) {
			d.Rules = append(d.Rules, id)
		}
	}
	slices.SortStableFunc(standing, func(a, b objection) int { return cmp.Compare(b.level, a.level) })
	for _, o := range standing {
		note(o.id)
	}
	for _, r := range lifters {
		note(r.ID)
	}
	if len(standing) > 0 {
		d.Verdict, d.Reason, d.Safer = verdictOf(standing[0].level), standing[0].reason, standing[0].safer
	} else if len(lifters) > 0 {
		d.Reason = lifters[0].Reason
	}
	return d
}

// breakDown has the built-in rules read the call.
func (q *question) breakDown() {
	j := builtin.NewJudge(q.zones, q.dir)
	if q.Class == MCP {
		q.breakDownMCP(j)
	} else {
		q.breakDownAs(j, q.Class, q.args)
	}
	q.steps = j.Steps()
}

func (q *question) breakDownAs(j *builtin.Judge, class Class, args arguments) {
	switch class {
	case Shell:
		name := strings.ToLower(q.Tool)
		j.Shell(args.commands(), name == "powershell" || name == "pwsh" || name == "cmd")
	case Read, Write, Delete:
		access := builtin.Reads
		if class == Delete {
			access = builtin.Deletes
		} else if class == Write && args["command"] != "view" {
			access = builtin.Writes
		}
		for _, path := range args.paths() {
			j.File(access, path)
		}
	case Patch:
		for _, c := range changesIn(args.patches()) {
			if c.deletes {
				j.File(builtin.Deletes, c.path)
			} else {
				j.File(builtin.Writes, c.path)
			}
		}
	case Fetch:
		j.Fetch(args.urls())
	case SQL:
		for _, query := range append(args.queries(), args.texts("input")...) {
			j.SQL(query)
		}
	}
}

// breakDownMCP judges an MCP call by the verb in its name and then, where the
// server's tool is a shell, a file tool or a database, as one of those.
func (q *question) breakDownMCP(j *builtin.Judge) {
	name, args := q.Tool, q.args
	if inner, ok := args["tool_name"].(string); ok && name == "use_mcp_tool" {
		name = inner
		args, _ = parseArguments([]byte(strings.Join(args.field("arguments"), "")))
	}
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+2:]
	}
	name = name[strings.LastIndexByte(name, ':')+1:]
	j.MCP(name, slices.DeleteFunc(args.texts("action", "method", "operation", "verb", "subcommand", "command"), func(text string) bool {
		return strings.Contains(text, " ") && slices.Contains(args.texts("command"), text) // a whole command line, judged below
	}))
	class := classByName(name)
	// With single underscores, nothing tells where the server's name ends.
	for rest, more := name, class == MCP; more && (class == "" || class == MCP); {
		_, rest, more = strings.Cut(rest, "_")
		class = classByName(rest)
	}
	switch lower := strings.ToLower(name); {
	case class == Write && args["repo"] != nil: // a file in a hosted repository
	case class != "":
		q.breakDownAs(j, class, args)
	case args["sql"] != nil || strings.Contains(lower, "sql") || strings.Contains(lower, "query") ||
		strings.Contains(lower, "execute") || strings.Contains(lower, "migration"):
		q.breakDownAs(j, SQL, args)
		fallthrough
	default:
		if args["command"] != nil || args["cmd"] != nil || args["cli_command"] != nil {
			q.breakDownAs(j, Shell, args)
		}
	}
}
