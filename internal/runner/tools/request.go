package tools

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/vault"
)

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{vault:[^{}]*\}\}`) })

// A refusal is why a request was not sent.
type refusal struct {
	code harness.ErrorCode
	error
}

func refuse(code harness.ErrorCode, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

// A filled text has the secrets in place of their names.
type filled struct {
	text    string
	secrets vault.Secrets
}

// A request is the next one to send. Each part knows its secrets, since a redirect may
// lead where only some of them can go.
type request struct {
	method  string
	url     *url.URL
	inURL   vault.Secrets
	headers map[string]filled
	body    filled
}

// fill puts each secret, through escape, where the text names it.
func (s *Set) fill(text string, escape func(string) string) (out filled, err error) {
	out.text = placeholder().ReplaceAllStringFunc(text, func(whole string) string {
		secret, ok := s.secrets.Get(whole[len("{{vault:") : len(whole)-len("}}")])
		if !ok {
			err = refuse(harness.NotFound, "the vault has no secret for %s. %s", whole, s.aboutSecrets())
		}
		out.secrets = append(out.secrets, secret)
		return escape(secret.Value)
	})
	return out, err
}

func verbatim(text string) string { return text }

func urlEscape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func (s *Set) newRequest(in httpInput) (r *request, err error) {
	r = &request{method: cmp.Or(in.Method, http.MethodGet), headers: map[string]filled{}}
	if r.url, r.inURL, err = s.fillURL(in.URL); err != nil {
		return nil, err
	}
	for _, given := range slices.Sorted(maps.Keys(in.Headers)) {
		name := http.CanonicalHeaderKey(given)
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return notInName(r) && r != '.' }):
			return nil, refuse(harness.InvalidInput, "%q is not the name of a header", given)
		case name == "Host" || name == "Upgrade":
			return nil, refuse(harness.InvalidInput, "the header %s cannot be set", name)
		case strings.HasSuffix(name, "Range") && name != "Content-Range" && len(s.secrets) > 0:
			return nil, refuse(harness.InvalidInput, "the header %s cannot be set: a part of a reply could hold a part of a secret", name)
		case name == "Accept-Encoding": // net/http unpacks only what it asked for itself
			continue
		}
		if r.headers[name], err = s.fill(in.Headers[given], verbatim); err != nil {
			return nil, err
		} else if strings.ContainsAny(r.headers[name].text, "\r\n\x00") {
			return nil, refuse(harness.InvalidInput, "the header %s has a line break", name)
		}
	}
	if _, ok := r.headers["Content-Type"]; !ok && json.Valid([]byte(in.Body)) {
		r.headers["Content-Type"] = filled{text: "application/json"}
	}
	escape := verbatim
	if kind := strings.ToLower(r.headers["Content-Type"].text); strings.Contains(kind, "json") {
		escape = jsonEscape
	} else if strings.Contains(kind, "x-www-form-urlencoded") {
		escape = urlEscape
	}
	r.body, err = s.fill(in.Body, escape)
	return r, err
}

// fillURL settles the host before any secret is in the address.
func (s *Set) fillURL(address string) (*url.URL, vault.Secrets, error) {
	standIn := rand.Text()
	bare, err := url.Parse(placeholder().ReplaceAllLiteralString(address, standIn))
	if err != nil || bare.Scheme != "http" && bare.Scheme != "https" || bare.Host == "" {
		return nil, nil, refuse(harness.InvalidInput, "the url is not a whole http or https address")
	} else if strings.Contains(bare.Host, standIn) {
		return nil, nil, refuse(harness.InvalidInput, "a secret cannot be part of a host's name")
	}
	whole, err := s.fill(address, urlEscape)
	if err != nil {
		return nil, nil, err
	}
	u, err := url.Parse(whole.text)
	if err != nil || u.Host != bare.Host {
		return nil, nil, refuse(harness.InvalidInput, "the url is not valid with its secrets in it")
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, whole.secrets, nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// permit checks where a request goes and what it carries, then seals each secret's use.
func (s *Set) permit(r *request, access func(secret, host string) error) error {
	if !vault.Hosts(s.options.Hosts).Allow(r.url) {
		return refuse(harness.PermissionDenied, "%s is not among the agent's hosts, which are %s", origin(r.url), strings.Join(s.options.Hosts, ", "))
	}
	carried := slices.Concat(r.inURL, r.body.secrets)
	for _, header := range r.headers {
		carried = append(carried, header.secrets...)
	}
	var names []string
	for _, secret := range carried {
		if secret.MayGoTo(r.url) {
			names = append(names, secret.Name)
		} else if secret.Hosts.Allow(r.url) {
			return refuse(harness.PermissionDenied, "the secret %s may go to %s only over https", secret.Name, r.url.Host)
		} else {
			return refuse(harness.PermissionDenied, "the secret %s may not go to %s, only to %s", secret.Name, origin(r.url), strings.Join(secret.Hosts, ", "))
		}
	}
	if access == nil {
		access = func(string, string) error { return errors.New("nothing records it") }
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := access(name, s.Scrub(r.url.Host)); err != nil {
			return refuse(harness.Unavailable, "the use of the secret %s could not be sealed: %w", name, err)
		}
	}
	return nil
}

// redirect turns a request into the one that a reply asks for. It returns the names of
// the headers that it leaves behind.
func (s *Set) redirect(r *request, status int, location *url.URL) (dropped []string) {
	if status == http.StatusSeeOther && r.method != http.MethodHead || status < http.StatusSeeOther && r.method == http.MethodPost {
		r.method, r.body = http.MethodGet, filled{}
		delete(r.headers, "Content-Type")
	}
	// Signed download links are on other hosts, and need no credentials.
	for name, header := range r.headers {
		credential := len(header.secrets) == 0 && (name == "Authorization" || name == "Cookie")
		if credential && origin(location) != origin(r.url) ||
			slices.ContainsFunc(header.secrets, func(secret vault.Secret) bool { return !secret.MayGoTo(location) }) {
			dropped = append(dropped, name)
			delete(r.headers, name)
		}
	}
	// A server can copy a secret into the new address.
	r.url, r.inURL = location, nil
	for _, secret := range s.secrets {
		if address := location.String(); (vault.Secrets{secret}).Scrubber().Scrub(address) != address {
			r.inURL = append(r.inURL, secret)
		}
	}
	slices.Sort(dropped)
	return dropped
}
