package record_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

// words is an adapter for files of words, each of which is a call.
type words struct{ read *int }

func (words) Info() agent.Info              { return agent.Info{Name: "bot", Title: "Bot"} }
func (words) Roots(agent.Machine) []string  { return nil }
func (words) Matches(path string) bool      { return filepath.Ext(path) == ".words" }
func (w words) Recognises(path string) bool { return w.Matches(path) }

func (w words) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		text, _ := os.ReadFile(src.Path)
		all := strings.Fields(string(text))
		from, _ := strconv.Atoi(string(state))
		session := strings.TrimSuffix(filepath.Base(src.Path), ".words")
		batch := agent.Batch{Session: session, Dir: "/src/" + session, State: []byte(strconv.Itoa(len(all)))}
		for _, word := range all[from:] {
			*w.read++
			spec := capsule.Spec{Key: word, GlobalID: word, Tool: "say"}
			switch word {
			case "panic":
				panic("a bug")
			case "invalid":
				spec.Status = "odd"
			}
			batch.Specs = append(batch.Specs, spec)
		}
		yield(batch, nil)
	}
}

type folder struct {
	*ledgertest.Ledger
	t    *testing.T
	dir  string
	read int
	age  time.Time
}

func newFolder(t *testing.T) *folder {
	return &folder{Ledger: ledgertest.New(t), t: t, dir: t.TempDir(), age: time.Unix(1e9, 0)}
}

func (f *folder) write(name, text string) {
	path := filepath.Join(f.dir, name+".words")
	f.age = f.age.Add(time.Second)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, f.age, f.age)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *folder) sources() []record.Source {
	var finder record.Finder
	finder.Under(words{&f.read}, f.dir)
	return finder.Sources
}

func (f *folder) record(cfg config.Config) *record.Summary {
	f.t.Helper()
	summary, err := recorder(f.t, f.Ledger, cfg).Record(f.t.Context(), f.sources())
	if err != nil {
		f.t.Fatal(err)
	}
	return summary
}

func TestOnlyWhatIsNewIsRead(t *testing.T) {
	f := newFolder(t)
	f.write("s", "a b")
	f.record(config.Config{})
	f.write("s", "a b c")
	if grown, same := f.record(config.Config{}), f.record(config.Config{}); grown.ToolCalls != 1 || same.Capsules != 0 || f.read != 3 {
		t.Errorf("read %d words: %+v, then %+v", f.read, grown, same)
	}
}

func TestTheOlderSessionOwnsSharedHistory(t *testing.T) {
	f := newFolder(t)
	f.write("z/helper", "a h") // older, but it belongs to z
	f.write("z", "a b")
	f.write("fork", "a b c")
	f.record(config.Config{})
	if z, fork := f.Chain("bot", "z").ToolCalls, f.Chain("bot", "fork").ToolCalls; z != 2 || fork != 1 {
		t.Errorf("the parent has %d calls and the fork %d", z, fork)
	}
}

func TestOneBadSourceStopsNoOther(t *testing.T) {
	f := newFolder(t)
	f.write("bad", "panic")
	f.write("odd", "invalid "+strings.Repeat("long", 999))
	f.write("good", "a")
	if s := f.record(config.Config{}); len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Error(), "bad.words") || s.ToolCalls != 2 || s.Gaps != 1 {
		t.Errorf("summary %+v", s)
	}
}

func TestAnExcludedProjectCanBeRecordedLater(t *testing.T) {
	f := newFolder(t)
	f.write("private", "a")
	if s := f.record(config.Config{Exclude: []string{"/src/private"}}); s.Excluded != 1 || f.Chain("bot", "private").Length != 0 {
		t.Errorf("summary %+v", s)
	}
	if s := f.record(config.Config{}); s.ToolCalls != 1 {
		t.Errorf("summary %+v", s)
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	f, elsewhere := newFolder(t), t.TempDir()
	f.write("s", "a")
	_ = os.WriteFile(filepath.Join(elsewhere, "moved.words"), []byte("b"), 0o600)
	for link, target := range map[string]string{"loop": f.dir, "moved": elsewhere, "again": elsewhere, "broken.words": "nowhere"} {
		if err := os.Symlink(target, filepath.Join(f.dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if got := f.sources(); len(got) != 2 {
		t.Errorf("found %v", got)
	}
}

// failing lets some appends through, and then has no room.
type failing struct {
	*ledgertest.Ledger
	left int
}

func (f *failing) Append(ctx context.Context, writes ...ledger.Write) ([]ledger.Result, error) {
	if f.left--; f.left < 0 {
		return nil, errors.New("the disk is full")
	}
	return f.Ledger.Append(ctx, writes...)
}

func TestAFailedRunLosesNothing(t *testing.T) {
	f := newFolder(t)
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprint(&text, i, " ")
	}
	f.write("s", text.String())
	r, _ := record.New(&config.Config{}, &failing{f.Ledger, 1})
	first, err := r.Record(t.Context(), f.sources())
	if second := f.record(config.Config{}); err == nil || first.ToolCalls == 0 || first.ToolCalls+second.ToolCalls != 2000 || len(f.Capsules("bot", "s")) != 2000 {
		t.Errorf("%+v (%v), then %+v", first, err, second)
	}
}
