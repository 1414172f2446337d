package test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/testenv"
)

// An office is a throwaway home with a ledger at db, or with "" in that home.
type office struct {
	t        *testing.T
	home, db string
}

func (o office) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(o.t), append(args, "--home", o.home)...)
	cmd.Env = []string{"HOME=" + o.home, "PURSER_DB=" + o.db}
	return cmd
}

// run wants success, or if fault is set a failure that says so.
func (o office) run(stdin, fault string, args ...string) string {
	o.t.Helper()
	var stderr bytes.Buffer
	cmd := o.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if (err != nil) != (fault != "") || !strings.Contains(stderr.String(), fault) {
		o.t.Fatalf("%v: %v, want %q\n%s%s", args, err, fault, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (o office) serve() (*exec.Cmd, string) {
	cmd := o.command("serve", "--listen", "0", "--json", "--no-link", "--rate", "0")
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { _ = cmd.Process.Kill() })
	var started struct{ URL string }
	if line, _ := bufio.NewReader(out).ReadBytes('\n'); json.Unmarshal(line, &started) != nil {
		o.t.Fatalf("serve printed %q", line)
	}
	return cmd, started.URL
}

func TestTwoServersSurviveAKillAndADatabaseCrash(t *testing.T) {
	cluster := testenv.OwnPostgres(t)
	o := office{t, t.TempDir(), cluster.NewDatabase(t)}
	secret := o.run("", "", "token", "create", "ada")
	doomed, first := o.serve()
	survivor, second := o.serve()
	office{t, t.TempDir(), o.db}.run("", "keys are missing", "serve", "--listen", "0")
	stranger := office{t, t.TempDir(), ""}
	stranger.run("", "", "token", "create", "eve")
	office{t, stranger.home, o.db}.run("", "another key", "serve", "--listen", "0")

	const clients, sessions = 64, 24 // so that some chains are written through both servers at once
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: time.Minute}
	var acknowledged sync.Map // of api.Receipt, by session and key
	var done, retries atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	for c := range clients {
		running.Go(func() {
			session := fmt.Sprint("s", c%sessions)
			for n, turn := 0, c/sessions; !stop.Load(); n++ {
				key := fmt.Sprint(c, "-", n)
				for ; !t.Failed(); turn++ {
					r, _ := http.NewRequest(http.MethodPost, []string{first, second}[turn%2]+"/v1/specs",
						strings.NewReader(fmt.Sprintf(`{"agent":"bot","session":%q,"specs":[{"key":%q,"response":"hello"}]}`, session, key)))
					r.Header.Set("Authorization", "Bearer "+secret)
					var got struct {
						api.Sealed
						Detail string
					}
					if response, err := client.Do(r); err == nil {
						err = json.NewDecoder(response.Body).Decode(&got)
						if response.Body.Close(); err == nil && response.StatusCode == http.StatusOK {
							acknowledged.Store([2]string{session, key}, got.Receipts[0])
							done.Add(1)
							break
						} else if err == nil && response.StatusCode != http.StatusServiceUnavailable {
							t.Errorf("%s: %s", response.Status, got.Detail)
							stop.Store(true)
						}
					}
					retries.Add(1)
					time.Sleep(50 * time.Millisecond)
				}
			}
		})
	}
	progress := func() {
		for want, until := done.Load()+400, time.Now().Add(time.Minute); done.Load() < want && !t.Failed(); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(until) {
				t.Error("the clients make no progress")
			}
		}
	}
	progress()
	_ = doomed.Process.Kill()
	_ = doomed.Wait()
	progress()
	if err := cluster.Crash(300 * time.Millisecond); err != nil {
		t.Error(err)
	}
	progress()
	stop.Store(true)
	running.Wait()
	client.CloseIdleConnections()
	_ = survivor.Process.Signal(syscall.SIGTERM)
	if err := survivor.Wait(); err != nil || retries.Load() == 0 {
		t.Errorf("the second server ended with %v, after %d retries", err, retries.Load())
	}

	o.run("", "", "verify")
	l, stored := ledgertest.Open(t, o.home, o.db), int64(0)
	for s := range sessions {
		for _, row := range l.Rows("bot", fmt.Sprint("s", s)) {
			c, meta, _ := row.Decode(nil)
			told, _ := acknowledged.LoadAndDelete([2]string{row.Session, meta.Key})
			if receipt, _ := told.(api.Receipt); receipt.ID != c.ID || receipt.Sequence != row.Sequence {
				t.Errorf("%s has %s at %d, and its client was told %v", row.Session, meta.Key, row.Sequence, told)
			}
			stored++
		}
	}
	if stored != done.Load() {
		t.Errorf("%d capsules were acknowledged, and %d are stored", done.Load(), stored)
	}
}

func TestMigrateKeepsTheLogAndClosesTheOldFile(t *testing.T) {
	old := office{t, t.TempDir(), ""}
	moved, seal := office{t, old.home, testenv.Postgres(t).NewDatabase(t)}, []string{"seal", "--agent", "bot", "--session", "s"}
	old.run(`{"key":"1","prompt":"a \u0000 b"}`, "", seal...)
	old.run("", "", "token", "create", "ada")
	old.run("", "not a PostgreSQL address", "migrate", "--to", "other.db")
	old.run("", "", "migrate", "--to", moved.db, "--owner", "ada")
	for _, args := range [][]string{{"checkpoint"}, {"show", "s", "--json"}, {"token", "list"}} {
		if before, after := old.run("", "", args...), moved.run("", "", args...); before != after {
			t.Errorf("%v gave\n%s\nand now\n%s", args, before, after)
		}
	}
	old.run(`{"key":"2"}`, ": this ledger was moved to postgres://", seal...)
	old.run(`{"key":"2"}`, "in config.yaml there\n", seal...)
	old.run("", "moved before", "migrate", "--to", testenv.Postgres(t).NewDatabase(t))
	moved.run(`{"key":"2"}`, "", seal...)
	moved.run("", "", "verify")
	if sessions := moved.run("", "", "sessions", "--json"); !strings.Contains(sessions, `"owner": "ada"`) {
		t.Error(sessions)
	}
}
