package otlp

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func anyValue(v any) *common.AnyValue {
	out := &common.AnyValue{}
	switch v := v.(type) {
	case string:
		out.Value = &common.AnyValue_StringValue{StringValue: v}
	case bool:
		out.Value = &common.AnyValue_BoolValue{BoolValue: v}
	case int64:
		out.Value = &common.AnyValue_IntValue{IntValue: v}
	case float64:
		out.Value = &common.AnyValue_DoubleValue{DoubleValue: v}
	case []byte:
		out.Value = &common.AnyValue_BytesValue{BytesValue: v}
	case []any:
		list := &common.ArrayValue{}
		for _, element := range v {
			list.Values = append(list.Values, anyValue(element))
		}
		out.Value = &common.AnyValue_ArrayValue{ArrayValue: list}
	case map[string]any:
		out.Value = &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: keyValues(v)}}
	}
	return out
}

func keyValues(members map[string]any) (list []*common.KeyValue) {
	for key, value := range members {
		list = append(list, &common.KeyValue{Key: key, Value: anyValue(value)})
	}
	return list
}

// encode writes spans with OpenTelemetry's generated types, and fields that we pass over.
func encode(spans ...Span) map[Encoding][]byte {
	request := &collector.ExportTraceServiceRequest{}
	for _, s := range spans {
		span := &trace.Span{
			TraceId: must(hex.DecodeString(s.Trace)), SpanId: must(hex.DecodeString(s.ID)), ParentSpanId: must(hex.DecodeString(s.Parent)),
			Name: s.Name, StartTimeUnixNano: uint64(s.Start.UnixNano()), EndTimeUnixNano: uint64(s.End.UnixNano()),
			Attributes: keyValues(s.attributes), Status: &trace.Status{Message: s.Message, Code: trace.Status_STATUS_CODE_OK},
			Events: []*trace.Span_Event{{Name: "exception", TimeUnixNano: 1, Attributes: keyValues(s.exception)}},
			Flags:  257, Kind: trace.Span_SPAN_KIND_CLIENT, Links: []*trace.Span_Link{{TraceState: "a=b"}}, DroppedLinksCount: 3,
		}
		if s.Failed {
			span.Status.Code = trace.Status_STATUS_CODE_ERROR
		}
		request.ResourceSpans = append(request.ResourceSpans, &trace.ResourceSpans{
			Resource:   &resource.Resource{Attributes: keyValues(s.resource)},
			ScopeSpans: []*trace.ScopeSpans{{Scope: &common.InstrumentationScope{Name: "test"}, Spans: []*trace.Span{span}}},
		})
	}
	ids := regexp.MustCompile(`("(?:traceId|spanId|parentSpanId)": ?")([^"]+)`)
	text := ids.ReplaceAllFunc(must(protojson.Marshal(request)), func(member []byte) []byte {
		parts := ids.FindSubmatch(member)
		return fmt.Appendf(nil, "%s%X", parts[1], must(base64.StdEncoding.DecodeString(string(parts[2]))))
	})
	return map[Encoding][]byte{Protobuf: must(proto.Marshal(request)), JSON: text}
}

func values(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.String().AsAny(), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(),
		rapid.SliceOf(rapid.Byte()).AsAny(), rapid.Just[any](nil),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestBothEncodingsReadWhatTheGeneratedTypesWrite(t *testing.T) {
	members := rapid.MapOfN(rapid.String(), values(2), 0, 4)
	at := rapid.Map(rapid.Int64Min(1), func(n int64) time.Time { return time.Unix(0, n) })
	span := rapid.Custom(func(t *rapid.T) Span {
		id := func(pattern string) string { return rapid.StringMatching(pattern).Draw(t, "id") }
		return Span{
			Trace: id("[0-9a-f]{31}1"), ID: id("[0-9a-f]{15}1"), Parent: id("([0-9a-f]{15}1)?"), Name: rapid.String().Draw(t, "name"),
			Start: at.Draw(t, "start"), End: at.Draw(t, "end"), Failed: rapid.Bool().Draw(t, "failed"), Message: rapid.String().Draw(t, "message"),
			attributes: members.Draw(t, "attributes"), resource: members.Draw(t, "resource"), exception: members.Draw(t, "exception"),
		}
	})
	for seed := range 100 {
		want := rapid.SliceOfN(span, 0, 3).Example(seed)
		for encoding, body := range encode(want...) {
			got, err := encoding.Decode(body)
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(Span{}), cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Fatalf("seed %d in %s: %v\n%s", seed, encoding, err, diff)
			}
		}
	}
}

func TestTheGeneratedTypesReadOurResponse(t *testing.T) {
	for encoding, unmarshal := range map[Encoding]func([]byte, proto.Message) error{Protobuf: proto.Unmarshal, JSON: protojson.Unmarshal} {
		var got collector.ExportTraceServiceResponse
		if err := unmarshal(encoding.Response(0, ""), &got); err != nil || got.PartialSuccess != nil {
			t.Errorf("%s: %v, %v", encoding, &got, err)
		}
		why := strings.Repeat("no ", 100)
		if err := unmarshal(encoding.Response(300, why), &got); err != nil || got.PartialSuccess.GetRejectedSpans() != 300 || got.PartialSuccess.GetErrorMessage() != why {
			t.Errorf("%s: %v, %v", encoding, &got, err)
		}
	}
}

func inSpans(spans string) []byte {
	return []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + spans + `]}]}]}`)
}

func TestJSONAsPeopleWriteIt(t *testing.T) {
	got, err := JSON.Decode(append([]byte("\uFEFF"), inSpans(`{"traceId":"W47/95gDgQPSabYzgT/GDA==","spanId":"0000000000000000","name":null,`+"\r\n"+
		`"startTimeUnixNano":1700000000000000001,"status":{"code":2},"later":[{}],"attributes":[{"key":"n","value":{"intValue":7}},{"key":"f","value":{"doubleValue":"NaN"}}]}`)...))
	want := []Span{{Start: time.Unix(1700000000, 1), Failed: true, attributes: attributes{"n": int64(7), "f": "NaN"}}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Span{}), cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestWhatIsRefused(t *testing.T) {
	whole := encode(Span{Name: "a name"})[Protobuf]
	var deep any = "x"
	for range maxDepth {
		deep = []any{deep}
	}
	for _, c := range []struct {
		encoding Encoding
		body     []byte
		want     string
		large    bool
	}{
		{Protobuf, whole[:len(whole)-1], "cut off", false},
		{Protobuf, []byte(`{"resourceSpans":[]}`), "malformed", false},
		{Protobuf, []byte{1 << 3, 1}, "wrong type", false},
		{JSON, nil, "EOF", false},
		{JSON, []byte(`[]`), "wrong type", false},
		{JSON, []byte(`{}{}`), "more follows", false},
		{JSON, inSpans(`{"name":1}`), "/resourceSpans/0/scopeSpans/0/spans/0/name", false},
		{JSON, inSpans(strings.Repeat("{},", MaxSpans) + "{}"), "10,000 spans", true},
		{Protobuf, encode(Span{attributes: attributes{"deep": deep}})[Protobuf], "deep", true},
		{Protobuf, []byte(strings.Repeat("\x0a\x00", maxFields+1)), "fields", true},
	} {
		if _, err := c.encoding.Decode(c.body); err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrTooLarge) != c.large {
			t.Errorf("%.40q: %v; want %q", c.body, err, c.want)
		}
	}
}

// Whatever is decoded can be sealed.
func FuzzDecode(f *testing.F) {
	for _, c := range mappings {
		for encoding, body := range encode(sample(c.attributes)) {
			f.Add(encoding == JSON, body)
		}
	}
	f.Add(false, encode(sample(attributes{"gen_ai.tool.name": "t", "input.value": math.Inf(1), "session.id": "a\n"}))[Protobuf])
	f.Fuzz(func(t *testing.T, isJSON bool, body []byte) {
		spans, _ := map[bool]Encoding{true: JSON, false: Protobuf}[isJSON].Decode(body)
		for _, s := range spans {
			err := ledger.CheckChain(s.Agent(), "s"+s.Conversation(), format.FromSDK)
			for _, spec := range s.Specs() {
				_, undrafted := spec.Capsule("a", "s").Draft()
				err = errors.Join(err, ledger.CheckSpec(&spec, format.FromSDK), undrafted)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}
