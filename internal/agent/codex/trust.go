package codex

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// longestEnd is the most seconds that Codex gives a SessionEnd hook.
const longestEnd = 3

// trust is the table hooks.state in config.toml. Codex 0.177 runs a hook only if
// the table has its digest under a key made of its file, event and position.
type trust struct {
	config *settings.TOML
	file   string // hooks.json, as the keys spell it
}

// trustedPath returns the path of hooks.json as Codex spells it: with links
// resolved if CODEX_HOME names the folder, and otherwise as it is.
func trustedPath(m agent.Machine) string {
	home := dir(m)
	if m.Getenv("CODEX_HOME") != "" {
		home = settings.RealPath(home)
	}
	return filepath.Join(home, hooksName)
}

// A handler is a hook as trust sees it.
type handler struct {
	settings.Entry
	key    string
	digest string // of ours only
}

func (t trust) handlers(table settings.Table) []handler {
	var all []handler
	for _, e := range table.Entries() {
		h := handler{Entry: e, key: fmt.Sprintf("%s:%s:%d:%d", t.file, snakeCase(e.Event), e.Group, e.Index)}
		if e.Ours {
			h.digest = hookDigest(e.Event, table.Matcher(e), table.Standard(e.Path()))
		}
		all = append(all, h)
	}
	return all
}

// hookDigest hashes a handler as Codex does: compact JSON with sorted keys and the
// defaults filled in.
func hookDigest(event, matcher string, handler []byte) string {
	h := struct {
		Async         bool   `json:"async"`
		Command       string `json:"command"`
		OnFailure     string `json:"onFailure,omitzero"`
		StatusMessage string `json:"statusMessage,omitzero"`
		Timeout       int    `json:"timeout"`
		Type          string `json:"type"`
	}{Timeout: 600}
	if event == "SessionEnd" {
		h.Timeout = 1
	}
	_ = agent.Unmarshal(handler, &h) // Codex would not run such a handler either
	if event == "SessionEnd" {
		h.Timeout = min(h.Timeout, longestEnd)
	}
	identity := map[string]any{"event_name": snakeCase(event), "hooks": []any{h}}
	if matcher != "" && event != "Stop" {
		identity["matcher"] = matcher
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(agent.Raw(identity)))
}

func snakeCase(event string) string {
	var b strings.Builder
	for i, r := range event {
		if i > 0 && unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func trustKey(key string, more ...string) []string {
	return append([]string{"hooks", "state", key}, more...)
}

func (t trust) digestAt(key string) string {
	digest, _ := t.config.Get(trustKey(key, "trusted_hash")...).(string)
	return digest
}

func (t trust) disabled(key string) bool { return t.config.Get(trustKey(key, "enabled")...) == false }

func (t trust) runs(h handler) bool { return t.digestAt(h.key) == h.digest && !t.disabled(h.key) }

// follow brings the table into line with an edit of hooks.json, and reports whether
// it gave new trust. It trusts our hooks alone. Other hooks keep the trust that they
// had, also when one of ours is taken out before them.
func (t trust) follow(before, after []handler) (granted bool, err error) {
	theirs := func(all []handler) []handler {
		return slices.DeleteFunc(slices.Clone(all), func(h handler) bool { return h.Ours })
	}
	for _, key := range t.outdated(before, after) {
		if err := t.config.Remove(trustKey(key)...); err != nil {
			return false, err
		}
	}
	// Handlers only move up, so each new key is free by its turn.
	moved := theirs(after)
	for i, was := range theirs(before) {
		if now := moved[i].key; now != was.key {
			if err := t.config.Remove(trustKey(now)...); err != nil {
				return false, err
			}
			if err := t.config.Rename(trustKey(was.key), now); err != nil {
				return false, err
			}
		}
	}
	for _, h := range after {
		if !h.Ours || t.runs(h) {
			continue
		}
		if t.disabled(h.key) {
			if err := t.config.Remove(trustKey(h.key)...); err != nil {
				return false, err
			}
		}
		if err := t.config.SetString(trustKey(h.key), "trusted_hash", h.digest); err != nil {
			return false, err
		}
		granted = true
	}
	return granted, nil
}

// outdated lists the keys that trusted hooks of ours and no longer will. They are
// found by digest too, since someone may have moved the hook.
func (t trust) outdated(before, after []handler) []string {
	state, _ := t.config.Get("hooks", "state").(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(state)), func(key string) bool {
		was := slices.ContainsFunc(before, func(h handler) bool {
			return h.Ours && (h.key == key || h.digest == t.digestAt(key) && strings.HasPrefix(key, t.file+":"))
		})
		return !was || slices.ContainsFunc(after, func(h handler) bool { return h.Ours && h.key == key })
	})
}
