package verify

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify/files"
)

// bare checks chains that have no log: agent-capsule's, qp-capsule's, and one of ours
// on its own.
type bare struct {
	*files.File
	report *Report
	keys   []*key
	// closed says that keys are all that may sign. Otherwise they were merely at hand.
	closed  bool
	unknown bool // a capsule names a signer that is not among them
	// seals has what the meta-chain says of each chain that has not been read yet.
	seals map[Name][]metaSeal
}

// A metaSeal is an entry of agent-capsule's meta-chain: a chain once ended so.
type metaSeal struct {
	Kind    string `json:"kind"`
	Tool    string `json:"tool"`
	Session string `json:"session_id"`
	Head    string `json:"head_hash"`
	Count   int64  `json:"capsule_count"`
	// DB is set if the chain is kept in a shared file elsewhere.
	DB string `json:"db"`
}

func checkBare(ctx context.Context, f *files.File, report *Report, options *Options) error {
	if len(options.Checkpoints) > 0 || len(options.Witnesses) > 0 {
		return errors.New("it has no log, so it cannot be held to a checkpoint or a witness")
	}
	b := &bare{File: f, report: report, seals: map[Name][]metaSeal{}}
	b.chooseKeys(options)
	if f.Meta != nil {
		var listed *files.Indexed
		if f.Index != nil {
			listed = f.Index.Meta
		}
		meta, err := b.chain(ctx, *f.Meta, listed, true)
		if err != nil {
			return err
		}
		report.File.Meta = meta.Capsules
	}
	for i, c := range f.Chains {
		var listed *files.Indexed
		if f.Index != nil {
			listed = &f.Index.Chains[i]
		}
		session, err := b.chain(ctx, c, listed, false)
		if err != nil {
			return err
		}
		report.Capsules, report.File.Sessions = report.Capsules+session.Capsules, append(report.File.Sessions, session)
	}
	for _, name := range slices.SortedFunc(maps.Keys(b.seals), func(a, b Name) int { return strings.Compare(a.String(), b.String()) }) {
		if b.seals[name][0].DB == "" {
			report.add(inChain(name, 0, "the session is missing, although the meta-chain has sealed it"))
		} else {
			report.Warnings = append(report.Warnings, fmt.Sprintf("the meta-chain names %.200q, which is kept in another file", name))
		}
	}
	if report.Capsules == 0 && len(report.Problems) == 0 {
		report.add(Problem{Reason: "the file has no capsule, so there is nothing to verify"})
	}
	if b.unknown && len(report.Problems) == 0 {
		return ErrNoKey
	}
	b.conclude(options)
	return nil
}

func (b *bare) chooseKeys(options *Options) {
	publics := append([]ed25519.PublicKey{options.Key}, options.OtherKeys...)
	if b.closed = options.Key != nil; !b.closed {
		publics = []ed25519.PublicKey{options.HomeKey}
		for _, text := range slices.Compact(slices.Sorted(slices.Values(b.Keys))) {
			publics = append(publics, fromHex(text))
		}
		b.closed = b.Index != nil
	}
	for _, public := range publics {
		if public != nil {
			b.keys = append(b.keys, newKey(public))
		}
	}
}

// errUnknownSigner is no fault, but leaves the file without a verdict.
var errUnknownSigner = errors.New("its signer is unknown")

// signer finds the key that signed an entry. Its signed_by is only a hint.
func (b *bare) signer(e *entry) (*key, error) {
	hint, hinted := strings.TrimPrefix(e.file.signedBy, "qp_key_"), false
	for _, k := range b.keys {
		if hint != "" && strings.HasPrefix(k.fingerprint, hint) {
			if hinted = true; k.signed(e.Hash, e.Signature) {
				return k, nil
			}
		}
	}
	const few = 8 // a file chooses how many keys it carries, and each try costs
	for _, k := range b.keys[:min(len(b.keys), few)] {
		if k.signed(e.Hash, e.Signature) {
			return k, nil
		}
	}
	switch {
	case hinted:
		return nil, capsule.ErrSignature
	case b.closed:
		return nil, fmt.Errorf("%w: it names the signer %.32q", capsule.ErrSignature, e.file.signedBy)
	}
	return nil, errUnknownSigner
}

// open checks a seal and reads the header, in whichever dialect.
func (b *bare) open(e *entry, meta bool) {
	e.opened = true
	if e.Canonical == nil {
		e.fault = errors.New("its text is gone, and this file alone cannot show an erasure")
		return
	} else if capsule.Hash(e.Canonical) != e.Hash {
		e.fault = capsule.ErrHash
		return
	}
	if e.file.key, e.fault = b.signer(e); errors.Is(e.fault, errUnknownSigner) {
		e.fault = nil
	} else if e.fault != nil {
		return
	}
	var err error
	if e.signed, err = readHeader(e.Canonical); err == nil || errors.Is(err, format.ErrNewer) {
		e.version, e.fault = e.signed.version, err
		return
	}
	h, err := (&capsule.Sealed{Canonical: e.Canonical}).Header()
	e.signed, e.fault = header{chain: Name{h.Agent, h.Session}, sequence: h.Sequence, previous: h.PreviousHash}, err
	var text struct {
		Outcome struct {
			Result metaSeal `json:"result"`
		} `json:"outcome"`
	}
	if meta && json.Unmarshal(e.Canonical, &text) == nil && text.Outcome.Result.Kind == "conversation_seal" {
		e.file.seal = &text.Outcome.Result
	}
}

// chain checks one chain, and reports its first fault.
func (b *bare) chain(ctx context.Context, c files.Chain, listed *files.Indexed, meta bool) (Session, error) {
	s := Session{Name: Name{c.Agent, c.Session}}
	var links capsule.Chain
	var fault *Problem
	heads, tally := b.take(s.Name), newTally(b.report.File)
	entries := func(fn func(entry) error) error {
		return c.Read(func(item files.Item) error { return fn(newEntry(item)) })
	}
	err := streamEntries(ctx, entries, func(e *entry) { b.open(e, meta); tally.read(e) }, func(e *entry) error {
		if errors.Is(e.fault, format.ErrNewer) {
			return fmt.Errorf("capsule %d has format %d: %w", s.Capsules, e.version, e.fault)
		}
		if s.Capsules++; fault != nil {
			return nil
		}
		if s.Capsules == 1 && e.sound() && e.signed.chain.Session != "" { // the signed name beats the file's
			s.Name = e.signed.chain
			maps.Copy(heads, b.take(s.Name))
		}
		if err := b.add(&links, e, heads); err != nil {
			fault = new(inChain(s.Name, s.Capsules-1, err.Error()))
		}
		tally.add(e)
		return nil
	})
	tally.finish()
	var sealed int64
	for count := range heads {
		sealed = max(sealed, count)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		b.report.add(inChain(s.Name, 0, "the chain's file is missing"))
	case err != nil:
		return s, err
	case fault != nil:
		b.report.add(*fault)
	case sealed > s.Capsules:
		b.report.add(inChain(s.Name, s.Capsules, fmt.Sprintf("the chain is cut short: it has %d capsules, and the meta-chain sealed %d", s.Capsules, sealed)))
	case listed != nil && listed.Length != s.Capsules:
		b.report.add(inChain(s.Name, max(min(listed.Length, s.Capsules), 0), fmt.Sprintf("the index gives the chain %d capsules, but it has %d", listed.Length, s.Capsules)))
	case listed != nil && s.Capsules > 0 && listed.Head != links.Head:
		b.report.add(inChain(s.Name, s.Capsules-1, "the index names another capsule as the chain's last"))
	default:
		s.Whole = sealed > 0 && sealed == s.Capsules
	}
	return s, nil
}

// take returns the heads that the meta-chain has for a chain, by the chain's length.
// Every entry counts, so that a later one cannot bless a chain that was cut.
func (b *bare) take(name Name) map[int64][]string {
	heads := map[int64][]string{}
	for _, seal := range b.seals[name] {
		heads[seal.Count] = append(heads[seal.Count], seal.Head)
	}
	delete(b.seals, name)
	return heads
}

func (b *bare) add(links *capsule.Chain, e *entry, heads map[int64][]string) error {
	if e.fault != nil {
		return e.fault
	}
	if err := follow(links, e); err != nil {
		return err
	}
	if slices.ContainsFunc(heads[links.Length], func(head string) bool { return head != e.Hash }) {
		return errors.New("the meta-chain sealed another capsule in its place: the chain was rewritten here or before")
	}
	if b.Folder && e.version > 0 {
		return fmt.Errorf("purser sealed it, but the export lacks %s, which has the checkpoint", format.ManifestFile)
	}
	if k := e.file.key; k == nil {
		b.unknown = true
	} else if b.report.Key == "" {
		b.report.Key = hex.EncodeToString(k.public)
	}
	if seal := e.file.seal; seal != nil {
		name := Name{seal.Tool, seal.Session}
		b.seals[name] = append(b.seals[name], *seal)
	}
	return nil
}

func (b *bare) conclude(options *Options) {
	r := b.report
	if r.Pinned = options.Key != nil && r.Key != ""; options.Key == nil {
		r.Unproven = append(r.Unproven, selfVouched)
	}
	end := "where the chains end: the file has no checkpoint, so one that was cut short would pass too"
	if r.File.Meta > 0 {
		end = "what came after the meta-chain's last entry: a file that was cut back together with it would pass too"
	}
	r.Unproven = append(r.Unproven, end,
		"that the agent could not reach the key: whoever can read it can sign another history",
		"that what was sealed is true and complete: a capsule holds what a transcript or a sender said")
}
