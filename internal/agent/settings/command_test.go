package settings

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLines(t *testing.T) {
	windows := Command{Program: `C:\Users\Ann O'Lee\purser.exe`, Home: `C:\p`, Agent: "a", Gate: true}
	for _, c := range []struct {
		command Command
		shell   Shell
		want    string
	}{
		{Command{"/opt/my tools/purser", "/h", "a", false}, POSIX, `'/opt/my tools/purser' --home /h hook a`},
		{windows, GitBash, `'C:/Users/Ann O'\''Lee/purser.exe' --home C:/p hook a --gate`},
		{windows, PowerShell, `& 'C:\Users\Ann O''Lee\purser.exe' --home 'C:\p' hook a --gate`},
	} {
		if got := c.command.Line(c.shell); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if back, ok := ParseLine(c.want); !ok || back.Line(c.shell) != c.want {
			t.Errorf("%s is not recognised", c.want)
		}
	}
}

func TestOtherPeoplesLinesAreNotOurs(t *testing.T) {
	for _, line := range []string{
		"", "purser hook a", "/p --home /h hook a && other", "/p --home /h hook a;other", "/p --home $HOME hook a",
		"env X=1 /p --home /h hook a", "/p --home /h hook a --other", "'/p --home /h hook a",
	} {
		if _, ok := ParseLine(line); ok {
			t.Errorf("%q was taken for ours", line)
		}
	}
}

func TestAnyPathSurvivesQuoting(t *testing.T) {
	path := rapid.StringOfN(rapid.SampledFrom([]rune("a/ '\"\\$`!*~#&;\n’é")), 1, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		c := Command{Program: path.Draw(t, "program"), Home: path.Draw(t, "home"), Agent: "a", Gate: rapid.Bool().Draw(t, "gate")}
		for _, shell := range []Shell{POSIX, PowerShell} {
			if back, ok := ParseLine(c.Line(shell)); !ok || back != c {
				t.Fatalf("%s reads back as %+v", c.Line(shell), back)
			}
		}
		if runtime.GOOS == "windows" {
			return
		}
		args := POSIX.Args(`printf '%s|' ` + c.Line(POSIX))
		if out, err := exec.Command(args[0], args[1:]...).Output(); err != nil || string(out) != strings.Join(c.Args(), "|")+"|" {
			t.Fatalf("sh reads %s as %q, %v", c.Line(POSIX), out, err)
		}
	})
}

func FuzzParseLine(f *testing.F) {
	f.Add(`'/a b'\''c' --home /h hook a --gate`)
	f.Add(`& 'C:\a''b' --home h hook a`)
	f.Fuzz(func(t *testing.T, line string) {
		if c, ok := ParseLine(line); ok && c.Line(POSIX) != line && c.Line(PowerShell) != line {
			t.Fatalf("%q was read as %+v", line, c)
		}
	})
}
