package action

import (
	"fmt"
	"strconv"
	"strings"
)

// checkStructure is check 1. It reports whether an id can be computed and compared.
func (c *verifier) checkStructure() bool {
	v := c.capsule
	for _, name := range []string{"spec_version", "format_version", "capsule_id", "action_id", "action_type", "operator", "developer", "timestamp"} {
		if c.require(v, "", name) {
			c.strings(v, "", name)
		}
	}
	id := v.get("capsule_id")
	computable := id.kind == kindString && isDigest(id.text)
	if id.kind == kindString && !computable {
		c.fail(1, "capsule_id_malformed", "capsule_id must be 64 lower-case hex digits")
	}
	if t := v.get("action_type"); t.given() && t.text != "fyi" && t.text != "decide" {
		c.fail(1, "action_type_invalid", `action_type must be "fyi" or "decide"`)
	}
	if code, detail := formatFault(v); code != "" {
		if computable = false; v.get("format_version").kind == kindString {
			c.fail(1, code, "%s", detail)
		}
	}
	c.checkShapes()
	floats := c.checkNumbers(kindFloat, "float_in_digest_field", "is a float")
	unsafe := c.checkNumbers(kindUnsafe, "unsafe_integer_in_digest_field", "is beyond ±(2^53-1)")
	c.checkDisposition()
	c.strings(v, "", "epoch_id")
	c.strings(c.disposition, "disposition.", "decision", "verdict_class")
	c.strings(c.effect, "effect.", "status", "type", "irreversibility_class", "effect_attestation", "external_ref")
	c.strings(c.chain, "chain.", "relation")
	c.strings(v.get("cross_party"), "cross_party.", "correlator")
	c.strings(c.assurance, "assurance.", "effect_mode", "attestation_mode", "ledger_mode", "cross_party_rung")
	c.strings(v.get("provenance_mode"), "provenance_mode.", "source_asserted_at", "import_batch", "imported_at")
	c.checkReferences()
	return computable && !floats && !unsafe
}

func (c *verifier) require(v value, path, name string) bool {
	present := v.get(name).present()
	if !present {
		c.fail(1, "missing_required_field", "%s%s is missing", path, name)
	}
	return present
}

// requireString counts null as missing.
func (c *verifier) requireString(v value, path, name string) {
	if v.get(name).given() {
		c.strings(v, path, name)
	} else {
		c.fail(1, "missing_required_field", "%s%s is missing", path, name)
	}
}

// strings holds those of the members that are present to being strings.
func (c *verifier) strings(v value, path string, names ...string) {
	for _, name := range names {
		if m := v.get(name); m.present() && m.kind != kindString {
			c.fail(1, "field_not_string", "%s%s must be a string", path, m.name)
		}
	}
}

func (c *verifier) checkShapes() {
	want := func(name string, k kind, code, shape string) {
		if m := c.capsule.get(name); m.present() && m.kind != k {
			c.fail(1, code, "%s must be %s", name, shape)
		}
	}
	for _, name := range []string{"effect", "assurance", "disposition", "chain", "cross_party", "self_reported_reasoning", "provenance_mode"} {
		want(name, kindObject, "block_not_object", "an object")
	}
	want("domain", kindString, "domain_not_string", "a string")
	want("provenance", kindString, "provenance_not_string", "a string")
	want("constraints", kindArray, "constraints_not_array", "a list")
}

// checkNumbers reports the first 64 numbers of a forbidden kind, and whether there was one.
func (c *verifier) checkNumbers(k kind, code, what string) bool {
	if !holds(&c.capsule, k) {
		return false
	}
	left := 64
	var walk func(v value, path []string)
	walk = func(v value, path []string) {
		if v.kind == k {
			left--
			c.fail(1, code, "%s %s; write it as a string", quote(strings.Join(path, ".")), what)
		}
		for i := 0; i < len(v.items) && left > 0; i++ {
			step := v.items[i].name
			if v.kind == kindArray {
				step = strconv.Itoa(i)
			}
			walk(v.items[i], append(path, step[:min(len(step), 81)]))
		}
	}
	walk(c.capsule, make([]string, 0, maxDepth))
	return true
}

func (c *verifier) checkDisposition() {
	d := c.disposition
	if d.kind != kindObject {
		return
	}
	approver := d.get("approver")
	c.requireString(d, "disposition.", "approver")
	if approver.kind == kindString && !listed(approver.text, approvers) {
		c.fail(1, "approver_invalid", "disposition.approver must be human, policy or counterparty, not %s", quote(approver.text))
	}
	c.require(d, "disposition.", "decision")
	if human := d.get("human_disposed"); human.kind != kindBool {
		c.fail(1, "field_not_bool", "disposition.human_disposed must be true or false")
	} else if human.isTrue() && d.str("approver") != "human" {
		c.add(0, "warning", "dishonest_human_disposed", `human_disposed is true, but the approver is not "human"`)
	}
}

func (c *verifier) checkReferences() {
	if refs := c.capsule.get("references"); refs.present() && refs.kind != kindArray {
		c.fail(1, "references_malformed", "references must be a list")
	}
	for i, ref := range c.references() {
		path := fmt.Sprintf("references[%d]", i)
		if ref.kind != kindObject {
			c.fail(1, "reference_malformed", "%s must be an object", path)
			continue
		}
		c.checkTyped(1, "reference_malformed", ref, path)
		if digest := ref.str("digest"); digest != "" && citesCapsule(ref) && !isDigest(digest) {
			c.fail(1, "reference_malformed", "%s.digest must be a capsule's id", path)
		}
		if ref.get("citation_purpose").present() && ref.str("citation_purpose") == "" {
			c.fail(1, "reference_malformed", "%s.citation_purpose must be a string that is not empty", path)
		}
		c.checkRetention(ref.get("retention"), path+".retention")
		c.checkCoordinates(ref.get("log_coordinates"), path+".log_coordinates")
	}
}

// checkTyped holds a reference to its three members.
func (c *verifier) checkTyped(check int, code string, ref value, path string) {
	for _, name := range []string{"type", "digest_alg", "digest"} {
		if ref.str(name) == "" {
			c.fail(check, code, "%s.%s must be a string that is not empty", path, name)
		}
	}
}

func (c *verifier) checkRetention(r value, path string) {
	if !r.present() {
		return
	} else if r.kind != kindObject {
		c.fail(1, "field_not_object", "%s must be an object", path)
		return
	}
	c.requireString(r, path+".", "declarant")
	c.strings(r, path+".", "retained_until", "not_retained_after")
	if !r.get("retained_until").present() && !r.get("not_retained_after").present() {
		c.fail(1, "retention_empty", "%s needs retained_until or not_retained_after", path)
	}
}

func (c *verifier) checkCoordinates(v value, path string) {
	if !v.present() {
		return
	} else if v.kind != kindObject {
		c.fail(1, "reference_log_coordinates_malformed", "%s must be an object", path)
		return
	}
	for _, name := range []string{"log_id", "leaf_index", "inclusion_proof"} {
		if !v.get(name).given() {
			c.fail(1, "reference_log_coordinates_malformed", "%s.%s is missing", path, name)
		}
	}
}
