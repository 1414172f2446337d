package actions

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// utf8Of undoes a byte-order mark, and the UTF-16 that PowerShell's > writes. Broken
// UTF-16 is left as it is, since mending it could make two texts into one.
func utf8Of(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		order = binary.BigEndian
	}
	if order == nil || len(data)%2 != 0 {
		return bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	text := make([]byte, 0, len(data)/2)
	for i := 2; i < len(data); i += 2 {
		r := rune(order.Uint16(data[i:]))
		if utf16.IsSurrogate(r) {
			if i += 2; i == len(data) {
				return data
			} else if r = utf16.DecodeRune(r, rune(order.Uint16(data[i:]))); r == utf8.RuneError {
				return data
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text
}
