package testenv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// A Cluster is a real PostgreSQL in a folder of its own, on a Unix socket and no port.
type Cluster struct {
	bin, dir  string
	databases atomic.Int64
	leash     *os.File // the cluster ends, and its folder goes, when this is closed
}

// ErrNoPostgres reports that PostgreSQL's programs are not installed.
var ErrNoPostgres = errors.New("PostgreSQL's initdb was not found")

// StartCluster starts a cluster that lasts until Stop, or until this process ends.
func StartCluster() (*Cluster, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{path}, found...)
	}
	if len(found) == 0 {
		return nil, ErrNoPostgres
	}
	dir, err := os.MkdirTemp("/tmp", "purser-pg-") // short, as a socket's path must be
	if err != nil {
		return nil, err
	}
	c := &Cluster{bin: filepath.Dir(found[len(found)-1]), dir: dir}
	if os.Getuid() == 0 {
		if err := exec.Command("chown", "nobody", dir).Run(); err != nil {
			return nil, err
		}
	}
	watcher := c.command("/bin/sh", "-c", `trap '' INT TERM; read -r _; "$0/pg_ctl" -D data -m immediate stop; rm -rf "$1"`, c.bin, dir)
	held, leash, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	if watcher.Stdin, c.leash = held, leash; watcher.Start() != nil {
		return nil, errors.New("the cluster's watcher did not start")
	}
	go watcher.Wait() //nolint:errcheck // only to reap it
	if err := c.run("initdb", "--no-sync", "--auth=trust", "--username=purser", "--encoding=UTF8", "--locale=C", "data"); err != nil {
		return nil, err
	}
	return c, c.start()
}

// command runs as nobody if we are root, which PostgreSQL refuses to be.
func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	if os.Getuid() == 0 {
		cmd = exec.Command("setpriv", append([]string{"--reuid=nobody", "--regid=65534", "--clear-groups", program}, args...)...)
	}
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=/usr/bin:/bin"}
	return cmd
}

func (c *Cluster) run(program string, args ...string) error {
	if out, err := c.command(filepath.Join(c.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (c *Cluster) start() error {
	return c.run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", "-c listen_addresses= -c max_connections=200 -k "+c.dir, "start")
}

// Crash ends the database as a power cut would, and starts it again after a pause.
func (c *Cluster) Crash(pause time.Duration) error {
	if err := c.run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop"); err != nil {
		return err
	}
	time.Sleep(pause)
	return c.start()
}

// Stop ends the cluster and removes its files.
func (c *Cluster) Stop() { _ = c.leash.Close() }

// DataDir returns the folder of the cluster's files.
func (c *Cluster) DataDir() string { return filepath.Join(c.dir, "data") }

// Create makes an empty place for a ledger, and returns its address. It is a schema,
// which takes a hundredth of the time of a database.
func (c *Cluster) Create(ctx context.Context) (string, error) {
	address, schema := "postgres://purser@/postgres?host="+url.QueryEscape(c.dir), fmt.Sprint("ledger", c.databases.Add(1))
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE SCHEMA "+schema)
	return address + "&search_path=" + schema, err
}

// NewDatabase is Create for a test.
func (c *Cluster) NewDatabase(t testing.TB) string {
	t.Helper()
	address, err := c.Create(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return address
}

var sharedCluster = sync.OnceValues(StartCluster)

// Postgres returns the cluster that this process's tests share.
func Postgres(t testing.TB) *Cluster { return need(t, sharedCluster) }

// OwnPostgres returns a cluster that a test may crash.
func OwnPostgres(t testing.TB) *Cluster {
	c := need(t, StartCluster)
	t.Cleanup(c.Stop)
	return c
}

func need(t testing.TB, start func() (*Cluster, error)) *Cluster {
	t.Helper()
	c, err := start()
	if errors.Is(err, ErrNoPostgres) {
		Missing(t, "PostgreSQL", "install your system's postgresql package")
	} else if err != nil {
		t.Fatal(err)
	}
	return c
}
