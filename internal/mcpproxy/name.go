package mcpproxy

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

func outsideName(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' }

// toolName returns mcp__SERVER__TOOL. Each run of punctuation in a tool's name becomes
// an underscore, as agents make it, so that one rule serves for the hook and the proxy.
func toolName(server, tool string) string {
	name, inRun := []rune("mcp__"+server+"__"), false
	for _, r := range tool {
		other := outsideName(r) && r != '_'
		if !other {
			name = append(name, r)
		} else if !inRun {
			name = append(name, '_')
		}
		inRun = other
	}
	return string(name)
}

// CleanName returns text as a server's name can have it: letters, digits, hyphens and
// single underscores between them.
func CleanName(text string) string { return strings.Join(strings.FieldsFunc(text, outsideName), "_") }

// NameOfCommand guesses a server's name from its program or package, past any launcher.
func NameOfCommand(argv []string) string {
	launchers := strings.Fields("npx bunx pnpm yarn npm dlx exec uvx uv tool pipx run node bun deno python python3 py go env")
	for _, word := range argv {
		name := path.Base(strings.ReplaceAll(word, `\`, "/"))
		if end := strings.IndexAny(name, "@=."); end >= 0 {
			name = name[:end]
		}
		setting := strings.Contains(word, "=") && !strings.Contains(word, "==")
		if name = CleanName(name); name != "" && !setting && !strings.HasPrefix(word, "-") && !slices.Contains(launchers, name) {
			return name
		}
	}
	return "server"
}

// NameOfURL guesses a server's name from its host.
func NameOfURL(u *url.URL) string {
	host := u.Hostname()
	if labels := strings.Split(host, "."); len(labels) > 1 && net.ParseIP(host) == nil {
		host = labels[len(labels)-2]
	}
	return cmp.Or(CleanName(host), "server")
}
