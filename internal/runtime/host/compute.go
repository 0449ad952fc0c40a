package host

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// What the kernels of pure ops share. They work out shapes and indices in Go, and leave arithmetic on
// elements to StableHLO, where it is written once for every dtype.

// Compute runs the ops that build makes.
func (c *Call) Compute(build func(b hlo.Builder) *ir.Value) *tensor.Tensor {
	buildAll := func(b hlo.Builder, _ []*ir.Value) []*ir.Value { return []*ir.Value{build(b)} }
	return diag.Must(tostablehlo.Compute(c.Context, c.Op.Loc, nil, buildAll))[0]
}

// Ranked returns an operand that must have this rank.
func (c *Call) Ranked(index, rank int) *tensor.Tensor {
	t := c.In(index)
	if t.Rank() != rank {
		diag.Throwf("%s needs rank %d for operand %d, but it has shape %v",
			c.Op.Def.ShortName(), rank, index, t.Shape())
	}
	return t
}

// Single returns an operand that must hold one element.
func (c *Call) Single(index int) *tensor.Tensor {
	t := c.In(index)
	if t.Len() != 1 {
		diag.Throwf("operand %d of %s must be a scalar, but has shape %v", index, c.Op.Def.ShortName(), t.Shape())
	}
	return dense.Reshape(t)
}

// Number returns an operand that must hold one number.
func (c *Call) Number(index int) float64 { return dense.Numbers[float64](c.Single(index))[0] }

// Text returns an operand that must hold one string.
func (c *Call) Text(index int) string { return dense.Values[string](c.Single(index))[0] }

// Texts returns the elements of an operand that must hold strings.
func (c *Call) Texts(index int) []string { return dense.Values[string](c.In(index)) }

// Ints returns the elements of an operand as integers.
func (c *Call) Ints(index int) []int { return dense.Ints(c.In(index)) }

// IntVector returns integers as a vector of a dtype.
func IntVector(dtype tensor.DType, values []int) *tensor.Tensor {
	return dense.FromNumbers(dtype, values, len(values))
}

// AsRows returns t with its first axes, of which it must have so many, as one.
func AsRows(t *tensor.Tensor, axes int) *tensor.Tensor {
	shape := t.Shape()
	diag.Require(axes <= len(shape), "a tensor of shape %v has no %d leading axes", shape, axes)
	return dense.Reshape(t, append([]int{dense.Count(shape[:axes])}, shape[axes:]...)...)
}

// TakeRows is PickRows for indices that may repeat, and so make a result larger than the operands.
func (c *Call) TakeRows(t *tensor.Tensor, indices []int) *tensor.Tensor {
	c.CheckElements(t.DType(), slices.Replace(AsRows(t, 1).Shape(), 0, 1, len(indices)))
	return PickRows(t, indices)
}

// PickRows returns the rows of t that indices name. A negative index gives a row of zeros.
func PickRows(t *tensor.Tensor, indices []int) *tensor.Tensor {
	shape := AsRows(t, 1).Shape()
	rows, width := shape[0], dense.Count(shape[1:])
	shape[0] = len(indices)
	taken := dense.Zeros(t.DType(), shape...)
	for i, index := range indices {
		if index >= rows {
			diag.Throwf("index %d is not in [0, %d)", index, rows)
		} else if index >= 0 {
			dense.Copy(taken, i*width, t, index*width, width)
		}
	}
	return taken
}

// JoinRows returns the rows of all the parts, which must be alike.
func JoinRows(parts ...*tensor.Tensor) *tensor.Tensor {
	shape := AsRows(parts[0], 1).Shape()
	for _, part := range parts[1:] {
		ir.SameShape(shape[1:], AsRows(part, 1).Shape()[1:])
		diag.Require(part.DType() == parts[0].DType(), "cannot join %v with %v", parts[0].DType(), part.DType())
		shape[0] += part.Dim(0)
	}
	joined, filled := dense.Zeros(parts[0].DType(), shape...), 0
	for _, part := range parts {
		dense.Copy(joined, filled, part, 0, part.Len())
		filled += part.Len()
	}
	return joined
}

// BroadcastTo repeats t to a shape, as NumPy would.
func (c *Call) BroadcastTo(t *tensor.Tensor, shape []int) *tensor.Tensor {
	ir.SameShape(ir.Broadcast(t.Shape(), shape), shape)
	c.CheckElements(t.DType(), shape)
	strides, from := make([]int, len(shape)), dense.Strides(t.Shape())
	for axis, size := range t.Shape() {
		if size != 1 {
			strides[len(shape)-t.Rank()+axis] = from[axis]
		}
	}
	return dense.Strided(t, 0, shape, strides)
}

// CheckIndices throws unless all the indices lie from 0 up to limit.
func CheckIndices(indices []int, limit int, what string) []int {
	for _, index := range indices {
		if index < 0 || index >= limit {
			diag.Throwf("%s %d is not in [0, %d)", what, index, limit)
		}
	}
	return indices
}

// Coordinates appends the index that a flat position has in a shape.
func Coordinates(to []int, flat int, shape []int) []int {
	to = append(to, shape...)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		to[len(to)-len(shape)+axis], flat = flat%shape[axis], flat/shape[axis]
	}
	return to
}

// ViewOf returns a tensor that shares the elements of t from first on.
func ViewOf(t *tensor.Tensor, first int, shape []int) *tensor.Tensor {
	end := first + dense.Count(shape)
	if t.DType() == tensor.String {
		return dense.Of(dense.Values[string](t)[first:end:end], shape...)
	}
	size := t.DType().Size()
	return diag.Must(tensor.FromBytes(t.DType(), t.Bytes()[first*size:end*size:end*size], shape...))
}

// IsFinite reports whether x is neither infinite nor a NaN.
func IsFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
