package cli

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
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
		Example: "  purser keys public > alice.pub",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var genesis format.Genesis
			var current string
			err := a.view(cmd.Context(), func(_ *config.Config, r ledger.Source) error {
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
	if cfg.Remote() { // any keys here are from before it had one
		return format.Genesis{}, errors.New("the server has no ledger")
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
		Example: "  purser keys rotate --reason yearly",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.rotate(cmd.Context(), reason) },
	}
	cmd.Flags().StringVar(&reason, "reason", "", "seal this `TEXT` with the handover")
	return cmd
}

func (a *app) rotate(ctx context.Context, reason string) error {
	cfg, server, err := a.server()
	if err != nil {
		return err
	}
	cleaner, err := record.NewCleaner(cfg)
	if err != nil {
		return err
	}
	var handover format.Handover
	folder := keys.Dir(cfg.Home)
	if server != nil {
		folder, err = "the server's keys", server.Post(ctx, "/v1/keys/rotate", api.Rotation{Reason: cleaner.Text(reason)}, &handover)
	} else if err = a.read(ctx, func(*config.Config, *ledger.Reader) error { return nil }); !errors.Is(err, errNoLedger) {
		err = a.write(ctx, func(_ *config.Config, l *ledger.Ledger) (err error) {
			handover, err = l.Rotate(ctx, cleaner.Text(reason))
			return err
		})
	}
	if err != nil {
		return err
	} else if a.json {
		return a.printJSON(handover)
	}
	_, err = fmt.Fprintf(a.stdout, "Key %.16s has handed over to %.16s.\nBack up %s again.\n", term.Clean(handover.Previous), term.Clean(handover.Key), folder)
	return err
}
