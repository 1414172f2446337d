// Package sockets has the WebSockets that adapters are lent.
package sockets

import (
	"context"
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/agent"
)

// Web implements [agent.Sockets].
type Web struct{}

// Dial implements [agent.Sockets].
func (Web) Dial(ctx context.Context, url, token string) (agent.Socket, error) {
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}) //nolint:bodyclose // Dial has
	return wrap(conn, err)
}

// Listen implements [agent.Sockets].
func (Web) Listen(token string, serve func(accept func() (agent.Socket, error)) error) (string, io.Closer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		answered := false
		err := serve(func() (agent.Socket, error) { answered = true; return wrap(websocket.Accept(w, r, nil)) })
		if err != nil && !answered {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	return "ws://" + listener.Addr().String(), server, nil
}

type socket struct{ conn *websocket.Conn }

func wrap(conn *websocket.Conn, err error) (agent.Socket, error) {
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	return socket{conn}, nil
}

func (s socket) Read(ctx context.Context) ([]byte, bool, error) {
	kind, data, err := s.conn.Read(ctx)
	return data, kind == websocket.MessageBinary, err
}

func (s socket) Write(ctx context.Context, data []byte, binary bool) error {
	if binary {
		return s.conn.Write(ctx, websocket.MessageBinary, data)
	}
	return s.conn.Write(ctx, websocket.MessageText, data)
}

func (s socket) Close() { _ = s.conn.CloseNow() } // nothing is left to say
