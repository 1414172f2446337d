//go:build unix

package test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/testenv"
)

func walkFiles(t *testing.T, root string, visit func(path string, entry fs.DirEntry) error) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return visit(path, entry)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func fileDigests(t *testing.T, root string) map[string]string {
	t.Helper()
	digests := map[string]string{}
	walkFiles(t, root, func(path string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return nil
		}
		data, err := os.ReadFile(path)
		if filepath.Base(path) == "ledger.db-shm" {
			data = nil // SQLite's shared memory, in which readers announce themselves
		}
		digests[path] = fmt.Sprintf("%.8x", sha256.Sum256(data))
		return err
	})
	return digests
}

// withUnfoldedLog returns a user whose last capsules are only in SQLite's write-ahead log.
func withUnfoldedLog(t *testing.T) user {
	u := threeSessions(t)
	seal := u.command("", "seal", "--json", "--agent", "bot", "--session", "d")
	seal.Stdin = nil
	in, _ := seal.StdinPipe()
	out, _ := seal.StdoutPipe()
	if err := seal.Start(); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(in, `{"key":"1","response":"done"}`)
	_, err := out.Read(make([]byte, 1)) // the receipt
	_, _ = seal.Process.Kill(), seal.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestVerifyChangesNoFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		make     func(*testing.T) user
		capsules int
	}{
		"home":              {threeSessions, 24},
		"home after a kill": {withUnfoldedLog, 25},
		"copy":              {func(t *testing.T) user { return threeSessions(t).auditor(t) }, 24},
		"copy with an empty log": {func(t *testing.T) user {
			u := threeSessions(t).auditor(t)
			u.save(".purser/ledger.db-wal", "")
			return u
		}, 24},
		"copy with its log": {func(t *testing.T) user { return withUnfoldedLog(t).auditor(t) }, 25},
	} {
		for _, readOnly := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, read-only %v", name, readOnly), func(t *testing.T) {
				u := c.make(t)
				cmd := u.command("", "verify")
				if readOnly {
					cmd.Path, cmd.SysProcAttr = freeze(t, u.home)
				}
				before := fileDigests(t, u.home)
				out, err := cmd.CombinedOutput()
				var capsules int
				if _, _ = fmt.Sscanf(string(out), "Verified %d", &capsules); err != nil || capsules != c.capsules {
					t.Errorf("%v\n%s", err, out)
				}
				if diff := cmp.Diff(before, fileDigests(t, u.home)); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

// freeze makes a folder read-only, and returns how to run a purser that this binds.
// Modes do not bind root, which therefore runs a copy of it as an ordinary user.
func freeze(t *testing.T, home string) (binary string, as *syscall.SysProcAttr) {
	binary = testenv.Binary(t)
	if os.Getuid() == 0 {
		program, err := os.ReadFile(binary)
		binary, as = filepath.Join(t.TempDir(), "purser"), &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		syscall.ForkLock.RLock() // a child forked meanwhile would keep the file open for writing
		if err == nil {
			err = os.WriteFile(binary, program, 0o755)
		}
		syscall.ForkLock.RUnlock()
		for _, dir := range []string{filepath.Dir(binary), filepath.Dir(home)} {
			if err == nil {
				err = os.Chmod(dir, 0o755)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	chmod := func(mode fs.FileMode) {
		walkFiles(t, home, func(path string, _ fs.DirEntry) error { return os.Chmod(path, mode) })
	}
	chmod(0o555)
	t.Cleanup(func() { chmod(0o700) })
	return binary, as
}
