package bundle

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

// Box is a rectangular part of a tensor.
type Box struct{ Start, Size []int }

func (b Box) within(shape []int) bool {
	if len(b.Start) != len(shape) || len(b.Size) != len(shape) {
		return false
	}
	for axis, size := range shape {
		if b.Start[axis] < 0 || b.Size[axis] < 0 || b.Size[axis] > size-b.Start[axis] {
			return false
		}
	}
	return true
}

func (b Box) overlap(other Box) Box {
	both := Box{make([]int, len(b.Start)), make([]int, len(b.Start))}
	for axis := range b.Start {
		both.Start[axis] = max(b.Start[axis], other.Start[axis])
		both.Size[axis] = max(0, min(b.Start[axis]+b.Size[axis], other.Start[axis]+other.Size[axis])-both.Start[axis])
	}
	return both
}

// piece is a box of a tensor that one entry stores.
type piece struct {
	Box
	entry *tfproto.BundleEntry
}

func (r *Reader) assemble(name string, entry *tfproto.BundleEntry, box Box) *tensor.Tensor {
	diag.Require(entry.Dtype.DType() != 0, "it holds %s, which is not a tensor's element type", entry.Dtype.Name())
	diag.Require(box.within(entry.Shape.Sizes()),
		"a part of size %v at %v does not fit its shape %v", box.Size, box.Start, entry.Shape.Sizes())
	var pieces []piece
	missing := elementCount(box.Size)
	for _, piece := range r.pieces(name, entry) {
		if slices.Equal(piece.Start, box.Start) && slices.Equal(piece.Size, box.Size) {
			return r.stored(piece.entry)
		}
		if count := dense.Count(piece.overlap(box).Size); count > 0 {
			pieces, missing = append(pieces, piece), missing-count
		}
	}
	diag.Require(missing == 0, "its slices do not cover it exactly")
	result := dense.Zeros(entry.Dtype.DType(), box.Size...)
	for _, piece := range pieces {
		copyOverlap(result, box, r.stored(piece.entry), piece.Box)
	}
	return result
}

func (r *Reader) pieces(name string, entry *tfproto.BundleEntry) []piece {
	shape := entry.Shape.Sizes()
	if len(entry.Slices) == 0 {
		return []piece{{Box{make([]int, len(shape)), shape}, entry}}
	}
	pieces := make([]piece, len(entry.Slices))
	for i, slice := range entry.Slices {
		part := r.entries[sliceKey(name, slice)]
		diag.Require(part != nil, "the index lacks one of its slices")
		box := Box{Size: part.Shape.Sizes()}
		for _, extent := range slice.Extent {
			box.Start = append(box.Start, int(extent.Start))
		}
		fits := box.within(shape) && part.Dtype == entry.Dtype && int64(elementCount(box.Size)) <= part.Size
		diag.Require(fits, "one of its slices does not fit it")
		pieces[i] = piece{box, part}
	}
	return pieces
}

// copyOverlap copies the elements that two boxes of a tensor of rank 1 or more share, a row at a time.
func copyOverlap(dst *tensor.Tensor, dstBox Box, src *tensor.Tensor, srcBox Box) {
	both := dstBox.overlap(srcBox)
	dstStrides, srcStrides := dense.Strides(dstBox.Size), dense.Strides(srcBox.Size)
	row := both.Size[len(both.Size)-1]
	for first := 0; first < dense.Count(both.Size); first += row {
		to, from, rest := 0, 0, first
		for axis, size := range slices.Backward(both.Size) {
			at := both.Start[axis] + rest%size
			to += (at - dstBox.Start[axis]) * dstStrides[axis]
			from += (at - srcBox.Start[axis]) * srcStrides[axis]
			rest /= size
		}
		dense.Copy(dst, to, src, from, row)
	}
}

func isSliceKey(key string) bool { return key[0] == 0 }

var escapeKey = strings.NewReplacer("\x00", "\x00\xff", "\xff", "\xff\x00")

// sliceKey returns the key of a slice's entry: zero, the name, the rank and each extent, in an encoding
// whose bytes sort as the values do.
func sliceKey(name string, slice *tfproto.BundleEntry_Slice) string {
	key := []byte("\x00" + escapeKey.Replace(name) + "\x00\x01")
	rank := uint64(len(slice.Extent))
	width := (bits.Len64(rank) + 7) / 8
	key = append(append(key, byte(width)), binary.BigEndian.AppendUint64(nil, rank)[8-width:]...)
	for _, extent := range slice.Extent {
		length := int64(-1)
		if extent.Length != nil {
			length = *extent.Length
		}
		key = appendSigned(appendSigned(key, extent.Start), length)
	}
	return string(key)
}

// appendSigned writes a big-endian number in n bytes, with its first n bits flipped to tell n.
func appendSigned(key []byte, value int64) []byte {
	sign := value >> 63
	width := bits.Len64(uint64(value^sign))/7 + 1
	encoded := binary.BigEndian.AppendUint64([]byte{byte(sign), byte(sign)}, uint64(value))[10-width:]
	for bit := range width {
		encoded[bit/8] ^= 0x80 >> (bit % 8)
	}
	return append(key, encoded...)
}
