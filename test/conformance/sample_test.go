// Package conformance holds every adapter to the same behaviour, through the built
// binary. docs/writing-an-adapter.md describes the sample that each one brings.
package conformance

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/testenv"
)

const module = "github.com/purser-project/purser/"

// A sample is an adapter's testdata/conformance.json.
type sample struct {
	// Transcripts maps a path in the home to a file in the repository. A file of SQL
	// stands for the database that it builds.
	Transcripts map[string]string `json:"transcripts"`
	Totals      totals            `json:"totals"`

	// Settings maps a path in the home to text of the user's own.
	Settings map[string]string `json:"settings"`
	// AfterTurn is the payload that has the transcripts recorded.
	AfterTurn json.RawMessage `json:"after_turn"`

	// BeforeCall is the payload that announces the shell command {command}.
	BeforeCall json.RawMessage `json:"before_call"`
	// Refusal is the reply that stops a call, with {reason} for each text that says why.
	Refusal json.RawMessage `json:"refusal"`
	// Pass is the reply that lets it through, if that is not silence.
	Pass json.RawMessage `json:"pass"`
}

type totals struct {
	Calls    int            `json:"tool_calls"`
	Failed   int            `json:"failed"`
	NoResult int            `json:"no_result"`
	Gaps     int            `json:"gaps"`
	Tokens   capsule.Tokens `json:"tokens"`
}

// loadSample finds the sample beside the adapter's code, and fails unless it has what
// the adapter's abilities call for.
func loadSample(t *testing.T, a agent.Adapter) (s sample, err error) {
	folder := strings.TrimPrefix(reflect.Indirect(reflect.ValueOf(a)).Type().PkgPath(), module)
	name := folder + "/testdata/conformance.json"
	text, err := os.ReadFile(testenv.Root(t, name))
	if err != nil {
		return s, fmt.Errorf("the adapter has no sample; docs/writing-an-adapter.md says how to write %s", name)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, fmt.Errorf("%s: %w", name, err)
	}
	_, hooks := a.(agent.Hooker)
	_, gates := a.(agent.Gater)
	switch {
	case len(s.Transcripts) == 0 || s.Totals.Calls == 0:
		return s, fmt.Errorf("%s needs transcripts with a tool call, and their totals", name)
	case hooks && (len(s.Settings) == 0 || s.AfterTurn == nil):
		return s, fmt.Errorf("%s needs settings and after_turn, since the adapter has hooks", name)
	case gates && (!bytes.Contains(s.BeforeCall, []byte("{command}")) || !bytes.Contains(s.Refusal, []byte("{reason}"))):
		return s, fmt.Errorf("%s needs before_call with {command} and refusal with {reason}, since the adapter gates", name)
	}
	return s, nil
}

// files returns the content of each transcript.
func (s sample) files(t *testing.T) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for name, source := range s.Transcripts {
		content, err := os.ReadFile(testenv.Root(t, source))
		must(t, err)
		if filepath.Ext(source) == ".sql" {
			path := filepath.Join(t.TempDir(), "sample.db")
			execute(t, path, "PRAGMA synchronous = OFF;"+string(content))
			content, err = os.ReadFile(path)
			must(t, err)
		}
		files[name] = content
	}
	return files
}

func execute(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec(statements)
	must(t, err)
	must(t, db.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
