package mcpproxy

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
)

// maxPause is how long after its decision a call that asked for input may go on.
const maxPause = time.Hour

// A request is one of the client's that the server has not answered.
type request struct {
	id        jsontext.Value
	method    string
	call      *call // whose result the answer will be, if any
	cancelled bool
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// awaits reports whether the client waits for an answer to any of the requests.
func (p *proxy) awaits(keys ...string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(keys, func(key string) bool { return p.requests[key] != nil && !p.requests[key].cancelled })
}

func (p *proxy) schemaOf(m *message) *schema {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.schemas[m.params.text("name")]
}

// track notes a message on its way to the server.
func (p *proxy) track(m *message, c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m.method {
	case methodTaskResult:
		c = p.tasks[m.params.text("taskId")]
		delete(p.tasks, m.params.text("taskId"))
	case methodCancelled:
		key := idKey(m.params.get("requestId"))
		if r := p.requests[key]; r != nil && r.call != nil { // its result may come all the same
			r.cancelled = true
		} else {
			delete(p.requests, key)
		}
	}
	if m.isRequest() {
		p.requests[idKey(m.id)] = &request{id: m.id.Clone(), method: m.method, call: c}
	}
}

func (p *proxy) take(key string) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.requests[key]
	delete(p.requests, key)
	return r
}

// settle takes in the server's answer to a request.
func (p *proxy) settle(m *message) {
	r := p.take(idKey(m.id))
	if r == nil || r.call == nil && r.method != methodList {
		return
	}
	result, failure := m.fields.object("result"), m.fields.get("error")
	switch {
	case r.call == nil:
		p.learn(result)
	case failure != nil && failure.Kind() != 'n':
		p.books.finish(r.call, failure, false)
	case !p.unfinished(r.call, result):
		raw := m.fields.get("result")
		p.books.finish(r.call, raw, raw.Kind() == '{' && result.get("isError").Kind() != 't')
	}
}

func (p *proxy) learn(list object) {
	tools, _ := split(list.get("tools"), '[')
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, item := range tools {
		tool := objectOf(item.value)
		p.schemas[tool.text("name")] = readSchema(tool.object("inputSchema"), 0)
	}
}

// unfinished reports whether a result only asks for input or names a task, and if so
// keeps the call for its real result.
func (p *proxy) unfinished(c *call, result object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch kind, task := result.text("resultType"), result.object("task").text("taskId"); {
	case kind == "input_required":
		key := agent.Digest(c.fingerprint, result.text("requestState"))
		p.paused[key] = append(p.paused[key], c)
	case task != "":
		p.tasks[task] = c
	default:
		return kind != "" && kind != "complete"
	}
	return true
}

// resume returns the call that a message continues, if any. From protocol 2026-07-28 on, a
// client gives a server the input it asked for by making the call again. Judged anew,
// an approved call would be held at that point every time.
func (p *proxy) resume(m *message) *call {
	if m.params.get("inputResponses") == nil && m.params.text("requestState") == "" {
		return nil
	}
	key := agent.Digest(fingerprint(m), m.params.text("requestState"))
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.paused[key]
	delete(p.paused, key)
	if len(calls) > 1 {
		p.paused[key] = calls[:len(calls)-1]
	}
	if len(calls) == 0 || time.Since(calls[len(calls)-1].began) > maxPause {
		return nil
	}
	return calls[len(calls)-1]
}

// abandon fails those of the requests that have no answer, as none will come.
func (p *proxy) abandon(keys []string, cause error) {
	for _, key := range keys {
		r := p.take(key)
		if r == nil {
			continue
		}
		if r.call != nil && r.cancelled {
			p.books.finish(r.call, agent.Raw("no result: the client cancelled the call"), false)
			continue
		} else if r.call != nil {
			p.books.finish(r.call, agent.Raw("no result: "+cause.Error()), false)
		}
		p.toClient(errorResponse(r.id, codeInternal, cause))
	}
}
