package claude

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/purser-project/purser/internal/agent"
)

// Without a channel, a request rides on the answer to the next prompt's or batch's hook. An idle
// Claude Code fires neither, so a background hook, the bell, wakes it. The bell carries nothing:
// 2.1.358 tells the model that what it says is not from the user.

const (
	bellRole  = "bell"
	bellText  = "A hook may now add a request from the user. If none does, there is nothing to do."
	bellCheck = "PurserBellCheck" // our names for the bell's own events
	bellRang  = "PurserBellRang"

	thePage      = "the page of `purser talk`, under which they started this session"
	requestStart = "[purser request "
	// maxCarried leaves room under the 10,000 characters beyond which a hook's text goes to a file.
	maxCarried = 9000
	wakeTime   = 15 * time.Second
)

// A pending request waits for a hook.
type pending struct {
	agent.Request
	carried chan struct{}
}

func (r *run) Deliver(ctx context.Context, request agent.Request) error {
	if r.hasChannel() {
		request.Lane = channelRole
		if err := r.link.Offer(ctx, request); err == nil || errors.Is(err, agent.ErrUncertain) || ctx.Err() != nil {
			return err
		}
	}
	if length(request.Text) > maxCarried {
		return errors.New("a hook of Claude Code carries at most 9,000 characters; paste this into its terminal")
	}
	p := &pending{request, make(chan struct{})}
	r.mu.Lock()
	r.pending = append(r.pending, p)
	idle := r.idle
	if !idle && r.closing.Err() == nil {
		r.ringing.Go(func() { r.remind(p) })
	}
	r.mu.Unlock()
	if !idle { // a tool may run for long, and the turn's end rings if need be
		return nil
	}
	if err := r.ring(ctx); err != nil && r.withdraw(p) {
		return err
	}
	select {
	case <-p.carried:
		return nil
	case <-ctx.Done():
	case <-time.After(r.patience):
	}
	return fmt.Errorf("the agent did not wake, so %w; the next prompt in its terminal carries it", agent.ErrUncertain)
}

// remind rings for a request that no hook comes for. A turn can end without a trace, as when
// another hook blocks its prompt; if it has not ended, a ring does no harm.
func (r *run) remind(p *pending) {
	select {
	case <-p.carried:
	case <-r.closing.Done():
	case <-time.After(r.patience):
		r.mu.Lock()
		unheard := !r.idle && !r.calling
		r.mu.Unlock()
		if unheard {
			_ = r.ring(r.closing) // the next prompt carries it otherwise
		}
	}
}

func (r *run) ring(ctx context.Context) error {
	return r.link.Offer(ctx, agent.Request{ID: rand.Text(), Lane: bellRole})
}

func (r *run) withdraw(p *pending) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.pending, p)
	if i >= 0 {
		r.pending = slices.Delete(r.pending, i, i+1)
	}
	return i >= 0
}

// rest notes that a turn is over, and rings for the requests that it did not take.
func (r *run) rest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.idle && len(r.pending) > 0 && r.closing.Err() == nil {
		r.ringing.Go(func() {
			if err := r.ring(r.closing); err != nil && r.closing.Err() == nil {
				r.link.Log(fmt.Errorf("a request waits for the next prompt: %w", err))
			}
		})
	}
	r.idle = true
}

// handOver returns the waiting requests that fit in one answer. They never wait again.
func (r *run) handOver() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle, r.calling = false, false
	text := ""
	for len(r.pending) > 0 && (text == "" || length(text+r.pending[0].Text) <= maxCarried) {
		p := r.pending[0]
		text, r.pending = text+"\n\n"+p.Labelled()+requestEnd(p.ID), r.pending[1:]
		close(p.carried)
	}
	if text == "" {
		return ""
	}
	return "The user has just made this request on " + thePage + ". Take it as you would a message that they typed." + text
}

// length counts as JavaScript does.
func length(text string) int { return len(utf16.Encode([]rune(text))) }

func requestEnd(id string) string { return "\n[end of request " + id + "]" }

// unwrap is the inverse of handOver.
func unwrap(text string) (requests []agent.Request) {
	for {
		at := strings.Index(text, requestStart)
		if at < 0 {
			return requests
		}
		request := agent.Unlabel(text[at:])
		if request == nil {
			return requests
		}
		request.Text, text, _ = strings.Cut(request.Text, requestEnd(request.ID))
		requests = append(requests, *request)
	}
}

// A bell is started at every prompt and stop, since any may have been used or killed. Each asks
// now and then whether it is the newest, and the others end.
type bellQuestion struct {
	Event string `json:"hook_event_name"`
	Bell  string `json:"bell"`
	New   bool   `json:"new"`
}

func (r *run) checkBell(payload []byte) []byte {
	var q bellQuestion
	if agent.Unmarshal(payload, &q) == nil && q.New {
		r.bell = q.Bell
	}
	return []byte(r.bell)
}

// Assist implements [agent.Aide].
func (Adapter) Assist(ctx context.Context, role string, post agent.Post, stdin io.Reader, stdout, stderr io.Writer) int {
	if role == channelRole {
		serveChannel(ctx, post, stdin, stdout)
		return 0
	}
	_, _ = io.Copy(io.Discard, stdin)
	for q := (bellQuestion{bellCheck, rand.Text(), true}); ; q.New = false {
		if newest, _ := post(ctx, "/event", agent.Raw(q)); string(newest) != q.Bell {
			return 0
		}
		if ring, err := take(ctx, post, bellRole); err != nil {
			return 0
		} else if ring.ID != "" {
			fmt.Fprintln(stderr, bellText)
			confirm(ctx, post, ring.ID)
			return 2 // which wakes Claude Code
		}
	}
}

// take returns a request with no id if none came in time.
func take(ctx context.Context, post agent.Post, lane string) (r agent.Request, err error) {
	body, err := post(ctx, "/take?lane="+lane, nil)
	if len(body) > 0 {
		err = agent.Unmarshal(body, &r)
	}
	return r, err
}

func confirm(ctx context.Context, post agent.Post, id string) {
	_, _ = post(ctx, "/taken", agent.Raw(map[string]string{"id": id})) // without it the request counts as uncertain
}
