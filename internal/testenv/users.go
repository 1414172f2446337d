package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// A User is the id of an unprivileged user, and of its group.
type User int

// Users that every Linux has.
const (
	Daemon User = 1
	Nobody User = 65534
)

// systemPython runs the rig for another user, as the tools' own may live in root's home.
const systemPython = "/usr/bin/python3"

// Command returns a command line that runs another as the user.
func (u User) Command(command ...string) []string {
	id := strconv.Itoa(int(u))
	return append([]string{"/usr/bin/setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--"}, command...)
}

// TempDir returns a folder of the user's that others may enter. It skips the test
// unless the user can be assumed, and can reach the checkout and the tools.
func (u User) TempDir(t testing.TB) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can run processes as two other users")
	}
	dir := t.TempDir()
	u.take(t, dir)
	probe := u.Command("/bin/ls", "-dL", dir, Binary(t), systemPython, Root(t, "go.mod"))
	if out, err := exec.Command(probe[0], probe[1:]...).CombinedOutput(); err != nil {
		t.Skipf("user %d cannot reach the checkout, the test cache or the temporary folder: %v\n%s", u, err, out)
	}
	return dir
}

// take gives the user a folder, and lets everybody pass through the one above it.
func (u User) take(t testing.TB, dir string) {
	t.Helper()
	if err := os.Chmod(filepath.Dir(dir), 0o711); err != nil {
		t.Fatal(err)
	}
	if err := os.Chown(dir, int(u), int(u)); err != nil {
		t.Skip(fmt.Errorf("there is no user %d here: %w", u, err))
	}
}

// RunAs makes the agent and purser run as a user, in a new home and project.
func (m *Machine) RunAs(u User) {
	m.t.Helper()
	m.user, m.Home, m.Project, m.python = u, u.TempDir(m.t), u.TempDir(m.t), systemPython
}

func (m *Machine) tempDir() string {
	dir := m.t.TempDir()
	if m.user != 0 {
		m.user.take(m.t, dir)
	}
	return dir
}
