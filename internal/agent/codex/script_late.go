package codex

import (
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// Codex 0.177 may tell of a script's call after the script's last output: of one that
// the user declined, at once, and of a command that goes on, when it ends. The script
// and that call must not both count.

// endScript takes the last output of a script that has shown no call so far.
func (p *parser) endScript(r *row, id string, out outcome, specs []capsule.Spec) []capsule.Spec {
	s := p.Scripts.Get(id)
	source := p.sourceOf(s)
	if out.status == capsule.StatusPartial && strings.Contains(source, "tools") ||
		out.status != capsule.StatusBlocked && strings.Contains(source, "exec_command") {
		s.Ending, s.Cell = r.offset, ""
		return specs
	}
	return p.closeScript(r, id, out, specs)
}

// settleScripts closes the scripts that have ended, once the model or the turn moves on.
func (p *parser) settleScripts(specs []capsule.Spec) []capsule.Spec {
	for _, entry := range slices.Clone(p.Scripts) {
		if entry.Value.Ending == 0 {
			continue
		}
		var last row
		_ = decodeRow(jsonl.LineAt(p.path, entry.Value.Ending), &last) // it was read before
		out := readOutput(last.Payload.Output, "")
		if s := p.Scripts.Get(entry.Key); !p.hasRun(s, out.status) {
			specs = p.closeScript(&last, entry.Key, out, specs)
			continue
		}
		p.dropScript(entry.Key)
		if last.Payload.CallID == entry.Key { // or else it is the result of a call to wait
			specs = append(specs, p.outputNote(&entry.Value, out))
		}
	}
	return specs
}

// commandsGoOn reads Codex's list of processes, such as "running 90 16 | exited; poll to
// collect 7". A new one is that of the script which has just ended without a call.
func (p *parser) commandsGoOn(text string) {
	list, ok := strings.CutPrefix(text, "<command_sessions>running ")
	if !ok {
		return
	}
	for process := range strings.FieldsSeq(list[:strings.IndexAny(list+"<", "|<")]) {
		if p.Processes.Get(process) != nil {
			continue
		}
		key := ""
		for i := range p.Scripts {
			if s := &p.Scripts[i].Value; s.Ending != 0 && !s.Ran {
				key, s.Ran = s.noteKey(), true
				break
			}
		}
		p.Processes.Put(process, key, maxRunning)
	}
}

// A span is the time in which a script ran.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// standIn remembers a script that was interrupted, and is sealed as a call. Nothing says
// whether it had begun a command, which Codex leaves running.
func (p *parser) standIn(s *script, key string, end time.Time) {
	if strings.Contains(p.sourceOf(s), "tools") {
		p.StandIns.Put(key, span{s.Call.Start, jsonl.Millis(end)}, maxScripts)
	}
}

// standInFor returns the key of the script that was counted in place of a call which
// began then, or "". A script stands in for one call.
func (p *parser) standInFor(started int64) string {
	for _, entry := range slices.Backward(p.StandIns) {
		if started > 0 && entry.Value.From-slackMillis <= started && started <= entry.Value.To {
			p.StandIns.Take(entry.Key)
			return entry.Key
		}
	}
	return ""
}
