package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// printChainJSON streams a chain as a list of flat capsules, one to a line.
func (a *app) printChainJSON(ctx context.Context, r ledger.Source, chain format.Chain) error {
	out, separator := bufio.NewWriterSize(a.stdout, 64<<10), "\n"
	fmt.Fprint(out, "[")
	err := r.Capsules(chain, 0, func(row format.Row) error {
		text, err := flatCapsule(row)
		if err != nil {
			return err
		}
		fmt.Fprint(out, separator)
		separator = ",\n"
		if _, err := out.Write(text); err != nil {
			return err
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

// flatCapsule returns a row's signed text with the seal fields added. The text is not
// encoded again, which could respell a number and so break the hash.
func flatCapsule(row format.Row) ([]byte, error) {
	if row.Canonical == nil {
		text, err := json.Marshal(map[string]any{"erased": true, "sequence": row.Sequence, "hash": row.Hash, "signature": row.Signature})
		return escapeControls(text), err
	}
	sealed, _, _ := row.Sealed() // without our part of the text, only two hints are missing
	text, err := sealed.MarshalJSON()
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("capsule %d: %w", row.Sequence, err), "`purser verify` looks for damage")
	}
	return escapeControls(text), nil
}
