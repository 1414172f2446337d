package codex

import (
	"cmp"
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

// A script is one that has not ended.
type script struct {
	Call   openCall `json:"call"`
	Offset int64    `json:"offset"` // of its row
	Ran    bool     `json:"ran,omitzero"`
	// Cell is the id under which it goes on after its first output.
	Cell string `json:"cell,omitzero"`

	source string
}

func (s *script) noteKey() string { return "script:" + s.Call.Global }

func (p *parser) openScript(r *row, call openCall) capsule.Spec {
	s := script{Call: call, Offset: r.offset, source: string(r.Payload.Input)}
	p.Scripts.Put(string(r.Payload.CallID), s, maxScripts)
	return capsule.Spec{Kind: capsule.KindNote, Key: s.noteKey(), GlobalID: s.noteKey(), Summary: "script", Response: s.source}
}

// sourceOf returns a script's text. The state holds no content, so that of a
// script from an earlier run is read again.
func (p *parser) sourceOf(s *script) string {
	if s.source == "" {
		var r row
		if decodeRow(jsonl.LineAt(p.path, s.Offset), &r) == nil {
			s.source = string(r.Payload.Input)
		}
	}
	return s.source
}

// claim marks the script that made a call, and returns the key of its note. Codex
// does not name it, so among several it is one whose text has the clue.
func (p *parser) claim(tool, clue string) string {
	quoted := agent.Raw(clue)
	var able, fitting []*script
	for i := range p.Scripts {
		s := &p.Scripts[i].Value
		source := p.sourceOf(s)
		if len(p.Scripts) == 1 || strings.Contains(source, tool) {
			able = append(able, s)
		}
		if clue != "" && (strings.Contains(source, string(quoted)) || strings.Contains(source, clue)) {
			fitting = append(fitting, s)
		}
	}
	if len(fitting) == 0 && len(able) == 1 {
		fitting = able
	}
	if len(fitting) == 0 {
		if len(p.Scripts) > 0 {
			p.Unclaimed++
		}
		return ""
	}
	// The whole string is a better sign than a part of one, and then having run nothing yet.
	best, bestScore := fitting[0], -1
	for _, s := range fitting {
		score := 0
		if strings.Contains(s.source, string(quoted)) {
			score += 2
		}
		if !s.Ran {
			score++
		}
		if score > bestScore {
			best, bestScore = s, score
		}
	}
	best.Ran = true
	return best.noteKey()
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
	if out.cell == "" && !p.hasRun(s, out.status) {
		return p.closeScript(r, id, out, specs)
	}
	note := p.note("output of the script", "")
	note.ParentKey, note.Result, note.Status, note.DurationMS = s.noteKey(), out.result, out.status, out.millis
	if s.Cell = out.cell; s.Cell == "" {
		p.dropScript(id)
	}
	return append(specs, note)
}

// cellEnded ends the script whose last output a call to wait has fetched.
func (p *parser) cellEnded(r *row, cell string, out outcome, specs []capsule.Spec) []capsule.Spec {
	for i := range p.Scripts {
		switch id, s := p.Scripts[i].Key, &p.Scripts[i].Value; {
		case s.Cell != cell:
		case p.hasRun(s, out.status):
			p.dropScript(id)
			return specs
		default:
			return p.closeScript(r, id, out, specs)
		}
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
	return append(specs, call, result)
}

// abandonScripts ends a turn's scripts. One that made no call and gave no last
// output is a call without a result, which may still come.
func (p *parser) abandonScripts(specs []capsule.Spec) []capsule.Spec {
	for len(p.Scripts) > 0 {
		id := p.Scripts[0].Key
		ran := p.hasRun(&p.Scripts[0].Value, capsule.StatusPending)
		if s := p.dropScript(id); !ran {
			specs = append(specs, p.asCall(id, &s))
			p.Open.Put(id, s.Call, maxOpenCalls)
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
		Tool: scriptTool, Arguments: argumentsOf(&payload{Input: jsonl.Text(source)}), Summary: source, Model: p.Model,
	}
	if s.Call.Start != 0 {
		call.Timestamp = time.UnixMilli(s.Call.Start).UTC()
	}
	p.authorise(&call)
	return call
}
