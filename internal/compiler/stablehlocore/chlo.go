package stablehlocore

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var chloRules = rules{
	chlo.Constant: one(sameConstant), chlo.ArithConstant: one(sameConstant),
	chlo.ConstantLike: one(func(e expansion) *ir.Value {
		value, ok := ir.ScalarOf(e.op.Attr("value"))
		diag.Require(ok, "constant_like needs a number as its value")
		return e.BroadcastTo(e.Convert(e.Constant(value), e.elem()), e.in(0).Shape()...)
	}),
	chlo.TopK: topK, chlo.DynamicTopK: topK,
	chlo.RaggedDot: one(raggedDot),
	chlo.Scan:      scan,
}

func sameConstant(e expansion) *ir.Value { return e.Constant(e.op.Out(0).Constant()) }

func topK(e expansion) []*ir.Value {
	x, last := e.in(0), e.in(0).Rank()-1
	order := hlo.GT
	if e.op.Attr("largest") == false {
		order = hlo.LT
	}
	first := func(b hlo.Builder, x, y *ir.Value) *ir.Value { return b.CompareTotally(order, x, y) }
	return dense.Map(e.Sort(last, first, x, e.Iota(x.Type().WithElem(ir.I32), last)), func(sorted *ir.Value) *ir.Value {
		return e.SliceAxis(sorted, last, 0, e.op.Out(0).Dim(last))
	})
}

func scan(e expansion) []*ir.Value {
	region, axis := e.op.Regions()[0], e.op.Int("dimension")
	inputs, initial := chlo.ScanOperands(e.op)
	length, outputs := inputs[0].Dim(axis), len(e.op.Results())-len(initial)
	stacks := dense.Map(region.Returned()[:outputs], func(row *ir.Value) *ir.Value {
		return e.Full(row.Type().WithShape(slices.Insert(row.Shape(), axis, length)...), 0)
	})
	if length == 0 {
		return append(stacks, initial...)
	}
	seeds := append(stacks, initial...)
	return e.For(length, seeds, func(b hlo.Builder, iteration *ir.Value, carried []*ir.Value) []*ir.Value {
		if e.op.Bool("is_reverse") {
			iteration = b.Sub(b.Like(iteration, float64(length-1)), iteration)
		}
		rowOf := func(x *ir.Value) (start []*ir.Value, sizes []int) {
			start, sizes = slices.Repeat([]*ir.Value{b.Like(iteration, 0)}, x.Rank()), x.Shape()
			start[axis], sizes[axis] = iteration, 1
			return start, sizes
		}
		rows := dense.Map(inputs, func(x *ir.Value) *ir.Value {
			start, sizes := rowOf(x)
			return b.Reshape(b.DynamicSlice(x, start, sizes), slices.Delete(x.Shape(), axis, axis+1)...)
		})
		next := b.Inline(region, append(rows, carried[outputs:]...), ir.Mapping{})
		for i, stack := range carried[:outputs] {
			start, sizes := rowOf(stack)
			next[i] = b.DynamicUpdateSlice(stack, b.Reshape(next[i], sizes...), start)
		}
		return next
	})
}

// raggedDot does one whole product for each group, and masks what lies outside the group.
func raggedDot(e expansion) *ir.Value {
	lhs, rhs, sizes := e.in(0), e.in(1), e.Convert(e.in(2), ir.I64)
	d, ragged, groupAxes := chlo.RaggedOf(e.op)
	if slices.Contains(d.LhsBatching, ragged) {
		return e.dot(lhs, rhs, d)
	}
	last := sizes.Rank() - 1
	start := e.Full(ir.Tensor(ir.I64, sizes.Shape()[:last]...), 0)
	var limit *ir.Value
	// masked zeroes x outside the group. axes ends with the ragged one, after those that sizes may have.
	masked := func(x *ir.Value, axes []int) *ir.Value {
		diag.Require(last == 0 || last == len(axes)-1,
			"group_sizes has rank %d, where 1 or %d is expected", last+1, len(axes))
		at := e.Iota(x.Type().WithElem(ir.I64), axes[len(axes)-1])
		bound := func(v *ir.Value) *ir.Value { return e.BroadcastInDim(v, x.Shape(), axes[:last]...) }
		return e.Select(e.And(e.Ge(at, bound(start)), e.Lt(at, bound(limit))), x, e.Like(x, 0))
	}
	result, stacked := e.Full(e.op.Out(0).Type(), 0), []*ir.Value(nil)
	for group := range sizes.Dim(last) {
		limit = e.Add(start, e.Reshape(e.SliceAxis(sizes, last, group, group+1), start.Shape()...))
		if i := slices.Index(d.LhsContracting, ragged); i >= 0 {
			left := masked(lhs, slices.Concat(d.LhsBatching, d.LhsContracting[:i+1]))
			right := masked(rhs, slices.Concat(d.RhsBatching, d.RhsContracting[:i+1]))
			product := e.dot(left, right, d)
			stacked = append(stacked, e.Reshape(product, slices.Insert(product.Shape(), 0, 1)...))
		} else {
			diag.Require(len(groupAxes) == 1, "rhs needs one group dimension")
			product := e.Reshape(e.dot(lhs, e.SliceAxis(rhs, groupAxes[0], group, group+1), d), result.Shape()...)
			leading := dense.Iota(len(d.LhsBatching) + slices.Index(d.LhsFree(lhs.Rank()), ragged) + 1)
			result = e.Add(result, masked(product, leading))
		}
		start = limit
	}
	if stacked != nil {
		return e.Concatenate(0, stacked...)
	}
	return result
}
