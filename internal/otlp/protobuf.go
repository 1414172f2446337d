package otlp

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
)

// Protobuf's wire types. OTLP has no groups.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

// A protoSource stands at a value of one wire type: a number, or bytes.
type protoSource struct {
	firstFault
	wire    uint64
	number  uint64
	content []byte
}

func newProtoSource(body []byte) *protoSource { return &protoSource{wire: wireBytes, content: body} }

func (p *protoSource) fields(names []string, read func(name string)) {
	for rest := p.bytes(); len(rest) > 0 && p.err == nil; {
		field, size := p.next(rest)
		if size == 0 || field == 0 {
			p.fail(errors.New("a field is malformed or cut off"))
			return
		}
		if rest = rest[size:]; field < uint64(len(names)) && names[field] != "" {
			read(names[field])
		}
	}
}

// next moves to the first field of data, and returns its number and size, or the size 0.
func (p *protoSource) next(data []byte) (field uint64, size int) {
	tag, at := binary.Uvarint(data)
	if at <= 0 {
		return 0, 0
	}
	field, p.wire, data = tag>>3, tag&7, data[at:]
	switch p.wire {
	case wireVarint, wireBytes:
		if p.number, size = binary.Uvarint(data); size <= 0 {
			return 0, 0
		}
		if p.wire == wireVarint {
			return field, at + size
		}
		if data = data[size:]; p.number <= uint64(len(data)) {
			p.content = data[:p.number]
			return field, at + size + len(p.content)
		}
	case wireFixed64:
		if len(data) >= 8 {
			p.number = binary.LittleEndian.Uint64(data)
			return field, at + 8
		}
	case wireFixed32:
		if len(data) >= 4 {
			return field, at + 4
		}
	}
	return 0, 0
}

func (p *protoSource) take(wire uint64) (uint64, []byte) {
	if p.wire != wire {
		p.fail(errors.New("a field has the wrong type"))
		return 0, nil
	}
	return p.number, p.content
}

func (p *protoSource) bytes() []byte   { _, content := p.take(wireBytes); return content }
func (p *protoSource) integer() int64  { n, _ := p.take(wireVarint); return int64(n) }
func (p *protoSource) nanos() uint64   { n, _ := p.take(wireFixed64); return n }
func (p *protoSource) id() []byte      { return p.bytes() }
func (p *protoSource) text() string    { return strings.ToValidUTF8(string(p.bytes()), "\uFFFD") }
func (p *protoSource) double() float64 { return math.Float64frombits(p.nanos()) }
func (p *protoSource) boolean() bool   { return p.integer() != 0 }

func protoResponse(rejected int, why string) []byte {
	if rejected == 0 {
		return nil
	}
	appendBytes := func(dst []byte, field byte, content []byte) []byte {
		return append(binary.AppendUvarint(append(dst, field<<3|wireBytes), uint64(len(content))), content...)
	}
	partial := binary.AppendUvarint([]byte{1<<3 | wireVarint}, uint64(rejected))
	return appendBytes(nil, 1, appendBytes(partial, 2, []byte(why)))
}
