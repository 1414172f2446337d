package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/term"
)

type runFlags struct {
	agent             runner.Agent
	file, resume, dir string
	noSandbox, detach bool
	read              *runner.AgentFile // by plan, if there is one
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [MESSAGE]",
		Short: "Run an agent in this folder: sandboxed, gated and recorded",
		Long: `Run one turn of an agent. Its commands can write only in the workspace, each call
passes the gate, and every event is sealed before it is shown. If the process dies,
--resume goes on from there and repeats no effect. Without MESSAGE, stdin is the message.

The exit status is 1 if the turn ends in an error, a limit or an interrupt.`,
		Example: `  purser run --harness echo hello
  purser run --model claude-sonnet-5 "fix the failing test"
  purser run --agent reviewer.yaml "review the last commit"
  purser run --resume last "now add a test for it"`,
		RunE: func(cmd *cobra.Command, words []string) error {
			if cmd.Flags().Changed("tools") && f.agent.Tools == nil {
				f.agent.Tools = []string{}
			}
			return a.run(cmd.Context(), f, strings.Join(words, " "))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "agent", "", "take the agent's settings from a YAML `FILE`; flags win over it")
	flags.StringVar(&f.agent.Harness, "harness", "", "run the loop of the harness `NAME` (default: as the model needs)")
	flags.StringVar(&f.agent.Model.ID, "model", "", "ask the model `ID`")
	flags.StringVar(&f.agent.Entry, "entry", "", "give a framework's harness your own agent, as `MODULE:NAME`")
	flags.StringVar(&f.agent.Python, "python", "", pythonHelp)
	flags.StringVar(&f.agent.System, "system", "", "use `TEXT` as the system prompt")
	flags.StringSliceVar(&f.agent.Tools, "tools", nil, "offer only the tools in `LIST`")
	flags.StringVar(&f.dir, "workspace", "", "work in `DIR` (default: this folder, unless the harness's code is in it)")
	flags.StringVar(&f.resume, "resume", "", "go on with `SESSION`, under the settings that it began with")
	flags.BoolVar(&f.noSandbox, "no-sandbox", false, noSandboxHelp)
	flags.BoolVar(&f.detach, "detach", false, "leave the turn to a worker, and print the session's id")
	for _, fixed := range []string{"agent", "harness", "model", "entry", "python", "system", "tools", "workspace"} {
		cmd.MarkFlagsMutuallyExclusive("resume", fixed)
	}
	cmd.MarkFlagsMutuallyExclusive("detach", "no-sandbox")
	return cmd
}

// plan reads the agent file, and lays the flags over it.
func (f *runFlags) plan(cfg *config.Config) (p runner.Plan, err error) {
	a := &p.Agent
	path := cmp.Or(f.file, filepath.Join(cfg.Home, "agent.yaml"))
	apply := func() {
		a.Harness, a.Model.ID = cmp.Or(f.agent.Harness, a.Harness), cmp.Or(f.agent.Model.ID, a.Model.ID)
		a.Entry, a.System = cmp.Or(f.agent.Entry, a.Entry), cmp.Or(f.agent.System, a.System)
		if f.agent.Tools != nil {
			a.Tools = f.agent.Tools
		}
		placeCode(a, &f.agent, filepath.Dir(path))
	}
	p.Owner, a.Name = localUser(), "run"
	if p.Workspace, err = filepath.Abs(f.dir); err != nil {
		return p, err
	} else if real, err := filepath.EvalSymlinks(p.Workspace); err == nil {
		p.Workspace = real
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) && f.file == "" {
		if apply(); a.Harness == "" && a.Model.ID == "" {
			return p, hint.Wrap(errors.New("no model is named"),
				"pass --model ID, or write `model: ID` in %s; `purser run --harness echo hello` needs none", path)
		}
		return p, a.Complete()
	} else if errors.Is(err, os.ErrNotExist) {
		return p, hint.Wrap(fmt.Errorf("there is no agent file %s", path), "--agent takes a YAML file of settings; --model and --harness need none")
	} else if err != nil {
		return p, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return p, hint.Wrap(fmt.Errorf("the agent file %s is a folder", path), "--agent takes a YAML file of settings, and --workspace a folder")
	}
	text, err := io.ReadAll(io.LimitReader(file, runner.MaxAgent+1))
	if err != nil || len(text) > runner.MaxAgent {
		return p, cmp.Or(err, fmt.Errorf("%s has over 1 MiB", path))
	}
	if f.read, err = a.MergeFile(path, text); err != nil {
		return p, err
	}
	apply()
	f.read.Flags = f.agent
	return p, f.read.Place(a.Complete())
}

func (a *app) readMessage(message string, required bool) (string, error) {
	if message == "-" || message == "" && required && !term.Is(a.stdin) {
		text, err := io.ReadAll(io.LimitReader(a.stdin, 64<<20+1))
		if message, required = strings.TrimPrefix(string(text), "\uFEFF"), true; err != nil || len(text) > 64<<20 {
			return "", cmp.Or(err, errors.New("the message has over 64 MiB"))
		}
	}
	if message = strings.TrimSpace(message); message == "" && required {
		return "", hint.Wrap(errors.New("there is no message"), "say what to do, as in `purser run \"fix the failing test\"`")
	}
	return message, nil
}

func (a *app) run(ctx context.Context, f runFlags, message string) error {
	message, err := a.readMessage(message, f.resume == "" || f.detach)
	if err != nil {
		return err
	}
	return a.write(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
		log, _ := a.logger("error")
		role := runner.Solo
		if f.detach {
			role = runner.Front
		}
		r, err := newRunner(cfg, l, role, f.noSandbox, log)
		if err != nil {
			return err
		}
		defer r.Close()
		session, err := f.session(ctx, a, r)
		if err != nil {
			return err
		}
		send := func() (harness.Event, error) {
			event := harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks(message)})
			return r.Post(ctx, session.ID, runner.Post{Event: event, Sender: localUser()})
		}
		if f.detach {
			a.warnOfCheck(ctx, r, &session.Agent, f.read)
			if _, err := send(); err != nil {
				return err
			} else if session, err = r.Session(ctx, session.ID); a.json || err != nil {
				return cmp.Or(err, a.printJSON(session))
			}
			_, err := fmt.Fprintln(a.stdout, session.ID)
			return err
		}
		view := a.newTurnView(r, session)
		if f.resume != "" {
			err = view.resume(ctx, message == "")
		}
		if err == nil && message != "" && ctx.Err() == nil {
			if _, err = send(); err == nil {
				err = view.follow(ctx)
			}
		}
		if err != nil {
			return err
		}
		return view.sumUp()
	})
}

// warnOfCheck says why a worker like this process could not run an agent. A harness that is
// a program is not tried: it may take seconds to load.
func (a *app) warnOfCheck(ctx context.Context, r *runner.Runner, agent *runner.Agent, file *runner.AgentFile) {
	if len(newFinder(r.Config).Code(specOf(agent))) > 0 {
		return
	} else if err := r.Check(ctx, agent); err != nil {
		fmt.Fprintln(a.stderr, term.Clean("warning: the turn will fail on a worker that is set up as this shell is: "+file.Place(err).Error()))
	}
}

// session makes a session, or finds the one to resume. Unless it is detached, this process can run it.
func (f *runFlags) session(ctx context.Context, a *app, r *runner.Runner) (s runner.Session, err error) {
	if err := gate.CheckPolicy(r.Config, ""); err != nil {
		return s, hint.Wrap(err, "every call would be denied; mend the policy first")
	}
	if f.resume == "" {
		plan, err := f.plan(r.Config)
		if err == nil {
			err = r.Ledger.Check(ctx)
		}
		if err = cmp.Or(err, r.Open()); err != nil {
			return s, err
		}
		s, err = a.create(ctx, r, plan, f.dir != "")
		return s, f.read.Place(err)
	}
	err = r.Ledger.View(ctx, func(view *ledger.Reader) error { s, err = runner.Find(view, f.resume); return err })
	if err == nil && s.Workspace == "" {
		err = fmt.Errorf("session %s cannot go on: %w", s.ID, runner.ErrErased)
	} else if err == nil && !f.detach {
		err = r.Check(ctx, &s.Agent)
	}
	if err != nil {
		return s, err
	}
	return s, r.Open()
}
