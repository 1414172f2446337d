package server_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/server"
)

func TestTheLinksTokenCanBeRevoked(t *testing.T) {
	l := ledgertest.New(t)
	s := must(server.New(t.Context(), server.Options{Ledger: l.Ledger, Config: settings(t, l)}))
	defer s.Close()
	ada := user{&site{t: t, url: "http://localhost"}, must(s.Lend(t.Context(), "ada"))}
	for _, want := range []int{http.StatusOK, http.StatusUnauthorized} {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, ada.request("DELETE /v1/tokens/"+ada.ID, nil))
		equal(t, "the status", w.Code, want)
	}
	equal(t, "it is sealed", strings.Contains(l.Text("purser", "ledger"), ada.ID+" for ada: revoked"), true)
}
