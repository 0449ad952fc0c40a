package bundle

import (
	"hash/crc32"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// Storage is the bytes of a box of a tensor of numbers. It is an ir.Storage.
type Storage struct {
	Reader *Reader
	Name   string
	Box    Box
}

// whole returns the entry that holds just these bytes, or nil.
func (s Storage) whole() *tfproto.BundleEntry {
	entry := s.Reader.entries[s.Name]
	shape := entry.Shape.Sizes()
	if len(entry.Slices) > 0 || !slices.Equal(s.Box.Size, shape) || !s.Box.within(shape) {
		return nil
	}
	if entry.Size != int64(elementCount(shape))*int64(entry.Dtype.DType().Size()) {
		return nil
	}
	return entry
}

// CopyTo fills dst with the bytes.
func (s Storage) CopyTo(dst []byte) {
	entry := s.whole()
	if entry == nil {
		copy(dst, diag.Must(s.Reader.ReadBox(s.Name, s.Box)).Bytes())
		return
	}
	err := s.Reader.reading(s.Name, func() {
		s.Reader.readData(dst, entry, 0)
		checkSum(entry, crc32.Checksum(dst, castagnoli))
	})
	diag.Must(0, err)
}

// Lend reads the bytes into scratch memory.
func (s Storage) Lend(use func([]byte)) { s.Scan(math.MaxInt, use) }

// Scan reads the bytes in pieces of a size. A wrong checksum shows before the last piece is lent.
func (s Storage) Scan(size int, use func([]byte)) {
	entry := s.whole()
	if entry == nil {
		for piece := range slices.Chunk(diag.Must(s.Reader.ReadBox(s.Name, s.Box)).Bytes(), size) {
			use(piece)
		}
		return
	}
	total, sum := int(entry.Size), uint32(0)
	err := memory.WithScratch(min(size, total), func(scratch []byte) {
		for done := 0; done < total; done += len(scratch) {
			piece := scratch[:min(len(scratch), total-done)]
			diag.Must(0, s.Reader.reading(s.Name, func() {
				s.Reader.readData(piece, entry, done)
				sum = crc32.Update(sum, castagnoli, piece)
				if done+len(piece) == total {
					checkSum(entry, sum)
				}
			}))
			use(piece)
		}
	})
	diag.Must(0, diag.Limit.Wrap(err))
}

// Digest identifies the checkpoint's tensors, by the checksums in its index.
func (r *Reader) Digest() [16]byte { return r.digest }

func digestOf(index []byte) [16]byte { return xxh3.Hash128(index).Bytes() }
