package vault

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestConcurrentEditsAllLast(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			name := fmt.Sprintf("N%02d", i)
			if _, err := Set(t.Context(), home, Secret{Name: name, Value: "value of " + name, Hosts: Hosts{"example.com"}}); err != nil {
				t.Error(err)
			} else if i%2 == 1 {
				if found, err := Remove(t.Context(), home, name); !found || err != nil {
					t.Error(name, found, err)
				}
			}
		})
	}
	wg.Wait()
	secrets, err := Load(home)
	if err != nil || len(secrets) != 8 {
		t.Fatal(len(secrets), err)
	}
	for i, secret := range secrets {
		if want := fmt.Sprintf("value of N%02d", 2*i); secret.Value != want {
			t.Errorf("got %q, want %q", secret.Value, want)
		}
	}
	for _, name := range []string{"", fileName, keyName} {
		if info, err := os.Stat(filepath.Join(home, name)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%q is open to others (%v)", name, err)
		}
	}
}

func TestDamageIsReportedAndKept(t *testing.T) {
	home, secret := t.TempDir(), Secret{Name: "A", Value: "long enough", Hosts: Hosts{"example.com"}}
	if _, err := Set(t.Context(), home, secret); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(home, fileName)
	sealed, _ := os.ReadFile(path)
	sealed[len(sealed)-20] ^= 1
	if err := os.WriteFile(path, sealed, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Set(t.Context(), home, secret); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	} else if now, _ := os.ReadFile(path); string(now) != string(sealed) {
		t.Error("the file was replaced")
	}
}

func TestHosts(t *testing.T) {
	hosts := Hosts{"API.kite.example", "*.wild.example", "localhost:8080", "[::1]:81", "192.0.2.1"}
	if err := hosts.Check(); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"https://api.kite.example/x": true, "http://Api.Kite.Example.:80": true, "https://wild.example": true, "https://a.b.wild.example": true,
		"http://localhost:8080": true, "http://[0::1]:81": true, "https://192.0.2.1:443": true,
		"https://kite.example": false, "https://x.api.kite.example": false, "https://api.kite.example.other.example": false,
		"https://notwild.example": false, "https://api.kite.example@other.example": false, "https://api.kite.example:8443": false,
		"http://localhost": false, "ftp://api.kite.example": false, "https://api.\u212Aite.example": false, "https://*.wild.example": false,
		"https://.wild.example": false, "http://[::1%25lo]:81": false, "https:///x": false,
	} {
		if u, err := url.Parse(address); err != nil || hosts.Allow(u) != want {
			t.Errorf("%s: want %v (%v)", address, want, err)
		}
	}
	for _, bad := range []string{"", "*", "*.", "a.*.com", "https://a.com", "a.com/x", "a.com:", "a.com:0", "a.com:99999", "a..com", "a b", "*.0.1", "127.1", "0x7f000001", "*.192.0.2.1", "ü.com"} {
		if (Hosts{bad}).Check() == nil {
			t.Errorf("%q passed", bad)
		}
	}
	secret := Secret{Hosts: hosts}
	if secret.MayGoTo(&url.URL{Scheme: "http", Host: "wild.example"}) || !secret.MayGoTo(&url.URL{Scheme: "http", Host: "localhost:8080"}) {
		t.Error("plain http is for a host with a port, and no other")
	}
	if !hosts.Overlap(Hosts{"*.kite.example"}) || !hosts.Overlap(Hosts{"a.wild.example"}) || hosts.Overlap(Hosts{"kite.example"}) {
		t.Error("wrong overlap")
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("*.example.com:8080", "https://a.example.com:8080/")
	f.Add("[::1]", "http://[::1]/")
	f.Fuzz(func(t *testing.T, pattern, address string) {
		u, err := url.Parse(address)
		if err != nil {
			return
		}
		if (Hosts{pattern}).Allow(u) && (Hosts{pattern}).Check() != nil {
			t.Error("a bad pattern allowed an address")
		}
		if name := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."); (Hosts{"*.example.com"}).Allow(u) && !strings.HasSuffix("."+name, ".example.com") {
			t.Errorf("%q was allowed", name)
		}
	})
}

const awkward = `p@ss "w/ord" <&>+é😀~?` + "\\end"

func TestScrubEncodings(t *testing.T) {
	scrubber := Secrets{{Value: awkward}}.Scrubber()
	unquote := func(s string) string { return s[1 : len(s)-1] }
	asJSON := func(s string) string { text, _ := json.Marshal(s); return unquote(string(text)) }
	forms := map[string]func(string) string{
		"plain": func(s string) string { return s }, "query": url.QueryEscape, "path": url.PathEscape, "html": html.EscapeString,
		"json": asJSON, "php": func(s string) string { return strings.ReplaceAll(asJSON(s), "/", `\/`) },
		"python": strings.NewReplacer(`\`, `\\`, `"`, `\"`, "é", `\u00e9`, "😀", `\ud83d\ude00`).Replace,
		"go":     func(s string) string { return unquote(strconv.Quote(s)) },
	}
	for inner, first := range forms {
		for outer, second := range forms {
			for _, text := range []string{awkward, hex.EncodeToString([]byte(awkward)), base64.RawStdEncoding.EncodeToString([]byte(awkward))} {
				if got := scrubber.Scrub("%41 &lt; \\n(" + second(first(text)) + ") 5%"); got != "%41 &lt; \\n("+Marker+") 5%" {
					t.Errorf("%s in %s: %s", inner, outer, got)
				}
			}
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			text := encoding.EncodeToString([]byte(user + awkward + "!"))
			if got := scrubber.Scrub(text[:20] + "\r\n  " + text[20:]); !strings.Contains(got, Marker) || len(got) > len(Marker)+12 {
				t.Errorf("base64 after %q: %s", user, got)
			}
		}
	}
}

func TestScrubOverlappingSecrets(t *testing.T) {
	scrubber := Secrets{{Value: "abcdefgh"}, {Value: "efghijklmn"}, {Value: "abcdefgh-longer"}}.Scrubber()
	if got := scrubber.Scrub("1 abcdefghijklmn 2 abcdefgh-longer 3 abcdefg"); got != "1 "+Marker+" 2 "+Marker+" 3 abcdefg" {
		t.Error(got)
	}
}

func FuzzScrub(f *testing.F) {
	f.Add(`\u12`, "%4")
	f.Add("&amp;\n &#x", `\ud83d\u`)
	scrubber := Secrets{{Value: awkward}}.Scrubber()
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, form := range []string{awkward, url.PathEscape(awkward)} {
			if got := scrubber.Scrub(before + " " + form + after); strings.Contains(got, form) || !strings.Contains(got, Marker) {
				t.Errorf("got %q", got)
			}
		}
		if len(before) < 20 && scrubber.Scrub(before) != before {
			t.Error("a text with no secret changed")
		}
	})
}
