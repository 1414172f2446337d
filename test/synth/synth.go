// Package synth makes Claude Code and Codex transcripts of realistic shape from
// a seed. The mix of rows and the sizes of their parts follow published
// transcripts; the text is invented. The same seed gives the same bytes.
//
//	totals, err := synth.Fill(home, 1, 10<<20) // 10 MB where the agents keep theirs
//
//	s := synth.New(synth.Claude, 7)            // or one session, a turn at a time
//	err := s.Append(home, s.Turn(5))
package synth

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The agents, by the names that purser gives them.
const (
	Claude = "claude-code"
	Codex  = "codex"
)

// Totals is what was generated, and so what a recording must hold.
type Totals struct {
	Sessions int
	Prompts  int
	Calls    int // each has its result
	Failed   int // of Calls
	Bytes    int64
}

// Add adds u to t.
func (t *Totals) Add(u Totals) {
	t.Sessions += u.Sessions
	t.Prompts += u.Prompts
	t.Calls += u.Calls
	t.Failed += u.Failed
	t.Bytes += u.Bytes
}

// A Session is one transcript, which grows by turns.
type Session struct {
	Agent  string
	ID     string
	Cwd    string // may be changed before the first turn
	Totals Totals // of the turns so far

	rand         *rand.Rand
	started, now time.Time
	rows         []byte
	lastRow      string
	used         tokens
}

// New starts a session. Sessions with different seeds share no id.
func New(agent string, seed uint64) *Session {
	s := &Session{Agent: agent, Totals: Totals{Sessions: 1}, rand: rand.New(rand.NewPCG(seed, uint64(len(agent))))}
	s.ID = s.uuid()
	s.Cwd = fmt.Sprintf("/home/dev/project%d", s.rand.IntN(40))
	s.started = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(s.rand.IntN(180*24*3600)) * time.Second)
	s.now = s.started
	return s
}

// Turn returns the next lines: a prompt, that many tool calls with their
// results, and a reply.
func (s *Session) Turn(calls int) []byte {
	s.rows = nil
	if s.Agent == Codex {
		s.codexTurn(calls)
	} else {
		s.claudeTurn(calls)
	}
	s.Totals.Add(Totals{Prompts: 1, Calls: calls, Bytes: int64(len(s.rows))})
	return s.rows
}

// Path returns where the agent would keep the transcript.
func (s *Session) Path(home string) string {
	if s.Agent == Codex {
		name := "rollout-" + s.started.Format("2006-01-02T15-04-05") + "-" + s.ID + ".jsonl"
		return filepath.Join(home, ".codex", "sessions", filepath.FromSlash(s.started.Format("2006/01/02")), name)
	}
	return filepath.Join(home, ".claude", "projects", strings.ReplaceAll(s.Cwd, "/", "-"), s.ID+".jsonl")
}

// Append adds lines to the transcript at Path, which it creates if need be.
func (s *Session) Append(home string, lines []byte) error {
	path := s.Path(home)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Close())
}

// Fill writes whole sessions under home until they hold size bytes. Two in three
// are Claude Code's. Most are a few turns long, and some run to megabytes.
func Fill(home string, seed uint64, size int64) (Totals, error) {
	var all Totals
	for n := uint64(0); all.Bytes < size; n++ {
		s := New([]string{Claude, Codex, Claude}[n%3], seed<<32|n)
		var lines []byte
		for turns := s.draw(turnsInSession); turns > 0 && all.Bytes+s.Totals.Bytes < size; turns-- {
			lines = append(lines, s.Turn(s.draw(callsInTurn))...)
		}
		if err := s.Append(home, lines); err != nil {
			return all, err
		}
		all.Add(s.Totals)
	}
	return all, nil
}

// row adds a line. Strings from text and quote are JSON already.
func (s *Session) row(format string, args ...any) {
	s.rows = append(fmt.Appendf(s.rows, format, args...), '\n')
}

// tick moves the clock on and returns the time.
func (s *Session) tick() string {
	s.now = s.now.Add(time.Duration(1+s.rand.IntN(3000)) * time.Millisecond)
	return s.now.Format("2006-01-02T15:04:05.000Z")
}

func (s *Session) uuid() string {
	a, b := s.rand.Uint64(), s.rand.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>52, b&0xffffffffffff)
}

func (s *Session) id(prefix string) string {
	return fmt.Sprintf("%s_%016x%08x", prefix, s.rand.Uint64(), s.rand.Uint32())
}

func (s *Session) chance(percent int) bool { return s.rand.IntN(100) < percent }

// fails decides whether a command fails, and counts it.
func (s *Session) fails() bool {
	if !s.chance(12) {
		return false
	}
	s.Totals.Failed++
	return true
}

type tokens struct{ input, cached, output int }

// spend returns the tokens of one request.
func (s *Session) spend() tokens {
	t := tokens{1 + s.rand.IntN(2000), 10_000 + s.rand.IntN(90_000), 20 + s.rand.IntN(600)}
	s.used = tokens{s.used.input + t.input, s.used.cached + t.cached, s.used.output + t.output}
	return t
}
