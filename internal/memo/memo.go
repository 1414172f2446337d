// Package memo keeps answers that could be worked out again, within a bound.
package memo

import "sync"

// A Map starts over when it is full. Its zero value is empty, and it is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns the value that was put last, unless it has been forgotten.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok = m.values[key]
	return value, ok
}

// Put keeps a value. If that would make more than limit, all the others are forgotten.
func (m *Map[K, V]) Put(key K, value V, limit int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, replaces := m.values[key]; m.values == nil || !replaces && len(m.values) >= limit {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
