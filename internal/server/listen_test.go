package server_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/server"
)

func TestBeyondLoopbackNeedsTLSOrAProxy(t *testing.T) {
	everywhere := &net.TCPAddr{Port: 7877} // only judged, never opened
	equal(t, "bare", server.Exposure{}.Check(everywhere) == nil, false)
	equal(t, "behind a proxy", server.Exposure{Proxy: true}.Check(everywhere), nil)
	equal(t, "with TLS", server.Exposure{TLS: &tls.Config{}}.Check(everywhere), nil)
}

func TestASocketAndTLS(t *testing.T) {
	l, dir := ledgertest.New(t), must(os.MkdirTemp("", "socket"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "s")
	stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	stale.SetUnlinkOnClose(false)
	stale.Close()
	socket := must(server.Listen("unix:"+path, server.Exposure{}))
	_, err := server.Listen("unix:"+path, server.Exposure{})
	equal(t, "a second server on the socket", err == nil, false)

	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	secure := must(server.Listen("0", server.Exposure{TLS: &tls.Config{Certificates: lender.TLS.Certificates}}))
	s := must(server.New(t.Context(), server.Options{Ledger: l.Ledger, Config: settings(t, l)}))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, socket, secure) }()
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", path) }
	lent := must(s.Lend(ctx, "ada"))
	for url, client := range map[string]*http.Client{secure.URL: lender.Client(), "http://purser": {Transport: &http.Transport{DialContext: dial}}} {
		response, err := client.Do(user{&site{t: t, url: url}, lent}.request("GET /v1/tokens", nil))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		equal(t, url, response.StatusCode, 200)
	}
	stop()
	equal(t, "stopping", <-done, nil)
}
