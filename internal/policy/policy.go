// Package policy decides whether a tool call may run.
//
// A verdict is a pure function of the policy's text, the raw call and its
// place. Nothing here reads a clock, the disk or the environment, so the same
// question always gets the same answer.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/policy/builtin"
	"github.com/purser-project/purser/internal/policy/place"
)

// Verdict is what the gate does with a call.
type Verdict string

// The verdicts, mildest first.
const (
	Allow Verdict = "allow" // runs unremarked
	Flag  Verdict = "flag"  // runs, and is marked in the record
	Ask   Verdict = "ask"   // waits for a person
	Deny  Verdict = "deny"  // never runs
)

// Stops reports whether the verdict keeps a call from running by itself.
func (v Verdict) Stops() bool { return v == Ask || v == Deny }

func (v Verdict) level() builtin.Level {
	switch v {
	case Flag:
		return builtin.Flag
	case Ask:
		return builtin.Ask
	case Deny:
		return builtin.Deny
	}
	return builtin.Off
}

func verdictOf(level builtin.Level) Verdict {
	return [...]Verdict{Allow, Flag, Ask, Deny}[level]
}

// Place is where a call is made.
type Place = place.Place

// Decision is a verdict with its grounds.
type Decision struct {
	Verdict Verdict
	// Rules holds the id of each rule that applies, strictest first. The
	// allow rules that lifted something come last.
	Rules []string
	// Reason and Safer come from the strictest rule. Reason may quote the
	// call, so it needs the same redaction.
	Reason, Safer string
}

// File is the text of a policy file. Name is only for errors.
type File struct {
	Name string
	Text []byte
}

// Policy is a built-in rule set with the user's and the project's changes.
// It is safe for concurrent use.
type Policy struct {
	base        string
	observe     bool
	failClosed  bool
	othersOnly  bool
	approvalTTL time.Duration
	notify      string
	tools       map[string]Class
	rules       []*rule // deny, ask and flag
	allows      []*rule
	text        string
}

// The values of `extends`.
const (
	baseDefault = "default"
	baseStrict  = "strict"
	baseNone    = "none"
)

// Load reads the user's policy and the project's. Either may be nil: with
// neither, the result is the built-in default.
func Load(user, project *File) (*Policy, error) {
	p := &Policy{base: baseDefault, approvalTTL: time.Hour}
	var text strings.Builder
	for _, source := range []struct {
		origin string
		file   *File
	}{{OriginUser, user}, {OriginProject, project}} {
		if source.file == nil {
			continue
		}
		if err := p.read(source.file, source.origin); err != nil {
			return nil, err
		}
		// The length keeps one file from posing as two.
		fmt.Fprintf(&text, "--- # %s policy, %d bytes\n%s\n", source.origin, len(source.file.Text), source.file.Text)
	}
	p.text = "# built-in rules: " + p.base + ", edition " + builtin.Edition + "\n" + text.String()
	return p, nil
}

// Text is what gets sealed when the policy is first used: the edition of the
// built-in rules, then the user's file and the project's.
func (p *Policy) Text() string { return p.text }

// Digest names Text, as "sha256:" and 64 hex digits.
func (p *Policy) Digest() string { return digest([]byte(p.text)) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Base is the built-in rule set that the policy extends.
func (p *Policy) Base() string { return p.base }

// Observe reports whether verdicts are only sealed, and block nothing.
func (p *Policy) Observe() bool { return p.observe }

// FailClosed reports whether a call is refused when its verdict cannot be sealed.
func (p *Policy) FailClosed() bool { return p.failClosed }

// ApprovalTTL is how long an approval stays good.
func (p *Policy) ApprovalTTL() time.Duration { return p.approvalTTL }

// OthersOnly reports whether a server bars people from answering their own holds.
func (p *Policy) OthersOnly() bool { return p.othersOnly }

// Notify is the user's shell command to run on each hold, or "".
func (p *Policy) Notify() string { return p.notify }

// Where a rule comes from.
const (
	OriginBuiltIn = "built-in"
	OriginUser    = "user"
	OriginProject = "project"
)

// Rule describes one rule, for people.
type Rule struct {
	ID      string  `json:"id"`
	Verdict Verdict `json:"verdict"`
	Origin  string  `json:"origin"`
	Reason  string  `json:"reason"`
	Safer   string  `json:"safer,omitempty"`
	// Match sums up the conditions of a rule from a file.
	Match string `json:"match,omitempty"`
}

// Rules lists the rules in force: built-in, then from files, allow rules last.
func (p *Policy) Rules() []Rule {
	var all []Rule
	for _, r := range builtin.Rules() {
		if level := p.levelOf(r); level != builtin.Off {
			all = append(all, Rule{ID: r.ID, Verdict: verdictOf(level), Origin: OriginBuiltIn, Reason: r.Reason, Safer: r.Safer})
		}
	}
	for _, list := range [][]*rule{p.rules, p.allows} {
		for _, r := range list {
			all = append(all, r.Rule)
		}
	}
	return all
}

func (p *Policy) levelOf(r *builtin.Rule) builtin.Level {
	switch {
	case p.base == baseStrict:
		return max(r.Default, r.Strict)
	case p.base == baseNone && !r.Vital:
		return builtin.Off
	}
	return r.Default
}
