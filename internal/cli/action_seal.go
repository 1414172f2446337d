package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

// maxPayload is the most bytes in a payload, an output or a line of a batch.
const maxPayload = 64 << 20

type actionFlags struct {
	api.Action
	agent, session         string
	output                 string
	received, receivedType string
	references             []string
	batch                  bool
}

// An actionSealer stores statements, all or none.
type actionSealer func(context.Context, []api.Action) ([]api.ActionReceipt, error)

func (a *app) actionSealCommand() *cobra.Command {
	var f actionFlags
	cmd := &cobra.Command{
		Use:   "seal [PAYLOAD]",
		Short: "Seal a statement about an action, and print its id",
		Long: `Seal a statement about an action. PAYLOAD and --output are JSON: the text itself, a
file's name, or - for standard input. Only their digests are kept.

A child takes what it leaves out from its parent. An effect is confirmed only if
--output gives what was observed.`,
		Example: `  id=$(purser action seal '{"po_id":"PO-7781"}' --action write_po --operator acme-co --developer po-agent@v1)
  purser action seal --confirms $id --output receipt.json`,
		Args: takes(0, 1),
	}
	set := cmd.Flags()
	set.StringVar(&f.Action.Action, "action", "", "the `TYPE` of what was done, such as write_po")
	set.StringVar(&f.Operator, "operator", "", "the `NAME` of who is accountable (default the operator setting)")
	set.StringVar(&f.Developer, "developer", "", "the agent's `NAME` and version")
	set.StringVar(&f.Verdict, "verdict", "", "the `VERDICT`: executed (the default), confirmed, denied, hitl_dispatched, ...")
	set.StringVar(&f.Effect, "effect", "", "the effect's `STATUS`: planned, dispatched, confirmed, failed, reverted or none")
	set.StringVar(&f.output, "output", "", "what was observed, as `JSON`")
	set.StringVar(&f.Confirms, "confirms", "", "the `ID` of the parent, which must be in this ledger")
	set.StringVar(&f.Relation, "relation", "", "the `RELATION` to the parent: confirms (the default), supersedes or follows")
	set.StringSliceVar(&f.references, "references", nil, "cite another ledger's capsule, as `ID[:PURPOSE]`")
	set.StringVar(&f.received, "received", "", "carry the digest of someone else's exact bytes, from `FILE`")
	set.StringVar(&f.receivedType, "received-type", "bytes", "the `TYPE` of those bytes")
	set.StringVar(&f.ExternalRef, "external-ref", "", "the other system's `NAME` for the effect")
	set.StringVar(&f.ActionID, "action-id", "", "the `ID` that all statements about the action share")
	set.StringVar(&f.Decision, "decision", "", "the `DECISION`, if not the one that the verdict implies")
	set.StringVar(&f.Approver, "approver", "", "`WHO` decided: policy (the default), human or counterparty")
	set.BoolVar(&f.Human, "human", false, "state that you decided this yourself; asks at the terminal")
	set.StringVar(&f.Key, "key", "", "seal at most one statement under this `KEY`, so that a retry is safe")
	set.BoolVar(&f.batch, "batch", false, "read statements as JSON Lines from standard input")
	set.StringVar(&f.agent, "agent", "", "keep it in a session of the agent `NAME` (default "+attest.DefaultAgent+")")
	set.StringVar(&f.session, "session", "", "keep it in the session `ID`")
	for _, name := range []string{"verdict", "effect", "output", "confirms", "relation", "references", "received", "external-ref", "action-id", "decision", "approver", "human", "key"} {
		cmd.MarkFlagsMutuallyExclusive("batch", name)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		for _, name := range []string{"confirms", "key", "received"} { // an unset variable must not pass for none
			if flag := set.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return errors.New("the payload is empty")
		}
		if f.batch && (len(args) > 0 || term.Is(a.stdin)) {
			return errors.New("--batch reads its statements from standard input")
		} else if f.batch {
			return a.withActionSealer(ctx, &f, func(seal actionSealer) error { return a.sealActions(ctx, &f, seal) })
		}
		if err := a.completeAction(&f, append(args, "")[0]); err != nil {
			return err
		}
		return a.withActionSealer(ctx, &f, func(seal actionSealer) error {
			receipts, err := seal(ctx, []api.Action{f.Action})
			if err != nil {
				return err
			}
			return a.printActionReceipts(receipts, 0)
		})
	}
	return cmd
}

func (a *app) withActionSealer(ctx context.Context, f *actionFlags, fn func(actionSealer) error) error {
	return a.either(func(_ *config.Config, c *client.Client) error {
		return fn(func(ctx context.Context, actions []api.Action) ([]api.ActionReceipt, error) {
			return c.SealActions(ctx, api.ActionRequest{Agent: f.agent, Session: f.session, Actions: actions})
		})
	}, func() error {
		return a.write(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
			cleaner, err := record.NewCleaner(cfg)
			if err != nil {
				return err
			}
			return fn((&attest.Sealer{Config: cfg, Ledger: l, Cleaner: cleaner, Agent: f.agent, Session: f.session, Person: f.Human}).Seal)
		})
	})
}

// completeAction reads what the flags name, and has a person agree to --human.
func (a *app) completeAction(f *actionFlags, payload string) (err error) {
	if payload == "-" && (f.output == "-" || f.received == "-") || f.output == "-" && f.received == "-" {
		return errors.New("only one of the payload, --output and --received can come from standard input")
	}
	if f.Payload, err = a.jsonArgument("payload", payload); err != nil {
		return err
	}
	if f.Output, err = a.jsonArgument("output", f.output); err != nil {
		return err
	}
	if f.Action, err = attest.Digested(f.Action); err != nil {
		return err
	}
	for _, reference := range f.references {
		id, purpose, _ := strings.Cut(reference, ":")
		f.References = append(f.References, api.Reference{Digest: strings.ToLower(id), Purpose: purpose})
	}
	if f.received != "" {
		sum := sha256.New()
		if err := a.copyArgument(sum, f.received, 1<<62); err != nil {
			return err
		}
		f.Received = &api.Reference{Type: f.receivedType, Digest: hex.EncodeToString(sum.Sum(nil))}
	}
	switch {
	case !f.Human:
	case !term.Is(a.stdin):
		if cfg, err := a.config(); err != nil || cfg.Remote() { // a server goes by the token's role
			return err
		}
		return hint.Wrap(attest.ErrNoPerson, "a program that passes a person's decision on says `--approver human`")
	case !term.Confirm(a.stdin, a.stderr, "State that you decided this yourself?"):
		fmt.Fprintln(a.stderr, "Nothing was sealed.")
		return errNo
	}
	return nil
}

// jsonArgument returns the JSON that an argument is, or names.
func (a *app) jsonArgument(what, argument string) ([]byte, error) {
	if text := strings.TrimSpace(argument); text == "" || strings.ContainsRune(`{["`, rune(text[0])) {
		return []byte(text), nil
	}
	var read bytes.Buffer
	if err := a.copyArgument(&read, argument, maxPayload+1); err != nil {
		return nil, hint.Wrap(err, "the %s is a JSON object, list or string, the name of a file that holds JSON, or -", what)
	} else if read.Len() > maxPayload {
		return nil, fmt.Errorf("the %s has over 64 MiB", what)
	}
	text := bytes.TrimSpace(bytes.TrimPrefix(read.Bytes(), []byte("\uFEFF")))
	if len(text) == 0 {
		return nil, fmt.Errorf("the %s is empty", what)
	}
	return text, nil
}

func (a *app) copyArgument(w io.Writer, name string, limit int64) error {
	from := a.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		from = file
	}
	_, err := io.Copy(w, io.LimitReader(from, limit))
	return err
}

// printActionReceipts prints statements that are on disk. Outside a batch, the line is 0.
func (a *app) printActionReceipts(receipts []api.ActionReceipt, lines ...int) error {
	var ids bytes.Buffer
	for i, receipt := range receipts {
		if receipt.Warning != "" && lines[i] > 0 {
			fmt.Fprintf(a.stderr, "Warning: line %d: %s.\n", lines[i], term.Clean(receipt.Warning))
		} else if receipt.Warning != "" {
			warning := strings.Replace(term.Clean(receipt.Warning), attest.Unconfirmed, attest.Unconfirmed+". Pass --output", 1)
			fmt.Fprintf(a.stderr, "Warning: %s.\n", warning)
		}
		if !a.json {
			ids.WriteString(term.Clean(receipt.ID) + "\n")
		} else if err := a.printJSONLine(receipt); err != nil {
			return err
		}
	}
	_, err := ids.WriteTo(a.stdout)
	return err
}
