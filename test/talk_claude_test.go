package test

import (
	"bytes"
	"net/http"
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

// A claudeTalk is the real Claude Code under `purser talk`, with a page on a call.
type claudeTalk struct {
	realAgent
	run     *testenv.Talk
	service *livetest.Server
	page    *livetest.Page
}

// untilFile is a command that ends once the test has made a file.
func untilFile(name string) string {
	return "touch " + name + ".began; until [ -e " + name + " ]; do sleep 0.1; done"
}

func talkToClaude(a realAgent, scenario testenv.Scenario, flags ...string) claudeTalk {
	a.write(".claude.json", `{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["r-the-scripted-model"]},
		"projects": {"`+a.Project+`": {"hasTrustDialogAccepted": true}}}`)
	c := claudeTalk{realAgent: a, service: livetest.New()}
	a.t.Cleanup(c.service.Close)
	a.Env = []string{"OPENAI_API_KEY=" + livetest.Key, "OPENAI_BASE_URL=" + testenv.VoiceURL}
	c.run = a.Talk(scenario, c.service, flags, scenario.Turns[0].Prompt, "--permission-mode", "manual", "--allowedTools", "Bash")
	var err error
	if c.page, err = livetest.OpenPage(a.t.Context(), c.run.Client, c.run.URL, c.run.Token); err != nil {
		a.t.Fatal(err)
	}
	c.order(api.TalkOrder{Type: "start"})
	c.run.Until("the call", func() bool { return c.page.Talk().Call.State == "live" })
	return c
}

func (c claudeTalk) order(o api.TalkOrder) {
	if err := c.page.Order(o); err != nil {
		c.t.Fatal(err)
	}
}

func (c claudeTalk) stands(i int, status string) {
	c.t.Helper()
	c.run.Until("a request to be "+status, func() bool { all := c.page.Talk().Requests; return len(all) > i && all[i].Status == status })
}

func (c claudeTalk) told(text string) bool {
	var all strings.Builder
	for _, a := range c.service.Log().Appends {
		_, part, _ := strings.Cut(a.Content, "\n")
		all.WriteString(part)
	}
	return strings.Contains(all.String(), text)
}

// end quits, and checks that the model has each text once.
func (c claudeTalk) end(texts ...string) {
	c.t.Helper()
	c.run.Until("the turn's end", func() bool { return c.page.Talk().Agent.State == "turn_finished" })
	if status := c.run.Quit("/exit\r"); status != 0 {
		c.t.Errorf("purser talk exited %d", status)
	}
	requests := c.run.Requests()
	for _, text := range texts {
		most := 0
		for _, r := range requests {
			most = max(most, bytes.Count(r.Body, []byte(text)))
		}
		if most != 1 {
			c.t.Errorf("the model was sent %q %d times at once", text, most)
		}
	}
	c.wantNothingLeft()
}

func TestTalkSteersAndWakesClaudeCode(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, a realAgent) {
		const spoken, typed, late = "also water the plants", "Count <the> \"till\" & go.", "Sweep up"
		scenario := testenv.OneTurn("Open the shop.", testenv.Shell("env", "env > env.txt; "+untilFile("go")), testenv.Shell("next", "echo shutters up"))
		scenario.Turns = append(scenario.Turns, testenv.Turn{Prompt: "Close the shop.", Steps: []testenv.Step{testenv.Shell("stuck", untilFile("never"))}})
		c := talkToClaude(a, scenario)
		c.run.Until("the first command", func() bool { return a.made("go.began") })

		c.service.Say(livetest.Utterance{Text: spoken, Delegate: true})
		c.page.Speaking.Store(true)
		c.run.Until("the caption", func() bool {
			return slices.ContainsFunc(c.page.Talk().Captions, func(line api.Caption) bool { return line.Text == spoken })
		})
		c.page.Speaking.Store(false)
		c.stands(0, "sent")
		a.write("../shop/go", "")
		c.stands(0, "received")
		c.run.Until("the voice to know the work", func() bool { return c.told("echo shutters up") && c.told(`"delta":"Done."`) && c.told("turn_finished") })
		if !slices.ContainsFunc(c.run.Requests(), func(r testenv.Request) bool {
			return bytes.Contains(r.Body, []byte(spoken)) && bytes.Contains(r.Reply, []byte("shutters up"))
		}) {
			t.Error("the request did not reach the running turn")
		} else if c.told(spoken) {
			t.Error("the voice was sent the echo")
		}

		c.order(api.TalkOrder{Type: "request", ID: "1", Text: typed}) // to an agent that is idle
		c.stands(1, "received")
		c.run.Until("the answer", func() bool { return c.told("Nothing more to do.") && c.page.Talk().Agent.State == "turn_finished" })

		// Escape fires no hook, and must not strand what waits for one.
		c.run.Type("Close the shop.")
		c.run.TypeUntil("\r", "the last command", func() bool { return a.made("never.began") })
		c.order(api.TalkOrder{Type: "request", ID: "2", Text: late})
		c.stands(2, "sent")
		c.run.Type("\x1b")
		c.stands(2, "received")
		c.end(spoken, "& go.", late)

		request := a.one(capsule.KindPrompt, "spoken request")
		if !strings.Contains(request.text, spoken) || request.Context.Environment.Purser.Origin != format.FromVoice {
			t.Errorf("the request is not sealed as speech:\n%s", request.text)
		}
		a.one(capsule.KindCall, "echo shutters up")
		env, _ := os.ReadFile(filepath.Join(a.Project, "env.txt"))
		if !bytes.Contains(env, []byte("PATH=")) || bytes.Contains(env, []byte(livetest.Key)) || bytes.Contains(env, []byte(c.run.Token)) {
			t.Errorf("the agent's commands have the environment:\n%s", env)
		}
		// Without an account Claude Code connects to the channel, and then does not listen to it.
		logs, _ := filepath.Glob(filepath.Join(a.Home, ".cache/claude-cli-nodejs/*/mcp-logs-purser-voice/*"))
		if len(logs) == 0 {
			t.Fatal("Claude Code keeps no log of the channel where the adapter looks for one")
		} else if log, _ := os.ReadFile(logs[0]); !bytes.Contains(log, []byte("Channel notifications skipped: channels feature")) {
			t.Errorf("the channel's log:\n%s", log)
		}
	}, "claude-code")
}

func TestTalkHoldsClaudeCodesCallForThePage(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"flag", "installed"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			a := realAgent{testenv.Rig(t, "claude-code"), t, "claude-code"}
			if a.write(".purser/policy.yaml", testPolicy); how == "installed" {
				a.installGate(testPolicy)
			}
			const command = "echo coin >> till.txt"
			c := talkToClaude(a, testenv.OneTurn("Fill the till.", testenv.Shell("held", command), testenv.Shell("wait", untilFile("go")), testenv.Shell("again", command)), "--gate")
			c.run.Until("the hold", func() bool { return len(c.page.Talk().Holds) == 1 && a.made("go.began") })
			r, _ := http.NewRequest(http.MethodPost, c.run.URL+"/v1/holds/"+c.page.Talk().Holds[0].ID+"/answer", strings.NewReader(`{"approve": true}`))
			r.Header = http.Header{"Authorization": {"Bearer " + c.run.Token}, "Content-Type": {"application/json"}}
			reply, err := c.run.Client.Do(r)
			if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK || a.made("till.txt") {
				t.Fatalf("approving: %v, %v; it ran before: %v", reply, err, a.made("till.txt"))
			}
			c.stands(0, "sent")
			a.write("../shop/go", "")
			c.stands(0, "received")
			c.end("Make exactly the same call again")
			if till, _ := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" {
				t.Errorf("the till holds %q", till)
			}
			if decisions := a.capsules(format.KindDecision, "till.txt"); len(decisions) != 2 || a.session().Mismatches != 0 {
				t.Errorf("want a hold and a pass:\n%s", a.Purser("show", "last").Stdout)
			}
		})
	}
}
