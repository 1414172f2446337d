package witness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/purser-project/purser/internal/durable"
)

// A Folder keeps the latest checkpoint that each witness cosigned of each log.
type Folder string

// In returns the folder of one of purser's homes.
func In(home string) Folder { return Folder(filepath.Join(home, "witnessed")) }

// A Kept checkpoint is a signed note, and the file that holds it.
type Kept struct{ Path, Note string }

// Origin returns the name of the log that the checkpoint claims to be of.
func (k Kept) Origin() string {
	origin, _, _ := strings.Cut(k.Note, "\n")
	return origin
}

// All returns the kept checkpoints. Read them before the ledger: one that is
// cosigned in between would make the ledger look rolled back.
func (f Folder) All() (all []Kept, err error) {
	files, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") || filepath.Ext(file.Name()) != ".txt" {
			continue
		}
		path := filepath.Join(string(f), file.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		all = append(all, Kept{path, string(text)})
	}
	return all, err
}

// Lock waits for other processes that are asking witnesses. Take it before reading
// the head, or an older head could be sent after a newer one.
func (f Folder) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(string(f), "lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// Cosign is [Witness.Cosign], and keeps the cosigned checkpoint.
func (f Folder) Cosign(ctx context.Context, w Witness, head Head) (string, error) {
	name := sha256.Sum256([]byte(Kept{Note: head.Note}.Origin() + "\n" + w.String()))
	path := filepath.Join(string(f), fmt.Sprintf("%.8x.txt", name))
	var known int64
	last, _ := os.ReadFile(path) // without it, the witness says what it has seen
	if lines := strings.Split(string(last), "\n"); len(lines) > 1 {
		known, _ = strconv.ParseInt(lines[1], 10, 64)
	}
	lines, err := w.Cosign(ctx, head, min(max(known, 0), head.Size))
	if err != nil {
		return "", err
	}
	return lines, durable.WriteFile(path, []byte(head.Note+lines), 0o600)
}
