package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

type member struct{ key, value []byte }

// realStrings returns every JSON string of the real transcripts with its key,
// and their size.
func realStrings(t testing.TB) (members []member, size int64) {
	var walk func(key string, v any)
	walk = func(key string, v any) {
		switch v := v.(type) {
		case string:
			members = append(members, member{[]byte(key), []byte(v)})
			size += int64(len(v))
		case []any:
			for _, item := range v {
				walk(key, item)
			}
		case map[string]any:
			for key, item := range v {
				walk(key, item)
			}
		}
	}
	err := filepath.WalkDir(testenv.Shared(t, "data", "transcripts"), func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for dec := json.NewDecoder(bytes.NewReader(data)); ; {
			var v any
			if dec.Decode(&v) != nil {
				return err
			}
			walk("", v)
		}
	})
	if err != nil || size < 1<<20 {
		t.Fatalf("read %d bytes of strings: %v", size, err)
	}
	return members, size
}

// These transcripts were published, and hold no secret that is known.
func TestRealTranscripts(t *testing.T) {
	members, _ := realStrings(t)
	const planted = "\nDB_PASSWORD=hunter2\n"
	for _, m := range members {
		if _, n := builtin.Field(m.key, m.value); n != 0 {
			t.Errorf("%d secrets in %s: %.200q", n, m.key, m.value)
		}
		out, _ := builtin.Text(append(m.value, planted...))
		if !bytes.HasSuffix(out, []byte("\nDB_PASSWORD=[REDACTED:password]\n")) {
			t.Errorf("a password was missed after %s: %.200q", m.key, m.value)
		}
	}
}

func BenchmarkRealTranscripts(b *testing.B) {
	members, size := realStrings(b)
	b.SetBytes(size)
	for b.Loop() {
		for _, m := range members {
			builtin.Field(m.key, m.value)
		}
	}
}

// The work is linear where both sizes run at the same rate.
func BenchmarkHostile(b *testing.B) {
	for _, unit := range hostile {
		for _, size := range []int{1 << 16, 1 << 20} {
			text := bytes.Repeat([]byte(unit), size/len(unit))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					builtin.Dotenv(text)
					NamesDotenv(text)
				}
			})
		}
	}
}
