// Package page holds the explorer: one HTML file with its script and style inside, which
// `npm run build` makes from web/. A server sends it as it is, and an export puts a bundle in it.
package page

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

//go:embed page.html
var html string

// policy returns the page's content security policy, which names its script and style by hash.
func policy() string {
	_, rest, _ := strings.Cut(html, `<meta http-equiv="Content-Security-Policy" content="`)
	text, _, _ := strings.Cut(rest, `"`)
	return text
}

// Handler serves the page at /. It holds no data, so it needs no token.
func Handler() http.Handler {
	// Only a header can forbid frames, in which another site could hide the button that approves.
	csp := policy() + "; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.Error(w, "there is no such page; the explorer is at /", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Security-Policy", csp)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(html))
	})
}

// The bundle stands in an element that does not run. In base64 none of its text can end that.
const opening, closing = "\n" + `<script type="application/zip" id="bundle">`, "</script>"

// Export writes the page around the zip archive that bundle writes. That page may connect to nothing.
func Export(w io.Writer, bundle func(io.Writer) error) error {
	end := strings.LastIndex(html, "\n</body>")
	start := strings.Replace(html[:end], "connect-src 'self'", "connect-src 'none'", 1)
	start = strings.Replace(start, " blob:; style-src", "; style-src", 1) // it has no call, and so no audio worklet
	if _, err := io.WriteString(w, start+opening); err != nil {
		return err
	}
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	if err := errors.Join(bundle(encoder), encoder.Close()); err != nil {
		return err
	}
	_, err := io.WriteString(w, closing+html[end:])
	return err
}

// maxPage is more than a browser can hold in one string.
const maxPage = 600 << 20

// Bundle returns the zip archive in an exported page.
func Bundle(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxPage+1))
	if err != nil {
		return nil, err
	}
	_, rest, found := bytes.Cut(text, []byte(opening))
	encoded, _, closed := bytes.Cut(rest, []byte(closing))
	switch {
	case len(text) > maxPage:
		return nil, errors.New("the page has more than 600 MiB")
	case !found:
		return nil, errors.New("it is a page with no bundle in it")
	case !closed:
		return nil, errors.New("the page is cut short")
	case bytes.Contains(rest, []byte(opening)):
		return nil, errors.New("the page holds more than one bundle")
	}
	archive, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, fmt.Errorf("the bundle in the page is damaged: %w", err)
	}
	return archive, nil
}
