//go:build unix

package test

import (
	"bufio"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"

	"github.com/purser-project/purser/internal/testenv"
)

// A liteWitness is the real litewitness on loopback, with a key made for the test.
type liteWitness struct{ url, key, db string }

func startWitness(t *testing.T) liteWitness {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program := testenv.Tool(t, "litewitness")
	dir, err := os.MkdirTemp("", "witness") // a socket's path must be short
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	// It signs only through an ssh-agent, so the test is one.
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	sshKey, err := ssh.NewPublicKey(public)
	must(err)
	keyring := sshagent.NewKeyring()
	must(keyring.Add(sshagent.AddedKey{PrivateKey: private}))
	socket, err := net.Listen("unix", filepath.Join(dir, "agent"))
	must(err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		if conn, err := socket.Accept(); err == nil {
			defer conn.Close()
			_ = sshagent.ServeAgent(keyring, conn) // until the witness is gone
		}
	}()

	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	must(port.Close())
	w := liteWitness{url: "http://" + port.Addr().String(), db: filepath.Join(dir, "witness.db")}
	cmd := exec.CommandContext(t.Context(), program, "-name", "witness.example/test", "-db", w.db,
		"-ssh-agent", socket.Addr().String(), "-key", ssh.FingerprintSHA256(sshKey), "-listen", port.Addr().String())
	cmd.Env = []string{"HOME=" + dir}
	log, err := cmd.StderrPipe()
	must(err)
	must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); w.key == ""; {
		if !lines.Scan() {
			t.Fatal("litewitness ended before it gave its key")
		}
		_, w.key, _ = strings.Cut(lines.Text(), "vkey=")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	soon(t, "litewitness listens", func() bool {
		conn, err := net.Dial("tcp", port.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return w
}

func (w liteWitness) admit(t *testing.T, b witnessedBook) {
	t.Helper()
	key := strings.TrimSpace(b.run(0, "", "", "checkpoint", "--log-key"))
	origin, _, _ := strings.Cut(key, "+")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", key}} {
		if out, err := exec.Command(testenv.Tool(t, "witnessctl"), append(args, "-db", w.db, "-origin", origin)...).CombinedOutput(); err != nil {
			t.Fatalf("witnessctl: %v\n%s", err, out)
		}
	}
}

func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// A witnessedBook is a throwaway home.
type witnessedBook struct {
	t    *testing.T
	home string
}

// run returns stdout, and requires an exit status and a text in either stream.
func (b witnessedBook) run(status int, says, stdin string, args ...string) string {
	b.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(testenv.Binary(b.t), args...)
	cmd.Env = []string{"HOME=" + b.home, "PURSER_HOME=" + b.home}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status || !strings.Contains(stdout.String()+stderr.String(), says) {
		b.t.Fatalf("purser %q: %v, want status %d and %q\n%s%s", args, err, status, says, &stdout, &stderr)
	}
	return stdout.String()
}

func (b witnessedBook) seal(session string, n int) {
	b.t.Helper()
	var specs strings.Builder
	for i := range n {
		fmt.Fprintf(&specs, `{"key":"%d","response":"step %d"}`+"\n", i, i)
	}
	b.run(0, "", specs.String(), "seal", "--agent", "bot", "--session", session)
}

// stolen copies the ledger and its keys, and leaves the cosigned checkpoints behind.
func (b witnessedBook) stolen() witnessedBook {
	b.t.Helper()
	copied := witnessedBook{b.t, filepath.Join(b.t.TempDir(), "home")}
	if out, err := exec.Command("cp", "-Rp", b.home, copied.home).CombinedOutput(); err != nil {
		b.t.Fatalf("%v: %s", err, out)
	}
	if err := os.RemoveAll(filepath.Join(copied.home, "witnessed")); err != nil {
		b.t.Fatal(err)
	}
	return copied
}

func TestARealWitnessCosignsAndRefusesAFork(t *testing.T) {
	w, stranger, b := startWitness(t), startWitness(t), witnessedBook{t, t.TempDir()}
	ask := []string{"checkpoint", "--witness", w.url}
	b.seal("a", 40)
	b.run(2, "--log-key", "", ask...)
	w.admit(t, b)
	b.run(1, "no checkpoint at hand is cosigned", "", "verify", "--witness-key", w.key)
	b.run(0, "\n— witness.example/test ", "", ask...)
	b.run(0, "\n— witness.example/test ", "", ask...) // the same head again
	b.run(0, "cosigned the first 41", "", "verify", "--witness-key", w.key)
	b.run(1, "no checkpoint at hand is cosigned", "", "verify", "--witness-key", stranger.key)
	b.run(0, "no outside checkpoint vouches", "", "verify")

	fork := b.stolen()
	b.seal("b", 30)
	b.run(0, "", "", "keys", "rotate")
	b.run(0, "", "", "erase", "a", "--seq", "3", "--reason", "test", "--yes")
	// A witness that fails does not keep the next from being asked.
	cosigned := b.run(2, "\n— witness.example/test ", "", "checkpoint", "--witness", stranger.url, "--witness", w.url)
	file := filepath.Join(t.TempDir(), "checkpoint.txt")
	if err := os.WriteFile(file, []byte(cosigned), 0o600); err != nil {
		t.Fatal(err)
	}
	b.stolen().run(0, "cosigned the first 73", "", "verify", "--checkpoint", file, "--witness-key", w.key)
	b.stolen().run(0, "\n— witness.example/test ", "", ask...) // it learns the size from the witness

	// Whoever has the keys makes a ledger that verifies: shorter, as long, and longer.
	fork.run(1, "it has cosigned 73 leaves, and this log has only 41", "", ask...)
	fork.seal("other", 32)
	fork.run(1, "it has cosigned another history", "", ask...)
	fork.seal("more", 5)
	fork.run(1, "it has cosigned another history", "", ask...)
	fork.run(0, "Verified", "", "verify")
	fork.run(1, "its history was rewritten", "", "verify", "--checkpoint", file, "--witness-key", w.key)

	// The kept checkpoint alone shows a swapped ledger.
	fork = fork.stolen()
	if err := os.CopyFS(filepath.Join(fork.home, "witnessed"), os.DirFS(filepath.Join(b.home, "witnessed"))); err != nil {
		t.Fatal(err)
	}
	fork.run(1, "its history was rewritten", "", "verify")
	fork.run(1, "does not verify", "", "checkpoint")
}

func TestWitnessesAreAskedAfterASessionAndNotWaitedFor(t *testing.T) {
	w, b := startWitness(t), witnessedBook{t, t.TempDir()}
	b.seal("a", 1)
	w.admit(t, b)
	target, _ := url.Parse(w.url)
	asked, release := make(chan struct{}, 10), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		select {
		case <-release:
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(rw, r)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(slow.Close)
	settings := fmt.Sprintf("witnesses: [%q, %q]\n", slow.URL, w.url+"/nowhere")
	if err := os.WriteFile(filepath.Join(b.home, "config.yaml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	transcripts, _ := filepath.Glob(testenv.Root(t, "examples", "claude-code", "denied", "*.jsonl"))
	hook := func(event string) {
		session := strings.TrimSuffix(filepath.Base(transcripts[0]), ".jsonl")
		b.run(0, "", fmt.Sprintf(`{"hook_event_name":%q,"session_id":%q,"transcript_path":%q}`, event, session, transcripts[0]), "hook", "claude-code")
	}
	hook("Stop")
	b.run(0, "", "", "checkpoint")
	if _, err := os.Stat(filepath.Join(b.home, "witnessed")); err == nil || len(asked) > 0 {
		t.Fatal("a witness was asked before the session ended")
	}
	hook("SessionEnd") // returns while the witness is held up
	soon(t, "the witness is asked", func() bool { return len(asked) > 0 })
	close(release)
	soon(t, "the other's failure is logged", func() bool {
		log, _ := os.ReadFile(filepath.Join(b.home, "purser.log"))
		return strings.Contains(string(log), "checkpoint: witness "+w.url+"/nowhere")
	})
	size := strings.Split(b.run(0, "", "", "checkpoint"), "\n")[1]
	b.run(0, "cosigned the first "+size+" ", "", "verify", "--witness-key", w.key)
}
