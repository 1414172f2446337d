package record

import (
	"bufio"
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// MaxLine is the most bytes in one line of specs.
const MaxLine = 64 << 20

// ParseSpec reads one spec as another program wrote it, and checks that it can be sealed.
func ParseSpec(text []byte) (capsule.Spec, error) {
	// Env and Usage keep their numbers as they were spelled.
	var in struct {
		capsule.Spec
		Env   map[string]stdjson.RawMessage `json:"env"`
		Usage map[string]stdjson.RawMessage `json:"usage"`
		// Programs write these in more ways than the fields of a spec take.
		Timestamp  string  `json:"timestamp"`
		DurationMS float64 `json:"duration_ms"`
	}
	err := json.Unmarshal(text, &in, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		name, _, _ := strings.Cut(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "/")
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return capsule.Spec{}, fmt.Errorf("a spec has no key %q", name)
		case name == "":
			return capsule.Spec{}, errors.New("a spec is a JSON object")
		case name == "timestamp":
			return capsule.Spec{}, errTimestamp
		case name == "duration_ms":
			return capsule.Spec{}, errDuration
		}
		return capsule.Spec{}, fmt.Errorf("%q has the wrong type", name)
	} else if err != nil {
		return capsule.Spec{}, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	spec := in.Spec
	if spec.Timestamp, err = parseTime(in.Timestamp); err != nil {
		return capsule.Spec{}, err
	}
	if in.DurationMS < 0 || in.DurationMS > 1e12 {
		return capsule.Spec{}, errDuration
	}
	spec.DurationMS = int64(math.Round(in.DurationMS))
	spec.Env, spec.Usage = scalars(in.Env), scalars(in.Usage)
	if t := capsule.TokensOf(spec.Usage); max(t.Input, t.Output, t.CacheRead, t.CacheWrite) > maxTokens ||
		min(t.Input, t.Output, t.CacheRead, t.CacheWrite) < -maxTokens {
		return capsule.Spec{}, errors.New(`a count in "usage" is past 1e12`)
	}
	return spec, ledger.CheckSpec(&spec, format.FromSDK)
}

// maxTokens keeps a session's totals from overflowing. A negative count corrects an earlier one.
const maxTokens = 1e12

var (
	errTimestamp = errors.New(`"timestamp" is not a time with its zone, such as 2026-03-01T09:30:00Z`)
	errDuration  = errors.New(`"duration_ms" is not a number from 0 to 1e12`)
)

// parseTime reads RFC 3339, also with a space for the T or an offset without its colon.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if at, err := time.Parse("2006-01-02T15:04:05"+zone, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errTimestamp
}

func scalars(raw map[string]stdjson.RawMessage) map[string]any {
	if raw == nil {
		return nil
	}
	values := make(map[string]any, len(raw))
	for name, text := range raw {
		switch value := jsontext.Value(text); value.Kind() {
		case '"':
			unquoted, _ := jsontext.AppendUnquote(nil, value) // bad UTF-8 is replaced
			values[name] = string(unquoted)
		case '0':
			values[name] = stdjson.Number(text)
		default:
			values[name] = text
		}
	}
	return values
}

// ReadSpecs reads JSON Lines of specs. It calls batch whenever it has a fair amount, or
// all that has arrived so far. At a bad line it passes on the specs before it, and stops.
func ReadSpecs(in io.Reader, batch func([]capsule.Spec) error) error {
	lines := bufio.NewReaderSize(in, 1<<20)
	var specs []capsule.Spec
	size := 0
	flush := func() (err error) {
		if len(specs) > 0 {
			err = batch(specs)
		}
		specs, size = nil, 0
		return err
	}
	for number := 1; ; number++ {
		line, err := readLine(lines)
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		end := errors.Is(err, io.EOF)
		if (err == nil || end) && len(bytes.TrimSpace(line)) > 0 {
			var spec capsule.Spec
			if spec, err = ParseSpec(line); err == nil {
				specs, size = append(specs, spec), size+len(line)
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return errors.Join(flush(), fmt.Errorf("line %d: %w", number, err))
		}
		if end || len(specs) >= groupSpecs || size >= groupBytes || lines.Buffered() == 0 {
			if err := flush(); err != nil || end {
				return err
			}
		}
	}
}

func readLine(in *bufio.Reader) (line []byte, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if line = append(line, part...); len(line) > MaxLine {
			return nil, errors.New("it has over 64 MiB")
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
