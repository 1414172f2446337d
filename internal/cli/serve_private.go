package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/server"
)

// withPrivate gives the serve command its flag --private, which takes no other.
func (a *app) withPrivate(cmd *cobra.Command) *cobra.Command {
	private := cmd.Flags().Bool("private", false, "serve only the program that started this one, until it closes stdin")
	for _, other := range []string{"listen", "host", "tls-cert", "behind-proxy", "no-link", "open", "rate", "log"} {
		cmd.MarkFlagsMutuallyExclusive("private", other)
	}
	public := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *private {
			return a.servePrivate(cmd.Context())
		}
		return public(cmd, args)
	}
	return cmd
}

// greeting is the one line that a private server prints.
type greeting struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Remote says that the settings name a server, and that this is its address.
	Remote bool   `json:"remote,omitzero"`
	CA     string `json:"ca,omitzero"`
}

func (a *app) servePrivate(ctx context.Context) error {
	// A terminal or a supervisor signals the whole group, and the program may then still have
	// a call to seal. Ignoring the signals instead would pass on to a notify command.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, a.stdin)
		stop()
	}()
	cfg, err := a.config()
	if err != nil {
		return err
	} else if cfg.Remote() {
		if err = a.printJSONLine(greeting{URL: cfg.Server, Token: cfg.Token, Remote: true, CA: cfg.ServerCA}); err == nil {
			<-ctx.Done()
		}
		return err
	}
	defer runtime.KeepAlive(ballast())
	listener, remove, err := listenPrivately()
	if err != nil {
		return err
	}
	defer remove()
	defer listener.Close()
	return a.own(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
		if err := gate.CheckPolicy(cfg, ""); err != nil {
			return hint.Wrap(err, "every call would be denied; mend the policy first")
		}
		s, err := server.New(ctx, server.Options{
			Config: cfg, Ledger: l, Adapters: all.Adapters(), Version: version(), Private: true,
			Log: slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError})),
		})
		if err != nil {
			return err
		}
		defer s.Close()
		lent, err := s.Lend(ctx, localUser())
		if err == nil {
			err = a.printJSONLine(greeting{URL: listener.URL, Token: lent.Secret})
		}
		if err != nil {
			return err
		}
		return s.Serve(ctx, listener)
	})
}

// listenPrivately opens a socket in a folder that only this user can enter. Where there
// can be none, it opens a port on loopback.
func listenPrivately() (l *server.Listener, remove func(), err error) {
	if runtime.GOOS != "windows" {
		for _, parent := range []string{os.TempDir(), "/tmp"} { // the first may make too long a path
			dir, err := os.MkdirTemp(parent, "purser-")
			if err != nil {
				continue
			}
			if path, err := filepath.Abs(filepath.Join(dir, "socket")); err == nil {
				if l, err := server.Listen("unix:"+path, server.Exposure{}); err == nil {
					return l, func() { _ = os.RemoveAll(dir) }, nil
				}
			}
			_ = os.RemoveAll(dir)
		}
	}
	l, err = server.Listen("0", server.Exposure{})
	return l, func() {}, err
}
