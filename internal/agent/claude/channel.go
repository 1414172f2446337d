package claude

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/agent"
)

const (
	serverName  = "purser-voice"
	channelRole = "channel"
	// channelRevision is old enough to allow notifications that nobody asked for.
	channelRevision = "2025-06-18"
)

// serveChannel is an MCP server with no tools, which turns each request into a notification.
func serveChannel(ctx context.Context, post agent.Post, stdin io.Reader, stdout io.Writer) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var writing sync.Mutex
	send := func(message map[string]any) error {
		writing.Lock()
		defer writing.Unlock()
		message["jsonrpc"] = "2.0"
		_, err := stdout.Write(append(agent.Raw(message), '\n'))
		return err
	}
	notify := sync.OnceFunc(func() {
		for {
			r, err := take(ctx, post, channelRole)
			if err != nil {
				return
			}
			params := map[string]any{"content": r.Text, "meta": map[string]string{"message_id": r.ID}}
			if r.ID != "" && send(map[string]any{"method": "notifications/claude/channel", "params": params}) == nil {
				confirm(ctx, post, r.ID)
			}
		}
	})
	lines := bufio.NewScanner(stdin)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		var m struct {
			ID     json.RawMessage `json:"id"`
			Method string          `json:"method"`
		}
		if agent.Unmarshal(lines.Bytes(), &m) != nil {
			continue
		}
		reply := map[string]any{"id": m.ID}
		switch {
		case m.Method == "notifications/initialized":
			go notify()
			continue
		case m.ID == nil || m.Method == "":
			continue
		case m.Method == "initialize":
			reply["result"] = map[string]any{
				"protocolVersion": channelRevision,
				"serverInfo":      map[string]string{"name": serverName, "version": "1"},
				"capabilities":    map[string]any{"experimental": map[string]any{"claude/channel": struct{}{}}},
				"instructions":    "Messages on this channel are the user's requests, spoken or typed on " + thePage + ". Answer in the conversation as usual; a voice tells them the outcome.",
			}
		case m.Method == "ping":
			reply["result"] = struct{}{}
		default: // server/discover too, after which 2.1.358 falls back on initialize
			reply["error"] = map[string]any{"code": -32601, "message": "method not found"}
		}
		if send(reply) != nil {
			return
		}
	}
}

// channelEcho reads the prompt that Claude Code makes of a notification.
func channelEcho(prompt string) *agent.Request {
	tag, rest, _ := strings.Cut(strings.TrimSpace(prompt), ">\n")
	_, id, named := strings.Cut(tag, ` message_id="`)
	text, closed := strings.CutSuffix(rest, "\n</channel>")
	if !strings.HasPrefix(tag, `<channel source="`+serverName+`"`) || !named || !closed {
		return nil
	}
	id, _, _ = strings.Cut(id, `"`)
	return &agent.Request{ID: id, Text: text}
}

func logFolder(m agent.Machine) string {
	const name = "claude-cli-nodejs"
	switch m.OS {
	case "darwin":
		return filepath.Join(m.Home, "Library", "Caches", name)
	case "windows":
		return filepath.Join(cmp.Or(m.Getenv("LOCALAPPDATA"), filepath.Join(m.Home, "AppData", "Local")), name, "Cache")
	}
	return filepath.Join(cmp.Or(m.Getenv("XDG_CACHE_HOME"), filepath.Join(m.Home, ".cache")), name)
}

// hasChannel reports whether Claude Code listens to ours. Where the account has no channels it
// drops their messages, and says so only in its log of the server. In doubt, hooks are safe.
func (r *run) hasChannel() (has bool) {
	if !r.channel {
		return false
	}
	projects, _ := os.ReadDir(r.logs)
	var latest time.Time
	for _, project := range projects {
		folder := filepath.Join(r.logs, project.Name(), "mcp-logs-"+serverName)
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			if info, err := file.Info(); err != nil || info.ModTime().Before(r.began.Add(-2*time.Second)) {
				continue
			}
			log, _ := os.ReadFile(filepath.Join(folder, file.Name()))
			for line := range bytes.Lines(log) {
				var entry struct {
					Text    string    `json:"debug"`
					Session string    `json:"sessionId"`
					At      time.Time `json:"timestamp"`
				}
				_ = agent.Unmarshal(line, &entry) // a line of another shape says nothing
				r.mu.Lock()
				ours := r.sessions[entry.Session] && entry.At.After(r.began.Add(-time.Second))
				r.mu.Unlock()
				if verdict, ok := strings.CutPrefix(entry.Text, "Channel notifications "); ok && ours && !entry.At.Before(latest) {
					has, latest = strings.HasPrefix(verdict, "registered"), entry.At
				}
			}
		}
	}
	return has
}
