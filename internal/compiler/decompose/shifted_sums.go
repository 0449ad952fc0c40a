package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that add up shifted parts of a tensor.
var shiftedSumRules = rules{
	tf.MirrorPadGrad:     mapping(foldMargins),
	tf.TridiagonalMatMul: one(tridiagonalProduct),
}

// padded puts zeros before and after one axis.
func (e expansion) padded(x *ir.Value, axis, before, after int) *ir.Value {
	margins := make([]int, 2*x.Rank())
	margins[2*axis], margins[2*axis+1] = before, after
	return e.Op(tf.Pad, x, table(e, ir.I32, margins, x.Rank(), 2))
}

func foldMargins(e expansion, x *ir.Value) *ir.Value {
	edge := 0 // How many elements at each end are not mirrored.
	if tf.Choice(e.op, "mode", "REFLECT", "SYMMETRIC") == "REFLECT" {
		edge = 1
	}
	lows, highs := tf.Pairs(e.ints(1))
	for axis, low := range lows {
		high := highs[axis]
		if low+high == 0 {
			continue
		}
		size := static(x, axis) - low - high
		diag.Require(max(low, high) <= size-edge,
			"cannot fold %d and %d elements of axis %d onto the %d that are left", low, high, axis, size)
		sum := e.slice(x, span{axis, low, low + size, 1})
		fold := func(start, count, onto int) {
			if count > 0 {
				margin := e.Op(tf.ReverseV2, e.slice(x, span{axis, start, start + count, 1}), e.Int32s(axis))
				sum = e.Add(sum, e.padded(margin, axis, onto, size-onto-count))
			}
		}
		fold(0, low, edge)
		fold(low+size, high, size-edge-high)
		x = sum
	}
	return x
}

func tridiagonalProduct(e expansion) *ir.Value {
	x := e.in(3)
	axis, rows := x.Rank()-2, static(x, -2)
	column := func(operand int) *ir.Value { return e.ExpandDims(e.at(e.in(operand), axis, 0), -1) }
	product := e.Mul(column(1), x)
	if rows < 2 {
		return product
	}
	upper, lower := span{axis, 0, rows - 1, 1}, span{axis, 1, rows, 1}
	above := e.Mul(e.slice(column(0), upper), e.slice(x, lower))
	below := e.Mul(e.slice(column(2), lower), e.slice(x, upper))
	return e.Add(e.Add(product, e.padded(above, axis, 0, 1)), e.padded(below, axis, 1, 0))
}
