package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/config"
)

func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", "/home/ada")
	t.Setenv("PURSER_DB", "")
	if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(home)
}

func TestExclude(t *testing.T) {
	target, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	c, err := load(t, "\ufeffexclude:\r\n  - ~/clients/*\r\n  - /srv/hr/\r\n  - diary\r\n  - /opt/**/pay\r\n  - /srv/[old]\r\n  - "+link+"\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]bool{
		"/home/ada/clients/acme/src": true, "/srv/hr": true, "/a/diary/b": true, "/srv/[old]/x": true, target: true, link + "/x": true,
		"/opt/pay": true, "/opt/a/b/pay/c": true, "/opt/a/b": false,
		"/home/ada/clients": false, "/srv/hr2": false, "/x/srv/hr": false, "/a/diary2": false, "": false,
	} {
		if c.Excluded(dir) != want {
			t.Errorf("Excluded(%q) = %v", dir, !want)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"# mine\nexlude: [a]":      "line 2: unknown setting exlude",
		"db: a\n---\nexclude: [a]": "line 2: settings after ---",
		"exclude: [$HOME/a]":       "not expanded",
		"exclude: [~]":             "an entry is empty",
		"exclude: a":               "line 1: a list belongs here",
		"exclude: [a\n":            "line 1",
		"exclude: ['[']":           "neither a folder nor a pattern",
	} {
		if c, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || c.Home == "" {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if c, err := load(t, "# nothing yet\n"); err != nil || c.DB != filepath.Join(c.Home, "ledger.db") {
		t.Errorf("a file of comments gives %+v, %v", c, err)
	}
}
