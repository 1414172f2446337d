package export

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/verify"
	"github.com/purser-project/purser/internal/verify/files"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A history is a real ledger, with short ways to live in it.
type history struct {
	*ledgertest.Ledger
	t     testing.TB
	first ed25519.PrivateKey
	n     int
}

func newHistory(t testing.TB) *history {
	l := ledgertest.New(t)
	return &history{Ledger: l, t: t, first: l.Keys().Capsule()}
}

func (h *history) seal(session string, specs ...capsule.Spec) {
	h.MustAppend(ledger.Write{Agent: "bot", Session: session, Origin: format.FromSDK, Specs: specs})
}

func (h *history) call(session string) capsule.Spec {
	h.n++
	key := fmt.Sprint("call ", h.n)
	spec := capsule.Spec{Key: key, GlobalID: key, Tool: "shell", Arguments: []byte(`{"command":"make é 😀"}`), Result: []byte(`"ok\n"`)}
	h.seal(session, spec)
	return spec
}

// decide has the gate pass the next call, under a policy that bears the session's name.
func (h *history) decide(session string) {
	digest, id := "sha256:policy of "+session, fmt.Sprint("call ", h.n+1)
	h.MustAppend(ledger.Write{Agent: format.OwnAgent, Session: format.OwnSession, Origin: format.FromGate, Specs: []capsule.Spec{
		{Key: digest, Kind: format.KindPolicy, Structured: must(json.Marshal(format.Policy{Digest: digest, Text: "rules: []"}))},
	}}, ledger.Write{Agent: "bot", Session: session, Origin: format.FromGate, Specs: []capsule.Spec{
		{Key: "decision " + id, Kind: format.KindDecision, CallID: id, Structured: must(json.Marshal(format.Decision{Verdict: "allow", Policy: digest}))},
	}})
}

func (h *history) rotate() { must(h.Rotate(h.t.Context(), "yearly")) }

func (h *history) erase(session string, sequences ...int64) {
	must(h.Erase(h.t.Context(), ledger.Erasure{Agent: "bot", Session: session, Sequences: sequences, By: "dev", Reason: "a secret"}))
}

func (h *history) checkpoint() (signed string) {
	h.MustView(func(r *ledger.Reader) error { signed = must(r.Log()).Checkpoint; return nil })
	return signed
}

// sample has three sessions. "main" has five capsules, of which 1 is erased, 2 is a
// decision and 4 has the second key. "private" runs beside it, and "fork" ends the log.
func sample(t testing.TB) (h *history, earlier string) {
	h = newHistory(t)
	shared := h.call("main")
	h.call("main")
	h.decide("private")
	h.call("private")
	h.decide("main")
	h.call("main")
	earlier = h.checkpoint()
	h.rotate()
	h.call("main")
	h.call("private")
	h.erase("main", 1)
	h.erase("private", 1)
	h.seal("fork", shared)
	h.call("fork")
	return h, earlier
}

// stream exports the sessions that are named, or all.
func (h *history) stream(o Options, sessions ...string) (data []byte, summary Summary, err error) {
	var out bytes.Buffer
	err = h.View(h.t.Context(), func(r *ledger.Reader) error {
		o.Sessions = slices.DeleteFunc(must(r.Sessions(ledger.Filter{})), func(c format.Chain) bool {
			return len(sessions) > 0 && !slices.Contains(sessions, c.Session)
		})
		e, err := New(h.t.Context(), r, o)
		if err == nil {
			err = e.Stream(h.t.Context(), &out)
			summary = e.Summary
		}
		return err
	})
	return out.Bytes(), summary, err
}

// A tree is an export's files by name. One that is no folder has the one file, "".
type tree map[string]string

func (h *history) export(o Options, sessions ...string) tree {
	h.t.Helper()
	data, _, err := h.stream(o, sessions...)
	if err != nil {
		h.t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return tree{"": string(data)}
	}
	all := tree{}
	for _, file := range archive.File {
		all[file.Name] = string(must(io.ReadAll(must(file.Open()))))
	}
	return all
}

func (h *history) pinned() verify.Options { return verify.Options{Key: keys.Public(h.first)} }

func (tr tree) verify(t testing.TB, options verify.Options) (*verify.Report, error) {
	var f *files.File
	var err error
	if text, single := tr[""]; single {
		f, err = files.OpenReader(strings.NewReader(text), int64(len(text)), "file")
	} else {
		folder := fstest.MapFS{}
		for name, text := range tr {
			folder[name] = &fstest.MapFile{Data: []byte(text)}
		}
		f, err = files.OpenFS(folder)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return verify.File(t.Context(), f, options)
}

func (tr tree) manifest() (m format.Manifest) {
	text := tr[format.ManifestFile]
	if lines, single := tr[""]; single {
		text, _, _ = strings.Cut(strings.TrimPrefix(lines, `{"purser_manifest":`), "}\n")
	}
	must(0, json.Unmarshal([]byte(text), &m))
	return m
}

// edit returns a copy in which change has had the capsules and the proof of the nth chain.
func (tr tree) edit(n int, change func(capsules []string, proof *format.Proof) []string) tree {
	var proof format.Proof
	if text, single := tr[""]; single {
		const mark, end = `{"purser_proof":`, `{"purser_end":true}` + "\n"
		parts := strings.Split(strings.TrimSuffix(text, end), mark)
		lines := strings.Split(strings.TrimSuffix(parts[n+1], "\n"), "\n")
		must(0, json.Unmarshal([]byte(strings.TrimSuffix(lines[0], "}")), &proof))
		capsules := change(lines[1:], &proof)
		parts[n+1] = strings.Join(append([]string{string(must(json.Marshal(proof))) + "}"}, capsules...), "\n") + "\n"
		return tree{"": strings.Join(parts, mark) + end}
	}
	listed, edited := tr.manifest().Chains[n], maps.Clone(tr)
	must(0, json.Unmarshal([]byte(tr[listed.Proof]), &proof))
	start, end := strings.Index(tr[listed.File], "\n")+1, strings.LastIndex(tr[listed.File], "\n]")
	capsules := change(strings.Split(tr[listed.File][start:end], ",\n"), &proof)
	edited[listed.File] = tr[listed.File][:start] + strings.Join(capsules, ",\n") + tr[listed.File][end:]
	edited[listed.Proof] = string(must(json.Marshal(proof))) + "\n"
	return edited
}

// reseal changes a capsule's text in either form, and signs it with a key.
func reseal(line string, key ed25519.PrivateKey, change func(string) string) string {
	var quoted struct{ Canonical string }
	var sealed capsule.Sealed
	must(0, json.Unmarshal([]byte(line), &quoted))
	if sealed.Canonical = []byte(quoted.Canonical); quoted.Canonical == "" {
		must(0, sealed.UnmarshalJSON([]byte(line)))
	}
	sealed.Canonical = []byte(change(string(sealed.Canonical)))
	sealed.Hash = capsule.Hash(sealed.Canonical)
	sealed.Sign(key, sealed.SignedAt)
	it := item{Row: &format.Row{Canonical: sealed.Canonical, Hash: sealed.Hash, Signature: sealed.Signature}, signedBy: sealed.SignedBy, sound: true}
	if quoted.Canonical != "" {
		return string(it.appendQuoted(nil))
	}
	return string(must(it.appendFlat(nil)))
}

func replacing(old, replacement string) func(string) string {
	return func(text string) string {
		if !strings.Contains(text, old) {
			panic("no " + old + " in " + text)
		}
		return strings.Replace(text, old, replacement, 1)
	}
}

// flip changes one of the hex digits that follow a member's name.
func flip(line, member string, offset int) string {
	at := strings.Index(line, member)
	at += len(member) + len(line[at+len(member):]) - len(strings.TrimLeft(line[at+len(member):], `\":`)) + offset
	digit := "0"
	if line[at] == '0' {
		digit = "1"
	}
	return line[:at] + digit + line[at+1:]
}
