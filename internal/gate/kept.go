package gate

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/memo"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
)

// kept is what a gate that lives on need not work out for each call.
type kept struct {
	policies memo.Map[string, *policy.Policy]  // by the digests of the two files
	projects memo.Map[string, ledger.Register] // which never change once they are stored
	sealed   memo.Map[string, bool]            // by the digests of the policies that the ledger has
	cleaners sync.Pool
	place    atomic.Pointer[seenPlace]
}

type seenPlace struct {
	policy.Place
	at time.Time
}

const (
	maxPolicies = 64
	maxProjects = 2048
)

func (k *kept) policy(userDigest string, user, project *policy.File) (p *policy.Policy, err error) {
	key := userDigest + FileDigest(project)
	p, ok := k.policies.Get(key)
	if !ok {
		if p, err = policy.Load(user, project); err == nil {
			k.policies.Put(key, p, maxPolicies)
		}
	}
	return p, err
}

// ownPlace is at most a second old, as an agent's folder of hooks may appear at any time.
func (g *Gate) ownPlace() policy.Place {
	seen := g.kept.place.Load()
	if seen == nil || time.Since(seen.at) > time.Second {
		seen = &seenPlace{machinePlace(g.Config, g.Adapters), time.Now()}
		g.kept.place.Store(seen)
	}
	return seen.Place
}

// cleaner lends a cleaner, which names this machine only for a call that is made here.
func (g *Gate) cleaner(remote *Remote) (c *record.Cleaner, done func(), err error) {
	if remote == nil {
		c, err = record.NewCleaner(g.Config)
		return c, func() {}, err
	}
	base, _ := g.kept.cleaners.Get().(*record.Cleaner)
	if base == nil {
		if base, err = record.NewCleaner(g.Config); err != nil {
			return nil, nil, err
		}
	}
	c = &record.Cleaner{Redactor: base.Redactor, Env: map[string]any{}}
	if told := remote.Place; told != nil {
		for _, member := range [][2]string{{"user", told.User}, {"host", told.Host}} {
			if member[1] != "" {
				c.Env[member[0]] = member[1]
			}
		}
	}
	return c, func() { g.kept.cleaners.Put(base) }, nil
}
