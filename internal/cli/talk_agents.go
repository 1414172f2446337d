package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/install"
)

func talkers() (found []agent.Talker) {
	for _, adapter := range all.Adapters() {
		if t, ok := adapter.(agent.Talker); ok {
			found = append(found, t)
		}
	}
	return found
}

func talkerNames() (names []string) {
	for _, t := range talkers() {
		names = append(names, t.Profile().Program)
	}
	return names
}

func completeTalkers(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return talkerNames(), cobra.ShellCompDirectiveNoFileComp
}

func findTalker(name string) (agent.Talker, error) {
	adapter, err := all.Find(name)
	if t, ok := adapter.(agent.Talker); ok {
		return t, nil
	} else if err == nil {
		err = fmt.Errorf("%s has no way in for a spoken request", adapter.Info().Title)
	} else {
		err = fmt.Errorf("there is no agent %q", name)
	}
	return nil, hint.Wrap(err, "`purser talk` runs %s", strings.Join(talkerNames(), ", "))
}

// talkReport is what `purser doctor` says of an agent that can be talked to.
type talkReport struct {
	Program string `json:"program"` // empty if it is not on PATH
	Key     bool   `json:"key"`
	Way     string `json:"way"`
	note    string
}

func examineTalker(h agent.Hooker) *talkReport {
	t, ok := h.(agent.Talker)
	if !ok {
		return nil
	}
	p := t.Profile()
	r := &talkReport{Key: strings.TrimSpace(os.Getenv(voiceKey)) != "", Way: p.Way, note: "`purser talk " + p.Program + "` "}
	switch r.Program, _ = exec.LookPath(p.Program); {
	case r.Program == "":
		r.note += "needs `" + p.Program + "` on PATH."
	case !r.Key:
		r.note += "needs " + voiceKey + " for a call."
	default:
		r.note += "has the program and a key. Requests go through " + p.Way + "."
	}
	return r
}

// hooks returns those that this run must add to the installed ones, or nil.
func (t *talk) hooks(ctx context.Context, self string) (*agent.Hooks, error) {
	name, project := t.talker.Info().Name, checkout.Project(t.launch.Dir, t.cfg.Machine.Home)
	d := install.Doctor{Installer: installer(t.cfg, false), Environ: os.Environ()}
	d.FailClosed = func(home string) (bool, error) { return failClosed(ctx, home, project) }
	found := d.Examine(ctx, t.talker)
	ours := found.Hooks != nil && sameFolder(found.Hooks.Home, t.cfg.Home)
	gated := found.Hooks != nil && found.Hooks.Gate
	switch {
	case gated && !ours:
		t.warn(hint.Wrap(fmt.Errorf("the installed gate belongs to %s, so this page will not show the calls that it holds", found.Hooks.Home), "name that folder with --home"))
	case gated && len(found.Problems) > 0:
		// A second gate is no remedy: if both ran, one would use up the approval that the other needs.
		err := hint.Wrap(fmt.Errorf("the installed gate may not work: %s", found.Problems[0]), "`purser doctor %s` says more", name)
		if t.gate {
			return nil, err
		}
		t.warn(err)
	case ours && len(found.Problems) == 0 && (gated || !t.gate):
		return nil, nil
	}
	// Should an installed hook record too, a capsule's key keeps it from being sealed twice.
	h := &agent.Hooks{Program: self, Home: t.cfg.Home, Gate: t.gate}
	if !t.gate {
		return h, nil
	} else if _, gates := t.talker.(agent.Gater); !gates {
		return nil, fmt.Errorf("%s has no hook that can stop a tool call", t.talker.Info().Title)
	} else if err := gate.CheckPolicy(t.cfg, ""); err != nil {
		return nil, hint.Wrap(err, "every call would be denied; mend the policy first")
	}
	var err error
	h.Strict, err = d.FailClosed(t.cfg.Home)
	return h, err
}

func sameFolder(a, b string) bool {
	one, err := os.Stat(a)
	other, _ := os.Stat(b)
	return err == nil && os.SameFile(one, other)
}
