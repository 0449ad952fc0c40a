package ir

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// Visitor is given a vector of a constant's elements, and the index of the first. It only borrows them.
type Visitor func(first int, piece *tensor.Tensor)

// pieceElements is about how many elements a scan holds at once.
const pieceElements = 1 << 18

// Scan lends the elements of a constant of numbers in order, a piece at a time, so that they are never all in
// memory. Each piece starts at a multiple of unit. It throws, perhaps after the last piece if a checksum is wrong.
func (c *Constant) Scan(unit int, visit Visitor) {
	switch {
	case c.typ.Count() == 0:
	case c.scan != nil && !c.Small():
		c.scan(unit, visit)
	default:
		c.Borrow(func(contents *tensor.Tensor) { c.visitPieces(0, contents.Bytes(), unit, visit) })
	}
}

// CopyTo fills dst with the bytes of a constant of numbers. It throws.
func (c *Constant) CopyTo(dst []byte) {
	if storage := c.unreshaped().storage(); storage != nil {
		storage.CopyTo(dst[:c.typ.Count()*c.elementSize()])
		return
	}
	c.Scan(1, func(first int, piece *tensor.Tensor) { copy(dst[first*c.elementSize():], piece.Bytes()) })
}

func (c *Constant) elementSize() int { return c.typ.DType().Size() }

func (c *Constant) pieceLength(unit int) int {
	return min(max(pieceElements/unit, 1)*unit, c.typ.Count())
}

func (c *Constant) vectorOf(data []byte) *tensor.Tensor {
	return diag.Must(tensor.FromBytes(c.typ.DType(), data, len(data)/c.elementSize()))
}

// visitPieces divides the bytes of the elements from first on.
func (c *Constant) visitPieces(first int, data []byte, unit int, visit Visitor) {
	length := c.pieceLength(unit)
	for ; len(data) > 0; first += length {
		size := min(length*c.elementSize(), len(data))
		visit(first, c.vectorOf(data[:size]))
		data = data[size:]
	}
}

func (c *Constant) withScratch(elements int, use func([]byte)) {
	diag.Must(0, diag.Limit.Wrap(memory.WithScratch(elements*c.elementSize(), use)))
}

// scanStored reads a storage by pieces, for as long as the constant has one.
func (c *Constant) scanStored(unit int, visit Visitor) {
	storage := c.storage()
	if storage == nil {
		c.Borrow(func(contents *tensor.Tensor) { c.visitPieces(0, contents.Bytes(), unit, visit) })
		return
	}
	first, length := 0, c.pieceLength(unit)
	storage.Scan(length*c.elementSize(), func(data []byte) {
		visit(first, c.vectorOf(data))
		first += length
	})
}

// Transform computes a piece of one constant from the same piece of another. It must set all of dst.
type Transform func(first int, dst, src *tensor.Tensor)

// Piecewise returns a recipe over a constant of numbers that can be scanned. Its pieces start at multiples of unit.
// The name and the parameters must decide what transform does.
func (c *Constant) Piecewise(typ *Type, name string, unit int, transform Transform, parameters ...*Constant) *Constant {
	result := Recipe(typ, name, func(in []*tensor.Tensor) *tensor.Tensor {
		dst := dense.Zeros(typ.DType(), typ.Count())
		if dst.Len() > 0 {
			transform(0, dst, dense.Reshape(in[0], dst.Len()))
		}
		return dense.Reshape(dst, typ.shape...)
	}, append([]*Constant{c}, parameters...)...)
	result.scan = func(wanted int, visit Visitor) {
		length := result.pieceLength(leastCommonMultiple(wanted, unit))
		result.withScratch(length, func(scratch []byte) {
			c.Scan(unit, func(first int, piece *tensor.Tensor) {
				for src := piece.Bytes(); len(src) > 0; {
					filled := first % length
					count := min(length-filled, len(src)/c.elementSize())
					done := scratch[:(filled+count)*result.elementSize()]
					dst := done[filled*result.elementSize():]
					transform(first, result.vectorOf(dst), c.vectorOf(src[:count*c.elementSize()]))
					if filled+count == length || first+count == typ.Count() {
						visit(first-filled, result.vectorOf(done))
					}
					first, src = first+count, src[count*c.elementSize():]
				}
			})
		})
	}
	return result
}

// scanTransposed serves a constant whose source, taken as a matrix of 32-bit elements with so many rows, is its
// transpose. It makes a band of its own rows at a time, and each band costs a scan of the source.
func (c *Constant) scanTransposed(rows, unit int, visit Visitor) {
	const (
		leastBand, maxScans = 8 << 20, 4
		tileRows            = 32 // Fewer would write parts of cache lines.
	)
	count := c.typ.Count()
	columns, step := count/rows, leastCommonMultiple(unit, rows)
	length := min(dense.CeilDiv(max(leastBand, dense.CeilDiv(count, maxScans)), step)*step, count)
	c.withScratch(length, func(scratch []byte) {
		for start := 0; start < count; start += length {
			band := dense.View[uint32](scratch)[:min(length, count-start)]
			c.source.Scan(tileRows*columns, func(first int, piece *tensor.Tensor) {
				src := dense.View[uint32](piece.Bytes())
				height := len(src) / columns
				dense.TransposeWords(band[first/columns:], rows, src[start/rows:], columns, height, len(band)/rows)
			})
			c.visitPieces(start, dense.Bytes(band), unit, visit)
		}
	})
}

// isRotation reports whether a permutation moves the last axes to the front, and keeps the order otherwise.
func isRotation(permutation []int) bool {
	for i, axis := range permutation {
		if axis != (permutation[0]+i)%len(permutation) {
			return false
		}
	}
	return true
}

func leastCommonMultiple(a, b int) int { return a / dense.GCD(a, b) * b }
