// Package token keeps the server's tokens in the ledger. A register holds each one's
// keyed hash, and the ledger's own chain tells who made and who revoked it.
package token

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A secret is the prefix, the id, an underscore and 130 random bits.
const (
	prefix     = "purser_"
	idLength   = 8
	secretSize = len(prefix) + idLength + 1 + 26
	registers  = "token/"
)

// ErrUnknown reports an id that names no token.
var ErrUnknown = errors.New("no token")

// An entry is a token as its register holds it. Revoking removes Hash.
type entry struct {
	api.Token
	Hash string `json:"hash,omitzero"`
}

// hash covers what the token may do, so that whoever can write to the database, but has
// no keys, can neither make a token nor widen one.
func hash(l *ledger.Ledger, t *api.Token, secret string) string {
	return l.Keys().MAC("token", secret, t.ID, t.Person, string(t.Role), t.Policy, t.Expires.UTC().Format(time.RFC3339))
}

// Check reports why no token can be made for a request.
func Check(r api.TokenRequest) error {
	switch {
	case r.Person == "" || r.Person != strings.TrimSpace(r.Person) || len(r.Person) > 200 || !utf8.ValidString(r.Person) ||
		strings.ContainsFunc(r.Person, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("a token names a person, in plain text of at most 200 bytes")
	case !slices.Contains([]api.Role{api.Agent, api.Viewer, api.Approver, api.Admin}, r.Role):
		return fmt.Errorf("the role %q is not one of agent, viewer, approver, admin", r.Role)
	case !r.Expires.IsZero() && !r.Expires.After(time.Now()):
		return errors.New("the token would have expired already")
	case r.Expires.UTC().Year() >= 9999:
		return errors.New("a token must expire before the year 9999, or never")
	}
	return nil
}

func draw(r api.TokenRequest) api.NewToken {
	id := strings.ToLower(rand.Text()[:idLength])
	return api.NewToken{Secret: prefix + id + "_" + rand.Text(), Token: api.Token{
		ID: id, Person: r.Person, Role: r.Role, Policy: r.Policy,
		Created: time.Now().UTC().Truncate(time.Microsecond), Expires: r.Expires.UTC().Add(time.Second - 1).Truncate(time.Second),
	}}
}

// Create makes a token at the word of by.
func Create(ctx context.Context, l *ledger.Ledger, r api.TokenRequest, by string) (api.NewToken, error) {
	if err := Check(r); err != nil {
		return api.NewToken{}, err
	}
	for {
		t := draw(r)
		done, err := seal(ctx, l, t.Token, "created", by, ledger.Swap{
			Name: registers + t.ID, Value: agent.Raw(entry{t.Token, hash(l, &t.Token, t.Secret)}),
		})
		if err != nil {
			return api.NewToken{}, err
		} else if done { // else the id was taken
			return t, nil
		}
	}
}

// Revoke ends a token, which is named by its id or its secret. Doing so twice is harmless.
func Revoke(ctx context.Context, l *ledger.Ledger, name, by string) (api.Token, error) {
	id := cmp.Or(idOf(name), name)
	for {
		e, version, err := load(ctx, l, id)
		if err != nil || e.Hash == "" {
			return e.Token, err
		}
		e.Hash, e.Revoked = "", time.Now().UTC().Truncate(time.Microsecond)
		done, err := seal(ctx, l, e.Token, "revoked", by, ledger.Swap{Name: registers + id, Version: version, Value: agent.Raw(e)})
		if err != nil || done {
			return e.Token, err
		}
	}
}

// List returns every token that was ever stored, oldest first.
func List(r *ledger.Reader) ([]api.Token, error) {
	stored, err := r.Registers(registers, "")
	var tokens []api.Token
	for _, register := range stored {
		var e entry
		if agent.Unmarshal(register.Value, &e) == nil {
			tokens = append(tokens, e.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b api.Token) int { return a.Created.Compare(b.Created) })
	return tokens, err
}

func load(ctx context.Context, l *ledger.Ledger, id string) (e entry, version int64, err error) {
	err = l.View(ctx, func(r *ledger.Reader) error {
		register, err := r.Register(registers + id)
		if version = register.Version; err == nil && (agent.Unmarshal(register.Value, &e) != nil || e.ID != id) {
			err = hint.Wrap(fmt.Errorf("%w has the id %.12q", ErrUnknown, id), "`purser token list` shows the ids")
		}
		return err
	})
	return e, version, err
}

func seal(ctx context.Context, l *ledger.Ledger, t api.Token, event, by string, swaps ...ledger.Swap) (done bool, err error) {
	results, err := l.Append(ctx, ledger.Write{
		Agent: format.OwnAgent, Session: format.OwnSession, Origin: format.FromLedger, Sender: by, Swaps: swaps,
		Specs: []capsule.Spec{{
			Key: "token:" + t.ID + ":" + event, Kind: format.KindToken, Type: capsule.TypeAuth, Structured: agent.Raw(t),
			Summary: fmt.Sprintf("%s token %s for %s: %s", t.Role, t.ID, t.Person, event),
		}},
	})
	return err == nil && !results[0].Conflict, err
}

// idOf returns the id in a secret, or "" if it has not the form of one.
func idOf(secret string) string {
	if len(secret) != secretSize || !strings.HasPrefix(secret, prefix) {
		return ""
	}
	return secret[len(prefix):][:idLength]
}

func (e *entry) opens(l *ledger.Ledger, secret string) bool {
	return hmac.Equal([]byte(e.Hash), []byte(hash(l, &e.Token, secret)))
}
