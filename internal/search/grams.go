package search

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The index says which capsules have which grams: runs of one, two and three bytes, a
// quarter of those of five, and each word with the ends of its neighbours, which tells a
// phrase from its common words. Grams are hashed into buckets, and so may share one. Each
// sort has buckets of its own, or a rare kanji would share its bucket with "the".
const (
	buckets = 1 << 17

	pairsFrom = 1 << 8 // below are the single bytes
	wideFrom  = 1 << 12
	asciiFrom = 1 << 14
	longFrom  = 40 << 10
	wordsFrom = 56 << 10 // the most, since a long text has thousands of different ones
)

func spread(hash uint64, from, to uint64) uint32 { return uint32(from + (hash>>32)*(to-from)>>32) }

// eachGram calls fn with the buckets of a text's grams, four at a time. Where there is no
// gram of some length, a shorter one's bucket stands in. A part of a text has no others.
func eachGram(text string, fn func(one, two, three, five uint32)) {
	const mix = 0x9e3779b97f4a7c15
	var window uint64
	space := 0 // the last that ended a word
	for i := range len(text) {
		window = window<<8 | uint64(text[i])
		one := uint32(text[i])
		two := spread(window&0xffff*mix, pairsFrom, wideFrom)
		three := spread(window&0xffffff*mix, asciiFrom, longFrom)
		if window&0x808080 != 0 {
			three = spread(window&0xffffff*mix, wideFrom, asciiFrom)
		}
		if i < 2 {
			if i == 0 {
				two = one
			}
			three = two
		}
		five := three
		if hash := window & 0xffffffffff * mix; i >= 4 && hash>>30&3 == 0 {
			five = spread(hash, longFrom, wordsFrom)
		}
		fn(one, two, three, five)
		if text[i] != ' ' || i == 0 || text[i-1] == ' ' {
			continue
		}
		if space >= 3 && i-space < 24 && i+4 <= len(text) {
			var hash uint64
			for j := space - 3; j < i+4; j++ {
				hash = (hash ^ uint64(text[j])) * mix
			}
			hash = (hash ^ hash>>29) * mix
			// Two buckets, since a long text is in many by chance.
			fn(one, two, spread(hash, wordsFrom, buckets), spread(hash*mix, wordsFrom, buckets))
		}
		space = i
	}
}

// maxProbes bounds the buckets that a query looks up. More would rule out little more.
const maxProbes = 24

// probes returns buckets in which a capsule with all the terms must be, the telling ones first.
func probes(terms []string) []uint32 {
	var words, found []uint32
	for _, term := range terms {
		eachGram(term, func(_, _, three, five uint32) {
			if three >= wordsFrom {
				words = append(words, three, five)
			} else if len(term) < 3 || three >= wideFrom {
				found = append(found, three, five)
			}
		})
	}
	slices.Sort(found)
	found = slices.Compact(found)
	slices.Reverse(found)
	found = append(words[:min(len(words), maxProbes/2)], found...)
	return found[:min(len(found), maxProbes)]
}

// A set has a bit for each capsule of a block.
type set []uint64

func (s set) each(fn func(i int)) {
	for w, word := range s {
		for ; word != 0; word &= word - 1 {
			fn(w*64 + bits.TrailingZeros64(word))
		}
	}
}

func (s set) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// appendSet writes a length, and then the gaps between the members or, where that is no
// longer, the bits. The length tells which.
func appendSet(page []byte, s set) []byte {
	if s.count() < 8*len(s) {
		var room [1 << largest / 4]byte
		gaps, next := room[:0], 0
		s.each(func(i int) { gaps, next = binary.AppendUvarint(gaps, uint64(i-next)), i+1 })
		if len(gaps) < 8*len(s) {
			return append(binary.AppendUvarint(page, uint64(len(gaps))), gaps...)
		}
	}
	page = binary.AppendUvarint(page, uint64(8*len(s)))
	for _, word := range s {
		page = binary.LittleEndian.AppendUint64(page, word)
	}
	return page
}

// intersect keeps the members that are in a page's nth set, and reports whether there is one.
func (s set) intersect(page []byte, n int) bool {
	var body []byte
	for range n + 1 {
		length, size := binary.Uvarint(page)
		if size <= 0 || length > uint64(len(page)-size) {
			return false
		}
		body, page = page[size:][:length], page[size:][length:]
	}
	var other [1 << largest / 64]uint64
	if len(body) == 8*len(s) {
		for w := range s {
			other[w] = binary.LittleEndian.Uint64(body[8*w:])
		}
		body = nil
	}
	for next := uint64(0); len(body) > 0; next++ {
		gap, size := binary.Uvarint(body)
		if size <= 0 || gap >= uint64(64*len(s))-next {
			return false
		}
		next, body = next+gap, body[size:]
		other[next/64] |= 1 << (next % 64)
	}
	for w := range s {
		s[w] &= other[w]
	}
	return true
}
