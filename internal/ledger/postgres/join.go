package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/purser-project/purser/internal/ledger/db"
)

// asOne turns many runs of a SELECT into one over arrays, as a statement costs the
// database more than a lookup does. Each row then begins with the number of its run,
// counted from 1. It returns "" where that does not pay or cannot be done.
func asOne(sql string, args []db.Args) (string, db.Args) {
	if len(args) < 3 || !strings.HasPrefix(sql, "SELECT ") || len(args[0]) == 0 {
		return "", nil
	}
	arrays, columns := asArrays(args)
	if columns == nil {
		return "", nil
	}
	// OFFSET keeps the planner from making a join of it that reads a whole index.
	return fmt.Sprintf("SELECT run, found.* FROM unnest(%s) WITH ORDINALITY AS runs (%s, run), LATERAL (%s OFFSET 0) AS found",
		arrays, givenNames(len(columns)), strings.ReplaceAll(sql, "$", "given")), columns
}

// insertAsOne is asOne for an INSERT whose values are its placeholders in order. Its rows
// must not conflict with each other.
func insertAsOne(sql string, args []db.Args) (string, db.Args) {
	if len(args) < 3 || !strings.HasPrefix(sql, "INSERT ") {
		return "", nil
	}
	places := make([]string, len(args[0]))
	for i := range places {
		places[i] = "$" + strconv.Itoa(i+1)
	}
	before, after, found := strings.Cut(sql, "VALUES ("+strings.Join(places, ", ")+")")
	if arrays, columns := asArrays(args); found && columns != nil {
		return before + "SELECT * FROM unnest(" + arrays + ")" + after, columns
	}
	return "", nil
}

// updateAsOne is asOne for an UPDATE of the row whose id is the first argument. No two
// runs may have the same.
func updateAsOne(sql string, args []db.Args) (string, db.Args) {
	set, byID := strings.CutSuffix(sql, " WHERE id = $1")
	if len(args) < 3 || !byID || !strings.HasPrefix(sql, "UPDATE ") {
		return "", nil
	}
	arrays, columns := asArrays(args)
	if columns == nil {
		return "", nil
	}
	// With ANY, even a plan that was made for a small table reads only these rows.
	return fmt.Sprintf("%s FROM unnest(%s) AS runs (%s) WHERE id = ANY ($1) AND id = given1",
		strings.ReplaceAll(set, "$", "given"), arrays, givenNames(len(columns))), columns
}

func givenNames(n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = "given" + strconv.Itoa(i+1)
	}
	return strings.Join(names, ", ")
}

// asArrays returns a typed placeholder and an array for each column, or nothing if one
// has two types. Only a column of numbers may have NULLs.
func asArrays(args []db.Args) (string, db.Args) {
	columns, arrays := make(db.Args, len(args[0])), make([]string, len(args[0]))
	for i := range columns {
		var kind string
		var ok bool
		switch args[0][i].(type) {
		case int64, nil:
			kind = "bigint"
			columns[i], ok = numbers(args, i)
		case string:
			kind = "text"
			columns[i], ok = column[string](args, i)
		case []byte:
			kind = "bytea"
			columns[i], ok = column[[]byte](args, i)
		}
		if !ok {
			return "", nil
		}
		arrays[i] = "$" + strconv.Itoa(i+1) + "::" + kind + "[]"
	}
	return strings.Join(arrays, ", "), columns
}

func numbers(args []db.Args, i int) (pgtype.FlatArray[pgtype.Int8], bool) {
	values := make([]pgtype.Int8, len(args))
	for n := range args {
		if values[n].Int64, values[n].Valid = args[n][i].(int64); !values[n].Valid && args[n][i] != nil {
			return nil, false
		}
	}
	return values, true
}

func column[T any](args []db.Args, i int) (values []T, ok bool) {
	values = make([]T, len(args))
	for n := range args {
		if values[n], ok = args[n][i].(T); !ok {
			return nil, false
		}
	}
	return values, true
}
