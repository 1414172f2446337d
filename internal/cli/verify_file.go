package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/verify"
	"github.com/purser-project/purser/internal/verify/files"
)

// verifyAny checks the file that is named if there is one, and else the ledger.
func (a *app) verifyAny(ctx context.Context, args []string, options verify.Options) (*verify.Report, error) {
	if len(args) == 1 {
		if _, err := os.Lstat(args[0]); err == nil {
			return a.verifyFile(ctx, args[0], options)
		}
	}
	if len(options.OtherKeys) > 0 {
		return nil, hint.Wrap(errors.New("a ledger takes one --key"), "pin its first: the later ones follow from it")
	}
	report, err := a.verify(ctx, args, options)
	if len(args) == 1 && (errors.Is(err, errNoLedger) || errors.Is(err, ledger.ErrNoSession)) {
		if slices.Contains([]string{".zip", ".json", ".jsonl", ".db"}, filepath.Ext(args[0])) || filepath.IsAbs(args[0]) || strings.HasPrefix(args[0], ".") {
			return nil, fmt.Errorf("there is no file %s", args[0])
		}
		return nil, fmt.Errorf("%w, and there is no such file", err)
	}
	return report, err
}

func (a *app) verifyFile(ctx context.Context, path string, options verify.Options) (report *verify.Report, err error) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(128 << 20))
	if cfg, err := a.config(); err == nil { // a file needs no home
		if set, err := keys.Load(cfg.Home); err == nil {
			options.HomeKey = keys.Public(set.Capsule())
		}
	}
	f, err := files.Open(path)
	if err == nil {
		defer f.Close()
		report, err = verify.File(ctx, f, options)
	}
	if err == nil {
		return report, nil
	}
	switch err = fmt.Errorf("%s: %w", path, err); {
	case errors.Is(err, format.ErrNewer):
		err = hint.Wrap(err, "upgrade purser; this is no sign of tampering")
	case errors.Is(err, verify.ErrNoKey):
		err = hint.Wrap(err, "get the signer's public key, and give it with --key")
	case errors.Is(err, files.ErrActions):
		err = hint.Wrap(err, "check it with `purser action verify --store %s`", term.Quote(path))
	case errors.Is(err, files.ErrLedger):
		err = hint.Wrap(err, "set PURSER_DB to it, and run `purser verify`")
	}
	return nil, err
}

// printContents tells what a valid file holds.
func (a *app) printContents(r *verify.Report) {
	c := r.File
	if c.Held > 0 {
		fmt.Fprintf(a.stdout, "The file holds %d of the log's %s, %d of them from the ledger's own chain.\n",
			c.Held, term.Count(r.LogSize, "capsule"), c.Held-r.Capsules)
	}
	whole := 0
	for _, s := range c.Sessions {
		if s.Whole {
			whole++
		}
	}
	switch {
	case c.Excerpt:
		s := c.Sessions[0]
		fmt.Fprintf(a.stdout, "It is an excerpt, from capsule %d of %s.\n", s.First, term.Line(s.String(), 200))
	case c.Meta > 0:
		fmt.Fprintf(a.stdout, "The meta-chain has %s, and seals the end of %d of %s.\n", term.Count(c.Meta, "capsule"), whole, term.Count(r.Chains, "session"))
	case whole > 0:
		fmt.Fprintf(a.stdout, "Whole as of its checkpoint: %d of %s.\n", whole, term.Count(r.Chains, "session"))
	}
	if c.Held > 0 && !c.Excerpt || c.Gaps+c.Ungated+c.Mismatches > 0 {
		fmt.Fprintf(a.stdout, "It has %s, %s and %s.\n", term.Count(c.Gaps, "gap"), term.Count(c.Ungated, "ungated call"), term.Count(c.Mismatches, "mismatch"))
	}
}
