package gemini

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const (
	maxDocument = 256 << 20
	batchSpecs  = 400
	mark        = "\ufeff"
)

func isDocument(path string) bool { return filepath.Ext(path) == ".json" }

// beginsLikeDocument looks for the two names that every session has at its top level.
func beginsLikeDocument(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // only read
	in := bufio.NewReader(io.LimitReader(file, maxDocument))
	if head, _ := in.Peek(len(mark)); string(head) == mark {
		_, _ = in.Discard(len(mark)) // they are in the buffer
	}
	dec := jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	names := map[string]bool{}
	for dec.PeekKind() == '"' {
		name, err := dec.ReadToken()
		if err != nil {
			break
		}
		if names[name.String()] = true; names["sessionId"] && names["projectHash"] {
			return true
		}
		if dec.SkipValue() != nil {
			break
		}
	}
	return false
}

// readDocument reads from the start every time, since the file is rewritten whole.
// The keys are those of the log, into which a resumed document is copied.
func readDocument(src agent.Source) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		document, err := loadDocument(src)
		if err != nil {
			yield(agent.Batch{}, fmt.Errorf("%s: %w", src.Path, err))
			return
		}
		p := &parser{path: src.Path}
		p.begin(&document.header)
		batch := agent.Batch{Idle: document.Messages != nil}
		for i, text := range document.Messages {
			var m message
			if jsonl.Decode(text, &m) != nil || m.Type == "" {
				sum := sha256.Sum256(text)
				gap := agent.Gap{File: src.Path, Size: int64(len(text)), SHA256: hex.EncodeToString(sum[:]), Reason: "a message of an unknown shape"}
				batch.Specs = append(batch.Specs, gap.Spec(strconv.Itoa(i)))
			} else {
				batch.Specs = p.message(&m, text, false, batch.Specs)
				batch.Idle = batch.Idle && m.plain()
			}
			batch.Progress += int64(len(text))
			if len(batch.Specs) >= batchSpecs {
				batch.Session, batch.Dir, _ = p.Session()
				if batch.More = true; !yield(batch, nil) {
					return
				}
				batch.Specs = nil
			}
		}
		batch.Session, batch.Dir, _ = p.Session()
		batch.Progress, batch.More = src.Size, false
		yield(batch, nil)
	}
}

func loadDocument(src agent.Source) (*row, error) {
	if src.Size > maxDocument {
		return nil, errors.New("it has over 256 MiB, the limit for a session in one document")
	}
	text, err := os.ReadFile(src.Path)
	if err != nil {
		return nil, err
	}
	var document row
	if text = bytes.TrimPrefix(text, []byte(mark)); len(text) > 0 && jsonl.Decode(text, &document) != nil {
		return nil, errors.New("it is not one whole JSON object; if Gemini CLI is writing it, the next run will read it")
	}
	return &document, nil
}
