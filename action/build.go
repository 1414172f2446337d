package action

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

const (
	specVersion = "draft-mih-scitt-agent-action-capsule-05"
	capsuleType = "agent-action-capsule"
)

// Build returns the capsule of a statement, as one line of canonical JSON, and its id.
//
// It refuses a statement that claims more than it shows, such as a confirmed effect
// with no response, or a refusal that took effect. What it returns passes [Verify].
// Whether Parent exists and binds is a question for [VerifyStore].
func Build(s Statement) (capsule []byte, id string, err error) {
	var b builder
	v := b.capsule(&s)
	if err := cmp.Or(b.err, s.overclaim()); err != nil {
		return nil, "", err
	}
	text := v.appendObject(make([]byte, 0, 1536), true)
	id = sum(text)
	v.set("capsule_id", id)
	if err := consistent(v); err != nil {
		return nil, "", err
	}
	return v.appendTo(text[:0]), id, nil
}

// consistent runs the verifier's checks between members; the builder gives each its shape.
func consistent(capsule value) error {
	var c verifier
	c.open(capsule)
	c.checkDisposition()
	c.checkEffect()
	c.checkChain(&link{})
	c.checkImport()
	if len(c.Findings) > 0 {
		return errors.New(c.Findings[0].Detail)
	}
	return nil
}

// overclaim holds the rules that bind a producer, and that a verifier does not enforce.
func (s *Statement) overclaim() error {
	d, e := s.Disposition, s.Effect
	switch {
	case s.Parent == "" && s.Relation != "":
		return fmt.Errorf("the relation %s needs a parent", quote(s.Relation))
	case d != nil && d.Decision == "accept" && (d.Verdict == "denied" || d.Verdict == "blocked"):
		return fmt.Errorf(`the verdict %q cannot go with the decision "accept"`, d.Verdict)
	case e == nil:
		return nil
	case !slices.Contains([]string{"planned", "dispatched", "confirmed", "failed", "reverted"}, e.Status):
		return fmt.Errorf("an effect's status is planned, dispatched, confirmed, failed or reverted, not %s", quote(e.Status))
	case e.Status == "confirmed" && e.ResponseDigest == "":
		return errors.New("a confirmed effect needs the digest of a response that was observed")
	case e.ResponseDigest != "" && (e.Status == "planned" || e.Status == "dispatched"):
		return fmt.Errorf("a %s effect has no response yet", e.Status)
	case e.ResponseDigest != "" && e.ResponseDigest == s.Parent:
		return errors.New("the parent's id is not an observed response")
	case e.Status == "confirmed" && d != nil && d.Verdict == "errored":
		return errors.New(`the verdict "errored" leaves the outcome unknown, so the effect cannot be confirmed`)
	case e.GateExecuted && e.Status == "planned":
		return errors.New("a planned effect was not executed by the gate")
	case e.GateExecuted && s.Backfill != nil:
		return errors.New("a backfilled effect was read from a record, not executed by the gate")
	}
	return nil
}

// effectMode derives how far an effect is shown to have gone.
func effectMode(effect value) string {
	switch status := effect.str("status"); {
	case effect.kind != kindObject || status == "planned":
		return "not_applicable"
	case status == "confirmed" && isDigest(effect.str("response_digest")):
		return "confirmed"
	}
	return "dispatched_unconfirmed"
}

// A builder makes a statement's members, and keeps the first fault that it meets.
type builder struct{ err error }

func (b *builder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

func (b *builder) capsule(s *Statement) value {
	actionType, ledgerMode := "fyi", "standalone"
	var disposition, chain value
	if d := s.Disposition; d != nil {
		actionType = "decide"
		disposition = object("disposition",
			b.required("approver", d.Approver),
			b.optional("authority", d.Authority),
			b.required("decision", d.Decision),
			value{name: "human_disposed", kind: kindBool, text: strconv.FormatBool(d.HumanDisposed)},
			b.digest("reason_digest", d.ReasonDigest),
			b.optional("verdict_class", d.Verdict))
	}
	if s.Parent != "" {
		ledgerMode = "chained"
		chain = object("chain", b.digest("parent_capsule_id", s.Parent), b.optional("relation", cmp.Or(s.Relation, "follows")))
	}
	effect := b.effect(s.Effect)
	return object("",
		b.required("action_id", s.ActionID),
		text("action_type", actionType),
		object("assurance", text("attestation_mode", "self_attested"), text("effect_mode", effectMode(effect)), text("ledger_mode", ledgerMode)),
		text("canonicalization_id", "jcs"),
		chain,
		b.required("developer", s.Developer),
		disposition,
		effect,
		text("format_version", "4"),
		b.attestation(s),
		b.required("operator", s.Operator),
		b.backfill(s.Backfill),
		b.references(s.References),
		text("spec_version", specVersion),
		b.time("timestamp", s.Time))
}

func (b *builder) effect(e *Effect) value {
	if e == nil {
		return value{}
	}
	attestation := "runtime_claimed"
	if e.Status == "planned" {
		attestation = ""
	} else if e.GateExecuted {
		attestation = "gate_executed"
	}
	return object("effect",
		b.optional("effect_attestation", attestation),
		b.optional("external_ref", e.ExternalRef),
		b.optional("irreversibility_class", e.Irreversibility),
		b.digest("request_digest", e.RequestDigest),
		b.digest("response_digest", e.ResponseDigest),
		b.required("status", e.Status),
		b.required("type", e.Type))
}

func (b *builder) attestation(s *Statement) value {
	var carried, carriedDigest value
	if r := s.Received; r != nil {
		carried, carriedDigest = b.reference("carried_artifact", *r), text("carried_input_digest", r.Digest)
	}
	return object("model_attestation", object("compute_attestation",
		b.digest("agent_input_digest", s.InputDigest),
		b.digest("agent_output_digest", s.OutputDigest),
		carried,
		carriedDigest,
		b.optional("runtime", s.Runtime)))
}

func (b *builder) backfill(f *Backfill) value {
	if f == nil {
		return value{}
	}
	return object("provenance_mode",
		b.required("import_batch", f.Batch),
		b.time("imported_at", f.ImportedAt),
		text("mode", "backfilled"),
		b.time("source_asserted_at", f.AssertedAt),
		b.reference("source_ref", f.Source))
}

func (b *builder) references(refs []Reference) value {
	if len(refs) == 0 {
		return value{}
	}
	list := value{name: "references", kind: kindArray}
	for _, r := range refs {
		list.items = append(list.items, b.reference("", r))
	}
	return list
}

func (b *builder) reference(name string, r Reference) value {
	if !isDigest(r.Digest) {
		b.fail("a reference's digest must be 64 lower-case hex digits, not %s", quote(r.Digest))
	}
	return object(name,
		b.optional("citation_purpose", r.Purpose),
		text("digest", r.Digest),
		text("digest_alg", "SHA-256"),
		b.optional("type", cmp.Or(r.Type, capsuleType)))
}

func (b *builder) optional(name, s string) value {
	if s == "" {
		return value{}
	} else if !utf8.ValidString(s) {
		b.fail("%s is not UTF-8", name)
	}
	return text(name, s)
}

func (b *builder) required(name, s string) value {
	if s == "" {
		b.fail("an action capsule needs %s", name)
	}
	return b.optional(name, s)
}

func (b *builder) digest(name, s string) value {
	if s != "" && !isDigest(s) {
		b.fail("%s must be 64 lower-case hex digits, not %s", name, quote(s))
	}
	return b.optional(name, s)
}

func (b *builder) time(name string, t time.Time) value {
	if t = t.UTC(); t.IsZero() || t.Year() < 1 || t.Year() > 9999 {
		b.fail("an action capsule needs %s, between the years 1 and 9999", name)
	}
	return text(name, t.Format(time.RFC3339Nano))
}

func text(name, s string) value { return value{name: name, kind: kindString, text: s} }

// object holds the members that are present, and is absent if there are none.
func object(name string, members ...value) value {
	if members = slices.DeleteFunc(members, func(m value) bool { return !m.present() }); len(members) == 0 {
		return value{}
	}
	sortMembers(members)
	return value{name: name, kind: kindObject, items: members}
}

// set adds or replaces a member that is a string.
func (v *value) set(name, s string) {
	i, found := slices.BinarySearchFunc(v.items, name, func(m value, name string) int { return compareUTF16(m.name, name) })
	if found {
		v.items[i] = text(name, s)
	} else {
		v.items = slices.Insert(v.items, i, text(name, s))
	}
}
