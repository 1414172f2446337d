package files

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/purser-project/purser/capsule"
)

// maxUnpacked is the most bytes of a SQLite file that are taken out of an archive.
const maxUnpacked = 8 << 30

// A table is the capsules of a SQLite file.
type table struct {
	*sql.DB
	// text is agent-capsule's column, which has the signed bytes, or qp-capsule's, which has any JSON.
	text string
	// tenant tells the chains of a shared file apart.
	tenant string
}

func openTable(path string) (*table, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Only an immutable file is opened without making others, but it ignores its write-ahead log.
	options := "?mode=ro&immutable=1"
	if wal, err := os.Stat(path + "-wal"); err == nil && wal.Size() > 0 {
		options = "?mode=ro"
	}
	escaped := strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(filepath.ToSlash(absolute))
	db, err := sql.Open("sqlite", "file:"+escaped+options+"&_pragma=trusted_schema(0)")
	if err != nil {
		return nil, err
	}
	// A view, or a generated column, could compute for ever.
	var columns string
	err = db.QueryRow(`SELECT ' ' || coalesce(group_concat(c.name, ' '), '') || ' ' FROM pragma_table_list('capsules') t,
		pragma_table_xinfo('capsules') c WHERE t.type = 'table' AND c.hidden = 0`).Scan(&columns)
	has := func(column string) bool { return strings.Contains(columns, " "+column+" ") }
	switch {
	case err != nil:
		err = damaged(err)
	case has("leaf"):
		err = ErrLedger
	case !has("sequence") || !has("previous_hash") || !has("hash") || !has("signature") || !has("signed_by"):
		err = errForeign
	case has("canonical") && has("tenant_id"):
		return &table{db, "canonical", "coalesce(tenant_id, '')"}, nil
	case has("data"):
		return &table{db, "data", "''"}, nil
	default:
		err = errForeign
	}
	_ = db.Close() // it was only read
	return nil, err
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the SQLite file is cut short or damaged: %w", err)
}

// read calls fn for each capsule of a tenant, or of all if that is nil.
func (t *table) read(tenant any, fn func(Item) error) error {
	// Sorting the numbers alone keeps the texts out of the sorter.
	rows, err := t.Query(fmt.Sprintf(`SELECT CASE typeof(sequence) WHEN 'integer' THEN sequence ELSE -1 END,
		substr(coalesce(previous_hash, ''), 1, 256), substr(coalesce(hash, ''), 1, 256), substr(coalesce(signature, ''), 1, 256),
		substr(coalesce(signed_by, ''), 1, 256), CASE WHEN coalesce(octet_length(%[1]s), 0) <= %[3]d THEN coalesce(%[1]s, '') END
		FROM (SELECT rowid AS place FROM capsules WHERE ?1 IS NULL OR %[2]s = ?1 ORDER BY sequence, rowid LIMIT -1)
		CROSS JOIN capsules ON capsules.rowid = place`, t.text, t.tenant, maxValue), tenant)
	if err != nil {
		return damaged(err)
	}
	defer rows.Close()
	for rows.Next() {
		var item Item
		var text sql.NullString
		if err := rows.Scan(&item.Sequence, &item.Previous, &item.Hash, &item.Signature, &item.SignedBy, &text); err != nil {
			return damaged(err)
		} else if !text.Valid {
			return errOversized
		}
		item.Canonical = textOrNil(text.String)
		if sealed := new(capsule.Sealed); t.text == "data" && sealed.UnmarshalJSON(item.Canonical) == nil {
			item.Canonical = sealed.Canonical
		}
		if err := fn(item); err != nil {
			return err
		}
	}
	return damaged(rows.Err())
}

// openDB returns a chain for each tenant of a file.
func (f *File) openDB(path, name string) (chains []Chain, err error) {
	t, err := openTable(path)
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, t)
	rows, err := t.Query(fmt.Sprintf("SELECT DISTINCT %s FROM capsules ORDER BY 1 LIMIT %d", t.tenant, maxChains+1))
	if err != nil {
		return nil, damaged(err)
	}
	defer rows.Close()
	for rows.Next() {
		var tenant string
		if err := rows.Scan(&tenant); err != nil {
			return nil, damaged(err)
		} else if len(chains) == maxChains {
			return nil, fmt.Errorf("it has more than %d chains", maxChains)
		}
		chains = append(chains, Chain{Agent: "file", Session: cmp.Or(tenant, name), Read: func(fn func(Item) error) error { return t.read(tenant, fn) }})
	}
	return chains, damaged(rows.Err())
}

// table reads a SQLite file that holds one chain.
func (d folder) table(name string) func(func(Item) error) error {
	return func(fn func(Item) error) (err error) {
		defer func() { err = in(name, err) }()
		if err := d.check(name); err != nil {
			return err
		}
		path := filepath.Join(d.dir, filepath.FromSlash(name))
		if d.dir == "" {
			scratch, err := os.CreateTemp("", "purser-verify-*")
			if err != nil {
				return err
			}
			path = scratch.Name()
			defer os.Remove(path)
			if err := errors.Join(d.unpack(name, scratch), scratch.Close()); err != nil {
				return err
			}
		}
		t, err := openTable(path)
		if err != nil {
			return err
		}
		defer t.Close()
		return t.read(nil, fn)
	}
}

func (d folder) unpack(name string, w io.Writer) error {
	file, err := d.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// An archive's reader fails if it gives more than the size that it declares.
	if info, err := file.Stat(); err != nil || info.Size() < 0 || info.Size() > maxUnpacked {
		return cmp.Or(err, fmt.Errorf("it unpacks to more than %d GiB; unpack the archive yourself", maxUnpacked>>30))
	}
	_, err = io.Copy(w, file)
	return err
}
