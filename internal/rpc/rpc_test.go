package rpc

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRead(t *testing.T) {
	for line, broken := range map[string]bool{
		`{"jsonrpc":"2.0","method":"m"}`:                                   false,
		`{"jsonrpc":"2.0","id":"x","method":"m","more":1}` + "\r":          false,
		`{"jsonrpc":"2.0","id":1,"result":null}`:                           false,
		`{"jsonrpc":"2.0","id":1,"error":{"code":1,"data":"of any form"}}`: false,
		`{"jsonrpc":"2.0","id":1}`:                                         true,
		`{"jsonrpc":"2.0","id":2,"result":{}}`:                             true,
		`{"method":"m"}`:                                                   true,
		`[{"jsonrpc":"2.0","method":"m"}]`:                                 true,
		"{\"jsonrpc\":\"2.0\",\"method\":\"\xff\"}":                        true,
		"hello": true,
	} {
		c := New(iotest.OneByteReader(strings.NewReader("\n"+line+"\n{\"half")), io.Discard)
		c.Expect()
		_, err := c.Read()
		if _, got := errors.AsType[*BrokenError](err); got != broken || !broken && err != nil {
			t.Errorf("%q: got %v", line, err)
		} else if _, err := c.Read(); !errors.Is(err, io.EOF) {
			t.Errorf("after %q: got %v", line, err)
		}
	}
}

func TestBothEndsHaveOneLimit(t *testing.T) {
	const frame = len(`{"jsonrpc":"2.0","method":""}` + "\n")
	var pipe bytes.Buffer
	c := New(&pipe, &pipe)
	name := strings.Repeat("m", MaxMessage-frame)
	if err := c.Send(Outgoing{Method: "first"}, Outgoing{Method: name + "m"}); !errors.Is(err, ErrTooLong) || pipe.Len() > 0 {
		t.Fatalf("got %v, and %d bytes were sent", err, pipe.Len())
	} else if err := c.Send(Outgoing{Method: name}); err != nil {
		t.Fatal(err)
	}
	pipe.WriteString(strings.Repeat(" ", MaxMessage) + "\n")
	if m, err := c.Read(); err != nil || m.Method != name {
		t.Fatal(err)
	} else if _, err := c.Read(); !errors.Is(err, ErrTooLong) {
		t.Fatalf("got %v", err)
	}
}

func TestTheEndIsFinal(t *testing.T) {
	half := func(err error) io.Reader { return io.MultiReader(strings.NewReader(`{"half`), iotest.ErrReader(err)) }
	for want, r := range map[error]io.Reader{
		io.EOF:           half(io.EOF),
		io.ErrClosedPipe: half(io.ErrClosedPipe),
		ErrTooLong:       strings.NewReader(strings.Repeat(" ", MaxMessage) + `{"jsonrpc":"2.0","method":"m"}` + "\n"),
	} {
		c := New(r, io.Discard)
		for range 3 {
			if _, err := c.Read(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{}}` + "\n" + `{"jsonrpc":"2.0","id":1,"error":{"data":{"trace":1}}}` + "\n")
	f.Add(`{"jsonrpc":"2.0","id":null,"method":"emit","params":{}}` + "\nprint\n")
	f.Fuzz(func(t *testing.T, text string) {
		c := New(strings.NewReader(text), io.Discard)
		_, answer := c.Expect()
		answers := 0
		for range strings.Count(text, "\n") {
			if m, err := c.Read(); err == nil && m.Method == "" {
				answers++
			}
		}
		if _, err := c.Read(); !errors.Is(err, io.EOF) || answers != len(answer) {
			t.Fatalf("got %v, and %d answers of which %d were delivered", err, answers, len(answer))
		}
	})
}
