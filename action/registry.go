package action

import (
	"strconv"
	"strings"
)

// The registered values, each with a space on both sides.
const (
	approvers       = " human policy counterparty "
	openVerdicts    = " deferred needs_decision hitl_dispatched escalated blocked "
	idleVerdicts    = openVerdicts + "denied engine_failure expired resolved "
	verdicts        = " executed timeout errored epoch_boundary" + idleVerdicts
	decisions       = " accept reject needs_input deferred "
	effectTypes     = " write_order send_payment inference_completion "
	irreversibility = " two_way one_way_recoverable one_way_consequential one_way_terminal "
	attestations    = " gate_executed runtime_claimed host_served_observed "
	relations       = " follows confirms supersedes epoch_opens duplicates "
	purposes        = " acted_on responds_to ran_under counterparty_half counterparty_inclusion corroborates_source_time "
)

func listed(word, list string) bool {
	return !strings.Contains(word, " ") && strings.Contains(list, " "+word+" ")
}

func neverDispatches(verdict string) bool { return listed(verdict, idleVerdicts) }

// checkRegistries is check 8. A value that is not registered is never an error.
func (c *verifier) checkRegistries() {
	unknown := func(v value, path, name, list string) bool {
		m := v.get(name)
		if m.kind != kindString || listed(m.text, list) {
			return false
		}
		c.Findings = append(c.Findings, Finding{8, "info", "unknown_registry_value", path + name + " " + quote(m.text) + " is not a registered value"})
		return true
	}
	unknown(c.disposition, "disposition.", "verdict_class", verdicts)
	unknown(c.disposition, "disposition.", "decision", decisions)
	unknown(c.effect, "effect.", "type", effectTypes)
	unknown(c.effect, "effect.", "irreversibility_class", irreversibility)
	if unknown(c.effect, "effect.", "effect_attestation", attestations) {
		c.add(8, "info", "effect_attestation_graded_floor", `an unknown effect_attestation counts as "runtime_claimed"`)
	}
	unknown(c.chain, "chain.", "relation", relations)
	for i, ref := range c.references() {
		path := "references[" + strconv.Itoa(i) + "]."
		if t := ref.str("type"); t != "" && t != capsuleType {
			c.add(8, "info", "reference_type_unresolved", "%stype %s is not one that this verifier knows", path, quote(t))
		}
		if ref.str("citation_purpose") != "" {
			unknown(ref, path, "citation_purpose", purposes)
		}
	}
}

// checkLabels tells of a domain or provenance that is neither known nor private.
func (c *verifier) checkLabels() {
	for _, label := range [][2]string{{"domain", " action memory reasoning "}, {"provenance", " gate runtime collector "}} {
		if m := c.capsule.get(label[0]); m.kind == kindString && !listed(m.text, label[1]) && !strings.HasPrefix(m.text, "x-") {
			c.add(0, "info", m.name+"_unknown_value", "%s %s is not a known value", m.name, quote(m.text))
		}
	}
}
