// Command purser-harness-mini is a whole harness for a Chat Completions server.
//
//	go install ./examples/go/purser-harness-mini
//	purser harness test mini
//	purser run --harness mini --model MODEL "what is in this folder?"
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log"
	"os"
	"slices"
	"sync"

	"github.com/sashabaranov/go-openai"

	"github.com/purser-project/purser/harness"
)

func main() {
	if err := harness.Serve(mini{}); err != nil {
		log.Fatal(err)
	}
}

type mini struct{}

func (mini) Info() harness.Info {
	return harness.Info{Name: "mini", Version: "0.1.0", Compatibility: harness.Compatibility}
}

func (mini) Unsupported() map[string]string {
	return map[string]string{"streaming": "it asks for whole replies"}
}

func (mini) Check(_ context.Context, agent harness.Agent) error {
	if agent.Model.ID == "" {
		return errors.New("mini needs --model")
	}
	return nil
}

func (mini) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }

// Step reads the log anew before each move, so going on after a crash is no special case.
func (mini) Step(ctx context.Context, session harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		for {
			c, err := read(events())
			switch {
			case err != nil:
			case len(c.open) > 0:
				err = execute(ctx, tools, c.open)
			case c.stop == "max_tokens":
				yield(harness.NewEvent(harness.PauseTurn, harness.Pause{Reason: c.stop, CanContinue: true}), nil)
				return
			case c.stop == "end_turn":
				return
			default:
				var reply harness.Message
				reply, err = ask(ctx, session.Agent, c.messages, tools.List())
				if err == nil && !yield(harness.NewEvent(harness.AssistantMessage, reply), nil) {
					return
				}
			}
			if err != nil {
				yield(harness.Event{}, err)
				return
			}
		}
	}
}

// A conversation is the log as the model is shown it.
type conversation struct {
	messages []openai.ChatCompletionMessage
	open     []harness.Call // which have no result yet
	stop     string         // why the model stopped, if it spoke last
}

func read(events []harness.Event) (c conversation, err error) {
	for _, e := range events {
		var said harness.Message
		var result harness.Result
		var m openai.ChatCompletionMessage
		switch e.Type {
		case harness.UserMessage:
			err = e.Decode(&said)
			m.Role, m.Content = "user", harness.TextOf(said.Content)
		case harness.PauseTurn:
			m.Role, m.Content = "user", "Go on."
		case harness.AssistantMessage:
			err = e.Decode(&said)
			m.Role, m.Content = "assistant", harness.TextOf(said.Content)
		case harness.ToolResult:
			err = e.Decode(&result)
			m.Role, m.Content, m.ToolCallID = "tool", harness.TextOf(result.Content), result.ID
			c.open = slices.DeleteFunc(c.open, func(call harness.Call) bool { return call.ID == result.ID })
		default:
			continue
		}
		if err != nil {
			return c, err
		}
		for _, b := range said.Content {
			if b.Type == "tool_use" {
				c.open = append(c.open, harness.Call{ID: b.ID, Name: b.Name, Input: b.Input})
				m.ToolCalls = append(m.ToolCalls, openai.ToolCall{ID: b.ID, Type: "function", Function: openai.FunctionCall{Name: b.Name, Arguments: string(b.Input)}})
			}
		}
		c.messages, c.stop = append(c.messages, m), said.StopReason
	}
	return c, nil
}

// execute leaves the results in the log, where read finds them.
func execute(ctx context.Context, tools harness.Tools, calls []harness.Call) error {
	errs := make([]error, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { _, errs[i] = tools.Execute(ctx, call) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func ask(ctx context.Context, agent harness.Agent, messages []openai.ChatCompletionMessage, tools []harness.Tool) (harness.Message, error) {
	config := openai.DefaultConfig(os.Getenv("OPENAI_API_KEY"))
	config.BaseURL = cmp.Or(agent.Model.BaseURL, os.Getenv("OPENAI_BASE_URL"), config.BaseURL)
	request := openai.ChatCompletionRequest{Model: agent.Model.ID, Messages: messages}
	if agent.System != "" {
		request.Messages = slices.Insert(messages, 0, openai.ChatCompletionMessage{Role: "system", Content: agent.System})
	}
	for _, t := range tools {
		function := &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema}
		request.Tools = append(request.Tools, openai.Tool{Type: "function", Function: function})
	}
	response, err := openai.NewClientWithConfig(config).CreateChatCompletion(ctx, request)
	if err != nil || len(response.Choices) == 0 {
		return harness.Message{}, cmp.Or(err, errors.New("the model sent no reply"))
	}
	choice := response.Choices[0]
	reply := harness.Message{
		Content: harness.TextBlocks(choice.Message.Content), StopReason: "end_turn", Model: response.Model,
		Usage: harness.Usage{Input: int64(response.Usage.PromptTokens), Output: int64(response.Usage.CompletionTokens)},
	}
	if choice.FinishReason == openai.FinishReasonLength {
		reply.StopReason = "max_tokens"
		return reply, nil // without its calls, which may be cut off
	}
	for _, call := range choice.Message.ToolCalls {
		input := json.RawMessage(cmp.Or(call.Function.Arguments, "{}"))
		reply.Content, reply.StopReason = append(reply.Content, harness.Block{Type: "tool_use", ID: call.ID, Name: call.Function.Name, Input: input}), "tool_use"
	}
	return reply, nil
}
