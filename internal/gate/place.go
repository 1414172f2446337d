package gate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/policy"
)

// A policy never looks at the disk, so this file finds out for it where a call is made.

// PlaceOf returns the place of a call that is made in dir. The hook settings of every
// adapter count as the gate itself, whichever agent makes the call.
func PlaceOf(cfg *config.Config, adapters []agent.Adapter, dir, project string) policy.Place {
	at := policy.Place{Dir: dir, Project: project, Home: cfg.Machine.Home, Gate: []string{cfg.Home}, Worktrees: checkout.Worktrees(project)}
	if project == "" {
		at.Project = cfg.Machine.Home // which a policy takes for no project
	}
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
