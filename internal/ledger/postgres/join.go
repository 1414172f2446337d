package postgres

import (
	"fmt"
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
	var arrays, names []string
	columns := make(db.Args, len(args[0]))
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
		place, name := fmt.Sprint("$", i+1), fmt.Sprint("given", i+1)
		arrays, names, sql = append(arrays, place+"::"+kind+"[]"), append(names, name), strings.ReplaceAll(sql, place, name)
	}
	// OFFSET keeps the planner from making a join of it that reads a whole index.
	return fmt.Sprintf("SELECT run, found.* FROM unnest(%s) WITH ORDINALITY AS runs (%s, run), LATERAL (%s OFFSET 0) AS found",
		strings.Join(arrays, ", "), strings.Join(names, ", "), sql), columns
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
