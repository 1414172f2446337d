package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/term"
)

// A hook has nobody to tell, so it leaves traces for `purser doctor`. If even that
// fails, there is nothing more to try.

// maxLog is the size at which the log is moved aside, replacing the one before it.
const maxLog = 1 << 20

func (c *Call) log(err error) {
	if err != nil && c.Config != nil {
		Log(c.Config, c.Agent.Info().Name, err)
	}
}

// Log leaves an error in the home's log, under the name of the agent or command that met it.
func Log(cfg *config.Config, name string, err error) {
	path := cfg.LogPath()
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".old")
	}
	_ = os.MkdirAll(cfg.Home, 0o700)
	if f, openErr := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); openErr == nil {
		defer f.Close()
		text := strings.ReplaceAll(term.Clean(config.HideTokens(err.Error())), "\n", "\n\t")
		fmt.Fprintf(f, "%s %s: %s\n", time.Now().UTC().Format(time.RFC3339), name, text)
	}
}

func firedPath(home, agent string) string { return filepath.Join(home, "fired", agent) }

func (c *Call) markFired() {
	path, now := firedPath(c.Config.Home, c.Agent.Info().Name), time.Now()
	if os.Chtimes(path, now, now) != nil {
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, nil, 0o600)
	}
}

// LastFired returns when an agent last called its hook, or the zero time.
func LastFired(home, agent string) time.Time {
	info, err := os.Stat(firedPath(home, agent))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// LastError returns the first line of the latest error that an agent's hook logged,
// or the zero time and "".
func LastError(home, agent string) (at time.Time, text string) {
	log, _ := os.ReadFile((&config.Config{Home: home}).LogPath())
	for line := range strings.Lines(string(log)) {
		stamp, rest, _ := strings.Cut(line, " ")
		if message, ours := strings.CutPrefix(rest, agent+": "); ours {
			if logged, err := time.Parse(time.RFC3339, stamp); err == nil {
				at, text = logged, strings.TrimSpace(message)
			}
		}
	}
	return at, text
}
