package main

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/purser-project/purser/internal/api"
)

// A filled server has half of its capsules in one session, and the rest in sessions of 25.
type filled struct {
	line
	long   int
	cursor string // half way through the sessions
}

func (b *bench) fill(location string, capsules int) filled {
	const short, step = 25, 500
	s, long := b.serve(location), capsules/2
	var filling sync.WaitGroup
	for c := range 16 {
		filling.Go(func() {
			l := s.connect()
			defer l.conn.Close()
			for n := 0; c == 0 && n < long; n += step {
				l.ask("POST /v1/specs", calls("long", n, step))
			}
			for n := c; n < long/short; n += 16 {
				l.ask("POST /v1/specs", calls(fmt.Sprint("s", n), 0, short))
			}
		})
	}
	filling.Wait()
	l := s.connect()
	defer l.conn.Close()
	var head api.Head
	var half api.Sessions
	_, text := l.ask("GET /v1/checkpoint", nil)
	check(json.Unmarshal(text, &head))
	expect("the log has every capsule", head.Size >= int64(capsules), true)
	_, text = l.ask(fmt.Sprint("GET /v1/sessions?limit=", long/short/2), nil)
	check(json.Unmarshal(text, &half))
	return filled{line{served: s}, long, half.Next}
}

func paging(b *bench) {
	size := pick(b, 1_000_000, 100_000)
	b.onEachStore("Listing and paging", func(store string, place func() string) {
		large, small := b.fill(place(), size), b.fill(place(), 10_000)
		settle()
		large.line, small.line = large.connect(), small.connect()
		for _, page := range []struct {
			name  string
			route func(f filled, round int) string
		}{
			{"The first 50 sessions", func(filled, int) string { return "GET /v1/sessions?limit=50" }},
			{"50 sessions from the middle", func(f filled, _ int) string { return "GET /v1/sessions?limit=50&cursor=" + f.cursor }},
			{"50 capsules from anywhere in a session", func(f filled, round int) string {
				return fmt.Sprint("GET /v1/capsules?agent=bench&session=long&limit=50&from=", round*7919%(f.long-50))
			}},
		} {
			on := func(f filled) func(int) timing {
				return func(round int) timing {
					took, text := f.ask(page.route(f, round), nil)
					var got struct{ Sessions, Capsules []struct{} }
					check(json.Unmarshal(text, &got))
					expect(page.name, len(got.Sessions)+len(got.Capsules), 50)
					return took
				}
			}
			took := interleave(200, on(large), on(small))
			b.table.atMost(fmt.Sprintf("%s, %s: at %s capsules, against 10,000", page.name, store, count(size)), took[0].over(took[1]), 2, times,
				span(took[0].wall)+"; against "+span(took[1].wall))
		}
		large.stop()
		small.stop()
	})
}
