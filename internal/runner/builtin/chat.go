package builtin

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/sashabaranov/go-openai"

	"github.com/purser-project/purser/harness"
)

// chatRequest has messages of our own, since go-openai's lack fields that compatible servers need.
type chatRequest struct {
	openai.ChatCompletionRequest
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role       string     `json:"role"`
	Content    any        `json:"content"` // never null, which Ollama refuses
	ToolCalls  []chatCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
	chatReasoning
}

// chatReasoning is not OpenAI's, and servers name it differently. It goes back under the
// name by which it came, which is the part's extra.
type chatReasoning struct {
	Reasoning        string `json:"reasoning,omitzero"`
	ReasoningContent string `json:"reasoning_content,omitzero"`
}

type chatCall struct {
	openai.ToolCall
	// ExtraContent has Gemini's signature of its reasoning, and is the part's extra.
	ExtraContent json.RawMessage `json:"extra_content,omitzero"`
}

func chatOptions(q question) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{
		Model:           q.agent.Model.ID,
		MaxTokens:       q.agent.Model.MaxTokens,
		ReasoningEffort: effortOf(q.agent.Model),
		Stream:          true,
		StreamOptions:   &openai.StreamOptions{IncludeUsage: true},
	}
	for _, tool := range q.tools {
		function := &openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: schemaOf(tool)}
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: function})
	}
	return request
}

func chatMessages(q question) []chatMessage {
	messages := make([]chatMessage, 0, 1+2*len(q.turns))
	if !blank(q.agent.System) {
		messages = append(messages, chatMessage{Role: "system", Content: q.agent.System})
	}
	for _, t := range q.turns {
		if len(t.parts) == 0 {
			continue
		}
		message := chatMessage{Role: t.role(), Content: chatContent(t.blocks())}
		var results []chatMessage
		var images []harness.Block
		for _, p := range t.parts {
			switch {
			case p.result != nil:
				call := chatCall{ToolCall: openai.ToolCall{ID: p.ID, Type: openai.ToolTypeFunction}}
				call.Function = openai.FunctionCall{Name: p.Name, Arguments: string(p.arguments())}
				if p.extra != "" {
					call.ExtraContent = json.RawMessage(p.extra)
				}
				message.ToolCalls = append(message.ToolCalls, call)
				results = append(results, chatMessage{Role: "tool", ToolCallID: p.ID, Content: resultText(p.result)})
				images = append(images, imagesOf(p.result.Content)...)
			case p.extra == "reasoning":
				message.Reasoning += p.thinking.Content
			case p.extra == "reasoning_content":
				message.ReasoningContent += p.thinking.Content
			}
		}
		messages = append(append(messages, message), results...)
		if len(images) > 0 { // a tool's message holds only text
			messages = append(messages, chatMessage{Role: "user", Content: chatContent(images)})
		}
	}
	return messages
}

// chatContent is a string where it can be, as some servers take nothing else.
func chatContent(blocks []harness.Block) any {
	if !slices.ContainsFunc(blocks, isImage) {
		return joined(blocks)
	}
	content := make([]openai.ChatMessagePart, len(blocks))
	for i, block := range blocks {
		content[i] = openai.ChatMessagePart{Type: openai.ChatMessagePartTypeText, Text: block.Text}
		if isImage(block) {
			content[i] = openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: &openai.ChatMessageImageURL{URL: imageURL(block)}}
		}
	}
	return content
}

type chatReader struct {
	reply
	delta          func(int, string) error
	text, thinking *piece
	open           map[int]*piece // calls, by the stream's index
	done           bool
}

func (r *chatReader) whole() bool { return r.done }

func (r *chatReader) read(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		r.done = r.done || len(r.pieces) > 0
		return true, nil
	}
	var chunk struct {
		Model   string
		Error   *fault
		Usage   *openai.Usage
		Choices []struct {
			Finish string `json:"finish_reason"`
			Delta  struct {
				Content, Refusal string
				ToolCalls        []chatCall `json:"tool_calls"`
				chatReasoning
			}
		}
	}
	if err := json.Unmarshal(data, &chunk); err != nil {
		return false, err
	}
	if chunk.Error != nil {
		return false, chunk.Error
	}
	r.model = cmp.Or(chunk.Model, r.model)
	if u := chunk.Usage; u != nil {
		r.usage = harness.Usage{Output: int64(u.CompletionTokens)}
		if u.PromptTokensDetails != nil {
			r.usage.CacheRead = int64(u.PromptTokensDetails.CachedTokens)
		}
		r.usage.Input = max(0, int64(u.PromptTokens)-r.usage.CacheRead)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	finish, delta := chunk.Choices[0].Finish, chunk.Choices[0].Delta
	r.think(delta.chatReasoning)
	if text := delta.Content + delta.Refusal; text != "" {
		if r.text == nil {
			r.text = r.add("text")
		}
		r.text.body.WriteString(text)
		if err := r.delta(r.text.index, text); err != nil {
			return false, err
		}
	}
	for _, call := range delta.ToolCalls {
		r.call(call)
	}
	switch finish {
	case "", "null":
		return false, nil
	case "error":
		return false, &fault{}
	case "length":
		r.stop = stopMaxTokens
	case "content_filter":
		r.stop, r.why = stopRefusal, "the server's content filter stopped it"
	}
	r.done = true
	return false, nil // the usage is still to come
}

func (r *chatReader) think(delta chatReasoning) {
	field, text := "reasoning_content", delta.ReasoningContent
	if text == "" {
		field, text = "reasoning", delta.Reasoning
	}
	if text == "" {
		return
	}
	if r.thinking == nil {
		r.thinking = r.add("thinking")
		r.thinking.extra = field
		// A message cannot end in reasoning, so it goes first even if it came late.
		r.pieces = slices.Insert(r.pieces[:len(r.pieces)-1], 0, r.thinking)
	}
	r.thinking.body.WriteString(text)
}

// call takes a piece of a call. Some servers give every call the index 0 or none, and the
// same id or none, so a call also begins where a name follows whole arguments.
func (r *chatReader) call(delta chatCall) {
	index, function := 0, delta.Function
	if delta.Index != nil {
		index = *delta.Index
	}
	p := r.open[index]
	if p == nil || function.Name != "" && p.name != "" && (function.Name != p.name ||
		delta.ID != "" && p.id != "" && delta.ID != p.id ||
		!blank(function.Arguments) && jsontext.Value(p.body.String()).IsValid()) {
		p = r.add("tool_use")
		r.open[index] = p
	}
	p.id, p.name = cmp.Or(p.id, delta.ID), cmp.Or(p.name, function.Name)
	p.body.WriteString(function.Arguments)
	if extra := string(delta.ExtraContent); extra != "" && extra != "null" {
		p.extra = extra
	}
}
