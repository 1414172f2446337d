package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/sandbox"
)

// maxCommand is below Linux's limit on one argument.
const maxCommand = 120 << 10

var errTimeout = errors.New("the time ran out")

type bashInput struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout_seconds"`
}

func (s *Set) bash() *Tool {
	about := "Run a bash command in the workspace, " + s.box.Workspace() + ", and return its stdout and stderr. " +
		"Each call is a new shell with no input, and what it starts in the background ends with it."
	if !s.options.NoSandbox {
		about += " There is no network. Only the workspace keeps what is written: /tmp and $HOME are empty at each call. " +
			".git is read-only, so git can show and compare but not stage or commit."
	}
	tool := describe("bash", about, `{"type": "object", "required": ["command"], "additionalProperties": false, "properties": {
		"command": {"type": "string", "minLength": 1},
		"timeout_seconds": {"type": "integer", "minimum": 1, "maximum": 600, "description": "60 if left out"}}}`)
	tool.RequiresSandbox = true
	return &Tool{Tool: tool, Sandboxed: !s.options.NoSandbox, Run: typed(s.runBash)}
}

func (s *Set) runBash(ctx context.Context, in bashInput, _ Call) harness.Result {
	if len(in.Command) > maxCommand {
		return failure(harness.InvalidInput, "The command has more than %d bytes. Write it to a file, and run that.", maxCommand)
	} else if strings.ContainsRune(in.Command, 0) {
		return failure(harness.InvalidInput, "A command cannot hold a NUL character.")
	}
	limit := time.Duration(cmp.Or(in.Timeout, 60)) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeout)
	defer cancel()
	out, err := s.box.Run(ctx, sandbox.Command{Script: in.Command, Env: s.commandEnv(), Keep: maxText/2 + s.scrubber.Margin()})
	text := string(out.Head)
	if out.Omitted > 0 {
		text = withNote(s.scrubStart(text), leftOut, out.Omitted+2*int64(s.scrubber.Margin())) + "\n" + s.scrubEnd(string(out.Tail))
	}
	switch {
	case errors.Is(err, errTimeout):
		return failure(harness.TimeExceeded, "%s", withNote(text, "stopped after %.0f s; timeout_seconds can be up to 600", limit.Seconds()))
	case errors.Is(err, sandbox.ErrOutput):
		return failure(harness.OutputTooLarge, "%s", withNote(text, "stopped after %d MiB of output", sandbox.MaxOutput>>20))
	case err != nil && ctx.Err() != nil:
		return failure(harness.Cancelled, "%s", withNote(text, "stopped before it finished"))
	case err != nil:
		return failure(harness.Unavailable, "The command did not run: %v", err)
	case out.Status != 0:
		return failure(harness.Failed, "%s", withNote(text, "exit status %d", out.Status))
	}
	return success(cmp.Or(text, "[no output]"))
}

// commandEnv has purser's PATH, so that a toolchain in a read-only folder is found.
func (s *Set) commandEnv() []string {
	path := strings.TrimPrefix(s.options.Getenv("PATH")+":/usr/local/bin:/usr/bin:/bin", ":")
	env := append([]string{"PATH=" + path, "LANG=C.UTF-8", "TERM=dumb"}, pairs(s.options.Env)...)
	return s.withoutSecrets(env)
}

// withoutSecrets drops the variables that hold a secret of the vault.
func (s *Set) withoutSecrets(env []string) []string {
	return slices.DeleteFunc(env, func(pair string) bool { return s.Scrub(pair) != pair })
}
