package keys

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/durable"
)

// A new capsule key is on disk before the ledger names it, and replaces the old one
// only afterwards. So whenever a rotation is cut short, the ledger's key is there.

func stagedPath(home, public string) string { return filepath.Join(Dir(home), "next-"+public+".key") }

// Stage makes a capsule key that is not in use yet. discard removes it again.
func Stage(home string) (key ed25519.PrivateKey, discard func(), err error) {
	key = ed25519.NewKeyFromSeed(newSeed())
	path := stagedPath(home, hex.EncodeToString(Public(key)))
	return key, func() { _ = os.Remove(path) }, durable.WriteFile(path, key.Seed(), 0o600)
}

// LoadFor is [Load] for a ledger whose capsule key is public, in hex. If that key is
// staged, it first takes the old one's place.
func LoadFor(home, public string) (*Set, error) {
	if _, err := ParseHex(public); err != nil {
		return nil, err
	}
	if err := durable.Rename(stagedPath(home, public), filepath.Join(Dir(home), capsuleFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return Load(home)
}

// ParseHex reads a public key.
func ParseHex(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%.80q is not a public key, which has 64 hex digits", text)
	}
	return key, nil
}
