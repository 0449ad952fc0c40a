package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that move elements.

func chooseConstant(b builder, op *ir.Op) []*ir.Value {
	return []*ir.Value{tfl.Constant(b.IR(), op.Out(0).Constant())}
}

func liftConstant(b builder, op *ir.Op) []*ir.Value {
	c := ir.AttrOf[*ir.Constant](op, "value")
	return []*ir.Value{b.Const(c.As(storedAs(c.Type())))}
}

// chooseView prefers RESHAPE, which every delegate has.
func chooseView(b builder, op *ir.Op) *ir.Value {
	sizes, ok := tfbuild.ConstantShape(op.Out(0).Type())
	only(ok)
	return b.builtin(tfl.Reshape, op, nil, op.In(0), b.Int32s(sizes...))[0]
}

// liftReshape reads the shape from the options if no vector gives it, as in old files.
func liftReshape(b builder, op *ir.Op) *ir.Value {
	if shape := op.In(1); !tfl.Absent(shape) && shape.Elem() == ir.I32 && (shape.Rank() == 1 || shape.Rank() < 0) {
		return b.Op(tf.Reshape, op.Operands())
	}
	sizes := op.Ints("new_shape")
	if slices.Equal(sizes, []int{0}) {
		sizes = nil // That is how they encode a scalar.
	}
	return b.Op(tf.Reshape, op.In(0), sizes)
}

func chooseReverse(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	for _, axis := range tf.Axes(constantInts(op.In(1)), tfbuild.Rank(x)) {
		x = b.builtin(tfl.ReverseV2, op, nil, x, b.Int32s(axis))[0]
	}
	return x
}

func chooseConcat(b builder, op *ir.Op) *ir.Value {
	return b.builtin(tfl.Concatenation, op, ir.Attrs{"axis": constantInts(op.In(-1))[0]}, op.Port("values")...)[0]
}

func liftConcat(b builder, op *ir.Op) *ir.Value { return b.Concat(op.Int("axis"), op.Operands()...) }

func chooseGather(b builder, op *ir.Op) *ir.Value {
	attrs := ir.Attrs{}
	if op.Is(tf.GatherV2) {
		attrs = ir.Attrs{"axis": constantInts(op.In(2))[0], "batch_dims": op.Int("batch_dims")}
	}
	return b.builtin(tfl.Gather, op, attrs, op.In(0), b.gatherIndices(op.In(1)))[0]
}

func liftGather(b builder, op *ir.Op) *ir.Value {
	return b.Op(tf.GatherV2, ir.Attrs{"batch_dims": op.Int("batch_dims")}, op.Operands(), b.Int32(op.Int("axis")))
}

func chooseStridedSlice(b builder, op *ir.Op) []*ir.Value {
	only(op.Int("ellipsis_mask")|op.Int("new_axis_mask") == 0 || op.In(0).Rank() < 0)
	strides := b.saturated(op.In(3), -maxStride, maxStride)
	return b.builtin(tfl.StridedSlice, op, op.Attrs, op.In(0), b.int32(op.In(1)), b.int32(op.In(2)), strides)
}

func liftStridedSlice(b builder, op *ir.Op) []*ir.Value {
	if op.Bool("offset") {
		op.SetIn(2, b.Add(op.In(1), op.In(2)))
	}
	return mapping{tf: tf.StridedSlice, tfl: tfl.StridedSlice}.liftAlike(b, op)
}

// chooseUpdateSlice takes the scatters that have one index, as when a loop fills a list, and those that write a run of
// a variable's rows, as when a prompt fills a cache.
func chooseUpdateSlice(b builder, op *ir.Op) *ir.Value {
	x, indices := op.In(0), op.In(1)
	only(x.Rank() > 0 && indices.Rank() > 0 && indices.Type().Count() > 0)
	only(op.Str("bad_indices_policy") != "IGNORE")
	only(fitsInt32(indices)) // The kernel moves a start that is out of range onto another row.
	depth := indices.Dim(-1)
	box := slices.Concat(slices.Repeat([]tfbuild.Size{b.Fixed(1)}, depth), b.Dims(x)[depth:])
	if count := indices.Type().Count(); count != depth {
		only(depth == 1 && count <= x.Dim(0) && isVariable(x))
		box[0], indices = b.Fixed(count), b.startOfRun(indices)
	}
	start := b.PadAxis(b.ReshapeTo(b.int32(indices), depth), 0, 0, x.Rank()-depth, nil)
	return b.builtin(tfl.DynamicUpdateSlice, op, nil, x, b.Reshape(op.In(2), box...), start)[0]
}
