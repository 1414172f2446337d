// Package builtin holds the rules that come with purser.
package builtin

import "github.com/purser-project/purser/internal/policy/place"

// Step is one thing that a call does.
type Step struct {
	Text, Program, Dir, Path, URL string
	Start                         int
	Args                          []string
	Findings                      []Finding
}

// Finding is a rule that applies to a step.
type Finding struct {
	Rule                   *Rule
	Detail, Safer, Operand string
}

// Access is what is done to a file.
type Access int

// The kinds of access.
const (
	Reads Access = iota
	Writes
	Deletes
)

// Judge breaks one call into steps.
type Judge struct{ steps []Step }

func NewJudge(*place.Map, string) *Judge { return &Judge{} }
func (j *Judge) Steps() []Step           { return j.steps }
func (j *Judge) Shell([]string, bool)    {}
func (j *Judge) File(Access, string)     {}
func (j *Judge) Fetch([]string)          {}
func (j *Judge) SQL(string)              {}
func (j *Judge) MCP(string, []string)    {}
