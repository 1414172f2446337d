// Package reach turns the address of a purser server into a safe way there.
package reach

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/purser-project/purser/internal/hint"
)

// Malformed returns the error for an address that is not valid.
func Malformed() error {
	return hint.Wrap(errors.New("the server's address is not valid"),
		"write https://HOST[:PORT], http://127.0.0.1:PORT or unix:/PATH, and give the token apart from it")
}

// Route returns the start of each request's URL, and the way there. No error repeats the
// address, in whose place the user may have pasted a token.
func Route(address, authority string) (base string, _ *http.Transport, _ error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		if path = strings.TrimPrefix(path, "//"); !filepath.IsAbs(path) { // a hook runs in any folder
			return "", nil, Malformed()
		}
		return "http://localhost", &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", path)
		}}, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return "", nil, Malformed()
	}
	base = strings.TrimRight(u.String(), "/")
	if u.Scheme == "https" {
		transport, err := secure(authority)
		return base, transport, err
	}
	if !strings.EqualFold(u.Hostname(), "localhost") && !loopback(u.Hostname()) {
		return "", nil, hint.Wrap(errClear, "use https://, or a tunnel that ends on 127.0.0.1")
	}
	// No proxy is used, and localhost must turn out to be this machine.
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if host, _, _ := net.SplitHostPort(address); !loopback(host) {
			return errClear
		}
		return nil
	}}
	return base, &http.Transport{DialContext: dialer.DialContext}, nil
}

var errClear = errors.New("http:// would send the token off this machine in the clear")

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.Unmap().IsLoopback()
}

// secure trusts the certificates in the file authority, or with "" the system's.
func secure(authority string) (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if authority == "" {
		return transport, nil
	}
	text, err := os.ReadFile(authority)
	if err != nil {
		return nil, fmt.Errorf("server_ca: %w", err)
	}
	if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("server_ca: %s holds no certificate in PEM form", authority)
	}
	return transport, nil
}
