// Package export writes sessions into files for others.
//
// [New] settles what goes in, and [Export.Save] or [Export.Stream] writes it, one
// capsule at a time. An export needs no key. It copies a changed capsule as it is,
// so that a verifier finds it, and refuses a session that has lost some.
package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Format is a way to lay out sessions.
type Format string

// The formats.
const (
	Bundle   Format = "bundle"
	DB       Format = "db"
	CPS      Format = "cps"
	JSONL    Format = "jsonl"
	CSV      Format = "csv"
	Markdown Format = "markdown"
	// HTML is a bundle inside the explorer's page.
	HTML Format = "html"
	// AAC is the action capsules alone, as a ledger.jsonl.
	AAC Format = "aac"
)

// Formats lists them all.
func Formats() []Format { return []Format{Bundle, DB, CPS, JSONL, CSV, Markdown, HTML, AAC} }

// ParseFormat returns the format that a user named.
func ParseFormat(name string) (Format, error) {
	if f := Format(name); slices.Contains(Formats(), f) {
		return f, nil
	}
	return "", fmt.Errorf("the format %q is not one of bundle, db, cps, jsonl, csv, markdown, html, aac", name)
}

// layout returns the format of the files inside an export.
func (f Format) layout() Format {
	if f == HTML {
		return Bundle
	}
	return f
}

// Options say what to export.
type Options struct {
	Format Format
	// Sessions come from the same reader.
	Sessions []format.Chain
	// Sequence, if set, is the one capsule to prove of the one session.
	Sequence *int64
	// Checkpoints are earlier signed heads, which the export proves that it extends.
	Checkpoints []string
	// Folder makes CPS a folder with keys and proofs, in place of one bare array.
	Folder bool
}

// A Summary says what an export discloses. It is complete once that is written.
type Summary struct {
	Format   Format `json:"format"`
	Sessions int    `json:"sessions"`
	Capsules int64  `json:"capsules"`
	Erased   int64  `json:"erased"`
	// Kinds counts the sessions' capsules, and Own those of the ledger's own chain.
	Kinds map[capsule.Kind]int64 `json:"kinds"`
	Own   map[capsule.Kind]int64 `json:"own"`
	// Excerpt says that it holds one capsule, not sessions.
	Excerpt bool `json:"excerpt"`
	// Proved says that the export has the checkpoint, and proofs against it.
	Proved  bool  `json:"proved"`
	LogSize int64 `json:"log_size"`
	// Key is the ledger's first, which a reader should pin.
	Key string `json:"key"`
	// LaterKeys must be pinned too, if the export cannot carry their handovers.
	LaterKeys []string `json:"later_keys,omitzero"`
	Warnings  []string `json:"warnings"`
}

// An Export is written once, while its reader is open.
type Export struct {
	Summary
	options  Options
	r        ledger.Source
	manifest format.Manifest
	own      part
	sessions []part
	keys     []epoch
	faults   int64  // capsules whose text has another hash
	scratch  string // the folder for temporary files, if not the system's
}

// A part is the capsules of one chain that go in.
type part struct {
	format.Chain
	from, to int64
	only     map[int64]bool // if not nil, these sequences alone
}

// New settles what an export holds.
func New(ctx context.Context, r ledger.Source, o Options) (*Export, error) {
	if _, err := ParseFormat(string(o.Format)); err != nil {
		return nil, err
	}
	e := &Export{options: o, r: r, Summary: Summary{Format: o.Format, Kinds: map[capsule.Kind]int64{}, Own: map[capsule.Kind]int64{}}}
	e.Proved = e.IsFolder() || o.Format == JSONL || o.Format == HTML
	e.Excerpt = o.Sequence != nil
	chains, err := r.Chains()
	if err != nil {
		return nil, err
	}
	chains = slices.DeleteFunc(chains, func(c format.Chain) bool { return c.Length == 0 })
	if err := e.choose(chains); err != nil {
		return nil, err
	}
	genesis, err := r.Genesis()
	if err != nil {
		return nil, err
	}
	log, err := r.Log()
	if err != nil {
		return nil, err
	}
	logKey, _ := keys.ParseHex(genesis.LogKey) // without one, no checkpoint opens
	open := func(signed string) (format.Checkpoint, error) {
		return format.OpenCheckpoint(signed, format.LogOrigin(genesis.LedgerID), logKey)
	}
	head, err := open(log.Checkpoint)
	if err != nil {
		return nil, ledger.Damaged(err)
	}
	e.Key, e.LogSize = genesis.CapsuleKey, head.Size
	e.manifest = format.Manifest{
		Version: format.Version, Format: string(o.Format.layout()), Checkpoint: log.Checkpoint, Excerpt: o.Sequence != nil,
		Verify: "purser verify FILE --key KEY, with a KEY that you got by another way than this file",
	}
	for _, signed := range o.Checkpoints {
		earlier, err := open(signed)
		if err == nil {
			err = e.extend(earlier, head)
		}
		if err != nil {
			return nil, err
		}
	}
	return e, e.chooseOwn(ctx, chains)
}

// IsFolder reports whether the export has several files. As a stream it is a zip archive.
func (e *Export) IsFolder() bool {
	return e.Format == Bundle || e.Format == DB || e.Format == CPS && e.options.Folder
}

// choose takes the sessions as far as the log covers them, and refuses what the format
// cannot express.
func (e *Export) choose(logged []format.Chain) error {
	o, wanted := &e.options, map[[2]string]bool{}
	for _, c := range o.Sessions {
		if c.Agent == format.OwnAgent {
			return hint.Wrap(errors.New("the ledger's own chain is no session"), "an export of all sessions has the whole of it")
		}
		wanted[[2]string{c.Agent, c.Session}] = true
	}
	for _, c := range logged {
		if wanted[[2]string{c.Agent, c.Session}] {
			e.sessions = append(e.sessions, part{Chain: c, to: c.Length})
		}
	}
	slices.SortStableFunc(e.sessions, func(a, b part) int { return b.EndedAt.Compare(a.EndedAt) })
	switch e.Sessions = len(e.sessions); {
	case e.Sessions == 0 && len(wanted) > 0:
		return format.ErrUnlogged
	case e.Sessions == 0:
		return hint.Wrap(errors.New("there is no session to export"), "`purser sessions` lists them")
	case e.Format == CPS && !o.Folder && e.Sessions > 1:
		return hint.Wrap(fmt.Errorf("a cps file holds one session, and %d are selected", e.Sessions),
			"name one, or end --out with / or .zip to get a file for each")
	case len(o.Checkpoints) > 0 && !e.Proved:
		return hint.Wrap(fmt.Errorf("a %s file has no room for a checkpoint", e.Format), "use --format bundle")
	case o.Sequence == nil:
		return nil
	case e.Sessions > 1:
		return fmt.Errorf("a capsule's number needs one session, and %d are selected", e.Sessions)
	case e.Format.layout() != Bundle && e.Format != JSONL:
		return hint.Wrap(fmt.Errorf("the %s format cannot prove one capsule", e.Format), "use --format bundle, html or jsonl")
	}
	p := &e.sessions[0]
	if p.from, p.to = *o.Sequence, *o.Sequence+1; p.from < 0 || p.from >= p.Length {
		return fmt.Errorf("%s/%s has no capsule %d: its numbers are 0 to %d", p.Agent, p.Session, p.from, p.Length-1)
	}
	return nil
}

// scan calls fn for each capsule of a part. Those past its length are not yet in the log.
func (e *Export) scan(ctx context.Context, p part, fn func(*format.Row) error) error {
	return e.r.Capsules(p.Chain, p.from, func(row format.Row) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case row.Sequence >= p.to:
			return ledger.Stop
		case p.only != nil && !p.only[row.Sequence]:
			return nil
		}
		return fn(&row)
	})
}

// each is scan for the one pass that writes: it counts, and gives each capsule its seal fields.
func (e *Export) each(ctx context.Context, p part, fn func(*item) error) error {
	if p.to == p.Length {
		if err := e.r.CheckEnd(p.Chain); err != nil {
			return err
		}
	}
	before := e.Capsules
	err := e.scan(ctx, p, func(row *format.Row) error {
		it := item{Row: row, sound: row.Canonical == nil || capsule.Hash(row.Canonical) == row.Hash}
		it.signedAt, it.signedBy = sealFields(row.Canonical)
		if row.Canonical == nil {
			it.signedBy = e.signerAt(row.Leaf)
			e.Erased++
		}
		if !it.sound {
			e.faults++
		}
		if p.Agent == format.OwnAgent {
			e.Own[row.Kind]++
		} else {
			e.Kinds[row.Kind]++
			e.Capsules++
		}
		return fn(&it)
	})
	if lacks := p.to - p.from - (e.Capsules - before); err == nil && lacks > 0 && p.Agent != format.OwnAgent {
		return ledger.Damaged(fmt.Errorf("the ledger lacks %d of the capsules of %s/%s", lacks, p.Agent, p.Session))
	}
	return err
}

// conclude adds the warnings that only writing can find.
func (e *Export) conclude() {
	if e.faults > 0 {
		e.Warnings = append(e.Warnings, fmt.Sprintf("the text of %d of the capsules does not match its hash; run `purser verify`", e.faults))
	}
	if e.Erased > 0 && (e.Format == Bundle || e.Format == DB) {
		e.Warnings = append(e.Warnings, "agent-capsule's format cannot express an erasure, so its tools will call those chains broken; `purser verify` accepts them")
	}
	if (e.Format == AAC || e.Format == CPS && !e.IsFolder()) && len(e.keys) > 1 {
		for _, k := range e.keys[1:] {
			e.LaterKeys = append(e.LaterKeys, k.public)
		}
	}
	if e.Format == CPS && e.LaterKeys != nil {
		e.Warnings = append(e.Warnings, "a cps file cannot carry a key change, so its reader must pin every key; end --out with / to export the changes too")
	}
}

// An UnfitError says that the format cannot hold the sessions, which only writing them shows.
type UnfitError struct{ error }
