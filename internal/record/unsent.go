package record

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/redact"
)

// Specs that no transcript holds wait on disk while their server is away: a file to a
// write, named by its time, in a folder for that server alone.

// maxUnsent is the most writes that wait.
const maxUnsent = 10_000

func (r *Recorder) unsentDir() string {
	return filepath.Join(r.cfg.CacheDir(), "unsent-"+agent.Digest(r.cfg.Server)[:16])
}

// Keep stores a write for [Recorder.Resend], redacted and without what is excluded.
func (r *Recorder) Keep(w ledger.Write) (err error) {
	specs, _ := r.admit(w.Specs, new([]string))
	if r.excludes(w.Dir) || len(specs) == 0 {
		return nil
	}
	if waiting, _ := os.ReadDir(r.unsentDir()); len(waiting) >= maxUnsent {
		return fmt.Errorf("%d writes wait for the server already, so this one is lost", maxUnsent)
	}
	dotenv := map[string]bool{}
	for i := range specs {
		s := &specs[i]
		if s.Timestamp.IsZero() {
			s.Timestamp = time.Now()
		}
		dotenv[s.Key] = dotenv[s.Key] || redact.NamesDotenv(s.Arguments)
		r.cleaner.Clean(s, dotenv[s.Key])
	}
	wire := api.Write{Agent: w.Agent, Session: w.Session, Origin: w.Origin, Dir: w.Dir}
	if wire.Specs, err = api.EncodeSpecs(specs); err != nil {
		return err
	}
	text, err := api.Marshal(wire)
	if err != nil {
		return err
	} else if err := os.MkdirAll(r.unsentDir(), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(r.unsentDir(), fmt.Sprintf("%020d-%.8s.json", time.Now().UnixNano(), rand.Text())), text, 0o600)
}

// Resend seals what was kept, oldest first. Keys make it safe for several processes at once.
// A write that can never be sealed is set aside, and listed in the summary.
func (r *Recorder) Resend(ctx context.Context, summary *Summary) error {
	if !r.cfg.Remote() {
		return nil
	}
	entries, _ := os.ReadDir(r.unsentDir()) // there is none until a server has been away
	for _, entry := range entries {
		path := filepath.Join(r.unsentDir(), entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		w, err := readUnsent(path)
		if err == nil {
			_, err = r.Seal(ctx, w, summary)
			if _, never := errors.AsType[*ledger.RefusedError](err); err != nil && !never {
				return err
			}
		}
		if err == nil {
			_ = os.Remove(path) // if it stays, it is passed over next time
		} else if !errors.Is(err, fs.ErrNotExist) {
			summary.Problems = append(summary.Problems, errors.Join(fmt.Errorf("%s.refused: %w", path, err), os.Rename(path, path+".refused")))
		}
	}
	return nil
}

func readUnsent(path string) (ledger.Write, error) {
	var wire api.Write
	text, err := os.ReadFile(path)
	if err == nil {
		err = api.Unmarshal(text, &wire)
	}
	w := ledger.Write{Agent: wire.Agent, Session: wire.Session, Origin: wire.Origin, Dir: wire.Dir, Specs: make([]capsule.Spec, len(wire.Specs))}
	for i := 0; err == nil && i < len(wire.Specs); i++ {
		w.Specs[i], err = ParseSpec(wire.Specs[i])
	}
	return w, err
}
