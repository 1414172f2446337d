package witness

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/ledger/format"
)

// The real litewitness is in test/witness_test.go. These are answers that it never gives.

func head(origin string) Head {
	return Head{Note: format.Checkpoint{Origin: origin, Size: 1}.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))), Size: 1}
}

func signatureOf(h Head) string {
	_, line, _ := strings.Cut(h.Note, "\n\n")
	return line
}

func TestABadAnswerKeepsTheLastGoodOne(t *testing.T) {
	h, folder, good := head("purser/x"), Folder(t.TempDir()), signatureOf(head("witness"))
	answers := make(chan func(http.ResponseWriter), maxTries)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/w/add-checkpoint" {
			t.Errorf("asked at %s", r.URL)
			return
		}
		(<-answers)(w)
	}))
	defer server.Close()
	w, err := Parse(server.URL + "/w/add-checkpoint/")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status       int
		answer, want string
	}{
		{200, good, "<nil>"},
		{200, "", "no cosignature"},
		{200, "<html>welcome</html>\n", "no cosignature"},
		{200, "more text\n\n" + good, "no cosignature"},
		{200, signatureOf(h), "no cosignature"},
		{200, strings.Repeat(good, 1000), "more than 16 KiB"},
		{307, "", "HTTP 307"},
		{500, "\x1b[2J", `"\x1b[2J"`},
		{409, "7\n", "refuses the log: it has cosigned 7 leaves"},
		{409, "1\n", "refuses the log: it has cosigned another history"},
	} {
		answers <- func(w http.ResponseWriter) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.answer)
		}
		_, err := folder.Cosign(t.Context(), w, h)
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, ErrRefused) != (c.status == http.StatusConflict) {
			t.Errorf("%d %.40q: got %v, want %s", c.status, c.answer, err, c.want)
		}
		if kept, err := folder.All(); err != nil || len(kept) != 1 || kept[0].Note != h.Note+good {
			t.Fatalf("%d %.40q: kept %q, %v", c.status, c.answer, kept, err)
		}
	}
}

func FuzzSignatures(f *testing.F) {
	h := head("purser/x")
	f.Add(signatureOf(head("witness")))
	f.Fuzz(func(t *testing.T, answer string) {
		lines, _ := signatures(h.Note, answer)
		for line := range strings.Lines(lines) {
			if !strings.HasPrefix(line, "— ") || !strings.HasSuffix(line, "\n") || strings.Contains(line, "\x1b") {
				t.Errorf("accepted %q", line)
			}
		}
	})
}
