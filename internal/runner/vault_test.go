package runner

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/vault"
)

func TestVaultSecretReachesOnlyItsHost(t *testing.T) {
	const value = "plum orchard kettle" // redaction would not know it
	var arrived atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Store(r.Header.Get("X-Word") == value)
		fmt.Fprint(w, "you said ", r.Header.Get("X-Word"))
	}))
	t.Cleanup(site.Close)
	hosts := []string{site.Listener.Addr().String()}
	b := start(t, func(p play) error {
		equal(t, p.prompt(), "send "+vault.Marker)
		return p.relay(use("a", "http_request", `{"url": "`+site.URL+`", "headers": {"X-Word": "{{vault:WORD}}"}}`))
	}, func(a *Agent) { a.Hosts = hosts })
	must(vault.Set(t.Context(), b.l.Home, vault.Secret{Name: "WORD", Value: value, Hosts: hosts}))

	equal(t, b.turn("send "+value), ">send "+vault.Marker+" tool_use "+string(harness.VaultAccess)+" result() < [end_turn]")
	equal(t, arrived.Load(), true)
	var kept strings.Builder
	for _, e := range b.events() {
		kept.Write(e.Payload)
	}
	equal(t, strings.Contains(kept.String(), "you said "+vault.Marker), true)
	if !postgres.Is(b.l.Location) {
		for _, path := range must(filepath.Glob(b.l.Location + "*")) {
			text, _ := os.ReadFile(path) // SQLite's own files come and go
			kept.Write(text)
		}
	}
	equal(t, strings.Contains(kept.String(), value), false)
}
