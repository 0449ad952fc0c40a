package bundle

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math/bits"

	"github.com/golang/snappy"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// A checkpoint's index is a sorted table in LevelDB's layout: data blocks, a block that locates them,
// and a footer that locates that one.

const (
	footerSize  = 48
	tableMagic  = 0xdb4775248b80fb57
	trailerSize = 5 // After each block: its compression and its checksum.
	// No Snappy code gives more than 64 bytes for 3, so a block that claims more is damaged.
	maxSnappyRatio = 22
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// masked returns a checksum as files store it.
func masked(crc uint32) uint32 { return bits.RotateLeft32(crc, -15) + 0xa282ead8 }

// cursor reads from the front of a slice, and throws at its end.
type cursor []byte

func (c *cursor) varint() uint64 {
	value, size := binary.Uvarint(*c)
	diag.Require(size > 0, "a number is cut short")
	*c = (*c)[size:]
	return value
}

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(*c)) {
		diag.Throwf("a record of %d bytes runs past the end", size)
	}
	taken := (*c)[:size]
	*c = (*c)[size:]
	return taken
}

// tableRecords yields a table's keys and values in order.
func tableRecords(table []byte) iter.Seq2[string, []byte] {
	whole := len(table) >= footerSize && binary.LittleEndian.Uint64(table[len(table)-8:]) == tableMagic
	diag.Require(whole, "it does not end as an index does, so it is cut short or is another kind of file")
	footer := cursor(table[len(table)-footerSize:])
	footer.varint() // The offset and size of a block that checkpoints leave empty.
	footer.varint()
	return func(yield func(string, []byte) bool) {
		for _, handle := range blockRecords(readBlock(table, footer)) {
			for key, value := range blockRecords(readBlock(table, handle)) {
				if !yield(key, value) {
					return
				}
			}
		}
	}
}

func readBlock(table, handle cursor) []byte {
	table.take(handle.varint())
	block, trailer := table.take(handle.varint()), table.take(trailerSize)
	crc := crc32.Update(crc32.Checksum(block, castagnoli), castagnoli, trailer[:1])
	diag.Require(masked(crc) == binary.LittleEndian.Uint32(trailer[1:]), "a block does not match its checksum")
	if trailer[0] == 0 {
		return block
	}
	diag.Require(trailer[0] == 1, "a block has compression %d, where none or Snappy is expected", trailer[0])
	size := diag.Must(snappy.DecodedLen(block))
	diag.Require(size <= maxSnappyRatio*len(block), "a block claims a size that Snappy cannot reach")
	return diag.Must(snappy.Decode(nil, block))
}

// blockRecords yields a block's records. Each key states how much it shares with the one before.
func blockRecords(block []byte) iter.Seq2[string, []byte] {
	diag.Require(len(block) >= 4, "a block is too short")
	restarts := 4 * (uint64(binary.LittleEndian.Uint32(block[len(block)-4:])) + 1)
	diag.Require(restarts <= uint64(len(block)), "a block is too short")
	return func(yield func(string, []byte) bool) {
		key := ""
		for rest := cursor(block[:len(block)-int(restarts)]); len(rest) > 0; {
			shared, own, size := rest.varint(), rest.varint(), rest.varint()
			diag.Require(shared <= uint64(len(key)), "a key shares more than the one before it has")
			key = key[:shared] + string(rest.take(own))
			if !yield(key, rest.take(size)) {
				return
			}
		}
	}
}
