package tostablehlo

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// lowering is a rule's view of one op, with a builder that inserts before it.
type lowering struct {
	hlo.Builder
	op *ir.Op
}

func (l lowering) in(operand int) *ir.Value { return l.op.In(operand) }

// typ, elem and shape describe the first result.
func (l lowering) typ() *ir.Type  { return l.op.Out(0).Type() }
func (l lowering) elem() *ir.Type { return l.op.Out(0).Elem() }
func (l lowering) shape() []int   { return l.op.Out(0).Shape() }

// ints returns the elements of a Static operand.
func (l lowering) ints(operand int) []int { return l.in(operand).Constant().Ints() }

// axis returns the axis of x that a Static operand names.
func (l lowering) axis(operand int, x *ir.Value) int {
	axes := l.ints(operand)
	diag.Require(len(axes) == 1, "%s needs one axis, but is given %d", l.op.Def.ShortName(), len(axes))
	return ir.Axis(axes[0], x.Rank())
}

// scalar returns an operand that must hold one element, with rank 0.
func (l lowering) scalar(operand int) *ir.Value {
	x := l.in(operand)
	diag.Require(x.Type().Count() == 1,
		"operand %d of %s must be a scalar, but is %s", operand, l.op.Def.ShortName(), x.Type().Describe())
	return l.Reshape(x)
}

// item returns one element of a vector as a scalar.
func (l lowering) item(vector *ir.Value, index int) *ir.Value {
	if constant := vector.Constant(); constant != nil && constant.Small() {
		return l.ConstantOf(dense.Strided(constant.Must(), index, nil, nil))
	}
	return l.Reshape(l.SliceAxis(vector, 0, index, index+1))
}

func (l lowering) zero(x *ir.Value) *ir.Value { return l.Scalar(x.Elem(), 0) }

func (l lowering) eachResult(build func(index int, typ *ir.Type) *ir.Value) []*ir.Value {
	values := make([]*ir.Value, len(l.op.Results()))
	for i, result := range l.op.Results() {
		values[i] = build(i, result.Type())
	}
	return values
}

// along returns a constant of x's type that varies only along one axis.
func (l lowering) along(x *ir.Value, axis int, values []float64) *ir.Value {
	return l.BroadcastInDim(l.ConstantOf(dense.FromNumbers(x.Type().DType(), values, len(values))), x.Shape(), axis)
}

// widened returns 16-bit floats as float32, in which long sums lose less, and any other value as it is.
func (l lowering) widened(x *ir.Value) *ir.Value {
	if x.Type().IsFloat() && x.Type().Width() < 32 {
		return l.Convert(x, ir.F32)
	}
	return x
}

func (l lowering) conjugate(x *ir.Value) *ir.Value {
	if !x.Type().IsComplex() {
		return x
	}
	return l.Complex(l.Real(x), l.Neg(l.Imag(x)))
}

// asIndex returns integers in a type that holds any size.
func (l lowering) asIndex(x *ir.Value) *ir.Value {
	diag.Require(x.Type().IsInteger(), "indices must be integers, not %s", x.Elem().Describe())
	if x.Elem() == ir.I32 {
		return x
	}
	return l.Convert(x, ir.I64)
}

// within returns whether integers lie from low up to limit.
func (l lowering) within(x *ir.Value, low, limit int) *ir.Value {
	x = l.asIndex(x)
	return l.And(l.Ge(x, l.LikeInt(x, int64(low))), l.Lt(x, l.LikeInt(x, int64(limit))))
}

// knownTo reports whether x is a constant of integers, all of which pass a test.
func knownTo(x *ir.Value, pass func(int) bool) bool {
	if x.Constant() == nil || !x.Type().IsInteger() {
		return false
	}
	if splat := x.Constant().Splat(); splat != nil {
		return pass(dense.Ints(splat)[0])
	}
	return all(x.Constant().Ints(), pass)
}

// requireWithin fails the call unless integers lie from low up to limit.
func (l lowering) requireWithin(x *ir.Value, low, limit int, what string) {
	if x.Type().Count() > 0 && !knownTo(x, func(i int) bool { return i >= low && i < limit }) {
		l.Guard(l.within(x, low, limit), fmt.Sprintf("%s is not in [%d, %d)", what, low, limit))
	}
}

// restored repeats a value that was reduced along some axes to the shape that it had.
func (l lowering) restored(reduced *ir.Value, shape []int, axes ...int) *ir.Value {
	return l.BroadcastInDim(reduced, shape, hlo.OtherAxes(len(shape), axes)...)
}

// with returns a copy of a list with one item changed.
func with(values []int, index, value int) []int {
	values = slices.Clone(values)
	values[index] = value
	return values
}
