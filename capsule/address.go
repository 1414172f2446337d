package capsule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// An Address is a capsule:// URI. It names a capsule by Hash, by ID, or, when both
// are empty, by Sequence within Chain.
type Address struct {
	Chain    string
	Hash     string
	ID       string
	Sequence int64
	Fragment string // a section, and a slash-separated path into it
}

// ParseAddress reads capsule://[CHAIN/]REFERENCE[#FRAGMENT], where the reference
// is sha3_HASH, a UUID, or a sequence number.
func ParseAddress(uri string) (Address, error) {
	var a Address
	if err := a.parse(uri); err != nil {
		return Address{}, fmt.Errorf("%q is not a capsule address: %w", uri, err)
	}
	return a, nil
}

func (a *Address) parse(uri string) error {
	const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	reference, ok := strings.CutPrefix(uri, "capsule://")
	if !ok {
		return errors.New("it does not begin with capsule://")
	}
	if reference, a.Fragment, ok = strings.Cut(reference, "#"); ok {
		path := strings.Split(a.Fragment, "/")
		sections := []string{"trigger", "context", "reasoning", "authority", "execution", "outcome"}
		if !slices.Contains(sections, path[0]) || slices.Contains(path, "..") {
			return errors.New("the fragment is not a path into one of the six sections")
		}
	}
	if chain, rest, ok := strings.Cut(reference, "/"); ok {
		if a.Chain, reference = chain, rest; chain == "" || strings.Trim(chain, nameBytes) != "" {
			return errors.New("a chain's name has letters, digits, dots, hyphens and underscores")
		}
	}
	if a.Hash, ok = strings.CutPrefix(reference, "sha3_"); ok {
		if len(a.Hash) != 64 || strings.Trim(a.Hash, "0123456789abcdef") != "" {
			return errors.New("a hash is 64 lower-case hex digits")
		}
		return nil
	}
	if a.Hash = ""; len(reference) == 36 && uuid.Validate(reference) == nil {
		a.ID = reference
		return nil
	}
	sequence, err := strconv.ParseUint(reference, 10, 63)
	if a.Sequence = int64(sequence); err != nil || a.Chain == "" {
		return errors.New("it names no hash, id, or chain and sequence")
	}
	return nil
}
