// Package setting lets an error blame one of an agent's settings, so that its line can be named.
package setting

import "github.com/go-json-experiment/json/jsontext"

// An Error is a fault at one place in an agent's settings. The place is not in its text.
type Error struct {
	At jsontext.Pointer
	error
}

// Blame returns err as a fault at a place.
func Blame(at jsontext.Pointer, err error) error { return Error{at, err} }

func (e Error) Unwrap() error { return e.error }
