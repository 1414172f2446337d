package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/token"
)

const (
	maxOpen      = 256       // requests of one token at once, streams too
	smallBody    = 256 << 10 // a larger body needs room
	bodyRoom     = 256 << 20 // for the large bodies of all clients together
	strangerRate = 50        // refusals a second that are told apart from a flood
)

// The door keeps the limits on those who ask.
type door struct {
	shares    *sync.Map // of *share, by token id
	room      *semaphore.Weighted
	exports   *semaphore.Weighted
	strangers *rate.Limiter
}

// A share is what one token is using.
type share struct {
	rate *rate.Limiter
	open atomic.Int64
}

func newDoor() door {
	return door{&sync.Map{}, semaphore.NewWeighted(bodyRoom), semaphore.NewWeighted(maxExports), rate.NewLimiter(strangerRate, 4*strangerRate)}
}

// admit lets a request through if its token has one of the roles, and it is within limits.
func (s *Server) admit(roles []api.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, _ := humago.Unwrap(ctx)
		who := callerOf(r.Context())
		if err := s.identify(r, who); err != nil {
			s.refuse(who, err)
			return
		}
		own := s.shareOf(who.ID)
		open := own.open.Add(1)
		defer own.open.Add(-1)
		switch {
		case s.Rate > 0 && !own.rate.Allow():
			s.refuse(who, problem(http.StatusTooManyRequests, "a token may make %d requests a second", s.Rate))
		case open > maxOpen:
			s.refuse(who, problem(http.StatusTooManyRequests, "a token may have %d requests open at once", maxOpen))
		case !slices.Contains(roles, who.Role):
			s.refuse(who, problem(http.StatusForbidden, "this needs one of the roles %s, and the token's is %s",
				strings.ReplaceAll(strings.Trim(fmt.Sprint(roles), "[]"), " ", ", "), who.Role))
		case r.ContentLength > api.MaxBody:
			s.refuse(who, problem(http.StatusRequestEntityTooLarge, "the body has %d bytes; the limit is 64 MiB", r.ContentLength))
		case r.Method != http.MethodPost && r.Method != http.MethodPatch, 0 <= r.ContentLength && r.ContentLength <= smallBody: // no other body is read
			next(ctx)
		default:
			s.withRoom(r, who, func() { next(ctx) })
		}
	}
}

func (s *Server) withRoom(r *http.Request, who *caller, next func()) {
	size := r.ContentLength
	if size < 0 {
		size = api.MaxBody
	}
	done, err := s.door.takeRoom(r.Context(), size)
	defer done()
	if err != nil {
		s.refuse(who, err)
		return
	}
	next()
}

func (d door) takeRoom(ctx context.Context, size int64) (done func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if d.room.Acquire(ctx, size) != nil {
		return func() {}, problem(http.StatusTooManyRequests, "too many large requests are under way")
	}
	return func() { d.room.Release(size) }, nil
}

func (s *Server) identify(r *http.Request, who *caller) (err error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		who.secret = strings.TrimSpace(secret)
	}
	switch who.Token, err = s.tokens.Identify(r.Context(), who.secret); {
	case !errors.Is(err, token.ErrInvalid):
		return err
	case !s.door.strangers.Allow():
		return problem(http.StatusTooManyRequests, "too many requests come with no valid token, as this one did")
	case who.secret == "":
		p := problem(http.StatusUnauthorized, "this needs a token, in the header Authorization: Bearer TOKEN")
		p.Hint = "`purser token create` makes one"
		return p
	}
	return err
}

func (s *Server) shareOf(id string) *share {
	own, ok := s.door.shares.Load(id)
	if !ok {
		own, _ = s.door.shares.LoadOrStore(id, &share{rate: rate.NewLimiter(rate.Limit(s.Rate), s.Rate)})
	}
	return own.(*share)
}
