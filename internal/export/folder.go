package export

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger/format"
)

const readme = `This is a signed record of what AI agents did, exported by purser.

To check it, get the public key from the record's owner by another way than this
export, and run:

    purser verify PATH --key KEY

The export says that its key is
%s

You need not trust purser: docs/format.md in its source specifies every byte, and
test/verify_export.py checks a bundle with no code of purser's.
`

// writeFolder writes a file and a proof for each chain. What lists them comes last.
func (e *Export) writeFolder(ctx context.Context, put folder) error {
	var index []indexed
	taken := names{}
	for i, p := range append([]part{e.own}, e.sessions...) {
		listed := format.Listed{Agent: p.Agent, Session: p.Session, Proof: fmt.Sprintf("purser/proofs/%d.json", i)}
		var places runs
		var write func(io.Writer) error
		switch {
		case i == 0:
			listed.File = format.OwnChainFile
			write = func(w io.Writer) (err error) {
				places, err = e.writeChain(ctx, w, p, &indexed{ID: "purser-ledger"})
				return err
			}
		case e.Format.layout() == Bundle:
			index = append(index, indexed{ID: taken.of(p.Chain, "-")})
			listed.File = index[i-1].ID + ".json"
			write = func(w io.Writer) (err error) { places, err = e.writeChain(ctx, w, p, &index[i-1]); return err }
		case e.Format == DB:
			listed.File = "chains/" + taken.of(p.Chain, "/") + ".db"
			write = func(w io.Writer) (err error) { places, err = e.writeDB(ctx, w, p); return err }
		default:
			listed.File = taken.of(p.Chain, "-") + ".json"
			write = func(w io.Writer) (err error) { places, err = e.writeCPS(ctx, w, p); return err }
		}
		if err := put(listed.File, write); err != nil {
			return err
		}
		proof, err := e.prove(ctx, places)
		if err == nil {
			err = put(listed.Proof, func(w io.Writer) error { return writeJSON(w, proof) })
		}
		if err != nil {
			return err
		}
		e.manifest.Chains = append(e.manifest.Chains, listed)
	}

	err := put("README.txt", func(w io.Writer) error { _, err := fmt.Fprintf(w, readme, e.Key); return err })
	if err != nil {
		return err
	}
	name, content := e.peerFile(index)
	if err := put(name, func(w io.Writer) error { return writeJSON(w, content, jsontext.WithIndent("  ")) }); err != nil {
		return err
	}
	return put(format.ManifestFile, func(w io.Writer) error { return writeJSON(w, e.manifest, jsontext.WithIndent("  ")) })
}

// peerFile returns the file from which the format's own tools take their keys.
func (e *Export) peerFile(index []indexed) (name string, content any) {
	known := map[string]string{}
	for _, k := range e.keys {
		known[k.fingerprint()] = k.public
	}
	switch e.Format {
	case DB:
		return "known_keys.json", known
	case CPS:
		return "keyring.json", e.keyring()
	}
	return "index.json", struct {
		GeneratedAt string            `json:"generated_at"`
		PublicKey   string            `json:"public_key"`
		Fingerprint string            `json:"fingerprint"`
		Keys        map[string]string `json:"keys"`
		ChainCount  int               `json:"chain_count"`
		Capsules    int64             `json:"capsule_count"`
		Meta        *struct{}         `json:"meta"`
		Chains      []indexed         `json:"chains"`
	}{canon.Time(time.Now().Truncate(time.Second)), e.Key, e.keys[0].fingerprint(), known, len(index), e.Capsules, nil, index}
}

// indexed is a chain's entry in agent-capsule's index.
type indexed struct {
	ID          string   `json:"id"`
	Tool        string   `json:"tool"`
	Title       string   `json:"title"`
	Length      int64    `json:"length"`
	HeadHash    string   `json:"head_hash"`
	GenesisHash string   `json:"genesis_hash"`
	AllHashesOK bool     `json:"all_hashes_ok"`
	SignedBy    []string `json:"signed_by"`
	StartedAt   string   `json:"started_at"`
	EndedAt     string   `json:"ended_at"`
}

func (x *indexed) add(it *item) {
	if x.Length == 0 {
		x.GenesisHash, x.AllHashesOK = it.Hash, true
	}
	x.Length, x.HeadHash, x.AllHashesOK = x.Length+1, it.Hash, x.AllHashesOK && it.sound && it.Canonical != nil
	if at, found := slices.BinarySearch(x.SignedBy, it.signedBy); !found {
		x.SignedBy = slices.Insert(x.SignedBy, at, it.signedBy)
	}
	if it.signedAt != "" {
		if x.EndedAt = it.signedAt; x.StartedAt == "" {
			x.StartedAt = it.signedAt
		}
	}
}

// writeChain writes a bundle's chain file, a capsule to a line, and fills in its entry.
func (e *Export) writeChain(ctx context.Context, w io.Writer, p part, entry *indexed) (places runs, err error) {
	if entry.Tool = p.Agent; !e.manifest.Excerpt { // a title quotes another capsule
		entry.Title = p.Title
	}
	if _, err := io.WriteString(w, `{"capsules":[`); err != nil {
		return nil, err
	}
	var line []byte
	separator := "\n"
	err = e.each(ctx, p, func(it *item) error {
		places.add(it.Row)
		entry.add(it)
		line, separator = it.appendQuoted(append(line[:0], separator...)), ",\n"
		_, err := w.Write(line)
		return err
	})
	if err != nil {
		return nil, err
	}
	members, err := json.Marshal(entry, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintf(w, "\n],%s\n", members[1:])
	}
	return places, err
}
