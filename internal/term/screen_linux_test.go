package term

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func openTerminal(t *testing.T, columns uint16) *os.File {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Skipf("there is no pseudo-terminal here: %v", err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { master.Close() })
	must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { terminal.Close() })
	must(unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: 24}))
	return terminal
}

func TestOnlyATerminalHasColourAndWidth(t *testing.T) {
	terminal := openTerminal(t, 97)
	file, err := os.Create(t.TempDir() + "/out")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, c := range []struct {
		stream                 *os.File
		name, noColor, columns string
		colour                 bool
		width                  int
	}{
		{terminal, "xterm", "", "", true, 97},
		{terminal, "xterm", "1", "", false, 97},
		{terminal, "dumb", "", "wide", false, 97},
		{terminal, "xterm", "", "5", true, minWidth},
		{file, "xterm", "", "", false, 0},
		{file, "xterm", "", "120", false, 120},
	} {
		t.Setenv("TERM", c.name)
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("COLUMNS", c.columns)
		if s := NewScreen(c.stream); s.Width != c.width || (s.Paint(Bad, "x") != "x") != c.colour {
			t.Errorf("%+v: width %d, text %q", c, s.Width, s.Paint(Bad, "x"))
		}
	}
}
