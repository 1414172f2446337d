package ledger

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A draft is a spec that is encoded and hashed but for its place in a chain.
type draft struct {
	spec    *capsule.Spec
	kind    capsule.Kind
	status  capsule.Status
	key     digest
	print   string // the spec's fingerprint, keyed
	capsule *capsule.Capsule
	trigger capsule.Trigger // before a try at sealing quoted a prompt in it
	sealed  capsule.Sealed  // with the capsule's links as they are
	*capsule.Draft
}

// A drafter drafts under one key at one time.
type drafter struct {
	keys   *keys.Set
	signer string
	now    time.Time
}

func newDrafter(set *keys.Set) drafter {
	return drafter{set, capsule.Fingerprint(keys.Public(set.Capsule())), time.Now().UTC().Truncate(time.Microsecond)}
}

func (d drafter) draft(w *Write, spec *capsule.Spec) (*draft, error) {
	if err := CheckSpec(spec, w.Origin); err != nil {
		return nil, err
	}
	out := &draft{
		spec: spec, kind: spec.EffectiveKind(), status: spec.EffectiveStatus(),
		key: keyDigest(w.Origin, spec.Key), capsule: spec.Capsule(w.Agent, w.Session),
	}
	if spec.Fingerprint != "" {
		out.print = d.keys.MAC("fingerprint", spec.Fingerprint)[:32]
	}
	var salt [16]byte
	_, _ = rand.Read(salt[:]) // never fails
	meta := format.Meta{
		Version: format.Version, Kind: out.kind, Key: spec.Key, CallID: out.callID(), GlobalID: spec.GlobalID,
		Fingerprint: out.print, Origin: w.Origin, Sender: w.Sender, Signer: d.signer, SealedAt: d.now,
		Salt: hex.EncodeToString(salt[:]),
	}
	c := out.capsule
	c.Context.Environment = make(map[string]any, len(spec.Env)+1)
	maps.Copy(c.Context.Environment, spec.Env)
	c.Context.Environment["purser"] = meta.JSON()
	if at := spec.Timestamp.UTC(); at.Year() < 1970 || at.Year() > 9999 {
		c.Trigger.Timestamp = d.now
	}
	var err error
	out.trigger = c.Trigger
	out.Draft, err = c.Draft()
	return out, err
}

func (d *draft) isCall() bool { return d.kind == capsule.KindCall || d.kind == capsule.KindResult }

func (d *draft) callID() string {
	if d.isCall() {
		return cmp.Or(d.spec.CallID, d.spec.Key)
	}
	return d.spec.CallID
}

// all drafts every spec of the writes, on every core.
func (d drafter) all(writes []Write) ([][]*draft, error) {
	type job struct{ write, spec int }
	var jobs []job
	drafts := make([][]*draft, len(writes))
	for i := range writes {
		w := &writes[i]
		if len(w.Specs) > 0 {
			if err := CheckChain(w.Agent, w.Session, w.Origin); err != nil {
				return nil, &RefusedError{i, -1, err}
			}
		}
		drafts[i] = make([]*draft, len(w.Specs))
		for j := range w.Specs {
			jobs = append(jobs, job{i, j})
		}
	}
	errs := make([]error, len(jobs))
	parallel(len(jobs), func(n int) {
		i, j := jobs[n].write, jobs[n].spec
		drafts[i][j], errs[n] = d.draft(&writes[i], &writes[i].Specs[j])
	})
	for n, err := range errs {
		if err != nil {
			return nil, &RefusedError{jobs[n].write, jobs[n].spec, err}
		}
	}
	return drafts, nil
}

// finishAt makes d.sealed the capsule with these links. If it is that already, it keeps its signature.
func (d *draft) finishAt(l links) error {
	if d.sealed.Hash != "" && l == d.links() {
		return nil
	}
	d.link(l)
	sealed, err := d.Finish()
	if err == nil && len(sealed.Canonical) > format.MaxCapsule {
		err = fmt.Errorf("the capsule would have %d bytes; the limit is 8 MiB", len(sealed.Canonical))
	}
	if d.sealed = sealed; err != nil {
		d.sealed = capsule.Sealed{}
	}
	return err
}
