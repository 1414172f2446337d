// Package why finds the calls that wrote a file or one of its lines, what each was asked
// for, and who let it run.
//
// Answers are plain data. Their text is as it was sealed, so a view must make it safe for
// its own medium.
package why

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// A Query names a file on this machine, which need not exist unless a line is asked about.
type Query struct {
	// Path is absolute, or relative to Dir.
	Path, Dir string
	// Line counts from 1. With 0 the question is about the whole file.
	Line int
	// Home is the user's, which is no project.
	Home string
	// Limit is the most changes to return, or 0 for all.
	Limit int
}

// An Answer lists the changes that fit a query, the newest first.
type Answer struct {
	Path string `json:"path"`
	Line int    `json:"line,omitzero"`
	// Text is the line as it is now.
	Text    string   `json:"text,omitzero"`
	Changes []Change `json:"changes"`
	// More says that there are older changes. The fields below then tell only of the newer ones.
	More bool `json:"more"`
	// Failed counts the calls on the file that failed or were refused.
	Failed int `json:"failed"`
	// Others counts the changes to the file that did not write the line.
	Others int `json:"others"`
	// Elsewhere lists a few other files that were written, whose paths end the same.
	Elsewhere []string `json:"elsewhere"`
}

// A Doubt says why a change is less sure.
type Doubt string

// The doubts.
const (
	FromCommand Doubt = "it is read from the words of a shell command"
	NoResult    Doubt = "the record does not show that the call succeeded"
	FolderGone  Doubt = "its folder is gone, and may not have been a worktree"
	CommonLine  Doubt = "the lines around it do not confirm that it is this one"
)

// A Change is one call that wrote the file.
type Change struct {
	Agent    string    `json:"agent"`
	Session  string    `json:"session"`
	SubAgent string    `json:"sub_agent,omitzero"`
	Sequence int64     `json:"sequence"`
	At       time.Time `json:"at"`
	Model    string    `json:"model,omitzero"`
	Branch   string    `json:"branch,omitzero"`
	Tool     string    `json:"tool"`
	// Action is wrote, edited or deleted.
	Action string `json:"action"`
	Path   string `json:"path"`
	// Part says that it wrote only a part of the line that was asked about.
	Part bool `json:"part,omitzero"`
	// Worktree is set if it happened in another checkout of the repository.
	Worktree string `json:"worktree,omitzero"`
	// Doubts is empty if the change is sure.
	Doubts []Doubt `json:"doubts"`
	// Prompt is the request behind the call. Of a sub-agent's call it is the person's, and
	// Task is what the sub-agent was told.
	Prompt  string `json:"prompt"`
	Task    string `json:"task,omitzero"`
	Allowed Leave  `json:"allowed"`
	// Command is set for a shell command, and Edit otherwise. Omitted counts its other lines.
	Command string `json:"command,omitzero"`
	Edit    []Line `json:"edit"`
	Omitted int    `json:"omitted,omitzero"`
}

type asker struct {
	Answer
	q        Query
	r        ledger.Source
	file     *file
	line     *target // nil for the whole file
	sessions map[[2]string]*session
}

type session struct {
	dir  string
	read func() (*timeline.Timeline, error)
	seen map[int]bool // entries
}

// Ask answers a query from a ledger and its index. It reads the file, and the
// repository's list of worktrees.
func Ask(ctx context.Context, x search.Searcher, r ledger.Source, q Query) (*Answer, error) {
	a := &asker{q: q, r: r, file: locate(q), sessions: map[[2]string]*session{}}
	a.Path, a.Line = a.file.path, q.Line
	if info, err := os.Stat(filepath.FromSlash(a.Path)); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", a.Path)
	}
	if q.Line != 0 {
		lines, err := a.file.lines()
		if err != nil {
			return nil, err
		} else if q.Line < 0 || q.Line > len(lines) {
			return nil, fmt.Errorf("%s has %s, and no line %d", a.Path, term.Count(len(lines), "line"), q.Line)
		}
		a.Text, a.line = lines[q.Line-1], newTarget(lines, q.Line)
	}
	for _, base := range a.file.bases() {
		enough := len(a.Changes) + q.Limit
		err := x.Each(ctx, search.Query{Text: base, Exact: true, Kinds: []search.Kind{search.Call}}, func(c *search.Capsule) error {
			err := a.consider(ctx, c)
			if err == nil && q.Limit > 0 && len(a.Changes) > enough {
				return ledger.Stop
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(a.Changes, func(a, b Change) int { return b.At.Compare(a.At) })
	if a.More = q.Limit > 0 && len(a.Changes) > q.Limit; a.More {
		a.Changes = a.Changes[:q.Limit]
	}
	return &a.Answer, nil
}

func (a *asker) session(ctx context.Context, c *search.Capsule) (*session, error) {
	name := [2]string{c.Agent, c.Session}
	if a.sessions[name] == nil {
		chain, _, err := a.r.Chain(c.Agent, c.Session)
		if err != nil {
			return nil, err
		}
		read := sync.OnceValues(func() (*timeline.Timeline, error) { return timeline.Read(ctx, a.r, chain) })
		a.sessions[name] = &session{chain.Dir, read, map[int]bool{}}
	}
	return a.sessions[name], nil
}

// consider adds the change that a capsule tells of, if it does.
func (a *asker) consider(ctx context.Context, c *search.Capsule) error {
	s, err := a.session(ctx, c)
	if err != nil {
		return err
	}
	dir := cmp.Or(c.Dir, s.dir)
	// Most capsules only read the file, and a session is not read for those.
	change, ok := a.change(c.Status, c.SideEffects, decode(c.Arguments), dir, s.dir)
	if !ok {
		return nil
	}
	if c.Kind == capsule.KindCall && c.Status != capsule.StatusPending && !a.counts(c.Status, change) {
		return nil
	}
	t, err := s.read()
	if err != nil {
		return err
	}
	i := t.Find(c.Sequence)
	if i < 0 || s.seen[i] {
		return nil
	}
	s.seen[i] = true
	e, err := t.Entry(i)
	if err != nil || e.Call == nil {
		return err
	}
	if e.Call.Refused() && e.Status != capsule.StatusSuccess {
		e.Status = capsule.StatusBlocked
	}
	if change, ok = a.change(e.Status, append(e.SideEffects, c.SideEffects...), decode(e.Call.Arguments), dir, s.dir); !ok || !a.counts(e.Status, change) {
		return nil
	}
	change.Agent, change.Session, change.Sequence, change.At = c.Agent, c.Session, e.Sequence, e.At
	change.Model, change.Branch, change.Tool, change.Allowed = e.Model, e.Branch, e.Call.Tool, leaveOf(e.Call)
	err = change.quotePrompts(t, i, e)
	a.Changes = append(a.Changes, *change)
	return err
}

// counts reports whether a call belongs in the answer, and otherwise counts it.
func (a *asker) counts(status capsule.Status, change *Change) bool {
	switch {
	case status == capsule.StatusFailure, status == capsule.StatusBlocked:
		a.Failed++
	case change == nil:
		a.Others++
	default:
		return true
	}
	return false
}

// change reports whether a call was to write the file, and how. If it did not write the
// line that was asked about, the change is nil.
func (a *asker) change(status capsule.Status, sideEffects []string, arguments any, dir, sessionDir string) (_ *Change, touches bool) {
	scripts, named := scriptsOf(arguments)
	dir = resolve(dir, cmp.Or(named, "."))
	var effects []effect
	for _, text := range sideEffects {
		if verb, name, _ := strings.Cut(text, " "); verb == "wrote" || verb == "edited" || verb == "deleted" {
			effects = append(effects, effect{verb: verb, path: resolve(dir, name)})
		}
	}
	if len(effects) == 0 && (status == capsule.StatusFailure || status == capsule.StatusBlocked) {
		effects = attempted(arguments, dir)
	}
	for _, script := range scripts {
		effects = append(effects, follow(script, dir, a.q.Home)...)
	}
	for _, e := range effects {
		worktree, doubt, ok := a.file.is(e.path, sessionDir)
		if !ok {
			if status == capsule.StatusSuccess && e.script == "" && a.file.resembles(e.path) && len(a.Elsewhere) < 5 && !slices.Contains(a.Elsewhere, e.path) {
				a.Elsewhere = append(a.Elsewhere, e.path)
			}
			continue
		}
		touches = true
		if c := a.describe(e, arguments, dir); c != nil {
			if c.Worktree, c.Doubts = worktree, append(c.Doubts, doubt); status != capsule.StatusSuccess {
				c.Doubts = append(c.Doubts, NoResult)
			}
			c.Doubts = slices.DeleteFunc(c.Doubts, func(d Doubt) bool { return d == "" })
			return c, true
		}
	}
	return nil, touches
}

// attempted returns what a failed edit was to do, which its capsule does not list.
func attempted(arguments any, dir string) (effects []effect) {
	note := func(name string) bool {
		effects = append(effects, effect{verb: "edited", path: resolve(dir, name)})
		return true
	}
	if hunksOf(arguments, note) != nil {
		object, _ := arguments.(map[string]any)
		if name, ok := member(object, "filepath", "path", "targetfile", "notebookpath").(string); ok {
			note(name)
		}
	}
	return effects
}

// describe returns what an effect wrote, or nil if that was not the line asked about.
func (a *asker) describe(e effect, arguments any, dir string) *Change {
	c := &Change{Action: e.verb, Path: e.path, Command: e.script}
	if e.script != "" {
		if c.Doubts = []Doubt{FromCommand}; a.line != nil && (e.verb == "deleted" || !a.line.quotedBy(e.script+"\n"+e.text)) {
			return nil
		}
		return c
	}
	var hunks []hunk
	if e.verb != "deleted" {
		hunks = hunksOf(arguments, func(name string) bool {
			return resolve(dir, name) == e.path || strings.HasSuffix(e.path, "/"+resolve("", name))
		})
	}
	var lines []Line
	if a.line == nil {
		for _, h := range hunks {
			lines = append(lines, h.lines...)
		}
	} else if found, part, doubt := a.line.writtenBy(hunks); found != nil {
		lines, c.Part, c.Doubts = found, part, []Doubt{doubt}
	} else {
		return nil
	}
	c.Edit, c.Omitted = shown(lines)
	return c
}

// quotePrompts gives the whole of the prompt that entry i quotes.
func (c *Change) quotePrompts(t *timeline.Timeline, i int, e *timeline.Entry) error {
	c.Prompt = e.Request
	if e.SubAgent != nil {
		c.SubAgent, c.Task, c.Prompt = e.SubAgent.ID, e.Request, ""
	}
	// Word of an approval is no prompt of the user's: the work still answers the one before it.
	approved := false
	relayed := e.SubAgent == nil && agent.Unlabel(e.Request) != nil
	for i--; i >= 0 && (e.PromptID != "" || e.SubAgent != nil); i-- {
		if kind, _ := t.Peek(i); kind != capsule.KindPrompt && (kind != capsule.KindNote || !relayed) {
			continue
		}
		prompt, err := t.Entry(i)
		switch {
		case err != nil:
			return err
		case prompt.Kind == capsule.KindNote:
			approved = approved || prompt.EchoID == e.PromptID
		case (e.SubAgent != nil || approved) && prompt.SubAgent == nil, e.SubAgent == nil && (prompt.ID == e.PromptID || prompt.EchoID == e.PromptID):
			c.Prompt = prompt.Text
			return nil
		case prompt.ID == e.PromptID:
			c.Task = prompt.Text
		}
	}
	return nil
}
