package cli_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/testenv"
)

// TestScripts runs testdata/*.txt against the built binary. Each script has an empty
// home at $HOME, UTC for its zone, and the repository's recordings at $EXAMPLES.
// With PURSER_TEST_UPDATE=1, a failing `cmp` rewrites its expected file.
func TestScripts(t *testing.T) {
	binary, examples := testenv.Binary(t), testenv.Root(t, "examples")
	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		UpdateScripts: os.Getenv("PURSER_TEST_UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("USERPROFILE", home)
			env.Setenv("TZ", "UTC")
			env.Setenv("EXAMPLES", examples)
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			return os.MkdirAll(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": cmdStatus, "capture": cmdCapture, "json": cmdJSON, "harmless": cmdHarmless,
			"fits": cmdFits, "copydir": cmdCopyDir, "age": cmdAge, "expand": cmdExpand,
		},
	})
}

func usage(ts *testscript.TestScript, ok bool, form string) {
	if !ok {
		ts.Fatalf("usage: %s", form)
	}
}

// status CODE PROGRAM ARGS... runs a program that must exit with that code.
func cmdStatus(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 1, "status CODE PROGRAM ARGS...")
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}

// capture NAME PATTERN sets a variable to the pattern's first group in stdout.
func cmdCapture(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "capture NAME PATTERN")
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("stdout has no match for %#q", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// json PATH VALUE compares a part of stdout, such as 0.tokens.input, with a JSON text
// or a bare string. The last step may be # for the length of a list.
func cmdJSON(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "json PATH VALUE")
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for step := range strings.SplitSeq(args[0], ".") {
		list, isList := value.([]any)
		object, _ := value.(map[string]any)
		i, err := strconv.Atoi(step)
		member, found := object[step]
		switch {
		case isList && step == "#":
			value = len(list)
		case isList && err == nil && i < len(list):
			value = list[i]
		case found:
			value = member
		default:
			ts.Fatalf("there is no %q in %v", step, value)
		}
	}
	text, err := json.Marshal(value)
	ts.Check(err)
	if value != args[1] && string(text) != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], text, args[1])
	}
}

// expand FILE replaces $WORK in a file with the script's folder, written with slashes.
func cmdExpand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "expand FILE")
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "$WORK", filepath.ToSlash(ts.Getenv("WORK")))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// harmless checks that neither stream holds a character that a terminal would obey.
func cmdHarmless(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 0, "harmless")
	for _, r := range ts.ReadFile("stdout") + ts.ReadFile("stderr") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			ts.Fatalf("the output holds %U", r)
		}
	}
}

// fits WIDTH checks that no line of stdout takes more columns.
func cmdFits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "fits WIDTH")
	width, err := strconv.Atoi(args[0])
	ts.Check(err)
	for line := range strings.SplitSeq(ts.ReadFile("stdout"), "\n") {
		if term.Width(line) > width {
			ts.Fatalf("a line takes %d columns: %s", term.Width(line), line)
		}
	}
}

// copydir FROM TO copies a folder's content.
func cmdCopyDir(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "copydir FROM TO")
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// age DURATION PATH makes the files under a path that old.
func cmdAge(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "age DURATION PATH")
	age, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, time.Time{}, time.Now().Add(-age))
	}))
}
