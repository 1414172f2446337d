package synth

import "fmt"

// claudeTurn writes a turn as Claude Code 2.1 does: a row for each block of a
// reply, and each result twice, once for the model and once for the screen.
func (s *Session) claudeTurn(calls int) {
	s.claudeRow("user", `"promptId":%q,"permissionMode":"default","message":{"role":"user","content":%s}`, s.uuid(), quote(s.prose(promptSize)))
	s.row(`{"type":"file-history-snapshot","messageId":%s,"snapshot":{"trackedFileBackups":{},"timestamp":%q},"isSnapshotUpdate":false}`, s.lastRow, s.tick())
	for range calls {
		block := s.claudeReply("tool_use")
		if s.chance(10) {
			block(`{"type":"thinking","thinking":%s,"signature":%q}`, quote(s.prose(replySize)), s.opaque(signatureSize))
		}
		if s.chance(40) {
			block(`{"type":"text","text":%s}`, quote(s.prose(replySize)))
		}
		id, call := s.id("toolu"), s.claudeCall()
		block(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, call.name, call.input)
		if s.chance(50) {
			s.claudeRow("progress", `"toolUseID":%q,"data":{"type":"bash_progress","output":%s}`, id, quote(s.code(progressSize)))
		}
		s.claudeRow("user", `"message":{"role":"user","content":[{"tool_use_id":%q,"type":"tool_result","content":%s,"is_error":%t}]},"toolUseResult":%s`,
			id, call.result, call.failed, call.detail)
	}
	s.claudeReply("end_turn")(`{"type":"text","text":%s}`, quote(s.prose(replySize)))
}

func (s *Session) claudeRow(kind, format string, args ...any) {
	parent := s.lastRow
	if parent == "" {
		parent = "null"
	}
	s.lastRow = quote(s.uuid())
	s.row(`{"parentUuid":%s,"isSidechain":false,"type":%q,%s,"uuid":%s,"timestamp":%q,"userType":"external","entrypoint":"cli","cwd":%s,"sessionId":%q,"version":"2.1.98","gitBranch":"main"}`,
		parent, kind, fmt.Sprintf(format, args...), s.lastRow, s.tick(), quote(s.Cwd), s.ID)
}

// claudeReply starts a reply, and returns the function that adds its blocks.
func (s *Session) claudeReply(stop string) func(format string, args ...any) {
	id, request, t := s.id("msg"), s.id("req"), s.spend()
	return func(format string, args ...any) {
		s.claudeRow("assistant", `"requestId":%q,"message":{"id":%q,"type":"message","role":"assistant","model":"claude-opus-4-6","content":[%s],"stop_reason":%q,"stop_sequence":null,`+
			`"usage":{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":%d,"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":0},"output_tokens":%d,"service_tier":"standard"}}`,
			request, id, fmt.Sprintf(format, args...), stop, t.input, t.cached, t.output)
	}
}

type claudeCall struct {
	name                  string
	input, result, detail string // JSON
	failed                bool
}

func (s *Session) claudeCall() claudeCall {
	f, path := fmt.Sprintf, quote(s.file())
	switch n := s.rand.IntN(100); {
	case n < 49:
		input, out := f(`{"command":%s,"description":"Check the project"}`, quote(s.command())), s.code(outputSize)
		if s.fails() {
			return claudeCall{"Bash", input, quote("Exit code 1\n" + out), quote("Error: Exit code 1\n" + out), true}
		}
		return claudeCall{"Bash", input, quote(out), f(`{"stdout":%s,"stderr":"","interrupted":false,"isImage":false}`, quote(out)), false}
	case n < 65:
		text := s.code(readSize)
		return claudeCall{"Read", f(`{"file_path":%s}`, path), quote(text), f(`{"type":"text","file":{"filePath":%s,"content":%s,"startLine":1}}`, path, quote(text)), false}
	case n < 79:
		was, is := s.code(editSize), s.code(editSize)
		return claudeCall{"Edit", f(`{"file_path":%s,"old_string":%s,"new_string":%s}`, path, quote(was), quote(is)), quote("The file has been updated:\n" + is),
			f(`{"filePath":%s,"oldString":%s,"newString":%s,"originalFile":%s,"structuredPatch":[{"oldStart":1,"oldLines":1,"newStart":1,"newLines":1,"lines":[%s,%s]}],"userModified":false,"replaceAll":false}`,
				path, quote(was), quote(is), quote(s.code(editedSize)), quote("-"+was), quote("+"+is)), false}
	case n < 81:
		text := quote(s.code(writeSize))
		return claudeCall{"Write", f(`{"file_path":%s,"content":%s}`, path, text), quote("File created successfully"),
			f(`{"type":"create","filePath":%s,"content":%s,"structuredPatch":[],"originalFile":null}`, path, text), false}
	}
	found := quote(s.code(searchSize))
	return claudeCall{"Grep", f(`{"pattern":%s,"path":%s,"output_mode":"content"}`, quote(s.code(commandSize)), quote(s.Cwd)), found,
		f(`{"mode":"content","numFiles":0,"filenames":[],"content":%s}`, found), false}
}
