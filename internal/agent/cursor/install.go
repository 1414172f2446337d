package cursor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// triggers leave out beforeShellExecution and its kin, which repeat preToolUse without an id.
func triggers() []settings.Trigger {
	return []settings.Trigger{
		{Event: "sessionStart", Timeout: 30, Starts: true},
		{Event: "beforeSubmitPrompt", Timeout: 30},
		{Event: guard, Timeout: 30, Guards: true},
		{Event: "postToolUse", Timeout: 30},
		{Event: "postToolUseFailure", Timeout: 30},
		{Event: "subagentStop", Timeout: 30},
		{Event: "stop", Timeout: 30},
		{Event: "sessionEnd", Timeout: 30},
	}
}

const guard = "preToolUse"

func hooksFile(m agent.Machine) string { return filepath.Join(dir(m), "hooks.json") }

// managedDir returns the folder of the hooks that an administrator imposes.
func managedDir(m agent.Machine) string {
	switch m.OS {
	case "darwin":
		return "/Library/Application Support/Cursor"
	case "windows":
		return cmp.Or(m.Getenv("ProgramData"), `C:\ProgramData`) + `\Cursor`
	}
	return "/etc/cursor"
}

func hookShell(m agent.Machine) settings.Shell {
	if m.OS == "windows" {
		return settings.PowerShell
	}
	return settings.POSIX
}

// A handler is an element of an event's list: {"version": 1, "hooks": {"stop": [handler]}}.
type handler struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout"`
	FailClosed bool   `json:"failClosed,omitzero"`
}

// An entry is one of our handlers in the file.
type entry struct {
	settings.Command
	event string
	path  settings.Path
}

func ours(file *settings.JSON) []entry {
	var entries []entry
	for _, event := range file.Keys(settings.Path{"hooks"}) {
		list := settings.Path{"hooks", event}
		for i := 0; file.Kind(list) == '[' && i < file.Len(list); i++ {
			if c, ok := settings.ParseLine(file.String(list.With(i, "command"))); ok && c.Agent == name {
				entries = append(entries, entry{c, event, list.With(i)})
			}
		}
	}
	return entries
}

// Present implements [agent.Hooker].
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(dir(m)) || settings.Exists(editorDir(m)) || settings.OnPath(m, "cursor-agent")
}

// Install implements [agent.Hooker].
func (Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	return hold(m, settings.Wanted(h, name, hookShell(m), triggers()))
}

// Uninstall implements [agent.Hooker].
func (Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return hold(m, nil) }

// hold makes these hooks our only ones. One that is there is changed where it stands.
func hold(m agent.Machine, hooks []settings.Hook) (agent.Plan, error) {
	file, err := settings.OpenJSON(hooksFile(m))
	if err != nil {
		return agent.Plan{}, err
	}
	version, had := settings.Path{"version"}, ours(file)
	if len(hooks) > 0 && file.Kind(version) == 0 {
		err = file.Set(version, 1)
	}
	handlerOf := func(h settings.Hook) handler { return handler{h.Command, h.Timeout, h.OnFailure != ""} }
	for _, e := range slices.Backward(had) {
		if i := slices.IndexFunc(hooks, func(h settings.Hook) bool { return h.Event == e.event }); i >= 0 {
			err = cmp.Or(err, file.Set(e.path, handlerOf(hooks[i])))
			hooks = slices.Delete(hooks, i, i+1)
		} else {
			err = cmp.Or(err, file.Remove(e.path))
		}
	}
	for _, h := range hooks {
		err = cmp.Or(err, file.Append(settings.Path{"hooks", h.Event}, handlerOf(h)))
	}
	if err != nil {
		return agent.Plan{}, err
	}
	return agent.Plan{Edits: file.Edits()}, nil
}

// Inspect implements [agent.Hooker].
func (Adapter) Inspect(m agent.Machine, _ string) (s agent.Setup, err error) {
	file, err := settings.OpenJSON(hooksFile(m))
	if err != nil {
		return s, err
	}
	entries := ours(file)
	for _, e := range entries {
		if guards := e.Gate && e.event == guard; s.Hooks == nil || guards {
			s.Hooks = &agent.Hooks{Program: e.Program, Home: e.Home, Gate: guards, Strict: guards && file.Kind(e.path.With("failClosed")) == 't'}
			s.Files, s.Probe = []string{file.Path()}, hookShell(m).Args(file.String(e.path.With("command")))
		}
	}
	if s.Hooks != nil {
		s.Problems = faults(file, entries)
	}
	return s, nil
}

// faults says where our hooks have been removed or changed so that they miss calls.
func faults(file *settings.JSON, entries []entry) []string {
	gated := slices.ContainsFunc(entries, func(e entry) bool { return e.Gate })
	remedy := "; run `purser install cursor`"
	if gated {
		remedy = "; run `purser install cursor --gate`"
	}
	var found []string
	if file.Kind(settings.Path{"version"}) != '0' {
		found = append(found, file.Path()+`: Cursor requires "version": 1; put it in`)
	}
	for _, trigger := range triggers() {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.event == trigger.Event })
		var e entry
		place, fault := file.Path(), ""
		if i >= 0 {
			e, place = entries[i], file.Place(entries[i].path)
		}
		switch matcher := file.String(e.path.With("matcher")); {
		case trigger.Guards && !gated:
		case i < 0:
			fault = "is missing"
		case matcher != "" && matcher != "*" && matcher != ".*":
			fault = fmt.Sprintf("fires only for %q", matcher)
		case cmp.Or(file.String(e.path.With("type")), "command") != "command":
			fault = `is not of the type "command"`
		case trigger.Guards && !e.Gate:
			fault = "lacks --gate"
		case e.Program != entries[0].Program || e.Home != entries[0].Home:
			fault = "names another program or home than the one on " + entries[0].event
		}
		if fault != "" {
			found = append(found, fmt.Sprintf("%s: the hook on %s %s%s", place, trigger.Event, fault, remedy))
		}
	}
	return found
}
