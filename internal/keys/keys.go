// Package keys keeps a ledger's three secrets: the key that signs capsules, the key
// that signs checkpoints, and the key of the digests that stand for raw arguments.
// Each is a file of 32 raw bytes.
package keys

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/purser-project/purser/internal/durable"
)

const (
	capsuleFile = "capsule.key"
	logFile     = "log.key"
	hmacFile    = "hmac.key"
)

// A Set is the secrets of one ledger. A process's first use of a signing key takes
// about a millisecond, so each is derived only when it is asked for.
type Set struct {
	Capsule func() ed25519.PrivateKey
	Log     func() ed25519.PrivateKey
	secret  []byte
}

// Dir returns the folder of a home's keys.
func Dir(home string) string { return filepath.Join(home, "keys") }

// Load reads a home's keys. If one is missing, the error is [fs.ErrNotExist].
func Load(home string) (*Set, error) {
	var seeds [3][]byte
	for i, name := range []string{capsuleFile, logFile, hmacFile} {
		path := filepath.Join(Dir(home), name)
		seed, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if len(seed) != ed25519.SeedSize {
			return nil, fmt.Errorf("%s has %d bytes, and a key has %d", path, len(seed), ed25519.SeedSize)
		}
		seeds[i] = seed
	}
	derive := func(seed []byte) func() ed25519.PrivateKey {
		return sync.OnceValue(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(seed) })
	}
	return &Set{Capsule: derive(seeds[0]), Log: derive(seeds[1]), secret: seeds[2]}, nil
}

// Create makes a home's keys unless it has some, and loads them. All three appear
// at once, so processes that race end up with the same set.
func Create(home string) (*Set, error) {
	if _, err := os.Lstat(Dir(home)); !errors.Is(err, fs.ErrNotExist) {
		return Load(home)
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	staged, err := os.MkdirTemp(home, ".keys-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staged)
	for _, name := range []string{capsuleFile, logFile, hmacFile} {
		if err := durable.WriteFile(filepath.Join(staged, name), newSeed(), 0o600); err != nil {
			return nil, err
		}
	}
	if err := durable.Rename(staged, Dir(home)); err != nil {
		if _, lost := os.Stat(Dir(home)); lost != nil {
			return nil, err
		}
	}
	return Load(home)
}

func newSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	return seed
}

// MAC returns 64 hex digits that stand for the parts. Without the key they cannot
// be used to guess a short secret among them.
func (s *Set) MAC(parts ...string) string {
	mac := hmac.New(sha256.New, s.secret)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write([]byte(part))
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// Public returns the public half of a key.
func Public(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}
