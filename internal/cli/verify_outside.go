package cli

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/verify"
)

// maxNote is the most bytes that a checkpoint's or a key's file may have.
const maxNote = 64 << 10

// savedText undoes what editors, Git and PowerShell do to a small text file: a
// byte-order mark, UTF-16, CRLF and blank space at the ends.
func savedText(data []byte) string {
	text := string(data)
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if strings.HasPrefix(string(data), mark) {
			units := make([]uint16, len(data)/2)
			for i := range units {
				units[i] = order.Uint16(data[2*i:])
			}
			text = string(utf16.Decode(units))
		}
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}

func readNote(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxNote+1))
	if len(data) > maxNote {
		return "", fmt.Errorf("%s has more than %d KiB", path, maxNote>>10)
	}
	return savedText(data), err
}

// readCheckpoints reads files that `checkpoint` printed. One that is no checkpoint at
// all is an error, and not a finding against the ledger.
func readCheckpoints(paths []string) (checkpoints []verify.Outside, err error) {
	for _, path := range paths {
		text, err := readNote(path)
		if err != nil {
			return nil, fmt.Errorf("--checkpoint: %w", err)
		}
		var printed struct {
			Checkpoint string `json:"checkpoint"`
		}
		if json.Unmarshal([]byte(text), &printed) == nil {
			text = printed.Checkpoint
		}
		lines := strings.Split(strings.TrimSpace(text), "\n")
		for i := range lines { // a commit message or a ticket indents it
			lines[i] = strings.TrimSpace(lines[i])
		}
		text = strings.Join(lines, "\n") + "\n"
		var unsigned *note.UnverifiedNoteError
		if _, err := note.Open([]byte(text), nil); !errors.As(err, &unsigned) || len(lines) < 5 {
			return nil, hint.Wrap(fmt.Errorf("--checkpoint: %s does not hold a whole checkpoint", path),
				"`purser checkpoint` prints one: three lines, an empty one, and signatures that begin with an em dash")
		}
		checkpoints = append(checkpoints, verify.Outside{Source: path, Note: text})
	}
	return checkpoints, nil
}

// readWitnessKeys reads verifier keys, each given as it is or as a file's name.
func readWitnessKeys(args []string) (witnesses []note.Verifier, err error) {
	for _, arg := range args {
		witness, err := verify.ParseWitnessKey(arg)
		if err != nil {
			if text, readErr := readNote(arg); readErr == nil {
				witness, err = verify.ParseWitnessKey(text)
			} else if errors.Is(readErr, fs.ErrNotExist) {
				err = fmt.Errorf("%w, nor a file", err)
			} else {
				err = readErr
			}
		}
		if err != nil {
			return nil, fmt.Errorf("--witness-key %q: %w", arg, err)
		}
		witnesses = append(witnesses, witness)
	}
	return witnesses, nil
}
