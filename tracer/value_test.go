package tracer

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
)

type faulty struct{ Kept int }

func (faulty) MarshalJSON() ([]byte, error) { panic("no") }

type node struct{ Next []*node }

type base struct{ Command, Shadowed string }

func TestEveryValueHasAForm(t *testing.T) {
	loop, ring, list := map[string]any{}, &node{}, []any{nil}
	loop["self"], ring.Next, list[0] = loop, []*node{ring}, list
	var self any
	self = &self
	shared := []string{"ls"}
	for _, c := range []struct {
		value any
		want  string
	}{
		{nil, `{}`},
		{(*base)(nil), `{}`},
		{"ls", `{"input":"ls"}`},
		{[]byte("ls"), `{"input":"ls"}`},
		{[]byte{0}, `{"bytes":1,"sha256":"6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d"}`},
		{[]any{math.NaN(), math.Inf(-1), float32(0.1), uint64(math.MaxUint64), 1i, json.Number("1.50"), big.NewInt(7)},
			`{"input":["NaN","-Infinity",0.1,18446744073709551615,"(0+1i)",1.50,7]}`},
		{[]any{time.Unix(0, 0).UTC(), errors.New("no"), faulty{1}, json.RawMessage(`{ "a": 1 }`), json.RawMessage("{")},
			`{"input":["1970-01-01T00:00:00Z","no",{"kept":1},{"a":1},"{"]}`},
		{map[any]any{1: make(chan int), true: func() {}}, `{"1":"\u003cchan int\u003e","true":"\u003cfunc()\u003e"}`},
		{loop, `{"self":"[cycle]"}`},
		{ring, `{"next":["[cycle]"]}`},
		{list, `{"input":["[cycle]"]}`},
		{self, `{"input":"[cycle]"}`},
		{map[string]any{"a": shared, "b": shared}, `{"a":["ls"],"b":["ls"]}`},
		{struct {
			base
			*node
			Shadowed, FilePath, URLs, HTTPHost int
			Tagged                             int `json:"T"`
			Empty                              int `json:",omitempty"`
			Hidden                             int `json:"-"`
			private                            int
		}{base: base{Command: "ls"}}, `{"T":0,"command":"ls","file_path":0,"http_host":0,"shadowed":0,"urls":0}`},
	} {
		if got := string(encodeArguments(c.value)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestADenseGraphEnds(t *testing.T) {
	nodes := make([]*node, 40)
	for i := range nodes {
		nodes[i] = &node{}
	}
	for _, n := range nodes {
		n.Next = append(n.Next, nodes...)
	}
	chain := &node{}
	for range 1000 {
		chain = &node{[]*node{chain}}
	}
	if text := string(encode([]any{chain, nodes})); !strings.Contains(text, "[repeated]") || !strings.Contains(text, "[too deep]") {
		t.Errorf("got %.200s", text)
	}
}
