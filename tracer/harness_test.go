package tracer_test

import (
	"bufio"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/tracer"
)

const policy = `
deny: [{id: no, pattern: "^echo denied", reason: it is not wanted}]
ask: [{id: wait, pattern: "^echo held", reason: a person must see it}]
`

// A site is a throwaway home with a policy, which the process's environment names.
type site struct {
	*testing.T
	home, binary string
	holds        chan string // the id of each hold that a tracer announces
	ran          atomic.Int64
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newSite(t *testing.T) *site {
	s := &site{T: t, binary: testenv.Binary(t), home: t.TempDir(), holds: make(chan string, 100)}
	for name, value := range map[string]string{
		"HOME": s.home, "USERPROFILE": s.home, "PURSER_BINARY": s.binary, "PURSER_HOME": "", "PURSER_DB": "", "PURSER_SERVER": "", "PURSER_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	s.write(".purser/policy.yaml", policy)
	s.write("app/.git/HEAD", "")
	return s
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.home, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Env = []string{"HOME=" + s.home}
	return cmd
}

func (s *site) purser(args ...string) string {
	s.Helper()
	out, err := s.command(args...).Output()
	if err != nil {
		s.Errorf("purser %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// serve starts a server that the environment names, and returns what kills it.
func (s *site) serve() (kill func()) {
	if os.Getenv("PURSER_SERVER") == "" {
		dir := must(os.MkdirTemp("", "p")) // short enough for a socket
		s.Cleanup(func() { _ = os.RemoveAll(dir) })
		s.Setenv("PURSER_SERVER", "unix:"+filepath.Join(dir, "socket"))
		s.Setenv("PURSER_TOKEN", s.purser("token", "create", "ada"))
		s.Setenv("PURSER_BINARY", "none-is-needed")
	}
	cmd := s.command("serve", "--json", "--no-link", "--listen", os.Getenv("PURSER_SERVER"))
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	kill = sync.OnceFunc(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	s.Cleanup(kill)
	must(bufio.NewReader(out).ReadString('\n'))
	return kill
}

func (s *site) Write(line []byte) (int, error) {
	var entry struct{ Hold string }
	if json.Unmarshal(line, &entry) == nil && entry.Hold != "" {
		s.holds <- entry.Hold
	}
	return len(line), nil
}

func (s *site) tracer(o tracer.Options) *tracer.Tracer {
	o.Agent, o.Log = "bot", slog.New(slog.NewJSONHandler(s, nil))
	if o.Dir == "" {
		o.Dir = filepath.Join(s.home, "app")
	}
	t := must(tracer.New(s.Context(), o))
	s.Cleanup(func() { _ = t.Close() })
	return t
}

// shell returns a tool that only counts its runs. Its input has no json tag.
func (s *site) shell(t *tracer.Tracer) func(command string) error {
	type input struct{ Command string }
	tool := tracer.Wrap(t, "Bash", func(context.Context, input) (int64, error) { return s.ran.Add(1), nil })
	return func(command string) error {
		_, err := tool(s.Context(), input{command})
		return err
	}
}

func (s *site) totals(t *tracer.Tracer) format.Totals {
	var chains []format.Chain
	must(0, json.Unmarshal([]byte(s.purser("sessions", "--json")), &chains))
	for _, c := range chains {
		if c.Session == t.Session() {
			return c.Totals
		}
	}
	return format.Totals{}
}

func (s *site) shows(session string, texts ...string) {
	s.Helper()
	shown := s.purser("show", "--full", session)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			s.Errorf("want %q in:\n%s", text, shown)
		}
	}
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for due := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(due) {
			s.Fatalf("still waiting until %s", what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
