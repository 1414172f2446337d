// Package hint attaches a next step to an error, for the command line to print under it.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// Wrap returns err with a hint that tells the user what to do next. A nil err stays nil.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost hint in err, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.hint
}
