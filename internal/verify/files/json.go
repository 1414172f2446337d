package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// The limits keep a file, or what an archive unpacks to, from taking all memory.
const (
	maxValue  = 4 * format.MaxCapsule // escapes make a capsule longer
	maxChains = 1 << 20
	maxRuns   = 1 << 22
	maxHashes = 1 << 24
)

var errOversized = fmt.Errorf("it has a value of more than %d MiB", maxValue>>20)

// A decoder reads JSON of any length, in which no one value is oversized.
type decoder struct {
	*jsontext.Decoder
	source *bufio.Reader
	left   int // bytes until the current value is oversized
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{source: bufio.NewReaderSize(r, 64<<10), left: maxValue}
	if mark, _ := d.source.Peek(3); string(mark) == "\ufeff" {
		_, _ = d.source.Discard(3) // they were peeked
	}
	d.Decoder = jsontext.NewDecoder(d)
	return d
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.left <= 0 {
		return 0, errOversized
	}
	n, err := d.source.Read(p[:min(len(p), 64<<10)])
	d.left -= n
	return n, err
}

// explain puts a decoder's error in a user's terms.
func (d *decoder) explain(err error) error {
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	shape, misshapen := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, errOversized):
		return errOversized
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return errCut
	case malformed:
		return fmt.Errorf("it is not JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	case misshapen && errors.Is(err, errTooLong):
		return shape.Err
	case misshapen:
		return fmt.Errorf("the value at %.100q is not what the format has there", shape.JSONPointer)
	}
	return err
}

// whole has read take the one value that there is.
func (d *decoder) whole(read func(*decoder) error) error {
	if err := read(d); err != nil {
		return d.explain(err)
	}
	return d.end()
}

func (d *decoder) end() error {
	_, err := d.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err == nil {
		err = errors.New("something follows its end")
	}
	return d.explain(err)
}

func (d *decoder) expect(kind jsontext.Kind) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		err = fmt.Errorf("the value at %.100q is not what the format has there", d.StackPointer())
	}
	return err
}

// each calls read before every element of an array.
func (d *decoder) each(read func() error) error {
	err := d.expect('[')
	for err == nil && d.PeekKind() != ']' {
		d.left = maxValue
		err = read()
	}
	if err != nil {
		return err
	}
	return d.expect(']')
}

// members calls read before the value of every member of an object.
func (d *decoder) members(read func(name string) error) error {
	err := d.expect('{')
	for err == nil && d.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = d.ReadToken(); err == nil {
			err = read(name.String())
		}
	}
	if err != nil {
		return err
	}
	return d.expect('}')
}

var errTooLong = errors.New("it has too long a list")

// bounded decodes a list of at most limit elements. If they have a fixed size, the
// list as a whole may be oversized.
func bounded[T any](d *decoder, limit int, fixed bool) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(_ *jsontext.Decoder, list *[]T) error {
		*list = []T{}
		left, start := d.left, d.InputOffset()
		return d.each(func() error {
			if len(*list) == limit {
				return fmt.Errorf("%w: the limit is %d", errTooLong, limit)
			}
			if !fixed {
				d.left = left + 2*maxValue - int(d.InputOffset()-start)
			}
			*list = append(*list, *new(T))
			return json.UnmarshalDecode(d.Decoder, &(*list)[len(*list)-1])
		})
	})
}

func (d *decoder) decode(into any) error {
	return json.UnmarshalDecode(d.Decoder, into, json.WithUnmarshalers(json.JoinUnmarshalers(
		bounded[format.Run](d, maxRuns, true), bounded[tlog.Hash](d, maxHashes, true), bounded[keyEpoch](d, 1<<12, false),
		bounded[format.Listed](d, maxChains, false), bounded[Indexed](d, maxChains, false), bounded[format.Extension](d, 1<<12, false),
	)))
}

// manifest reads a manifest. Of a newer one only the version need have today's shape.
func (d *decoder) manifest() (*format.Manifest, error) {
	value, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(value, &head); err != nil || head.Version < 1 {
		return nil, errors.New("the manifest has no version")
	} else if head.Version > format.Version {
		return nil, fmt.Errorf("it has format %d: %w", head.Version, format.ErrNewer)
	}
	m := new(format.Manifest)
	return m, newDecoder(bytes.NewReader(value)).decode(m)
}

// chainFile reads a bundle's chain file.
func (d *decoder) chainFile(fn func(Item) error) error {
	found := false
	err := d.members(func(name string) error {
		if name != "capsules" {
			return d.SkipValue()
		}
		found = true
		return d.each(func() error {
			var c struct {
				Hash      string `json:"hash"`
				Signature string `json:"signature"`
				SignedBy  string `json:"signed_by"`
				Canonical string `json:"canonical"`
			}
			if err := json.UnmarshalDecode(d.Decoder, &c); err != nil {
				return err
			}
			return fn(Item{Hash: c.Hash, Signature: c.Signature, SignedBy: c.SignedBy, Canonical: textOrNil(c.Canonical)})
		})
	})
	if err == nil && !found {
		err = errors.New("it has no list of capsules")
	}
	return err
}

func textOrNil(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func (d *decoder) flatArray(fn func(Item) error) error {
	return d.each(func() error {
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		return d.flat(value, fn)
	})
}

// flat takes apart a capsule that has content and seal in one object.
func (d *decoder) flat(value jsontext.Value, fn func(Item) error) error {
	var sealed capsule.Sealed
	if sealed.UnmarshalJSON(value) != nil || sealed.Hash == "" && sealed.Signature == "" {
		return fmt.Errorf("the value that ends at byte %d is no sealed capsule", d.InputOffset())
	}
	item := Item{Hash: sealed.Hash, Signature: sealed.Signature, SignedBy: sealed.SignedBy, Canonical: sealed.Canonical}
	if rest, ok := bytes.CutPrefix(sealed.Canonical, []byte(`{"erased":true,"sequence":`)); ok {
		if sequence, err := strconv.ParseInt(string(rest[:len(rest)-1]), 10, 64); err == nil {
			item.Canonical, item.Sequence = nil, &sequence
		}
	}
	return fn(item)
}
