// Package otlp reads OpenTelemetry's trace exports, and turns the spans of model calls and
// tool calls into specs. It touches no store and no clock.
//
// It reads protobuf itself, as the protobuf runtime and its generated types would add
// 0.4 ms to every start of the hook. The tests hold it to those types.
package otlp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Limits on an export. A field can be two bytes long, so its size alone bounds little.
const (
	MaxSpans  = 10_000
	maxFields = 5_000_000
	maxDepth  = 200
)

// ErrTooLarge reports an export that passes a limit.
var ErrTooLarge = errors.New("the export is too large")

// An Encoding is one of OTLP's two, by its media type.
type Encoding string

// The encodings.
const (
	Protobuf Encoding = "application/x-protobuf"
	JSON     Encoding = "application/json"
)

// A Span has as much of an OTLP span as a spec needs. Its ids are in hex.
type Span struct {
	Trace, ID, Parent string
	Name              string
	Start, End        time.Time
	Failed            bool
	Message           string // of its status

	attributes, resource attributes
	exception            attributes // of its last such event
}

// A source reads one encoding. It stands at a value, which one call consumes. After a
// fault it gives zero values and no more fields.
type source interface {
	// fields stands at each field of a message that has a name, and at each element of a
	// repeated one. The names are JSON's, at protobuf's numbers.
	fields(names []string, read func(name string))
	text() string
	bytes() []byte
	id() []byte
	integer() int64
	nanos() uint64
	double() float64
	boolean() bool
	fail(error)
	fault() error
}

// firstFault keeps the first error of a source.
type firstFault struct{ err error }

func (f *firstFault) fault() error { return f.err }

func (f *firstFault) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// A decoder knows OTLP's messages, in either encoding.
type decoder struct {
	source
	spans       []Span
	seen, depth int
}

// Decode reads an ExportTraceServiceRequest. Fields that it does not know are passed over.
func (e Encoding) Decode(body []byte) ([]Span, error) {
	d := &decoder{source: newProtoSource(body)}
	if e == JSON {
		d.source = newJSONSource(body)
	}
	d.message([]string{1: "resourceSpans"}, func(string) { d.resourceSpans() })
	switch err := d.fault(); {
	case errors.Is(err, ErrTooLarge):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the body is not an OTLP trace export in %s: %w", e, err)
	}
	return d.spans, nil
}

func (d *decoder) message(names []string, read func(name string)) {
	if d.depth++; d.depth > maxDepth {
		d.fail(fmt.Errorf("%w: it nests over %d messages deep", ErrTooLarge, maxDepth))
	}
	d.fields(names, func(name string) {
		if d.seen++; d.seen > maxFields {
			d.fail(fmt.Errorf("%w: it has over 5,000,000 fields", ErrTooLarge))
		}
		read(name)
	})
	d.depth--
}

func (d *decoder) resourceSpans() {
	resource := attributes{} // its spans share it, as it may come after them
	d.message([]string{1: "resource", 2: "scopeSpans"}, func(name string) {
		if name == "resource" {
			d.message([]string{1: "attributes"}, func(string) { d.keyValue(resource) })
		} else {
			d.message([]string{2: "spans"}, func(string) { d.span(resource) })
		}
	})
}

func (d *decoder) span(resource attributes) {
	if len(d.spans) == MaxSpans {
		d.fail(fmt.Errorf("%w: it has over 10,000 spans", ErrTooLarge))
	}
	s := Span{attributes: attributes{}, resource: resource}
	d.message([]string{
		1: "traceId", 2: "spanId", 4: "parentSpanId", 5: "name", 7: "startTimeUnixNano", 8: "endTimeUnixNano",
		9: "attributes", 11: "events", 15: "status",
	}, func(name string) {
		switch name {
		case "traceId":
			s.Trace = hexID(d.id(), 16)
		case "spanId":
			s.ID = hexID(d.id(), 8)
		case "parentSpanId":
			s.Parent = hexID(d.id(), 8)
		case "name":
			s.Name = d.text()
		case "startTimeUnixNano":
			s.Start = moment(d.nanos())
		case "endTimeUnixNano":
			s.End = moment(d.nanos())
		case "attributes":
			d.keyValue(s.attributes)
		case "events":
			d.event(&s)
		case "status":
			d.status(&s)
		}
	})
	d.spans = append(d.spans, s)
}

// hexID returns "" for an id of the wrong size or of zeros, which OTLP calls invalid.
func hexID(id []byte, size int) string {
	if len(id) != size || string(id) == string(make([]byte, size)) {
		return ""
	}
	return hex.EncodeToString(id)
}

func moment(nanos uint64) time.Time {
	if nanos == 0 || nanos > math.MaxInt64 {
		return time.Time{}
	}
	return time.Unix(0, int64(nanos)).UTC()
}

const statusError = 2

func (d *decoder) status(s *Span) {
	d.message([]string{2: "message", 3: "code"}, func(name string) {
		if name == "code" {
			s.Failed = d.integer() == statusError
		} else {
			s.Message = d.text()
		}
	})
}

func (d *decoder) event(s *Span) {
	event, details := "", attributes{}
	d.message([]string{2: "name", 3: "attributes"}, func(name string) {
		if name == "name" {
			event = d.text()
		} else {
			d.keyValue(details)
		}
	})
	switch event {
	case "exception":
		s.exception = details
	case "gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion":
		for key, value := range details { // these hold what would be the span's attributes
			if s.attributes[key] == nil {
				s.attributes[key] = value
			}
		}
	}
}

func (d *decoder) keyValue(into map[string]any) {
	var key string
	var value any
	d.message([]string{1: "key", 2: "value"}, func(name string) {
		if name == "key" {
			key = d.text()
		} else {
			value = d.anyValue()
		}
	})
	into[key] = value
}

// anyValue returns a value that has a JSON form.
func (d *decoder) anyValue() (value any) {
	d.message([]string{
		1: "stringValue", 2: "boolValue", 3: "intValue", 4: "doubleValue", 5: "arrayValue", 6: "kvlistValue", 7: "bytesValue",
	}, func(name string) {
		switch name {
		case "stringValue":
			value = d.text()
		case "boolValue":
			value = d.boolean()
		case "intValue":
			value = d.integer()
		case "doubleValue":
			f := d.double()
			if value = f; math.IsNaN(f) || math.IsInf(f, 0) {
				value = strconv.FormatFloat(f, 'g', -1, 64)
			}
		case "arrayValue":
			list := []any{}
			d.message([]string{1: "values"}, func(string) { list = append(list, d.anyValue()) })
			value = list
		case "kvlistValue":
			members := map[string]any{}
			d.message([]string{1: "values"}, func(string) { d.keyValue(members) })
			value = members
		case "bytesValue":
			value = d.bytes()
		}
	})
	return value
}

// Response returns an ExportTraceServiceResponse, which says how many spans were left out.
func (e Encoding) Response(rejected int, why string) []byte {
	if e == JSON {
		return jsonResponse(rejected, why)
	}
	return protoResponse(rejected, why)
}
