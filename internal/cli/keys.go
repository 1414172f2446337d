package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
)

func (a *app) keysCommand() *cobra.Command {
	return parent("keys", "Show the ledger's keys", a.keysPublicCommand())
}

func (a *app) keysPublicCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "public",
		Short: "Print the public key that verifies this ledger",
		Long:  "Print the public key that verifies this ledger. Give it to whoever will check\nyour records, by a way that they trust; they pass it to `purser verify --key`.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			set, err := keys.Load(cfg.Home)
			if errors.Is(err, fs.ErrNotExist) {
				return hint.Wrap(fmt.Errorf("there are no keys in %s", keys.Dir(cfg.Home)), "`purser record` makes them")
			} else if err != nil {
				return err
			}
			public := keys.Public(set.Capsule())
			if a.json {
				return a.printJSON(map[string]string{
					"public_key": hex.EncodeToString(public), "fingerprint": capsule.Fingerprint(public),
					"log_key": hex.EncodeToString(keys.Public(set.Log())),
				})
			}
			_, err = fmt.Fprintln(a.stdout, hex.EncodeToString(public))
			return err
		},
	}
}
