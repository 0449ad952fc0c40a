package tfliteops

import (
	"errors"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// builder adds tf ops on tensors whose sizes may be open.
type builder struct{ *ir.Builder }

// An operand of builder.op is a *ir.Value; a float64 or an int, for a scalar of the elements of the last
// value; a []int, for a vector of int32; or the op's ir.Attrs.
type operand = any

func (b builder) op(def *ir.Def, operands ...operand) *ir.Value { return b.ops(def, operands...)[0] }

func (b builder) ops(def *ir.Def, operands ...operand) []*ir.Value {
	state, elem := ir.State{Def: def}, ir.I32
	for _, item := range operands {
		if value, ok := item.(*ir.Value); ok {
			elem = value.Elem()
		}
	}
	for _, item := range operands {
		switch item := item.(type) {
		case ir.Attrs:
			state.Attrs = item
		case *ir.Value:
			state.Operands = append(state.Operands, item)
		case []*ir.Value:
			state.Operands = append(state.Operands, item...)
		case []int:
			state.Operands = append(state.Operands, b.ints(item...))
		case int:
			state.Operands = append(state.Operands, b.constant(dense.FromNumbers(elem.DType(), []int{item})))
		case float64:
			state.Operands = append(state.Operands, b.scalar(elem, item))
		default:
			diag.Throw(diag.Faultf("an operand has the Go type %T", item))
		}
	}
	return b.Create(state).Results()
}

// one makes a recipe of a function that gives one result.
func one(build func(b builder, op *ir.Op) *ir.Value) recipe {
	return func(b builder, op *ir.Op) []*ir.Value { return []*ir.Value{build(b, op)} }
}

func (b builder) constant(t *tensor.Tensor) *ir.Value       { return tf.ConstantOf(b.Builder, t) }
func (b builder) scalar(elem *ir.Type, x float64) *ir.Value { return tf.Scalar(b.Builder, elem, x) }
func (b builder) ints(values ...int) *ir.Value              { return tf.Int32s(b.Builder, values...) }
func (b builder) index(value int) *ir.Value                 { return b.scalar(ir.I32, float64(value)) }

func (b builder) zeros(typ *ir.Type) *ir.Value {
	return tf.Constant(b.Builder, ir.Splat(typ, dense.Zeros(typ.DType())))
}

func (b builder) add(x, y operand) *ir.Value { return b.op(tf.AddV2, x, y) }
func (b builder) sub(x, y operand) *ir.Value { return b.op(tf.Sub, x, y) }
func (b builder) mul(x, y operand) *ir.Value { return b.op(tf.Mul, x, y) }
func (b builder) div(x, y operand) *ir.Value { return b.op(tf.Div, x, y) }

func (b builder) clamp(x *ir.Value, low, high operand) *ir.Value {
	return b.op(tf.Minimum, b.op(tf.Maximum, x, low), high)
}

// choose needs one of its choices to be a value.
func (b builder) choose(condition *ir.Value, then, otherwise operand) *ir.Value {
	return b.op(tf.SelectV2, condition, then, otherwise)
}

func (b builder) cast(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(tf.Cast, x.Type().WithElem(elem), nil, x)
}

func (b builder) transpose(x *ir.Value, permutation ...int) *ir.Value {
	if c := x.Constant(); c != nil {
		return tf.Constant(b.Builder, c.Transpose(permutation...))
	}
	if slices.IsSorted(permutation) {
		return x
	}
	return b.op(tf.Transpose, x, permutation)
}

func (b builder) expand(x *ir.Value, axis int) *ir.Value {
	return b.op(tf.ExpandDims, x, b.index(axis))
}

func (b builder) squeeze(x *ir.Value, axis int) *ir.Value {
	return b.op(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(axis)}, x)
}

func (b builder) concat(axis int, parts ...*ir.Value) *ir.Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.op(tf.ConcatV2, parts, b.index(axis))
}

func (b builder) gather(x, indices *ir.Value, axis int) *ir.Value {
	return b.op(tf.GatherV2, x, indices, b.index(axis))
}

func (b builder) reduce(def *ir.Def, x *ir.Value, keep bool, axes ...int) *ir.Value {
	return b.op(def, ir.Attrs{"keep_dims": keep}, x, axes)
}

// slice takes x[start:stop:step] along one axis. A stop of toEnd reaches the end.
func (b builder) slice(x *ir.Value, axis, start, stop, step int) *ir.Value {
	axis = ir.Axis(axis, rankOf(x))
	begin, end, strides := make([]int, axis+1), make([]int, axis+1), slices.Repeat([]int{1}, axis+1)
	begin[axis], end[axis], strides[axis] = start, stop, step
	before, open := 1<<axis-1, 0
	if stop == toEnd {
		end[axis], open = 0, 1<<axis
	}
	return b.op(tf.StridedSlice, ir.Attrs{"begin_mask": before, "end_mask": before | open}, x, begin, end, strides)
}

const toEnd = math.MaxInt32

// pad adds margins filled with a scalar, or with zeros if that is nil.
func (b builder) pad(x *ir.Value, low, high []int, fill *ir.Value) *ir.Value {
	var margins []int
	for axis := range low {
		margins = append(margins, low[axis], high[axis])
	}
	if !slices.ContainsFunc(margins, func(margin int) bool { return margin != 0 }) {
		return x
	}
	paddings := b.constant(dense.FromNumbers(tensor.Int32, margins, len(low), 2))
	if fill == nil {
		return b.op(tf.Pad, x, paddings)
	}
	return b.op(tf.PadV2, x, paddings, fill)
}

// padAxis is pad along one axis.
func (b builder) padAxis(x *ir.Value, axis, before, after int, fill *ir.Value) *ir.Value {
	low, high := make([]int, rankOf(x)), make([]int, x.Rank())
	low[axis], high[axis] = before, after
	return b.pad(x, low, high, fill)
}

// errDynamicShape is the reason of recipes that need more of a shape than is known.
var errDynamicShape = errors.New("it needs sizes that are not known until the model runs")

func known(ok bool) {
	if !ok {
		diag.Throw(errDynamicShape)
	}
}

func rankOf(x *ir.Value) int {
	known(x.Rank() >= 0)
	return x.Rank()
}

func staticDim(x *ir.Value, axis int) int {
	known(x.Rank() >= 0 && x.Dim(axis) >= 0)
	return x.Dim(axis)
}

func staticShape(x *ir.Value) []int {
	known(x.Type().Static())
	return x.Shape()
}

func constantInts(x *ir.Value) []int {
	values, ok := x.Ints()
	known(ok)
	return values
}
