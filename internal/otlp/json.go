package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
)

// A jsonSource reads OTLP's JSON, which is protobuf's but for its ids in hex.
type jsonSource struct {
	firstFault
	in *jsontext.Decoder
}

func newJSONSource(body []byte) *jsonSource {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	return &jsonSource{in: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))}
}

// token reads a token of one of the kinds, and returns its text.
func (j *jsonSource) token(kinds string) string {
	if j.err != nil {
		return ""
	}
	token, err := j.in.ReadToken()
	if err != nil {
		j.fail(errors.New(strings.TrimPrefix(err.Error(), "jsontext: ")))
		return ""
	}
	text := token.String()
	j.check(strings.Contains(kinds, string(rune(token.Kind()))))
	return text
}

func (j *jsonSource) check(ok bool) {
	if !ok && j.err == nil {
		j.fail(fmt.Errorf("%.200q has the wrong type or form", j.in.StackPointer()))
	}
}

func (j *jsonSource) until(end jsontext.Kind, each func()) {
	for j.err == nil && j.in.PeekKind() != end {
		each()
	}
	j.token(string(rune(end)))
}

func (j *jsonSource) fields(names []string, read func(name string)) {
	j.token("{")
	j.until('}', func() {
		switch name := j.token(`"`); {
		case name == "" || !slices.Contains(names, name) || j.in.PeekKind() == 'n':
			j.fail(j.in.SkipValue())
		case j.in.PeekKind() == '[':
			j.token("[")
			j.until(']', func() { read(name) })
		default:
			read(name)
		}
	})
	if j.err == nil && j.in.StackDepth() == 0 {
		if _, err := j.in.ReadToken(); !errors.Is(err, io.EOF) {
			j.fail(errors.New("more follows its end"))
		}
	}
}

func (j *jsonSource) text() string  { return j.token(`"`) }
func (j *jsonSource) boolean() bool { return j.token("tf") == "true" }

// id leaves a malformed id to count against its span alone.
func (j *jsonSource) id() []byte {
	id, err := hex.DecodeString(j.text())
	if err != nil {
		return nil
	}
	return id
}

// bytes takes either alphabet, with or without padding.
func (j *jsonSource) bytes() []byte {
	text, encoding := strings.TrimRight(j.text(), "="), base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	content, err := encoding.DecodeString(text)
	j.check(err == nil)
	return content
}

func (j *jsonSource) nanos() uint64 { return uint64(max(j.integer(), 0)) }

func (j *jsonSource) integer() int64 {
	text := j.token(`"0`)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	// OTLP wants a status's code as a number, but protobuf's own encoders write its name.
	if code := slices.Index([]string{"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"}, text); code >= 0 {
		return int64(code)
	}
	f, err := strconv.ParseFloat(text, 64)
	if j.check(err == nil); f > -1<<63 && f < 1<<63 {
		return int64(f)
	}
	return 0
}

func (j *jsonSource) double() float64 {
	f, err := strconv.ParseFloat(j.token(`"0`), 64)
	j.check(err == nil)
	return f
}

func jsonResponse(rejected int, why string) []byte {
	if rejected == 0 {
		return []byte("{}")
	}
	return agent.Raw(map[string]any{"partialSuccess": map[string]string{"rejectedSpans": strconv.Itoa(rejected), "errorMessage": why}})
}
