package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

func TestAClientDoesNotExportASessionThatMayHaveLostItsTail(t *testing.T) {
	s := start(t)
	for n, session := range []string{"s", "s", "s", "later"} {
		specs := []capsule.Spec{{Key: fmt.Sprint(n), Summary: "mid-turn"}}
		s.MustAppend(ledger.Write{Agent: "bot", Session: session, Origin: format.FromSDK, Minted: true, Specs: specs})
	}
	remote := must(client.New(&config.Config{Server: s.url, Token: s.as("ada", api.Viewer).Secret}))
	exported := func() error {
		r := remote.Reader(t.Context())
		e := must(export.New(t.Context(), r, export.Options{Format: export.CSV, Sessions: []format.Chain{must(r.Find("bot/s"))}}))
		return e.Stream(t.Context(), io.Discard)
	}
	equal(t, "whole", exported(), nil)
	s.Tamper("DELETE FROM capsules WHERE chain = $1 AND sequence = 2", s.Chain("bot", "s").ID)
	if err := exported(); err == nil || !strings.Contains(err.Error(), "may be the last of bot/s") {
		t.Errorf("cut: %v", err)
	}
	for _, route := range []string{"GET /v1/capsules?agent=bot&session=s&check_end=true", "GET /v1/export?name=s&format=csv"} {
		s.as("bo", api.Viewer).refused(route, nil, 500, `"code":"damaged"`)
	}
}

func TestAFormatThatCannotHoldASessionIsTheRequestsFault(t *testing.T) {
	ada := start(t).as("ada", api.Admin)
	ok[api.Sealed](ada, "POST /v1/specs", note("s", "1", "hello"))
	ada.refused("GET /v1/export?name=s&format=aac", nil, 422, "no action capsule")
	plan := ok[json.RawMessage](ada, "POST /v1/erasures/plan", `{"session":"s"}`)
	ok[any](ada, "POST /v1/erasures", `{"reason":"asked","plan":`+string(plan)+`}`)
	ada.refused("GET /v1/export?name=s&format=cps", nil, 422, "cannot express an erasure")
}
