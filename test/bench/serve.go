package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/ledger/sqlite"
	"github.com/purser-project/purser/internal/testenv"
)

// onEachStore calls fn with a source of empty databases.
func (b *bench) onEachStore(measure string, fn func(store string, place func() string)) {
	fn("SQLite", func() string { return b.folder() + "/ledger.db" })
	cluster, err := testenv.StartCluster()
	if errors.Is(err, testenv.ErrNoPostgres) {
		b.table.skip(measure+", PostgreSQL", err.Error())
		return
	}
	check(err)
	defer cluster.Stop()
	fn("PostgreSQL", func() string { return must(cluster.Create(context.Background())) })
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// servers are those that were started, which a failed run must not leave behind.
var servers []*os.Process

// A served is a running `purser serve`, with an agent's token.
type served struct {
	machine
	location, address, token string
	process                  *exec.Cmd
}

func (s *served) purser(args ...string) *exec.Cmd {
	cmd := s.machine.purser(args...)
	cmd.Env = append(cmd.Env, "PURSER_DB="+s.location)
	return cmd
}

func (b *bench) serve(location string) *served {
	s := &served{machine: b.machine(b.folder()), location: location}
	var made api.NewToken
	decode(s.purser("token", "create", "dev", "--json"), &made)
	s.process = s.purser("serve", "--listen", "0", "--json", "--rate", "0")
	out := must(s.process.StdoutPipe())
	check(s.process.Start())
	servers = append(servers, s.process.Process)
	var started struct{ URL string }
	check(json.NewDecoder(out).Decode(&started))
	s.address, s.token = strings.TrimPrefix(started.URL, "http://"), made.Secret
	return s
}

func (s *served) stop() {
	check(s.process.Process.Signal(syscall.SIGTERM))
	check(s.process.Wait())
}

// finish stops the server, and checks that the ledger has all that it was sent.
func (s *served) finish(capsules int) {
	s.stop()
	var got struct{ Capsules int }
	decode(s.purser("verify", "--json"), &got)
	expect("capsules verified", got.Capsules, capsules)
}

// A line is one client's connection. It is lighter than an http.Client, whose own work
// would take from the cores that the server has.
type line struct {
	*served
	conn net.Conn
	in   *bufio.Reader
}

func (s *served) connect() line {
	conn := must(net.Dial("tcp", s.address))
	return line{s, conn, bufio.NewReader(conn)}
}

func (l line) ask(route string, body []byte) (timing, []byte) {
	start := time.Now()
	must(fmt.Fprintf(l.conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", route, l.token, len(body), body))
	response, err := http.ReadResponse(l.in, nil)
	check(err)
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		check(fmt.Errorf("%s: %.300s", route, text))
	}
	return timing{wall: time.Since(start)}, text
}

// calls returns a request that seals n calls, each with about 1 KB of output.
func calls(session string, from, n int) []byte {
	text := fmt.Appendf(nil, `{"agent":"bench","session":%q,"specs":[`, session)
	result := strings.Repeat(`ok  example.com/app/internal/store 0.42s\n`, 24)
	for i := range n {
		text = fmt.Appendf(text, `{"key":"call-%d","tool":"bash","arguments":{"command":"go test ./..."},"result":"%s"},`, from+i, result)
	}
	return append(text[:len(text)-1], "]}"...)
}

// A bare store is a table of capsules, with the ledger's own driver and durability, and
// none of its logic.
type bare struct {
	db.Store
	next int64
}

func openBare(location string) *bare {
	if postgres.Is(location) {
		return &bare{Store: must(postgres.Open(context.Background(), location))}
	}
	return &bare{Store: must(sqlite.Open(context.Background(), location))}
}

// insert commits rows to chains 0, 1 and so on, each at a time.
func (t *bare) insert(rows []capsule.Sealed, each int) {
	args := make([]db.Args, len(rows))
	for i, row := range rows {
		args[i] = db.Args{t.next, int64(i / each), t.next, "call", t.next, row.Hash, row.Signature, string(row.Canonical)}
		t.next++
	}
	check(t.Update(context.Background(), func(tx db.Tx) error {
		return tx.Exec("INSERT INTO capsules (leaf, chain, sequence, kind, at, hash, signature, canonical) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", args...)
	}))
}

// sample returns the last of a session's first capsules.
func (l line) sample(session string) capsule.Sealed {
	var page api.Capsules
	_, text := l.ask("GET /v1/capsules?limit=2&agent=bench&session="+session, nil)
	check(json.Unmarshal(text, &page))
	c := page.Capsules[len(page.Capsules)-1]
	return capsule.Sealed{Canonical: []byte(*c.Canonical), Hash: c.Hash, Signature: c.Signature}
}

const clients = 64

// floor hashes and signs batches on every core, while it inserts the batch before.
func (t *bare) floor(text []byte, batches, each int) timing {
	_, key, _ := ed25519.GenerateKey(nil)
	start, signed := time.Now(), make(chan []capsule.Sealed, 1)
	go func() {
		defer close(signed)
		for range batches {
			rows := make([]capsule.Sealed, clients*each)
			var signing sync.WaitGroup
			for c := range clients {
				signing.Go(func() {
					for i := c * each; i < (c+1)*each; i++ {
						rows[i] = capsule.Sealed{Canonical: text, Hash: capsule.Hash(text)}
						rows[i].Sign(key, start)
					}
				})
			}
			signing.Wait()
			signed <- rows
		}
	}()
	for rows := range signed {
		t.insert(rows, each)
	}
	return timing{wall: time.Since(start)}
}

// manyClients has each client write to its own chain, and wait for each answer. The floor
// commits the same rows in the largest batches that such clients allow.
func manyClients(b *bench) {
	const rounds = 5
	b.onEachStore("64 clients", func(store string, place func() string) {
		for _, each := range []int{1, 8} {
			s, floor, requests := b.serve(place()), openBare(place()), pick(b, 160, 40)/each
			lines := make([]line, clients)
			for c := range lines {
				lines[c] = s.connect()
			}
			lines[0].ask("POST /v1/specs", calls("sample", 0, 2))
			row := lines[0].sample("sample")
			took := interleave(rounds, func(round int) timing {
				start := time.Now()
				var sending sync.WaitGroup
				for c, l := range lines {
					sending.Go(func() {
						for n := range requests {
							l.ask("POST /v1/specs", calls(fmt.Sprint("s", c), (round*requests+n)*each, each))
						}
					})
				}
				sending.Wait()
				lines[0].ask("GET /v1/checkpoint", nil) // the log's work counts too
				return timing{wall: time.Since(start)}
			}, func(int) timing {
				// Or the floor would share the cores with the server's search index.
				pid := fmt.Sprint(s.process.Process.Pid)
				output(exec.Command("sh", "-c", "kill -STOP "+pid))
				defer output(exec.Command("sh", "-c", "kill -CONT "+pid))
				return floor.floor(row.Canonical, requests, each)
			})
			n := clients * requests * each
			s.finish(rounds*n + 2)
			check(floor.Close())
			b.table.atLeast(fmt.Sprintf("64 clients, %d to a request, %s: share of the floor", each, store), took[1].over(took[0]), 1.0/3, percent,
				digits(float64(n)/took[0].wall.Seconds())+" capsules a second; against "+digits(float64(n)/took[1].wall.Seconds()))
		}
	})
}

// oneDecision sets a decision over HTTP against the commit of one such row.
func oneDecision(b *bench) {
	b.onEachStore("A decision over HTTP", func(store string, place func() string) {
		s, floor, rounds := b.serve(place()), openBare(place()), pick(b, 2000, 300)
		l := s.connect()
		decide := func(n int) timing {
			took, text := l.ask("POST /v1/decisions", fmt.Appendf(nil,
				`{"agent":"bench","session":"s","cwd":"/work/app","tool":"bash","arguments":{"command":"go test -run Test%d ./..."}}`, n))
			expect("the call may run", bytes.Contains(text, []byte(`"run":true`)), true)
			return took
		}
		decide(-1)
		row := []capsule.Sealed{l.sample("s")}
		took := interleave(rounds, decide, func(int) timing {
			start := time.Now()
			floor.insert(row, 1)
			return timing{wall: time.Since(start)}
		})
		s.finish(rounds + 1)
		check(floor.Close())
		b.table.atMost("A decision over HTTP, "+store+": against a bare durable insert", took[0].over(took[1]), 3, times,
			span(took[0].wall)+"; against "+span(took[1].wall))
	})
}
