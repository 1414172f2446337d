package actions

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/action"
)

const compute = "model_attestation.compute_attestation."

// A disclosure is content that a capsule should hold the digest of.
type disclosure struct {
	name    string
	members []string // where the digest may be
	digests []string // of its bytes, and of its canonical form if it has one
	err     error    // why it has none
}

func disclose(name string, content []byte, members ...string) disclosure {
	raw := sha256.Sum256(content)
	d := disclosure{name: name, members: members, digests: []string{hex.EncodeToString(raw[:])}}
	var digest string
	if digest, d.err = action.Digest(utf8Of(content)); d.err == nil {
		d.digests = append(d.digests, digest)
	}
	return d
}

func (o Options) disclosures() (all []disclosure) {
	if o.Payload != nil {
		all = append(all, disclose("payload", o.Payload, compute+"agent_input_digest", compute+"carried_input_digest", "effect.request_digest"))
	}
	if o.Output != nil {
		all = append(all, disclose("output", o.Output, compute+"agent_output_digest", "effect.response_digest"))
	}
	return all
}

// enclosedIn reads the "disclosures" of a disclosure envelope.
func enclosedIn(text []byte) (all []disclosure, faults []Finding) {
	members := membersOf(text)
	if members == nil && text != nil {
		return nil, []Finding{fault("disclosure_malformed", "disclosures must be an object that repeats no key")}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name == "agent_input" || name == "agent_output" {
			all = append(all, disclose(name, members[name], compute+name+"_digest"))
		} else {
			faults = append(faults, fault("disclosure_malformed", "only agent_input and agent_output can be disclosed, not %.80q", name))
		}
	}
	return all, faults
}

// match notes in r each member of the capsule that is the content's digest.
func (d disclosure) match(capsule []byte, r *Result) (found bool) {
	for _, path := range d.members {
		if slices.Contains(d.digests, stringAt(capsule, path)) {
			found, r.Disclosed = true, append(r.Disclosed, path[strings.LastIndexByte(path, '.')+1:])
		}
	}
	return found
}

func (d disclosure) mismatch(capsule []byte) Finding {
	switch {
	case stringAt(capsule, compute+"digest_salt") != "":
		return fault("disclosure_not_checked", "the %s cannot be checked: the capsule's digests are salted, which is no part of the format", d.name)
	case d.err != nil:
		return fault("disclosure_mismatch", "the %s matches no digest as bytes, and has none as JSON: %v", d.name, d.err)
	}
	return fault("disclosure_mismatch", "the %s has the digest %s, which was not sealed for it", d.name, d.digests[1])
}

func stringAt(text []byte, path string) (s string) {
	for name := range strings.SplitSeq(path, ".") {
		if text = membersOf(text)[name]; text == nil {
			return ""
		}
	}
	_ = json.Unmarshal(text, &s) // what is not a string is no digest
	return s
}
