package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify/files"
)

// proved checks an export that has a manifest, a checkpoint and proofs.
type proved struct {
	*files.File
	report  *Report
	options *Options
	trust   *trust
	head    *format.Checkpoint // nil if there is none to trust
	spans   [][2]int64         // the leaves that the file holds
	ends    []files.Indexed    // of each session
	last    []int64            // the last leaf of each session
}

// errKeyless ends the check of an export that does not say which keys to trust.
var errKeyless = errors.New("the capsule that names the export's keys is missing or changed, if only by a tool that wrote its JSON anew")

func checkProved(ctx context.Context, f *files.File, report *Report, options *Options) error {
	if len(options.OtherKeys) > 0 {
		return hint.Wrap(errors.New("it carries its key changes, so it takes one key"), "pin the ledger's first")
	}
	seen := map[Name]bool{}
	for i, c := range f.Chains {
		name := Name{c.Agent, c.Session}
		if seen[name] || (i == 0) != (c.Agent == format.OwnAgent) || i == 0 && name != ownChain() {
			return fmt.Errorf("its manifest lists %.200q twice, or out of place", name)
		}
		seen[name] = true
	}
	if len(f.Chains) < 2 {
		return errors.New("its manifest lists no session")
	}
	p := &proved{File: f, report: report, options: options}
	report.File.Excerpt = f.Manifest.Excerpt
	for _, c := range f.Chains {
		if err := p.chain(ctx, c); errors.Is(err, errKeyless) {
			report.add(inChain(ownChain(), 0, err.Error()))
			return nil
		} else if err != nil {
			return err
		}
		if p.trust == nil { // the own chain's problem is reported, and nothing can be checked without it
			return nil
		}
	}
	p.index()
	if p.head != nil {
		if err := p.outside(); err != nil {
			return err
		}
	}
	p.conclude()
	return nil
}

// begin takes the keys from the export's first capsule, and opens its checkpoint.
func (p *proved) begin(first format.Row) (err error) {
	if p.trust, err = newTrust(first, claimedKey(first), p.options.Key); err != nil {
		return err
	} else if p.trust.genesis == nil {
		return errKeyless
	}
	if p.trust.foreign {
		p.report.add(inChain(ownChain(), 0, fmt.Sprintf("the export is signed with the key %x, not with the one given", p.trust.key.public)))
	}
	head, err := format.OpenCheckpoint(p.Manifest.Checkpoint, format.LogOrigin(p.trust.genesis.LedgerID), fromHex(p.trust.genesis.LogKey))
	if err != nil {
		p.report.add(Problem{Reason: err.Error()})
		return nil
	}
	p.head, p.report.LogSize = &head, head.Size
	return nil
}

// claimedKey returns the key that a genesis of any version names.
func claimedKey(row format.Row) string {
	var text struct {
		Outcome struct {
			Result format.Genesis `json:"result"`
		} `json:"outcome"`
	}
	_ = json.Unmarshal(row.Canonical, &text) // with no key, the genesis is not sound
	return text.Outcome.Result.CapsuleKey
}

// chain checks one chain, and reports its first fault.
func (p *proved) chain(ctx context.Context, c files.Chain) error {
	w := &walk{proved: p, name: Name{c.Agent, c.Session}, tally: newTally(p.report.File)}
	var err error
	if w.Proof, err = c.Proof(); err == nil {
		if orderly(w.Runs) {
			err = w.read(ctx, c)
		} else {
			w.fail(aboutChain(w.name, "its proof does not give its capsules places in order"))
			err = c.Read(func(files.Item) error { return ctx.Err() }) // a stream must move on
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		w.fail(aboutChain(w.name, "a file of the chain is missing: "+err.Error()))
	} else if err != nil {
		return err
	}
	for _, run := range w.Runs {
		p.spans = append(p.spans, [2]int64{run.Leaf, run.Leaf + run.Count})
	}
	if p.report.File.Held += w.count; w.name == ownChain() {
		return nil
	}
	w.tally.finish()
	p.report.Capsules += w.count
	p.report.File.Sessions = append(p.report.File.Sessions, Session{Name: w.name, First: w.first, Capsules: w.count})
	p.ends, p.last = append(p.ends, files.Indexed{Length: w.count, Head: w.links.Head}), append(p.last, w.tree.last)
	return nil
}

// index holds index.json, by which other tools show a bundle, to the chains.
func (p *proved) index() {
	if p.Index == nil || len(p.report.Problems) > 0 {
		return
	}
	agrees := len(p.Index.Chains) == len(p.ends)
	for i := 0; agrees && i < len(p.ends); i++ {
		listed := p.Index.Chains[i]
		agrees = listed.ID+".json" == p.Manifest.Chains[i+1].File && listed.Length == p.ends[i].Length && listed.Head == p.ends[i].Head
	}
	if !agrees {
		p.report.add(Problem{Reason: "index.json does not list the chains that the bundle has"})
	}
}

// outside holds the export to the checkpoints that came from elsewhere.
func (p *proved) outside() error {
	anchors := openAnchors(p.report, p.trust.genesis, p.options)
	for i := range anchors {
		a := &anchors[i]
		if a.Size >= p.head.Size {
			a.held = a.Checkpoint == *p.head
			continue
		}
		at := slices.IndexFunc(p.Manifest.Extends, func(e format.Extension) bool { return e.Size == a.Size })
		if at < 0 {
			if len(p.report.Problems) > 0 {
				return nil // there is a verdict without it
			}
			return hint.Wrap(fmt.Errorf("it has no proof that it extends %s", a.Source), "ask for an export that was made with --checkpoint and that file")
		}
		var tree format.Frontier
		rest, ok := tree.Skip(a.Size, p.Manifest.Extends[at].Hashes)
		if ok && tree.Root() == a.Root {
			rest, ok = tree.Skip(p.head.Size, rest)
			a.held = ok && len(rest) == 0 && tree.Root() == p.head.Root
		}
	}
	anchors.finish(p.report, p.head.Size, p.options)
	return nil
}

func (p *proved) conclude() {
	options := *p.options
	options.HomeKey = nil // a file is expected to be somebody else's
	p.report.conclude(p.trust, &options)
	if options.Key == nil {
		p.report.Unproven[0] = selfVouched
	}
	if !p.report.Valid {
		return
	}
	// The file holds every leaf from this one on, so no session goes on unseen among them.
	known := p.head.Size
	slices.SortFunc(p.spans, func(a, b [2]int64) int { return cmp.Compare(b[0], a[0]) })
	for _, span := range p.spans {
		if span[1] == known {
			known = span[0]
		}
	}
	open := 0
	for i := range p.report.File.Sessions {
		s := &p.report.File.Sessions[i]
		if s.Whole = s.First == 0 && p.last[i]+1 >= known; !s.Whole {
			open++
		}
	}
	if p.Manifest.Excerpt {
		p.report.Unproven = append(p.report.Unproven, "anything of the session's other capsules: the file is an excerpt")
	} else if open > 0 {
		p.report.Unproven = append(p.report.Unproven, fmt.Sprintf(
			"that every session is whole (%d of %d unproved): the log has later capsules that the file leaves out, and they could be theirs", open, len(p.last)))
	}
}
