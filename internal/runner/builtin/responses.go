package builtin

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/purser-project/purser/harness"
)

// responsesRequest stores nothing at the server, so reasoning comes and goes back encrypted.
func responsesRequest(q question) openai.CreateResponseRequest {
	model := q.agent.Model
	request := openai.CreateResponseRequest{
		Model: model.ID, Instructions: q.agent.System, Input: responsesInput(q.turns),
		MaxOutputTokens: model.MaxTokens, Stream: true, Store: new(false),
	}
	if !strings.Contains(model.ID, "gpt-4") && !strings.Contains(model.ID, "gpt-3") { // these do not reason
		request.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	if model.Thinking != "" {
		request.Reasoning = &openai.ResponseReasoning{Effort: effortOf(model)}
		if model.Thinking != "off" {
			request.Reasoning.Summary = "auto"
		}
	}
	for _, tool := range q.tools {
		function := openai.NewResponseFunctionTool(openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: schemaOf(tool)})
		function.Parameters["strict"] = false // strict would make optional arguments required
		request.Tools = append(request.Tools, function)
	}
	return request
}

func responsesInput(turns []*turn) []any {
	items := make([]any, 0, 3*len(turns))
	for _, t := range turns {
		if !t.assistant {
			items = append(items, openai.ResponseInputMessage{Type: "message", Role: "user", Content: responsesContent(t.blocks())})
			continue
		}
		var results []any
		for _, p := range t.parts {
			switch {
			case p.result != nil:
				items = append(items, openai.ResponseOutputItem{Type: "function_call", CallID: p.ID, Name: p.Name, Arguments: string(p.arguments())})
				output := append(harness.TextBlocks(resultText(p.result)), imagesOf(p.result.Content)...)
				results = append(results, openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: p.ID, Output: responsesContent(output)})
			case p.Type == "text": // its extra is the phase: commentary or final_answer
				items = append(items, openai.ResponseInputMessage{Type: "message", Role: "assistant", Content: p.Text, Phase: p.extra})
			case p.thinking.Redacted != "":
				summary := []openai.ResponseSummaryPart{}
				if p.thinking.Content != "" {
					summary = append(summary, openai.ResponseSummaryPart{Type: "summary_text", Text: p.thinking.Content})
				}
				items = append(items, object{"type": "reasoning", "summary": summary, "encrypted_content": p.thinking.Redacted})
			}
		}
		items = append(items, results...)
	}
	return items
}

func responsesContent(blocks []harness.Block) any {
	if !slices.ContainsFunc(blocks, isImage) {
		return joined(blocks)
	}
	content := make([]any, len(blocks))
	for i, block := range blocks {
		content[i] = openai.ResponseInputText{Type: "input_text", Text: block.Text}
		if isImage(block) {
			content[i] = openai.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: imageURL(block)}
		}
	}
	return content
}

type responsesItem struct {
	openai.ResponseOutputItem
	Phase     string
	Encrypted string `json:"encrypted_content"`
}

type responsesReader struct {
	reply
	delta func(int, string) error
	open  map[int]*piece // by the stream's index
	done  bool
}

func (r *responsesReader) whole() bool { return r.done }

func (r *responsesReader) read(data []byte) (bool, error) {
	var event struct {
		Type, Delta, Message string
		Code                 any
		Error                *fault
		Index                int `json:"output_index"`
		Item                 responsesItem
		Response             struct {
			Model      string
			Error      fault
			Usage      openai.ResponseUsage
			Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
		}
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return false, err
	}
	switch event.Type {
	case "error", "":
		return false, cmp.Or(event.Error, &fault{Message: event.Message, Code: event.Code})
	case "response.failed":
		return false, &event.Response.Error
	case "response.output_item.added", "response.output_item.done":
		r.item(event.Index, event.Item)
	case "response.output_text.delta", "response.refusal.delta":
		p := r.piece(event.Index, "text")
		p.body.WriteString(event.Delta)
		return false, r.delta(p.index, event.Delta)
	case "response.function_call_arguments.delta":
		r.piece(event.Index, "tool_use").body.WriteString(event.Delta)
	case "response.completed", "response.incomplete":
		u := event.Response.Usage
		r.done, r.model, r.usage = true, event.Response.Model, harness.Usage{Output: int64(u.OutputTokens)}
		if cache := u.InputTokensDetails; cache != nil {
			r.usage.CacheRead, r.usage.CacheWrite = int64(cache.CachedTokens), int64(cache.CacheWriteTokens)
		}
		r.usage.Input = max(0, int64(u.InputTokens)-r.usage.CacheRead-r.usage.CacheWrite)
		if event.Response.Incomplete.Reason == "content_filter" {
			r.stop, r.why = stopRefusal, "the server's content filter stopped it"
		} else if event.Type == "response.incomplete" {
			r.stop = stopMaxTokens
		}
	}
	return r.done, nil
}

func (r *responsesReader) piece(index int, kind string) *piece {
	if r.open[index] == nil {
		r.open[index] = r.add(kind)
	}
	return r.open[index]
}

// item takes an item as it stands, in place of the deltas that led to it.
func (r *responsesReader) item(index int, item responsesItem) {
	var p *piece
	var texts []string
	switch item.Type {
	case "message":
		p = r.piece(index, "text")
		p.extra, texts = item.Phase, []string{""}
		for _, content := range item.Content {
			texts[0] += content.Text + content.Refusal
		}
	case "function_call":
		p = r.piece(index, "tool_use")
		p.id, p.name, texts = item.CallID, item.Name, []string{item.Arguments}
	case "reasoning":
		p = r.piece(index, "thinking")
		p.redacted = item.Encrypted
		for _, summary := range item.Summary {
			texts = append(texts, summary.Text)
		}
	default:
		return
	}
	p.body.Reset()
	p.body.WriteString(strings.Join(texts, "\n\n"))
}
