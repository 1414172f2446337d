package policy

import (
	"flag"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/policy/builtin"
)

var update = flag.Bool("update", false, "renew builtin.Edition")

func TestEditionFollowsTheSource(t *testing.T) {
	const file = "builtin/edition.go"
	var source []byte
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || name == file {
			return err
		}
		text, err := os.ReadFile(name)
		source = append(source, strings.ReplaceAll(string(text), "\r\n", "\n")...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	want := strings.TrimPrefix(digest(source), "sha256:")[:len(builtin.Edition)]
	if want == builtin.Edition {
		return
	}
	if !*update {
		t.Fatal("the rules have changed; run: go test ./internal/policy -run Edition -update")
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, []byte(strings.Replace(string(text), builtin.Edition, want, 1)), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
