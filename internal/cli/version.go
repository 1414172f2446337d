package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
)

// A release sets these through the linker. Other builds have what Go recorded.
var releaseVersion, releaseCommit string

// A build says which purser this is.
type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"` // empty if Go saw no repository
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return buildOf(info)
}

func buildOf(info *debug.BuildInfo) build {
	b := build{Version: cmp.Or(releaseVersion, info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	// A module that was downloaded has no repository, but its version may name the commit.
	b.Commit, _ = module.PseudoVersionRev(info.Main.Version)
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	b.Commit = cmp.Or(releaseCommit, b.Commit)
	return b
}

func version() string { return thisBuild().Version }

func (b build) String() string {
	commit := "commit " + cmp.Or(b.Commit, "unknown")
	if b.Modified {
		commit += " with changes"
	}
	return strings.Join([]string{b.Version, commit, b.Go, b.Platform}, ", ")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the version, and the commit that it was built from",
		Example: "  purser version\n  purser version --json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if a.json {
				return a.printJSON(thisBuild())
			}
			_, err := fmt.Fprintln(a.stdout, "purser version", thisBuild())
			return err
		},
	}
}
