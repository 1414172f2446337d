package voice

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/purser-project/purser/internal/voice/live"
)

// Limits in bytes. The service takes in about 1,000 a second, so a flood must shrink.
const (
	maxRecord  = 8000
	maxWaiting = 16_000
	maxTools   = 3600 // of calls that went well, in one batch
	maxHistory = 4500
	maxPast    = 1500 // of one record in the history
)

// batchTime is how long a record waits for others.
const batchTime = time.Second

// A feed holds the agent's records until the voice can take them, in bounded memory.
type feed struct {
	waiting   []Record
	since     time.Time
	urgent    bool
	tools     int // calls that were left out
	others    int // other records that were left out
	news      []string
	history   []string // the latest records, for the start of a session
	forgotten int
}

func (f *feed) add(r Record, listening bool, now time.Time) {
	if r.Text != "" {
		f.history = append(f.history, middleCut(r.Text, maxPast))
		for total(f.history, func(text string) int { return len(text) + 1 }) > maxHistory {
			f.history, f.forgotten = slices.Delete(f.history, 0, 1), f.forgotten+1
		}
	}
	if !listening {
		return
	} else if f.urgent = f.urgent || r.Urgent; r.Text == "" {
		return
	} else if len(f.waiting) == 0 {
		f.since = now
	}
	r.Text = middleCut(r.Text, maxRecord)
	f.waiting = append(f.waiting, r)
	for total(f.waiting, toolSize) > maxTools && len(f.waiting) > 1 {
		i := slices.IndexFunc(f.waiting[:len(f.waiting)-1], func(r Record) bool { return r.Tool })
		if i < 0 {
			break
		}
		f.waiting, f.tools = slices.Delete(f.waiting, i, i+1), f.tools+1
	}
	for total(f.waiting, func(r Record) int { return len(r.Text) }) > maxWaiting {
		f.waiting, f.others = slices.Delete(f.waiting, 0, 1), f.others+1
	}
}

func toolSize(r Record) int {
	if r.Tool {
		return len(r.Text)
	}
	return 0
}

func total[T any](all []T, size func(T) int) (n int) {
	for _, one := range all {
		n += size(one)
	}
	return n
}

// announce has the voice say something of ours, once it has the records that came before.
func (f *feed) announce(text string) {
	if !slices.Contains(f.news, text) {
		f.news = append(f.news, text)
	}
}

// retract drops an announcement that is no longer true, if it still waits.
func (f *feed) retract(start string) {
	f.news = slices.DeleteFunc(f.news, func(text string) bool { return strings.HasPrefix(text, start) })
}

func (f *feed) due(now time.Time) bool {
	return len(f.news) > 0 || len(f.waiting) > 0 && (f.urgent || now.Sub(f.since) >= batchTime)
}

// An addition is one append.
type addition struct {
	channel          live.Channel
	delegation, text string
}

// take returns all that waits. The agent's words go only as silent context, and each part says what it is.
func (f *feed) take() (all []addition) {
	var lines []string
	if f.tools+f.others > 0 {
		lines = append(lines, fmt.Sprintf("(left out: %d events of calls that went well, and %d others)", f.tools, f.others))
	}
	for _, r := range f.waiting {
		lines = append(lines, r.Text)
	}
	parts := split(strings.Join(lines, "\n"), live.MaxAppend-len(logLabel+" 999/999]\n"))
	for i, part := range parts {
		label := logLabel + "]\n"
		if len(parts) > 1 {
			label = fmt.Sprintf("%s %d/%d]\n", logLabel, i+1, len(parts))
		}
		all = append(all, addition{channel: live.Thinking, text: label + part})
	}
	for _, text := range f.news {
		all = append(all, addition{channel: live.Commentary, text: text})
	}
	f.forget()
	f.news = nil
	return all
}

// forget drops the records that wait, as when a new session has them as history.
func (f *feed) forget() { f.waiting, f.urgent, f.tools, f.others = nil, false, 0, 0 }

func (f *feed) past() string {
	if len(f.history) == 0 {
		return ""
	}
	return fmt.Sprintf("%s so far, without %d older events]\n%s", logLabel, f.forgotten, strings.Join(f.history, "\n"))
}

// split cuts a text into parts of up to limit bytes, at a line's end or a space where one is near.
func split(text string, limit int) (parts []string) {
	for len(text) > limit {
		end := boundary(text, limit)
		if at := strings.LastIndexByte(text[:end], '\n'); at > limit/2 {
			end = at + 1
		} else if at := strings.LastIndexByte(text[:end], ' '); at > limit*3/4 {
			end = at + 1
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	if text != "" {
		parts = append(parts, text)
	}
	return parts
}

// boundary returns the start of the character at a byte.
func boundary(text string, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}

// middleCut returns valid text of up to limit bytes, which shares no memory with a longer one.
func middleCut(text string, limit int) string {
	if !utf8.ValidString(text) { // far quicker than mending, and audio may be waiting for the lock
		text = strings.ToValidUTF8(text, "?")
	}
	if len(text) <= limit {
		return text
	}
	keep := limit/2 - 24
	head, tail := boundary(text, keep), boundary(text, len(text)-keep)
	return fmt.Sprintf("%s…(%d bytes cut)…%s", text[:head], tail-head, text[tail:])
}
