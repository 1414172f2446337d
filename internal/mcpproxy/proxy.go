// Package mcpproxy stands between an MCP client, on standard input and output, and a
// server. It puts each tool call to the gate, seals it with its result, and passes
// all else on as the bytes that came.
//
// It has no model of the protocol beyond that, so it needs no change for a new method.
// What a server could read otherwise than it does is refused, never rewritten.
package mcpproxy

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
)

// Agent is the agent name of the proxy's sessions.
const Agent = "mcp"

// Options are what a proxy needs besides its server.
type Options struct {
	Config   *config.Config
	Adapters []agent.Adapter
	Name     string // the server's, in mcp__NAME__TOOL
	// Session defaults to one for each name, folder and server, so that an approval
	// outlasts a restart of the proxy.
	Session string
	Dir     string
	Stdin   io.Reader
	Stdout  io.Writer
	Warn    func(error) // may be called from several goroutines
}

// A sender takes a line, and the messages in it, to the server.
type sender func(line []byte, messages []*message)

type proxy struct {
	*Options
	books *books
	send  sender

	reading sync.Mutex // held while a line of the client is handled
	writing sync.Mutex

	mu       sync.Mutex
	requests map[string]*request // by idKey
	paused   map[string][]*call  // by fingerprint and the server's request state
	tasks    map[string]*call
	schemas  map[string]*schema
}

func newProxy(o *Options, server ...string) *proxy {
	return &proxy{
		Options: o, books: &books{Options: o, server: server, started: time.Now()},
		requests: map[string]*request{}, paused: map[string][]*call{}, tasks: map[string]*call{}, schemas: map[string]*schema{},
	}
}

// readClient returns when the client has closed its end.
func (p *proxy) readClient() {
	err := eachLine(p.Stdin, func(f *frame) {
		p.reading.Lock()
		defer p.reading.Unlock()
		p.fromClient(f)
	})
	if err != nil {
		p.Warn(fmt.Errorf("reading from the client: %w", err))
	}
}

// close answers what still waits, and takes no more from the client.
func (p *proxy) close(cause error) {
	p.reading.Lock()
	p.mu.Lock()
	var keys []string
	for key := range p.requests {
		keys = append(keys, key)
	}
	p.mu.Unlock()
	p.abandon(keys, cause)
	p.books.close()
}

func (p *proxy) toClient(line []byte) {
	p.writing.Lock()
	defer p.writing.Unlock()
	// A client that has gone also ends our input. Until then results are still sealed.
	_, _ = p.Stdout.Write(append(line, '\n'))
}

func (p *proxy) fromClient(f *frame) {
	if f.tooLarge() {
		p.clientTooLarge(f)
		return
	}
	line := oneLine(bytes.TrimPrefix(f.text, []byte("\ufeff")))
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	messages, batch, err := parse(line)
	if err != nil {
		p.Warn(fmt.Errorf("a line from the client was not passed on: %w", err))
		p.toClient(errorResponse(nil, codeParse, err))
		return
	}
	var passed []*message
	var texts, answers [][]byte
	for _, m := range messages {
		if pass, answer := p.admit(m); pass {
			passed, texts = append(passed, m), append(texts, m.raw)
		} else if answer != nil {
			answers = append(answers, answer)
		}
	}
	p.answer(answers, batch)
	if len(passed) == len(messages) {
		p.send(line, passed)
	} else if len(passed) > 0 {
		p.send(joinBatch(texts), passed)
	}
}

func (p *proxy) answer(answers [][]byte, batch bool) {
	if len(answers) > 0 && batch {
		p.toClient(joinBatch(answers))
	} else if len(answers) > 0 {
		p.toClient(answers[0])
	}
}

// admit reports whether a message of the client goes on. If not, it may have an answer.
func (p *proxy) admit(m *message) (pass bool, answer []byte) {
	err := m.vet()
	if err == nil && m.isRequest() && p.awaits(idKey(m.id)) {
		err = fmt.Errorf("the id %.40s is that of a request which has no answer yet", m.id)
	}
	if err != nil {
		p.Warn(fmt.Errorf("a message from the client was not passed on: %w", err))
		p.books.seal(agent.Gap{File: "client", Size: int64(len(m.raw)), SHA256: digest(m.raw), Reason: "not passed on: " + err.Error()}.Spec(newID()))
		return false, errorResponse(m.id, codeInvalid, err)
	}
	var c *call
	if m.method == methodCall {
		var reason string
		if c = p.resume(m); c == nil {
			c, reason = p.books.admit(m, p.schemaOf(m).vetArguments(m.params.get("arguments")))
		}
		if c == nil && m.id == nil {
			return false, nil
		} else if c == nil {
			return false, refusal(m, reason)
		}
	}
	p.track(m, c)
	return true, nil
}

func (p *proxy) fromServer(f *frame) {
	if f.tooLarge() {
		p.serverTooLarge(f)
		return
	}
	messages, _, _ := parse(f.text) // what is not JSON is the client's to judge
	for _, m := range messages {
		if m.isResponse() {
			p.settle(m)
		}
	}
	p.toClient(f.text)
}

// dropped seals a gap for a message over the limit, and returns what is known of it.
func (p *proxy) dropped(f *frame, from string) (messages []*message, batch bool, cause error) {
	cause = fmt.Errorf("a message from the %s has %d bytes and was not passed on; the limit is %d MiB", from, f.size, MaxMessage>>20)
	p.Warn(cause)
	p.books.seal(agent.Gap{File: from, Size: f.size, SHA256: hex.EncodeToString(f.digest.Sum(nil)), Reason: cause.Error()}.Spec(newID()))
	messages, batch, _ = parse(f.outline.text)
	return messages, batch, cause
}

func (p *proxy) clientTooLarge(f *frame) {
	messages, batch, cause := p.dropped(f, "client")
	var answers [][]byte
	for _, m := range messages {
		if m.isRequest() {
			answers = append(answers, errorResponse(m.id, codeInvalid, cause))
		} else if m.isResponse() {
			p.send(errorResponse(m.id, codeInternal, cause), nil)
		}
	}
	if len(messages) == 0 {
		answers = append(answers, errorResponse(nil, codeInvalid, cause))
	}
	p.answer(answers, batch)
}

func (p *proxy) serverTooLarge(f *frame) {
	messages, _, cause := p.dropped(f, "server")
	for _, m := range messages {
		if m.isRequest() { // the server may not read until we have
			go p.send(errorResponse(m.id, codeInvalid, cause), nil)
		} else if m.isResponse() {
			p.abandon([]string{idKey(m.id)}, cause)
		}
	}
}
