package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/uuid"
	_ "modernc.org/sqlite" // the driver
)

// An editor is a state.vscdb that stays open with a write-ahead log, as Cursor keeps it.
type editor struct {
	machine
	db      *sql.DB
	path    string
	headers map[string][]map[string]any
}

func newEditor(b *bench) *editor {
	e := &editor{machine: b.machine(b.folder()), headers: map[string][]map[string]any{}}
	base := ".config"
	if runtime.GOOS == "darwin" {
		base = "Library/Application Support"
	}
	e.path = filepath.Join(e.home, base, "Cursor/User/globalStorage/state.vscdb")
	check(os.MkdirAll(filepath.Dir(e.path), 0o700))
	var err error
	e.db, err = sql.Open("sqlite", e.path)
	check(err)
	e.db.SetMaxOpenConns(1)
	e.run("PRAGMA synchronous = OFF; CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
	return e
}

func (e *editor) run(statement string, args ...any) {
	_, err := e.db.Exec(statement, args...)
	check(err)
}

func (e *editor) put(key string, value any) {
	text, err := json.Marshal(value)
	check(err)
	e.run("INSERT INTO cursorDiskKV VALUES (?, ?)", key, string(text))
}

// turn adds a prompt and its calls to a conversation.
func (e *editor) turn(conversation string, calls int) {
	add := func(bubble map[string]any) {
		id := uuid.NewString()
		e.headers[conversation] = append(e.headers[conversation], map[string]any{"bubbleId": id, "type": bubble["type"]})
		e.put("bubbleId:"+conversation+":"+id, bubble)
	}
	e.run("BEGIN")
	add(map[string]any{"type": 1, "text": "Run the tests again."})
	for range calls {
		add(map[string]any{"type": 2, "toolFormerData": map[string]any{
			"name": "run_terminal_command_v2", "toolCallId": "tool_" + uuid.NewString(), "status": "completed",
			"params": `{"command":"go test ./..."}`, "result": `{"output":"` + strings.Repeat("ok shop/cart 0.02s ", 200) + `"}`,
		}})
	}
	e.put("composerData:"+conversation, map[string]any{"status": "completed", "fullConversationHeadersOnly": e.headers[conversation]})
	e.run("COMMIT")
}

func (e *editor) size() int64 {
	info, err := os.Stat(e.path)
	check(err)
	return info.Size()
}

func cursorHook(b *bench) {
	rounds, bytes := pick(b, 100, 20), pick[int64](b, 1e9, 50e6)
	large, small := newEditor(b), newEditor(b)
	for large.size() < bytes {
		large.turn(uuid.NewString(), 200)
		clear(large.headers)
	}
	conversation := uuid.NewString()
	stop := func(e *editor) timing {
		e.turn(conversation, turnCalls)
		return silent(withInput(e.purser("hook", "cursor"), map[string]any{
			"hook_event_name": "stop", "conversation_id": conversation, "workspace_roots": []string{"/work/shop"},
		}))
	}
	for _, e := range []*editor{large, small} {
		defer e.db.Close()
		e.run("PRAGMA journal_mode = WAL")
		stop(e) // creates the ledger
	}
	settle()
	took := interleave(rounds, func(int) timing { return stop(large) }, func(int) timing { return stop(small) })
	expect("calls from the large database", large.totals().Calls, (rounds+1)*turnCalls)
	expect("calls from the small database", small.totals().Calls, (rounds+1)*turnCalls)
	b.table.atMost(fmt.Sprintf("Cursor's stop hook on a state.vscdb of %d MB, against %d MB", large.size()/1e6, small.size()/1e6+1),
		took[0].over(took[1]), 2, times, against(took[0], took[1]))
}
