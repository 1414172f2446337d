package export

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/ledger/format"
)

// names gives each session a path of its own, also where case does not count.
type names map[string]bool

// of joins a session's agent and id with sep. A name that is not plain on every
// system, or that is taken, ends in a digest.
func (taken names) of(c format.Chain, sep string) string {
	agent, session := plainName(c.Agent), plainName(c.Session)
	name := agent + sep + session
	for n := 0; n == 0 && (agent != c.Agent || session != c.Session) || taken[strings.ToLower(name)]; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", c.Agent, c.Session, n))
		name = fmt.Sprintf("%s%s%s-%x", agent, sep, session, sum[:6])
	}
	taken[strings.ToLower(name)] = true
	return name
}

func plainName(name string) string {
	const longest = 100
	plain := []byte(name[:min(len(name), longest)])
	for i, c := range plain {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if inner := 0 < i && i < len(plain)-1; !letter && (!inner || c != '.' && c != '-') {
			plain[i] = '_'
		}
	}
	stem, _, _ := strings.Cut(strings.ToLower(string(plain)), ".")
	if slices.Contains([]string{"", "con", "prn", "aux", "nul", "com", "lpt"}, strings.TrimRight(stem, "0123456789")) && !isNumber(stem) {
		return "_" + string(plain) // Windows takes these for devices
	}
	return string(plain)
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
