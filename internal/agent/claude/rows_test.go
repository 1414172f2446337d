package claude_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/claude"
)

// These build the rows of a transcript, cut to the members that matter.

func assistantRow(message string, blocks ...string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":%q,"content":[%s]}}`, message, strings.Join(blocks, ","))
}

func usageRow(message string, input, output int, blocks ...string) string {
	usage := fmt.Sprintf(`"usage":{"input_tokens":%d,"output_tokens":%d},"content"`, input, output)
	return strings.Replace(assistantRow(message, blocks...), `"content"`, usage, 1)
}

func toolUse(id, tool, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, tool, input)
}

func textBlock(text string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, text) }

func callRow(id string) string { return assistantRow("m-"+id, toolUse(id, "Bash", `{"command":"ls"}`)) }

func userRow(content string) string { return `{"type":"user","message":{"content":` + content + `}}` }

func promptRow(text string) string { return userRow(fmt.Sprintf("%q", text)) }

// resultRow puts text between quotes as it is.
func resultRow(id, text string) string {
	return userRow(`[{"type":"tool_result","tool_use_id":"` + id + `","content":"` + text + `"}]`)
}

func errorRow(id, text string) string {
	return strings.Replace(resultRow(id, text), `"tool_use_id"`, `"is_error":true,"tool_use_id"`, 1)
}

// with adds members to a row.
func with(members, row string) string { return "{" + members + "," + row[1:] }

// recordRows records one transcript, and checks that cutting it changes nothing.
func recordRows(t *testing.T, rows ...string) *agenttest.Book {
	t.Helper()
	path := agenttest.Write(t, "s.jsonl", rows...)
	agenttest.CutInvariant(t, claude.Adapter{}, path)
	return record(t, path)
}
