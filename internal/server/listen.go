package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/purser-project/purser/internal/hint"
)

// DefaultAddress is where a server listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7877"

// Exposure says what protects a server that listens beyond loopback.
type Exposure struct {
	// TLS, if set, is used on every TCP address.
	TLS *tls.Config
	// Proxy says that something in front provides TLS.
	Proxy bool
}

// Check reports why a server may not listen on an address.
func (e Exposure) Check(address *net.TCPAddr) error {
	if address.IP.IsLoopback() || e.TLS != nil || e.Proxy {
		return nil
	}
	return hint.Wrap(fmt.Errorf("%s can be reached from other machines, and tokens would cross the network in the clear", address),
		"pass --tls-cert and --tls-key, or --behind-proxy if a proxy in front provides TLS")
}

// A Listener is an open address.
type Listener struct {
	net.Listener
	// URL is http://HOST:PORT, https://HOST:PORT or unix:PATH.
	URL string
	// Private says that only this machine can connect.
	Private bool
}

// Listen opens HOST:PORT, a PORT on loopback, or unix:PATH.
func Listen(address string, e Exposure) (*Listener, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok || strings.HasPrefix(address, "/") {
		return listenUnix(strings.TrimPrefix(path, "//"))
	}
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, hint.Wrap(fmt.Errorf("cannot listen on %q", address), "give HOST:PORT, a port alone, or unix:PATH")
	}
	private := resolved.IP.IsLoopback()
	if err := e.Check(resolved); err != nil {
		return nil, err
	}
	l, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, hint.Wrap(fmt.Errorf("%s is in use", address), "name another with --listen, or --listen 0 for any free port")
	} else if err != nil {
		return nil, err
	} else if e.TLS != nil {
		return &Listener{tls.NewListener(l, e.TLS), "https://" + l.Addr().String(), private}, nil
	}
	return &Listener{l, "http://" + l.Addr().String(), private}, nil
}

func listenUnix(path string) (*Listener, error) {
	if path == "" || len(path) > 103 {
		return nil, fmt.Errorf("a socket's path has 1 to 103 bytes, and %q has %d", path, len(path))
	}
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists, and is no socket", path)
		}
		conn, err := net.Dial("unix", path)
		if err == nil {
			_ = conn.Close()
			return nil, fmt.Errorf("another server listens on %s", path)
		} else if errors.Is(err, syscall.ECONNREFUSED) { // one that was killed left it
			_ = os.Remove(path)
		}
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	// As on loopback, any user may connect and the token decides. The folder can narrow that.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &Listener{l, "unix:" + path, true}, nil
}

// LoadTLS reads a certificate and its key, and returns the names that it is for.
func LoadTLS(certFile, keyFile string) (*tls.Config, []string, error) {
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, nil, fmt.Errorf("the certificate cannot be used: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}, cert.Leaf.DNSNames, nil
}
