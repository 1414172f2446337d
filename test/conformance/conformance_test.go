package conformance

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/testenv"
)

func TestAdapters(t *testing.T) {
	t.Parallel()
	for _, a := range all.Adapters() {
		t.Run(a.Info().Name, func(t *testing.T) {
			t.Parallel()
			conform(t, a, testenv.Binary(t))
		})
	}
}

// A trial is one check of one adapter, in a home of its own.
type trial struct {
	home
	sample
	adapter agent.Adapter
	name    string
}

func conform(t *testing.T, a agent.Adapter, binary string) {
	s, err := loadSample(t, a)
	must(t, err)
	_, hooks := a.(agent.Hooker)
	_, gates := a.(agent.Gater)
	for _, check := range []struct {
		name    string
		applies bool
		run     func(trial)
	}{
		{"the chain verifies until a byte changes", true, trial.verifies},
		{"a repeat adds nothing", true, trial.repeats},
		{"a cut file gives the same totals", true, trial.survivesCuts},
		{"only it recognises its files", true, trial.ownsItsFiles},
		{"the hook records", hooks, trial.recordsByHook},
		{"uninstall restores the settings", hooks, trial.restores},
		{"garbage exits 0", hooks, trial.takesGarbage},
		{"a denied call is refused", gates, trial.refuses},
	} {
		if check.applies {
			t.Run(check.name, func(t *testing.T) { check.run(trial{newHome(t, binary), s, a, a.Info().Name}) })
		}
	}
}

func (c trial) verifies() {
	c.writeAll(c.files(c.t))
	c.purser("record")
	c.holds(c.name, c.Totals)

	execute(c.t, c.path(".purser/ledger.db"), `UPDATE capsules SET canonical = replace(canonical, '"kind":"call"', '"kind":"cell"')
		WHERE leaf = (SELECT min(leaf) FROM capsules WHERE canonical LIKE '%"kind":"call"%')`)
	var report struct{ Problems []struct{ Agent string } }
	must(c.t, json.Unmarshal([]byte(c.run(1, "", "verify", "--json")), &report))
	if len(report.Problems) == 0 || report.Problems[0].Agent != c.name {
		c.t.Errorf("verify does not name the chain: %+v", report)
	}
}

func (c trial) unchanged(before []session, after string) {
	c.t.Helper()
	if now := c.sessions(); len(before) == 0 || !slices.Equal(before, now) {
		c.t.Errorf("after %s the sessions are\n     %+v\nwere %+v", after, now, before)
	}
}

func (c trial) repeats() {
	files := c.files(c.t)
	c.writeAll(files)
	c.purser("record")
	before := c.sessions()
	c.purser("record")
	c.unchanged(before, "a second run")

	// A copy has no saved position, so only the keys keep it from counting twice.
	for name, content := range files {
		c.write("backup/"+name, content)
	}
	c.purser("record", c.path("backup"))
	c.unchanged(before, "a copy")

	for name, content := range files {
		c.write(name, content[:len(content)/2])
	}
	c.purser("record")
	c.unchanged(before, "the files were cut short")
}

func (c trial) survivesCuts() {
	const stages = 6
	files, random := c.files(c.t), rand.New(rand.NewPCG(1, 1))
	for stage := range stages {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			size := len(files[name])
			c.write(name, files[name][:(stage*size+random.IntN(size+1))/stages])
		}
		c.purser("record")
	}
	c.writeAll(files)
	c.purser("record")
	c.holds(c.name, c.Totals)
}

func (c trial) ownsItsFiles() {
	files, own := c.files(c.t), 0
	c.writeAll(files)
	for name := range files {
		if c.adapter.Recognises(c.path(name)) {
			own++
		}
		for _, other := range all.Adapters() {
			if other.Info().Name != c.name && other.Recognises(c.path(name)) {
				c.t.Errorf("%s recognises %s", other.Info().Name, name)
			}
		}
	}
	if own == 0 {
		c.t.Error("it recognises none of its own files")
	}
	for name, text := range map[string]string{"notes.jsonl": `{"id":1,"type":"user"}`, "notes.json": `{"messages":[]}`, "notes.db": "text", "empty.jsonl": ""} {
		if c.write(name, []byte(text)); c.adapter.Recognises(c.path(name)) {
			c.t.Errorf("it recognises %s, which holds %q", name, text)
		}
	}
}

func (c trial) recordsByHook() {
	c.writeAll(c.files(c.t))
	for range 2 {
		if reply := c.run(0, c.payload(c.AfterTurn, ""), "hook", c.name); reply != "" {
			c.t.Errorf("the hook printed %q", reply)
		}
		c.holds(c.name, c.Totals)
	}
	if log, _ := os.ReadFile(c.path(".purser/purser.log")); len(log) > 0 {
		c.t.Errorf("the hook logged:\n%s", log)
	}
	before := c.sessions()
	c.purser("record")
	c.unchanged(before, "the hook and then `record`")
}

func (c trial) restores() {
	install := []string{"install", c.name}
	if _, gates := c.adapter.(agent.Gater); gates {
		install = append(install, "--gate")
	}
	for _, settings := range []map[string]string{nil, c.Settings} {
		for name, text := range settings {
			c.write(name, []byte(text))
		}
		before := c.snapshot()
		c.purser(install...)
		installed := c.snapshot()
		if maps.Equal(before, installed) {
			c.t.Fatal("install changed nothing")
		}
		c.purser("doctor")
		c.purser(install...)
		if diff := cmp.Diff(installed, c.snapshot()); diff != "" {
			c.t.Errorf("a second install changed the settings:\n%s", diff)
		}
		c.purser("uninstall", c.name)
		if diff := cmp.Diff(before, c.snapshot()); diff != "" {
			c.t.Errorf("uninstall did not restore the settings:\n%s", diff)
		}
	}
}

func (c trial) takesGarbage() {
	whole := c.payload(c.AfterTurn, "")
	for _, garbage := range []string{"", "not JSON", "\x00\xff\xfe", "null", "[]", "{}", whole[:len(whole)/2], strings.Repeat("[", 100_000)} {
		if reply := c.run(0, garbage, "hook", c.name); reply != "" {
			c.t.Errorf("for %.40q the recording hook printed %q", garbage, reply)
		}
		if _, gates := c.adapter.(agent.Gater); gates { // what cannot be read cannot be allowed
			c.wantRefusal(c.run(0, garbage, "hook", c.name, "--gate"), "purser")
		}
	}
}

func (c trial) refuses() {
	const reason = "The test policy forbids it."
	c.write(".purser/policy.yaml", []byte("extends: default\ndeny:\n  - {id: no-deny-files, pattern: gate-deny, reason: "+reason+"}\n"))
	gate := func(command string) string {
		return c.run(0, c.payload(c.BeforeCall, command), "hook", c.name, "--gate")
	}

	c.wantRefusal(gate("touch gate-deny.txt"), reason)
	if reply := gate("touch allowed.txt"); !cmp.Equal(c.decode([]byte(reply)), c.decode(c.Pass)) {
		c.t.Errorf("for an allowed call the hook printed %q, want %q", reply, c.Pass)
	}
	// Only a tool of the shell class, with its command where the policy looks, meets this
	// built-in rule. Nothing here runs a command.
	c.wantRefusal(gate("rm -rf ~"), "purser")

	c.purser("verify")
	if s := c.sessions(); len(s) != 1 || s[0].Agent != c.name || s[0].Denied != 2 {
		c.t.Errorf("want one session with two denials: %+v", s)
	}
}

func (c trial) decode(text []byte) (v any) {
	c.t.Helper()
	if len(text) > 0 && json.Unmarshal(text, &v) != nil {
		c.t.Fatalf("%q is not one JSON value", text)
	}
	return v
}

// wantRefusal compares a reply with the sample's, key for key: agents run the call if
// they find a stray key or line.
func (c trial) wantRefusal(reply, reason string) {
	c.t.Helper()
	tells := cmp.Comparer(func(a, b string) bool {
		return a == b || a == "{reason}" && strings.Contains(b, reason) || b == "{reason}" && strings.Contains(a, reason)
	})
	if diff := cmp.Diff(c.decode(c.Refusal), c.decode([]byte(reply)), tells); diff != "" {
		c.t.Errorf("the reply is not a refusal that says %q (-want +got):\n%s", reason, diff)
	}
}

// bare has no sample beside its code.
type bare struct{ agent.Adapter }

func TestAnAdapterWithoutASampleFails(t *testing.T) {
	if _, err := loadSample(t, bare{}); err == nil || !strings.Contains(err.Error(), "testdata/conformance.json") {
		t.Errorf("got %v, want an error that names the file to write", err)
	}
}
