package tracer

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/checkout"
)

// A place tells a server elsewhere what the gate would read from this machine's disk.
type place struct {
	Project       string   `json:"project"`
	ProjectPolicy string   `json:"project_policy,omitzero"`
	Worktrees     []string `json:"worktrees,omitzero"`
	Home          string   `json:"home,omitzero"`
	Gate          []string `json:"gate,omitzero"`
	Scratch       []string `json:"scratch,omitzero"`
	Host          string   `json:"host,omitzero"`
}

// placeOf describes the project that the session is fixed to, or with nil that of dir.
func placeOf(dir string, fixed *string) (*place, error) {
	p := &place{}
	p.Home, _ = os.UserHomeDir() // a service may have none
	p.Host, _ = os.Hostname()
	p.Project = *cmp.Or(fixed, new(checkout.Project(dir, p.Home)))
	p.Worktrees = checkout.Worktrees(p.Project)
	own := cmp.Or(os.Getenv("PURSER_HOME"), filepath.Join(p.Home, ".purser"))
	if filepath.IsAbs(own) {
		p.Gate = []string{own}
	}
	if temp := os.Getenv("TMPDIR"); filepath.IsAbs(temp) {
		p.Scratch = []string{temp}
	}
	if path := checkout.PolicyPath(p.Project, filepath.Join(own, "policy.yaml")); path != "" {
		text, err := checkout.ReadSmall(path, checkout.MaxPolicy)
		if p.ProjectPolicy = string(text); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return p, nil
}
