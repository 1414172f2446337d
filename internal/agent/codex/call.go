package codex

import (
	"cmp"
	"encoding/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An openCall is what a result needs to know of its call.
type openCall struct {
	Key     string   `json:"key,omitzero"` // if it is not the id
	Global  string   `json:"global,omitzero"`
	Tool    string   `json:"tool,omitzero"`
	Start   int64    `json:"start,omitzero"`
	Effects []string `json:"effects,omitempty"` // what it will have done if it succeeds
	Cell    string   `json:"cell,omitzero"`     // of the script that it waits for

	// Status and Millis are from Codex's own account, which comes before the output.
	Status capsule.Status `json:"status,omitzero"`
	Millis int64          `json:"ms,omitzero"`
}

// call reads a call that the model made.
func (p *parser) call(r *row) capsule.Spec {
	v := &r.Payload
	if v.Type == "local_shell_call" {
		v.Name, v.CallID = "local_shell", cmp.Or(v.CallID, v.ID)
	}
	id, tool, arguments := v.CallID, toolName(v.Namespace, v.Name), argumentsOf(v)
	s := p.callSpec(id, v.ID, tool, arguments)
	open := openCall{Global: s.GlobalID, Tool: tool, Start: jsonl.Millis(r.at)}
	if s.Key != id {
		open.Key = s.Key
	}
	if v.Type == "custom_tool_call" && tool == scriptTool && p.Thread.Items && id != "" {
		return p.openScript(r, open)
	}

	in := inputOf(arguments)
	var edits []fileEdit
	switch (Adapter{}).Class(tool) {
	case "shell":
		c := in.Command
		s.Summary, edits = c.line(), editsOf(c.patch(), jsonl.Abs(p.Cwd, cmp.Or(in.Workdir, ".")))
		s.Fingerprint = commandFingerprint(s.Summary)
	case "patch":
		edits = editsOf(in.Text, p.Cwd)
		s.Summary, s.Fingerprint = pathsOf(edits), patchFingerprint(edits)
	default:
		s.Summary = cmp.Or(in.Task, in.Subject, in.Text)
		s.Fingerprint = argumentsFingerprint(v.Namespace+v.Name, arguments)
	}
	if open.Effects = effectsOf(edits); tool == "wait" {
		open.Cell = in.Cell
	}
	if id != "" {
		p.Open.Put(id, open, maxOpenCalls)
	}
	return s
}

// callSpec returns the spec of a call, with its keys and authority.
func (p *parser) callSpec(id, item, tool string, arguments json.RawMessage) capsule.Spec {
	s := capsule.Spec{Kind: capsule.KindCall, Key: id, GlobalID: id}
	switch {
	case id == "":
		s = p.textSpec(capsule.KindCall, tool, string(arguments))
	case !jsonl.Random(id):
		// The running total tells one response of a turn from the next.
		s.GlobalID = agent.Digest(p.scope(), p.Total.id(), id, item, tool, string(arguments))
		s.Key = p.Keys.Key(id, s.GlobalID)
		// A sub-agent's rollout is read by itself, but shares its parent's chain.
		if name := p.Thread.agent(); name != "" && jsonl.Numbered(id) {
			s.Key += "@" + name
		}
	}
	s.CallID, s.Tool, s.Arguments = id, tool, arguments
	p.authorise(&s)
	return s
}

// authorise names the settings under which a call ran. A rollout does not say
// whether the user was asked, so no call is taken for approved.
func (p *parser) authorise(s *capsule.Spec) {
	if s.PermissionMode = p.Approval; p.Approval == "" {
		return
	}
	if s.PolicyReference = "approval_policy=" + p.Approval; p.Sandbox != "" {
		s.PolicyReference += " sandbox=" + p.Sandbox
	}
	if p.Approval == "never" {
		s.AuthorityType = capsule.Autonomous
	}
}

// resultOf returns the spec of a result, under the keys of its call.
func (p *parser) resultOf(call *capsule.Spec, result json.RawMessage, status capsule.Status) capsule.Spec {
	s := capsule.Spec{
		Kind: capsule.KindResult, Key: call.Key, GlobalID: call.GlobalID, CallID: call.CallID, Tool: call.Tool,
		Result: result, Status: status,
	}
	if status != capsule.StatusPartial {
		s.Success = new(status == capsule.StatusSuccess)
	}
	p.authorise(&s)
	return s
}

// output reads what the model was told of a call.
func (p *parser) output(r *row, specs []capsule.Spec) []capsule.Spec {
	id := r.Payload.CallID
	open, found := p.Open.Take(id)
	out := readOutput(r.Payload.Output, open.Tool)
	switch {
	case id == "":
		s := p.note("the output of an unknown call", "")
		s.Result = out.result
		return append(specs, s)
	case !found && p.Scripts.Get(id) != nil:
		return p.scriptOutput(r, id, out, specs)
	case open.Status == capsule.StatusBlocked, open.Status != "" && !out.certain && out.status != capsule.StatusBlocked:
		out.status = open.Status
	}
	call := capsule.Spec{Key: cmp.Or(open.Key, id), GlobalID: open.Global, CallID: id, Tool: open.Tool}
	if !found && jsonl.Random(id) {
		call.GlobalID = id
	}
	s := p.resultOf(&call, out.result, out.status)
	s.DurationMS = cmp.Or(open.Millis, out.millis, jsonl.Elapsed(open.Start, r.at))
	if out.status == capsule.StatusSuccess {
		s.SideEffects = open.Effects
	}
	if out.running && open.Status == "" && open.Tool != "write_stdin" {
		p.Running.Put(id, call.Key, maxRunning)
	}
	specs = append(specs, s)
	if open.Cell != "" && out.cell == "" {
		specs = p.cellEnded(r, open.Cell, out, specs)
	}
	return specs
}

// webSearch reads a search that the provider ran. What it found is not in the rollout.
func (p *parser) webSearch(v *payload, specs []capsule.Spec) []capsule.Spec {
	call := p.callSpec(v.ID, "", "web_search", argumentsOf(v))
	call.Summary = inputOf(call.Arguments).Subject
	status := capsule.StatusFailure
	if v.Status == "completed" {
		status = capsule.StatusSuccess
	}
	return append(specs, call, p.resultOf(&call, agent.Raw(map[string]string{"status": v.Status}), status))
}
