package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/policy"
)

// Remote is what a server knows of a caller. No path in such a request is ever looked up
// on this machine's disk.
type Remote struct {
	// Place is nil if the caller has told only its folder.
	Place *api.Place
	// Policy names the token's own policy; see [PolicyFile].
	Policy string
	// Owner, if set, must have begun the session.
	Owner string
}

// An OtherProjectError says that a caller described another project than the one to
// which its session is fixed, so that the call could not be judged.
type OtherProjectError struct{ Project string }

func (e *OtherProjectError) Error() string {
	return fmt.Sprintf("the session's first decision fixed its project as %q", e.Project)
}

// PolicyFile reads the policy of a token that names one, from the home's policies folder,
// and otherwise the home's own. Only that may be missing, and is then nil.
func PolicyFile(cfg *config.Config, name string) (*policy.File, error) {
	path := cfg.PolicyPath()
	if name != "" {
		if len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return nil, hint.Wrap(fmt.Errorf("%.70q is not a policy's name, of small letters, digits, - and _", name),
				"the policy ci is the file policies/ci.yaml in the server's home")
		}
		path = filepath.Join(cfg.Home, "policies", name+".yaml")
	}
	text, err := checkout.ReadSmall(path, checkout.MaxPolicy)
	if missing := errors.Is(err, fs.ErrNotExist); missing && name == "" {
		return nil, nil
	} else if missing {
		return nil, hint.Wrap(fmt.Errorf("there is no policy %q", name), "write it in %s", path)
	}
	return &policy.File{Name: path, Text: text}, err
}

// CheckPolicy reports why the policy that [PolicyFile] reads cannot be used.
func CheckPolicy(cfg *config.Config, name string) error {
	file, err := PolicyFile(cfg, name)
	if err == nil {
		_, err = policy.Load(file, nil)
	}
	return err
}

// FileDigest names the text of a policy file, by which a client knows that its copy is stale.
func FileDigest(file *policy.File) string {
	if file == nil {
		return agent.Digest("")
	}
	return agent.Digest(string(file.Text))
}

// claimed returns the project that the caller names.
func (r *Remote) claimed(dir string) string {
	if r.Place == nil {
		return dir
	}
	return r.Place.Project
}

// judgeRemote is the second half of [Gate.judge], with the caller's word for the disk.
func (g *Gate) judgeRemote(r *ruling) (at policy.Place, err error) {
	user, err := PolicyFile(g.Config, r.Remote.Policy)
	if err != nil {
		return at, err
	}
	r.file = FileDigest(user)
	at = g.ownPlace()
	var own *policy.File
	if told := r.Remote.Place; told != nil {
		if told.Project != r.projectDir() {
			r.moved = &OtherProjectError{r.projectDir()}
		}
		if len(told.ProjectPolicy) > checkout.MaxPolicy {
			return at, fmt.Errorf("the project's policy has over %d bytes", checkout.MaxPolicy)
		} else if told.ProjectPolicy != "" {
			own = &policy.File{Name: told.Project + "/.purser/policy.yaml", Text: []byte(told.ProjectPolicy)}
		}
		at = policy.Place{
			Home: told.Home, Gate: append(slices.Clip(told.Gate), g.Config.Home), GateNames: slices.Concat(told.GateNames, at.GateNames),
			Scratch: told.Scratch, Worktrees: told.Worktrees,
		}
		r.excluded = r.excluded || told.Excluded
	}
	at.Dir, at.Project = r.Dir, cmp.Or(r.projectDir(), at.Home)
	if r.policy, err = g.kept.policy(r.file, user, own); r.othersOnly() {
		r.Call.CanAsk = false // the agent would ask the very person who may not answer
	}
	return at, err
}

func (r *ruling) othersOnly() bool {
	return r.Remote != nil && r.policy != nil && r.policy.OthersOnly()
}

// Wire returns the hold as the API gives it.
func (h *Hold) Wire() api.Hold {
	return api.Hold{
		ID: h.ID, State: string(h.State), Agent: h.Agent, Session: h.Session, Sequence: h.Sequence, Sender: h.Sender,
		At: h.At, Expires: h.Expires, Tool: h.Tool, Class: h.Class, Subject: h.Subject, Arguments: h.Arguments,
		Dir: h.Dir, Project: h.Project, Rules: h.Rules, Reason: h.Reason, By: h.By, Note: h.Note, CallerWaits: h.CallerWaits,
	}
}
