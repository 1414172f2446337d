package ledger

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/purser-project/purser/internal/ledger/db"
)

// Register returns one register. One that does not exist has version 0.
func (r *Reader) Register(name string) (Register, error) {
	found := Register{Name: name}
	err := r.tx.Query("SELECT version, value FROM registers WHERE name = $1", func(_ int, row db.Row) error {
		found.Version, found.Value = row.Int(0), row.Bytes(1)
		return nil
	}, db.Args{[]byte(name)})
	return found, err
}

// Registers returns the registers whose names are at least from and begin with
// prefix, in the order of their names.
func (r *Reader) Registers(prefix, from string) ([]Register, error) {
	var found []Register
	err := r.tx.Query("SELECT name, version, value FROM registers WHERE name >= $1 AND name < $2 ORDER BY name",
		func(_ int, row db.Row) error {
			found = append(found, Register{row.Text(0), row.Int(1), row.Bytes(2)})
			return nil
		}, db.Args{[]byte(max(prefix, from)), []byte(prefix + "\xff\xff")})
	return found, err
}

const selectVersion = "SELECT version FROM registers WHERE name = $1"

func (a *appender) versions(names ...string) ([]int64, error) {
	found, args := make([]int64, len(names)), make([]db.Args, len(names))
	for i, name := range names {
		args[i] = db.Args{[]byte(name)}
	}
	return found, a.tx.Query(selectVersion, func(i int, row db.Row) error { found[i] = row.Int(0); return nil }, args...)
}

// checkSwaps returns the swaps with the versions that they found, if all may go ahead.
func (a *appender) checkSwaps(swaps []Swap) (found []Swap, ok bool, err error) {
	if len(swaps) == 0 {
		return nil, true, nil
	}
	names := make([]string, len(swaps))
	for i, swap := range swaps {
		names[i] = swap.Name
	}
	versions, err := a.versions(names...)
	for i, swap := range swaps {
		if err != nil || swap.Version != AnyVersion && swap.Version != versions[i] {
			return nil, false, err
		}
		found = append(found, Swap{swap.Name, versions[i], swap.Value})
	}
	return found, true, nil
}

func (a *appender) applySwaps(swaps []Swap) (err error) {
	for _, swap := range swaps {
		if a.memory != nil {
			delete(a.memory.leases, swap.Name)
		}
		if swap.Value == nil {
			err = a.tx.Exec("DELETE FROM registers WHERE name = $1", db.Args{[]byte(swap.Name)})
		} else {
			err = a.tx.Exec(`INSERT INTO registers (name, version, value) VALUES ($1, $2, $3)
				ON CONFLICT (name) DO UPDATE SET version = excluded.version, value = excluded.value`,
				db.Args{[]byte(swap.Name), swap.Version + 1, swap.Value})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Values returns the value of each named register, nil for one that does not exist.
// The names all begin with prefix.
func (l *Ledger) Values(ctx context.Context, prefix string, names []string) ([][]byte, error) {
	values := make([][]byte, len(names))
	if len(names) == 0 {
		return values, nil
	}
	if len(names) >= 1000 {
		return values, l.scanValues(ctx, prefix, names, values)
	}
	args := make([]db.Args, len(names))
	for i, name := range names {
		args[i] = db.Args{[]byte(name)}
	}
	return values, l.View(ctx, func(r *Reader) error {
		return r.tx.Query("SELECT value FROM registers WHERE name = $1", func(i int, row db.Row) error {
			values[i] = row.Bytes(0)
			return nil
		}, args...)
	})
}

// scanValues passes over the prefix's whole range, which for so many names is quicker
// than asking for each. Every core takes a stretch, with a snapshot of its own.
func (l *Ledger) scanValues(ctx context.Context, prefix string, names []string, values [][]byte) error {
	var sample []string
	for i := 0; i < len(names); i += len(names) / 200 {
		sample = append(sample, names[i])
	}
	slices.Sort(sample)
	parts := min(runtime.GOMAXPROCS(0), 4)
	bounds := []string{prefix}
	for i := 1; i < parts; i++ {
		bounds = append(bounds, sample[i*len(sample)/parts])
	}
	bounds = append(bounds, prefix+"\xff\xff")
	var stretches errgroup.Group
	for part := range parts {
		from, to := bounds[part], bounds[part+1]
		stretches.Go(func() error {
			places := make(map[string]int, len(names)/parts)
			for i, name := range names {
				if from <= name && name < to {
					places[name] = i
				}
			}
			return l.View(ctx, func(r *Reader) error {
				return r.tx.Query("SELECT name, value FROM registers WHERE name >= $1 AND name < $2", func(_ int, row db.Row) error {
					if i, ok := places[string(row.Bytes(0))]; ok {
						values[i] = row.Bytes(1)
					}
					return nil
				}, db.Args{[]byte(from), []byte(to)})
			})
		})
	}
	return stretches.Wait()
}
