package runner

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/vault"
)

// The log is the model's memory, so all that comes from elsewhere is redacted and cut
// here, before the model sees it. The model's own words are sealed as they are.

const (
	maxPrompt   = 1_000_000 // characters
	maxMetadata = 64 << 10
)

// A cleaner takes the vault's secrets out of a text, and then any others.
type cleaner struct {
	r     *Runner
	scrub func(string) string
}

func (r *Runner) cleaner() (cleaner, error) {
	secrets, err := vault.Load(r.Config.Home)
	return cleaner{r, secrets.Scrubber().Scrub}, err
}

func (c cleaner) spec(s *capsule.Spec, dotenv bool) {
	base := c.r.cleaners.Get().(*record.Cleaner)
	defer c.r.cleaners.Put(base)
	base.Clean(s, dotenv)
}

func (c cleaner) prose(text string) string {
	base := c.r.cleaners.Get().(*record.Cleaner)
	defer c.r.cleaners.Put(base)
	return base.Text(strings.ToValidUTF8(c.scrub(text), "\uFFFD"))
}

func (c cleaner) text(text string, limit int) string {
	if text = c.prose(text); len(text) > limit {
		_ = agent.Unmarshal(record.CutJSON(canon.AppendString(nil, text), limit), &text) // a string stays one
	}
	return text
}

func (c cleaner) json(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	rewriter := canon.Rewriter{Edit: func(_, text []byte) []byte { return []byte(c.scrub(string(text))) }}
	if scrubbed, err := rewriter.Append(nil, value); err == nil {
		value = scrubbed
	}
	s := capsule.Spec{Arguments: value}
	c.spec(&s, false)
	return s.Arguments
}

// result returns a tool's result as one text.
func (c cleaner) result(use harness.Call, result harness.Result) harness.Result {
	var parts []string
	for _, block := range result.Content {
		if block.Type != "text" {
			block.Text = "[a block of type " + capsule.Quote(block.Type) + " was left out]"
		}
		parts = append(parts, block.Text)
	}
	s := capsule.Spec{Kind: capsule.KindResult, Result: canon.AppendString(nil, strings.ToValidUTF8(c.scrub(strings.Join(parts, "\n")), "\uFFFD"))}
	c.spec(&s, redact.NamesDotenv(use.Input))
	var text string
	if agent.Unmarshal(s.Result, &text) != nil {
		text = string(s.Result)
	}
	if !result.IsError {
		result.Code = ""
	} else if result.Code == "" || len(result.Code) > 64 {
		result.Code = harness.Failed
	}
	result.ID, result.Content = use.ID, harness.TextBlocks(text)
	return result
}

// admit completes an agent, and makes it fit to be sealed.
func (r *Runner) admit(a *Agent) error {
	if err := a.Complete(); err != nil {
		return err
	}
	clean, err := r.cleaner()
	if err != nil {
		return err
	}
	a.System, a.Description = clean.text(a.System, MaxAgent), clean.text(a.Description, MaxAgent)
	rest := *a
	rest.System, rest.Description = "", ""
	if text := canonical(agent.Raw(rest)); !bytes.Equal(text, clean.json(text)) {
		return InvalidError{hint.Wrap(errors.New("the agent's settings seem to hold a secret, and they are sealed in the ledger"),
			"in an MCP server's env, write ${NAME} for a variable of the worker; for a request, use `purser vault set`")}
	}
	return nil
}

// clientEntry checks and cleans what a client posts.
func (r *Runner) clientEntry(p Post) (e *entry, err error) {
	clean, err := r.cleaner()
	switch {
	case err != nil:
		return nil, err
	case len(p.Key) > 128 || len(p.ParentID) > 128 || len(p.Metadata) > maxMetadata:
		return nil, invalid("a key or an id has over 128 bytes, or the metadata over 64 KiB")
	case p.Type == harness.Interrupt:
		var given struct {
			Reason string `json:"reason"`
		}
		_ = agent.Unmarshal(p.Payload, &given) // a stop needs no reason
		if given.Reason = clean.text(given.Reason, 2000); given.Reason == "" {
			given.Reason = "user"
		}
		e = note(p.Type, given, "interrupted: %s", given.Reason)
	case p.Type == harness.UserMessage:
		text, err := messageText(p.Payload)
		if err != nil {
			return nil, err
		}
		e = prompt(clean.text(text, maxPrompt))
	default:
		return nil, invalid("a client may post only user.message and interrupt, not %.40q", p.Type)
	}
	if p.Key != "" { // so the same key names the same event, in the form of any other id
		sum := sha256.Sum256([]byte(p.Sender + "\x00" + p.Key))
		e.ID = "0" + base32.NewEncoding(crockford).EncodeToString(sum[:])[:25]
	}
	e.ParentID, e.Metadata = clean.text(p.ParentID, 128), clean.json(p.Metadata)
	return e, nil
}

func prompt(text string) *entry {
	return newEntry(harness.UserMessage, harness.Message{Content: harness.TextBlocks(text)}, capsule.Spec{Kind: capsule.KindPrompt, Prompt: text})
}

func messageText(payload json.RawMessage) (string, error) {
	var plain struct {
		Content string `json:"content"`
	}
	var m harness.Message
	if agent.Unmarshal(payload, &plain) != nil && agent.Unmarshal(payload, &m) == nil {
		var parts []string
		for _, block := range m.Content {
			if block.Type != "text" {
				return "", invalid("a message may have only text blocks, not one of type %.40q", block.Type)
			}
			parts = append(parts, block.Text)
		}
		plain.Content = strings.Join(parts, "\n")
	}
	if strings.TrimSpace(plain.Content) == "" {
		return "", invalid(`the message has no text; its payload is {"content": [{"type": "text", "text": "…"}]}`)
	}
	return plain.Content, nil
}
