package pi

import (
	"cmp"
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/plugin"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Talker = Adapter{}

//go:embed talk.ts
var talkSource string

const keyVariable = "OPENAI_API_KEY"

// Profile implements [agent.Talker].
func (Adapter) Profile() agent.Profile {
	return agent.Profile{Program: "pi", TurnEnd: "agent_settled", Steers: true, Way: "an extension", Rows: rows()}
}

// optionsOf returns the options on a command line of Pi 1.10, each with its last value.
func optionsOf(args []string) map[string]string {
	valued := strings.Fields(`--mode --provider --model --api-key --system-prompt --append-system-prompt --name -n --session
		--session-id --fork --session-dir --agent-dir --models --tools -t --exclude-tools -xt --thinking --export --extension -e
		--skill --prompt-template --theme --use-theme --tui-mode`)
	options := map[string]string{}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if slices.Contains(valued, args[i]) && i+1 < len(args) {
			options[args[i]] = args[i+1]
			i++
		} else if strings.HasPrefix(args[i], "-") {
			options[args[i]] = ""
		}
	}
	return options
}

func given(options map[string]string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, ok := options[name]; return ok })
}

// Screen implements [agent.Talker].
func (Adapter) Screen(_ agent.Machine, args []string) (bare bool, refused []agent.Refusal) {
	options := optionsOf(args)
	if len(args) > 1 && args[0] == "--agent-dir" { // the one option that may come before a command
		args = args[2:]
	}
	commands := []string{"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"}
	if len(args) > 0 && slices.Contains(commands, args[0]) || given(options, "--help", "-h", "--version", "-v", "--list-models", "--export") {
		return true, nil
	}
	for _, flag := range []string{"-p", "--print"} {
		if given(options, flag) {
			refused = append(refused, agent.Refusal{Argument: flag, Why: "runs one turn with no terminal, and takes no requests"})
		}
	}
	if mode := options["--mode"]; mode == "json" || mode == "rpc" {
		refused = append(refused, agent.Refusal{Argument: "--mode " + mode, Why: "hands Pi to a program, with no terminal"})
	}
	if given(options, "--no-session") {
		refused = append(refused, agent.Refusal{Argument: "--no-session", Why: "leaves no transcript to follow or to seal"})
	}
	return false, refused
}

// A run is Pi with our extension, which posts its events and fetches requests.
type run struct {
	observer
	args, env []string
	link      agent.Link
}

// Launch implements [agent.Talker].
func (Adapter) Launch(_ context.Context, l agent.Launch) (agent.Run, error) {
	options := optionsOf(l.Args)
	folder := cmp.Or(expand(l.Machine, options["--agent-dir"]), dir(l.Machine))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(l.Dir, folder)
	}
	values := agent.Raw(map[string]string{"url": l.URL, "token": l.Token})
	source := strings.Replace(talkSource, "declare const companion: { url: string; token: string };", "const companion = "+string(values)+";", 1)
	talk := filepath.Join(l.Scratch, "purser-talk.ts")
	if err := os.WriteFile(talk, []byte(source), 0o600); err != nil {
		return nil, err
	}
	r := &run{args: []string{"-e", talk}, env: slices.Clip(l.Env), link: l.Link}
	switch installed := extension(l.Machine); {
	case l.Hooks != nil:
		own := plugin.File{Agent: name, Path: filepath.Join(l.Scratch, "purser.ts"), Source: installed.Source}
		if err := os.WriteFile(own.Path, own.Content(*l.Hooks), 0o600); err != nil {
			return nil, err
		}
		r.args = append(r.args, "-e", own.Path)
	case given(options, "--no-extensions", "-ne"), !settings.Exists(filepath.Join(folder, extensionName)):
		r.args = append(r.args, "-e", installed.Path) // which Pi would not find
	}
	r.args = append(r.args, l.Args...)
	if l.Key != "" && signsInWithKey(folder, options, l.Env) {
		r.env = append(r.env, keyVariable+"="+l.Key)
	}
	return r, nil
}

// signsInWithKey reports whether the provider that Pi will start with takes its key from the variable.
func signsInWithKey(folder string, options map[string]string, env []string) bool {
	var preferred struct {
		Provider string `json:"defaultProvider"`
	}
	var custom struct {
		Providers map[string]jsontext.Value `json:"providers"`
	}
	var stored map[string]struct{} // which providers have a login, and no more
	for file, v := range map[string]any{"settings.json": &preferred, "models.json": &custom, "auth.json": &stored} {
		if j, err := settings.OpenJSON(filepath.Join(folder, file)); err == nil { // Pi reports the others
			_ = agent.Unmarshal(j.Standard(nil), v)
		}
	}
	named, _, qualified := strings.Cut(options["--model"], "/")
	if !qualified {
		if named = ""; strings.HasPrefix(options["--model"], "gpt-") && len(stored) == 0 {
			named = "openai"
		}
	}
	provider := cmp.Or(options["--provider"], named, preferred.Provider)
	otherKey := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.HasSuffix(name, "_API_KEY")
	}
	if provider+options["--model"] == "" && len(stored)+len(custom.Providers) == 0 && !slices.ContainsFunc(env, otherKey) {
		provider = "openai" // the only one that it could use
	}
	if _, loggedIn := stored[provider]; loggedIn || given(options, "--api-key") {
		return false
	}
	return provider == "openai" || strings.Contains(string(custom.Providers[provider]), keyVariable)
}

// Command implements [agent.Run].
func (r *run) Command() (args, env []string) { return r.args, r.env }

// Deliver implements [agent.Run].
func (r *run) Deliver(ctx context.Context, request agent.Request) error {
	return r.link.Offer(ctx, agent.Request{ID: request.ID, Text: request.Labelled()})
}

// Close implements [agent.Run].
func (*run) Close() error { return nil }
