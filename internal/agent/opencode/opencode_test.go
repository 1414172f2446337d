package opencode

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/testenv"
)

func TestPublished(t *testing.T) {
	agenttest.Published(t, Adapter{}, agenttest.Counting{OutputExcludesReasoning: true})
}

// A desk is a data folder with a copy of a recorded database, under another channel's name.
type desk struct {
	*agenttest.Book
	t       *testing.T
	db      *sql.DB
	machine agent.Machine
}

func newDesk(t *testing.T, example string) *desk {
	d := &desk{Book: agenttest.New(t, Adapter{}), t: t, machine: agent.Machine{Home: t.TempDir(), Getenv: func(string) string { return "" }}}
	content, err := os.ReadFile(testenv.Root(t, "examples", name, example, "opencode.db"))
	d.must(err)
	path := filepath.Join(dataDir(d.machine), "opencode-local.db")
	d.must(os.MkdirAll(filepath.Dir(path), 0o700))
	d.must(os.WriteFile(path, content, 0o600))
	d.db, err = sql.Open("sqlite", path)
	d.must(err)
	t.Cleanup(func() { d.must(d.db.Close()) })
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) exec(query string) {
	d.t.Helper()
	_, err := d.db.ExecContext(d.t.Context(), query)
	d.must(err)
}

func (d *desk) record() *desk {
	d.t.Helper()
	for _, path := range databases(d.machine)[1:] {
		sources, err := Adapter{}.Split(agenttest.Source(d.t, path), "")
		d.must(err)
		for _, src := range sources {
			d.must(d.Read(src))
		}
	}
	return d
}

// plant writes the database's rows as the older tree.
func (d *desk) plant() {
	rows, err := d.db.QueryContext(d.t.Context(), `
		SELECT 'session/global/' || id, json_object('id', id, 'parentID', parent_id, 'directory', directory) FROM session
		UNION ALL SELECT 'message/' || session_id || '/' || id, data FROM message
		UNION ALL SELECT 'part/' || message_id || '/' || id, data FROM part`)
	d.must(err)
	defer rows.Close()
	for rows.Next() {
		var file, data string
		d.must(rows.Scan(&file, &data))
		agenttest.Write(d.t, filepath.Join(dataDir(d.machine), "storage", file+".json"), data)
	}
	d.must(rows.Err())
}

func TestTheTreeAndTheDatabaseAreMerged(t *testing.T) {
	for example, want := range map[string]agenttest.Totals{
		"fork":     {Calls: 2, Tokens: capsule.Tokens{Input: 402, Output: 82, CacheRead: 4000}},
		"subagent": {Calls: 3, Failed: 1, Tokens: capsule.Tokens{Input: 504, Output: 104, CacheRead: 5000}},
	} {
		d := newDesk(t, example)
		d.plant()
		d.record().Want(want)
		alone := agenttest.Record(t, Adapter{}, sessionsDir(d.machine))
		alone.Want(want)
		if before := len(d.Entries); len(d.Record(sessionsDir(d.machine)).Entries) != before {
			t.Errorf("%s: the tree added %q", example, d.Entries[before].Key)
		}
		for _, book := range []*agenttest.Book{d.Book, alone} {
			linked := slices.ContainsFunc(book.Entries, func(e agenttest.Entry) bool { return e.ParentKey == "call_spawn" && e.AgentID != "" })
			if example == "subagent" && (!linked || len(book.Dirs) != 1) {
				t.Errorf("linked: %v; chains: %v", linked, book.Dirs)
			}
		}
	}
}

func TestASessionThatIsReadWhileItGrows(t *testing.T) {
	whole, d := newDesk(t, "basic").record(), newDesk(t, "basic")
	d.exec(`CREATE TABLE m AS SELECT * FROM message ORDER BY id; CREATE TABLE p AS SELECT * FROM part; DELETE FROM message; DELETE FROM part`)
	for i := 1; i <= 12; i++ {
		id := fmt.Sprintf("(SELECT id FROM m WHERE rowid = %d)", i)
		d.exec(`INSERT INTO message SELECT id, session_id, time_created, 0, json_remove(data, '$.time.completed', '$.finish') FROM m WHERE id = ` + id)
		d.record().exec(`INSERT INTO part SELECT id, message_id, session_id, 0, 0, json_replace(json_remove(data, '$.time.end', '$.state.output'),
			'$.state.status', 'running', '$.text', iif(data->'$.time' IS NULL, data->>'$.text', 'half')) FROM p WHERE message_id = ` + id)
		d.record().exec(`REPLACE INTO part SELECT * FROM p WHERE message_id = ` + id + `; REPLACE INTO message SELECT * FROM m WHERE id = ` + id)
	}
	d.record().Want(whole.Totals())
	if got := d.Totals(); got.Calls != 10 || got.Failed != 3 || !slices.Equal(d.Texts(capsule.KindReply), whole.Texts(capsule.KindReply)) {
		t.Errorf("%+v, replies %q", got, d.Texts(capsule.KindReply))
	}
}

func TestManyPagesABrokenRowAndAClockSetBack(t *testing.T) {
	d := newDesk(t, "denied")
	d.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 250)
		INSERT INTO message SELECT 'm' || i, id, time_updated + 9000 + i, 0, '{"role":"assistant","tokens":{"cache":{"write":1}},"finish":"stop"}' FROM n, session`)
	d.record().exec(`INSERT INTO message SELECT 'early', id, 5, 5, '{torn' FROM session`)
	if got := d.record().Totals(); got.Tokens.CacheWrite != 250 || got.Gaps != 1 || got.Calls != 3 {
		t.Errorf("%+v", got)
	}
}

func TestALockedDatabaseIsAnError(t *testing.T) {
	d := newDesk(t, "denied")
	d.exec("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
	if sources, err := (Adapter{}).Split(agent.Source{Path: databases(d.machine)[1]}, ""); err == nil {
		t.Errorf("no error, and %d sources", len(sources))
	}
}

func TestAPatchsSideEffects(t *testing.T) {
	in := input{PatchText: "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n*** Move to: c\n*** Delete File: /d\n*** End Patch"}
	if got := in.effects("apply_patch", "/p"); !slices.Equal(got, []string{"wrote /p/a", "deleted /p/b", "wrote /p/c", "deleted /d"}) {
		t.Errorf("%q", got)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"role":"assistant","time":{"created":1700000000000}}`),
		[]byte(`{"type":"tool","tool":"bash","callID":"c","state":{"status":"completed","input":{"command":"ls"},"output":""}}`))
	f.Fuzz(func(t *testing.T, header, part []byte) {
		stored := storedMessage{row: row{id: "m", data: header}, parts: []row{{id: "p", data: part}}}
		for _, s := range new(page).decode(&stored).specs(nil) {
			if err := s.Validate(); err != nil {
				t.Error(err)
			}
		}
	})
}
