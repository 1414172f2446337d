package redact

import (
	"encoding/binary"
	"sync"
)

// A rule is a literal that may announce a secret, and the way to check.
type rule struct {
	literal string
	anchor  int  // where the three bytes that the prefilter looks for start
	anyCase bool // the literal is in lower case, and matches in any
	check   check
	token   *token // for checkToken
	next    uint8  // the next rule in the same slot of the prefilter, or 0
}

type check uint8

const (
	checkToken check = iota
	checkMarker
	checkName
	checkURL
	checkBearer
	checkBasic
	checkJWT
	checkTelegram
	checkArmour
	checkPuTTY
	checkOption
	checkSQL
)

// Anchors are the rarest three bytes of a literal in prose and code.
var contextRules = [...]rule{
	{literal: markerOpen, check: checkMarker},
	{literal: "pass", anyCase: true, check: checkName},
	{literal: "pwd", anyCase: true, check: checkName},
	{literal: "secret", anchor: 1, anyCase: true, check: checkName},
	{literal: "token", anyCase: true, check: checkName},
	{literal: "key", anyCase: true, check: checkName},
	{literal: "auth", anchor: 1, anyCase: true, check: checkName},
	{literal: "credential", anchor: 2, anyCase: true, check: checkName},
	{literal: "cookie", anchor: 2, anyCase: true, check: checkName},
	{literal: "://", check: checkURL},
	{literal: `:\/\/`, check: checkURL},
	{literal: "bearer ", anyCase: true, check: checkBearer},
	{literal: "Basic ", anchor: 2, check: checkBasic},
	{literal: "eyJ", check: checkJWT},
	{literal: ":AA", check: checkTelegram},
	{literal: "PRIVATE KEY", anchor: 6, check: checkArmour},
	{literal: "Private-Lines:", anchor: 6, check: checkPuTTY},
	{literal: " -u", check: checkOption},
	{literal: " -p", check: checkOption},
	{literal: " -a", check: checkOption},
	{literal: " --user", anchor: 2, check: checkOption},
	{literal: " --proxy-user", anchor: 6, check: checkOption},
	{literal: "identified by ", anchor: 9, anyCase: true, check: checkSQL},
}

const slotBits = 15

// The prefilter maps the hash of any three bytes to the rules anchored on them.
// Nearly all slots are empty, so most bytes cost a multiplication and a load.
type prefilter struct {
	slots [1 << slotBits]uint8
	rules [1 + len(contextRules) + len(tokens)]rule // 0 means none
}

// slot hashes the low three bytes of v, ignoring case.
func slot(v uint32) uint32 {
	return (v | 0x202020) * (0x9e3779 << 8) >> (32 - slotBits)
}

var filter = sync.OnceValue(func() *prefilter {
	f, n := new(prefilter), uint8(0)
	add := func(r rule) {
		a := r.literal[r.anchor:]
		first := &f.slots[slot(uint32(a[0])|uint32(a[1])<<8|uint32(a[2])<<16)]
		n++
		r.next, *first = *first, n
		f.rules[n] = r
	}
	for _, r := range contextRules {
		add(r)
	}
	for i := range tokens {
		t := &tokens[i]
		add(rule{literal: t.prefix, anchor: t.anchor(), token: t})
	}
	return f
})

// next returns the first position from i on whose slot is taken, or len(s).
func (f *prefilter) next(s []byte, i int) int {
	slots := &f.slots
	for ; i+8 <= len(s); i += 4 {
		v := binary.LittleEndian.Uint64(s[i : i+8])
		if slots[slot(uint32(v))]|slots[slot(uint32(v>>8))]|slots[slot(uint32(v>>16))]|slots[slot(uint32(v>>24))] != 0 {
			break
		}
	}
	for ; i+3 <= len(s); i++ {
		if slots[slotAt(s, i)] != 0 {
			return i
		}
	}
	return len(s)
}

func slotAt(s []byte, i int) uint32 {
	return slot(uint32(s[i]) | uint32(s[i+1])<<8 | uint32(s[i+2])<<16)
}

// A scanner makes one pass over a text. To stay linear, each check either looks
// at a bounded stretch, or remembers how far it has looked.
type scanner struct {
	s     []byte
	spans []span

	resume   int // what lies before this is settled
	nameEnd  int // of the last name that was examined
	keyFloor int // a private key is not sought before this
	words    run // the last unquoted value
	lines    run // the last value that runs to the end of its line
}

// A run remembers a stretch that holds no byte of some set.
type run struct{ from, to int }

func (r *run) until(s []byte, i int, stop set) int {
	if i < r.from || i >= r.to {
		r.from, r.to = i, until(s, i, stop)
	}
	return r.to
}

// scan returns the places of the secrets that the built-in rules find.
func scan(s []byte) []span {
	f, sc := filter(), scanner{s: s}
	for i := f.next(s, 0); i < len(s); i = f.next(s, max(i+1, sc.resume)) {
		for n := f.slots[slotAt(s, i)]; n != 0; n = f.rules[n].next {
			r := &f.rules[n]
			from := i - r.anchor
			if from < sc.resume {
				continue
			}
			if hasPrefix(s[from:], r.literal) || r.anyCase && hasPrefixFold(s[from:], r.literal) {
				sc.apply(r, from, from+len(r.literal))
			}
		}
	}
	return sc.spans
}

// apply checks a rule whose literal stands at s[from:to].
func (sc *scanner) apply(r *rule, from, to int) {
	switch r.check {
	case checkToken:
		sc.token(r.token, from)
	case checkMarker:
		sc.resume = from + markerLen(sc.s[from:])
	case checkName:
		sc.assignment(from, to)
	case checkURL:
		sc.url(to)
	case checkBearer:
		sc.bearer(from, to)
	case checkBasic:
		sc.basic(to)
	case checkJWT:
		sc.jwt(from)
	case checkTelegram:
		sc.telegram(from)
	case checkArmour:
		sc.armour(from, to)
	case checkPuTTY:
		sc.putty(to)
	case checkOption:
		sc.option(from+1, to)
	case checkSQL:
		sc.identifiedBy(from, to)
	}
}

// found notes a secret. The scan goes on inside it, where a rule may know its kind.
func (sc *scanner) found(from, to int, kind string) {
	sc.spans = append(sc.spans, span{from, to, kind})
}

// settle notes a secret whose kind is known, and moves the scan past it.
func (sc *scanner) settle(from, to int, kind string) {
	sc.found(from, to, kind)
	sc.resume = to
}
