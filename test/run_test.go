package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/testenv"
)

func TestBothModelHarnessesFixATest(t *testing.T) {
	t.Parallel()
	read := func(id, path string) testenv.Call {
		return testenv.Call{ID: id, Tool: "file_read", Input: map[string]string{"path": path}}
	}
	scenario := testenv.OneTurn("fix the failing test",
		testenv.Step{Think: "First see it fail.", Say: "Running the test.", Calls: []testenv.Call{bash("c1", "sh test.sh")}},
		calling("", read("c2", "add.sh"), read("c3", "test.sh")),
		testenv.Use("c4", "file_edit", map[string]string{"path": "add.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}),
		testenv.Use("c5", "file_write", map[string]string{"path": "docs/NEWS", "content": "add adds, <é> & \"so\" on\n"}),
		calling("Once more.", bash("c6", "sh test.sh && hostname"), bash("c7", "seq 100000")))
	scenario.Turns = append(scenario.Turns, testenv.Turn{Prompt: "thank you", Steps: []testenv.Step{{Say: "You are welcome."}}})
	for _, name := range []string{"anthropic", "openai"} {
		t.Run(name, func(t *testing.T) {
			w := newWorkshop(t, "", scenario)
			w.write("shop/add.sh", "echo $(($1 - $2))\n")
			w.write("shop/test.sh", `[ "$(sh add.sh 2 3)" = 5 ] && echo PASS || { echo FAIL; exit 1; }`)
			if out := w.run("run", "--workspace", "shop", "--harness", name, "--model", "test", "fix the failing test"); out != "Running the test.\nOnce more.\nDone." {
				t.Errorf("stdout is %q", out)
			}
			w.says(0, "You are welcome.", "run", "--resume", "last", "thank you")
			log := w.tail("run")
			if log.count(harness.ToolResult, "FAIL\\n[exit status 1]") != 1 || log.count(harness.ToolResult, `PASS\nsandbox`) != 1 || !strings.Contains(w.read("shop/docs/NEWS"), "<é>") {
				t.Errorf("the task was not done in the sandbox:\n%s", log)
			}

			// Each request is the log up to its reply.
			requests, logged := w.model.Requests(), []string(nil)
			results := map[string]string{}
			for _, e := range log.events {
				if e.Type == harness.ToolResult {
					result := payloadOf[harness.Result](e)
					results[result.ID] = harness.TextOf(result.Content)
					if result.IsError && name == "openai" { // its API has no field for that
						results[result.ID] = "Error: " + results[result.ID]
					}
				}
			}
			for _, e := range log.events {
				switch e.Type {
				case harness.UserMessage:
					logged = append(logged, "user: "+harness.TextOf(payloadOf[harness.Message](e).Content))
				case harness.AssistantMessage:
					if diff := cmp.Diff(logged, conversationOf(requests[0].Body)); diff != "" {
						t.Fatalf("the log (-) and the request (+) differ:\n%s", diff)
					}
					var answers []string
					for _, block := range payloadOf[harness.Message](e).Content {
						if logged = append(logged, blockLine("assistant", block)); block.ID != "" {
							answers = append(answers, block.ID+" gave "+results[block.ID])
						}
					}
					requests, logged = requests[1:], append(logged, answers...)
				}
			}
			chain := w.sessions()[0]
			if len(requests) != 0 || chain.ToolCalls != 7 || chain.Failed != 1 || chain.NoResult+chain.Mismatches != 0 || chain.Tokens.Output == 0 {
				t.Errorf("%d requests have no reply in the log, whose totals are %+v", len(requests), chain.Totals)
			}
			w.run("verify")
			user{t, w.home}.qpCapsuleAccepts(w.run("export", "last", "--format", "cps"), w.run("keys", "public"), int(chain.Length))
			w.says(0, "✓ file_edit add.sh", "show", "last")
		})
	}
}

func TestAReplyThatIsCutOffIsPrintedWhole(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, "", testenv.Scenario{Turns: []testenv.Turn{{Prompt: "count the coins", Steps: []testenv.Step{
		{Say: "There are forty", Stop: "max_tokens"}, {Say: "-two co", Stop: "pause_turn"}, {Say: "ins."},
	}}}})
	for _, args := range [][]string{w.begin("teller", "count the coins"), {"run", "--resume", "last"}} {
		if r := w.try("", args...); r.Code != 0 || r.Stdout != "There are forty-two coins.\n" {
			t.Errorf("%v exited %d, and printed %q:\n%s", args, r.Code, r.Stdout, r.Stderr)
		}
	}
}

func blockLine(role string, block harness.Block) string {
	var input any
	if json.Unmarshal(block.Input, &input) != nil {
		return role + ": " + block.Text
	}
	return fmt.Sprint(block.ID, " calls ", block.Name, " with ", input)
}

// conversationOf reads a request of Messages or of Chat Completions, but for its thinking.
func conversationOf(body []byte) (lines []string) {
	type part struct {
		harness.Block
		Answers string `json:"tool_use_id"`
		Content json.RawMessage
	}
	parts := func(content json.RawMessage) (list []part) {
		if text := ""; json.Unmarshal(content, &text) == nil && text != "" {
			return []part{{Block: harness.TextBlocks(text)[0]}}
		}
		_ = json.Unmarshal(content, &list)
		return list
	}
	var request struct {
		Messages []struct {
			Role    string
			Content json.RawMessage
			Answers string `json:"tool_call_id"`
			Calls   []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	_ = json.Unmarshal(body, &request)
	for _, m := range request.Messages {
		for _, p := range parts(m.Content) {
			switch {
			case m.Answers != "":
				lines = append(lines, m.Answers+" gave "+p.Text)
			case p.Answers != "":
				lines = append(lines, p.Answers+" gave "+parts(p.Content)[0].Text)
			case m.Role != "system" && p.Type != "thinking":
				lines = append(lines, blockLine(m.Role, p.Block))
			}
		}
		for _, call := range m.Calls {
			lines = append(lines, blockLine(m.Role, harness.Block{ID: call.ID, Name: call.Function.Name, Input: []byte(call.Function.Arguments)}))
		}
	}
	return lines
}

func TestASecretReachesOnlyItsHost(t *testing.T) {
	t.Parallel()
	const secret = "plain words " + "that no pattern knows"
	got := make(chan string, 10)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got <- r.Header.Get("X-Word")
		fmt.Fprint(w, "you said ", r.Header.Get("X-Word"))
	}))
	defer host.Close()
	address := strings.TrimPrefix(host.URL, "http://")
	w := newWorkshop(t, "", testenv.OneTurn("use the word",
		testenv.Use("c1", "http_request", map[string]any{"url": host.URL, "headers": map[string]string{"X-Word": "{{vault:WORD}}"}}),
		testenv.Use("c2", "file_read", map[string]string{"path": "notes"}),
		calling("", bash("c3", "cat notes"), bash("c4", `{ env; echo '{{vault:WORD}}'; ls -R "$BOOKS"; } >seen 2>&1`))))
	w.account = w.with("WORD=" + secret)
	if r := w.try(secret, "vault", "set", "WORD", "--host", address); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	w.write("shop/notes", "the word is "+secret+"\n")
	w.write("agent.yaml", fmt.Sprintf("{model: claude-test, hosts: [%q], env: {BOOKS: %q}}", address, w.path(".purser")))
	worker := w.background("worker", "--log", "debug")
	w.run("run", "--agent", "agent.yaml", "--workspace", "shop", "--detach", "use the word, which is "+secret)
	log := w.tail("run")
	log.await(harness.Status, "end_turn")
	if len(got) != 1 || <-got != secret || log.count(harness.VaultAccess, "WORD") != 1 ||
		log.count(harness.ToolResult, "you said ") != 1 || log.count(harness.ToolResult, "the word is ") != 2 {
		t.Fatalf("the secret was not used:\n%s", log)
	}
	if seen := w.read("shop/seen"); !strings.Contains(seen, "{{vault:WORD}}") || strings.Contains(seen, "vault.age") {
		t.Errorf("the sandbox saw\n%s", seen)
	}
	if w.model.Saw(secret) || !w.model.Saw("the word is ") || strings.Contains(worker.said.String(), secret) {
		t.Error("the model or the worker's log has the secret")
	}
	var searched []string // while the worker runs, so that the write-ahead logs are among them
	_ = filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "-shm") || strings.HasSuffix(path, "ledger.db") { // closing them here would drop this process's locks
			path += ".copy"
			_ = exec.Command("cp", strings.TrimSuffix(path, ".copy"), path).Run()
		}
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) != (entry.Name() == "notes") {
			t.Errorf("%s has the secret", path)
		} else if len(text) > 0 {
			searched = append(searched, entry.Name())
		}
		return nil
	})
	if names := fmt.Sprint(searched); !strings.Contains(names, "ledger.db-wal") || !strings.Contains(names, "ledger.db-turns") {
		t.Errorf("only %s were searched", names)
	}
}
