//go:build unix

package appserver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	program := filepath.Join(t.TempDir(), "codex")
	if err := os.WriteFile(program, []byte("#!/bin/sh\necho 'unknown feature' >&2; exit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]string{program: "unknown feature", program + "-gone": "no such file"} {
		if _, err := Start(t.Context(), Command{Program: program, Env: []string{}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
