package cursor

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

type (
	object = map[string]any
	totals = agenttest.Totals
)

func text(v any) string { return string(agent.Raw(v)) }

// id returns a call id such as a provider gives.
func id(word string) string { return "toolu_" + agent.Digest(word) }

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A desk is a throwaway home with a real ledger, since that is where sources are joined.
type desk struct {
	*testing.T
	m        agent.Machine
	ledger   *ledgertest.Ledger
	recorder *record.Recorder
}

func machine(t testing.TB) agent.Machine {
	return agent.Machine{Home: settings.RealPath(t.TempDir()), OS: "linux", Getenv: func(string) string { return "" }}
}

func newDesk(t *testing.T) *desk {
	d := &desk{T: t, m: machine(t), ledger: ledgertest.New(t)}
	var err error
	d.recorder, err = record.New(&config.Config{}, d.ledger.Ledger)
	must(t, err)
	return d
}

func (d *desk) try(session string, paths ...string) error {
	finder := record.Finder{Session: session}
	for _, path := range paths {
		finder.Under(Adapter{}, path)
	}
	summary, err := d.recorder.Record(d.Context(), finder.Sources)
	return errors.Join(append(append(finder.Problems, summary.Problems...), err)...)
}

func (d *desk) record() { d.Helper(); must(d, d.try("", Adapter{}.Roots(d.m)...)) }

// hook does with a payload what a recording hook does.
func (d *desk) hook(payload string) agent.Event {
	d.Helper()
	e, err := Adapter{}.Event(d.m, []byte(payload))
	must(d, err, d.try(e.Session, e.Transcripts...))
	if len(e.Specs) > 0 {
		_, err = d.recorder.Seal(d.Context(), ledger.Write{Agent: name, Session: e.Session, Origin: format.FromHook, Dir: e.Dir, Specs: e.Specs}, &record.Summary{})
		must(d, err)
	}
	return e
}

func (d *desk) want(session string, want totals) {
	d.Helper()
	c := d.ledger.Chain(name, session)
	if got := (totals{Calls: int(c.ToolCalls), Failed: int(c.Failed), NoResult: int(c.NoResult), Gaps: int(c.Gaps), Tokens: c.Tokens}); got != want {
		d.Errorf("session %s has %+v, want %+v", session, got, want)
	}
}

func (d *desk) wantKinds(session, want string) {
	d.Helper()
	if got := d.ledger.Kinds(name, session); got != want {
		d.Errorf("session %s has %q, want %q", session, got, want)
	}
}

func (d *desk) count(session string, kind capsule.Kind) int {
	return strings.Count(d.ledger.Kinds(name, session), string(kind))
}

func (d *desk) wantText(session string, texts ...string) {
	d.Helper()
	for _, want := range texts {
		if !strings.Contains(d.ledger.Text(name, session), want) {
			d.Errorf("session %s lacks %q", session, want)
		}
	}
}

// transcript writes a file, named from the agent-transcripts folder of /work/shop.
func (d *desk) transcript(file string, lines ...string) {
	agenttest.Write(d, filepath.Join(projectsDir(d.m), "work-shop", transcriptsFolder, file), lines...)
}

func said(role string, parts ...object) string {
	return text(object{"role": role, "message": object{"content": parts}})
}

func words(s string) object { return object{"type": "text", "text": s} }

func asked(s string) object { return words("<user_query>\n" + s + "\n</user_query>") }

func use(tool string, input any) object {
	return object{"type": "tool_use", "name": tool, "input": input}
}

func fired(event, thread string, fields object) string {
	fields["hook_event_name"], fields["conversation_id"], fields["workspace_roots"] = event, thread, []string{"/work/shop"}
	return text(fields)
}

// A database stays open, as Cursor keeps it, so that its newest rows are in its log.
type database struct {
	testing.TB
	*sql.DB
	path string
}

func open(t testing.TB, path, schema string) database {
	must(t, settings.Write(path, []byte{}, false))
	db, err := sql.Open("sqlite", path)
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	d := database{t, db, path}
	d.run("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;" + schema)
	return d
}

func (d database) run(statement string, args ...any) {
	d.Helper()
	_, err := d.Exec(statement, args...)
	must(d, err)
}

func newEditor(t testing.TB, path string) database {
	return open(t, path, `CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
		CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)`)
}

func (d database) put(key string, value any) {
	d.run("INSERT INTO cursorDiskKV VALUES (?, ?)", key, value)
}

// composer saves a conversation, whose bubbles get the ids a, b, c and so on.
func (d database) composer(thread string, fields object, bubbles ...object) {
	var headers []object
	for i, b := range bubbles {
		own := string(rune('a' + i))
		headers = append(headers, object{"bubbleId": own, "type": b["type"]})
		if i%2 == 0 { // values come as text or as bytes
			d.put(bubbleKey(thread, own), text(b))
		} else {
			d.put(bubbleKey(thread, own), []byte(text(b)))
		}
	}
	fields["fullConversationHeadersOnly"], fields["createdAt"] = headers, 1780000000000
	d.put(composerPrefix+thread, text(fields))
}

func user(s string) object { return object{"type": 1, "text": s} }

func reply(s string) object { return object{"type": 2, "text": s} }

func tool(name, word, status string, args, result any, more ...string) object {
	data := object{"name": name, "toolCallId": id(word), "status": status, "rawArgs": "", "params": text(args)}
	if result != nil {
		data["result"] = text(result)
	}
	for i := 0; i < len(more); i += 2 {
		data[more[i]] = more[i+1]
	}
	return object{"type": 2, "capabilityType": 15, "toolFormerData": data}
}

func newStore(t testing.TB, m agent.Machine, thread string) database {
	return open(t, filepath.Join(dir(m), "chats", "0123", thread, storeFile),
		"CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB); CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
}

func (d database) blob(data string) []byte {
	sum := sha256.Sum256([]byte(data))
	d.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", hex.EncodeToString(sum[:]), []byte(data))
	return sum[:]
}

// messages makes these the session's list.
func (d database) messages(blobs ...string) {
	root := "\x50\x01" // a number, as real roots have
	for _, blob := range blobs {
		root += "\x0a\x20" + string(d.blob(blob))
	}
	d.root(root + "\x12\x20" + string(d.blob("metadata")))
}

func (d database) root(root string) {
	meta := object{"agentId": filepath.Base(filepath.Dir(d.path)), "latestRootBlobId": hex.EncodeToString(d.blob(root)), "createdAt": 1780000000000}
	d.run("INSERT OR REPLACE INTO meta VALUES ('0', ?)", hex.EncodeToString(agent.Raw(meta)))
}

func stored(role string, parts ...object) string { return text(object{"role": role, "content": parts}) }

func storedCall(id, tool string, args object) string {
	return stored("assistant", object{"type": "tool-call", "toolCallId": id, "toolName": tool, "args": args})
}

func storedResult(id, tool, result string) string {
	return stored("tool", object{"type": "tool-result", "toolCallId": id, "toolName": tool, "result": result})
}
