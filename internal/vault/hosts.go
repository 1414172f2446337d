package vault

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Hosts is a list of patterns: a name or an address, or *.NAME for a name and all under
// it. Each may end in :PORT, and without one stands for the scheme's usual port.
type Hosts []string

type pattern struct {
	name, port string
	wild       bool
}

func parseHost(text string) (p pattern, ok bool) {
	p.name, p.wild = strings.CutPrefix(strings.ToLower(text), "*.")
	if name, port, err := net.SplitHostPort(p.name); err == nil {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || port[0] == '0' {
			return p, false
		}
		p.name, p.port = name, port
	} else if inner, ok := strings.CutPrefix(p.name, "["); ok && strings.HasSuffix(inner, "]") {
		p.name = inner[:len(inner)-1]
	}
	if addr, err := netip.ParseAddr(p.name); err == nil {
		p.name = addr.String()
		return p, !p.wild && addr.Zone() == ""
	}
	p.name = strings.TrimSuffix(p.name, ".")
	labels := strings.Split(p.name, ".")
	// A name that ends in a number is an address to some resolvers.
	last := labels[len(labels)-1]
	return p, last != "" && (last[0] < '0' || last[0] > '9' || !p.wild && strings.Trim(last, "0123456789abcdefx") != "") &&
		!slices.ContainsFunc(labels, func(label string) bool {
			return label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
		})
}

// Check reports the first entry that is not a pattern.
func (h Hosts) Check() error {
	for _, text := range h {
		if _, ok := parseHost(text); !ok {
			return fmt.Errorf("%q is not a host such as api.example.com, *.example.com or localhost:8080", text)
		}
	}
	return nil
}

// CheckForSecret is Check for the hosts of a secret, which may not be all of a top-level domain.
func (h Hosts) CheckForSecret() error {
	for _, text := range h {
		if p, ok := parseHost(text); ok && p.wild && !strings.Contains(p.name, ".") {
			return fmt.Errorf("%q would let the secret go to every name under .%s; name a domain, as in *.example.%[2]s", text, p.name)
		}
	}
	return h.Check()
}

// Allow reports whether an http or https address is on one of the hosts.
func (h Hosts) Allow(u *url.URL) bool { return h.allow(u, false) }

// MayGoTo reports whether the secret may be sent to an address. Without TLS, that takes
// a host that names the port.
func (s Secret) MayGoTo(u *url.URL) bool { return s.Hosts.allow(u, u.Scheme != "https") }

func (h Hosts) allow(u *url.URL, needPort bool) bool {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	// Lowering would turn some letters outside ASCII into ones inside it.
	if usual == "" || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }) {
		return false
	}
	to, ok := parseHost(u.Host)
	return ok && !to.wild && slices.ContainsFunc(h, func(text string) bool {
		p, ok := parseHost(text)
		return ok && (p.port != "" || !needPort) && cmp.Or(p.port, usual) == cmp.Or(to.port, usual) &&
			(to.name == p.name || p.wild && strings.HasSuffix(to.name, "."+p.name))
	})
}

// Overlap reports whether some address could be on both lists.
func (h Hosts) Overlap(other Hosts) bool {
	covers := func(wide, narrow Hosts) bool {
		return slices.ContainsFunc(narrow, func(text string) bool {
			host := strings.TrimPrefix(text, "*.")
			return wide.Allow(&url.URL{Scheme: "https", Host: host}) || wide.Allow(&url.URL{Scheme: "http", Host: host})
		})
	}
	return covers(h, other) || covers(other, h)
}
