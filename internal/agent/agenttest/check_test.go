package agenttest_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// faulty is an adapter and its parser. It saves no state, so its count of records
// starts again in every run.
type faulty struct {
	agent.Adapter `json:"-"`
	spec          func(count int) capsule.Spec
	count         int
}

func (*faulty) Recognises(string) bool          { return true }
func (*faulty) Session() (string, string, bool) { return "s", "", true }

func (f *faulty) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return jsonl.Read(src, state, 1, func() jsonl.Parser { return &faulty{spec: f.spec} })
}

func (f *faulty) Parse(_ jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	f.count++
	return append(specs, f.spec(f.count)), nil
}

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestFaultyAdaptersAreCaught(t *testing.T) {
	clock := 0
	always := func(s capsule.Spec) func(int) capsule.Spec { return func(int) capsule.Spec { return s } }
	for want, spec := range map[string]func(int) capsule.Spec{
		"depends on where it is cut": func(count int) capsule.Spec { return capsule.Spec{Key: fmt.Sprint(count)} },
		"again added":                func(int) capsule.Spec { clock++; return capsule.Spec{Key: fmt.Sprint(clock)} },
		`"key" is missing`:           always(capsule.Spec{}),
		"a result carries usage":     always(capsule.Spec{Key: "k", Kind: capsule.KindResult, Usage: capsule.Tokens{Input: 1}.Usage()}),
		"is not JSON":                always(capsule.Spec{Key: "k", Arguments: []byte("{")}),
		"the side effect":            always(capsule.Spec{Key: "k", SideEffects: []string{"made a.txt"}}),
	} {
		c := &complaints{TB: t}
		agenttest.CutInvariant(c, &faulty{spec: spec}, agenttest.Write(t, "s.jsonl", "{}", "{}", "{}"))
		if !strings.Contains(c.text, want) {
			t.Errorf("want a complaint with %q, got %.200q", want, c.text)
		}
	}
}
