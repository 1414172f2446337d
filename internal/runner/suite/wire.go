package suite

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

type object = map[string]any

func encode(v any) string {
	text, _ := json.Marshal(v) // maps of plain values
	return string(text)
}

// An exchange writes one reply in an API's format.
type exchange struct {
	reply
	ctx    context.Context
	w      http.ResponseWriter
	stream bool
	input  string // of each call
}

func (x *exchange) hold() {
	if x.midway != nil {
		x.midway(x.ctx)
	}
}

func (x *exchange) whole(body object) {
	x.hold()
	x.w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(x.w, encode(body))
}

func (x *exchange) event(name, data string) {
	x.w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(x.w, "event: %s\n", name)
	}
	fmt.Fprintf(x.w, "data: %s\n\n", data)
	_ = http.NewResponseController(x.w).Flush() // a harness may hang up
}

// eachWord sends the text in pieces, with the hold halfway.
func (x *exchange) eachWord(send func(string)) {
	if x.text == "" {
		return
	}
	pieces := strings.SplitAfter(x.text, " ")
	for i, piece := range pieces {
		if i == len(pieces)/2 {
			x.hold()
		}
		send(piece)
	}
}

// stop picks among an API's words for why a reply ends.
func (x *exchange) stop(done, calls, cutOff string) string {
	if x.cutOff {
		return cutOff
	} else if len(x.calls) > 0 {
		return calls
	}
	return done
}

func (x *exchange) chat() {
	id, stop, arguments := "chatcmpl-"+rand.Text(), x.stop("stop", "tool_calls", "length"), encode(object{"text": x.input})
	body := func(kind string, choices ...object) object {
		return object{"id": id, "object": kind, "created": time.Now().Unix(), "model": "scripted", "choices": append([]object{}, choices...)}
	}
	usage := object{"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
	call := func(name, arguments string) object {
		return object{"id": "call_" + words(1), "type": "function", "function": object{"name": name, "arguments": arguments}}
	}
	if !x.stream {
		message := object{"role": "assistant", "content": x.text}
		var calls []object
		for _, name := range x.calls {
			calls = append(calls, call(name, arguments))
			message["content"], message["tool_calls"] = nil, calls
		}
		whole := body("chat.completion", object{"index": 0, "message": message, "finish_reason": stop})
		whole["usage"] = usage
		x.whole(whole)
		return
	}
	send := func(delta object, stop any) {
		x.event("", encode(body("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": stop})))
	}
	send(object{"role": "assistant", "content": ""}, nil)
	x.eachWord(func(piece string) { send(object{"content": piece}, nil) })
	for i, name := range x.calls {
		opening := call(name, "")
		opening["index"] = i
		send(object{"tool_calls": []object{opening}}, nil)
		for _, piece := range []string{arguments[:5], arguments[5:]} {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, stop)
	last := body("chat.completion.chunk")
	last["usage"] = usage
	x.event("", encode(last))
	x.event("", "[DONE]")
}

func (x *exchange) messages() {
	stop, input := x.stop("end_turn", "tool_use", "max_tokens"), object{"text": x.input}
	blocks := []object{}
	if x.text != "" {
		blocks = append(blocks, object{"type": "text", "text": x.text})
	}
	for _, name := range x.calls {
		blocks = append(blocks, object{"type": "tool_use", "id": "toolu_" + words(1), "name": name, "input": input})
	}
	message := object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": blocks,
		"stop_reason": stop, "stop_sequence": nil, "usage": object{"input_tokens": 20, "output_tokens": 10},
	}
	if !x.stream {
		x.whole(message)
		return
	}
	send := func(name string, data object) {
		data["type"] = name
		x.event(name, encode(data))
	}
	message["content"], message["stop_reason"] = []object{}, nil
	send("message_start", object{"message": message})
	for i, block := range blocks {
		delta := func(d object) { send("content_block_delta", object{"index": i, "delta": d}) }
		if block["type"] == "text" {
			send("content_block_start", object{"index": i, "content_block": object{"type": "text", "text": ""}})
			x.eachWord(func(piece string) { delta(object{"type": "text_delta", "text": piece}) })
		} else {
			block["input"] = object{}
			send("content_block_start", object{"index": i, "content_block": block})
			delta(object{"type": "input_json_delta", "partial_json": encode(input)})
		}
		send("content_block_stop", object{"index": i})
	}
	send("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": object{"output_tokens": 10}})
	send("message_stop", object{})
}
