// Package quill is the adapter that docs/writing-an-adapter.md builds. Quill is a
// made-up agent, so it is not in the list and not in the binary.
package quill

import (
	"cmp"
	"iter"
	"path/filepath"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// Adapter reads Quill's sessions.
type Adapter struct{}

func (Adapter) Info() agent.Info { return agent.Info{Name: "quill", Title: "Quill"} }

func (Adapter) Roots(m agent.Machine) []string {
	return []string{filepath.Join(m.Home, ".quill", "sessions")}
}

func (Adapter) Matches(path string) bool { return filepath.Ext(path) == ".jsonl" }

func (Adapter) Recognises(path string) bool {
	return jsonl.Sniff(path, func(text []byte) bool {
		var r row
		return jsonl.Decode(text, &r) == nil && r.Event == "quill_start"
	})
}

func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	const stateVersion = 1
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return &parser{path: src.Path} })
}

type row struct {
	Event  string         `json:"event"`
	ID     string         `json:"id"`
	At     jsonl.Text     `json:"at"`
	Text   string         `json:"text"`
	Exit   *int           `json:"exit"`
	Tokens capsule.Tokens `json:"tokens"`
}

// A parser's exported fields are saved between runs.
type parser struct {
	ID  string `json:"id"`
	Dir string `json:"dir"`

	path string
}

func (p *parser) Session() (id, dir string, known bool) {
	return cmp.Or(p.ID, filepath.Base(p.path)), p.Dir, p.ID != ""
}

func (p *parser) Parse(record jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	var r row
	if err := jsonl.Decode(record.Text, &r); err != nil {
		return nil, err
	}
	s := capsule.Spec{Key: cmp.Or(r.ID, record.ID()), Timestamp: r.At.Time()}
	switch r.Event {
	case "quill_start":
		p.ID, p.Dir = r.ID, r.Text
		return specs, nil
	case "ask":
		s.Kind, s.Prompt = capsule.KindPrompt, r.Text
	case "say":
		s.Kind, s.Response, s.Usage = capsule.KindReply, r.Text, r.Tokens.Usage()
	case "run":
		s.Kind, s.Tool, s.Summary = capsule.KindCall, "shell", r.Text
		s.Arguments = agent.Raw(map[string]string{"command": r.Text})
	case "ran":
		s.Kind, s.Result, s.Success = capsule.KindResult, agent.Raw(r.Text), new(r.Exit != nil && *r.Exit == 0)
	default:
		return specs, nil
	}
	return append(specs, s), nil
}
