package builtin

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
)

// A provider is what differs between the model harnesses.
type provider struct {
	name         string
	keyVariable  string
	urlVariable  string
	defaultURL   string
	exampleModel string
	// keyless allows a server other than the default one to be asked with no key.
	keyless bool
	ask     func(context.Context, server, question) (*reply, error)
}

// A question is one request to a model.
type question struct {
	agent harness.Agent
	tools []harness.Tool
	turns []*turn
	// delta is given each piece of text, with the index of its block in the message.
	delta func(index int, text string) error
}

// Check reports settings with which no request could succeed. It does not ask the server.
func (l *loop) Check(_ context.Context, agent harness.Agent) error {
	_, err := l.server(agent.Model)
	return err
}

func (l *loop) server(model harness.Model) (server, error) {
	base, err := url.Parse(cmp.Or(model.BaseURL, strings.TrimSpace(l.getenv(l.urlVariable)), l.defaultURL))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		source := l.urlVariable // the value may hold a password, so it is not shown
		if model.BaseURL != "" {
			source = "the model's base_url"
		}
		return server{}, hint.Wrap(fmt.Errorf("%s is not an http or https address", source), "write it like %s", l.defaultURL)
	}
	s := server{
		base:        base,
		official:    strings.EqualFold("https://"+base.Hostname(), l.defaultURL),
		key:         strings.TrimSpace(l.getenv(l.keyVariable)),
		keyVariable: l.keyVariable,
		stall:       l.stall,
	}
	switch {
	case s.key == "" && !l.keyless:
		err = hint.Wrap(fmt.Errorf("%s is not set", l.keyVariable), "export it, or try purser without a model: --harness echo")
	case s.key == "" && s.official:
		err = hint.Wrap(fmt.Errorf("%s is not set", l.keyVariable),
			"export it, or name a server that needs none, such as Ollama: %s=http://localhost:11434/v1", l.urlVariable)
	case strings.ContainsFunc(s.key, func(r rune) bool { return r < ' ' || r > '~' }):
		err = hint.Wrap(fmt.Errorf("%s has a character that no key has", l.keyVariable), "copy the key again")
	case strings.TrimSpace(model.ID) == "":
		err = hint.Wrap(fmt.Errorf("the %s harness needs a model", l.name), "name one, as in --model %s", l.exampleModel)
	case model.MaxTokens < 0:
		err = hint.Wrap(fmt.Errorf("max_tokens is %d", model.MaxTokens), "make it positive, or leave it out")
	case !slices.Contains([]string{"", "off", "low", "medium", "high"}, model.Thinking):
		err = hint.Wrap(fmt.Errorf("thinking is %q", model.Thinking), "use off, low, medium or high, or leave it out")
	}
	return s, err
}
