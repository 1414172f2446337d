package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify"
	"github.com/purser-project/purser/internal/witness"
)

var errBadHead = errors.New("the log's head does not verify")

// A checkpoint is what the command prints.
type checkpoint struct {
	Note   string `json:"checkpoint"`
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	Root   string `json:"root"`
	LogKey string `json:"log_key"` // as a witness takes it
	// Witnesses are those that cosigned.
	Witnesses []string `json:"witnesses"`
}

func (a *app) checkpointCommand() *cobra.Command {
	var addresses []string
	var configured, logKey, logErrors bool
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the log's signed head, to keep elsewhere",
		Long: `Print the signed head of the log: five lines for a commit or a ticket. Later,
` + "`purser verify --checkpoint FILE`" + ` proves that the ledger still extends it, which catches
a rollback, and a rewrite by whoever holds the keys. It needs no private key, and sends
nothing unless you name a witness.

The exit status is 1 if the head does not verify or a witness refuses it.`,
		Example: "  purser checkpoint > checkpoint.txt\n  purser checkpoint --log-key\n  purser checkpoint --witness https://witness.example",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if configured && len(cfg.Witnesses) == 0 {
				return hint.Wrap(errors.New("no witnesses are set"), "list their addresses under `witnesses` in %s", cfg.Path())
			} else if configured {
				addresses = append(addresses, cfg.Witnesses...)
			}
			c, failures := a.checkpoint(cmd.Context(), cfg, addresses)
			switch {
			case c == nil:
			case a.json:
				err = a.printJSON(c)
			case logKey:
				_, err = fmt.Fprintln(a.stdout, c.LogKey)
			default:
				_, err = fmt.Fprint(a.stdout, c.Note)
			}
			for _, failure := range failures {
				if a.warn(failure); logErrors {
					hook.Log(cfg, "checkpoint", failure)
				}
			}
			if all := errors.Join(failures...); errors.Is(all, errBadHead) || errors.Is(all, witness.ErrRefused) {
				return errNo
			} else if all != nil {
				return exitStatus(2)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&addresses, "witness", nil, "have the witness at `URL` cosign it (repeatable)")
	cmd.Flags().BoolVar(&configured, "witnesses", false, "have the witnesses in config.yaml cosign it")
	cmd.Flags().BoolVar(&logKey, "log-key", false, "print the log's verifier key, for a witness's operator")
	cmd.Flags().BoolVar(&logErrors, "log-errors", false, "also write errors to purser.log")
	cmd.Flags().Lookup("log-errors").Hidden = true // for the hook, which starts this command unattended
	return cmd
}

// checkpoint returns the head, if it verifies, with the cosignatures that could be had.
// One witness's failure does not keep the others from being asked.
func (a *app) checkpoint(ctx context.Context, cfg *config.Config, addresses []string) (c *checkpoint, failures []error) {
	var witnesses []witness.Witness
	for _, address := range addresses {
		w, err := witness.Parse(address)
		if err != nil {
			return nil, []error{err}
		}
		if !slices.ContainsFunc(witnesses, func(other witness.Witness) bool { return other.String() == w.String() }) {
			witnesses = append(witnesses, w)
		}
	}
	folder := witness.In(cfg.Home)
	if len(witnesses) > 0 {
		unlock, err := folder.Lock(ctx)
		if err != nil {
			return nil, []error{err}
		}
		defer unlock()
	}
	kept, err := folder.All()
	if err != nil {
		return nil, []error{err}
	}
	err = a.view(ctx, func(_ *config.Config, r ledger.Source) (err error) {
		if c, err = soundHead(ctx, r, kept); err != nil {
			return err
		}
		head := witness.Head{Note: c.Note, Size: c.Size, Hashes: r}
		for _, w := range witnesses {
			if lines, err := folder.Cosign(ctx, w, head); err != nil {
				failures = append(failures, fmt.Errorf("witness %s: %w", w, err))
			} else {
				c.Note, c.Witnesses = c.Note+lines, append(c.Witnesses, w.String())
			}
		}
		return nil
	})
	if err != nil {
		return nil, []error{err}
	}
	return c, failures
}

// soundHead checks the ledger's own chain and the whole tree. The sessions' text is
// left to `verify`: a checkpoint speaks only of hashes.
func soundHead(ctx context.Context, r ledger.Source, kept []witness.Kept) (*checkpoint, error) {
	options := verify.Options{Only: verify.Name{Agent: format.OwnAgent, Session: format.OwnSession}, Checkpoints: keptOf(r, kept)}
	report, err := verify.Ledger(ctx, r, options)
	if err != nil {
		return nil, err
	} else if !report.Valid {
		return nil, ledger.Damaged(fmt.Errorf("%w: %s", errBadHead, report.Problems[0]))
	}
	log, err := r.Log()
	if err != nil {
		return nil, err
	}
	genesis, err := r.Genesis()
	if err != nil {
		return nil, err
	}
	key, _ := keys.ParseHex(genesis.LogKey) // it has verified the head
	head, err := format.OpenCheckpoint(log.Checkpoint, format.LogOrigin(genesis.LedgerID), key)
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewEd25519VerifierKey(head.Origin, key)
	return &checkpoint{Note: log.Checkpoint, Origin: head.Origin, Size: head.Size, Root: head.Root.String(), LogKey: verifier}, err
}

// keptOf returns those of a home's cosigned checkpoints that are of one ledger.
func keptOf(r ledger.Source, kept []witness.Kept) (checkpoints []verify.Outside) {
	log, _ := r.Log() // the verifier reports a head that is damaged
	for _, k := range kept {
		if k.Origin() == format.LogOrigin(log.LedgerID) {
			checkpoints = append(checkpoints, verify.Outside{Source: k.Path, Note: k.Note, Near: true})
		}
	}
	return checkpoints
}
