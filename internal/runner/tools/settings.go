package tools

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/runner/setting"
	"github.com/purser-project/purser/internal/vault"
)

var builtIn = [...]string{"bash", "file_read", "file_write", "file_edit", "http_request"}

// faultAt blames one entry of a setting, by its index or its name.
func faultAt(key string, entry any, format string, args ...any) error {
	return setting.Blame(jsontext.Pointer("/"+key).AppendToken(fmt.Sprint(entry)), fmt.Errorf(key+": "+format, args...))
}

// Validate reports the first setting that cannot be right. The error starts with its key.
func (s Settings) Validate() error {
	for i, host := range s.Hosts {
		if err := (vault.Hosts{host}).Check(); err != nil {
			return faultAt("hosts", i, "%w", err)
		}
	}
	if name, err := checkEnv(s.Env); err != nil {
		return faultAt("env", name, "%w", err)
	} else if i := slices.Index(s.ReadOnly, ""); i >= 0 {
		return faultAt("read_only", i, "an entry is empty")
	}
	for i, server := range s.MCPServers {
		if slices.ContainsFunc(s.MCPServers[:i], func(other MCPServer) bool { return other.Name == server.Name }) {
			return faultAt("mcp_servers", i, "two are named %q", server.Name)
		} else if err := server.validate(); err != nil {
			return faultAt("mcp_servers", i, "%q: %w", server.Name, err)
		}
	}
	for i, name := range s.Tools {
		one := Settings{Tools: []string{name}}
		if name == "http_request" && len(s.Hosts) == 0 {
			return faultAt("tools", i, "http_request needs hosts, the list of where it may go")
		} else if strings.Contains(strings.TrimSuffix(name, "*"), "*") {
			return faultAt("tools", i, "%q may have a * only at its end", name)
		} else if !slices.ContainsFunc(builtIn[:], one.allows) && !slices.ContainsFunc(s.MCPServers, one.uses) {
			return faultAt("tools", i, "there is no tool %q; there are %s, and mcp__SERVER__TOOL for each of mcp_servers", name, strings.Join(builtIn[:], ", "))
		}
	}
	return nil
}

// NeedsSandbox reports whether the agent may run commands.
func (s Settings) NeedsSandbox() bool { return s.allows("bash") }

// MayWrite reports whether the agent may change its workspace.
func (s Settings) MayWrite() bool {
	return slices.ContainsFunc([]string{"bash", "file_write", "file_edit"}, s.allows) || slices.ContainsFunc(s.MCPServers, s.uses)
}

func (s Settings) allows(tool string) bool {
	return s.Tools == nil || slices.ContainsFunc(s.Tools, func(name string) bool {
		start, wild := strings.CutSuffix(name, "*")
		return name == tool || wild && strings.HasPrefix(tool, start)
	})
}

// uses reports whether the agent may use any of a server's tools.
func (s Settings) uses(server MCPServer) bool {
	return s.allows(server.prefix()) || slices.ContainsFunc(s.Tools, func(name string) bool { return strings.HasPrefix(name, server.prefix()) })
}

func (m MCPServer) prefix() string { return "mcp__" + m.Name + "__" }

func (m MCPServer) validate() error {
	switch {
	case m.Name == "" || len(m.Name) > 32 || strings.ContainsFunc(m.Name, notInName) || strings.Contains(m.Name+"_", "__"):
		return errors.New("a name is 1 to 32 letters, digits, - and single _, and does not end in _")
	case (m.Command == "") == (m.URL == ""):
		return errors.New("it needs a command or a url, and not both")
	case m.Command != "":
		_, err := checkEnv(m.Env)
		return err
	case len(m.Args) > 0 || len(m.Env) > 0:
		return errors.New("args and env go with a command, not a url")
	}
	if u, err := url.Parse(m.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return errors.New("its url is not an http or https address")
	}
	return nil
}

// notInName reports whether models' APIs refuse a character in a tool's name.
func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

func checkEnv(env map[string]string) (bad string, err error) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(env[name], 0) {
			return name, fmt.Errorf("%q cannot be an environment variable", name)
		} else if strings.Contains(env[name], "{{vault:") {
			return name, fmt.Errorf("%s: secrets of the vault are filled in only by http_request", name)
		}
	}
	return "", nil
}

// pairs returns an environment as NAME=value, in order.
func pairs(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
