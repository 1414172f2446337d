package mcpproxy

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// FuzzParse holds the parser to encoding/json, which takes the last of repeated keys and
// ignores their case: what passes must be the same call to both.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1,"}\""]}}}`,
		`[{"id":"x","method":"ping"},{"result":{},"id":2.0},3,[]]`,
		`{"method":"ping","METHOD":"tools/call","paramſ":{"name":"a"}}`,
		`{"method":"tools/call","params":{"name":"a","Name":"b","arguments":null}} `,
		`{"a":1}{"b":2}`, "{\"a\":\r{}\r}", `[]`, `{"id":"\ud800\\"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var o outline
		o.add(line)
		messages, _, err := parse(line)
		if err != nil {
			return
		} else if !json.Valid(line) {
			t.Fatal("invalid JSON was read")
		}
		outlined, _, err := parse(o.text)
		if err != nil || len(outlined) != len(messages) {
			t.Fatalf("the outline %q has other messages (%v)", o.text, err)
		}
		for i, m := range messages {
			if answer := errorResponse(m.id, codeInvalid, errNotJSON); !json.Valid(answer) {
				t.Fatalf("the answer %q is not JSON", answer)
			}
			if kind := m.id.Kind(); (kind == '"' || kind == '0') && len(m.id) < maxOutlineString && !bytes.Equal(outlined[i].id, m.id) {
				t.Fatalf("the outline %q lost the id %s", o.text, m.id)
			}
			if m.vet() != nil {
				continue
			}
			var theirs struct {
				Method string
				Params json.RawMessage
			}
			if err := json.Unmarshal(m.raw, &theirs); err != nil || (theirs.Method == methodCall) != (m.method == methodCall) {
				t.Fatalf("the method is %q to us and %q to them (%v)", m.method, theirs.Method, err)
			} else if m.method != methodCall {
				continue
			}
			var call struct {
				Name      string
				Arguments json.RawMessage
			}
			if err := json.Unmarshal(theirs.Params, &call); err != nil || call.Name != m.params.text("name") || !bytes.Equal(call.Arguments, m.params.get("arguments")) {
				t.Fatalf("they read another call: %q, %s (%v)", call.Name, call.Arguments, err)
			}
		}
	})
}

func eventsOf(stream string, slowly bool) (data []string, lastID string) {
	var events eventStream
	r := iotest.DataErrReader(strings.NewReader(stream))
	if slowly {
		r = iotest.OneByteReader(r)
	}
	events.read(r, func(f *frame) bool { data = append(data, string(f.text)); return true })
	return data, events.lastID
}

const testStream = "\ufeffdata:a\r\ndata: b\r\n\r\n: comment\n\nevent: other\ndata: x\n\nid: 7\revent: message\rdata:  c\r\rid: 8\ndata: cut"

func TestEvents(t *testing.T) {
	if data, id := eventsOf(testStream, false); !slices.Equal(data, []string{"a\nb", " c"}) || id != "7" {
		t.Errorf("got %q up to %q", data, id)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(testStream)
	f.Fuzz(func(t *testing.T, stream string) {
		whole, wholeID := eventsOf(stream, false)
		if slow, slowID := eventsOf(stream, true); !slices.Equal(whole, slow) || wholeID != slowID {
			t.Errorf("read at once it is %q, and byte by byte %q", whole, slow)
		}
	})
}

func TestOutlineCutsLongStrings(t *testing.T) {
	var o outline
	o.add([]byte(`{"result":"` + strings.Repeat(`\"`, 5000) + `","error":{"id":[1]}, "id":7}`))
	if want := `{"result":"","error":{},"id":7}`; string(o.text) != want {
		t.Errorf("got %s, want %s", o.text, want)
	}
}

func TestArgumentsInAnotherCase(t *testing.T) {
	s := readSchema(objectOf([]byte(`{"properties":{"x":{},"X":true,"env":{},"edits":{"items":{"properties":{"path":{}}}}}}`)), 0)
	for arguments, fine := range map[string]bool{
		`{"x":1,"X":2}`: true,
		`{"env":{"http_proxy":"","HTTP_PROXY":""}}`: true,
		`{"edits":[{"path":"a"}],"other":1}`:        true,
		`{"edits":[{"path":"a"},{"Path":"b"}]}`:     false,
		`{"ENV":{}}`:                                false,
		`{"other":1,"Other":2}`:                     false,
	} {
		if err := s.vetArguments([]byte(arguments)); (err == nil) != fine {
			t.Errorf("%s: got %v", arguments, err)
		}
	}
}

func TestNames(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@1.2 .": "server-filesystem",
		"uvx mcp-server-git==1.0":                              "mcp-server-git",
		"env KEY=a/b python3.12 -m my__notes":                  "my_notes",
		`C:\tools\db.exe`:                                      "db",
		"node":                                                 "server",
	} {
		if got := NameOfCommand(strings.Fields(command)); got != want {
			t.Errorf("%s is named %q, want %q", command, got, want)
		}
	}
	for host, want := range map[string]string{"mcp.example.com": "example", "localhost:80": "localhost", "127.0.0.1": "127_0_0_1"} {
		if got := NameOfURL(&url.URL{Host: host}); got != want {
			t.Errorf("%s is named %q, want %q", host, got, want)
		}
	}
	if got := toolName("a", "repo./delete_all-é"); got != "mcp__a__repo_delete_all-é" {
		t.Errorf("got %q", got)
	}
}
