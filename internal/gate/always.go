package gate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/policy"
)

// PlanAlways works out an allow rule that lets a held call through from now on, and
// returns its id with a function that adds it to the user's policy.
func (g *Gate) PlanAlways(h *Hold) (ruleID string, save func() error, err error) {
	if h.Dir == "" || bytes.Contains(h.Arguments, []byte("[REDACTED:")) || bytes.Contains(h.Arguments, []byte("[CUT:")) {
		return "", nil, hint.Wrap(errors.New("the call is not in the ledger whole, so no rule can be made from it"),
			"approve it once, or write an allow rule in %s", g.Config.PolicyPath())
	}
	path, mode := g.Config.PolicyPath(), fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := checkout.ReadSmall(path, checkout.MaxPolicy)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	call := policy.Call{Tool: h.Tool, Class: policy.Class(h.Class), Input: h.Arguments}
	decision := policy.Decision{Verdict: policy.Ask, Rules: h.Rules, Reason: h.Reason}
	text, ruleID, err = policy.AllowAlways(text, call, PlaceOf(g.Config, g.Adapters, h.Dir, h.Project), decision)
	return ruleID, func() error { return durable.WriteFile(path, text, mode) }, err
}
