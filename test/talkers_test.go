package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/internal/voice/livetest"
)

// A phoned agent is Codex or Pi under `purser talk`, with a page open and a call to the stand-in.
type phoned struct {
	realAgent
	*testenv.Talk
	live *livetest.Server
	page *livetest.Page
}

// newPhonedAgent returns a machine whose user has been through the agent's first start.
func newPhonedAgent(t *testing.T, name string) realAgent {
	t.Parallel()
	a := realAgent{testenv.Rig(t, name), t, name}
	a.Env = []string{"OPENAI_API_KEY=" + livetest.Key, "OPENAI_BASE_URL=" + testenv.VoiceURL}
	a.write(".purser/policy.yaml", testPolicy)
	if name == "codex" {
		a.write(".codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n[tui]\nscreen_reader_detection_done = true\n", a.Project))
	}
	return a
}

func (a realAgent) phone(scenario testenv.Scenario, flags []string, args ...string) phoned {
	a.t.Helper()
	p := phoned{realAgent: a, live: livetest.New()}
	a.t.Cleanup(p.live.Close)
	if a.name == "pi" {
		args = append([]string{"--model", "scripted/scripted"}, args...)
	}
	p.Talk = a.Talk(scenario, p.live, flags, args...)
	var err error
	if p.page, err = livetest.OpenPage(a.t.Context(), p.Client, p.URL, p.Token); err != nil {
		a.t.Fatal(err)
	}
	p.order(api.TalkOrder{Type: "start"})
	p.Until("the call and the session", func() bool { return p.page.Talk().Call.State == "live" && p.page.Talk().Agent.Session != "" })
	return p
}

func (p phoned) order(o api.TalkOrder) {
	p.t.Helper()
	if err := p.page.Order(o); err != nil {
		p.t.Fatal(err)
	}
}

// ask speaks a request, and returns once it has been sent.
func (p phoned) ask(words string) {
	p.t.Helper()
	p.live.Say(livetest.Utterance{Text: words, Delegate: true})
	p.page.Speaking.Store(true)
	p.Until("the words to be heard", func() bool {
		return slices.ContainsFunc(p.page.Talk().Captions, func(c api.Caption) bool { return strings.Contains(c.Text, words) })
	})
	p.page.Speaking.Store(false)
	p.status(words, "sent", "received")
}

func (p phoned) status(words string, wanted ...string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("%q to be %s", words, wanted), func() bool {
		return slices.ContainsFunc(p.page.Talk().Requests, func(r api.TalkRequest) bool {
			if r.Text == words && (r.Status == "failed" || r.Status == "uncertain") {
				p.t.Fatalf("%+v", r)
			}
			return r.Text == words && slices.Contains(wanted, r.Status)
		})
	})
}

// told returns all that the voice has been told of the agent, without the labels of its parts.
func (p phoned) told() string {
	var all strings.Builder
	for _, part := range p.live.Log().Appends {
		if _, text, _ := strings.Cut(part.Content, "\n"); part.Channel == "thinking" {
			all.WriteString(text)
		}
	}
	return all.String()
}

// finishes waits until the voice has a reply, and the turn has reached a state.
func (p phoned) finishes(reply, state string) {
	p.t.Helper()
	p.Until("the voice to learn of "+reply, func() bool { return strings.Contains(p.told(), reply) })
	p.Until(state, func() bool { return p.page.Talk().Agent.State == state })
}

// timesRead counts a text in the longest conversation that the model was sent.
func (p phoned) timesRead(text string) (most int) {
	for _, r := range p.Requests() {
		most = max(most, bytes.Count(r.Body, []byte(text)))
	}
	return most
}

func (p phoned) quit() {
	p.t.Helper()
	if status := p.Quit("\x04"); status != 0 || len(p.live.Log().Faults) > 0 {
		p.t.Errorf("exit status %d; the stand-in refused %q", status, p.live.Log().Faults)
	}
}

// busyUntilReleased is a turn that waits for a file. Codex stops waiting for a command after ten seconds.
func busyUntilReleased(prompt string) testenv.Turn {
	turn := testenv.Turn{Prompt: prompt}
	for i := range 12 {
		turn.Steps = append(turn.Steps, testenv.Shell(fmt.Sprint("wait", i), "env > busy; until [ -e released ]; do sleep 0.1; done"))
	}
	turn.Steps = append(turn.Steps, testenv.Step{Say: "Nobody interrupted."})
	return turn
}

func (p phoned) release() {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.Project, "released"), nil, 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func TestSpeechReachesCodexAndPiOnce(t *testing.T) {
	t.Parallel()
	const first, spoken, later = "Open the shop.", "please count the coins", "now lock the door"
	scenario := testenv.Scenario{Turns: []testenv.Turn{
		busyUntilReleased(first),
		{Prompt: spoken, Steps: []testenv.Step{testenv.Shell("count", "echo no $((6*7)) coins; exit 3"), {Say: "The count failed."}}},
		{Prompt: later, Steps: []testenv.Step{testenv.Shell("lock", "touch gate-deny.txt"), {Say: "I may not lock it."}}},
	}}
	for name, resume := range map[string][]string{"codex": {"resume", "--last"}, "pi": {"--continue"}} {
		t.Run(name, func(t *testing.T) {
			a := newPhonedAgent(t, name)

			// Mid-turn, with nothing installed.
			p := a.phone(scenario, nil, first)
			p.Until("the command to run", func() bool { return a.made("busy") && p.page.Talk().Agent.State == "working" })
			p.ask(spoken)
			p.live.Drop() // a call that is dialled again must not ask again
			p.Until("a second call", func() bool { return len(p.live.Log().Starts) == 2 && p.page.Talk().Call.State == "live" })
			p.release()
			p.status(spoken, "received")
			p.finishes("The count failed.", "turn_finished")
			p.quit()
			if n := p.timesRead(spoken); n != 1 || strings.Contains(p.Screen(), "interrupted.") {
				t.Errorf("the model read the request %d times, or only after its turn", n)
			}
			if told := p.told(); !strings.Contains(told, "no 42 coins") || strings.Contains(told, spoken) || strings.Count(told, "The count failed.") != 1 {
				t.Errorf("want the error, the reply once, and no echo in:\n%s", told)
			}
			if env, _ := os.ReadFile(filepath.Join(a.Project, "busy")); !bytes.Contains(env, []byte("HOME=")) ||
				bytes.Contains(env, []byte(livetest.Key)) || bytes.Contains(env, []byte("TOKEN")) {
				t.Errorf("a tool's environment:\n%s", env)
			}
			if a.session(); len(a.capsules(capsule.KindCall, "exit 3")) != 1 {
				t.Errorf("the work was not sealed:\n%s", a.Purser("show", "last").Stdout)
			}

			// Idle, on the same session, with the hooks and the gate installed.
			a.installGate(testPolicy)
			p = a.phone(scenario, []string{"--gate"}, resume...)
			p.ask(later)
			p.status(later, "received")
			p.finishes("I may not lock it.", "turn_finished")
			p.quit()
			if p.timesRead(spoken) != 1 || p.timesRead(later) != 1 {
				t.Errorf("the model read the requests %d and %d times", p.timesRead(spoken), p.timesRead(later))
			}
			if told := p.told(); !strings.Contains(told, "The test policy forbids it.") || strings.Contains(told, "The count failed.") {
				t.Errorf("want the refusal, and nothing of the earlier run, in:\n%s", told)
			}
			if s := a.session(); a.made("gate-deny.txt") || s.Denied != 1 || s.Mismatches != 0 {
				t.Errorf("want one refusal: %+v", s.Totals)
			}
			for _, words := range []string{spoken, later} {
				speech := slices.DeleteFunc(a.capsules(capsule.KindPrompt, words), func(c sealedCapsule) bool {
					return c.Context.Environment.Purser.Origin != format.FromVoice
				})
				if len(speech) != 1 || !strings.Contains(speech[0].text, "spoken request") {
					t.Errorf("%q is sealed as speech %d times", words, len(speech))
				}
			}
		})
	}
}

func TestTalkFollowsCodexAndPiThroughFaults(t *testing.T) {
	t.Parallel()
	scenario := testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: "Break down.", Steps: []testenv.Step{{Say: "Never said.", Fail: []any{400, 400, 400, 400}}}},
		busyUntilReleased("Open the shop."),
	}}
	for _, name := range []string{"codex", "pi"} {
		t.Run(name, func(t *testing.T) {
			a := newPhonedAgent(t, name)
			p := a.phone(scenario, nil)
			p.order(api.TalkOrder{Type: "request", ID: "1", Text: "Break down."})
			p.finishes("scripted failure 400", "failed")

			first := p.page.Talk().Agent.Session
			p.Type("/new")
			p.TypeUntil("\r", "a new session", func() bool { return p.page.Talk().Agent.Session != first })
			p.order(api.TalkOrder{Type: "request", ID: "2", Text: "Open the shop."})
			p.status("Open the shop.", "received")
			p.Until("the command to run", func() bool { return a.made("busy") })
			second := p.page.Talk().Agent.Session

			p.Quit("\x04") // in the middle of the turn, whose work must be sealed all the same
			if shown := a.Purser("show", second).Stdout; strings.Count(shown, "Open the shop.") != 1 || !strings.Contains(shown, "env > busy") || p.timesRead("Break down.") != 1 {
				t.Errorf("want the second request and its work in the second session:\n%s", shown)
			}
		})
	}
}
