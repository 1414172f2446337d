package cli

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
)

func (a *app) keysCommand() *cobra.Command {
	return parent("keys", "Show or change the ledger's keys", a.keysPublicCommand(), a.keysRotateCommand())
}

func (a *app) keysPublicCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "public",
		Short: "Print the public key that verifies this ledger",
		Long: `Print the public key that verifies this ledger. Give it to whoever will check your
records, by a way that they trust; they pass it to ` + "`purser verify --key`" + `. It is the
ledger's first key, from which every later one follows.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var genesis format.Genesis
			var current string
			err := a.read(cmd.Context(), func(_ *config.Config, r *ledger.Reader) error {
				log, err := r.Log()
				if current = log.Signer; err != nil || log.LedgerID == "" {
					return cmp.Or(err, errNoLedger)
				}
				genesis, err = r.Genesis()
				return err
			})
			own, ownErr := a.homeKeys()
			if errors.Is(err, errNoLedger) { // the keys may be older than their first capsule
				genesis, current, err = own, own.CapsuleKey, ownErr
			} else if err == nil && ownErr == nil && own.LogKey != genesis.LogKey {
				err = hint.Wrap(errors.New("the ledger was not made with this home's keys"), "run `purser verify`")
			}
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]string{
					"public_key": genesis.CapsuleKey, "fingerprint": genesis.CapsuleKey[:16], "current_key": current,
					"log_key": genesis.LogKey, "ledger_id": genesis.LedgerID,
				})
			}
			_, err = fmt.Fprintln(a.stdout, genesis.CapsuleKey)
			return err
		},
	}
}

func (a *app) homeKeys() (format.Genesis, error) {
	cfg, err := a.config()
	if err != nil {
		return format.Genesis{}, err
	}
	set, err := keys.Load(cfg.Home)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.Wrap(fmt.Errorf("there are no keys in %s", keys.Dir(cfg.Home)), "`purser record` makes them")
	}
	if err != nil {
		return format.Genesis{}, err
	}
	return format.Genesis{CapsuleKey: hex.EncodeToString(keys.Public(set.Capsule())), LogKey: hex.EncodeToString(keys.Public(set.Log()))}, nil
}

func (a *app) keysRotateCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Sign with a new key from now on",
		Long: `Sign capsules with a new key from now on, and destroy the old one. The handover is
sealed and signed by both, so whoever pinned the first key need do nothing.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.read(cmd.Context(), func(*config.Config, *ledger.Reader) error { return nil }); errors.Is(err, errNoLedger) {
				return err
			}
			return a.write(cmd.Context(), func(cfg *config.Config, l *ledger.Ledger) error {
				cleaner, err := record.NewCleaner(cfg)
				if err != nil {
					return err
				}
				handover, err := l.Rotate(cmd.Context(), cleaner.Text(reason))
				if err != nil {
					return err
				} else if a.json {
					return a.printJSON(handover)
				}
				fmt.Fprintf(a.stdout, "Key %s has handed over to %s.\nBack up %s again.\n", handover.Previous[:16], handover.Key[:16], keys.Dir(cfg.Home))
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "seal this `TEXT` with the handover")
	return cmd
}
