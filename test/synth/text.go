package synth

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"sync"
	"unicode/utf8"
)

// The vocabulary has the words that make a search for secrets look twice, and a
// little that is not ASCII.
const vocabulary = `the a of to and in is for with that this not on it be as from by when then each new
order price shelf stock basket item list user name path file line value result error config request
response handler client server index count total state event queue cache buffer record report test
build check parse render update create delete load save open close start stop retry limit offset
session message context option default string number field table column query route module package
key token secret password auth café naïve 完了 → ✓`

// Each _ takes a word.
const codeLines = `func _(_ string, _ int) (*_, error) {
	if _, err := _._(_); err != nil {
		return nil, fmt.Errorf("_ _: %w", err)
	}
}
const _ = await _._({ _: "_", _: 42 });
import { _, _ } from "../_/_";
    def _(self, _: str) -> _:
        self._ = _(_, _=None)
// _ _ _ _ _ _ _ _ _.
src/_/_.ts:118:  <_ className="_ _">{_}</_>
-rw-r--r--  1 dev dev  4096 Mar  3 10:12 _.go
ok  	example.com/_/_	0.214s
  "_": "https://example.com/_/_?_=1",
`

const proseLines = `_ _ _ _ _ _ _ _ _ _ _ _, _ _ _ _ _ _ _ _ _ _ _ _ _ _. _ _ _ _ _ _ _ _ _ _ _.
- _ **_ _** _ _ _ _ _ _ _
_ _ _ _ "_ _" _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _?`

var (
	code    = sync.OnceValue(func() string { return corpus(codeLines) })
	prose   = sync.OnceValue(func() string { return corpus(proseLines) })
	escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
)

// corpus returns a megabyte of lines, from which every text is cut.
func corpus(templates string) string {
	r := rand.New(rand.NewPCG(1, 1))
	words, lines := strings.Fields(vocabulary), strings.Split(templates, "\n")
	var b strings.Builder
	for b.Len() < 1<<20 {
		for _, c := range lines[r.IntN(len(lines))] {
			if c == '_' { // early words are the common ones
				b.WriteString(words[min(r.IntN(len(words)), r.IntN(len(words)))])
			} else {
				b.WriteRune(c)
			}
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// cut returns about size bytes from the start of some line.
func (s *Session) cut(corpus string, size int) string {
	text := corpus[s.rand.IntN(len(corpus)-size-1000):]
	text = strings.TrimLeft(text[strings.IndexByte(text, '\n'):], "\n\t ")
	for !utf8.RuneStart(text[size]) {
		size++
	}
	return text[:size]
}

func (s *Session) code(size spread) string  { return s.cut(code(), s.draw(size)) }
func (s *Session) prose(size spread) string { return s.cut(prose(), s.draw(size)) }

func (s *Session) command() string {
	programs := []string{"go test ./...", "git status", "npm run build", "rg -n", "ls -la", "git diff --stat"}
	return programs[s.rand.IntN(len(programs))] + " # " + strings.ReplaceAll(s.prose(commandSize), "\n", " ")
}

func (s *Session) file() string {
	return s.Cwd + "/src/" + string(rune('a'+s.rand.IntN(26))) + "/handler.go"
}

// opaque stands for what a provider encrypts or signs.
func (s *Session) opaque(size spread) string {
	raw := make([]byte, s.draw(size)*3/4)
	for i := range raw {
		raw[i] = byte(s.rand.Uint32())
	}
	return base64.StdEncoding.EncodeToString(raw)
}

func quote(text string) string { return `"` + escaper.Replace(text) + `"` }
