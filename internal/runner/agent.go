package runner

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/runner/setting"
	"github.com/purser-project/purser/internal/runner/tools"
)

// An Agent is all that says how a session runs.
type Agent struct {
	Name        string        `json:"name"`
	Description string        `json:"description,omitzero"`
	System      string        `json:"system,omitzero"`
	Harness     string        `json:"harness,omitzero"`
	Entry       string        `json:"entry,omitzero"`
	EntryDir    string        `json:"entry_dir,omitzero"`
	Python      string        `json:"python,omitzero"`
	Model       harness.Model `json:"model,omitzero"`
	tools.Settings
	Limits   Limits            `json:"limits,omitzero"`
	Metadata map[string]string `json:"metadata,omitzero"`
}

// Limits bound one turn. Zero stands for the default.
type Limits struct {
	Steps    int   `json:"steps,omitzero" doc:"The model's replies; 100"`
	Tokens   int64 `json:"tokens,omitzero" doc:"All tokens but those read from a cache; 5,000,000"`
	Silence  int   `json:"silence_seconds,omitzero" doc:"How long a harness may yield nothing while no tool runs; 600"`
	Function int   `json:"function_seconds,omitzero" doc:"How long a function of the harness's own may run; 3,600"`
}

func (l Limits) steps() int             { return cmp.Or(l.Steps, 100) }
func (l Limits) tokens() int64          { return cmp.Or(l.Tokens, 5_000_000) }
func (l Limits) silence() time.Duration { return time.Duration(cmp.Or(l.Silence, 600)) * time.Second }
func (l Limits) function() time.Duration {
	return time.Duration(cmp.Or(l.Function, 3600)) * time.Second
}

// MaxAgent is the most bytes in an agent's settings.
const MaxAgent = 1 << 20

// ForHarness returns what a harness is told of the agent.
func (a *Agent) ForHarness() harness.Agent {
	return harness.Agent{Name: a.Name, System: a.System, Model: a.Model, Entry: a.Entry, Metadata: a.Metadata}
}

// Complete fills in what follows from the other settings, and checks them all.
func (a *Agent) Complete() error {
	if a.Harness = cmp.Or(a.Harness, a.Metadata["harness"], a.Model.Provider); a.Harness == "claude-sdk" {
		a.Harness = "anthropic"
	} else if a.Harness == "" && a.Model.ID != "" {
		a.Harness = "openai" // which any compatible server speaks
		if strings.HasPrefix(a.Model.ID, "claude") {
			a.Harness = "anthropic"
		}
	}
	if a.Harness == "echo" && a.Tools == nil { // so that a first try needs no sandbox
		a.Tools = []string{}
	}
	if steps, err := strconv.Atoi(a.Metadata["max_steps"]); err == nil {
		a.Limits.Steps = cmp.Or(a.Limits.Steps, steps)
	}
	if at, err := a.fault(); err != nil {
		return InvalidError{setting.Blame(at, err)}
	} else if err := a.Validate(); err != nil {
		return InvalidError{err}
	}
	return nil
}

func (a *Agent) fault() (jsontext.Pointer, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_. "
	address, err := url.Parse(a.Model.BaseURL)
	switch {
	case strings.Trim(a.Name, ". ") == "" || len(a.Name) > 64 || strings.Trim(a.Name, letters) != "" || strings.EqualFold(a.Name, format.OwnAgent):
		return "/name", fmt.Errorf("the name %.70q is not up to 64 ASCII letters, digits, spaces, -, _ and ., other than purser", a.Name)
	case a.Harness == "":
		return "", hint.Wrap(errors.New("the agent has neither a model nor a harness"), "name a model, or try the harness echo, which needs none")
	case a.Model.BaseURL != "" && (err != nil || address.Host == "" || address.User != nil || !strings.HasPrefix(address.Scheme, "http")):
		return "/model/base_url", errors.New("base_url is not an http:// or https:// address without a password")
	case !slices.Contains([]string{"", "off", "low", "medium", "high"}, a.Model.Thinking):
		return "/model/thinking", fmt.Errorf("thinking is %.40q, not one of off, low, medium, high", a.Model.Thinking)
	case a.EntryDir != "" && !filepath.IsAbs(a.EntryDir):
		return "/entry_dir", errors.New("entry_dir is not an absolute path")
	case a.Python != "" && a.Python != filepath.Base(a.Python) && !filepath.IsAbs(a.Python):
		return "/python", errors.New("python is neither a program's name nor an absolute path")
	case a.Model.MaxTokens < 0:
		return "/model/max_tokens", errors.New("max_tokens is negative")
	case a.Limits.Steps < 0:
		return "/limits/steps", errors.New("limits.steps is negative")
	case a.Limits.Tokens < 0:
		return "/limits/tokens", errors.New("limits.tokens is negative")
	case a.Limits.Silence < 0 || a.Limits.Silence > 1e6:
		return "/limits/silence_seconds", errors.New("limits.silence_seconds is negative, or over 1,000,000")
	case a.Limits.Function < 0 || a.Limits.Function > 1e6:
		return "/limits/function_seconds", errors.New("limits.function_seconds is negative, or over 1,000,000")
	case len(agent.Raw(a)) > MaxAgent:
		return "", errors.New("the agent's settings have over 1 MiB")
	}
	return "", nil
}
