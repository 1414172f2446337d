// Package config finds purser's home and reads the settings in it.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

// Config is where a command works, and the user's settings there.
type Config struct {
	// Home is purser's own folder, as an absolute path. It may not exist yet.
	Home string `yaml:"-"`
	// Machine is the user's environment.
	Machine agent.Machine `yaml:"-"`
	// Serving says that the folders asked about are clients', and not on this disk.
	Serving bool `yaml:"-"`
	// DB is the path of a SQLite file, or a postgres:// address.
	DB string `yaml:"db"`
	// Exclude lists the projects that are never recorded: folders, or patterns of them.
	Exclude []string `yaml:"exclude"`
	// Redact lists regular expressions for further secrets.
	Redact []string `yaml:"redact"`
	// Operator is who is accountable, in action capsules that name nobody else.
	Operator string `yaml:"operator"`
	// Witnesses lists the addresses that cosign the log's head after a session ends.
	Witnesses []string `yaml:"witnesses"`
	// Workspaces holds a folder for each session that is run without one of its own.
	Workspaces string `yaml:"workspaces"`
	// Server is the address of a `purser serve` that holds the ledger, and Token opens it.
	Server string `yaml:"server"`
	Token  string `yaml:"token"`
	// ServerCA is a file of the certificates that vouch for Server, in place of the system's.
	ServerCA string `yaml:"server_ca"`

	stored    [2]string // Server and Token as the file has them
	wasRemote bool
}

// Load reads the settings in home, or if that is empty in $PURSER_HOME or ~/.purser.
// It creates nothing. If only the settings file is at fault, the Config that comes
// with the error has Home and Machine set.
func Load(home string) (*Config, error) {
	user, _ := os.UserHomeDir() // only needed if no home is named
	c := &Config{Machine: agent.Machine{Home: user, OS: runtime.GOOS, Getenv: os.Getenv}}
	home = cmp.Or(home, os.Getenv("PURSER_HOME"))
	if home == "" && user == "" {
		return nil, hint.Wrap(errors.New("there is no home folder to keep the ledger in"), "set HOME, or pass --home DIR")
	}
	var err error
	if c.Home, err = filepath.Abs(c.expand(cmp.Or(home, filepath.Join(user, ".purser")))); err != nil {
		return nil, err
	}
	if err := c.read(); err != nil {
		return &Config{Home: c.Home, Machine: c.Machine, wasRemote: c.meansServer()},
			hint.Wrap(fmt.Errorf("%s: %s", c.Path(), HideTokens(err.Error())), "docs/configuration.md lists the settings")
	}
	c.chooseServer()
	c.DB = c.expand(cmp.Or(c.DB, "ledger.db"))
	if !strings.Contains(c.DB, "://") && !filepath.IsAbs(c.DB) {
		c.DB = filepath.Join(c.Home, c.DB)
	}
	c.DB = c.expand(cmp.Or(os.Getenv("PURSER_DB"), c.DB))
	// Tools may not touch the home, so by default these lie beside it.
	if c.Workspaces = c.expand(cmp.Or(c.Workspaces, "../purser-workspaces")); !filepath.IsAbs(c.Workspaces) {
		c.Workspaces = filepath.Join(c.Home, c.Workspaces)
	}
	return c, nil
}

// Path returns the settings file's path.
func (c *Config) Path() string { return filepath.Join(c.Home, "config.yaml") }

// PolicyPath returns the path of the user's policy.
func (c *Config) PolicyPath() string { return filepath.Join(c.Home, "policy.yaml") }

// LogPath returns the path of the file in which hooks leave their errors.
func (c *Config) LogPath() string { return filepath.Join(c.Home, "purser.log") }

func (c *Config) read() error {
	text, err := os.ReadFile(c.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return errors.Unwrap(err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return plain(err)
	}
	for {
		var more yaml.Node
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return plain(err)
		} else if more.Content[0].Tag != "!!null" {
			return fmt.Errorf("line %d: settings after --- would be ignored; remove that line", more.Line)
		}
	}
	if c.Token != "" && c.Server == "" && os.Getenv("PURSER_SERVER") == "" {
		return errors.New("token is set, but server is not")
	}
	var entries struct{ Exclude []*string }
	if yaml.Unmarshal(text, &entries) == nil && slices.Contains(entries.Exclude, nil) {
		return errors.New("exclude: an entry is empty, as YAML takes a bare ~ to be; write ~/ for the home")
	}
	for i, pattern := range c.Exclude {
		// An agent's hook may lack a variable that the user's shell has.
		if strings.HasPrefix(pattern, "$") || strings.HasPrefix(pattern, "%") {
			return fmt.Errorf("exclude: variables are not expanded in %q; write the folder out, or begin with ~/", pattern)
		}
		c.Exclude[i] = filepath.Clean(c.expand(pattern))
		if _, err := filepath.Match(c.Exclude[i], ""); err != nil || pattern == "" {
			return fmt.Errorf("exclude: %q is neither a folder nor a pattern", pattern)
		}
	}
	return nil
}

// plain words a YAML error without Go's type names.
func plain(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if typed, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = typed.Errors[0]
	}
	if before, _, ok := strings.Cut(text, " not found in type"); ok {
		text = strings.Replace(before, "field", "unknown setting", 1)
	} else if before, _, ok := strings.Cut(text, "cannot unmarshal"); ok && strings.Contains(text, "into []") {
		text = before + "a list belongs here"
	} else if ok {
		text = before + "this value has the wrong form"
	}
	return errors.New(text)
}

func (c *Config) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		return filepath.Join(c.Machine.Home, path[1:])
	}
	return path
}

// Excluded reports whether a folder lies in a project that is never recorded. A
// relative entry, such as a bare name, matches wherever a path has those elements.
func (c *Config) Excluded(dir string) bool {
	if dir == "" || len(c.Exclude) == 0 {
		return false
	}
	// An agent may report either the link that the user named or its target.
	spellings := func(path string) []string {
		if c.Serving {
			return []string{path}
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) && target != path {
			return []string{path, target}
		}
		return []string{path}
	}
	for _, dir := range spellings(filepath.Clean(dir)) {
		for _, entry := range c.Exclude {
			for _, pattern := range spellings(entry) {
				if within(dir, pattern) {
					return true
				}
			}
		}
	}
	return false
}

func within(dir, pattern string) bool {
	const separator = string(filepath.Separator)
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		dir, pattern = strings.ToLower(dir), strings.ToLower(pattern)
	}
	have, want := strings.Split(dir, separator), strings.Split(strings.TrimSuffix(pattern, separator), separator)
	for start := range have {
		if begins(have[start:], want) {
			return true
		}
	}
	return false
}

// begins reports whether a path's first elements match a pattern's, where ** is any number.
func begins(have, want []string) bool {
	switch {
	case len(want) == 0:
		return true
	case want[0] == "**":
		return begins(have, want[1:]) || len(have) > 0 && begins(have[1:], want)
	case len(have) == 0:
		return false
	}
	ok, _ := filepath.Match(want[0], have[0])
	return (ok || want[0] == have[0]) && begins(have[1:], want[1:])
}
