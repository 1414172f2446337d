package codex

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// An option is one of Codex's, under its long name.
type option struct {
	name, value string
	words       []string // as the user wrote it
}

// setting returns the key and value of a -c, without quotes.
func (o option) setting() (key, value string) {
	if o.name != "--config" {
		return "", ""
	}
	key, value, _ = strings.Cut(o.value, "=")
	return strings.NewReplacer(`"`, "", "'", "", " ", "").Replace(key), strings.Trim(value, `"' `)
}

// arguments are a command line of Codex 0.177.
type arguments struct {
	options []option
	// command is the first word that belongs to no option: a subcommand, or the prompt.
	command string
}

func parseArguments(args []string) (a arguments) {
	long := map[string]string{
		"-c": "--config", "-i": "--image", "-m": "--model", "-p": "--profile", "-s": "--sandbox", "-C": "--cd",
		"-a": "--ask-for-approval", "-h": "--help", "-V": "--version",
	}
	valued := []string{
		"--config", "--image", "--model", "--profile", "--sandbox", "--cd", "--ask-for-approval", "--enable", "--disable",
		"--remote", "--remote-auth-token-env", "--env", "--local-provider", "--add-dir",
	}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word := args[i]
		if len(word) < 2 || word[0] != '-' {
			if a.command == "" {
				a.command = word
			}
			continue
		}
		name, value, joined := strings.Cut(word, "=")
		if full, short := long[word[:2]]; short {
			name, value, joined = full, strings.TrimPrefix(word[2:], "="), len(word) > 2
		}
		first := i
		if !joined && slices.Contains(valued, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		a.options = append(a.options, option{name, value, args[first : i+1]})
	}
	return a
}

func (a arguments) last(name string) (o option, found bool) {
	for _, other := range a.options {
		if other.name == name {
			o, found = other, true
		}
	}
	return o, found
}

// forServer returns the options that the app server must have too, since the terminal
// passes on only some of the settings.
func (a arguments) forServer() (words []string) {
	for _, o := range a.options {
		if slices.Contains([]string{"--config", "--enable", "--disable", "--strict-config"}, o.name) {
			words = append(words, o.words...)
		}
	}
	return words
}

// Screen implements [agent.Talker].
func (Adapter) Screen(_ agent.Machine, args []string) (bare bool, refused []agent.Refusal) {
	a := parseArguments(args)
	_, help := a.last("--help")
	_, version := a.last("--version")
	if help || version {
		return true, nil
	}
	switch a.command {
	case "login", "logout", "mcp", "plugin", "app-server", "remote-control", "completion", "update", "doctor", "sandbox", "debug",
		"queue", "archive", "unarchive", "delete", "migrate-rollouts", "migrate-nfs-db", "exec-server", "features", "help",
		"apply", "a", "app", "mcp-server":
		return true, nil
	case "exec", "e", "review":
		refused = append(refused, agent.Refusal{Argument: a.command, Why: "runs one turn with no terminal, and takes no requests"})
	case "agents":
		refused = append(refused, agent.Refusal{Argument: a.command, Why: "runs many sessions, and a call follows one"})
	case "cloud":
		refused = append(refused, agent.Refusal{Argument: a.command, Why: "runs the agent elsewhere"})
	}
	for _, o := range a.options {
		if why := objection(o, a.command == "resume" || a.command == "fork"); why != "" {
			refused = append(refused, agent.Refusal{Argument: strings.Join(o.words, " "), Why: why})
		}
	}
	return false, refused
}

func objection(o option, resumes bool) string {
	const served = " when Codex runs on an app server, which is how requests reach it"
	key, value := o.setting()
	hooks := func(feature string) bool { return feature == "hooks" || feature == "codex_hooks" }
	feature, isFeature := strings.CutPrefix(key, "features.")
	inTable := func(entry string) bool {
		name, on, _ := strings.Cut(entry, "=")
		return hooks(strings.Trim(name, `"' `)) && strings.TrimSpace(on) == "false"
	}
	switch {
	case o.name == "--remote", o.name == "--remote-auth-token-env", o.name == "--cloud", o.name == "--env":
		return "runs the agent elsewhere"
	case o.name == "--disable" && hooks(o.value), isFeature && hooks(feature) && value == "false",
		key == "features" && slices.ContainsFunc(strings.Split(strings.Trim(value, "{}"), ","), inTable):
		return "turns hooks off"
	case key == "hooks", strings.HasPrefix(key, "hooks."):
		return "would clash with purser's hooks for this run; put yours in " + hooksName
	case o.name == "--worktree", o.name == "--add-dir", o.name == "--no-daemon":
		return "does not work" + served
	case o.name == "--profile": // its MCP servers, instructions and hooks would be dropped in silence
		return "is only partly applied" + served + "; give its settings with -c"
	case resumes && (slices.Contains([]string{"sandbox_mode", "approval_policy"}, key) || slices.Contains([]string{
		"--sandbox", "--ask-for-approval", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo",
	}, o.name)):
		return "cannot change an earlier session" + served + "; use /permissions once it is open"
	}
	return ""
}
