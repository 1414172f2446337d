package cli

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/verify"
	"github.com/purser-project/purser/internal/witness"
)

func (a *app) verifyCommand() *cobra.Command {
	var pins, checkpoints, witnesses []string
	cmd := &cobra.Command{
		Use:   "verify [SESSION|FILE]",
		Short: "Check that nothing was changed, removed or added",
		Long: `Check every hash, signature and link of the ledger or of one session, and the signed
log that covers them. It writes nothing and needs no private key.

FILE is an export of purser, agent-capsule or qp-capsule, and needs no ledger.

The exit status is 0 if all holds, 1 if not, and 2 if it could not be checked.`,
		Example: "  purser verify\n  purser verify last\n  purser verify review.zip --key alice.pub",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, sessions []string) (err error) {
			var options verify.Options
			for _, pin := range pins { // an empty one is an error: an unset variable must not unpin the key
				key, err := readPublicKey(pin)
				switch {
				case err != nil:
					return hint.Wrap(fmt.Errorf("--key: %w", err), "`purser keys public` prints the key on the machine that recorded")
				case options.Key == nil:
					options.Key = key
				default:
					options.OtherKeys = append(options.OtherKeys, key)
				}
			}
			if options.Checkpoints, err = readCheckpoints(checkpoints); err != nil {
				return err
			}
			if options.Witnesses, err = readWitnessKeys(witnesses); err != nil {
				return err
			}
			defer runtime.KeepAlive(ballast())
			report, err := a.verifyAny(cmd.Context(), sessions, options)
			if err != nil {
				return err
			}
			if !a.json {
				a.printVerified(report)
			} else if err := a.printJSON(report); err != nil {
				return err
			}
			if !report.Valid {
				return errNo
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&pins, "key", nil, "require this public `KEY`: 64 hex digits, or a file that holds them")
	cmd.Flags().StringArrayVar(&checkpoints, "checkpoint", nil, "require that the log extends the checkpoint in `FILE` (repeatable)")
	cmd.Flags().StringArrayVar(&witnesses, "witness-key", nil, "require a cosignature by this witness `KEY`: NAME+ID+KEY, or a file that holds it (repeatable)")
	return cmd
}

// verify checks the session that is named, or with none the whole ledger.
func (a *app) verify(ctx context.Context, sessions []string, options verify.Options) (report *verify.Report, err error) {
	// Little is live while the whole ledger streams by, so the default would collect every few megabytes.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(128 << 20))
	if term.Is(a.stderr) {
		bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("Verifying"),
			progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
		options.Progress = func(done, total int64) {
			if bar.GetMax64() != total {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
		}
		defer func() { _ = bar.Clear() }()
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	kept, err := witness.In(cfg.Home).All()
	if err != nil {
		return nil, err
	}
	again := false
	check := func(cfg *config.Config, r ledger.Source) error {
		options := options
		options.Checkpoints = append(options.Checkpoints, keptOf(r, kept)...)
		for _, name := range sessions {
			chain, err := r.Find(sessionName(name))
			if err != nil {
				return err
			}
			options.Only = verify.Name{Agent: chain.Agent, Session: chain.Session}
		}
		if set, err := keys.Load(cfg.Home); err == nil && !cfg.Remote() { // whoever only checks has none
			options.HomeKey = keys.Public(set.Capsule())
		}
		if report, err = verify.Ledger(ctx, r, options); errors.Is(err, format.ErrNewer) {
			return hint.Wrap(err, "upgrade purser; this is no sign of tampering")
		}
		if remote, ok := r.(*client.Reader); ok && err == nil && !report.Valid {
			again, err = remote.ErasedSince()
		}
		return err
	}
	if err = a.view(ctx, check); err == nil && again {
		err = a.view(ctx, check)
	}
	return report, err
}

// readPublicKey reads a key in hex, or from the file that arg names.
func readPublicKey(arg string) (ed25519.PublicKey, error) {
	parse := func(text string) ed25519.PublicKey {
		if key, err := hex.DecodeString(strings.TrimSpace(text)); err == nil && len(key) == ed25519.PublicKeySize {
			return key
		}
		return nil
	}
	if key := parse(arg); key != nil {
		return key, nil
	}
	f, err := os.Open(arg)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither 64 hex digits nor a file", arg)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, 4096))
	if err != nil {
		return nil, err
	}
	text := savedText(data)
	if _, member, isJSON := strings.Cut(text, `"public_key"`); isJSON { // from `keys public --json`
		text, _, _ = strings.Cut(strings.TrimLeft(member, ":\" \t\r\n"), `"`)
	}
	if key := parse(text); key != nil {
		return key, nil
	}
	if len(data) == ed25519.SeedSize {
		return nil, fmt.Errorf("%s looks like a private key, which should stay where it was made", arg)
	}
	return nil, fmt.Errorf("%s does not hold a public key of 64 hex digits", arg)
}

// printHistory tells what else a valid report found.
func (a *app) printHistory(r *verify.Report) {
	const shown = 20
	when := func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
	if r.Vouched > 0 {
		fmt.Fprintf(a.stdout, "The log extends the checkpoint, which covers %d of its %d leaves.\n", r.Vouched, r.LogSize)
	}
	for _, c := range r.Cosignatures {
		fmt.Fprintf(a.stdout, "The witness %s cosigned the first %d on %s.\n", term.Line(c.Witness, 200), c.Size, when(c.At))
	}
	if n := len(r.Rotations); n > 0 {
		fmt.Fprintf(a.stdout, "The key was rotated %s, last on %s to %.16s.\n", term.Count(n, "time"), when(r.Rotations[n-1].At), r.Rotations[n-1].Key)
	}
	if len(r.Erasures) > 0 {
		fmt.Fprintf(a.stdout, "Erased: %s.\n", term.Count(r.Erased, "capsule"))
	}
	for _, e := range r.Erasures[:min(len(r.Erasures), shown)] {
		fmt.Fprintf(a.stdout, "  %s\n", term.Line(fmt.Sprintf("%d of %s, by %s on %s: %s", e.Capsules, e.Name, e.By, when(e.At), e.Reason), 400))
	}
	if len(r.Erasures) > shown {
		fmt.Fprintf(a.stdout, "  and more; --json lists up to %d\n", verify.MaxProblems)
	}
}

func (a *app) printVerified(r *verify.Report) {
	const shown = 20
	if r.Valid {
		pinned := ""
		if r.Pinned {
			pinned = ", as pinned"
		}
		fmt.Fprintf(a.stdout, "Verified %s in %s, signed by %.16s%s.\n", term.Count(r.Capsules, "capsule"), term.Count(r.Chains, "session"), r.Key, pinned)
		if r.File != nil {
			a.printContents(r)
		}
		a.printHistory(r)
	} else {
		total := len(r.Problems) + r.Unlisted
		fmt.Fprintf(a.stdout, "NOT VERIFIED: %s.\n", term.Count(total, "problem"))
		for _, problem := range r.Problems[:min(len(r.Problems), shown)] {
			fmt.Fprintf(a.stdout, "  %s\n", term.Line(problem.String(), 400))
		}
		if total > shown {
			fmt.Fprintf(a.stdout, "  and %d more; --json lists up to %d\n", total-shown, verify.MaxProblems)
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(a.stdout, "Warning: %s.\n", term.Clean(warning))
	}
	if r.Valid {
		fmt.Fprintf(a.stdout, "Not proved:\n  - %s\n", strings.Join(r.Unproven, "\n  - "))
	}
}
