package record

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// reading turns sources into groups of steps, while earlier groups are being sealed.
type reading struct {
	*Recorder
	send func([]step) bool

	from        *origin // of the source being read
	group       []step
	specs, size int
	stopped     bool
	left        int // sources in excluded projects
	problems    []error
}

func (r *reading) all(tasks []task) {
	for i := 0; i < len(tasks) && !r.stopped; i++ {
		if err := r.read(&tasks[i]); err != nil && !errors.Is(err, fs.ErrNotExist) { // agents delete their transcripts
			if !strings.Contains(err.Error(), tasks[i].Path) {
				err = fmt.Errorf("%s: %w", tasks[i].Path, err)
			}
			r.problems = append(r.problems, err)
		}
	}
	r.flush()
}

func (r *reading) read(t *task) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("a bug in purser stopped the reading: %v", failure)
		}
	}()
	name, stamp := t.Adapter.Info().Name, t.Stamp
	// A source has no state until it has given a spec, so it is judged whole each time.
	told, idle := len(t.state) > 0, true
	var behind int64
	t.stamp, r.from = "", &origin{path: t.Path}
	for batch, err := range t.Adapter.Read(t.Source.Source, t.state) {
		if err != nil || r.stopped || r.from.refused.Load() {
			return err
		}
		// With no position stored, a later run can still record these.
		if r.excludes(batch.Dir) {
			r.left++
			return nil
		}
		if r.Session != "" && !strings.HasPrefix(batch.Session, r.Session) {
			return nil
		}
		if len(batch.Specs) > 0 {
			if err := ledger.CheckChain(name, batch.Session, format.FromTranscript); err != nil {
				return err
			}
			told = true
		}
		if !told {
			idle = idle && batch.Idle
			continue
		}
		if t.state = batch.State; !batch.More {
			t.stamp = stamp
		}
		r.batch(t, name, batch, min(batch.Progress, t.Size)-behind)
		behind = min(batch.Progress, t.Size)
	}
	if !told && !idle && t.Size > 0 {
		return ErrNothingRead // with no position stored, a newer purser will read it
	}
	if t.stamp == "" {
		t.stamp = stamp
		r.add(step{Write: ledger.Write{Swaps: t.swap()}, progress: t.Size - behind})
	}
	return nil
}

// ErrNothingRead reports a transcript that gave nothing, and is not known to be an empty session.
var ErrNothingRead = errors.New("it holds nothing that purser can read; a newer purser may know its format")

// batch adds a batch in steps of bounded size. Only the last moves the position.
func (r *reading) batch(t *task, name string, batch agent.Batch, progress int64) {
	specs := batch.Specs
	if len(r.cfg.Exclude) > 0 {
		specs, _ = r.admit(specs, &t.left)
	}
	mend(specs, t.Path)
	p := r.cleaner.prepare(join(specs), &t.dotenv)
	next := step{Write: ledger.Write{Agent: name, Session: batch.Session, Origin: format.FromTranscript, Dir: r.cleaner.Text(batch.Dir)}}
	start := 0
	for i := range p.specs {
		if next.size += weight(&p.specs[i]); (i+1-start >= groupSpecs || next.size >= groupBytes) && i+1 < len(p.specs) {
			next.Specs, next.redacted = p.specs[start:i+1], p.redacted[start:i+1]
			r.add(next)
			start, next.size = i+1, 0
		}
	}
	next.Specs, next.redacted, next.Swaps, next.progress = p.specs[start:], p.redacted[start:], t.swap(), progress
	r.add(next)
}

func weight(s *capsule.Spec) int {
	return len(s.Prompt) + len(s.Narrative) + len(s.Thinking) + len(s.Response) + len(s.Arguments) + len(s.Result) + len(s.Structured)
}

func (r *reading) add(s step) {
	s.from = r.from
	if r.specs+len(s.Specs) > groupSpecs*3/2 || r.size+s.size > groupBytes*3/2 {
		r.flush()
	}
	r.group, r.specs, r.size = append(r.group, s), r.specs+len(s.Specs)+1, r.size+s.size
	if r.specs >= groupSpecs || r.size >= groupBytes {
		r.flush()
	}
}

func (r *reading) flush() {
	if len(r.group) > 0 && !r.stopped {
		r.stopped = !r.send(r.group)
	}
	r.group, r.specs, r.size = nil, 0, 0
}
