package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/agent/sockets"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/page"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/filter"
	"github.com/purser-project/purser/internal/voice/link"
	"github.com/purser-project/purser/internal/voice/live"
)

const (
	// talkPort is fixed because a browser grants the microphone to a host and port.
	talkPort = "7878"
	voiceKey = "OPENAI_API_KEY"
)

type talkFlags struct {
	listen, model, voice       string
	cap                        float64
	idle                       time.Duration
	open, gate, approveByVoice bool
}

func (a *app) talkCommand() *cobra.Command {
	var f talkFlags
	var agents strings.Builder
	for _, t := range talkers() {
		fmt.Fprintf(&agents, "\n  %-8s %s; requests reach it through %s", t.Profile().Program, t.Info().Title, t.Profile().Way)
	}
	cmd := &cobra.Command{
		Use:   "talk [flags] AGENT [ARGS...]",
		Short: "Run a coding agent, with a voice call about its work",
		Long: `Run a coding agent in this terminal, and serve a page with a voice call. The voice knows what
the agent is doing, and passes your requests into its turn. The call needs $OPENAI_API_KEY,
and is billed by the minute. purser's flags go before AGENT; all after it is the agent's.

Agents:` + agents.String(),
		Example:           "  purser talk --open AGENT\n  purser talk --gate --cap 2 AGENT --model NAME",
		Args:              takes(1, many),
		ValidArgsFunction: completeTalkers,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.talk(cmd.Context(), f, args[0], args[1:]) },
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&f.open, "open", false, "show the page in a browser, and start the agent at once")
	flags.StringVar(&f.listen, "listen", "", "serve the page on this loopback `ADDRESS` (default port "+talkPort+", or any that is free)")
	flags.StringVar(&f.model, "model", voice.DefaultModel, "call the voice model `NAME`")
	flags.StringVar(&f.voice, "voice", voice.DefaultVoice, "have it speak with the voice `NAME`")
	flags.Float64Var(&f.cap, "cap", voice.DefaultCap, "spend at most `DOLLARS` a day on calls, or with 0 any amount")
	flags.DurationVar(&f.idle, "idle", voice.DefaultIdle, "hang up after this `TIME` without a word from you, or with 0 never")
	flags.BoolVar(&f.gate, "gate", false, "judge each tool call before it runs, for this run")
	flags.BoolVar(&f.approveByVoice, "approve-by-voice", false, "let a word that the page shows approve a held call")
	return cmd
}

func (a *app) talk(ctx context.Context, f talkFlags, name string, args []string) error {
	t, err := findTalker(name)
	if err != nil {
		return err
	} else if f.cap < 0 || math.IsNaN(f.cap) || math.IsInf(f.cap, 0) || f.idle < 0 {
		return errors.New("--cap and --idle each take 0 or more")
	}
	cfg, err := a.config()
	if cfg == nil { // a fault in the settings does not stop a bare run
		return err
	}
	bare, refused := t.Screen(cfg.Machine, args)
	if !bare && len(refused) > 0 {
		return refusal(t, refused)
	}
	program, err := exec.LookPath(t.Profile().Program)
	if err != nil {
		return hint.Wrap(fmt.Errorf("found no program `%s` on PATH", t.Profile().Program), "install %s first", t.Info().Title)
	} else if bare { // as if purser were not there: a command that signs in may need the key
		return foreground(program, args, os.Environ(), nil)
	}
	key := strings.TrimSpace(os.Getenv(voiceKey))
	_ = os.Unsetenv(voiceKey) // so that no browser, hook or agent inherits it
	return a.write(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
		launch := agent.Launch{
			Machine: cfg.Machine, Program: program, Args: args, Key: key, Env: append(os.Environ(), hook.TalkVariable+"="+cfg.Home), Sockets: sockets.Web{},
		}
		return (&talk{app: a, talkFlags: f, talker: t, cfg: cfg, ledger: l, launch: launch}).run(ctx)
	})
}

func refusal(t agent.Talker, refused []agent.Refusal) error {
	text := "the voice could not follow " + t.Info().Title + " with these arguments:"
	for _, r := range refused {
		text += "\n  " + r.Argument + " " + r.Why
	}
	return hint.Wrap(errors.New(text), "leave them out, or run `%s` by itself", t.Profile().Program)
}

// A talk is one run of an agent with its companion.
type talk struct {
	*app
	talkFlags
	talker agent.Talker
	cfg    *config.Config
	ledger *ledger.Ledger
	launch agent.Launch
}

// log is where all goes once the agent has the screen.
func (t *talk) log(err error) {
	if err != nil {
		hook.Log(t.cfg, "talk", err)
	}
}

func (t *talk) run(ctx context.Context) error {
	listener, err := t.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	cleaner, err := record.NewCleaner(t.cfg)
	if err != nil {
		return err
	}
	if t.launch.Dir, err = os.Getwd(); err != nil {
		return err
	} else if t.launch.Scratch, err = os.MkdirTemp("", "purser-talk-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.launch.Scratch)

	info, profile := t.talker.Info(), t.talker.Profile()
	sieve := &filter.Filter{Rows: profile.Rows, Redactor: cleaner.Redactor, Secrets: []string{t.launch.Key}}
	wire := link.New(sieve, t.log)
	defer wire.Close()
	log := slog.New(slog.NewTextHandler(link.Logger(t.log), &slog.HandlerOptions{Level: slog.LevelWarn}))
	companion, err := voice.New(voice.Options{
		Config: t.cfg, Ledger: t.ledger, Agent: wire, Dir: t.launch.Dir, User: localUser(), Log: log,
		Profile: voice.Profile{Name: info.Name, Product: info.Title, TurnEnd: profile.TurnEnd, Steers: profile.Steers},
		Live:    live.Settings{BaseURL: os.Getenv("OPENAI_BASE_URL"), Key: t.launch.Key, Model: t.model, Voice: t.voice},
		Cap:     t.cap, Idle: t.idle, ApproveByVoice: t.approveByVoice,
	})
	if err != nil {
		return err
	}
	s, err := server.New(ctx, server.Options{
		Config: t.cfg, Ledger: t.ledger, Adapters: all.Adapters(), Version: version(), Log: log, Page: page.Handler(), Voice: companion,
	})
	if err != nil {
		companion.Close()
		return err
	}
	// Ctrl-C is the agent's to answer, so nothing here ends with ctx.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- s.Serve(serving, listener) }()
	defer func() {
		companion.Close()
		stop()
		t.log(<-served)
	}()
	lent, err := s.Lend(ctx, localUser())
	if err != nil {
		return err
	}
	sieve.Secrets = append(sieve.Secrets, lent.Secret)

	// From here on there is something to clean up, whichever signal comes.
	signals, release := catchSignals()
	defer release()
	run, err := t.prepare(ctx, wire)
	if err != nil {
		return err
	}
	defer func() { t.log(run.Close()) }()
	wire.Attach(run, companion)
	clean, err := t.invite(listener.URL, lent.Secret, signals)
	defer clean()
	if err != nil {
		return err
	}
	args, env := run.Command()
	defer companion.Observe(voice.Record{State: string(agent.Exited)})
	return foreground(t.launch.Program, args, env, signals)
}

func (t *talk) listener() (*server.Listener, error) {
	l, err := server.Listen(cmp.Or(t.listen, talkPort), server.Exposure{})
	switch {
	case err != nil && t.listen == "":
		return server.Listen("0", server.Exposure{})
	case err != nil:
		return nil, hint.Wrap(errors.New(err.Error()), "give --listen a free port on loopback, or 0 for any")
	case !strings.HasPrefix(l.URL, "http"):
		_ = l.Close()
		return nil, hint.Wrap(errors.New("a browser cannot reach a socket"), "give --listen a port")
	}
	return l, nil
}

func (t *talk) prepare(ctx context.Context, wire *link.Link) (agent.Run, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	} else if t.launch.Hooks, err = t.hooks(ctx, self); err != nil {
		return nil, err
	}
	path := filepath.Join(t.launch.Scratch, "door.json")
	door, err := wire.Open(path)
	if err != nil {
		return nil, err
	}
	t.launch.Relay = []string{self, "hook", t.talker.Info().Name, "--relay", path}
	t.launch.URL, t.launch.Token, t.launch.Link = door.URL, door.Token, wire
	return t.talker.Launch(ctx, t.launch)
}

// invite gives the link. An agent clears the screen, so a person gets time to follow it first.
func (t *talk) invite(url, token string, signals <-chan os.Signal) (clean func(), err error) {
	address, clean := url+"/#token="+token, func() {}
	if t.launch.Key == "" {
		t.warn(hint.Wrap(errors.New("there is no "+voiceKey+", so there can be no call"), "the agent runs all the same, and the page takes typed requests"))
	}
	if t.json {
		err = t.printJSONLine(map[string]string{"agent": t.talker.Info().Name, "url": url, "link": address, "token": token})
	} else {
		fmt.Fprintf(t.stderr, "Talk to %s on this page. The link gives control of it, and ends with this run.\n\n  %s\n\n", t.talker.Info().Title, address)
	}
	wait := !t.json && term.Is(t.stdin) && term.Is(t.stderr)
	if t.open {
		var opened <-chan error
		clean, opened = openBrowser(t.cfg.Home, address)
		select {
		case failure := <-opened:
			if wait = wait && failure != nil; failure != nil {
				t.warn(failure)
			}
		case <-time.After(2 * time.Second): // a browser that was not running yet stays
			wait = false
		}
	}
	entered := make(chan error, 1)
	if wait {
		fmt.Fprintf(t.stderr, "Open it, then press Enter to start %s. ", t.talker.Info().Title)
		go func() {
			_, _ = t.stdin.Read(make([]byte, 4096)) // a terminal gives one line
			entered <- err
		}()
	} else if len(signals) == 0 {
		return clean, err
	}
	select {
	case err := <-entered:
		return clean, err
	case s := <-signals:
		fmt.Fprintln(t.stderr)
		return clean, signalStatus(s)
	}
}
