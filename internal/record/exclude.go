package record

import (
	"slices"

	"github.com/purser-project/purser/capsule"
)

// maxLeft bounds the excluded calls that a position remembers as open.
const maxLeft = 64

func (r *Recorder) excludes(dir string) bool {
	if len(r.cfg.Exclude) == 0 {
		return false
	}
	excluded, known := r.excluded[dir]
	if !known {
		excluded = r.cfg.Excluded(dir)
		r.excluded[dir] = excluded
	}
	return excluded
}

// admit returns the specs that may be sealed, and the index that each had. A call may
// change folders, so its result goes by where the call began: left lists the open calls
// that were left out. Of a call that ends in an excluded folder only the status is kept.
func (r *Recorder) admit(specs []capsule.Spec, left *[]string) (kept []capsule.Spec, from []int) {
	kept, from = make([]capsule.Spec, 0, len(specs)), make([]int, 0, len(specs))
	for i, s := range specs {
		dir, _ := s.Env["cwd"].(string)
		switch at := slices.Index(*left, s.Key); {
		case at >= 0:
			if s.EffectiveStatus() != capsule.StatusPending {
				*left = slices.Delete(slices.Clone(*left), at, at+1)
			}
			continue
		case !r.excludes(dir):
		case s.EffectiveKind() == capsule.KindResult:
			s = capsule.Spec{
				Key: s.Key, Kind: capsule.KindResult, CallID: s.CallID, GlobalID: s.GlobalID, AgentID: s.AgentID, Tool: s.Tool,
				Timestamp: s.Timestamp, DurationMS: s.DurationMS, Status: s.EffectiveStatus(), Success: s.Success,
				Result: []byte(`"[it ended in an excluded folder]"`),
			}
		default:
			if s.EffectiveKind() == capsule.KindCall && s.EffectiveStatus() == capsule.StatusPending {
				*left = append((*left)[max(len(*left)-maxLeft+1, 0):], s.Key)
			}
			continue
		}
		kept, from = append(kept, s), append(from, i)
	}
	return kept, from
}
