package gate

import (
	"sync"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
)

// kept is what a gate that lives on need not work out for each call.
type kept struct {
	policies memo[*policy.Policy]  // by the digests of the two files
	projects memo[ledger.Register] // which never change once they are stored
	sealed   memo[bool]            // by the digests of the policies that the ledger has
	cleaners sync.Pool
	place    policy.Place
	placed   sync.Once
}

const (
	maxPolicies = 64
	maxProjects = 2048
)

// A memo is a map that starts over when it is full.
type memo[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (m *memo[T]) get(key string) (value T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok = m.values[key]
	return value, ok
}

func (m *memo[T]) put(key string, value T, limit int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= limit {
		m.values = map[string]T{}
	}
	m.values[key] = value
}

func (k *kept) policy(userDigest string, user, project *policy.File) (p *policy.Policy, err error) {
	key := userDigest + FileDigest(project)
	p, ok := k.policies.get(key)
	if !ok {
		if p, err = policy.Load(user, project); err == nil {
			k.policies.put(key, p, maxPolicies)
		}
	}
	return p, err
}

func (g *Gate) ownPlace() policy.Place {
	g.kept.placed.Do(func() { g.kept.place = PlaceOf(g.Config, g.Adapters, "", "") })
	return g.kept.place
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
