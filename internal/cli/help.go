package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/term"
)

const firstSteps = `  purser record           # seal every session on this machine
  purser sessions         # list them
  purser show last        # what it was asked, what it ran, who allowed it
  purser serve --open     # the same in a browser
  purser verify           # check every hash, signature and link
  purser install --gate   # seal new turns as they happen, and judge each call first`

// tidyHelp makes the help pages of root and all under it plainer than cobra's own.
func tidyHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("plainFlags", plainFlags)
	root.SetUsageTemplate(strings.NewReplacer(
		".FlagUsages |", ".FlagUsages | plainFlags |",
		"{{if .Runnable}}", "{{if not .HasAvailableSubCommands}}", // a parent runs only to print this page
	).Replace(root.UsageTemplate()))
}

// plainFlags takes pflag's [=true|false] off each switch, and closes the gap.
func plainFlags(usages string) string {
	var rows [][2]string
	width := 0
	for line := range strings.Lines(usages) {
		const indent = len("  -h, ")
		name, help, _ := strings.Cut(line[min(indent, len(line)):], "   ")
		name = line[:min(indent, len(line))] + strings.TrimSuffix(name, "[=true|false]")
		rows, width = append(rows, [2]string{name, strings.TrimSpace(help)}), max(width, term.Width(name))
	}
	var out strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&out, "%s   %s\n", term.Pad(row[0], width), row[1])
	}
	return out.String()
}

// many stands for any number of arguments in [takes].
const many = -1

// takes accepts from least to most arguments, and otherwise shows the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: the form is `%s`", form)
		case most != many && len(args) > most:
			// The argument is not repeated, as it may be a secret in the wrong place.
			return fmt.Errorf("there is an argument too many: the form is `%s`", form)
		}
		return nil
	}
}

// checkFlags reports required flags that are missing, and flags that exclude each other.
// cobra's errors have no fields, so the names come from their text.
func checkFlags(cmd *cobra.Command) error {
	if err := cmd.ValidateRequiredFlags(); err != nil {
		if found := regexp.MustCompile(`^required flag\(s\) "(.*)" not set$`).FindStringSubmatch(err.Error()); found != nil {
			return fmt.Errorf("%s needs --%s", cmd.Name(), strings.ReplaceAll(found[1], `", "`, " and --"))
		}
		return err
	}
	err := cmd.ValidateFlagGroups()
	if err == nil {
		return nil
	} else if found := regexp.MustCompile(`\[([^][]*)\] were all set$`).FindStringSubmatch(err.Error()); found != nil {
		return fmt.Errorf("--%s do not go together", strings.ReplaceAll(found[1], " ", " and --"))
	}
	return err
}
