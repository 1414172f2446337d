package early

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAHookDoesNotWaitForHTTP(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	imports := strings.Fields(string(out))
	if err != nil || !slices.Contains(imports, "modernc.org/sqlite") {
		t.Fatalf("go list gave %d packages (%v)", len(imports), err)
	}
	if slices.Contains(imports, "net/http") {
		t.Error("something that a hook needs imports net/http, which slows every hook by a tenth")
	}
}
