package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

// eachRealAgent runs a test with each agent in the rig. codex-direct is Codex with
// a model that calls tools without a script.
func eachRealAgent(t *testing.T, test func(t *testing.T, a realAgent), only ...string) {
	t.Parallel()
	for _, variant := range []string{"claude-code", "codex", "codex-direct"} {
		if len(only) > 0 && !slices.Contains(only, variant) {
			continue
		}
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			test(t, realAgent{testenv.Rig(t, variant), t, strings.TrimSuffix(variant, "-direct")})
		})
	}
}

// A realAgent is a machine with one agent, seen through purser's commands alone.
type realAgent struct {
	*testenv.Machine
	t    *testing.T
	name string
}

func (a realAgent) decode(v any, args ...string) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.Purser(append(args, "--json")...).Stdout), v); err != nil {
		a.t.Fatalf("purser %s: %v", args, err)
	}
}

func (a realAgent) write(name, content string) {
	a.t.Helper()
	path := filepath.Join(a.Home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		a.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		a.t.Fatal(err)
	}
}

// session returns the only session, once the ledger has verified and no hook has
// logged an error.
func (a realAgent) session() format.Chain {
	a.t.Helper()
	if log, _ := os.ReadFile(filepath.Join(a.Home, ".purser", "purser.log")); len(log) > 0 {
		a.t.Errorf("the hooks logged:\n%s", log)
	}
	var verdict struct{ Valid bool }
	var sessions []format.Chain
	a.decode(&verdict, "verify")
	a.decode(&sessions, "sessions")
	if !verdict.Valid || len(sessions) != 1 || sessions[0].Agent != a.name {
		a.t.Fatalf("valid: %v; sessions: %+v", verdict.Valid, sessions)
	}
	return sessions[0]
}

// A sealedCapsule has the parts of a capsule that these tests look at.
type sealedCapsule struct {
	ID       string `json:"id"`
	ParentID string `json:"parent_id"`
	Context  struct {
		Environment struct{ Purser format.Meta }
	}
	Authority struct{ Type string }
	Outcome   struct{ Status capsule.Status }
	text      string
}

func (c sealedCapsule) kind() capsule.Kind { return c.Context.Environment.Purser.Kind }

// capsules returns the last session's capsules of a kind that hold a text.
func (a realAgent) capsules(kind capsule.Kind, text string) []sealedCapsule {
	a.t.Helper()
	var all []json.RawMessage
	a.decode(&all, "show", "last")
	var found []sealedCapsule
	for _, raw := range all {
		c := sealedCapsule{text: string(raw)}
		if err := json.Unmarshal(raw, &c); err != nil {
			a.t.Fatal(err)
		}
		if c.kind() == kind && strings.Contains(c.text, text) {
			found = append(found, c)
		}
	}
	return found
}

// one returns the only such capsule.
func (a realAgent) one(kind capsule.Kind, text string) sealedCapsule {
	a.t.Helper()
	found := a.capsules(kind, text)
	if len(found) != 1 {
		a.t.Fatalf("%d capsules of kind %s hold %q, want 1\n%s", len(found), kind, text, a.Purser("show", "last").Stdout)
	}
	return found[0]
}

// wantNothingLeft checks that the hooks sealed all that `record` would.
func (a realAgent) wantNothingLeft() {
	a.t.Helper()
	before := a.session()
	a.Purser("record")
	if after := a.session(); after.Head != before.Head {
		a.t.Errorf("the hooks sealed %d capsules, and record %d more", before.Length, after.Length-before.Length)
	}
}

func TestInstalledHooksSealEveryCall(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.Purser("install", a.name)
		if out := a.Purser("doctor").Stdout; !strings.Contains(out, "has not fired") {
			t.Errorf("before the agent ran, doctor said:\n%s", out)
		}
		a.PlayFile("basic")

		if s := a.session(); s.ToolCalls != 10 || s.Failed != 3 || s.NoResult+s.Gaps != 0 {
			t.Errorf("want 10 calls, 3 of them failed, and no gap: %+v", s.Totals)
		}
		for _, command := range []string{"echo hello from the shop", "exit 3", "wc -l prices.txt", "seq -f"} {
			a.one(capsule.KindCall, command)
		}
		a.one(capsule.KindPrompt, "Add a price list to the shop.")
		a.one(capsule.KindReply, "The price list is ready.")
		a.wantNothingLeft()
		if out := a.Purser("doctor").Stdout; !strings.Contains(out, "last fired") {
			t.Errorf("after the agent ran, doctor said:\n%s", out)
		}
	})
}

func TestAScriptThatAPersonStopsCountsOnce(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.write(".codex/config.toml", "[projects."+strconv.Quote(a.Project)+"]\ntrust_level = \"trusted\"\n")
		const prompt, controlC = "Fill the till.", "\x03" // it interrupts, and typed again it quits
		for i, c := range []struct{ arguments, see string }{
			{`{cmd: "touch till.txt", sandbox_permissions: "require_escalated", justification: "for the till"}`, "proceed"},
			{`{cmd: "echo begun; sleep 600", yield_time_ms: 30000}`, "begun"},
		} {
			id := "script" + strconv.Itoa(i)
			a.PlayAtTerminal(testenv.OneTurn(prompt, testenv.Use(id, "exec", "text(await tools.exec_command("+c.arguments+"));")),
				[]testenv.Cue{{See: c.see, Type: controlC}}, prompt, "-a", "on-request")
		}
		a.Purser("record")
		var sessions []format.Chain
		if a.decode(&sessions, "sessions"); len(sessions) != 2 || sessions[0].ToolCalls != 1 || sessions[1].ToolCalls != 1 {
			t.Errorf("%+v", sessions)
		}
	}, "codex")
}

func TestASubAgentIsSealedInItsParentsChain(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.Purser("install", a.name)
		a.PlayFile("subagent")
		a.one(capsule.KindCall, "echo 7 shelves")
		a.wantNothingLeft()
	}, "claude-code", "codex")
}

func TestAfterUninstallNothingIsSealed(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.Purser("install", a.name, "--gate")
		a.PlayFile("resume", "--turn", "1")
		before := a.session()
		a.Purser("uninstall")
		if played := a.PlayFile("resume", "--turn", "2"); !played.ModelSaw("42 coins") || before.ToolCalls != 1 || a.session().Head != before.Head {
			t.Errorf("before: %+v\nafter: %+v", before, a.session())
		}
	}, "claude-code", "codex")
}

func TestNotifySealsEachTurn(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.write(".codex/config.toml", "[features]\nmulti_agent = true\n")
		a.Purser("install", "codex", "--notify")
		a.PlayFile("resume", "--linger", "30")
		if s := a.session(); s.ToolCalls != 2 || s.NoResult != 0 {
			t.Errorf("want 2 calls with results: %+v", s.Totals)
		}
		a.Purser("doctor")
	}, "codex")
}

func TestAnAwkwardPathBesideAnotherToolsHook(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		const other = `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch other.txt"}]}]}}`
		a.write(".claude/settings.json", other)
		a.write(".codex/hooks.json", other)
		a.Env = []string{"PURSER_HOME=" + filepath.Join(a.Home, `Ann O'Lee's "$books" é`)}
		a.Purser("install", a.name)
		env := a.Env
		a.Env = nil // the hook must find its home by itself
		a.Play(testenv.OneTurn("Open the shop.", testenv.Shell("a", "echo open")))
		a.Env = env
		a.one(capsule.KindCall, "echo open")
		// Codex has no trust in the other hook, and must gain none through us.
		if _, err := os.Stat(filepath.Join(a.Project, "other.txt")); (err == nil) != (a.name == "claude-code") {
			t.Errorf("the other tool's hook: %v", err)
		}
	}, "claude-code", "codex")
}

func TestForksAndCompactionUnderTheGate(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.Purser("install", a.name, "--gate")
		a.PlayFile("fork")
		a.PlayFile("compact")
		var hooked, recorded []format.Chain
		a.decode(&hooked, "sessions")
		a.Purser("record", "--finalize")
		a.decode(&recorded, "sessions")
		var sum format.Totals
		for _, s := range hooked {
			sum.Add(s.Totals)
		}
		if len(hooked) != 3 || sum.ToolCalls != 4 || sum.Mismatches+sum.Gaps+sum.NoResult != 0 || !slices.Equal(hooked, recorded) {
			t.Errorf("want 3 sessions and 4 calls, all from the hooks:\n%+v\nafter record:\n%+v", hooked, recorded)
		}
	}, "claude-code", "codex")
}

func TestAnAgentsFolderBehindALink(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		a.write("dotfiles/agent/.keep", "")
		link := filepath.Join(a.Home, "link")
		for _, name := range []string{link, filepath.Join(a.Home, ".claude"), filepath.Join(a.Home, ".codex")} {
			if err := os.Symlink("dotfiles/agent", name); err != nil {
				t.Fatal(err)
			}
		}
		// Codex spells the path in its trust keys differently in the two cases.
		for i, env := range [][]string{nil, {"CLAUDE_CONFIG_DIR=" + link, "CODEX_HOME=" + link}} {
			a.Env = env
			a.Purser("install", a.name)
			command := "echo round " + strconv.Itoa(i)
			a.Play(testenv.OneTurn("Open the shop.", testenv.Shell("a"+strconv.Itoa(i), command)))
			a.one(capsule.KindCall, command)
			a.Purser("uninstall", a.name)
		}
	}, "claude-code", "codex")
}
