package mcpproxy

import (
	"bufio"
	"context"
	"io"
	"strconv"
	"strings"
	"time"
)

// An eventStream reads server-sent events, and remembers what is needed to resume them.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// read hands on each message until the stream ends or handle returns false. An event
// that was cut off is dropped, as the format demands.
func (s *eventStream) read(body io.Reader, handle func(*frame) bool) {
	r := bufio.NewReaderSize(&lineFeeds{r: body}, 64<<10)
	if first, _ := r.Peek(1); string(first) == "\xef" { // a byte-order mark
		_, _ = r.Discard(3)
	}
	data, kind, id := &frame{}, "", s.lastID
	for {
		if next(r, "data:") {
			if next(r, " "); data.size > 0 {
				_, _ = data.Write([]byte("\n"))
			}
			if copyLine(data, r) != nil {
				return
			}
			continue
		}
		var line frame
		if copyLine(&line, r) != nil {
			return
		}
		field, value, _ := strings.Cut(string(line.text), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line.size == 0:
			s.lastID = id
			if data.size > 0 && (kind == "" || kind == "message") && !handle(data) {
				return
			}
			data, kind = &frame{}, ""
		case field == "event":
			kind = value
		case field == "id":
			id = value
		case field == "retry":
			if ms, err := strconv.ParseUint(value, 10, 31); err == nil {
				s.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// next consumes the prefix if it comes next. It never waits for more than the line has.
func next(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if have, _ := r.Peek(n); string(have) != prefix[:n] {
			return false
		}
	}
	_, _ = r.Discard(len(prefix))
	return true
}

// lineFeeds turns the three line endings of an event stream into one.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	out := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			out = append(out, '\n')
		} else if c != '\n' || !l.afterCR {
			out = append(out, c)
		}
		l.afterCR = c == '\r'
	}
	return len(out), err
}

// pause waits as long as the server asked before a stream is resumed.
func (s *eventStream) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(max(s.retry, 100*time.Millisecond)):
		return true
	}
}
