package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/page"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/term"
)

type serveFlags struct {
	listen, hosts       []string
	cert, key, log      string
	proxy, noLink       bool
	open                bool
	noWorker, noSandbox bool
	rate                uint
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the explorer, the ledger and the gate over HTTP",
		Long: `Serve the explorer, the ledger and the gate over HTTP. Every request for data needs a token.
On loopback it prints a link with an admin's token, which ends when the server does.`,
		Example: "  purser serve --open\n  purser serve --listen unix:/run/purser/purser.sock --no-link\n" +
			"  purser serve --listen :7877 --tls-cert cert.pem --tls-key key.pem",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.listen, "listen", []string{server.DefaultAddress}, "listen on `ADDRESS`: HOST:PORT, PORT or unix:PATH; may be repeated")
	flags.StringArrayVar(&f.hosts, "host", nil, "also answer to this `NAME`; may be repeated")
	flags.StringVar(&f.cert, "tls-cert", "", "serve TLS with the certificate in `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&f.proxy, "behind-proxy", false, "a proxy in front provides TLS")
	flags.BoolVar(&f.noLink, "no-link", false, "print no link with a token")
	flags.BoolVar(&f.open, "open", false, "show the explorer in a browser")
	flags.BoolVar(&f.noWorker, "no-worker", false, "leave agents' turns to the workers")
	flags.BoolVar(&f.noSandbox, "no-sandbox", false, noSandboxHelp)
	flags.UintVar(&f.rate, "rate", server.DefaultRate, "let each token make `N` requests a second, or with 0 any number")
	flags.StringVar(&f.log, "log", "", "log from `LEVEL` up: debug, info, warn or error (default info, or warn at a terminal)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (a *app) logger(name string) (*slog.Logger, error) {
	level := slog.LevelInfo
	if term.Is(a.stderr) {
		level = slog.LevelWarn
	}
	if name != "" && level.UnmarshalText([]byte(name)) != nil {
		return nil, fmt.Errorf("the log level %q is not one of debug, info, warn, error", name)
	} else if term.Is(a.stderr) {
		return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: level})), nil
	}
	return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level})), nil
}

func (a *app) serve(ctx context.Context, f serveFlags) error {
	defer runtime.KeepAlive(make([]byte, 64<<20)) // as ballast does, for many requests at once
	log, err := a.logger(f.log)
	if err != nil {
		return err
	}
	exposure := server.Exposure{Proxy: f.proxy}
	if f.cert != "" {
		var names []string
		if exposure.TLS, names, err = server.LoadTLS(f.cert, f.key); err != nil {
			return err
		}
		f.hosts = append(f.hosts, names...)
	}
	var listeners []net.Listener
	var urls []string
	for _, address := range f.listen {
		l, err := server.Listen(address, exposure)
		if err != nil {
			return err
		}
		defer l.Close()
		listeners, urls = append(listeners, l), append(urls, l.URL)
		f.noLink = f.noLink || f.proxy || !l.Private
	}
	return a.own(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
		if err := gate.CheckPolicy(cfg, ""); err != nil {
			return hint.Wrap(err, "every call would be denied; mend the policy first")
		}
		if !postgres.Is(cfg.DB) {
			defer spareThread()()
		}
		role := runner.Worker
		if f.noWorker {
			role = runner.Front
		}
		turns, err := newRunner(cfg, l, role, f.noSandbox, log)
		if err != nil {
			return err
		}
		defer turns.Close()
		s, err := server.New(ctx, server.Options{
			Config: cfg, Ledger: l, Adapters: all.Adapters(), Version: version(), Hosts: f.hosts, Rate: int(f.rate), Log: log,
			Page: page.Handler(), Runner: turns,
		})
		if err != nil {
			return err
		}
		defer s.Close()
		link, err := a.announce(ctx, s, urls, !f.noLink)
		if err != nil {
			return err
		}
		if f.open {
			defer a.browse(cfg.Home, link)()
		}
		log.Info("serving", "urls", urls, "ledger", ledger.Describe(cfg.DB), "version", version())
		return s.Serve(ctx, listeners...)
	})
}

// spareThread lets one more thread run than there are cores. SQLite's writer keeps its place
// in Go's scheduler for the start of each sync, and must queue for another after it.
func spareThread() (undo func()) {
	cores := runtime.GOMAXPROCS(0)
	if cores == 1 || os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	runtime.GOMAXPROCS(cores + 1)
	return runtime.SetDefaultGOMAXPROCS
}

// own runs fn on this home's own ledger, even if the environment names a server.
func (a *app) own(ctx context.Context, fn func(*config.Config, *ledger.Ledger) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	} else if cfg.Stored().Remote() {
		return hint.Wrap(fmt.Errorf("%s names a server, so this home has no ledger", cfg.Path()), "give the server a home of its own with --home DIR")
	}
	l, err := ledger.Open(ctx, cfg.Home, cfg.DB)
	if err != nil {
		return err
	}
	return errors.Join(fn(cfg, l), l.Close())
}

func localUser() string { return cmp.Or(record.User(), "the local user") }

// announce says where the server is, and returns the explorer's address if it has one.
// The token goes in the link's fragment, which a browser sends to nobody.
func (a *app) announce(ctx context.Context, s *server.Server, urls []string, link bool) (string, error) {
	out := struct {
		URL   string   `json:"url"`
		URLs  []string `json:"urls"`
		Link  string   `json:"link,omitzero"`
		Token string   `json:"token,omitzero"`
	}{URL: urls[0], URLs: urls}
	if link {
		lent, err := s.Lend(ctx, localUser())
		if err != nil {
			return "", err
		}
		out.Token = lent.Secret
		for _, url := range urls {
			if strings.HasPrefix(url, "http") {
				out.Link = cmp.Or(out.Link, url+"/#token="+lent.Secret)
			}
		}
	}
	address := out.Link
	if i := slices.IndexFunc(urls, func(url string) bool { return strings.HasPrefix(url, "http") }); address == "" && i >= 0 {
		address = urls[i] + "/"
	}
	if a.json {
		return address, a.printJSONLine(out)
	}
	fmt.Fprintf(a.stdout, "Serving %s on %s.\n", term.Clean(ledger.Describe(s.Config.DB)), term.Clean(strings.Join(urls, " and ")))
	if link {
		fmt.Fprintf(a.stdout, "\n  %s\n\nThat token is an admin's, and ends with this server. `%s` makes others.\n",
			cmp.Or(out.Link, out.Token), a.command("token create"))
	}
	return address, nil
}
