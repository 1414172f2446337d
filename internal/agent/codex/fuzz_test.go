package codex

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
)

func FuzzRead(f *testing.F) {
	for _, rows := range [][]string{
		oldestRows(),
		forkOf(uuidAt(10), `,"session_id":"top","subagent_history_start_ordinal":3`),
		{
			metaRow("s", paginated), scriptRow("a", `tools.exec_command({cmd: "ls"})`), scriptRow("b", "text(1)"), ranRow("exec-c", "ls"),
			outputRow("b", "Script running with cell ID 1\nOutput:\n"), callRow("w", "wait", `{"cell_id":"1"}`), outputRow("w", scriptDone),
			outputRow("a", scriptDone+`{"chunk_id":"x","session_id":7,"output":""}`), turnRow(uuidAt(1)),
		},
		{
			metaRow("s", ""), typedRow("<a_b>x</a_b>"), callRow("a", "apply_patch", `{"input":"*** Add File: a\n+b\n*** Update File: c\n*** Move to: d"}`),
			envelope("event_msg", `"type":"item_completed","item":{"type":"FileChange","id":"exec-a","status":"completed","changes":{"a":{"type":"add","content":"b"}}}`),
			outputRow("a", `{"output":"","metadata":{"exit_code":0,"duration_seconds":1}}`),
			shellRow("b", "ls"), outputRow("b", "Command: ls\nChunk ID: 1\nProcess running with session ID 7\nOutput:\n"), ranRow("b", "ls"),
		},
	} {
		content := strings.Join(rows, "\n")
		f.Add([]byte(content), uint(len(content)/2))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) { agenttest.Fuzz(t, Adapter{}, "rollout.jsonl", data, cut) })
}
