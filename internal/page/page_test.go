package page

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func TestThePageIsFresh(t *testing.T) {
	built, err := os.ReadFile(filepath.Join(testenv.Vite(t), "page.html"))
	if err != nil || string(built) != html {
		t.Errorf("page.html is not what web/ builds: run `npm run build`, and commit it (%v)", err)
	}
}

func TestThePolicyIsStrict(t *testing.T) {
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	policy := w.Header().Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "script-src 'sha256-", "frame-ancestors 'none'", "require-trusted-types-for"} {
		if !strings.Contains(policy, want) || strings.Contains(policy, "unsafe") {
			t.Errorf("want %s and nothing unsafe in %s", want, policy)
		}
	}
	var exported strings.Builder
	if err := Export(&exported, func(io.Writer) error { return nil }); err != nil || !strings.Contains(exported.String(), "connect-src 'none'") {
		t.Errorf("an exported page may connect (%v)", err)
	}
	if !regexp.MustCompile(`script-src 'sha256-[^ ;]+';`).MatchString(exported.String()) {
		t.Error("an exported page may run more than its one script")
	}
}

func FuzzBundle(f *testing.F) {
	f.Add([]byte("PK" + closing))
	f.Add([]byte(opening + "UEs=" + closing))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Bundle(bytes.NewReader(data))
		var page bytes.Buffer
		if err := Export(&page, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
			t.Fatal(err)
		}
		if got, err := Bundle(&page); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
