package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/purser-project/purser/internal/testenv"
)

// pages returns the text of the manual's pages, by their paths from the repository's top.
func pages(t *testing.T) map[string]string {
	root, found := testenv.Root(t), map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "sdk/python/*.md", "test/rig/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			name, _ := filepath.Rel(root, path)
			found[filepath.ToSlash(name)] = string(text)
		}
	}
	if len(found) < 30 {
		t.Fatalf("found only %d pages", len(found))
	}
	return found
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")

func parse(script string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(script), "")
}

// calls returns the words of each command under a node, as they were typed.
func calls(script string, node syntax.Node) (found [][]string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, script[word.Pos().Offset():word.End().Offset()])
			}
			found = append(found, words)
		}
		return true
	})
	return found
}

// checkScript returns the purser commands in a script, and fails for one that does not exist or lacks a flag.
func checkScript(t *testing.T, where, script string) (used []*cobra.Command) {
	t.Helper()
	file, err := parse(script)
	if err != nil {
		t.Errorf("%s: %v in\n%s", where, err, script)
		return nil
	}
	for _, words := range calls(script, file) {
		if len(words) > 3 && words[0] == "sudo" && words[1] == "-u" {
			words = words[3:]
		} else if len(words) > 2 && words[0] == "go" && words[1] == "run" {
			words = words[2:]
		}
		if words[0] == "purser" || strings.HasSuffix(words[0], "/purser") {
			cmd, err := checkWords(words[1:])
			if used = append(used, cmd); err != nil {
				t.Errorf("%s: %s: %v", where, strings.Join(words, " "), err)
			}
		}
	}
	return used
}

func checkWords(words []string) (*cobra.Command, error) {
	cmd := new(app).root()
	cmd.InitDefaultHelpCmd()
	cmd.InitDefaultCompletionCmd()
	cmd.InitDefaultVersionFlag()
	for i := 0; i < len(words) && words[i] != "--"; i++ {
		word := strings.Trim(words[i], "[]")
		name, _, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case word == "--help":
		case strings.HasPrefix(word, "-") && name != "":
			flag := cmd.Flag(name)
			if len(name) == 1 {
				flag = cmd.Flags().ShorthandLookup(name)
			}
			if flag == nil {
				return cmd, fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
			} else if flag.NoOptDefVal == "" && !hasValue {
				i++
			}
		case cmd.HasSubCommands() && word != strings.ToUpper(word):
			at := slices.IndexFunc(cmd.Commands(), func(sub *cobra.Command) bool { return sub.Name() == word })
			if at < 0 {
				return cmd, fmt.Errorf("%s has no command %s", cmd.CommandPath(), word)
			}
			cmd = cmd.Commands()[at]
		case cmd.Name() == "talk":
			return cmd, nil // the rest is the agent's
		}
	}
	return cmd, nil
}

func TestAWrongCommandLineIsNoticed(t *testing.T) {
	for _, line := range []string{"shw last", "show last --ful", "keys show", "--home x export -q", "talk --gat x", "sessions --limit=1 --open"} {
		if _, err := checkWords(strings.Fields(line)); err == nil {
			t.Errorf("purser %s passes", line)
		}
	}
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		if !slices.ContainsFunc(checkScript(t, path+" --help", cmd.Example), func(used *cobra.Command) bool {
			return strings.HasPrefix(used.CommandPath()+" ", path+" ")
		}) {
			t.Errorf("%s has no example", path)
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	visit(new(app).root())
}

func TestTheManualNamesRealCommandsAndFlags(t *testing.T) {
	prompted, inline := regexp.MustCompile(`(?m)^\$ (.*)`), regexp.MustCompile("`(purser [^`]+)`")
	checked := 0
	for name, text := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			if block[1] == "sh" {
				checked += len(checkScript(t, name, block[2]))
			}
			for _, line := range prompted.FindAllStringSubmatch(block[2], -1) {
				checked += len(checkScript(t, name, line[1]))
			}
		}
		for _, span := range inline.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			checked += len(checkScript(t, name, strings.ReplaceAll(span[1], "\n", " ")))
		}
	}
	if checked < 200 {
		t.Errorf("found only %d commands", checked)
	}
}

func TestTheManualsLinksResolve(t *testing.T) {
	all := pages(t)
	link, code := regexp.MustCompile(`\]\(([^)\s]+)\)`), regexp.MustCompile("`[^`\n]*`")
	heading, dropped := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\pL\pN _-]`)
	linked := map[string]bool{}
	for name, text := range all {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(fenced.ReplaceAllString(text, ""), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(name), file))
			}
			linked[target] = linked[target] || name == "README.md"
			if _, err := os.Stat(testenv.Root(t, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, match[1])
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(fenced.ReplaceAllString(all[target], ""), -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s links to %s, which has no such heading", name, match[1])
			}
		}
	}
	for name := range all {
		if strings.HasPrefix(name, "docs/") && !linked[name] {
			t.Errorf("the README does not list %s", name)
		}
	}
}
