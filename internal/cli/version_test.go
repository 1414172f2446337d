package cli

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionNamesTheCommit(t *testing.T) {
	const pseudo = "v0.0.0-20260301093000-0123456789ab"
	clone := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"}}
	for want, info := range map[string]*debug.BuildInfo{
		"(devel), commit unknown, go":                      {},
		pseudo + ", commit 0123456789ab, go":               {Main: debug.Module{Version: pseudo}},
		"v1.2.0, commit 0123456789abcdef with changes, go": {Main: debug.Module{Version: "v1.2.0"}, Settings: clone},
	} {
		if got := buildOf(info).String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want it to begin with %q", got, want)
		}
	}
}
