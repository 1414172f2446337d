package gate

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/policy"
)

// A policy never looks at the disk, so this file finds out for it where a call is made.

// PlaceOf returns the place of a call that is made in dir. The hook settings of every
// adapter count as the gate itself, whichever agent makes the call.
func PlaceOf(cfg *config.Config, adapters []agent.Adapter, dir, project string) policy.Place {
	at := machinePlace(cfg, adapters)
	at.Dir, at.Worktrees = dir, checkout.Worktrees(project)
	at.Project = cmp.Or(project, at.Home) // a policy takes the home for no project
	return at
}

// Describe returns what this machine's disk says of a call in a project, for a [Remote].
func (g *Gate) Describe(project string) (*api.Place, error) {
	return describe(g.Config, g.ownPlace(), project)
}

func describe(cfg *config.Config, here policy.Place, project string) (*api.Place, error) {
	told := &api.Place{
		Project: project, Worktrees: checkout.Worktrees(project),
		Home: here.Home, Gate: here.Gate, GateNames: here.GateNames, Scratch: here.Scratch,
	}
	own, err := projectPolicy(project, cfg.PolicyPath())
	if own != nil {
		told.ProjectPolicy = string(own.Text)
	}
	return told, err
}

// machinePlace is the part of a place that depends on neither the folder nor the project.
func machinePlace(cfg *config.Config, adapters []agent.Adapter) policy.Place {
	at := policy.Place{Home: cfg.Machine.Home, Gate: []string{cfg.Home}}
	if filepath.IsAbs(cfg.DB) {
		at.Gate = append(at.Gate, cfg.DB, cfg.DB+"-wal")
	}
	if program, err := os.Executable(); err == nil {
		at.Gate = append(at.Gate, program)
	}
	if temp := cfg.Machine.Getenv("TMPDIR"); filepath.IsAbs(temp) {
		at.Scratch = append(at.Scratch, temp)
	}
	for _, adapter := range adapters {
		if gater, ok := adapter.(agent.Gater); ok {
			places := gater.Places(cfg.Machine)
			at.Gate, at.GateNames = append(at.Gate, places.Settings...), append(at.GateNames, places.SettingsNames...)
			at.Scratch = append(at.Scratch, places.Scratch...)
		}
	}
	return at
}

// LoadPolicy reads the user's policy at path and the project's own. Either may be missing.
func LoadPolicy(path, project string) (*policy.Policy, error) {
	user, err := readPolicy(path)
	if err != nil {
		return nil, err
	}
	own, err := projectPolicy(project, path)
	if err != nil {
		return nil, err
	}
	return policy.Load(user, own)
}

func readPolicy(path string) (*policy.File, error) {
	text, err := checkout.ReadSmall(path, checkout.MaxPolicy)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &policy.File{Name: path, Text: text}, err
}

// projectPolicy returns nil if the project has no policy, or if that is the user's own file.
func projectPolicy(project, userPath string) (*policy.File, error) {
	if path := checkout.PolicyPath(project, userPath); path != "" {
		return readPolicy(path)
	}
	return nil, nil
}
