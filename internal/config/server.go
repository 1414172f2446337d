package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/hint"
)

// Remote reports whether a server holds the ledger, the keys and the policy. It is right
// also when the settings are at fault, so that a typo never brings in a local policy.
func (c *Config) Remote() bool { return c.Server != "" || c.wasRemote }

// CacheDir returns the folder of what the gate needs while its server is away.
func (c *Config) CacheDir() string { return filepath.Join(c.Home, "remote") }

// chooseServer lets the environment win. The file's token goes only to the file's server.
func (c *Config) chooseServer() {
	c.stored = [2]string{c.Server, c.Token}
	if server := strings.TrimSpace(os.Getenv("PURSER_SERVER")); server != "" {
		if c.Server != "" && strings.TrimRight(server, "/") != strings.TrimRight(c.Server, "/") {
			c.Token = ""
		}
		c.Server = server
	}
	c.Token = cmp.Or(strings.TrimSpace(os.Getenv("PURSER_TOKEN")), c.Token)
	if c.ServerCA = c.expand(c.ServerCA); c.ServerCA != "" && !filepath.IsAbs(c.ServerCA) {
		c.ServerCA = filepath.Join(c.Home, c.ServerCA)
	}
}

// meansServer guesses whether settings that are at fault were to name a server.
func (c *Config) meansServer() bool {
	text, _ := os.ReadFile(c.Path())
	_, err := os.Stat(c.CacheDir())
	return os.Getenv("PURSER_SERVER") != "" || err == nil ||
		regexp.MustCompile(`(?im)^[^#\n]*\b(server|token)\W*[:=]`).Match(bytes.ReplaceAll(text, []byte{0}, nil))
}

// HideTokens returns text without anything that looks like one of a server's tokens.
func HideTokens(text string) string {
	if !strings.Contains(text, "purser_") {
		return text
	}
	return regexp.MustCompile(`purser_[a-z2-7]{8}_\w+`).ReplaceAllString(text, "[token]")
}

// Stored returns the settings as a hook that gets no environment has them.
func (c *Config) Stored() *Config {
	stored := *c
	stored.Server, stored.Token = c.stored[0], c.stored[1]
	return &stored
}

// StoreServer adds the server and the token to a settings file that has neither, and
// leaves the file to its owner alone.
func (c *Config) StoreServer() error {
	path := c.Path()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	text = fmt.Appendf(text, "server: %q\ntoken: %q\n", c.Server, c.Token)
	var after Config
	if yaml.Unmarshal(text, &after) != nil || after.Server != c.Server || after.Token != c.Token {
		return hint.Wrap(fmt.Errorf("server and token cannot be added at the end of %s", c.Path()), "set them there yourself")
	} else if err := os.MkdirAll(c.Home, 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, text, 0o600)
}
