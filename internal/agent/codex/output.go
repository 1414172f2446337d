package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An outcome is what the output of a call says. It has no flag for success, so
// the status comes from an exit code or from Codex's wording.
type outcome struct {
	result  json.RawMessage
	status  capsule.Status
	certain bool // the status is from an exit code
	millis  int64
	running bool   // a command goes on
	text    string // or only its header
	cell    string // a script goes on, under this id
}

func readOutput(raw jsontext.Value, tool string) outcome {
	var out outcome
	var text string
	switch raw.Kind() {
	case '"':
		if out.readWrapped(raw) {
			return out
		}
		text = jsonl.String(withoutBody(raw))
	case '[':
		text = textOfParts(raw)
	case '{': // the oldest rollouts
		var object struct {
			Content string `json:"content"`
			Success *bool  `json:"success"`
		}
		_ = jsonl.Decode(raw, &object) // it is an object
		if text = object.Content; object.Success != nil && !*object.Success {
			out.status = capsule.StatusFailure
		}
	}
	out.result = bytes.Clone(raw)
	out.readHeader(text)
	// A command that hands a patch to apply_patch has that tool's header below its own.
	if out.status == "" && tool == "exec_command" && strings.HasPrefix(text, "Wall time") {
		_, inner, _ := strings.Cut(text, "\nOutput:\n")
		out.readHeader(inner)
	}
	if out.text = text; out.status == "" {
		out.status = statusOf(text, tool)
	}
	return out
}

// textOfParts returns the header, which is the first part of an output. It decodes
// the others only if they may hold a script's error or a command that goes on.
func textOfParts(raw jsontext.Value) (text string) {
	if bytes.Contains(raw, []byte("Script error:")) || bytes.Contains(raw, []byte("session_id")) {
		return partsOf(raw).text()
	}
	_ = jsonl.Walk(raw, func(c *jsonl.Cursor) { // which only objects to its being a list
		for range c.Elements() {
			if text == "" {
				text = c.Member("text")
			}
		}
	})
	return text
}

// withoutBody shortens a JSON string that is a command's output to its header,
// which spares decoding the bulk of a rollout.
func withoutBody(raw jsontext.Value) jsontext.Value {
	if bytes.HasPrefix(raw, []byte(`"Command: `)) || bytes.HasPrefix(raw, []byte(`"Chunk ID: `)) || bytes.HasPrefix(raw, []byte(`"Exit code: `)) {
		from := 0
		if raw[2] == 'o' { // the command itself may hold anything
			from = max(0, bytes.Index(raw, []byte(`\nChunk ID: `)))
		}
		if n := bytes.Index(raw[from:], []byte(`\nOutput:\n`)); n >= 0 && raw[from+n-1] != '\\' {
			return append(raw[:from+n:from+n], '"')
		}
	}
	return raw
}

// readWrapped reads the JSON in a string that 0.40 gives for a command or a patch.
func (o *outcome) readWrapped(raw jsontext.Value) bool {
	if !bytes.HasPrefix(raw, []byte(`"{`)) || !bytes.Contains(raw, []byte("exit_code")) {
		return false
	}
	var code *int64
	var seconds float64
	object, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // bad UTF-8 is replaced as well as reported
	err := jsonl.Walk(object, func(c *jsonl.Cursor) {
		for name := range c.Members() {
			if string(name) != "metadata" {
				continue
			}
			for name := range c.Members() {
				switch string(name) {
				case "exit_code":
					code = readExitCode(c)
				case "duration_seconds":
					seconds, _ = strconv.ParseFloat(string(c.Text()), 64)
				}
			}
		}
	})
	if err != nil || code == nil || jsonl.TooDeep(object) {
		return false
	}
	o.result, o.millis = object, millis(seconds)
	o.exited(*code == 0)
	return true
}

// readHeader reads the lines that Codex puts ahead of "Output:". What follows is
// the command's, and is not believed.
func (o *outcome) readHeader(text string) {
	if strings.HasPrefix(text, "Command: ") { // 0.118, and it may span lines
		if start := strings.Index(text, "\nChunk ID: "); start >= 0 {
			text = text[start+1:]
		}
	}
	first := true
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch rest := line[strings.LastIndexByte(line, ' ')+1:]; {
		case hasPrefix(line, "Exit code: ", "Process exited with code "):
			o.exited(rest == "0")
		case strings.HasPrefix(line, "Process running with session ID "):
			o.status, o.running = capsule.StatusPartial, true
		case strings.HasPrefix(line, "Wall time"):
			figure := strings.TrimSuffix(strings.TrimLeft(line[len("Wall time"):], ": "), " seconds")
			seconds, _ := strconv.ParseFloat(figure, 64)
			o.millis = millis(seconds)
		case line == "Script completed":
			o.status = capsule.StatusSuccess
		case line == "Script failed":
			const mark = "Script error:\n"
			at := strings.LastIndex(text, mark)
			if o.status = capsule.StatusFailure; at >= 0 && refused(text[at+len(mark):]) {
				o.status = capsule.StatusBlocked
			}
		case strings.HasPrefix(line, "Script running with cell ID "):
			o.status, o.cell = capsule.StatusPartial, rest
		case line == "Script terminated", line == "aborted", strings.HasPrefix(line, "aborted by user"):
			o.status = capsule.StatusPartial
		case strings.HasPrefix(line, "Output:"), first && !hasPrefix(line, "Command: ", "Chunk ID: "):
			return
		}
		first = false
	}
}

func (o *outcome) exited(ok bool) {
	if o.status, o.certain = capsule.StatusFailure, true; ok {
		o.status = capsule.StatusSuccess
	}
}

// statusOf judges an output that has no exit code by its wording.
func statusOf(text, tool string) capsule.Status {
	class := Adapter{}.Class(tool)
	switch {
	case refused(text):
		return capsule.StatusBlocked
	case hasPrefix(text, tool+" failed", "failed in sandbox", "execution error", "exec error", "sandbox error", "unified exec failed",
		"unable to locate image", "unable to process image", "tool call error", "tool call failed", "err: ", "collab tool failed"),
		tool == "spawn_agent" && !strings.HasPrefix(text, "{"):
		return capsule.StatusFailure
	case class == "shell", class == "patch" && !strings.HasPrefix(text, "Success"):
		return capsule.StatusPartial // these tools say so when they succeed
	}
	return capsule.StatusSuccess
}

// refused reports whether an error says that a call was stopped before it began:
// by a hook, the user or a policy, or for input that Codex turned down.
func refused(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	return hasPrefix(text,
		"Command blocked by PreToolUse hook", "Tool call blocked by PreToolUse hook",
		"exec command rejected", "patch rejected", "rejected by user", "Rejected(", "This action was rejected",
		"user rejected MCP tool call", "user cancelled MCP tool call", "approval policy is ",
		"apply_patch verification failed", "failed to parse function arguments", "unsupported call", "unsupported custom tool call",
	) || strings.HasPrefix(text, "exec_command failed") && strings.Contains(text, `Rejected(`) &&
		!strings.Contains(text, "Failed to create unified exec process") ||
		strings.HasPrefix(first, "`") && strings.Contains(first, "` rejected: ")
}

// errorMessage returns the text of an error, which is a string or has a message.
func errorMessage(raw jsontext.Value) string {
	if raw.Kind() != '{' {
		return jsonl.String(raw)
	}
	var message string
	_ = jsonl.Walk(raw, func(c *jsonl.Cursor) { message = c.Member("message") }) // it is an object
	return cmp.Or(message, string(raw))
}

// millis converts seconds, and gives 0 for a figure that cannot be a duration.
func millis(seconds float64) int64 {
	if seconds > 0 && seconds < 1e9 {
		return int64(seconds*1000 + 0.5)
	}
	return 0
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
