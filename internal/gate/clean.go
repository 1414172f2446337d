package gate

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/redact"
)

// clean redacts the decision. Of an excluded project it keeps only what an approval needs.
func (s *sealing) clean(cleaner *record.Cleaner, held bool) {
	if s.excluded {
		s.spec.Env, s.spec.Arguments, s.spec.Fingerprint = nil, nil, ""
		s.body.Reason, s.body.Dir, s.body.Project = "", "", ""
	}
	dotenv := redact.NamesDotenv(s.spec.Arguments)
	if held {
		cleaner.Wrap = keepingCommands
		if dotenv && s.body.Class != string(policy.Write) && s.body.Class != string(policy.Patch) {
			cleaner.Wrap, dotenv = dotenvByWord(cleaner.Redactor), false
		}
	}
	s.body.Reason = cleaner.Text(s.body.Reason)
	s.spec.Structured = agent.Raw(s.body)
	cleaner.Clean(&s.spec, dotenv)
	cleaner.Wrap = nil
	s.spec.Summary = "a call in a project that is not recorded"
	if !s.excluded {
		// A subject has lost the line ends and member names by which secrets are known,
		// so it is made from the clean arguments.
		call := s.call()
		call.Input = s.spec.Arguments
		s.spec.Summary = capsule.Quote(policy.Subject(call))
	}
	if !s.Verdict.Stops() {
		s.spec.Arguments = record.CutJSON(s.spec.Arguments, allowedLimit)
	}
}

// dotenvByWord is keepingCommands for a command that names a .env file. In such a file a
// value runs to the end of its line, but in a shell the next word is a program.
func dotenvByWord(r *redact.Redactor) func([]byte, func([]byte) []byte) []byte {
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export )?\w+ = \S+$|\w+=(?:'[^'\n]*'|"[^"\n]*"|[^\s'"&<>;|]+)`)
	return func(text []byte, redact func([]byte) []byte) []byte {
		return keepingCommands(text, func(part []byte) []byte {
			return assignment.ReplaceAllFunc(redact(part), func(word []byte) []byte {
				word, _ = r.Dotenv(word)
				return word
			})
		})
	}
}

// keepingCommands redacts a text so that no command can hide in what looks like a
// secret's value: the person who approves a call must see all that it runs.
func keepingCommands(text []byte, redact func([]byte) []byte) []byte {
	starts := []string{"$(", "`", "<(", ">(", ";", "|", "&"}
	whole := redact(text)
	if !slices.ContainsFunc(starts, func(start string) bool { return bytes.Count(whole, []byte(start)) != bytes.Count(text, []byte(start)) }) {
		return whole
	}
	var out []byte
	from := 0
	for i := 0; i < len(text); i++ {
		for _, start := range starts {
			if i >= from && bytes.HasPrefix(text[i:], []byte(start)) {
				out = append(append(out, redact(text[from:i])...), start...)
				from = i + len(start)
			}
		}
	}
	return append(out, redact(text[from:])...)
}
