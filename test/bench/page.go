package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/test/synth"
)

// explorer serves a short session and a long one, and has web/test/measure.ts open them in Chromium.
func explorer(b *bench) {
	m := b.machine(b.folder())
	short, shortLength := m.sessionOf(1, 500)
	long, longLength := m.sessionOf(2, pick(b, 50_000, 5000))
	server := m.purser("serve", "--listen", "0", "--json")
	out, err := server.StdoutPipe()
	check(err)
	check(server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	var served struct{ URL, Token string }
	check(json.NewDecoder(out).Decode(&served))
	b.table.atMost("The explorer's page, gzipped", gzipped(served.URL), 150e3, size, "")

	name := fmt.Sprintf("The explorer's first paint of %s capsules, against %s", count(longLength), count(shortLength))
	browser := testenv.FindChromium()
	if _, err := os.Stat(filepath.Join("node_modules", "@playwright")); err != nil || browser == "" {
		b.table.skip(name, "it needs Chromium, and the packages that scripts/setup installs")
		return
	}
	node, err := exec.LookPath(filepath.Join(os.Getenv("PURSER_TEST_CACHE"), "node", "bin", "node"))
	if err != nil {
		node = "node" // scripts/setup found it recent enough
	}
	var got struct {
		Paints             [2][]float64
		Frames, Afterwards []float64
		Verified, Scrolled float64
		Verdict            string
	}
	decode(exec.Command(node, filepath.Join("web", "test", "measure.ts"), browser, served.URL, served.Token, pick(b, "5", "3"), short, long), &got)
	expect("the page's verdict", got.Verdict, fmt.Sprintf("Verified in this browser %s capsules", count(longLength)))
	expect("the page scrolled while it verified", got.Scrolled > 1000, true)
	at := func(times []float64, q float64) float64 {
		slices.Sort(times)
		return times[int(q*float64(len(times)-1))]
	}
	ms := func(x float64) string { return span(time.Duration(x * float64(time.Millisecond))) }
	first, against := at(got.Paints[1], 0.5), at(got.Paints[0], 0.5)
	b.table.atMost(name, first/against, 2, times, ms(first)+" against "+ms(against))
	b.table.atMost("Scrolling while those are verified: the 99th percentile of frames", at(got.Frames, 0.99), 100, ms,
		fmt.Sprintf("median %s, longest %s; afterwards %s, median %s; all verified in %s",
			ms(at(got.Frames, 0.5)), ms(at(got.Frames, 1)), ms(at(got.Afterwards, 0.99)), ms(at(got.Afterwards, 0.5)), ms(got.Verified)))
}

// sessionOf records a session of at least so many capsules, and returns its name and length.
func (m machine) sessionOf(seed uint64, capsules int) (name string, length int) {
	const calls = 8
	s := synth.New(synth.Claude, seed)
	for length < capsules {
		for range (capsules-length)/(3*calls) + 1 {
			check(s.Append(m.home, s.Turn(calls)))
		}
		var added recorded
		decode(m.purser("record", "--json"), &added)
		length += added.Capsules
	}
	return synth.Claude + "/" + s.ID, length
}

func gzipped(url string) float64 {
	response, err := http.Get(url)
	check(err)
	defer response.Body.Close()
	expect("the page's status", response.StatusCode, http.StatusOK)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = io.Copy(w, response.Body)
	check(err)
	check(w.Close())
	return float64(packed.Len())
}
