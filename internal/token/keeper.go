package token

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
)

// trust is how long a token that was looked up counts as unrevoked.
const trust = 500 * time.Millisecond

// ErrInvalid refuses a secret. It does not say whether the id exists.
var ErrInvalid = errors.New("the token is unknown, revoked or expired")

// A Keeper recognises tokens for one server. It is safe for concurrent use.
type Keeper struct {
	Ledger *ledger.Ledger
	known  sync.Map // of *looked, by id
}

type looked struct {
	entry
	at     time.Time              // zero for a token that is not stored
	secret atomic.Pointer[string] // once one has opened it, which spares later requests the hash
}

func (t *looked) opens(l *ledger.Ledger, secret string) bool {
	if known := t.secret.Load(); known != nil {
		return subtle.ConstantTimeCompare([]byte(*known), []byte(secret)) == 1
	} else if !t.entry.opens(l, secret) {
		return false
	}
	t.secret.Store(new(strings.Clone(secret)))
	return true
}

// Lend makes a token that only this keeper knows, so that it ends with the process.
func (k *Keeper) Lend(ctx context.Context, r api.TokenRequest) (api.NewToken, error) {
	if err := Check(r); err != nil {
		return api.NewToken{}, err
	}
	t := draw(r)
	if _, err := seal(ctx, k.Ledger, t.Token, "lent until its server stops", r.Person); err != nil {
		return api.NewToken{}, err
	}
	k.known.Store(t.ID, &looked{entry: entry{t.Token, hash(k.Ledger, &t.Token, t.Secret)}})
	return t, nil
}

// Revoke is [Revoke], and takes effect here at once. It also ends a token that was lent.
func (k *Keeper) Revoke(ctx context.Context, name, by string) (api.Token, error) {
	cached, _ := k.known.Load(cmp.Or(idOf(name), name))
	if lent, ok := cached.(*looked); ok && lent.at.IsZero() {
		t := lent.Token
		t.Revoked = time.Now().UTC().Truncate(time.Microsecond)
		_, err := seal(ctx, k.Ledger, t, "revoked", by)
		if err == nil {
			k.known.Store(t.ID, &looked{entry: entry{Token: t}})
		}
		return t, err
	}
	t, err := Revoke(ctx, k.Ledger, name, by)
	k.known.Delete(t.ID)
	return t, err
}

// Identify returns the token that a secret stands for, or [ErrInvalid].
func (k *Keeper) Identify(ctx context.Context, secret string) (api.Token, error) {
	id, now := idOf(secret), time.Now()
	if id == "" {
		return api.Token{}, ErrInvalid
	}
	cached, _ := k.known.Load(id)
	t, _ := cached.(*looked)
	if t == nil || !t.at.IsZero() && now.Sub(t.at) > trust {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		e, _, err := load(ctx, k.Ledger, id)
		if errors.Is(err, ErrUnknown) {
			return api.Token{}, ErrInvalid
		} else if err != nil {
			return api.Token{}, err
		}
		t = &looked{entry: e, at: now}
		k.known.Store(id, t)
	}
	if !t.opens(k.Ledger, secret) || !t.Expires.IsZero() && !now.Before(t.Expires) {
		return api.Token{}, ErrInvalid
	}
	return t.Token, nil
}
