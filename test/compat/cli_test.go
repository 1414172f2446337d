package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// addCommand describes a command and those under it from their help, so hidden ones are not promised.
func (s surface) addCommand(t *testing.T, words ...string) {
	name := strings.Join(append([]string{"cli purser"}, words...), " ")
	for _, sub := range s.addHelp(name, newUser(t).run(append([]string{"help"}, words...)...)) {
		s.addCommand(t, append(slices.Clone(words), sub)...)
	}
}

var flagLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)

func (s surface) addHelp(name, help string) (commands []string) {
	s.add("%s", name)
	_, sections, _ := strings.Cut(help, "Usage:\n")
	for section := range strings.SplitSeq(sections, "\n\n") {
		switch title, entries, _ := strings.Cut(section, "\n"); {
		case title == "Flags:":
			for _, m := range flagLine.FindAllStringSubmatch(entries, -1) {
				for _, flag := range m[1:3] {
					if flag != "" && m[3] != "" {
						s.add("%s %s VALUE", name, flag)
					} else if flag != "" && m[2] != "--help" {
						s.add("%s %s", name, flag)
					}
				}
			}
		case strings.HasSuffix(title, ":") && title[0] != ' ' && !slices.Contains([]string{"Aliases:", "Examples:", "Global Flags:"}, title):
			for line := range strings.Lines(entries) {
				commands = append(commands, strings.Fields(line)[0])
			}
		}
	}
	return commands
}

func TestBreaksOfACommandAreReported(t *testing.T) {
	describe := func(help string) surface {
		s := surface{}
		for _, sub := range s.addHelp("cli keys", help) {
			s.add("cli keys %s", sub)
		}
		return s
	}
	tryEdits(t, describe, `Usage:
  keys [command]

Available Commands:
  rotate   Replace the key

Flags:
  -o, --out FILE   write to FILE
      --yes        do not ask
`, []edit{
		{"rotate", "replace", "keys rotate"},
		{"--yes ", "--force ", "--yes"},
		{"--yes  ", "--yes N", "--yes"},
		{"-o,", "   ", "-o VALUE"},
		{"FILE   write", "PATH   save", ""},
		{"      --yes", "      --all   all\n  -y, --yes", ""},
	})
}
