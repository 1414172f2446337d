package server_test

import (
	"context"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/testenv"
)

func TestAVerdictComesWhileTheDatabaseStalls(t *testing.T) {
	l := ledgertest.Open(t, t.TempDir(), testenv.Postgres(t).NewDatabase(t))
	s := must(server.New(t.Context(), server.Options{Ledger: l.Ledger, Config: settings(t, l)}))
	ada := user{NewToken: must(s.Lend(t.Context(), "ada"))} // which needs no look-up
	listener := must(server.Listen("0", server.Exposure{}))
	ada.site = &site{Ledger: l, t: t, url: listener.URL}
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), listener) }()
	t.Cleanup(func() { <-done })

	store := must(postgres.Open(t.Context(), l.Location))
	defer store.Close()
	must(0, store.Update(t.Context(), func(tx db.Tx) error {
		must(0, tx.Query("LOCK TABLE registers", func(int, db.Row) error { return nil }))
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		got, err := send(ada.request("POST /v1/decisions", shell("s", "ls")).WithContext(ctx))
		if err != nil || got.status != 200 {
			t.Errorf("%v: %d %s", err, got.status, got.text)
		}
		return nil
	}))
	equal(t, "afterwards", ok[api.Decision](ada, "POST /v1/decisions", shell("s", "ls")).Run, true)
}
