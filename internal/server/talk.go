package server

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/api"
)

func noTalk() error {
	p := problem(http.StatusNotFound, "this server has no agent to talk to")
	p.Hint = "`purser talk AGENT` starts one that has"
	return p
}

func (s *Server) talk(context.Context, *caller, *none) (api.Talk, error) {
	if s.Voice == nil {
		return api.Talk{}, noTalk()
	}
	return s.Voice.View(), nil
}

// talkSocket stands outside the OpenAPI document, which cannot describe a socket. It commands
// the agent, so it is for admins.
func (s *Server) talkSocket(_ http.ResponseWriter, r *http.Request) {
	who := callerOf(r.Context())
	for offer := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") { // a browser can set no other header
		if secret, ok := strings.CutPrefix(strings.TrimSpace(offer), "token."); ok {
			who.secret = secret
		}
	}
	err := s.identify(r, who)
	if err == nil && who.Role != api.Admin {
		err = problem(http.StatusForbidden, "this needs an admin's token")
	} else if err == nil && s.Voice == nil {
		err = noTalk()
	}
	if err != nil {
		s.refuse(who, err)
		return
	}
	socket, err := websocket.Accept(who, r, &websocket.AcceptOptions{Subprotocols: []string{"purser"}, InsecureSkipVerify: true}) // the guard has checked Origin
	if err != nil {
		return // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // the page may have gone
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	go func() {
		defer cancel()
		for s.closing.Err() == nil && s.await(ctx, who, nil, heartbeat) == nil {
			continue // until the token ends
		}
	}()
	s.Voice.Attend(ctx, socket)
}

// Hijack lets a request become a socket.
func (c *caller) Hijack() (net.Conn, *bufio.ReadWriter, error) { return c.control.Hijack() }
