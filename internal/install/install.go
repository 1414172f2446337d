// Package install puts purser's hooks into agents' settings, takes them out again
// and checks that they fire. The adapters know the files; this package knows what
// holds for all of them.
package install

import (
	"fmt"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

// An Installer works on one user's agents.
type Installer struct {
	Machine agent.Machine
	// Home is purser's own folder, as an absolute path.
	Home string
	// Dir is the project whose own settings may switch hooks off.
	Dir string
	// DryRun plans each change, and writes nothing.
	DryRun bool
}

// A Request says which hooks to install.
type Request struct {
	Program string // a lasting, absolute path
	Gate    bool
	Notify  bool
	// FailClosed reports whether the gate is to be installed so that the agent
	// blocks when it fails. It is asked only if there is a gate.
	FailClosed func() (bool, error)
}

// A Change is what was done to one agent's settings, or in a dry run would be.
type Change struct {
	Hooks *agent.Hooks // as they are afterwards; nil if none are left
	Edits []agent.Edit
	Notes []string
	// Problems would keep the new hooks from firing. A dry run does not look for them.
	Problems []string
}

// Present returns the adapters that have hooks and whose agents are on the machine.
func Present(adapters []agent.Adapter, m agent.Machine) []agent.Hooker {
	var present []agent.Hooker
	for _, a := range adapters {
		if h, ok := a.(agent.Hooker); ok && h.Present(m) {
			present = append(present, h)
		}
	}
	return present
}

// Install makes the agent call purser. A gate that is there stays: only
// [Installer.Ungate] and [Installer.Uninstall] take it out.
func (in Installer) Install(a agent.Hooker, r Request) (Change, error) {
	setup, err := a.Inspect(in.Machine, in.Dir)
	if err != nil {
		return Change{}, err
	}
	hooks := agent.Hooks{Program: r.Program, Home: in.Home, Gate: r.Gate, Notify: r.Notify}
	var notes []string
	if _, gates := a.(agent.Gater); r.Gate && !gates {
		err := fmt.Errorf("%s has no hook that can stop a tool call", a.Info().Title)
		return Change{}, hint.Wrap(err, "`purser install %s` records it all the same", a.Info().Name)
	}
	if old := setup.Hooks; old != nil {
		if old.Gate && !r.Gate {
			hooks.Gate = true
			notes = append(notes, "The gate stays; `purser uninstall --gate` takes it out.")
		}
		if !samePath(old.Home, in.Home) {
			notes = append(notes, fmt.Sprintf("The hooks wrote to %s until now. What they recorded stays there.", old.Home))
		}
	}
	if hooks.Gate {
		if hooks.Strict, err = r.FailClosed(); err != nil {
			return Change{}, err
		}
	}
	if r.Notify && !in.hasNotify(a, hooks) {
		hooks.Notify = false
		notes = append(notes, a.Info().Title+" has no notify setting, so it gets hooks.")
	}
	change, err := in.hold(a, setup.Hooks, hooks)
	change.Notes = append(change.Notes, notes...)
	return change, err
}

// hasNotify reports whether asking for the notify setting makes any difference.
func (in Installer) hasNotify(a agent.Hooker, hooks agent.Hooks) bool {
	with, err := a.Install(in.Machine, hooks)
	hooks.Notify = false
	without, _ := a.Install(in.Machine, hooks) // a fault in both shows when installing
	return err != nil || !slices.EqualFunc(with.Edits, without.Edits, func(a, b agent.Edit) bool {
		return a.Path == b.Path && settings.Same(a.After, b.After)
	})
}

// Ungate takes the gate out, and leaves the hooks that record.
func (in Installer) Ungate(a agent.Hooker) (Change, error) {
	setup, err := a.Inspect(in.Machine, in.Dir)
	if err != nil || setup.Hooks == nil {
		return Change{}, err
	}
	hooks := *setup.Hooks
	hooks.Gate, hooks.Strict = false, false
	change, err := in.hold(a, setup.Hooks, hooks)
	if setup.Hooks.Gate {
		// The cross-check cannot tell this from a gate that was tampered with.
		change.Notes = append(change.Notes, "If a gated session goes on, its further calls are marked as having had no decision.")
	}
	return change, err
}

// hold replaces the hooks that are there, if any, and leaves a receipt.
func (in Installer) hold(a agent.Hooker, old *agent.Hooks, hooks agent.Hooks) (Change, error) {
	plan, err := a.Install(in.Machine, hooks)
	if err != nil {
		return Change{}, err
	}
	change := Change{Hooks: &hooks, Edits: plan.Edits, Notes: plan.Notes}
	if in.DryRun {
		return change, nil
	}
	if len(plan.Edits) > 0 {
		if err := in.applyWithReceipt(a, in.receiptOf(a, old), plan, receiptPath(hooks.Home, a)); err != nil {
			return Change{}, err
		}
	}
	setup, err := a.Inspect(in.Machine, in.Dir)
	change.Problems = setup.Problems
	return change, err
}

// Uninstall takes all of our hooks out. A file that nobody else has changed
// meanwhile is restored byte for byte, or removed if there was none.
func (in Installer) Uninstall(a agent.Hooker) (Change, error) {
	setup, err := a.Inspect(in.Machine, in.Dir)
	if err != nil {
		return Change{}, err
	}
	r := in.receiptOf(a, setup.Hooks)
	plan, err := r.removal(a, in.Machine)
	if err != nil {
		return Change{}, err
	}
	if !in.DryRun {
		if err := settings.Apply(plan); err != nil {
			return Change{}, err
		}
		r.removeFolders()
		r.discard()
	}
	return Change{Edits: plan.Edits, Notes: plan.Notes}, nil
}

// samePath allows for the slashes of a shell on Windows, and for links.
func samePath(a, b string) bool { return settings.RealPath(a) == settings.RealPath(b) }
