package gate

import (
	"fmt"
	"strings"

	"github.com/purser-project/purser/internal/term"
)

// The agent reads these. Each begins with "purser", by which the cross-check knows a
// refusal from a call that ran and failed.

// Refusal returns the message for a call that is refused because it could not be judged.
func Refusal(cause error) string {
	return fmt.Sprintf("purser refused this call, and it did not run: %s. Tell the user.", term.Line(cause.Error(), 600))
}

func (r *ruling) grounds() string {
	text := sentence(term.Line(r.Reason, 600))
	if len(r.Rules) > 0 {
		text = "(" + r.Rules[0] + "): " + text
	}
	return text
}

func (r *ruling) safer() string {
	if r.Safer == "" {
		return ""
	}
	return " A safer way: " + sentence(r.Safer)
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

func (r *ruling) denied() string {
	return "purser denied this call " + r.grounds() + " It did not run." + r.safer() +
		" Do not reach the same end another way; if it is needed, tell the user."
}

func (r *ruling) held(approve string) string {
	return "purser is holding this call for a person " + r.grounds() + " It did not run." + r.safer() +
		" To go on, ask the user to run `" + approve + "` in their own terminal, then make exactly the same call again."
}

func (r *ruling) waiting(approve string) string {
	return "purser is holding this call for a person " + r.grounds() + " It has not run, and waits for `" + approve + "`."
}

func (r *ruling) asking(approve string) string {
	if approve == "" {
		return "purser asks " + r.grounds() + r.safer()
	}
	return "purser asks " + r.grounds() + r.safer() + " (To answer elsewhere: `" + approve + "`.)"
}

func (r *ruling) rejected(by, note string) string {
	if note != "" {
		note = " They said: " + sentence(note)
	}
	return fmt.Sprintf("purser refused this call: %s rejected it, and it did not run.%s Do not try it again.", by, note)
}

func (r *ruling) cannotHold(cause error) string {
	return "purser refused this call, which needs a person's approval " + r.grounds() + " It did not run, and cannot be held for approval now: " +
		sentence(term.Line(cause.Error(), 300)) + " Try it again later, or tell the user."
}
