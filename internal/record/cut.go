package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/purser-project/purser/internal/canon"
)

const (
	cutMark = "\n[CUT: "
	cutForm = cutMark + "%d bytes in all, sha256:%x]"
)

// cutBytes keeps the first limit characters of a text, and says what the whole was.
func cutBytes(text []byte, limit int) []byte {
	end := 0
	for n := 0; n < limit && end < len(text); n++ {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	if end == len(text) || wasCut(text, end) {
		return text
	}
	return fmt.Appendf(text[:end:end], cutForm, len(text), sha256.Sum256(text))
}

// wasCut reports whether a text ends in a marker that begins by end. A server cleans what
// its client has cleaned, and must keep the size and the digest of the whole.
func wasCut(text []byte, end int) bool {
	at := bytes.LastIndex(text[:min(len(text), end+len(cutMark))], []byte(cutMark))
	if at < 0 || len(text)-at > 128 {
		return false
	}
	var size int
	var sum []byte
	_, err := fmt.Sscanf(string(text[at+1:]), cutForm[1:], &size, &sum)
	return err == nil && len(sum) == sha256.Size && bytes.Equal(text[at:], fmt.Appendf(nil, cutForm, size, sum))
}

func cutText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return string(cutBytes([]byte(text), limit))
}

// CutJSON keeps about limit characters of a value's strings, and its shape if it can.
func CutJSON(value json.RawMessage, limit int) json.RawMessage {
	const short = 200 // a string of this length is never worth a marker
	if len(value) <= limit {
		return value
	}
	// Long strings share the limit, and short ones such as paths and codes all stay.
	left, kept := limit, 0
	rewriter := canon.Rewriter{Edit: func(_, text []byte) []byte {
		if len(text) > short {
			text = cutBytes(text, max(left, short))
			left -= utf8.RuneCount(text)
			kept += len(canon.AppendBytes(nil, text))
		}
		return text
	}}
	cut, err := rewriter.Append(nil, value)
	if err != nil || len(cut)-kept > limit || left < -limit {
		return canon.AppendBytes(nil, cutBytes(value, limit))
	}
	return cut
}

// describeImage returns what stands for a text that is wholly an image or a PDF in
// base64, and nil for any other text.
func describeImage(text []byte) []byte {
	if len(text) < 64 {
		return nil
	}
	if bytes.HasPrefix(text, []byte("data:")) {
		_, text, _ = bytes.Cut(text, []byte(";base64,"))
	}
	for _, known := range [...][2]string{
		{"iVBORw0KGgo", "image/png"}, {"/9j/", "image/jpeg"}, {"R0lGOD", "image/gif"}, {"UklGR", "image/webp"}, {"JVBERi0", "application/pdf"},
	} {
		if bytes.HasPrefix(text, []byte(known[0])) {
			hash := sha256.New()
			size, err := io.Copy(hash, base64.NewDecoder(base64.RawStdEncoding, bytes.NewReader(bytes.TrimRight(text, "=\r\n"))))
			if err != nil {
				return nil
			}
			return fmt.Appendf(nil, "[%s: %d bytes, sha256:%x]", known[1], size, hash.Sum(nil))
		}
	}
	return nil
}
