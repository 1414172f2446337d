package synth

import "fmt"

// codexTurn writes a turn as Codex 0.125 does: most things once as an item for
// the model and once as an event for the screen.
func (s *Session) codexTurn(calls int) {
	if s.Totals.Prompts == 0 {
		s.codexRow("session_meta", `"id":%q,"timestamp":%q,"cwd":%s,"originator":"codex-tui","cli_version":"0.125.0","source":"cli","model_provider":"openai","base_instructions":{"text":%s},"git":{"branch":"main"}`,
			s.ID, s.tick(), quote(s.Cwd), quote(s.prose(codexPreambleSize)))
		s.codexRow("response_item", `"type":"message","role":"developer","content":[{"type":"input_text","text":%s}]`, quote(s.prose(codexPreambleSize)))
	}
	turn, prompt := s.uuid(), quote(s.prose(promptSize))
	s.codexRow("event_msg", `"type":"task_started","turn_id":%q,"model_context_window":258400`, turn)
	s.codexRow("turn_context", `"turn_id":%q,"cwd":%s,"approval_policy":"on-request","sandbox_policy":{"type":"workspace-write"},"model":"gpt-5.5","user_instructions":%s`,
		turn, quote(s.Cwd), quote(s.prose(codexContextSize)))
	s.codexRow("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":%s}]`, prompt)
	s.codexRow("event_msg", `"type":"user_message","message":%s,"images":[]`, prompt)
	for range calls {
		if s.chance(33) {
			s.codexRow("response_item", `"type":"reasoning","summary":[],"content":null,"encrypted_content":%q`, s.opaque(codexReasoningSize))
		}
		if s.chance(16) {
			s.codexReply("commentary")
		}
		s.codexCall(turn)
		s.codexTokens()
	}
	reply := s.codexReply("final_answer")
	s.codexTokens()
	s.codexRow("event_msg", `"type":"task_complete","turn_id":%q,"last_agent_message":%s`, turn, reply)
}

func (s *Session) codexRow(kind, format string, args ...any) {
	s.row(`{"timestamp":%q,"type":%q,"payload":{%s}}`, s.tick(), kind, fmt.Sprintf(format, args...))
}

func (s *Session) codexReply(phase string) string {
	text := quote(s.prose(replySize))
	s.codexRow("event_msg", `"type":"agent_message","message":%s,"phase":%q`, text, phase)
	s.codexRow("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}],"phase":%q`, text, phase)
	return text
}

func (s *Session) codexCall(turn string) {
	id, command, out := s.id("call"), quote(s.command()), s.code(codexOutputSize)
	exit, status := 0, "completed"
	if s.fails() {
		exit, status = 1, "failed"
	}
	s.codexRow("response_item", `"type":"function_call","name":"exec_command","arguments":%s,"call_id":%q`,
		quote(fmt.Sprintf(`{"cmd":%s,"workdir":%s,"yield_time_ms":1000}`, command, quote(s.Cwd))), id)
	if s.chance(55) {
		s.codexRow("event_msg", `"type":"exec_command_end","call_id":%q,"turn_id":%q,"command":["/bin/bash","-lc",%s],"cwd":%s,"source":"unified_exec_startup","stdout":"","stderr":"","aggregated_output":%s,"exit_code":%d,"duration":{"secs":0,"nanos":41000000},"status":%q`,
			id, turn, command, quote(s.Cwd), quote(out), exit, status)
	}
	s.codexRow("response_item", `"type":"function_call_output","call_id":%q,"output":%s`, id,
		quote(fmt.Sprintf("Chunk ID: 5f01c2\nWall time: 0.0410 seconds\nProcess exited with code %d\nOriginal token count: %d\nOutput:\n%s", exit, len(out)/4, out)))
}

func (s *Session) codexTokens() {
	usage := func(t tokens) string {
		return fmt.Sprintf(`{"input_tokens":%d,"cached_input_tokens":%d,"output_tokens":%d,"reasoning_output_tokens":0,"total_tokens":%d}`,
			t.input+t.cached, t.cached, t.output, t.input+t.cached+t.output)
	}
	last := s.spend()
	s.codexRow("event_msg", `"type":"token_count","info":{"total_token_usage":%s,"last_token_usage":%s,"model_context_window":258400},"rate_limits":null`, usage(s.used), usage(last))
}
