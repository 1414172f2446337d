package action

import (
	"errors"
	"fmt"
	"slices"
)

// A Result is the outcome of Class 1 verification, which leaves out signatures: see
// [Result.Signer]. It shows that a capsule is whole and consistent, not that it is true.
type Result struct {
	OK       bool   // no finding is an error
	ID       string // as computed; empty if it could not be
	Findings []Finding
	Derived  Derived

	signature, keyID value
}

// A Finding is one thing that a check has to say.
type Finding struct {
	Check    int    // the check's number in the draft, or 0
	Severity string // "error", "warning" or "info"
	Code     string
	Detail   string
}

// Derived is the assurance that a capsule's content supports, whatever it claims.
// A field that does not apply is empty.
type Derived struct {
	EffectMode      string `json:"effect_mode,omitempty"`
	AttestationMode string `json:"attestation_mode,omitempty"`
	LedgerMode      string `json:"ledger_mode,omitempty"`
	CrossPartyRung  string `json:"cross_party_rung,omitempty"`
	ProvenanceMode  string `json:"provenance_mode,omitempty"`
	TimeRung        string `json:"provenance_time_rung,omitempty"`
}

// Verify checks one capsule. Any input gets a result: what is not JSON, or is in an
// older format, gets a finding that says so. The parent is left to [VerifyStore].
func Verify(capsule []byte) Result {
	return new(verifier).verify(capsule, nil)
}

// A verifier checks one capsule after another, and reuses its buffers.
type verifier struct {
	parser parser
	text   []byte

	Result
	capsule, effect, disposition, assurance, chain value
}

func (c *verifier) add(check int, severity, code, format string, args ...any) {
	c.Findings = append(c.Findings, Finding{check, severity, code, fmt.Sprintf(format, args...)})
}

func (c *verifier) fail(check int, code, format string, args ...any) {
	c.add(check, "error", code, format, args...)
}

// verify runs the checks in the draft's order. In a store, it fills in the capsule's link.
func (c *verifier) verify(text []byte, l *link) Result {
	c.Result = Result{}
	if !c.read(text) {
		return c.Result
	}
	if c.checkStructure() {
		c.checkID()
	}
	c.checkEffect()
	c.checkChain(l)
	c.checkAssurance()
	c.checkRegistries()
	c.checkImport()
	c.checkLabels()
	c.OK = !slices.ContainsFunc(c.Findings, isError)
	return c.Result
}

func isError(f Finding) bool { return f.Severity == "error" }

func (c *verifier) read(text []byte) bool {
	v, err := c.parser.parse(text)
	if bad, ok := errors.AsType[*textError](err); ok {
		c.fail(1, bad.code, "%v", err)
	} else if err != nil {
		c.fail(0, "nesting_too_deep", "%v", err)
	} else if v.kind != kindObject {
		c.fail(1, "not_an_object", "an action capsule is a JSON object")
	}
	c.open(v)
	return len(c.Findings) == 0
}

func (c *verifier) open(v value) {
	c.capsule, c.effect, c.disposition = v, v.get("effect"), v.get("disposition")
	c.assurance, c.chain = v.get("assurance"), v.get("chain")
	c.signature, c.keyID = v.get("signature"), v.get("key_id")
	c.signature.items, c.keyID.items = nil, nil // the parser will reuse them
}

func (c *verifier) checkID() {
	c.text = c.capsule.appendObject(c.text[:0], true)
	if c.ID = sum(c.text); c.ID != c.capsule.str("capsule_id") {
		c.fail(2, "capsule_id_mismatch", "the capsule was changed: it claims the id %s, and its content has %s", c.capsule.str("capsule_id"), c.ID)
	}
}

func (c *verifier) checkEffect() {
	mode := effectMode(c.effect)
	c.Derived.EffectMode = mode
	if c.effect.str("status") == "confirmed" && mode != "confirmed" {
		c.fail(3, "confirmed_without_response", "a confirmed effect needs a response_digest of 64 hex digits")
	}
	if verdict := c.disposition.str("verdict_class"); mode != "not_applicable" && neverDispatches(verdict) {
		c.fail(4, "verdict_effect_conflict", "the verdict %q means that nothing ran, but the effect is %s", verdict, mode)
	}
	if attested := c.effect.get("effect_attestation").given(); !attested && mode != "not_applicable" {
		c.fail(5, "effect_attestation_missing", "an effect that was dispatched needs an effect_attestation")
	} else if attested && mode == "not_applicable" {
		c.fail(5, "effect_attestation_present", "an effect that is only planned cannot have an effect_attestation")
	}
}

func (c *verifier) checkChain(l *link) {
	parent := c.chain.str("parent_capsule_id")
	if c.chain.kind == kindObject {
		if !isDigest(parent) {
			c.fail(6, "chain_parent_malformed", "chain.parent_capsule_id must be 64 lower-case hex digits")
		}
		if !c.chain.get("relation").present() {
			c.fail(6, "missing_required_field", "chain.relation is missing")
		}
		if l == nil {
			c.add(6, "info", "chain_check_store_level", "the parent was not looked for: that needs the store")
		}
	}
	if l != nil {
		*l = c.link()
	}
	for i, ref := range c.references() {
		if parent != "" && ref.str("digest") == parent && citesCapsule(ref) {
			c.fail(6, "reference_duplicates_chain_parent", "references[%d] repeats the parent", i)
		}
	}
}

func (c *verifier) references() []value {
	if refs := c.capsule.get("references"); refs.kind == kindArray {
		return refs.items
	}
	return nil
}

func citesCapsule(ref value) bool {
	return ref.str("type") == capsuleType && ref.str("digest_alg") == "SHA-256"
}

func (c *verifier) checkAssurance() {
	d := &c.Derived
	d.AttestationMode, d.LedgerMode = "self_attested", "standalone"
	if c.chain.kind == kindObject {
		d.LedgerMode = "chained"
	}
	if party := c.capsule.get("cross_party"); party.kind == kindObject {
		switch {
		case !isDigest(party.str("counterparty_ref")) || party.str("correlator") == "":
			d.CrossPartyRung = "unilateral_fallback"
		case party.get("substantive").isTrue():
			d.CrossPartyRung = "full_bilateral"
		default:
			d.CrossPartyRung = "acknowledged_receipt"
		}
	}
	claim := func(severity, name, derived string, rising ...string) {
		if claimed := c.assurance.str(name); slices.Index(rising, claimed) > max(0, slices.Index(rising, derived)) {
			c.add(7, severity, "assurance_overclaim", "assurance.%s claims %q, which is not shown", name, claimed)
		}
	}
	claim("error", "effect_mode", d.EffectMode, "", "confirmed")
	claim("info", "attestation_mode", d.AttestationMode, "self_attested", "anchored")
	claim("info", "ledger_mode", d.LedgerMode, "standalone", "chained", "anchored")
	claim("info", "cross_party_rung", d.CrossPartyRung, "unilateral_fallback", "acknowledged_receipt", "full_bilateral")
}

// checkImport is check 9, on capsules that were made later from a record.
func (c *verifier) checkImport() {
	p := c.capsule.get("provenance_mode")
	if p.kind != kindObject {
		return
	}
	fields := []string{"source_ref", "source_asserted_at", "import_batch", "imported_at", "time_rung"}
	switch mode := p.str("mode"); mode {
	case "backfilled":
		c.Derived.ProvenanceMode = mode
		c.checkBackfill(p, fields[:4])
	case "contemporaneous":
		c.Derived.ProvenanceMode = mode
		if slices.ContainsFunc(fields, func(name string) bool { return p.get(name).given() }) {
			c.fail(9, "provenance_mode_invalid", "a contemporaneous capsule cannot have the fields of an import")
		}
	default:
		c.fail(9, "provenance_mode_invalid", `provenance_mode.mode must be "contemporaneous" or "backfilled"`)
	}
}

func (c *verifier) checkBackfill(p value, required []string) {
	for _, name := range required {
		if m := p.get(name); !m.given() || m.kind == kindString && m.text == "" {
			c.fail(9, "provenance_mode_missing_required_field", "a backfilled capsule needs provenance_mode.%s", name)
		}
	}
	if ref := p.get("source_ref"); ref.kind == kindObject {
		c.checkTyped(9, "provenance_mode_source_ref_malformed", ref, "provenance_mode.source_ref")
	} else if ref.present() {
		c.fail(9, "provenance_mode_source_ref_malformed", "provenance_mode.source_ref must be an object")
	}
	if at := p.str("imported_at"); at != "" && at == p.str("source_asserted_at") {
		c.fail(9, "provenance_time_laundering_shape", "imported_at equals source_asserted_at, as if the import had been live")
	}
	c.Derived.TimeRung = "self_attested"
	if slices.ContainsFunc(c.references(), corroborates) {
		c.Derived.TimeRung = "witnessed"
	}
	switch rung := p.str("time_rung"); {
	case rung == "witnessed" && c.Derived.TimeRung != rung:
		c.fail(9, "provenance_time_rung_overclaim", `the time_rung "witnessed" needs a reference that corroborates_source_time`)
	case rung != "witnessed" && rung != "self_attested" && p.get("time_rung").given():
		c.fail(9, "provenance_mode_invalid", `provenance_mode.time_rung must be "self_attested" or "witnessed"`)
	}
}

func corroborates(ref value) bool {
	return ref.str("citation_purpose") == "corroborates_source_time" && ref.str("type") != "" && ref.str("digest_alg") != "" && ref.str("digest") != ""
}
