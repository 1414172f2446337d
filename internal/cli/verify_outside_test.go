package cli

import (
	"crypto/ed25519"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/purser-project/purser/internal/ledger/format"
)

func TestAHugeFileIsNoCheckpoint(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	if err := os.WriteFile(path, make([]byte, maxNote+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := readCheckpoints([]string{path}); err == nil || !strings.Contains(err.Error(), "more than 64 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestACheckpointIsReadAsPeopleSaveIt(t *testing.T) {
	signed := format.Checkpoint{Origin: "purser/x", Size: 3}.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	crlf := strings.ReplaceAll(signed, "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	for name, saved := range map[string]string{
		"with no last newline": strings.TrimSpace(signed),
		"by Notepad":           "\ufeff" + crlf,
		"by PowerShell":        string(wide),
		"from git log":         "\n    " + strings.ReplaceAll(signed, "\n", "\n    ") + "\n",
	} {
		path := filepath.Join(t.TempDir(), "checkpoint.txt")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if read, err := readCheckpoints([]string{path}); err != nil || read[0].Note != signed {
			t.Errorf("%s: got %+v, %v", name, read, err)
		}
	}
}
