// Package compat holds purser to what it has promised: its public names, and its stored formats.
package compat

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "rewrite "+surfaceFile+" from today's source")

const surfaceFile = "testdata/surface.txt"

// A surface is a set of lines. Most are promises, which may be added and never withdrawn.
// One of the form "OWNER needs THING" is a demand on the user, which may be dropped, and
// may be added only together with its owner.
type surface map[string]bool

const needs = " needs "

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

func (s surface) lines() []string { return slices.Sorted(maps.Keys(s)) }

func parseSurface(text string) surface {
	s := surface{}
	for line := range strings.Lines(text) {
		s[strings.TrimSpace(line)] = true
	}
	return s
}

// compare returns the changes that break a user of old, and counts the other additions.
func compare(old, now surface) (breaks []string, added int) {
	for _, line := range old.lines() {
		if !now[line] && !strings.Contains(line, needs) {
			breaks = append(breaks, "removed or changed: "+line)
		}
	}
	for _, line := range now.lines() {
		if owner, _, demand := strings.Cut(line, needs); !old[line] && demand && old[owner] {
			breaks = append(breaks, "newly required: "+line)
		} else if !old[line] {
			added++
		}
	}
	return breaks, added
}

func TestThePublicSurfaceIsKept(t *testing.T) {
	t.Parallel()
	now := surface{}
	now.addGo(t, "capsule", "action", "harness", "harness/conformance", "tracer")
	now.addOpenAPI(t, servedOpenAPI(t))
	now.addCommand(t)
	now.addPython(t, "../../sdk/python/src", "purser", "purser.harness", "purser.adapters.langchain")
	if *record {
		must(t, os.WriteFile(surfaceFile, []byte(strings.Join(now.lines(), "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile(surfaceFile)
	must(t, err)
	old := parseSurface(string(text))
	for _, part := range []string{"go ", "http ", "schema ", "cli ", "py "} {
		if !slices.ContainsFunc(old.lines(), func(line string) bool { return strings.HasPrefix(line, part) }) {
			t.Errorf("%s has no line that begins with %q", surfaceFile, part)
		}
	}
	breaks, added := compare(old, now)
	if len(breaks) > 0 {
		t.Errorf("these changes break users:\n  %s\nKeep the old form beside the new. "+
			"`go test ./test/compat -record` records additions, and a break that is meant.", strings.Join(breaks, "\n  "))
	} else if added > 0 {
		t.Logf("%d additions are not guarded yet: `go test ./test/compat -record` records them", added)
	}
}

// An edit replaces a text in a sample, and must break what it names, or with "" nothing.
type edit struct{ from, to, breaks string }

func tryEdits(t *testing.T, describe func(source string) surface, source string, edits []edit) {
	t.Helper()
	old := describe(source)
	for _, e := range edits {
		if !strings.Contains(source, e.from) {
			t.Fatalf("the sample has no %q", e.from)
		}
		breaks, _ := compare(old, describe(strings.Replace(source, e.from, e.to, 1)))
		if got := strings.Join(breaks, "\n"); (got == "") != (e.breaks == "") || !strings.Contains(got, e.breaks) {
			t.Errorf("%q to %q: want a break of %q, got %q", e.from, e.to, e.breaks, got)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
