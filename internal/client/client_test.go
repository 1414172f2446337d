package client

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
)

const token = "purser_abcdefgh_ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func connect(t *testing.T, address, authority string) *Client {
	t.Helper()
	c, err := New(&config.Config{Server: address, Token: token, ServerCA: authority})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// New only reads an address; nothing here is connected to.
func TestAddresses(t *testing.T) {
	for address, fault := range map[string]string{
		"https://books.example/purser/": "", "http://localhost:1": "", "http://[::1]:1": "", "unix:/run/p.sock": "", "unix:///run/p.sock": "",
		"http://books.example": "in the clear", "http://192.0.2.1": "in the clear", "http://127.0.0.1.example": "in the clear",
		"books.example:7877": "not valid", "unix:p.sock": "not valid", "https://ada:pw@books.example": "not valid",
		token: "not valid", "https://books.example/#token=" + token: "not valid", "https://books.example/" + token: "not valid",
	} {
		_, err := New(&config.Config{Server: address, Token: token})
		if text := fmt.Sprint(err); (err == nil) != (fault == "") || !strings.Contains(text, fault) || strings.Contains(text, token) {
			t.Errorf("%s: %v, want %q", address, err, fault)
		}
	}
}

func TestTLSNeedsACertificateThatIsTrusted(t *testing.T) {
	var heard atomic.Int32
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		heard.Add(1)
		fmt.Fprint(w, "{}")
	}))
	defer s.Close()
	if err := connect(t, s.URL, "").Get(t.Context(), "/v1/me", nil, nil); !errors.Is(err, api.ErrAway) || heard.Load() != 0 {
		t.Errorf("a stranger got %d requests: %v", heard.Load(), err)
	}
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := connect(t, s.URL, authority).Get(t.Context(), "/v1/me", nil, nil); err != nil {
		t.Error(err)
	}
}

func TestAnswersThatAreNotPursers(t *testing.T) {
	for name, handle := range map[string]http.HandlerFunc{
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/on" {
				t.Error("the redirect was followed")
			}
			http.Redirect(w, r, "/on", http.StatusTemporaryRedirect)
		},
		"a portal": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"too few":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"a proxy's no": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint(r.Header), http.StatusForbidden)
		},
		"half an answer": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, `{"results":`)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		s := httptest.NewServer(handle)
		c := connect(t, s.URL, "")
		c.Patience = 300 * time.Millisecond
		if _, err := c.Append(t.Context(), ledger.Write{}); !errors.Is(err, api.ErrAway) || strings.Contains(err.Error(), token) {
			t.Errorf("%s: %v", name, err)
		}
		s.Close()
	}
}

func TestABusyServerIsAskedAgainAndAProblemHidesTheToken(t *testing.T) {
	var tries atomic.Int32
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := api.Problem{Status: http.StatusTooManyRequests, Detail: r.Header.Get("Authorization"), Hint: token}
		if tries.Add(1) > 1 {
			p.Status, p.Code, p.Write, p.Spec = http.StatusUnprocessableEntity, api.CodeRefused, new(0), new(3)
		}
		text, _ := api.Marshal(p)
		w.WriteHeader(p.Status)
		_, _ = w.Write(text)
	}))
	defer s.Close()
	_, err := connect(t, s.URL, "").Append(t.Context(), ledger.Write{})
	if refused, ok := errors.AsType[*ledger.RefusedError](err); !ok || refused.Spec != 3 || strings.Contains(err.Error()+hint.Of(err), token) {
		t.Errorf("after %d tries: %v", tries.Load(), err)
	}
}
