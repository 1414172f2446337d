// Package vault keeps secrets that an agent may use and never see, each tied to the hosts
// that it may go to. They are in one age file in purser's home.
package vault

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/hint"
)

// The sizes of a value, in bytes. A shorter one would be scrubbed out of ordinary text.
const (
	MinValue = 8
	MaxValue = 8 << 10
)

const (
	fileName = "vault.age"
	keyName  = "vault.key"
	version  = 1
)

// A Secret is one entry of the vault.
type Secret struct {
	Name    string    `json:"name"`
	Value   string    `json:"value"`
	Hosts   Hosts     `json:"hosts"`
	Updated time.Time `json:"updated_at"`
}

// Secrets is a vault's content, in order of name.
type Secrets []Secret

type contents struct {
	Version int     `json:"version"`
	Secrets Secrets `json:"secrets"`
}

// Get returns the secret with a name.
func (s Secrets) Get(name string) (Secret, bool) {
	if i := slices.IndexFunc(s, func(secret Secret) bool { return secret.Name == name }); i >= 0 {
		return s[i], true
	}
	return Secret{}, false
}

// CheckName reports why a text cannot name a secret. It does not repeat the text, which may be one.
func CheckName(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return errors.New("a secret's name is 1 to 64 letters, digits, _ and -")
	}
	return nil
}

func (s Secret) check() error {
	switch {
	case len(s.Value) < MinValue:
		return fmt.Errorf("the value has %d bytes, and needs %d: a shorter one would be scrubbed out of ordinary text", len(s.Value), MinValue)
	case len(s.Value) > MaxValue:
		return fmt.Errorf("the value has more than %d bytes", MaxValue)
	case !utf8.ValidString(s.Value) || strings.ContainsRune(s.Value, 0):
		return errors.New("the value is not UTF-8 text")
	case len(s.Hosts) == 0:
		return errors.New("a secret needs a host that it may go to")
	}
	return errors.Join(CheckName(s.Name), s.Hosts.Check())
}

// Load returns the secrets in a home, and none where it has no vault. It creates nothing.
func Load(home string) (Secrets, error) {
	path := filepath.Join(home, fileName)
	sealed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	secrets, err := open(home, sealed)
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("cannot open %s: %w", path, err),
			"restore it and %s from a backup, or move it away and set the secrets again", keyName)
	}
	return secrets, nil
}

func open(home string, sealed []byte) (Secrets, error) {
	key, err := readKey(home)
	if err != nil {
		return nil, err
	}
	r, err := age.Decrypt(bytes.NewReader(sealed), key)
	if err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	var c contents
	if _, err := plain.ReadFrom(r); err != nil {
		return nil, err
	} else if json.Unmarshal(plain.Bytes(), &c) != nil { // its error could quote a secret
		return nil, errors.New("it does not hold a vault")
	} else if c.Version != version {
		return nil, fmt.Errorf("it has version %d, and this purser reads %d", c.Version, version)
	}
	for _, secret := range c.Secrets {
		if err := secret.check(); err != nil {
			return nil, err
		}
	}
	return c.Secrets, nil
}

func readKey(home string) (*age.X25519Identity, error) {
	path := filepath.Join(home, keyName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if keys, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		if key, ok := keys[0].(*age.X25519Identity); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an age X25519 key", path)
}

// Set stores a secret, and reports whether it took the place of one with that name.
func Set(ctx context.Context, home string, secret Secret) (replaced bool, err error) {
	// Load is less strict of hosts, so that one wide entry does not lock the whole vault.
	if err := cmp.Or(secret.check(), secret.Hosts.CheckForSecret()); err != nil {
		return false, err
	}
	secret.Updated = time.Now().UTC().Truncate(time.Second)
	err = edit(ctx, home, func(secrets Secrets) Secrets {
		i, found := slices.BinarySearchFunc(secrets, secret.Name, func(s Secret, name string) int { return strings.Compare(s.Name, name) })
		if replaced = found; found {
			secrets[i] = secret
			return secrets
		}
		return slices.Insert(secrets, i, secret)
	})
	return replaced, err
}

// Remove deletes a secret, and reports whether there was one.
func Remove(ctx context.Context, home, name string) (found bool, err error) {
	secrets, err := Load(home)
	if _, found = secrets.Get(name); !found {
		return false, err
	}
	return true, edit(ctx, home, func(secrets Secrets) Secrets {
		return slices.DeleteFunc(secrets, func(s Secret) bool { return s.Name == name })
	})
}

// edit replaces the vault under a lock. Readers need none: they see the old file or the new.
func edit(ctx context.Context, home string, change func(Secrets) Secrets) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home, "vault.lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	secrets, err := Load(home) // fails for a vault whose key is lost, before a new key is made
	if err != nil {
		return err
	}
	key, err := readKey(home)
	if errors.Is(err, fs.ErrNotExist) {
		if key, err = age.GenerateX25519Identity(); err == nil {
			err = durable.WriteFile(filepath.Join(home, keyName), []byte(key.String()+"\n"), 0o600)
		}
	}
	if err != nil {
		return err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, key.Recipient())
	if err != nil {
		return err
	} else if err := errors.Join(json.NewEncoder(w).Encode(contents{version, change(secrets)}), w.Close()); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(home, fileName), sealed.Bytes(), 0o600)
}
