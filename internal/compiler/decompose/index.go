package decompose

import (
	"math"
	"math/bits"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var indexRules = rules{
	tf.Roll:         pairwise(roll),
	tf.UnravelIndex: pairwise(unravel),
	tf.InTopKV2:     pairwise(inTopK),
	tf.LowerBound:   pairwise(func(e expansion, sorted, x *ir.Value) *ir.Value { return e.search(sorted, x, false) }),
	tf.UpperBound:   pairwise(func(e expansion, sorted, x *ir.Value) *ir.Value { return e.search(sorted, x, true) }),
	tf.Bucketize: mapping(func(e expansion, x *ir.Value) *ir.Value {
		if x.Elem() != ir.F64 {
			x = e.cast(x, ir.F32)
		}
		boundaries := ir.ListAttr[float64](e.op, "boundaries")
		return e.search(table(e, x.Elem(), boundaries, len(boundaries)), x, true)
	}),
}

func roll(e expansion, x, shifts *ir.Value) *ir.Value {
	axes := e.ints(2)
	ir.SameSize(shifts.Type().Count(), len(axes))
	amounts, constant := shifts.Ints()
	for i, axis := range axes {
		axis = ir.Axis(axis, x.Rank())
		if size := x.Dim(axis); !constant || size < 0 {
			size := e.max(e.dim(x, axis), 1)
			shift := e.do(tf.FloorMod, e.at(e.reshapeTo(shifts, len(axes)), 0, i), e.cast(size, shifts.Elem()))
			x = e.gather(x, e.do(tf.FloorMod, e.sub(e.iota(e.dim(x, axis)), e.cast(shift, ir.I32)), size), axis, 0)
		} else if cut := (size - amounts[i]%max(size, 1)) % max(size, 1); cut > 0 {
			x = e.concat(axis, e.slice(x, span{axis, cut, size, 1}), e.slice(x, span{axis, 0, cut, 1}))
		}
	}
	return x
}

func unravel(e expansion, indices, dims *ir.Value) *ir.Value {
	coordinates := make([]*ir.Value, static(dims, 0))
	for axis := len(coordinates) - 1; axis >= 0; axis-- {
		size := e.at(dims, 0, axis)
		coordinates[axis], indices = e.do(tf.FloorMod, indices, size), e.do(tf.FloorDiv, indices, size)
	}
	// What is left is zero for every index that lies within dims, and Gather fails on any other.
	return e.add(e.stack(0, coordinates...), e.gather(table(e, dims.Elem(), []int{0}, 1), indices, 0, 0))
}

func inTopK(e expansion, predictions, targets *ir.Value) *ir.Value {
	last := e.cast(e.sub(e.dim(predictions, 1), 1), targets.Elem())
	inside := e.clip(targets, 0, last)
	own := e.expand(e.gather(predictions, inside, 1, 1), 1)
	better := e.reduce(tf.Sum, e.cast(e.lt(own, predictions), ir.I32), false, 1)
	finite := e.reduce(tf.All, e.lt(e.abs(predictions), math.Inf(1)), false, 1)
	return e.and(e.and(finite, e.eq(inside, targets)), e.lt(e.cast(better, targets.Elem()), e.in(2)))
}

// search counts, by bisection, the elements of a sorted vector that come before each of x. If sorted is a
// matrix, each row serves a row of x.
func (e expansion) search(sorted, x *ir.Value, passEqual bool) *ir.Value {
	size, last := static(sorted, -1), sorted.Rank()-1
	diag.Require(size <= math.MaxInt32/2, "cannot search %d elements", size)
	count := e.cast(e.do(tf.ZerosLike, x), ir.I32)
	for step := 1 << bits.Len(uint(size)) / 2; step > 0; step /= 2 {
		further := e.min(e.add(count, step), size)
		element := e.gather(sorted, e.sub(further, 1), last, last)
		if passEqual {
			count = e.where(e.lt(x, element), count, further)
		} else {
			count = e.where(e.lt(element, x), further, count)
		}
	}
	return e.cast(count, e.elem())
}

// flatIndices turns vectors of leading coordinates, along the last axis of indices, into row numbers.
func (e expansion) flatIndices(indices, x *ir.Value) *ir.Value {
	sizes := make([]int, static(indices, -1))
	for axis := 1; axis < len(sizes); axis++ {
		sizes[axis] = static(x, axis)
	}
	strides, last := dense.Strides(sizes), indices.Rank()-1
	rows := e.reduce(tf.Sum, e.mul(e.cast(indices, ir.I32), e.int32s(strides...)), false, last)
	if indices.Elem() != ir.I64 || len(sizes) == 0 {
		return rows
	}
	// An index that is out of range must stay so, and not wrap onto another row.
	sizes[0] = math.MaxInt32 / max(strides[0], 1)
	inside := e.and(e.le(0, indices), e.lt(indices, table(e, ir.I64, sizes, len(sizes))))
	return e.where(e.reduce(tf.All, inside, false, last), rows, math.MaxInt32)
}
