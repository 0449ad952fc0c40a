package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

func (t *translator) reshape(op *ir.Op) (array, bool) {
	x, shape := t.in(op.In(0)), op.Out(0).Shape()
	if reshaped, ok := x.reshaped(shape); ok {
		return reshaped, true
	}
	return t.copied(x).reshaped(shape)
}

func (t *translator) transpose(op *ir.Op) (array, bool) {
	return t.in(op.In(0)).transposed(op.Ints("permutation")), true
}

func (t *translator) broadcast(op *ir.Op) (array, bool) {
	return t.in(op.In(0)).broadcast(op.Out(0).Shape(), op.Ints("broadcast_dimensions")), true
}

func (t *translator) slice(op *ir.Op) (array, bool) {
	x := t.in(op.In(0))
	starts, _, steps := stablehlo.SliceOf(op)
	for axis, size := range op.Out(0).Shape() {
		x = x.along(axis, starts[axis], size, steps[axis])
	}
	return x, true
}

func (t *translator) reverse(op *ir.Op) (array, bool) {
	x := t.in(op.In(0))
	for _, axis := range op.Ints("dimensions") {
		x = x.along(axis, x.shape[axis]-1, x.shape[axis], -1)
	}
	return x, true
}

func (t *translator) concatenate(op *ir.Op) (array, bool) {
	result, axis, start := t.temporary(op.Out(0).Type()), op.Int("dimension"), 0
	for _, value := range op.Operands() {
		part := t.in(value)
		t.copy(result.along(axis, start, part.shape[axis], 1), part)
		start += part.shape[axis]
	}
	return result, true
}

func (t *translator) pad(op *ir.Op) (array, bool) {
	low, high, interior := stablehlo.PaddingOf(op)
	return t.padded(t.in(op.In(0)), t.in(op.In(1)), low, high, interior), true
}

// padded is StableHLO's pad, where negative amounts cut.
func (t *translator) padded(x, value array, low, high, interior []int) array {
	shape, starts := zeros(len(x.shape)), zeros(len(x.shape))
	for axis, size := range x.shape {
		step := interior[axis] + 1
		shape[axis] = low[axis] + max(0, (size-1)*step+1) + high[axis]
		first := dense.CeilDiv(max(0, -low[axis]), step)
		end := min(size, dense.CeilDiv(max(0, shape[axis]-low[axis]), step))
		x, starts[axis] = x.along(axis, first, max(0, end-first), 1), low[axis]+first*step
	}
	if slices.Equal(shape, x.shape) {
		return x
	}
	result := temporary(x.Buffer.Type, shape)
	fill := func(part array) { t.copy(part, value.broadcast(part.shape, nil)) }
	filled := x.count() == 0 || slices.Max(interior) > 0
	if filled {
		fill(result)
	}
	inside := result
	for axis, size := range x.shape {
		if end := starts[axis] + size; !filled {
			fill(inside.along(axis, 0, starts[axis], 1))
			fill(inside.along(axis, end, shape[axis]-end, 1))
		}
		inside = inside.along(axis, starts[axis], size, interior[axis]+1)
	}
	t.copy(inside, x)
	return result
}
