package ledger_test

import (
	"bytes"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestAnAdaptersDigestConfirmsNoGuess(t *testing.T) {
	l, digest := ledgertest.New(t), agent.Digest("the pin is 4711")
	write := func(session string, origin format.Origin) ledger.Write {
		return ledger.Write{Agent: "bot", Session: session, Origin: origin, Specs: []capsule.Spec{
			{Kind: capsule.KindCall, Key: "call:" + digest, GlobalID: digest, Tool: "run"},
			{Kind: capsule.KindPrompt, Key: "prompt:" + digest, GlobalID: "prompt:" + digest, ParentKey: "call:" + digest, Prompt: "the pin is [REDACTED]"},
		}}
	}
	first := write("a", format.FromTranscript)
	l.MustAppend(first)
	if _, err := l.Rotate(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	l.MustAppend(first, write("a", format.FromHook), write("fork", format.FromTranscript))

	rows := l.Rows("bot", "a")
	if fork := l.Chain("bot", "fork"); len(rows) != 2 || fork.Length != 1 {
		t.Fatalf("a repeat or a copy was sealed: %d and %d capsules", len(rows), fork.Length)
	}
	if bytes.Contains(rows[1].Canonical, []byte(`"parent_id":null`)) {
		t.Error("the prompt lost its parent")
	}
	for _, row := range append(rows, l.Rows("bot", "fork")...) {
		if bytes.Contains(row.Canonical, []byte(digest)) {
			t.Errorf("the digest is in %s", row.Canonical)
		}
	}
}
