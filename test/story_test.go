package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

// A spoken request makes the real Codex try a command that the policy holds. A person approves
// it, it runs, the shop's books confirm it, and others verify that one trail without purser.
func TestTheWholeStory(t *testing.T) {
	const request, command = "please put a coin in the till", "echo coin >> till.txt"
	a := newPhonedAgent(t, "codex")
	browser := testenv.FindChromium()
	if browser == "" {
		testenv.Missing(t, "Chromium", "install it, or name it in $PURSER_TEST_CHROMIUM")
	}
	p := a.phone(testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: request, Steps: []testenv.Step{testenv.Shell("held", command), {Say: "That needs your approval."}}},
		{Prompt: "The user has approved", Steps: []testenv.Step{testenv.Shell("approved", command), {Say: "The coin is in."}}},
	}}, []string{"--gate"})

	p.ask(request)
	p.finishes("That needs your approval.", "turn_finished")
	p.Until("the hold", func() bool { return len(p.page.Talk().Holds) == 1 && strings.Contains(p.told(), "held_by_purser") })
	if a.made("till.txt") {
		t.Fatal("the command ran before it was approved")
	}
	p.approve(p.page.Talk().Holds[0].ID)
	p.finishes("The coin is in.", "turn_finished")
	p.quit()
	if till, err := os.ReadFile(filepath.Join(a.Project, "till.txt")); string(till) != "coin\n" || p.timesRead(request) != 1 {
		t.Fatalf("the till holds %q (%v), and the model read the request %d times", till, err, p.timesRead(request))
	}

	session := a.session()
	statements := regexp.MustCompile(`action (\w{64})`).FindAllStringSubmatch(a.Purser("show", "last").Stdout, -1)
	if len(statements) == 0 || session.Held != 1 || session.Mismatches != 0 {
		t.Fatalf("%+v\n%s", session.Totals, a.Purser("show", "last").Stdout)
	}
	a.Purser("action", "seal", "--confirms", statements[len(statements)-1][1], "--output", `{"coins": 1}`, "--agent", a.name, "--session", session.Session)
	session = a.session()

	shown := a.Purser("show", "last").Stdout
	tellsTheStory(t, shown, "> "+request, "said aloud by dev", "gate: held as", "approved by dev", "✓ exec_command "+command, "The coin is in.")
	if why := a.Purser("why", "till.txt").Stdout; !strings.Contains(why, request) {
		t.Errorf("why does not lead back to the speech:\n%s", why)
	}

	a.Purser("export", "last", "--format", "html", "--out", "story.html")
	reader := testenv.Node(t, filepath.Join("web", "test", "story.ts"), browser, filepath.Join(a.Project, "story.html"), os.Getenv("PURSER_TEST_SCREENSHOT"))
	reader.Env, reader.Stderr = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, t.Output()
	var page struct{ Seal, Events, Trail []string }
	if out, err := reader.Output(); err != nil || json.Unmarshal(out, &page) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if want := fmt.Sprintf("Verified in this browser %d capsules", session.Length); !strings.Contains(fmt.Sprint(page.Seal), want) {
		t.Errorf("the page says %q, not %q", page.Seal, want)
	}
	tellsTheStory(t, strings.Join(page.Events, "\n"), "Said aloud by dev", request, command, "That needs your approval.", command, "The coin is in.")
	if want := []string{"Bash: held", "Bash: approved by a person", "Bash: executed, unconfirmed, backfilled", "Bash: confirmed"}; !slices.Equal(page.Trail, want) {
		t.Errorf("the page's trail is %q, not %q", page.Trail, want)
	}

	key := strings.TrimSpace(a.Purser("keys", "public").Stdout)
	newUser(t).qpCapsuleAccepts(a.Purser("export", "last", "--format", "cps").Stdout, key, int(session.Length))
	a.Purser("export", "last", "--format", "aac", "--out", "trail.jsonl")
	peers := actionPeers{t, a.Project}
	peers.says(peers.run(0, "agent-action-capsule", "verify", "--store", "trail.jsonl"), "4 capsule(s)", "effect_mode=confirmed")
	peers.says(peers.run(0, "capsule-emit", "verify", "--store", "trail.jsonl", "--require-signature"), "4/4 VALID")
}

// approve does what the page's button does.
func (p phoned) approve(hold string) {
	p.t.Helper()
	r, _ := http.NewRequestWithContext(p.t.Context(), http.MethodPost, p.URL+"/v1/holds/"+hold+"/answer", strings.NewReader(`{"approve": true}`))
	r.Header = http.Header{"Authorization": {"Bearer " + p.Token}, "Content-Type": {"application/json"}}
	answer, err := p.Client.Do(r)
	if err != nil || answer.StatusCode != http.StatusOK {
		p.t.Fatal(answer, err)
	}
	answer.Body.Close()
}

// tellsTheStory wants the parts in order, and no request a second time in the form that the agent got.
func tellsTheStory(t *testing.T, view string, parts ...string) {
	t.Helper()
	rest := view
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found || strings.Contains(view, "[purser request") {
			t.Fatalf("want %q in its place, and each request once:\n%s", part, view)
		}
	}
}
