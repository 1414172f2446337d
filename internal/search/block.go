package search

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"math"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// indexVersion is part of each page's checksum, so a block of another version is built anew.
const indexVersion = 3

// A block has 4,096, 512 or 64 leaves.
const largest, smallest, step = 12, 6, 3

// A block is a whole subtree of the Merkle log. Its pages are good for one state of it
// alone, so none outlives a ledger that was replaced or rolled back.
type block struct {
	level int
	from  int64
	state []byte // the subtree's hash, and the last erasure's
	// Of one that is indexed, the times of its capsules in microseconds.
	indexed        bool
	oldest, newest int64
}

// The pages of a block that hold no sets.
const (
	headPage    = -1
	entriesPage = -2
)

func (b *block) id() int64           { return b.from + int64(b.level) }
func (b *block) size() int           { return 1 << b.level }
func (b *block) to() int64           { return b.from + int64(b.size()) }
func (b *block) bucketsPerPage() int { return 64 << (largest - b.level) }

// cover returns the blocks of a log, and the first leaf that is in none.
func cover(r *ledger.Reader) (blocks []*block, tail, size int64, err error) {
	log, err := r.Log()
	if err != nil {
		return nil, 0, 0, err
	}
	erasure, err := r.LastErasure()
	if err != nil {
		return nil, 0, 0, err
	}
	for level := largest; level >= smallest; level -= step {
		for ; tail+1<<level <= log.Size; tail += 1 << level {
			hash, err := r.Node(level, tail>>level)
			if err != nil {
				return blocks, tail, log.Size, nil // a damaged log can still be read through
			}
			blocks = append(blocks, &block{level: level, from: tail, state: append(hash[:], erasure...)})
		}
	}
	return blocks, tail, log.Size, nil
}

func (b *block) checksum(number int64, page []byte) uint32 {
	sum := crc32.Update(uint32(indexVersion<<16+number), crc32.IEEETable, b.state)
	return crc32.Update(sum, crc32.IEEETable, page)
}

// unseal returns a stored page's content, or nil if it is not that page of this block.
func (b *block) unseal(number int64, page []byte) []byte {
	end := len(page) - 4
	if end < 0 || binary.LittleEndian.Uint32(page[end:]) != b.checksum(number, page[:end]) {
		return nil
	}
	return page[:end]
}

func (b *block) readHead(page []byte) {
	if head := b.unseal(headPage, page); len(head) == 16 {
		b.indexed, b.oldest, b.newest = true, int64(binary.LittleEndian.Uint64(head)), int64(binary.LittleEndian.Uint64(head[8:]))
	}
}

// An entry is what filters and the order need of a capsule. Names are digests.
type entry struct {
	at      int64
	session uint32
	tool    uint16
	kinds   kinds
}

const entrySize = 15

func digest(parts ...string) uint32 {
	h := fnv.New32a()
	for _, part := range parts {
		h.Write(append([]byte(part), 0))
	}
	return h.Sum32()
}

func (e entry) put(into []byte) {
	binary.LittleEndian.PutUint64(into, uint64(e.at))
	binary.LittleEndian.PutUint32(into[8:], e.session)
	binary.LittleEndian.PutUint16(into[12:], e.tool)
	into[14] = byte(e.kinds)
}

func entryAt(page []byte, i int) entry {
	page = page[i*entrySize:]
	return entry{int64(binary.LittleEndian.Uint64(page)), binary.LittleEndian.Uint32(page[8:]), binary.LittleEndian.Uint16(page[12:]), kinds(page[14])}
}

// A builder indexes one block at a time. It has a column for every 64 capsules, small
// enough to stay in the processor's cache while they are read.
type builder struct {
	columns []*[buckets]uint64
}

// build returns a block's pages by their numbers.
func (u *builder) build(ctx context.Context, r *ledger.Reader, b *block) (map[int64][]byte, error) {
	for len(u.columns) < b.size()/64 {
		u.columns = append(u.columns, new([buckets]uint64))
	}
	columns, entries := u.columns[:b.size()/64], make([]byte, b.size()*entrySize)
	for _, column := range columns {
		clear(column[:])
	}
	oldest, newest := int64(math.MaxInt64), int64(math.MinInt64)
	add := func(row format.Row) {
		c, i := read(row), int(row.Leaf-b.from)
		if c == nil {
			return
		}
		at := row.At.UnixMicro()
		oldest, newest = min(oldest, at), max(newest, at)
		entry{at, digest(row.Agent, row.Session), uint16(digest(fold(c.Tool))), c.kinds()}.put(entries[i*entrySize:])
		column, bit := columns[i/64], uint64(1)<<(i%64)
		for _, f := range c.fields {
			eachGram(f.folded, func(one, two, three, five uint32) {
				column[one] |= bit
				column[two] |= bit
				column[three] |= bit
				column[five] |= bit
			})
		}
	}
	if err := r.LeafRange(b.from, b.to(), func(row format.Row) error { add(row); return ctx.Err() }); err != nil {
		return nil, err
	}
	pages := map[int64][]byte{
		headPage:    binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(oldest)), uint64(newest)),
		entriesPage: entries,
	}
	members := make(set, len(columns))
	for first := 0; first < buckets; first += b.bucketsPerPage() {
		var page []byte
		for bucket := first; bucket < first+b.bucketsPerPage(); bucket++ {
			for w, column := range columns {
				members[w] = column[bucket]
			}
			page = appendSet(page, members)
		}
		pages[int64(first/b.bucketsPerPage())] = page
	}
	for number, page := range pages {
		pages[number] = binary.LittleEndian.AppendUint32(page, b.checksum(number, page))
	}
	return pages, nil
}
