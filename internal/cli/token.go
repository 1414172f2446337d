package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/token"
)

func (a *app) tokenCommand() *cobra.Command {
	return parent("token", "Make, list and revoke the server's tokens", a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var request api.TokenRequest
	var expires string
	cmd := &cobra.Command{
		Use:   "create PERSON",
		Short: "Make a token, and print it once",
		Long: `Make a token for a person, and print it once. Only its hash is kept.

  agent     writes and reads the sessions that its person began
  viewer    reads everything
  approver  reads everything, and answers holds
  admin     does all of that, and erases, rotates the key and manages tokens`,
		Example: "  purser token create ada --role agent --expires 90d\n  purser token create ci --policy ci",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Person = args[0]
			if request.Expires, err = parseExpiry(expires); err != nil {
				return err
			} else if err := token.Check(request); err != nil {
				return err
			}
			var made api.NewToken
			err = a.either(func(_ *config.Config, c *client.Client) error {
				return c.Post(cmd.Context(), "/v1/tokens", request, &made)
			}, func() error {
				return a.write(cmd.Context(), func(cfg *config.Config, l *ledger.Ledger) (err error) {
					if err := gate.CheckPolicy(cfg, request.Policy); err != nil && request.Policy != "" {
						return err
					}
					made, err = token.Create(cmd.Context(), l, request, localUser())
					return err
				})
			})
			if err != nil {
				return err
			}
			return a.printNewToken(made)
		},
	}
	cmd.Flags().StringVar((*string)(&request.Role), "role", string(api.Agent), "the token's `ROLE`: agent, viewer, approver or admin")
	cmd.Flags().StringVar(&expires, "expires", "", "end it at `WHEN`: a span such as 12h or 90d, or a date (default never)")
	cmd.Flags().StringVar(&request.Policy, "policy", "", "judge its calls by policies/`NAME`.yaml in the server's home")
	return cmd
}

func parseExpiry(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, int(days)), nil
	} else if span, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(span), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--expires %q is neither a span such as 12h or 90d, nor a date such as 2030-01-31", text)
}

func (a *app) printNewToken(made api.NewToken) error {
	if a.json {
		return a.printJSON(made)
	}
	fmt.Fprintf(a.stderr, "Token %s, with the role %s, for %s. It is not shown again.\n", made.ID, made.Role, term.Clean(made.Person))
	_, err := fmt.Fprintln(a.stdout, made.Secret)
	return err
}

func (a *app) tokenListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tokens",
		Example: "  purser token list",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var list api.TokenList
			err := a.either(func(_ *config.Config, c *client.Client) error { return c.Get(cmd.Context(), "/v1/tokens", nil, &list) }, func() error {
				return a.read(cmd.Context(), func(_ *config.Config, r *ledger.Reader) (err error) {
					list.Tokens, err = token.List(r)
					return err
				})
			})
			if err != nil && !errors.Is(err, errNoLedger) {
				return err
			}
			return a.printTokens(list.Tokens)
		},
	}
}

func (a *app) printTokens(tokens []api.Token) error {
	if a.json {
		return a.printJSON(tokens)
	} else if len(tokens) == 0 {
		_, err := fmt.Fprintf(a.stdout, "There are no tokens. `%s` makes one.\n", a.command("token create PERSON"))
		return err
	}
	day := func(at time.Time) string { return at.Local().Format("2006-01-02 15:04") }
	var rows [][]term.Cell
	for _, t := range tokens {
		state := term.Cell{Text: "valid"}
		switch {
		case !t.Revoked.IsZero():
			state = term.Cell{Text: "revoked " + day(t.Revoked), Tone: term.Faint}
		case t.Expires.After(time.Now()):
			state.Text = "valid until " + day(t.Expires)
		case !t.Expires.IsZero():
			state = term.Cell{Text: "expired " + day(t.Expires), Tone: term.Faint}
		}
		rows = append(rows, []term.Cell{
			{Text: term.Line(t.ID, 20), Tone: term.Accent}, {Text: term.Line(t.Person, 60)}, {Text: term.Line(string(t.Role), 20)},
			{Text: term.Line(t.Policy, 64)}, {Text: day(t.Created)}, state,
		})
	}
	screen := term.NewScreen(a.stdout)
	screen.Table([]term.Column{{Title: "ID"}, {Title: "PERSON"}, {Title: "ROLE"}, {Title: "POLICY", Sparse: true}, {Title: "MADE", Spare: 1}, {Title: "STATE"}}, rows)
	return screen.Flush()
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a token, on every server within a second",
		Example: "  purser token revoke 7hq2m4xa",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var revoked api.Token
			err := a.either(func(_ *config.Config, c *client.Client) error {
				// Of a whole token only the id goes into the address, which a proxy may log.
				id, _, _ := strings.Cut(strings.TrimPrefix(args[0], "purser_"), "_")
				return c.Do(cmd.Context(), http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), nil, &revoked)
			}, func() error {
				return a.write(cmd.Context(), func(_ *config.Config, l *ledger.Ledger) (err error) {
					revoked, err = token.Revoke(cmd.Context(), l, args[0], localUser())
					return err
				})
			})
			if err != nil {
				return err
			}
			return a.printRevoked(revoked)
		},
	}
}

func (a *app) printRevoked(t api.Token) error {
	if a.json {
		return a.printJSON(t)
	}
	_, err := fmt.Fprintf(a.stdout, "Token %s of %s is revoked.\n", term.Clean(t.ID), term.Clean(t.Person))
	return err
}
