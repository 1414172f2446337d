package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/redact"
)

// join folds each result into its call, if both are in the batch.
func join(specs []capsule.Spec) []capsule.Spec {
	open := map[string]int{}
	out := specs[:0]
	for i := range specs {
		s := &specs[i]
		if at, ok := open[s.Key]; ok && s.Kind == capsule.KindResult {
			delete(open, s.Key)
			call := &out[at]
			call.Status, call.Success, call.Result = s.EffectiveStatus(), s.Success, s.Result
			call.DurationMS = cmp.Or(s.DurationMS, call.DurationMS)
			call.AuthorityType, call.Approver = cmp.Or(s.AuthorityType, call.AuthorityType), cmp.Or(s.Approver, call.Approver)
			call.PolicyReference, call.Summary = cmp.Or(s.PolicyReference, call.PolicyReference), cmp.Or(call.Summary, s.Summary)
			if len(s.SideEffects) > 0 {
				call.SideEffects = s.SideEffects
			}
			if len(s.Structured) > 0 {
				call.Structured = s.Structured
			}
			continue
		}
		if _, ok := open[s.Key]; !ok && s.EffectiveKind() == capsule.KindCall && s.EffectiveStatus() == capsule.StatusPending {
			open[s.Key] = len(out)
		}
		out = append(out, *s)
	}
	return out
}

// withPrompts gives each prompt that a spec names a capsule of its own, so that it
// is whole once and quoted afterwards. It also returns where each spec went.
func withPrompts(specs []capsule.Spec) (out []capsule.Spec, places []int) {
	latest := map[string]string{}
	for _, s := range specs {
		if kind := s.EffectiveKind(); kind == capsule.KindPrompt {
			latest[s.AgentID] = s.Prompt
		} else if s.Prompt != "" {
			if latest[s.AgentID] != s.Prompt {
				latest[s.AgentID] = s.Prompt
				out = append(out, capsule.Spec{
					Kind: capsule.KindPrompt, Prompt: s.Prompt, Timestamp: s.Timestamp, AgentID: s.AgentID, Env: s.Env,
				})
			}
			s.Kind, s.Prompt = kind, ""
		}
		out, places = append(out, s), append(places, len(out))
	}
	return out, places
}

// A prepared batch is ready to be sealed.
type prepared struct {
	specs    []capsule.Spec
	redacted []int // for each spec
	places   []int // where each of the given specs went
}

// maxDotenv bounds the calls on .env files that a position remembers as open.
const maxDotenv = 32

// prepare cleans specs. dotenv lists the open calls that named a .env file, whose
// results are all secret.
func (c *Cleaner) prepare(specs []capsule.Spec, dotenv *[]string) prepared {
	var p prepared
	p.specs, p.places = withPrompts(specs)
	p.redacted = make([]int, len(p.specs))
	for i := range p.specs {
		s := &p.specs[i]
		secret := redact.NamesDotenv(s.Arguments)
		if secret && s.EffectiveStatus() == capsule.StatusPending {
			*dotenv = append((*dotenv)[max(len(*dotenv)-maxDotenv+1, 0):], s.Key)
		} else if at := slices.Index(*dotenv, s.Key); at >= 0 {
			secret, *dotenv = true, slices.Delete(slices.Clone(*dotenv), at, at+1)
		}
		p.redacted[i] = c.Clean(s, secret)
		if s.Key == "" && s.Kind == capsule.KindPrompt { // from the clean text, as a key is sealed too
			s.Key = "prompt:" + agent.Digest(s.AgentID, s.Prompt)
		}
	}
	return p
}

// mend turns what an adapter got wrong into something that can be sealed: an overlong
// id into its digest, and an invalid spec into a gap.
func mend(specs []capsule.Spec, file string) {
	for i := range specs {
		s := &specs[i]
		for _, id := range []*string{&s.Key, &s.CallID, &s.GlobalID, &s.ParentKey} {
			*id = ShortID(*id)
		}
		if err := ledger.CheckSpec(s, format.FromTranscript); err != nil {
			text := agent.Raw(s)
			sum := sha256.Sum256(text)
			*s = agent.Gap{File: file, Size: int64(len(text)), SHA256: hex.EncodeToString(sum[:]), Reason: err.Error()}.Spec(s.Key)
		}
	}
}

// ShortID returns an agent's id, or its digest if it is too long to be a key.
func ShortID(id string) string {
	if len(id) > ledger.MaxName/2 {
		return "long:" + agent.Digest(id)
	}
	return id
}
