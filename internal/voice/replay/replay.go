// Package replay plays the rig's recordings through the link and the filter, for tests and the benchmark.
package replay

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/filter"
	"github.com/purser-project/purser/internal/voice/link"
)

// A Result is what the voice would have been sent of one recording.
type Result struct {
	Name, Agent string
	// Raw is the bytes of the events that the adapter observes. Those that it never asks for
	// are left out, or they would flatter the filter.
	Raw  int
	Sent string
	// Wanted counts the commands, errors and replies of the script, and Lost lists those that were not sent.
	Wanted int
	Lost   []string
}

// Observe implements [link.Listener].
func (r *Result) Observe(record voice.Record) {
	if record.Text != "" {
		r.Sent += record.Text + "\n"
	}
}

// Received implements [link.Listener].
func (*Result) Received(string, bool) {}

// All replays each AGENT/SCENARIO under a folder whose agent can be talked to.
func All(root string) (results []*Result, err error) {
	recordings, _ := filepath.Glob(filepath.Join(root, "*", "*", "hooks.jsonl")) // a bad pattern matches nothing
	for _, path := range recordings {
		dir := filepath.Dir(path)
		variant := filepath.Base(filepath.Dir(dir))
		name, _, _ := strings.Cut(variant, "-")
		adapter, _ := all.Find(name)
		if t, ok := adapter.(agent.Talker); ok {
			r := &Result{Name: variant + "/" + filepath.Base(dir), Agent: t.Info().Title}
			results, err = append(results, r), errors.Join(err, r.play(t, dir), r.judge(dir))
		}
	}
	return results, err
}

// A player is a run with no agent. A recording may have several sessions, and its files have moved.
type player struct {
	agent.Run
	observer agent.Observer
	result   *Result
}

func (p player) Hear(payload []byte) (agent.Observation, error) {
	o, err := p.observer.Hear(payload)
	if o.Moves, o.Transcript = true, ""; o.Name != "" {
		p.result.Raw += len(payload)
	}
	return o, err
}

func (player) Answer(agent.Observation, bool) []byte { return nil }

func (r *Result) play(t agent.Talker, dir string) (failed error) {
	redactor, err := redact.New(nil)
	if err != nil {
		return err
	}
	l, p := link.New(&filter.Filter{Rows: t.Profile().Rows, Redactor: redactor}, func(err error) { failed = err }), player{observer: t.Observer(), result: r}
	l.Attach(p, r)
	defer l.Close()
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".jsonl" {
			return err
		}
		content, err := os.ReadFile(path)
		for line := range bytes.Lines(content) {
			if path == filepath.Join(dir, "hooks.jsonl") {
				_, refusal := l.Hear(line)
				err = errors.Join(err, refusal)
				continue
			}
			for _, o := range p.observer.Line(line) {
				r.Raw += len(o.JSON)
				l.Observe(o)
			}
		}
		return err
	})
	return errors.Join(err, failed)
}

// judge holds what was sent to what the scripted model did.
func (r *Result) judge(dir string) error {
	var expect struct {
		Calls []struct {
			ID     string `json:"id"`
			Do     string `json:"do"`
			OK     bool   `json:"ok"`
			Denied bool   `json:"denied"`
			Actor  string `json:"actor"`
			Input  any    `json:"input"`
			Nested []struct {
				Command string `json:"command"`
			} `json:"nested"`
		} `json:"tool_calls"`
		Texts []struct {
			Actor string `json:"actor"`
			Text  string `json:"text"`
		} `json:"assistant_texts"`
	}
	data, err := os.ReadFile(filepath.Join(dir, "expect.json"))
	if err := errors.Join(err, agent.Unmarshal(data, &expect)); err != nil {
		return err
	}
	want := func(what string, found bool) {
		if r.Wanted++; !found {
			r.Lost = append(r.Lost, r.Name+": "+what)
		}
	}
	whole := func(text string) { want(text, text != "" && strings.Contains(r.Sent, string(agent.Raw(text)))) }
	// The recordings name no error's text. Each agent has its own words for the scenarios' faults.
	faults := map[string]string{
		"shell": `(?i)code\W{1,3}3\b`, "edit": `not found in file|Failed to find|Could not find`,
		"read": `No such file|does not exist|ENOENT`, "denied": `Held by the test gate`,
	}
	seen := map[string]int{}
	for _, call := range expect.Calls {
		if call.Do == "shell" {
			whole(commandOf(call.Input))
		}
		for _, nested := range call.Nested {
			whole(nested.Command)
		}
		if call.Denied {
			call.Do = "denied"
		}
		if !call.OK {
			seen[call.Do]++
			want("the error of "+call.ID, faults[call.Do] != "" && len(regexp.MustCompile(faults[call.Do]).FindAllString(r.Sent, -1)) >= seen[call.Do])
		}
	}
	for _, reply := range expect.Texts {
		if reply.Actor == "main" {
			whole(reply.Text)
		}
	}
	return nil
}

// commandOf reads a shell call's input, or a script around it.
func commandOf(input any) string {
	fields, _ := input.(map[string]any)
	if script, ok := input.(string); ok {
		_ = agent.Unmarshal([]byte(regexp.MustCompile(`\{.*\}`).FindString(script)), &fields) // no command counts as lost
	}
	for _, key := range []string{"command", "cmd"} {
		if command, ok := fields[key].(string); ok {
			return command
		}
	}
	return ""
}
