package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/purser-project/purser/internal/rpc"
)

// Serve makes this program a harness for the purser that started it, and returns when purser
// is done with it. Named purser-harness-NAME and put on the PATH, the program is found as NAME.
//
// From the call on, whatever is printed to stdout goes to stderr, and stdin is empty.
func Serve(h Harness) error {
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return fmt.Errorf("this program is a harness, which purser starts; try: purser harness test %s", os.Args[0])
	}
	in, out, err := takeStdio()
	if err != nil {
		return err
	} else if _, err := out.WriteString("\n"); err != nil { // ends what an init function has printed
		return err
	}
	return serve(h, in, out)
}

// A server is the child's end of docs/harness-protocol.md.
type server struct {
	harness Harness
	conn    *rpc.Conn
	gone    context.Context // ends with the connection
	cancels sync.Map        // by the id of a request

	mu    sync.Mutex
	log   []Event
	calls []*Call // own ones that are being executed
}

func serve(h Harness, in io.Reader, out io.Writer) error {
	gone, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	s := &server{harness: h, conn: rpc.New(in, out), gone: gone}
	for {
		m, err := s.conn.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && m.Method != "" {
			err = s.take(m)
		}
		if err != nil {
			return fmt.Errorf("reading from purser: %w", err)
		}
	}
}

// params has the members of every method's.
type params struct {
	ID      json.RawMessage `json:"id"`
	From    int             `json:"from"`
	Events  []Event         `json:"events"`
	Agent   Agent           `json:"agent"`
	Session Session         `json:"session"`
	Change  Lifecycle       `json:"change"`
	Tools   []Tool          `json:"tools"`
	CallID  string          `json:"tool_use_id"`
}

func (s *server) take(m *rpc.Message) error {
	var p params
	if m.Params != nil {
		if err := json.Unmarshal(m.Params, &p); err != nil {
			return err
		}
	}
	switch {
	case m.ID != nil:
		ctx, cancel := context.WithCancel(s.gone)
		s.cancels.Store(string(m.ID), cancel)
		go func() {
			result, failure := s.handle(ctx, m.Method, p)
			cancel()
			s.cancels.Delete(string(m.ID))
			if err := s.conn.Send(rpc.Answer(m.ID, result, failure)); err != nil {
				_ = s.conn.Send(rpc.Answer(m.ID, nil, failureOf(fmt.Errorf("the answer cannot be sent: %w", err)))) // or purser is gone
			}
		}()
	case m.Method == "cancel":
		if cancel, ok := s.cancels.Load(string(p.ID)); ok {
			cancel.(context.CancelFunc)()
		}
	case m.Method == "log":
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.From < 0 || p.From > len(s.log) {
			return fmt.Errorf("a page from %d of a log of %d events", p.From, len(s.log))
		} else if p.From < len(s.log) {
			s.log = slices.Clip(s.log[:p.From]) // the harness may still hold the old ones
		}
		s.log = append(s.log, p.Events...)
	}
	return nil
}

func (s *server) handle(ctx context.Context, method string, p params) (result any, failure *rpc.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = &rpc.Error{Code: rpc.Failed, Message: fmt.Sprint("panic: ", cause), Data: rpc.Detail{Trace: string(debug.Stack())}}
		}
	}()
	switch method {
	case "initialize":
		hello := struct {
			Info
			Unsupported map[string]string `json:"unsupported,omitzero"`
		}{Info: s.harness.Info()}
		if limited, ok := s.harness.(Limited); ok {
			hello.Unsupported = limited.Unsupported()
		}
		return hello, nil
	case "check":
		if checker, ok := s.harness.(Checker); ok {
			return nil, failureOf(checker.Check(ctx, p.Agent))
		}
		return nil, nil
	case "lifecycle":
		return nil, failureOf(s.harness.Lifecycle(ctx, p.Session, p.Change))
	case "step":
		return nil, failureOf(s.step(ctx, p))
	case "invoke":
		return s.invoke(ctx, p.CallID)
	}
	return nil, &rpc.Error{Code: rpc.NoMethod, Message: "the harness has no such method"}
}

func failureOf(err error) *rpc.Error {
	if err == nil {
		return nil
	}
	failure := &rpc.Error{Code: rpc.Failed, Message: err.Error()}
	if retry, ok := errors.AsType[*RetryError](err); ok {
		failure.Code, failure.Data.RetryAfterMS = rpc.Retry, float64(retry.After.Milliseconds())
	} else if errors.Is(err, ErrHeld) {
		failure.Code = rpc.Held
	}
	return failure
}
