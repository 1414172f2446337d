package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/policy/shell"
	"github.com/purser-project/purser/internal/term"
)

// maxCallLine is the most bytes in one line that check reads.
const maxCallLine = 64 << 20

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [COMMAND]",
		Short: "Say what the gate would do with a call, and why",
		Long: "Judge a shell command, or with none, lines of {\"tool\": ..., \"input\": ...} from stdin.\n" +
			"Nothing runs and nothing is recorded. The exit status is 1 if a call would be held or denied.",
		Example: "  purser check 'git reset --hard'\n  purser check --policy strict -- git push\n  purser check --json < calls.jsonl",
	}
	load := a.policyFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, words []string) error {
		if len(words) == 0 && term.Is(a.stdin) {
			return hint.Wrap(errors.New("there is nothing to check"), "give a command in quotes, or pipe in JSON Lines")
		}
		p, at, err := load()
		if err != nil {
			return err
		}
		if p.Observe() {
			fmt.Fprintln(a.stderr, "The policy is in observe mode: the gate seals these verdicts, and blocks nothing.")
		}
		c := &checker{app: a, policy: p, at: at}
		if len(words) > 0 {
			err = c.checkCommand(words)
		} else {
			err = c.checkLines()
		}
		if err == nil && c.stopped {
			return errNo
		}
		return err
	}
	return cmd
}

type checker struct {
	*app
	policy  *policy.Policy
	at      policy.Place
	stopped bool
}

// checkCommand takes one word as a script, and several as one command's words.
func (c *checker) checkCommand(words []string) error {
	script := words[0]
	if len(words) > 1 {
		script = shell.Join(words)
	}
	input, err := json.Marshal(map[string]string{"command": script}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	call := policy.Call{Tool: "Bash", Input: input}
	return c.answer(call, c.policy.Judge(call, c.at))
}

// checkLines answers every line that is not blank, so that answers pair with
// calls. A line that is no call is denied, as the gate would, and is an error too.
func (c *checker) checkLines() error {
	lines := bufio.NewScanner(c.stdin)
	lines.Buffer(nil, maxCallLine)
	var unread error
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		var d policy.Decision
		call, err := readCall(line)
		if err == nil {
			d = c.policy.Judge(call, c.at)
		} else {
			err = fmt.Errorf("line %d %w", number, err)
			d, unread = policy.Malformed(err.Error()), cmp.Or(unread, err)
		}
		if err := c.answer(call, d); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d has over 64 MiB", number)
	case err != nil:
		return fmt.Errorf("reading stdin: %w", err)
	case unread != nil:
		return hint.Wrap(unread, `a line looks like {"tool": "Bash", "input": {"command": "ls"}}`)
	}
	return nil
}

func readCall(line []byte) (policy.Call, error) {
	var row struct {
		Tool  string         `json:"tool"`
		Input jsontext.Value `json:"input"`
	}
	// Repeated keys in the input are for the policy to judge.
	switch err := json.Unmarshal(line, &row, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); {
	case err != nil:
		return policy.Call{}, errors.New("is not a JSON object with a tool's name")
	case row.Tool == "":
		return policy.Call{}, errors.New(`has no "tool"`)
	case row.Input == nil:
		return policy.Call{}, errors.New(`has no "input"`)
	}
	return policy.Call{Tool: row.Tool, Input: row.Input}, nil
}

func (c *checker) answer(call policy.Call, d policy.Decision) error {
	c.stopped = c.stopped || d.Verdict.Stops()
	if c.json {
		return c.printJSONLine(struct {
			Verdict policy.Verdict `json:"verdict"`
			Rules   []string       `json:"rules"`
			Reason  string         `json:"reason"`
			Safer   string         `json:"safer,omitempty"`
		}{d.Verdict, d.Rules, d.Reason, d.Safer})
	}
	text := fmt.Sprintf("%-5s  %s\n", d.Verdict, term.Line(policy.Subject(call), 100))
	for _, row := range [][2]string{{"why", d.Reason}, {"rules", strings.Join(d.Rules, ", ")}, {"safer", d.Safer}} {
		if row[1] != "" {
			text += fmt.Sprintf("       %-6s %s\n", row[0]+":", term.Line(row[1], 400))
		}
	}
	_, err := fmt.Fprint(c.stdout, text)
	return err
}
