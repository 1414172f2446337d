package agenttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
)

// breach returns the first way in which a spec breaks the adapters' contract.
func breach(s *capsule.Spec) error {
	if err := s.Validate(); err != nil {
		return err
	}
	if s.Kind == capsule.KindResult && s.Usage != nil {
		return errors.New("a result carries usage")
	}
	for _, raw := range []json.RawMessage{s.Arguments, s.Result, s.Structured} {
		if len(raw) > 0 && !jsontext.Value(raw).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
			return fmt.Errorf("%.80q is not JSON", raw)
		}
	}
	for _, effect := range s.SideEffects {
		if verb, path, _ := strings.Cut(effect, " "); path == "" || verb != "wrote" && verb != "edited" && verb != "deleted" {
			return fmt.Errorf("the side effect %q is not wrote, edited or deleted PATH", effect)
		}
	}
	return nil
}

// CutInvariant checks that a file which grows gives the same entries wherever it
// was cut between runs: at random bytes, and just before and after newlines. It
// also checks that reading it again from the start adds nothing.
func CutInvariant(t testing.TB, a agent.Adapter, path string) {
	t.Helper()
	const stages = 60
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE(content)), 0))
	var cuts []int
	for i, c := range content {
		if c == '\n' {
			cuts = append(cuts, i+random.IntN(2))
		}
	}
	random.Shuffle(len(cuts), func(i, j int) { cuts[i], cuts[j] = cuts[j], cuts[i] })
	cuts = cuts[:min(len(cuts), 4*stages)]
	for range stages {
		cuts = append(cuts, random.IntN(len(content)+1))
	}
	slices.Sort(cuts)
	if err := staged(t, a, filepath.Base(path), content, cuts); err != nil {
		t.Fatal(err)
	}
}

// Fuzz is the body of a fuzz target for a file that grows. The adapter may refuse
// the content, but must not panic, break the contract or depend on the cut.
//
//	f.Fuzz(func(t *testing.T, data []byte, cut uint) { agenttest.Fuzz(t, Adapter{}, "s.jsonl", data, cut) })
func Fuzz(t testing.TB, a agent.Adapter, name string, content []byte, cut uint) {
	t.Helper()
	content = append(slices.Clip(content), '\n') // or its last line might still wait
	_ = staged(t, a, name, content, []int{int(cut % uint(len(content)))})
}

func staged(t testing.TB, a agent.Adapter, name string, content []byte, cuts []int) error {
	t.Helper()
	path, pieces, from := filepath.Join(t.TempDir(), name), New(t, a), 0
	for _, cut := range append(cuts, len(content)) {
		write(t, path, os.O_APPEND, content[from:cut])
		if err := pieces.Read(Source(t, path)); err != nil {
			return err
		}
		from = cut
	}
	a.Recognises(path) // either answer will do, but not a panic
	whole := New(t, a)
	if err := whole.Read(Source(t, path)); err != nil {
		return err
	}
	// Gaps that precede every readable record are sealed under a guess at the session.
	for i := 0; i < min(len(whole.Entries), len(pieces.Entries)) && whole.Entries[i].Kind == capsule.KindGap; i++ {
		pieces.Entries[i].Session = whole.Entries[i].Session
	}
	if !reflect.DeepEqual(whole.Entries, pieces.Entries) {
		t.Errorf("%s depends on where it is cut (-whole +pieces):\n%.3000s", name, cmp.Diff(whole.Entries, pieces.Entries))
	}
	if before := len(whole.Entries); len(whole.Forget().Record(path).Entries) != before {
		t.Errorf("reading %s again added %q", name, whole.Entries[before].Key)
	}
	return nil
}
