package ledger

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"
)

const BacklogLimit = backlogLimit

// AppendTogether makes each write an append of its own, and has them share a transaction in their order.
func (l *Ledger) AppendTogether(ctx context.Context, writes ...Write) (results []Result, errs []error) {
	results, errs = make([]Result, len(writes)), make([]error, len(writes))
	done := make(chan struct{})
	l.line.lanes <- struct{}{}
	for i, w := range writes {
		go func() {
			var own []Result
			if own, errs[i] = l.Append(ctx, w); errs[i] == nil {
				results[i] = own[0]
			}
			done <- struct{}{}
		}()
		for waiting := 0; waiting <= i; time.Sleep(20 * time.Microsecond) {
			l.line.mu.Lock()
			waiting = len(l.line.waiting)
			l.line.mu.Unlock()
		}
	}
	<-l.line.lanes
	for range writes {
		<-done
	}
	return results, errs
}

// Backlogged counts the marks in the stored backlog.
func (r *Reader) Backlogged() (int, error) {
	late, err := readBacklog(r.tx)
	return len(late), err
}

func FuzzParseBacklog(f *testing.F) {
	row := lateMark{markKey{7, digestOf("a")}, mark{sequence: 300, print: "print"}.encode()}.appendTo(nil)
	f.Add(row)
	f.Add(append(slices.Clone(row), row[:len(row)-1]...))
	f.Add(lateMark{markKey{backlogScope, digestOf("a")}, nil}.appendTo(nil))
	f.Fuzz(func(t *testing.T, row []byte) {
		late := parseBacklog(nil, row)
		var again []byte
		for _, m := range late {
			if again = m.appendTo(again); m.scope <= 0 {
				t.Errorf("a mark of scope %d", m.scope)
			}
		}
		same := func(a, b lateMark) bool { return a.markKey == b.markKey && bytes.Equal(a.value, b.value) }
		if !slices.EqualFunc(late, parseBacklog(nil, again), same) || len(again) > len(row) {
			t.Errorf("%x was read as %x", row, again)
		}
	})
}
