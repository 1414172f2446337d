package tools

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/vault"
)

const secretValue = `Zq7xK "a/b&c" Wm4pY`

func keep(t *testing.T, o Options, name string, hosts ...string) {
	t.Helper()
	if _, err := vault.Set(t.Context(), o.Home, vault.Secret{Name: name, Value: secretValue, Hosts: hosts}); err != nil {
		t.Fatal(err)
	}
}

// A site remembers its requests, and echoes them in every way that it knows.
type site struct {
	*httptest.Server
	host string
	mu   sync.Mutex
	seen []string
}

func newSite(t *testing.T, start func(http.Handler) *httptest.Server) *site {
	s := &site{}
	s.Server = start(s)
	s.host = s.Listener.Addr().String()
	t.Cleanup(s.Close)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, password, _ := r.BasicAuth()
	key, query := r.Header.Get("X-Key"), r.URL.Query()
	s.mu.Lock()
	s.seen = append(s.seen, fmt.Sprintf("%s key=%s query=%s password=%s body=%s", r.Method, key, query.Get("k"), password, body))
	s.mu.Unlock()
	switch r.URL.Path {
	case "/redirect":
		status, _ := strconv.Atoi(query.Get("status"))
		http.Redirect(w, r, strings.ReplaceAll(query.Get("to"), "ECHO", url.QueryEscape(key)), status)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/broken":
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", key)
		conn.Close()
	case "/short":
		w.Header().Set("Content-Length", "999")
		fmt.Fprint(w, "start "+key[:9])
	case "/endless":
		for _, err := fmt.Fprint(w, "."); err == nil; {
			_, err = fmt.Fprint(w, strings.Repeat(".", 4096))
		}
	case "/slow":
		<-r.Context().Done()
	case "/packed":
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		fmt.Fprint(packer, "packed "+key)
		packer.Close()
	default:
		w.Header().Set("X-Echo", key)
		w.Header().Set("Set-Cookie", "session=opened")
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode([]any{r.Header, r.URL.String(), string(body), base64.StdEncoding.EncodeToString([]byte(key))})
	}
}

// got checks the requests since it was last called.
func (s *site) got(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got, want := strings.Join(s.seen, "\n"), strings.ReplaceAll(strings.Join(want, "\n"), "SECRET", secretValue); got != want {
		t.Errorf("the server got\n%s\nwant\n%s", got, want)
	}
	s.seen = nil
}

// sites returns a site that the secret KEY is for, one that is only listed, and one that is not.
func sites(t *testing.T) (s *Set, trusted, listed, unlisted *site) {
	trusted, listed, unlisted = newSite(t, httptest.NewServer), newSite(t, httptest.NewServer), newSite(t, httptest.NewServer)
	o := scratch(t)
	o.Hosts = []string{trusted.host, listed.host}
	keep(t, o, "KEY", trusted.host, unlisted.host)
	return open(t, o), trusted, listed, unlisted
}

// ask sends a request with the secret in a header, and checks the result and what was sealed.
func ask(t *testing.T, s *Set, input object, code harness.ErrorCode, part string, accesses ...*site) {
	t.Helper()
	if input["headers"] == nil {
		input["headers"] = object{"x-key": "{{vault:KEY}}"}
	}
	got, want := "", ""
	text := expectCall(t, s, "http_request", input, func(secret, host string) error { got += secret + " " + host + ";"; return nil }, code, part)
	for _, to := range accesses {
		want += "KEY " + to.host + ";"
	}
	if got != want {
		t.Errorf("%v: sealed %q, want %q", input, got, want)
	}
	for _, piece := range []string{"Zq7xK", "Wm4pY", "WnE3eEs", "session=opened"} {
		if strings.Contains(text, piece) {
			t.Errorf("%s is in the result:\n%s", piece, text)
		}
	}
}

func TestSecretIsFilledAndScrubbed(t *testing.T) {
	s, trusted, _, _ := sites(t)
	if about := s.Get("http_request").Description; !strings.Contains(about, "{{vault:KEY}} for "+trusted.host) {
		t.Error(about)
	}
	ask(t, s, object{"url": "http://me:{{vault:KEY}}@" + trusted.host + "/{{vault:KEY}}?k={{vault:KEY}}", "method": "POST", "body": `{"k":"{{vault:KEY}}"}`},
		"", "x-echo: [REDACTED:vault]\n", trusted)
	ask(t, s, object{"url": trusted.URL, "method": "PUT", "body": "k={{vault:KEY}}", "headers": object{"content-type": "application/x-www-form-urlencoded"}}, "", "HTTP 200 OK", trusted)
	trusted.got(t, `POST key=SECRET query=SECRET password=SECRET body={"k":"Zq7xK \"a/b\u0026c\" Wm4pY"}`, "PUT key= query= password= body=k=Zq7xK%20%22a%2Fb%26c%22%20Wm4pY")

	ask(t, s, object{"url": trusted.URL + "/missing"}, harness.Failed, "HTTP 404", trusted)
	ask(t, s, object{"url": trusted.URL + "/packed", "headers": object{"X-Key": "{{vault:KEY}}", "Accept-Encoding": "gzip"}}, "", "packed [REDACTED:vault]", trusted)
	ask(t, s, object{"url": trusted.URL + "/broken"}, harness.Failed, "[REDACTED:vault]", trusted)
	ask(t, s, object{"url": trusted.URL + "/short"}, harness.Failed, "broke off", trusted)
	ask(t, s, object{"url": trusted.URL + "/endless"}, "", "longer than the 128 KiB", trusted)
	ask(t, s, object{"url": trusted.URL + "/slow?k={{vault:KEY}}", "timeout_seconds": 1}, harness.TimeExceeded, "may have arrived", trusted)
}

func TestRefusedRequests(t *testing.T) {
	s, trusted, listed, unlisted := sites(t)
	ask(t, s, object{"url": unlisted.URL}, harness.PermissionDenied, "not among the agent's hosts")
	ask(t, s, object{"url": "http://" + trusted.host + "@" + unlisted.host}, harness.PermissionDenied, "not among")
	ask(t, s, object{"url": listed.URL}, harness.PermissionDenied, "KEY may not go to")
	ask(t, s, object{"url": listed.URL + "?k={{vault:KEY}}", "headers": object{}}, harness.PermissionDenied, "KEY may not go to")
	ask(t, s, object{"url": listed.URL, "body": "{{vault:KEY}}", "headers": object{}}, harness.PermissionDenied, "KEY may not go to")
	ask(t, s, object{"url": trusted.URL + "/{{vault:TYPO}}"}, harness.NotFound, "{{vault:KEY}}")
	ask(t, s, object{"url": "http://{{vault:KEY}}.invalid"}, harness.InvalidInput, "host's name")
	ask(t, s, object{"url": "file:///a.txt"}, harness.InvalidInput, "http or https")
	for name, value := range map[string]string{"host": unlisted.host, "Range": "bytes=0-3", "X-A": "b\r\nX-C: d", "a b": ""} {
		ask(t, s, object{"url": trusted.URL, "headers": object{name: value}}, harness.InvalidInput, "not sent")
	}
	for _, access := range []func(string, string) error{nil, func(string, string) error { return errors.New("the lease is lost") }} {
		expectCall(t, s, "http_request", object{"url": trusted.URL + "?k={{vault:KEY}}"}, access, harness.Unavailable, "could not be sealed")
	}
	trusted.got(t)
	listed.got(t)
	unlisted.got(t)
}

func TestRedirects(t *testing.T) {
	s, trusted, listed, unlisted := sites(t)
	via := func(status int, to string) string {
		return fmt.Sprintf("%s/redirect?status=%d&to=%s", trusted.URL, status, url.QueryEscape(to))
	}
	ask(t, s, object{"url": via(307, "/"), "method": "POST", "body": "b"}, "", "HTTP 200", trusted, trusted)
	trusted.got(t, "POST key=SECRET query= password= body=b", "POST key=SECRET query= password= body=b")

	ask(t, s, object{"url": via(302, unlisted.URL)}, harness.PermissionDenied, "redirect was not followed", trusted)
	ask(t, s, object{"url": via(307, listed.URL), "method": "POST", "body": "{{vault:KEY}}"}, harness.PermissionDenied, "may not go to", trusted)
	ask(t, s, object{"url": via(302, listed.URL+"?k=ECHO")}, harness.PermissionDenied, "may not go to", trusted)
	ask(t, s, object{"url": via(302, listed.URL+"#ECHO")}, harness.PermissionDenied, "may not go to", trusted)
	listed.got(t)
	unlisted.got(t)

	ask(t, s, object{"url": via(303, listed.URL), "method": "POST", "body": "{{vault:KEY}}"}, "", "without X-Key]", trusted)
	ask(t, s, object{"url": strings.Replace(via(302, listed.URL), "//", "//me:{{vault:KEY}}@", 1) + "&k={{vault:KEY}}"}, "", "HTTP 200", trusted)
	listed.got(t, "GET key= query= password= body=", "GET key= query= password= body=")
	ask(t, s, object{"url": listed.URL + "/loop", "headers": object{}}, harness.Failed, "more than 10")
}

func TestTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes its certificates from a variable")
	}
	secure, o := newSite(t, httptest.NewTLSServer), scratch(t)
	put(t, o.Workspace+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	t.Setenv("SSL_CERT_FILE", o.Workspace+"/ca.pem")
	otherName := strings.Replace(secure.host, "127.0.0.1", "localhost", 1)
	o.Hosts = []string{secure.host, otherName}
	keep(t, o, "KEY", o.Hosts...)
	s := open(t, o)
	ask(t, s, object{"url": "https://" + otherName}, harness.Failed, "certificate", &site{host: otherName})
	ask(t, s, object{"url": secure.URL}, "", "HTTP 200", secure)
	secure.got(t, "GET key=SECRET query= password= body=")
}

func TestNamesDoNotLeadToLocalAddresses(t *testing.T) {
	for pair, want := range map[string]bool{
		"a.example 192.0.2.1:80": true, "a.example 10.0.0.1:80": true, "localhost [::1]:80": true, "127.0.0.1 127.0.0.1:80": true,
		"a.example 127.0.0.1:80": false, "a.example [::ffff:127.0.0.1]:80": false, "a.example 0.0.0.0:80": false,
		"a.example 169.254.1.1:80": false, "notlocalhost 127.0.0.1:80": false,
	} {
		if host, address, _ := strings.Cut(pair, " "); (checkAddress(host, address) == nil) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}
