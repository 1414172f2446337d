package test

import (
	"debug/buildinfo"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func TestEachLinkedModuleHasItsLicence(t *testing.T) {
	t.Parallel()
	info, err := buildinfo.ReadFile(testenv.Binary(t))
	if err != nil || len(info.Deps) == 0 {
		t.Fatal("the binary names no modules:", err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Root(t, "scripts", "licences"), runtime.GOOS+"/"+runtime.GOARCH)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	for _, module := range info.Deps {
		_, text, _ := strings.Cut(string(out), "\n======== "+module.Path+" "+module.Version+": ")
		if text, _, _ = strings.Cut(text, "\n======== "); len(text) < 100 {
			t.Errorf("the licence of %s is %q", module.Path, text)
		}
	}
}
