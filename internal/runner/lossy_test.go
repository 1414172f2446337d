package runner

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/testenv"
)

// lossy stands before a database, and hangs up in place of some of its answers that a write has committed.
func lossy(t *testing.T, address string, losing *atomic.Bool, lost *atomic.Int64) string {
	const socket = ".s.PGSQL.5432"
	dir, real := must(os.MkdirTemp("/tmp", "purser-lossy-")), must(url.Parse(address)).Query().Get("host")
	listener := must(net.Listen("unix", filepath.Join(dir, socket)))
	t.Cleanup(func() { _ = listener.Close(); _ = os.RemoveAll(dir) })
	relay := func(client net.Conn, dice *rand.Rand) {
		defer client.Close()
		server, err := net.Dial("unix", filepath.Join(real, socket))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		for chunk, wrote := make([]byte, 1<<16), false; ; {
			n, err := server.Read(chunk)
			wrote = wrote || bytes.Contains(chunk[:n], []byte("INSERT 0"))
			if bytes.Contains(chunk[:n], []byte("Z\x00\x00\x00\x05I")) { // ready, and in no transaction
				if wrote && losing.Load() && dice.IntN(3) == 0 {
					lost.Add(1)
					return
				}
				wrote = false
			}
			if _, failed := client.Write(chunk[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for seed := uint64(0); ; seed++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, rand.New(rand.NewPCG(seed, 1)))
		}
	}()
	return strings.Replace(address, url.QueryEscape(real), url.QueryEscape(dir), 1)
}

func TestLostAnswersDoubleNothing(t *testing.T) {
	t.Parallel()
	var losing atomic.Bool
	var runs, lost atomic.Int64
	l := ledgertest.Open(t, t.TempDir(), lossy(t, testenv.Postgres(t).NewDatabase(t), &losing, &lost))
	shared := &bench{l: l, t: t, changes: make(chan harness.Lifecycle, 1000)}
	r := shared.worker(func(p play) error {
		p.emit(harness.AssistantThinking, harness.Thinking{Content: "hm"})
		return p.relay(counted(p.prompt(), "true", &runs))
	})
	must(0, r.Open())
	var benches []*bench
	for range 4 {
		benches = append(benches, &bench{Runner: r, l: l, t: t, session: must(r.Create(t.Context(), Plan{Agent: Agent{Name: "bot", Harness: "scripted"}}))})
	}
	losing.Store(true)
	var sending sync.WaitGroup
	var want []string
	for n := range 3 {
		want = append(want, fmt.Sprint(">", n, " assistant.thinking tool_use result() < [end_turn]"))
	}
	for _, b := range benches {
		sending.Go(func() {
			for n := 0; n < len(want); {
				post := message(fmt.Sprint(n))
				post.Key = fmt.Sprint(n)
				if _, err := b.Post(t.Context(), b.session.ID, post); err == nil {
					n++
				} else if !Passing(err) {
					t.Error(err)
					return
				}
			}
		})
	}
	sending.Wait()
	for _, b := range benches {
		equal(t, b.settled(), strings.Join(want, " "))
	}
	losing.Store(false)
	equal(t, runs.Load(), int64(len(benches)*len(want)))
	equal(t, lost.Load() > 5, true)
	l.Capsules("bot", benches[0].session.ID)
}
