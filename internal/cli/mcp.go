package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/mcpproxy"
)

func (a *app) mcpCommand() *cobra.Command {
	var options mcpproxy.Options
	var headers []string
	cmd := &cobra.Command{
		Use:   "mcp [--name NAME] {-- COMMAND [ARG...] | URL}",
		Short: "Gate and record the tool calls to an MCP server",
		Long: `Stand in front of an MCP server: give this command to the client in the server's place.
Each tool call is judged as mcp__NAME__TOOL and sealed with its result. One that is
denied or held never reaches the server. All else passes unchanged.`,
		Example: `  purser mcp --name files -- npx -y @modelcontextprotocol/server-filesystem .
  purser mcp --name tracker --header 'Authorization: Bearer ${TOKEN}' https://example.com/mcp`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("mcp needs a server's command or URL")
			} else if cmd.ArgsLenAtDash() != 0 && !strings.Contains(args[0], "://") { // a policy looks for it there
				return errors.New("a server's command goes after `--`, and a URL begins with http:// or https://")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.mcp(cmd.Context(), options, headers, args) },
	}
	cmd.Flags().StringVar(&options.Name, "name", "", "the server's `NAME` in rules (default: from its command or host)")
	cmd.Flags().StringVar(&options.Session, "session", "", "the session's `ID` (default: one for each name, folder and server)")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "send `'NAME: VALUE'` to a URL; ${VAR} is taken from the environment")
	return cmd
}

func (a *app) mcp(ctx context.Context, o mcpproxy.Options, headers, args []string) (err error) {
	if o.Name != mcpproxy.CleanName(o.Name) {
		return hint.Wrap(fmt.Errorf("%q cannot be a server's name", o.Name), "use letters, digits, hyphens and single underscores between them")
	}
	if err := ledger.CheckChain(mcpproxy.Agent, cmp.Or(o.Session, o.Name+"-000000000000"), format.FromSDK); err != nil {
		return err
	}
	if o.Config, err = a.config(); err != nil {
		return err
	}
	if o.Dir, err = os.Getwd(); err != nil {
		return err
	}
	o.Adapters, o.Stdin, o.Stdout, o.Warn = all.Adapters(), a.stdin, a.stdout, a.warn
	// A client that leaves must not end us before its calls' results are sealed. The
	// server would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if !strings.Contains(args[0], "://") {
		if len(headers) > 0 {
			return errors.New("--header is for a URL, not for a command")
		}
		o.Name = cmp.Or(o.Name, mcpproxy.NameOfCommand(args))
		status, err := mcpproxy.RunCommand(ctx, o, args, a.stderr)
		if status != 0 {
			return exitStatus(status)
		}
		return err
	}
	u, err := url.Parse(args[0])
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return errors.New("the server's URL is not a valid http:// or https:// address")
	} else if len(args) > 1 {
		return hint.Wrap(errors.New("a URL takes no arguments"), "flags go before `--`")
	}
	header, err := parseHeaders(headers)
	if err != nil {
		return err
	}
	o.Name = cmp.Or(o.Name, mcpproxy.NameOfURL(u))
	return mcpproxy.RunURL(ctx, o, u, header)
}

// parseHeaders never repeats a value in an error, as it is likely a token.
func parseHeaders(lines []string) (header http.Header, err error) {
	header = http.Header{}
	token, variable := regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$"), regexp.MustCompile(`\$\{\w+\}`)
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !token.MatchString(name) {
			return nil, errors.New("a --header must have the form 'NAME: VALUE'")
		}
		value = strings.TrimSpace(variable.ReplaceAllStringFunc(value, func(reference string) string {
			text := os.Getenv(strings.Trim(reference, "${}"))
			if text == "" {
				err = fmt.Errorf("the header %s needs %s, which is not set", name, reference)
			}
			return text
		}))
		if err != nil {
			return nil, err
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("the header %s has a line break or another control character", name)
		}
		header.Add(name, value)
	}
	return header, nil
}
