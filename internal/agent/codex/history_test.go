package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

func rolloutPath(home, folder, id string) string {
	return filepath.Join(home, folder, "rollout-2026-01-02T12-00-00-"+id+".jsonl")
}

func firstTurn() []string {
	return []string{
		turnRow(uuidAt(1)), saidRow("user", "open"), shellRow("call_1", "ls"), outputRow("call_1", exitedWell),
		saidRow("assistant", "opened"), tokensRow(100, 100),
	}
}

// forkOf returns a rollout as 0.130 forks one: with the parent's header and
// history under new times.
func forkOf(id, more string) []string {
	rows := slices.Concat([]string{metaRow(id, `,"forked_from_id":"`+uuidAt(0)+`"`+more), metaRow(uuidAt(0), "")}, firstTurn(),
		[]string{turnRow(uuidAt(11)), saidRow("user", "open"), tokensRow(100, 100), saidRow("assistant", "opened"), tokensRow(130, 30)})
	for i := range rows {
		rows[i] = strings.Replace(rows[i], "12:00:00", "12:00:10", 1)
	}
	return rows
}

func tokensBySession(book *agenttest.Book) map[string]int64 {
	sums := map[string]int64{}
	for _, e := range book.Of(capsule.KindUsage) {
		sums[e.Session+e.AgentID] += capsule.TokensOf(e.Usage).Input
	}
	return sums
}

func TestAForkLeavesItsHistoryToItsParent(t *testing.T) {
	for _, folder := range []string{"sessions/2026/01/02", "sessions/2026/01/03", "archived_sessions"} {
		home := t.TempDir()
		parent := agenttest.Write(t, rolloutPath(home, folder, uuidAt(0)), append([]string{metaRow(uuidAt(0), "")}, firstTurn()...)...)
		fork := agenttest.Write(t, rolloutPath(home, "sessions/2026/03/04", uuidAt(10)), forkOf(uuidAt(10), "")...)
		book := agenttest.Record(t, Adapter{}, fork, parent)
		book.Want(agenttest.Totals{Calls: 1, Tokens: inputTokens(130)})
		same(t, folder, tokensBySession(book), map[string]int64{uuidAt(0): 100, uuidAt(10): 30})
		same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"open", "open"})
	}
}

func TestAForkKeepsTheHistoryOfAParentThatIsGone(t *testing.T) {
	recordRows(t, forkOf(uuidAt(10), "")...).Want(agenttest.Totals{Calls: 1, Tokens: inputTokens(130)})

	sealedEarlier := agenttest.Write(t, "parent.jsonl", append([]string{metaRow(uuidAt(0), "")}, firstTurn()...)...)
	book := agenttest.Record(t, Adapter{}, sealedEarlier, agenttest.Write(t, "fork.jsonl", forkOf(uuidAt(10), "")...))
	book.Want(agenttest.Totals{Calls: 1, Tokens: inputTokens(130)})
	same(t, "tokens", tokensBySession(book), map[string]int64{uuidAt(0): 100, uuidAt(10): 30})
	same(t, "replies", book.Texts(capsule.KindReply), []string{"opened", "opened"})
}

func TestAForkThatRepeatsItsHeaderGoesOnCounting(t *testing.T) {
	rows := append(forkOf(uuidAt(10), ""), metaRow(uuidAt(10), ""), turnRow(uuidAt(12)), tokensRow(130, 30), tokensRow(135, 5))
	recordRows(t, rows...).Want(agenttest.Totals{Calls: 1, Tokens: inputTokens(135)})
}

func TestAForkDoesNotCountTheTotalThatItStartsFrom(t *testing.T) {
	total := func(n string) string {
		return envelope("event_msg", `"type":"token_count","info":{"total_token_usage":{"input_tokens":`+n+`}}`)
	}
	book := recordRows(t, metaRow("c", `,"forked_from_id":"p"`), metaRow("p", ""), total("100"), total("130"))
	same(t, "tokens", tokensBySession(book), map[string]int64{"c": 30})
}

func TestAForkWithoutTurnIDsCountsOnce(t *testing.T) {
	history := []string{metaRow("p", ""), saidRow("user", "open"), saidRow("assistant", "opened"), tokensRow(100, 100)}
	again := strings.Replace(saidRow("user", "go on"), "12:00:00", "12:05:00", 1)
	parent := agenttest.Write(t, "p.jsonl", append(slices.Clone(history), again)...)
	fork := agenttest.Write(t, "c.jsonl", slices.Concat([]string{metaRow("c", `,"forked_from_id":"p"`)}, history, []string{again, tokensRow(130, 30)})...)
	book := agenttest.Record(t, Adapter{}, parent, fork)
	same(t, "tokens", tokensBySession(book), map[string]int64{"p": 100, "c": 30})
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"open", "go on", "go on"})
}

func TestSessionsThatLookAlikeAreNoCopies(t *testing.T) {
	rows := []string{saidRow("user", "open"), shellRow("call_0", "ls"), outputRow("call_0", exitedWell), tokensRow(100, 100)}
	book := agenttest.New(t, Adapter{})
	for _, id := range []string{"a", "b"} {
		book.Record(agenttest.Write(t, "rollout.jsonl", append([]string{metaRow(id, "")}, rows...)...))
	}
	book.Want(agenttest.Totals{Calls: 2, Tokens: inputTokens(200)})
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"open", "open"})
}

func TestASubAgentOfASubAgentJoinsTheTopSession(t *testing.T) {
	home := t.TempDir()
	for _, n := range []int{0, 10, 20} {
		more := ""
		if n > 0 {
			more = `,"source":{"subagent":{"thread_spawn":{"parent_thread_id":"` + uuidAt(n-10) + `"}}}`
		}
		agenttest.Write(t, rolloutPath(home, "sessions/2026/01/02", uuidAt(n)), metaRow(uuidAt(n), more), shellRow("call_0", "ls"))
	}
	var actors []string
	for _, c := range agenttest.Record(t, Adapter{}, home).Calls() {
		same(t, "session", c.Session, uuidAt(0))
		actors = append(actors, c.AgentID)
	}
	same(t, "agents", actors, []string{"", uuidAt(10), uuidAt(20)})
}

func TestRunningTotals(t *testing.T) {
	book := recordRows(t, metaRow("s", ""), envelope("event_msg", `"type":"token_count","info":null`),
		tokensRow(100, 100), tokensRow(100, 100), turnRow(uuidAt(1)), tokensRow(100, 100), tokensRow(150, 50),
		tokensRow(150, 0), // after a compaction
		tokensRow(20, 20), // resumed by a version that starts again
		envelope("token_usage_record", `"response_id":"r","usage":{"input_tokens":10,"cached_input_tokens":4,"cache_write_input_tokens":1,"output_tokens":2}`),
		tokensRow(30, 10))
	book.Want(agenttest.Totals{Tokens: capsule.Tokens{Input: 175, Output: 2, CacheRead: 4, CacheWrite: 1}})
}

func TestARolloutThatIsArchivedAndCompressedAddsNothing(t *testing.T) {
	home := t.TempDir()
	rows := append([]string{metaRow("x", paginated), "{torn", scriptRow("s", "text(1)"), outputRow("s", scriptDone)}, firstTurn()...)
	live := agenttest.Write(t, filepath.Join(home, ".codex/sessions/2026/01/02/rollout-x.jsonl"), rows...)
	book := agenttest.Record(t, Adapter{}, live)
	before := book.Entries

	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	archive := Adapter{}.Roots(agent.Machine{Home: home, Getenv: func(string) string { return "" }})[1]
	agenttest.Append(t, filepath.Join(archive, "rollout-x.jsonl.zst"), string(encoder.EncodeAll([]byte(strings.Join(rows, "\n")), nil)))
	if err := os.Remove(live); err != nil {
		t.Fatal(err)
	}
	same(t, "entries", len(book.Record(archive).Entries), len(before))
	alone := agenttest.Record(t, Adapter{}, archive)
	alone.Want(agenttest.Totals{Calls: 2, Gaps: 1, Tokens: inputTokens(100)})
	same(t, "script", string(alone.Call("s").Arguments), `{"input":"text(1)"}`)
}

func TestATornRowCostsOnlyItself(t *testing.T) {
	path := agenttest.Write(t, "rollout.jsonl", metaRow("s", ""), shellRow("a", "ls"), `{"type":"response_item","payl`, shellRow("b", "ls"))
	last := outputRow("b", exitedWell)
	agenttest.Append(t, path, last[:30])
	book := agenttest.Record(t, Adapter{}, path)
	book.Want(agenttest.Totals{Calls: 2, NoResult: 2, Gaps: 1})

	agenttest.Append(t, path, last[30:]) // the result comes after the hook, and without its newline
	book.Record(path).Want(agenttest.Totals{Calls: 2, NoResult: 1, Gaps: 1})
}

func TestALaterRunReadsOnlyWhatIsNew(t *testing.T) {
	rows := []string{metaRow("s", paginated)}
	for n := range 2000 {
		id := "call_" + agent.Digest(uuidAt(n))
		rows = append(rows, turnRow(uuidAt(n)), saidRow("user", "private"), scriptRow(id, "private"), ranRow("exec-"+uuidAt(n), "private"), outputRow(id, scriptDone))
	}
	path := agenttest.Write(t, "rollout.jsonl", append(rows, scriptRow("open", "private"), shellRow("waiting", "private"))...)
	state := agenttest.Record(t, Adapter{}, path).State(path)
	if len(state) > 1000 || strings.Contains(string(state), "private") {
		t.Errorf("the state is large or holds content: %s", state)
	}
	agenttest.Append(t, path, saidRow("assistant", "done")+"\n")
	specs := 0
	for batch, err := range (Adapter{}).Read(agenttest.Source(t, path), state) {
		if specs += len(batch.Specs); err != nil {
			t.Fatal(err)
		}
	}
	same(t, "specs", specs, 1)
}

func TestOddBytesAreKept(t *testing.T) {
	large := strings.Repeat("a", 20<<20)
	book := agenttest.Record(t, Adapter{}, agenttest.Write(t, "rollout.jsonl", "\xef\xbb\xbf"+metaRow("s", "")+"\r", "",
		strings.Replace(saidRow("user", "a|b"), "|", "\u2028", 1),
		shellRow("a", "cat"), outputRow("a", exitedWell+large),
		strings.Replace(saidRow("assistant", "x|"), "|", "\\ud83d\xff", 1)))
	book.Want(agenttest.Totals{Calls: 1})
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"a\u2028b"})
	same(t, "replies", book.Texts(capsule.KindReply), []string{"x\ufffd\ufffd"})
	same(t, "result", len(book.Call("a").Outcome.Result), len(quoted(exitedWell+large)))
}
