package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// A Table is the form in which Claude Code, Codex and Gemini CLI list their hooks:
// for each event a list of groups, and in each group a list of handlers.
//
//	{"hooks": {"Stop": [{"matcher": "…", "hooks": [{"type": "command", "command": "…"}]}]}}
type Table struct {
	*JSON
	// Agent is the name in the commands that count as ours.
	Agent string
	// Endings are what an adapter may add to our command line.
	Endings []string
}

// A Handler is one hook, as we write it.
type Handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitzero"` // in the agent's own unit
	Shell   string `json:"shell,omitzero"`
	// OnFailure is "block" to refuse the call when the command fails.
	OnFailure string `json:"onFailure,omitzero"`
}

// A Hook is a handler for an event.
type Hook struct {
	Event string
	Handler
}

// A Trigger is an event that we want to hear of.
type Trigger struct {
	Event   string
	Timeout int
	// Starts marks the event that starts a session, and Guards the one before a tool
	// call, which only the gate needs.
	Starts, Guards bool
}

// Wanted returns the hooks that h asks for, given an agent's triggers.
func Wanted(h agent.Hooks, name string, shell Shell, triggers []Trigger) []Hook {
	var hooks []Hook
	for _, trigger := range triggers {
		if trigger.Guards && !h.Gate {
			continue
		}
		command := NewCommand(h, name)
		command.Gate = h.Gate && (trigger.Starts || trigger.Guards)
		handler := Handler{Type: "command", Command: command.Line(shell), Timeout: trigger.Timeout}
		if trigger.Guards && h.Strict {
			handler.OnFailure = "block"
		}
		hooks = append(hooks, Hook{trigger.Event, handler})
	}
	return hooks
}

// An Entry is a handler in a table, ours or not, and its place.
type Entry struct {
	Event        string
	Group, Index int
	Ours         bool
	Command      Command // if Ours
}

// Path returns the path of the handler.
func (e Entry) Path() Path { return e.group().With("hooks", e.Index) }

func (e Entry) group() Path { return Path{"hooks", e.Event, e.Group} }

// OpenTable reads the table in a file, which need not exist.
func OpenTable(path, name string) (Table, error) {
	j, err := OpenJSON(path)
	return Table{JSON: j, Agent: name}, err
}

// Entries returns every handler, in the file's order.
func (t Table) Entries() []Entry {
	var entries []Entry
	for _, event := range t.Keys(Path{"hooks"}) {
		for group := range t.elements(Path{"hooks", event}) {
			for index := range t.elements(Path{"hooks", event, group, "hooks"}) {
				e := Entry{Event: event, Group: group, Index: index}
				line := t.String(e.Path().With("command"))
				for _, ending := range t.Endings {
					line = strings.TrimSuffix(line, ending)
				}
				if c, ok := ParseLine(line); ok && c.Agent == t.Agent {
					e.Ours, e.Command = true, c
				}
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// Matcher returns the pattern of the handler's group, or "".
func (t Table) Matcher(e Entry) string { return t.String(e.group().With("matcher")) }

func (t Table) narrowed(e Entry) bool { return t.Matcher(e) != "" && t.Matcher(e) != "*" }

func (t Table) elements(p Path) int {
	if t.Kind(p) != '[' {
		return 0
	}
	return t.Len(p)
}

// Hold makes the given hooks, at most one for an event, our only ones. A hook of
// ours is changed where it stands and a new one goes last, so that other handlers
// move only when one of ours before them is removed.
func (t Table) Hold(hooks []Hook) error {
	placed := map[string]bool{}
	for _, e := range slices.Backward(t.Entries()) {
		if !e.Ours {
			continue
		}
		var err error
		i := slices.IndexFunc(hooks, func(h Hook) bool { return h.Event == e.Event })
		if i < 0 || placed[e.Event] || t.narrowed(e) {
			err = t.remove(e)
		} else {
			placed[e.Event] = true
			err = t.Set(e.Path(), hooks[i].Handler)
		}
		if err != nil {
			return err
		}
	}
	for _, h := range hooks {
		if !placed[h.Event] {
			if err := t.Append(Path{"hooks", h.Event}, map[string][]Handler{"hooks": {h.Handler}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove takes out a handler, and with the last one its group, whose matcher would
// otherwise stay behind without the list that the agent requires.
func (t Table) remove(e Entry) error {
	if t.Len(e.group().With("hooks")) == 1 {
		return t.Remove(e.group())
	}
	return t.Remove(e.Path())
}

// Setup describes the hooks of ours that the table holds. Its Probe runs the gate's
// hook if there is one.
func (t Table) Setup(shell Shell, triggers []Trigger) agent.Setup {
	var s agent.Setup
	for _, e := range t.Entries() {
		if !e.Ours {
			continue
		}
		guards := e.Command.Gate && slices.ContainsFunc(triggers, func(tr Trigger) bool { return tr.Guards && tr.Event == e.Event })
		if s.Hooks == nil || guards {
			s.Hooks = &agent.Hooks{Program: e.Command.Program, Home: e.Command.Home, Gate: guards}
			s.Hooks.Strict = guards && t.String(e.Path().With("onFailure")) == "block"
			line := t.String(e.Path().With("command"))
			if strings.HasPrefix(line, "& ") {
				shell = PowerShell
			}
			s.Files, s.Probe = []string{t.path}, shell.Args(line)
		}
	}
	return s
}

// Faults says where hooks of ours, of which the table holds some, have been removed
// or changed so that they miss calls.
func (t Table) Faults(triggers []Trigger) []string {
	ours := slices.DeleteFunc(t.Entries(), func(e Entry) bool { return !e.Ours })
	gated := slices.ContainsFunc(ours, func(e Entry) bool { return e.Command.Gate })
	remedy := "; run `purser install " + t.Agent + "`"
	if gated {
		remedy = "; run `purser install " + t.Agent + " --gate`"
	}
	var faults []string
	for _, trigger := range triggers {
		i := slices.IndexFunc(ours, func(e Entry) bool { return e.Event == trigger.Event })
		place, fault := t.path, ""
		if i >= 0 {
			place = t.Place(ours[i].Path())
		}
		switch {
		case trigger.Guards && !gated:
		case i < 0:
			fault = "is missing"
		case t.String(ours[i].Path().With("type")) != "command":
			fault = `lacks "type": "command"`
		case t.narrowed(ours[i]):
			fault = fmt.Sprintf("fires only for %q", t.Matcher(ours[i]))
		case trigger.Guards && !ours[i].Command.Gate:
			fault = "lacks --gate"
		case trigger.Guards && t.Kind(ours[i].Path().With("async")) == 't':
			fault = "runs in the background, too late to stop a call"
		case ours[i].Command.Program != ours[0].Command.Program || ours[i].Command.Home != ours[0].Command.Home:
			fault = "names another program or home than the one on " + ours[0].Event
		}
		if fault != "" {
			faults = append(faults, fmt.Sprintf("%s: the hook on %s %s%s", place, trigger.Event, fault, remedy))
		}
	}
	return faults
}
