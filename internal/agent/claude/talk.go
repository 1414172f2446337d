package claude

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

var (
	_ agent.Talker = Adapter{}
	_ agent.Aide   = Adapter{}
)

// Profile implements [agent.Talker].
func (Adapter) Profile() agent.Profile {
	keys, tool := strings.Fields, func(name string) map[string]string { return map[string]string{"tool_name": name} }
	return agent.Profile{Program: "claude", TurnEnd: "Stop", Steers: true, Way: "an MCP channel or its hooks", Rows: []agent.Row{
		{Keys: keys(`session_id transcript_path agent_transcript_path scratchpad_dir cwd permission_mode prompt_id effort model
			context_window turn_id stop_hook_active hook_event_name tool_use_id message_id index final session_crons agent_id
			duration_ms is_interrupt permission_suggestions tool_calls.tool_use_id`)},
		{Event: bellCheck},
		{Event: bellRang},
		{Event: "PostToolBatch", Where: map[string]string{"tool_calls": "[]"}},
		{Event: "Notification", Where: map[string]string{"notification_type": "idle_prompt"}},

		// Summaries, recaps and suggested prompts put words in the user's mouth. Nameless sub-agents write them.
		{Event: "SubagentStop", Where: map[string]string{"agent_type": ""}},
		{Keys: keys("compact_summary")},

		{Event: "SessionStart", Keys: keys("seconds_since_last_response context_tokens prompt_cache_likely_expired estimated_cache_write_usd")},
		// MessageDisplay has the whole reply, but may come after Stop.
		{Event: "Stop", Keys: keys("last_assistant_message"), Keep: 400},
		{Where: map[string]string{"background_tasks": "[]"}, Keys: keys("background_tasks")},

		{Keys: keys("tool_input.content tool_input.old_string tool_input.new_string tool_input.new_source tool_input.edits"), Keep: 1200},
		{Keys: keys("tool_calls.tool_input.content tool_calls.tool_input.old_string tool_calls.tool_input.new_string"), Keep: 400},
		// A result need only say which call it ends.
		{Event: "PostToolUse", Keys: keys("tool_input.content tool_input.old_string tool_input.new_string tool_input.description tool_input.prompt")},
		{Event: "PostToolUse", Keys: keys("tool_input"), Keep: 300},
		{Keys: keys(`tool_response.originalFile tool_response.structuredPatch tool_response.pages tool_response.isImage
			tool_response.noOutputExpected tool_response.file.filePath tool_response.prompt tool_response.usage`)},
		{Where: tool("Write"), Keys: keys("tool_response")},
		{Where: tool("Edit"), Keys: keys("tool_response")},
		{Keys: keys("tool_response.stdout tool_response.file tool_response.content tool_response.filenames tool_response.result tool_response.results"), Keep: 1200},
	}}
}

// Screen implements [agent.Talker].
func (Adapter) Screen(_ agent.Machine, args []string) (bare bool, refused []agent.Refusal) {
	const elsewhere = "runs the session away from this terminal"
	reasons := map[string]string{
		"--settings": "would replace the settings that carry purser's hooks",
		"--bare":     "turns hooks off", "--safe-mode": "turns hooks off",
		"-p": "answers once and exits", "--print": "answers once and exits",
		"--bg": elsewhere, "--background": elsewhere, "--tmux": elsewhere, "--cloud": elsewhere, "--environment": elsewhere, "--desktop": elsewhere,
	}
	options, first := scan(args)
	for _, o := range options {
		switch {
		case slices.Contains([]string{"-h", "--help", "-v", "--version"}, o.name):
			return true, nil
		case reasons[o.name] != "":
			refused = append(refused, agent.Refusal{Argument: o.name, Why: reasons[o.name]})
		case o.name == "--mcp-config" && slices.ContainsFunc(o.values, namesOurServer):
			refused = append(refused, agent.Refusal{Argument: o.name, Why: "has a server named " + serverName + ", as purser's channel is"})
		}
	}
	housekeeping := strings.Fields(`accept-program agents attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins
		project purge respawn rm setup-token stop ultrareview update upgrade`)
	if slices.Contains(housekeeping, first) {
		return true, nil
	}
	return false, refused
}

type option struct {
	name   string
	values []string
}

// scan reads arguments as 2.1.358 does, and returns the options and the first other word.
func scan(args []string) (options []option, first string) {
	one := strings.Fields(`--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --debug-file --effort
		--environment --fallback-model --input-format --json-schema --max-budget-usd --max-turns --model -n --name --output-format
		--permission-mode --permission-prompts --plugin-dir --plugin-url --remote-control-session-name-prefix --session-id
		--setting-sources --settings --system-prompt --system-prompt-file --system-prompt-snapshot`)
	optional := strings.Fields("--cloud -d --debug --from-pr --prompt-suggestions --remote-control -r --resume --teleport -w --worktree")
	many := strings.Fields(`--add-dir --allowedTools --allowed-tools --betas --channels --dangerously-load-development-channels
		--disallowedTools --disallowed-tools --file --mcp-config --tools`)
	for len(args) > 0 && args[0] != "--" {
		arg := args[0]
		if args = args[1:]; len(arg) < 2 || arg[0] != '-' {
			if first == "" {
				first = arg
			}
			continue
		}
		name, value, attached := strings.Cut(arg, "=")
		if arg[1] != '-' { // -cp is -c -p, and -rID is -r ID
			for len(arg) > 2 && strings.ContainsRune("cphv", rune(arg[1])) {
				options, arg = append(options, option{name: arg[:2]}), "-"+arg[2:]
			}
			name, value, attached = arg[:2], arg[2:], len(arg) > 2
		}
		o, word := option{name: name}, func() bool { return len(args) > 0 && !strings.HasPrefix(args[0], "-") }
		switch list := slices.Contains(many, name); {
		case attached:
			o.values = []string{value}
		case len(args) > 0 && (list || slices.Contains(one, name)), word() && slices.Contains(optional, name):
			for more := true; more; more = list && word() {
				o.values, args = append(o.values, args[0]), args[1:]
			}
		}
		options = append(options, o)
	}
	return options, first
}

// namesOurServer reads a value of --mcp-config, which is JSON or a file of it.
func namesOurServer(value string) bool {
	text := []byte(value)
	if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() { // a pipe can be read only once
		text, _ = os.ReadFile(value)
	}
	var config struct {
		Servers map[string]any `json:"mcpServers"`
	}
	return agent.Unmarshal(text, &config) == nil && config.Servers[serverName] != nil
}

// skipsUserSettings reports whether the arguments keep the installed hooks from loading.
func skipsUserSettings(args []string) bool {
	options, _ := scan(args)
	return slices.ContainsFunc(options, func(o option) bool {
		return o.name == "--restricted" || o.name == "--setting-sources" && !strings.Contains(strings.Join(o.values, ""), "user")
	})
}

// Launch implements [agent.Talker].
func (a Adapter) Launch(_ context.Context, l agent.Launch) (agent.Run, error) {
	if user := loaded(userSettings(l.Machine)); len(user) > 0 {
		if problems := switchedOff(l.Machine, user[0], l.Dir); len(problems) > 0 {
			return nil, errors.New("the voice follows Claude Code through its hooks, but " + problems[0])
		}
	}
	if l.Hooks == nil && skipsUserSettings(l.Args) {
		installed, err := a.Inspect(l.Machine, l.Dir)
		if err != nil {
			return nil, err
		}
		l.Hooks = installed.Hooks
	}
	r := newRun()
	r.link, r.env, r.logs = l.Link, l.Env, logFolder(l.Machine)
	files := map[string]any{"settings.json": map[string]any{"hooks": a.runHooks(l)}}
	if r.channel = l.Machine.Getenv("PURSER_CLAUDE_CHANNEL") != "0"; r.channel {
		server := map[string]any{"command": l.Relay[0], "args": slices.Concat(l.Relay[1:], []string{channelRole})}
		files["mcp.json"] = map[string]any{"mcpServers": map[string]any{serverName: server}}
		r.args = []string{"--mcp-config", filepath.Join(l.Scratch, "mcp.json"), "--dangerously-load-development-channels", "server:" + serverName}
	}
	// Those two take lists, so a flag with one value must stand between them and the user's words.
	r.args = slices.Concat(r.args, []string{"--settings", filepath.Join(l.Scratch, "settings.json")}, l.Args)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(l.Scratch, name), agent.Raw(content), 0o600); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// runHooks returns this run's hooks, which Claude Code adds to the user's own.
func (a Adapter) runHooks(l agent.Launch) map[string][]any {
	hooks := map[string][]any{}
	add := func(event string, handler any) {
		hooks[event] = append(hooks[event], map[string]any{"hooks": []any{handler}})
	}
	relay := map[string]any{"type": "command", "command": l.Relay[0], "args": l.Relay[1:], "timeout": 5}
	// Not those for worktrees: a hook for one of them replaces Claude Code's own handling.
	for event := range strings.FieldsSeq(`SessionStart SessionEnd UserPromptSubmit MessageDisplay PreToolUse PostToolUse PostToolUseFailure
		PostToolBatch PermissionRequest PermissionDenied Elicitation ElicitationResult Notification Stop StopFailure SubagentStart
		SubagentStop TaskCreated TaskCompleted TeammateIdle PreCompact PostCompact CwdChanged DirectoryAdded ConfigChange PostModelSwitch`) {
		add(event, relay)
	}
	bell := maps.Clone(relay)
	maps.Copy(bell, map[string]any{
		"args": slices.Concat(l.Relay[1:], []string{bellRole}), "timeout": 7 * 24 * 60 * 60,
		"asyncRewake": true, "rewakeMessage": "purser talk:", "rewakeSummary": "A request from purser talk",
	})
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "Stop"} {
		add(event, bell)
	}
	if l.Hooks != nil {
		for _, h := range a.wanted(l.Machine, *l.Hooks) {
			add(h.Event, h.Handler)
		}
	}
	return hooks
}
