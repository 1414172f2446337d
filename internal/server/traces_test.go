package server_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

const traceID = "5b8efff798038103d269b633813fc60c"

// span takes its attributes' names and values in turn.
func span(id int, attributes ...string) string {
	var members []string
	for i := 0; i < len(attributes); i += 2 {
		members = append(members, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, attributes[i], attributes[i+1]))
	}
	return fmt.Sprintf(`{"traceId":%q,"spanId":"%016x","startTimeUnixNano":"%d","attributes":[%s]}`, traceID, id, 1_700_000_000_000_000_000+id*1e9, strings.Join(members, ","))
}

func spans(all ...string) string {
	return `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"bot"}}]},"scopeSpans":[{"spans":[` + strings.Join(all, ",") + `]}]}]}`
}

func TestASpanIsSealedOnceWhateverItComesWith(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		ada := s.as("ada", api.Agent)
		chat := span(1, "gen_ai.operation.name", "chat", "gen_ai.conversation.id", "c", "gen_ai.usage.input_tokens", "7")
		secret := "ghp_" + strings.Repeat("a1B2c3", 6)
		tool := span(2, "gen_ai.tool.name", "t", "gen_ai.tool.call.result", "it is "+secret)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { equal(t, "status", ada.do("POST /v1/traces", spans(tool, chat, tool, span(3))).status, 200) })
		}
		all.Wait()
		equal(t, "answer", string(ada.do("POST /v1/traces", spans(tool)).text), "{}")
		equal(t, "kinds", s.Kinds("bot", "c"), "note reply call")
		chain := s.Chain("bot", "c")
		equal(t, "totals", fmt.Sprint(chain.ToolCalls, chain.NoResult, chain.Tokens.Input), "1 0 7")
		equal(t, "sessions", len(ok[struct{ Sessions []any }](ada, "GET /v1/sessions", nil).Sessions), 1)
		equal(t, "the secret is sealed", strings.Contains(s.Text("bot", "c"), secret), false)

		// Another person's session, and a span with no id, cost only their own spans.
		got := s.as("bo", api.Agent).do("POST /v1/traces", spans(chat, span(0, "gen_ai.tool.name", "t"), span(4, "gen_ai.tool.name", "t", "session.id", "own")))
		equal(t, "rejected", got.status == 200 && bytes.Contains(got.text, []byte(`"rejectedSpans":"2"`)), true)
		equal(t, "kinds", s.Kinds("bot", "own"), "note call")
	})
}

func TestCompressedExports(t *testing.T) {
	s := start(t)
	ada := s.as("ada", api.Agent)
	pack := func(coding, text string) string {
		var out bytes.Buffer
		var w io.WriteCloser = must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
		if coding == "deflate" {
			w = zlib.NewWriter(&out)
		}
		must(io.WriteString(w, text))
		must(0, w.Close())
		return out.String()
	}
	good := spans(span(1, "gen_ai.tool.name", "t"))
	full, small := pack("gzip", good+strings.Repeat(" ", api.MaxBody-len(good))), pack("gzip", good)
	for _, c := range []struct {
		mediaType, coding, body string
		status                  int
	}{
		{"application/json; charset=utf-8", "gzip", small, 200},
		{"application/json", "deflate", pack("deflate", good), 200},
		{"application/json", "gzip", full, 200},
		{"application/json", "gzip", full + pack("gzip", " "), 413},
		{"application/x-protobuf", "", "", 200},
		{"application/x-protobuf", "", good, 400},
		{"application/json", "gzip", good, 400},
		{"application/json", "gzip", small[:len(small)-4], 400},
		{"application/json", "br", good, 415},
		{"application/grpc", "", good, 415},
	} {
		r := ada.request("POST /v1/traces", c.body)
		r.Header.Set("Content-Type", c.mediaType)
		r.Header.Set("Content-Encoding", c.coding)
		got := must(send(r))
		equal(t, fmt.Sprintf("%s %s %.200s", c.mediaType, c.coding, got.text), got.status, c.status)
	}
	equal(t, "kinds", s.Kinds("bot", traceID), "note call")
}
