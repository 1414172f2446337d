package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/purser-project/purser/harness"
)

func openAIProvider() provider {
	return provider{
		name: "openai", keyVariable: "OPENAI_API_KEY", urlVariable: "OPENAI_BASE_URL", keyless: true,
		defaultURL: "https://api.openai.com", exampleModel: openai.GPT6Dot2Sol, ask: askOpenAI,
	}
}

// askOpenAI uses Chat Completions, which every compatible server has. OpenAI's own server
// is asked through Responses, since its newer models call tools only there.
func askOpenAI(ctx context.Context, s server, q question) (*reply, error) {
	address := s.base
	if strings.Trim(address.Path, "/") == "" {
		address = address.JoinPath("v1")
	}
	request := chatOptions(q)
	misfit := openai.NewReasoningValidator().Validate(request)
	if errors.Is(misfit, openai.ErrReasoningModelMaxTokensDeprecated) {
		request.MaxCompletionTokens, request.MaxTokens = request.MaxTokens, 0 //nolint:staticcheck // the only name that Ollama knows
		misfit = openai.NewReasoningValidator().Validate(request)
	}
	if s.official || errors.Is(misfit, openai.ErrReasoningToolsRequireResponses) {
		r := &responsesReader{delta: q.delta, open: map[int]*piece{}}
		return &r.reply, s.stream(ctx, address.JoinPath("responses"), http.Header{}, responsesRequest(q), r)
	}
	r := &chatReader{delta: q.delta, open: map[int]*piece{}}
	return &r.reply, s.stream(ctx, address.JoinPath("chat", "completions"), http.Header{}, chatRequest{request, chatMessages(q)}, r)
}

func effortOf(model harness.Model) string {
	if model.Thinking == "off" {
		return openai.ReasoningEffortNone
	}
	return model.Thinking
}

// resultText marks a failure in words, as neither of OpenAI's APIs has a field for it.
func resultText(result *harness.Result) string {
	text := joined(result.Content)
	switch {
	case result.IsError:
		return "Error: " + text
	case text == "":
		return "(an image)"
	}
	return text
}

func joined(blocks []harness.Block) string {
	var texts []string
	for _, block := range blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func isImage(block harness.Block) bool { return block.Type == "image" }

func imagesOf(blocks []harness.Block) []harness.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(block harness.Block) bool { return !isImage(block) })
}

func imageURL(block harness.Block) string {
	var source struct {
		URL, Data string
		MediaType string `json:"media_type"`
	}
	if json.Unmarshal(block.Source, &source) != nil || source.Data == "" {
		return source.URL
	}
	return "data:" + source.MediaType + ";base64," + source.Data
}
