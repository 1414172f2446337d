package codex

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/codex/appserver"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Talker = Adapter{}

const (
	// tokenVariable is the terminal's alone. The server runs the tools, and has only a digest.
	tokenVariable = "PURSER_CODEX_TOKEN"
	keyVariable   = "OPENAI_API_KEY"
)

// Profile implements [agent.Talker].
func (Adapter) Profile() agent.Profile {
	return agent.Profile{Program: "codex", TurnEnd: "Stop", Steers: true, Way: "its app server", Rows: rows()}
}

// A run is Codex in two parts: an app server that does the work, and the terminal, whose
// connection to it passes through the bridge.
type run struct {
	observer
	args, env []string
	server    *appserver.Process
	bridge    *appserver.Bridge
}

// Launch implements [agent.Talker].
func (a Adapter) Launch(ctx context.Context, l agent.Launch) (agent.Run, error) {
	args := parseArguments(l.Args)
	files, err := a.openUserFiles(l.Machine)
	if err != nil {
		return nil, err
	}
	if off := files.switchedOff(l.Machine, l.Dir); len(off) > 0 && !args.enablesHooks() {
		return nil, errors.New(off[0])
	}
	env := slices.Clip(l.Env)
	if l.Key != "" && signsInWithKey(l.Machine, files.config, args) {
		env = slices.Clip(append(env, keyVariable+"="+l.Key))
	}
	token := rand.Text()
	server, err := appserver.Start(ctx, appserver.Command{
		Program: l.Program, Args: append(args.forServer(), hookFlags(a.runHooks(l))...), Dir: l.Dir, Env: env, Token: token,
	})
	if err != nil {
		return nil, err
	}
	bridge, err := appserver.Listen(l.Sockets, server.URL, token, func(t appserver.Thread) { l.Link.Observe(opened(t)) })
	if err != nil {
		server.Stop()
		return nil, err
	}
	added := []string{"--remote", bridge.URL, "--remote-auth-token-env", tokenVariable}
	// Without it, 0.177 asks no one whether to trust the folder, and `resume --last` takes
	// the last session of any folder.
	if _, given := args.last("--cd"); !given {
		added = append(added, "--cd", l.Dir)
	}
	return &run{args: append(added, l.Args...), env: append(env, tokenVariable+"="+token), server: server, bridge: bridge}, nil
}

func (a arguments) enablesHooks() bool {
	return slices.ContainsFunc(a.options, func(o option) bool {
		key, value := o.setting()
		return o.name == "--enable" && o.value == "hooks" || key == "features.hooks" && value == "true"
	})
}

// signsInWithKey reports whether the chosen provider reads the variable. The built-in one
// does not: `codex login` stores its key.
func signsInWithKey(m agent.Machine, user *settings.TOML, args arguments) bool {
	layers := []*settings.TOML{user}
	if system, err := settings.OpenTOML(filepath.Join(settings.System(m, systemDir(m)), configName)); err == nil {
		layers = append(layers, system)
	}
	get := func(key ...string) string {
		for _, o := range slices.Backward(args.options) {
			if name, value := o.setting(); name == strings.Join(key, ".") {
				return value
			}
		}
		for _, layer := range layers {
			if value := layer.Get(key...); value != nil {
				return fmt.Sprint(value)
			}
		}
		return ""
	}
	provider := get("model_provider")
	return get("model_providers", provider, "env_key") == keyVariable ||
		strings.Contains(get("model_providers", provider), `"`+keyVariable+`"`) // an inline table after -c
}

// runHooks lists the hooks of one run: the relay, then those that record and gate.
func (a Adapter) runHooks(l agent.Launch) (hooks []settings.Hook) {
	shell := hookShell(l.Machine)
	relay := settings.Handler{Type: "command", Command: shell.Line(l.Relay), Timeout: longestEnd}
	for _, event := range hookEvents() {
		hooks = append(hooks, settings.Hook{Event: event, Handler: relay})
	}
	if l.Hooks != nil {
		hooks = append(hooks, settings.Wanted(*l.Hooks, a.Info().Name, shell, triggers())...)
	}
	return hooks
}

// hookFlags returns the flags that add hooks and trust them. The user's own hooks, and
// their trust, stay as they are.
func hookFlags(hooks []settings.Hook) (flags []string) {
	var events, trusted []string
	groups := map[string][]string{}
	for _, h := range hooks {
		if groups[h.Event] == nil {
			events = append(events, h.Event)
		}
		digest := hookDigest(h.Event, "", agent.Raw(h.Handler))
		for _, file := range []string{"/<session-flags>/config.toml", `C:\<session-flags>\config.toml`} {
			key := fmt.Sprintf("%s:%s:%d:0", file, snakeCase(h.Event), len(groups[h.Event]))
			trusted = append(trusted, fmt.Sprintf("%s={trusted_hash=%s}", tomlString(key), tomlString(digest)))
		}
		handler := fmt.Sprintf("type=%s,command=%s,timeout=%d", tomlString(h.Type), tomlString(h.Command), h.Timeout)
		if h.OnFailure != "" {
			handler += ",onFailure=" + tomlString(h.OnFailure)
		}
		groups[h.Event] = append(groups[h.Event], "{hooks=[{"+handler+"}]}")
	}
	for _, event := range events {
		flags = append(flags, "-c", "hooks."+event+"=["+strings.Join(groups[event], ",")+"]")
	}
	return append(flags, "-c", "hooks.state={"+strings.Join(trusted, ",")+"}")
}

// tomlString relies on JSON's escapes being TOML's too, except that TOML wants one for DEL.
func tomlString(s string) string { return strings.ReplaceAll(string(agent.Raw(s)), "\x7f", `\u007f`) }

// Command implements [agent.Run].
func (r *run) Command() (args, env []string) { return r.args, r.env }

// Deliver implements [agent.Run].
func (r *run) Deliver(ctx context.Context, request agent.Request) error {
	return r.bridge.Deliver(ctx, request.Labelled())
}

// Close implements [agent.Run].
func (r *run) Close() error {
	defer r.server.Stop()
	return r.bridge.Close()
}
