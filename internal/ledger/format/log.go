package format

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/canon"
)

// LeafHash returns the log's leaf for a capsule: the RFC 6962 hash of the canonical
// JSON list of its agent, session, sequence and hash.
func LeafHash(agent, session string, sequence int64, hash string) tlog.Hash {
	text := append(make([]byte, 0, 256), '[')
	text = append(canon.AppendString(text, agent), ',')
	text = append(canon.AppendString(text, session), ',')
	text = append(strconv.AppendInt(text, sequence, 10), ',')
	return tlog.RecordHash(append(canon.AppendString(text, hash), ']'))
}

// A Frontier is as much of a Merkle tree as it takes to extend it and to know its
// root: the roots of its whole subtrees, largest first. The zero value is empty.
type Frontier struct {
	Size  int64
	roots []tlog.Hash
}

// ParseFrontier reads what [Frontier.Bytes] wrote.
func ParseFrontier(size int64, data []byte) (Frontier, error) {
	if size < 0 || len(data) != bits.OnesCount64(uint64(size))*tlog.HashSize {
		return Frontier{}, errors.New("the log's size and its stored hashes disagree")
	}
	f := Frontier{Size: size}
	for ; len(data) > 0; data = data[tlog.HashSize:] {
		f.roots = append(f.roots, tlog.Hash(data))
	}
	return f, nil
}

// Bytes returns the roots, one after another.
func (f *Frontier) Bytes() []byte {
	data := make([]byte, 0, len(f.roots)*tlog.HashSize)
	for _, root := range f.roots {
		data = append(data, root[:]...)
	}
	return data
}

// Add appends a leaf. If node is not nil, it hears of each subtree that this completes.
func (f *Frontier) Add(leaf tlog.Hash, node func(level int, index int64, hash tlog.Hash)) {
	for level, index := 0, f.Size; index&1 == 1; {
		last := len(f.roots) - 1
		leaf, f.roots = tlog.NodeHash(f.roots[last], leaf), f.roots[:last]
		if level, index = level+1, index>>1; node != nil {
			node(level, index, leaf)
		}
	}
	f.roots = append(f.roots, leaf)
	f.Size++
}

// Root returns the hash of the whole tree.
func (f *Frontier) Root() tlog.Hash {
	if len(f.roots) == 0 {
		return sha256.Sum256(nil)
	}
	root := f.roots[len(f.roots)-1]
	for i := len(f.roots) - 2; i >= 0; i-- {
		root = tlog.NodeHash(f.roots[i], root)
	}
	return root
}

// A Checkpoint is the head of a log, as C2SP's tlog-checkpoint lays it out.
type Checkpoint struct {
	Origin string
	Size   int64
	Root   tlog.Hash
}

// LogOrigin returns the name of a ledger's log, which is also that of its log key.
func LogOrigin(ledgerID string) string { return "purser/" + ledgerID }

// Sign returns the checkpoint as a signed note. The same head always gives the same text.
func (c Checkpoint) Sign(key ed25519.PrivateKey) string {
	text := fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root)
	id := sha256.Sum256(append([]byte(c.Origin+"\n\x01"), key[ed25519.SeedSize:]...))
	signature := binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(id[:]))
	signature = append(signature, ed25519.Sign(key, []byte(text))...)
	return text + "\n— " + c.Origin + " " + base64.StdEncoding.EncodeToString(signature) + "\n"
}

// OpenCheckpoint reads a signed note, which the log named origin must have signed with key.
func OpenCheckpoint(signed, origin string, key ed25519.PublicKey) (Checkpoint, error) {
	encoded, err := note.NewEd25519VerifierKey(origin, key)
	if err != nil {
		return Checkpoint{}, err
	}
	verifier, err := note.NewVerifier(encoded)
	if err != nil {
		return Checkpoint{}, errors.New("the log's name is malformed")
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return Checkpoint{}, errors.New("the checkpoint is not signed by the log's key")
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) < 4 || lines[0] != origin {
		return Checkpoint{}, errors.New("the checkpoint is of another log")
	}
	size, sizeErr := strconv.ParseInt(lines[1], 10, 64)
	root, rootErr := tlog.ParseHash(lines[2])
	if sizeErr != nil || rootErr != nil || size < 0 {
		return Checkpoint{}, errors.New("the checkpoint is malformed")
	}
	return Checkpoint{origin, size, root}, nil
}

// Log is the stored head of a ledger's log. Only Checkpoint is signed.
type Log struct {
	LedgerID   string // empty until the first capsule is sealed
	Size       int64
	Frontier   []byte
	Checkpoint string
	Signer     string // the current capsule key: public, in hex
}

// ErrNoHead reports that the log's head was deleted or doubled.
var ErrNoHead = errors.New("the ledger's log is damaged")

// ErrUnlogged reports a session that is stored, but of which the log covers nothing so far.
var ErrUnlogged = errors.New("the session still waits for its place in the log, which a running server gives it within a second")
