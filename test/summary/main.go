// Summary reads the events of `go test -json` and prints a line for each package,
// the output of what failed, what was skipped and why, and the totals. An event
// with no package is one of scripts/test's own checks. Other lines pass through.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/purser-project/purser/"

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

type test struct{ pkg, name string }

// A trace is what is known of a test or a package that has not ended.
type trace struct {
	output           []string
	parent, subFails bool
}

type summary struct {
	w       io.Writer
	running map[test]*trace
	passed  int
	failed  []string
	skipped map[string][]string // by reason
}

func main() {
	if !run(os.Stdin, os.Stdout) {
		os.Exit(1)
	}
}

// run reports whether something passed and nothing failed.
func run(r io.Reader, w io.Writer) bool {
	s := summary{w: w, running: map[test]*trace{}, skipped: map[string][]string{}}
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil && e.Action != "" {
			s.add(e)
		} else {
			fmt.Fprintf(w, "%s", line)
		}
		if err != nil {
			break
		}
	}
	s.close()
	return s.passed > 0 && len(s.failed) == 0
}

func (s *summary) add(e event) {
	t := test{strings.TrimPrefix(e.Package, module), e.Test}
	switch {
	case e.Action == "build-output":
		fmt.Fprint(s.w, e.Output)
	case e.Action == "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			s.trace(t).output = append(s.trace(t).output, e.Output)
		}
	case e.Action == "run":
		s.trace(t)
	case e.Action != "pass" && e.Action != "fail" && e.Action != "skip":
	case e.Package == "":
		s.endCheck(e)
	case e.Test == "":
		s.endPackage(t, e)
	default:
		s.endTest(t, e.Action)
	}
}

func (s *summary) trace(t test) *trace {
	if s.running[t] == nil {
		s.running[t] = &trace{}
	}
	return s.running[t]
}

func (s *summary) count(action, name, reason string) {
	switch action {
	case "pass":
		s.passed++
	case "fail":
		s.failed = append(s.failed, name)
	case "skip":
		if !slices.Contains(s.skipped[reason], name) {
			s.skipped[reason] = append(s.skipped[reason], name)
		}
	}
}

func (s *summary) line(action, name, note string) {
	label := map[string]string{"pass": "ok", "fail": "FAIL", "skip": "skip"}[action]
	fmt.Fprintf(s.w, "%-4s  %-36s %s\n", label, name, note)
}

func (s *summary) endCheck(e event) {
	s.line(e.Action, e.Test, e.Output)
	s.count(e.Action, e.Test, e.Output)
}

// endTest counts a test with subtests only if it failed by itself.
func (s *summary) endTest(t test, action string) {
	tr := s.trace(t)
	delete(s.running, t)
	for name := t.name; name != ""; {
		name = name[:max(0, strings.LastIndexByte(name, '/'))]
		if above := s.running[test{t.pkg, name}]; above != nil || name == "" {
			above = s.trace(test{t.pkg, name})
			above.parent, above.subFails = true, above.subFails || action == "fail"
		}
	}
	if action == "fail" {
		fmt.Fprint(s.w, strings.Join(tr.output, ""))
	}
	if !tr.parent || action == "fail" && !tr.subFails {
		s.count(action, t.pkg+" "+t.name, reason(action, tr.output))
	}
}

func (s *summary) endPackage(pkg test, e event) {
	// A crash or a timeout leaves tests without an end. Subtests go first.
	open := slices.SortedFunc(maps.Keys(s.running), func(a, b test) int { return strings.Compare(b.name, a.name) })
	for _, t := range open {
		if t.pkg == pkg.pkg && t.name != "" {
			s.endTest(t, e.Action)
		}
	}
	tr := s.trace(pkg)
	delete(s.running, pkg)
	if e.Action == "fail" && !tr.subFails {
		fmt.Fprint(s.w, strings.Join(tr.output, ""))
		s.count("fail", pkg.pkg, "")
	}
	if e.Action != "skip" { // it has no tests
		s.line(e.Action, pkg.pkg, fmt.Sprintf("%.1fs", e.Elapsed))
	}
}

// reason returns the last thing that a skipped test logged.
func reason(action string, output []string) string {
	if action != "skip" {
		return ""
	}
	logged := regexp.MustCompile(`^\s+\S+\.go:\d+: (.+)`)
	for _, line := range slices.Backward(output) {
		if m := logged.FindStringSubmatch(line); m != nil {
			return m[1]
		}
	}
	return "no reason given"
}

func (s *summary) close() {
	skipped := 0
	for _, why := range slices.Sorted(maps.Keys(s.skipped)) {
		names := s.skipped[why]
		skipped += len(names)
		fmt.Fprintf(s.w, "\nSkipped: %s\n    %s\n", why, strings.Join(names, "\n    "))
	}
	if len(s.failed) > 0 {
		fmt.Fprintf(s.w, "\nFailed:\n    %s\n", strings.Join(s.failed, "\n    "))
	}
	fmt.Fprintf(s.w, "\n%d passed, %d failed, %d skipped\n", s.passed, len(s.failed), skipped)
}
