// Package mlirbytecode reads and writes StableHLO's portable artifacts: MLIR bytecode in the versioned dialect
// VHLO, as jax.export makes and XlaCallModule carries. Modules come and go as plain StableHLO.
package mlirbytecode

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

const magic = "ML\xefR"

// Is reports whether a file starts as MLIR bytecode does.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// The versions of the bytecode that changed its layout.
const (
	withDialectVersions = 1
	withRegionSections  = 2
	withUseOrders       = 3
	withoutArgLocations = 4
	withProperties      = 5
	newestBytecode      = 6
)

// Sections.
const (
	stringSection   = 0
	dialectSection  = 1
	entrySection    = 2
	offsetSection   = 3
	opSection       = 4
	propertySection = 8
	isAligned       = 0x80
)

// The parts that an op may have.
const (
	hasAttrs = 1 << iota
	hasResults
	hasOperands
	hasSuccessors
	hasRegions
	hasUseOrders
	hasProperties
)

// cursor reads a range of the file. Its methods throw at the end of the range.
type cursor struct {
	file     []byte
	pos, end int
}

func (c *cursor) done() bool { return c.pos == c.end }

func (c *cursor) take(count uint64) *cursor {
	diag.Require(count <= uint64(c.end-c.pos), "it ends within an item, at byte %d", c.pos)
	c.pos += int(count)
	return &cursor{c.file, c.pos - int(count), c.pos}
}

func (c *cursor) rest() []byte { return c.file[c.pos:c.end:c.end] }

func (c *cursor) byte() byte { return c.take(1).rest()[0] }

// number reads an integer whose first byte has a trailing zero for each byte that follows.
func (c *cursor) number() uint64 {
	first := c.byte()
	more := bits.TrailingZeros8(first)
	var raw [9]byte
	raw[0] = first
	copy(raw[1:], c.take(uint64(more)).rest())
	if more == 8 {
		return binary.LittleEndian.Uint64(raw[1:])
	}
	return binary.LittleEndian.Uint64(raw[:]) >> (more + 1)
}

func (c *cursor) signed() int64 {
	zigzag := c.number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (c *cursor) flagged() (uint64, bool) {
	n := c.number()
	return n >> 1, n&1 != 0
}

// count reads how many items follow, each of which takes a byte at least.
func (c *cursor) count() int { return c.bounded(c.number()) }

func (c *cursor) bounded(count uint64) int {
	diag.Require(count <= uint64(len(c.file)), "it claims %d items at byte %d", count, c.pos)
	return int(count)
}

func (c *cursor) blob() *cursor { return c.take(c.number()) }

func (c *cursor) section() (id byte, contents *cursor) {
	id, size := c.byte(), c.number()
	if id&isAligned != 0 {
		alignment := max(c.number(), 1)
		c.take((alignment - uint64(c.pos)%alignment) % alignment)
	}
	return id &^ isAligned, c.take(size)
}

func listOf[T any](c *cursor, item func() T) []T {
	items := []T{}
	for range c.count() {
		items = append(items, item())
	}
	return items
}

func at[T any](table []T, index uint64, what string) T {
	diag.Require(index < uint64(len(table)), "it refers to %s %d of %d", what, index, len(table))
	return table[index]
}

// encoding is the inverse of cursor.
type encoding []byte

func (e encoding) number(values ...uint64) encoding {
	for _, n := range values {
		if more := (max(bits.Len64(n), 1) - 1) / 7; more < 8 {
			e = binary.LittleEndian.AppendUint64(e, (n<<1|1)<<more)[:len(e)+more+1]
		} else {
			e = binary.LittleEndian.AppendUint64(append(e, 0), n)
		}
	}
	return e
}

func (e encoding) signed(n int64) encoding { return e.number(uint64(n<<1 ^ n>>63)) }

func (e encoding) flagged(n uint64, flag bool) encoding {
	if flag {
		return e.number(n<<1 | 1)
	}
	return e.number(n << 1)
}

func (e encoding) count(n int) encoding { return e.number(uint64(n)) }

func (e encoding) blob(data []byte) encoding { return append(e.count(len(data)), data...) }

func (e encoding) section(id byte, contents []byte) encoding { return append(e, id).blob(contents) }
