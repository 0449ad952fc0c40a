package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var diagonalRules = rules{
	tf.MatrixBandPart: mapping(bandPart),

	tf.MatrixDiag: mapping(matrixDiag), tf.MatrixDiagV2: mapping(matrixDiag), tf.MatrixDiagV3: mapping(matrixDiag),
	tf.MatrixDiagPart:   mapping(diagPart),
	tf.MatrixDiagPartV2: mapping(diagPart),
	tf.MatrixDiagPartV3: mapping(diagPart),
	tf.MatrixSetDiag:    pairwise(withDiagonals),
	tf.MatrixSetDiagV2:  pairwise(withDiagonals),
	tf.MatrixSetDiagV3:  pairwise(withDiagonals),

	tf.Diag: mapping(func(e expansion, x *ir.Value) *ir.Value {
		flat := e.ReshapeTo(x, -1)
		index := e.Iota(e.Dim(flat, 0))
		return e.Reshape(e.Select(e.Equal(e.ExpandDims(index, 1), index), flat, 0), append(e.Dims(x), e.Dims(x)...)...)
	}),
	tf.DiagPart: mapping(func(e expansion, x *ir.Value) *ir.Value {
		sizes := e.Dims(x)[:x.Rank()/2]
		index := e.Iota(e.Product(sizes...))
		return e.Reshape(e.Gather(e.ReshapeTo(x, -1), e.Add(e.Mul(index, e.Product(sizes...)), index), 0), sizes...)
	}),
}

func bandPart(e expansion, x *ir.Value) *ir.Value {
	within := func(distance, bound *ir.Value) *ir.Value {
		return e.Or(e.Less(bound, 0), e.LessEqual(e.Cast(distance, bound.Elem()), bound))
	}
	above := e.Sub(e.index(x, -1), e.index(x, -2))
	return e.Select(e.And(within(e.Neg(above), e.in(1)), within(above, e.in(2))), x, 0)
}

func (e expansion) band() tf.Band {
	band, ok := tf.BandOf(e.op)
	need(ok)
	return band
}

// offBand returns what fills the places that no diagonal does.
func (e expansion) offBand() *ir.Value {
	if tf.HasOperand(e.op, "padding_value") {
		return e.in(-1)
	}
	return e.ScalarLike(e.in(0), 0)
}

// slots returns the place among the packed diagonals of each element of a matrix, or -1.
func slots(band tf.Band, rows, columns int) []int {
	slots := make([]int, rows*columns)
	for i := range slots {
		slots[i] = band.Slot(rows, columns, i/columns, i%columns)
	}
	return slots
}

// rearranged replaces the last axes of x by a shape whose elements come from flat positions in them, or from
// fallback where a position is negative.
func (e expansion) rearranged(x *ir.Value, axes int, sources, shape []int, fallback *ir.Value) *ir.Value {
	batch, sizes := x.Rank()-axes, e.Dims(x)
	inside, complete := make([]int, len(sources)), true
	for i, source := range sources {
		inside[i], sources[i], complete = min(source+1, 1), max(source, 0), complete && source >= 0
	}
	flat := e.Reshape(x, append(sizes[:batch:batch], e.Product(sizes[batch:]...))...)
	picked := e.Gather(flat, table(e, ir.I32, sources, shape...), batch)
	if complete {
		return picked
	}
	return e.Select(table(e, ir.I1, inside, shape...), picked, fallback)
}

// unpacked returns matrices in the result's shape that have these diagonals, and fallback elsewhere.
func (e expansion) unpacked(diagonals, fallback *ir.Value) *ir.Value {
	band, rows, columns := e.band(), static(e.op.Out(0), -2), static(e.op.Out(0), -1)
	packed := band.Packed(rows, columns)
	ir.SameShape(diagonals.Shape(), append(e.op.Out(0).Shape()[:e.op.Out(0).Rank()-2], packed...))
	return e.rearranged(diagonals, len(packed), slots(band, rows, columns), []int{rows, columns}, fallback)
}

func matrixDiag(e expansion, diagonals *ir.Value) *ir.Value {
	need(e.op.Out(0).Rank() >= 2)
	return e.unpacked(diagonals, e.offBand())
}

func withDiagonals(e expansion, x, diagonals *ir.Value) *ir.Value { return e.unpacked(diagonals, x) }

func diagPart(e expansion, x *ir.Value) *ir.Value {
	band, rows, columns := e.band(), static(x, -2), static(x, -1)
	packed := band.Packed(rows, columns)
	sources := ir.DynamicShape(dense.Count(packed))
	for element, slot := range slots(band, rows, columns) {
		if slot >= 0 {
			sources[slot] = element
		}
	}
	return e.rearranged(x, 2, sources, packed, e.offBand())
}
