package export

import (
	"context"
	"fmt"
	"io"

	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/format"
)

// writeCPS writes one chain as the array that qp-capsule reads.
func (e *Export) writeCPS(ctx context.Context, w io.Writer, p part) (places runs, err error) {
	var line []byte
	separator := "[\n"
	err = e.each(ctx, p, func(it *item) (err error) {
		if it.Canonical == nil {
			return hint.Wrap(UnfitError{fmt.Errorf("capsule %d of %s/%s is erased, and the cps format cannot express an erasure", it.Sequence, p.Agent, p.Session)},
				"use --format bundle")
		}
		places.add(it.Row)
		if line, err = it.appendFlat(append(line[:0], separator...)); err == nil {
			separator = ",\n"
			_, err = w.Write(line)
		}
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, "\n]\n")
	}
	return places, err
}

// keyring returns the keys as qp-capsule keeps them.
func (e *Export) keyring() any {
	var epochs []map[string]any
	for i, k := range e.keys {
		epoch := map[string]any{
			"epoch": i, "algorithm": "ed25519", "public_key_hex": k.public, "fingerprint": k.fingerprint(),
			"created_at": canon.Time(k.since), "rotated_at": nil, "status": "active",
		}
		if i+1 < len(e.keys) {
			epoch["rotated_at"], epoch["status"] = canon.Time(e.keys[i+1].since), "retired"
		}
		epochs = append(epochs, epoch)
	}
	return map[string]any{"version": 1, "active_epoch": len(epochs) - 1, "epochs": epochs}
}

// writeLines writes the manifest, and then each chain's proof and capsules. A reader
// needs the proof first, which takes a pass of its own.
func (e *Export) writeLines(ctx context.Context, w io.Writer) error {
	parts := append([]part{e.own}, e.sessions...)
	for _, p := range parts {
		e.manifest.Chains = append(e.manifest.Chains, format.Listed{Agent: p.Agent, Session: p.Session})
	}
	if err := writeJSON(w, map[string]any{"purser_manifest": e.manifest}); err != nil {
		return err
	}
	var line []byte
	for _, p := range parts {
		var places runs
		if err := e.scan(ctx, p, func(row *format.Row) error { places.add(row); return nil }); err != nil {
			return err
		}
		proof, err := e.prove(ctx, places)
		if err != nil {
			return err
		}
		if err := writeJSON(w, map[string]any{"purser_proof": proof}); err != nil {
			return err
		}
		err = e.each(ctx, p, func(it *item) (err error) {
			if line, err = it.appendFlat(line[:0]); err == nil {
				line = append(line, '\n')
				_, err = w.Write(line)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, `{"purser_end":true}`+"\n")
	return err
}
