package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/purser-project/purser/internal/ledger/db"
)

// asOne turns many runs of a SELECT into one over arrays, as a statement costs the
// database more than a lookup does. Each row then begins with the number of its run,
// counted from 1. It returns "" where that does not pay or cannot be done.
func asOne(sql string, args []db.Args) (string, db.Args) {
	if len(args) < 3 || !strings.HasPrefix(sql, "SELECT ") || len(args[0]) == 0 || len(args[0]) > 9 {
		return "", nil
	}
	arrays, columns := asArrays(args)
	if columns == nil {
		return "", nil
	}
	names := make([]string, len(columns))
	for i := range names {
		names[i] = fmt.Sprint("given", i+1)
		sql = strings.ReplaceAll(sql, fmt.Sprint("$", i+1), names[i])
	}
	// OFFSET keeps the planner from making a join of it that reads a whole index.
	return fmt.Sprintf("SELECT run, found.* FROM unnest(%s) WITH ORDINALITY AS runs (%s, run), LATERAL (%s OFFSET 0) AS found",
		arrays, strings.Join(names, ", "), sql), columns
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

// asArrays returns a typed placeholder and an array for each column, or nothing if one
// has a NULL or two types.
func asArrays(args []db.Args) (string, db.Args) {
	columns, arrays := make(db.Args, len(args[0])), make([]string, len(args[0]))
	for i := range columns {
		var kind string
		var ok bool
		switch args[0][i].(type) {
		case int64:
			kind = "bigint"
			columns[i], ok = column[int64](args, i)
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

func column[T any](args []db.Args, i int) (values []T, ok bool) {
	values = make([]T, len(args))
	for n := range args {
		if values[n], ok = args[n][i].(T); !ok {
			return nil, false
		}
	}
	return values, true
}
