package codex

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// scriptTool takes JavaScript that calls the other tools: Codex's code mode. The
// calls are those that the script made, and the script is a note that they point
// to. Only a script that made none is a call itself, which shows when it ends.
const scriptTool = "exec"

// slackMillis allows for a row that is stamped after its script has begun.
const slackMillis = 1000

// A script is one that has not ended.
type script struct {
	Call   openCall `json:"call"`
	Offset int64    `json:"offset"` // of its row
	Ran    bool     `json:"ran,omitzero"`
	// Cell is the id under which it goes on after its first output.
	Cell string `json:"cell,omitzero"`
	// Ending is the offset of its last output, if a call of it may yet come to light.
	Ending int64 `json:"ending,omitzero"`

	source string
}

func (s *script) noteKey() string { return "script:" + s.Call.Global }

func (p *parser) openScript(r *row, call openCall) capsule.Spec {
	s := script{Call: call, Offset: r.offset, source: r.Payload.Input}
	p.Scripts.Put(r.Payload.CallID, s, maxScripts)
	return capsule.Spec{Kind: capsule.KindNote, Key: s.noteKey(), GlobalID: s.noteKey(), Summary: "script", Response: s.source}
}

// sourceOf returns a script's text. The state holds no content, so that of a
// script from an earlier run is read again.
func (p *parser) sourceOf(s *script) string {
	if s.source == "" {
		var r row
		if decodeRow(jsonl.LineAt(p.path, s.Offset), &r) == nil {
			s.source = r.Payload.Input
		}
	}
	return s.source
}

// claim marks the script that made a call, and returns the key of its note. Codex
// does not name it, so of several it is the one whose text fits best: by the clue
// as a whole string, by the clue anywhere, or by being alone in naming the tool.
func (p *parser) claim(tool, clue string, started int64) string {
	quoted := string(agent.Raw(clue))
	var best, naming *script
	open, named, bestScore := 0, 0, 0
	for i := range p.Scripts {
		s := &p.Scripts[i].Value
		if started > 0 && started+slackMillis < s.Call.Start {
			continue
		}
		source, score := p.sourceOf(s), 0
		switch open++; {
		case len(p.Scripts) == 1, clue != "" && strings.Contains(source, quoted):
			score = 4
		case clue != "" && strings.Contains(source, clue):
			score = 2
		}
		if score > 0 && !s.Ran { // the same script may run twice at once
			score++
		}
		if score > bestScore {
			best, bestScore = s, score
		}
		if strings.Contains(source, tool) {
			naming, named = s, named+1
		}
	}
	if best == nil && named == 1 {
		best = naming
	}
	if best == nil {
		p.Unclaimed += min(open, 1)
		return ""
	}
	best.Ran = true
	return best.noteKey()
}

// leftRunning marks a script whose output shows that it started a command which
// goes on. Codex tells of that command when it ends, at the latest on exit.
func (p *parser) leftRunning(s *script, output string) {
	if !strings.Contains(output, `"session_id":`) || !strings.Contains(p.sourceOf(s), "exec_command") {
		return
	}
	for _, result := range strings.Split(output, `{"chunk_id":`)[1:] {
		head, _, _ := strings.Cut(result, `"output":`)
		_, process, _ := strings.Cut(head, `"session_id":`)
		process, _, _ = strings.Cut(process, ",")
		if _, err := strconv.ParseUint(process, 10, 32); err == nil && p.Processes.Get(process) == nil {
			p.Processes.Put(process, s.noteKey(), maxRunning)
			s.Ran = true
		}
	}
}

// patchesByCommand reports whether an open script may run apply_patch in a shell.
func (p *parser) patchesByCommand() bool {
	for i := range p.Scripts {
		source := p.sourceOf(&p.Scripts[i].Value)
		if strings.Contains(source, "apply_patch <<") || strings.Contains(source, "apply_patch<<") {
			return true
		}
	}
	return false
}

func (p *parser) scriptOutput(r *row, id string, out outcome, specs []capsule.Spec) []capsule.Spec {
	s := p.Scripts.Get(id)
	p.leftRunning(s, out.text)
	if out.cell == "" && !p.hasRun(s, out.status) {
		return p.endScript(r, id, out, specs)
	}
	note := p.outputNote(s, out)
	if s.Cell = out.cell; s.Cell == "" {
		p.dropScript(id)
	}
	return append(specs, note)
}

func (p *parser) outputNote(s *script, out outcome) capsule.Spec {
	note := p.note("output of the script", "")
	note.ParentKey, note.Result, note.Status, note.DurationMS = s.noteKey(), out.result, out.status, out.millis
	return note
}

// cellEnded ends the script whose last output a call to wait has fetched.
func (p *parser) cellEnded(r *row, cell string, out outcome, specs []capsule.Spec) []capsule.Spec {
	for i := range p.Scripts {
		id, s := p.Scripts[i].Key, &p.Scripts[i].Value
		if s.Cell != cell {
			continue
		}
		if p.leftRunning(s, out.text); !p.hasRun(s, out.status) {
			return p.endScript(r, id, out, specs)
		}
		p.dropScript(id)
		break
	}
	return specs
}

// hasRun reports whether a script that has ended made a call. One that no script
// could claim goes to the first that used a tool and was not stopped.
func (p *parser) hasRun(s *script, status capsule.Status) bool {
	if !s.Ran && p.Unclaimed > 0 && status != capsule.StatusBlocked && strings.Contains(p.sourceOf(s), "tools") {
		s.Ran = true
		p.Unclaimed--
	}
	return s.Ran
}

// closeScript appends a script that made no call as a call, and its result.
func (p *parser) closeScript(r *row, id string, out outcome, specs []capsule.Spec) []capsule.Spec {
	s := p.dropScript(id)
	call := p.asCall(id, &s)
	result := p.resultOf(&call, out.result, out.status)
	result.DurationMS = cmp.Or(jsonl.Elapsed(s.Call.Start, r.at), out.millis)
	result.Timestamp = r.at
	if out.status == capsule.StatusPartial {
		p.standIn(&s, call.Key, r.at)
	}
	return append(specs, call, result)
}

// abandonScripts ends a turn's scripts. One that made no call and gave no last
// output is a call without a result, which may still come.
func (p *parser) abandonScripts(r *row, specs []capsule.Spec) []capsule.Spec {
	for specs = p.settleScripts(specs); len(p.Scripts) > 0; {
		id := p.Scripts[0].Key
		ran := p.hasRun(&p.Scripts[0].Value, capsule.StatusPending)
		if s := p.dropScript(id); !ran {
			call := p.asCall(id, &s)
			specs = append(specs, call)
			p.Open.Put(id, s.Call, maxOpenCalls)
			p.standIn(&s, call.Key, r.at)
		}
	}
	return specs
}

func (p *parser) dropScript(id string) script {
	s, _ := p.Scripts.Take(id)
	if len(p.Scripts) == 0 {
		p.Unclaimed = 0
	}
	return s
}

func (p *parser) asCall(id string, s *script) capsule.Spec {
	source := p.sourceOf(s)
	call := capsule.Spec{
		Kind: capsule.KindCall, Key: cmp.Or(s.Call.Key, id), GlobalID: s.Call.Global, ParentKey: s.noteKey(), CallID: id,
		Tool: scriptTool, Arguments: argumentsOf(&payload{Input: source}), Summary: source, Model: p.Model,
	}
	if s.Call.Start != 0 {
		call.Timestamp = time.UnixMilli(s.Call.Start).UTC()
	}
	p.authorise(&call)
	return call
}
