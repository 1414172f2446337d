package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/vault"
)

// A vaultEntry is all that is ever shown of a secret.
type vaultEntry struct {
	Name    string    `json:"name"`
	Hosts   []string  `json:"hosts"`
	Updated time.Time `json:"updated_at"`
}

func (a *app) vaultCommand() *cobra.Command {
	return parent("vault", "Keep secrets that an agent can use and never see", a.vaultSetCommand(), a.vaultListCommand(), a.vaultRemoveCommand())
}

func (a *app) vaultSetCommand() *cobra.Command {
	var hosts []string
	cmd := &cobra.Command{
		Use:   "set NAME --host HOST",
		Short: "Store a secret, from standard input or a hidden prompt",
		Long: `Store a secret, from standard input or a hidden prompt.

An agent of ` + "`purser run`" + ` writes {{vault:NAME}} in an http_request, and purser fills
it in for these hosts alone. Setting a name again keeps its hosts, unless you give others.`,
		Example: "  purser vault set GITHUB --host api.github.com\n  gh auth token | purser vault set GITHUB",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "=") {
				return errors.New("a value is never an argument, where other programs and your shell's history see it; give only the name")
			} else if len(args) == 0 {
				return errors.New("the secret needs a name")
			}
			return vault.CheckName(args[0])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			home, secrets, err := a.loadVault()
			if err != nil {
				return err
			}
			secret, _ := secrets.Get(args[0])
			if secret.Name = args[0]; len(hosts) > 0 {
				secret.Hosts = hosts
			}
			if len(secret.Hosts) == 0 {
				return hint.Wrap(errors.New("a secret needs a host that it may go to"), "add --host, as in --host api.example.com")
			} else if err := secret.Hosts.CheckForSecret(); err != nil {
				return err
			} else if secret.Value, err = a.readSecret(secret.Name); err != nil {
				return err
			}
			replaced, err := vault.Set(cmd.Context(), home, secret)
			if err != nil {
				return err
			} else if a.json {
				return a.printJSON(map[string]any{"name": secret.Name, "hosts": secret.Hosts, "replaced": replaced})
			}
			verb := "Stored"
			if replaced {
				verb = "Replaced"
			}
			_, err = fmt.Fprintf(a.stdout, "%s {{vault:%s}}, for %s.\n", verb, secret.Name, strings.Join(secret.Hosts, ", "))
			return err
		},
	}
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "a `HOST` that it may go to, such as api.example.com, *.example.com or localhost:8080; repeatable")
	return cmd
}

func (a *app) loadVault() (home string, secrets vault.Secrets, err error) {
	cfg, err := a.config()
	if err != nil {
		return "", nil, err
	}
	secrets, err = vault.Load(cfg.Home)
	return cfg.Home, secrets, err
}

func (a *app) readSecret(name string) (string, error) {
	var text []byte
	var err error
	if term.Is(a.stdin) {
		text, err = term.ReadHidden(a.stdin, a.stderr, "Value of "+name+": ")
	} else if text, err = io.ReadAll(io.LimitReader(a.stdin, 2*vault.MaxValue)); len(text) == 2*vault.MaxValue {
		err = fmt.Errorf("the value has more than %d bytes", vault.MaxValue)
	}
	value := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if err == nil && value == "" {
		err = errors.New("there is no value on standard input")
	}
	return value, err
}

func (a *app) vaultListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the secrets' names and hosts",
		Example: "  purser vault list",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, secrets, err := a.loadVault()
			if err != nil {
				return err
			}
			entries := []vaultEntry{}
			var rows [][]term.Cell
			for _, s := range secrets {
				entries = append(entries, vaultEntry{s.Name, s.Hosts, s.Updated})
				rows = append(rows, []term.Cell{{Text: s.Name}, {Text: s.Updated.Local().Format("2006-01-02 15:04"), Tone: term.Faint}, {Text: strings.Join(s.Hosts, ", ")}})
			}
			if a.json {
				return a.printJSON(entries)
			} else if len(entries) == 0 {
				_, err := fmt.Fprintf(a.stdout, "The vault is empty. `%s` stores a secret.\n", a.command("vault set NAME --host HOST"))
				return err
			}
			screen := term.NewScreen(a.stdout)
			screen.Table([]term.Column{{Title: "NAME"}, {Title: "SET", Spare: 1}, {Title: "HOSTS"}}, rows)
			return screen.Flush()
		},
	}
}

func (a *app) vaultRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a secret",
		Example: "  purser vault remove GITHUB",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if found, err := vault.Remove(cmd.Context(), cfg.Home, args[0]); err != nil {
				return err
			} else if !found {
				return hint.Wrap(errors.New("the vault has no secret of that name"), "`purser vault list` shows the names")
			} else if a.json {
				return a.printJSON(map[string]string{"removed": args[0]})
			}
			_, err = fmt.Fprintf(a.stdout, "Removed %s.\n", args[0])
			return err
		},
	}
}
