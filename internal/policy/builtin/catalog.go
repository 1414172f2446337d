package builtin

// Level is how strongly a rule objects.
type Level int

// The levels, mildest first.
const (
	Off Level = iota
	Flag
	Ask
	Deny
)

// Rule is one kind of effect that the gate knows.
type Rule struct {
	ID string
	// Default is the level in the default rule set. Strict, if higher, is the
	// level in the strict one.
	Default, Strict Level
	// Vital rules keep the gate working. They hold in every rule set, and an
	// allow rule must name them to lift them.
	Vital         bool
	Reason, Safer string
}

// Malformed is the rule against a call that cannot be read at all.
var Malformed = &Rule{ID: "call.malformed", Default: Deny, Vital: true, Reason: "the call cannot be read"}

// Rules lists the built-in rules, strictest first.
func Rules() []*Rule { return []*Rule{Malformed} }
