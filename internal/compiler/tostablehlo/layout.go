package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var layoutRules = rules{
	tf.Reshape: mapping(reshape), tf.ExpandDims: mapping(reshape), tf.Squeeze: mapping(reshape),
	tf.Transpose:          mapping(transpose),
	tf.ConjugateTranspose: mapping(func(l lowering, x *ir.Value) *ir.Value { return transpose(l, l.conjugate(x)) }),
	tf.BroadcastTo:        mapping(func(l lowering, x *ir.Value) *ir.Value { return l.BroadcastTo(x, l.shape()...) }),
	tf.Tile:               mapping(tile),
	tf.ReverseV2:          mapping(reverse),
	tf.ReverseSequence:    pairwise(reverseSequence),

	tf.Pad:       mapping(func(l lowering, x *ir.Value) *ir.Value { return pad(l, x, l.zero(x)) }),
	tf.PadV2:     mapping(func(l lowering, x *ir.Value) *ir.Value { return pad(l, x, l.scalar(2)) }),
	tf.MirrorPad: mapping(mirrorPad),

	tf.ConcatV2: one(func(l lowering) *ir.Value { return l.concat(l.axis(-1, l.in(0)), l.op.Port("values")) }),
	tf.Pack:     one(pack),
	tf.Unpack:   unpack,
	tf.Split:    func(l lowering) []*ir.Value { return split(l, l.in(1), 0) },
	tf.SplitV:   func(l lowering) []*ir.Value { return split(l, l.in(0), 2) },
}

func reshape(l lowering, x *ir.Value) *ir.Value { return l.Reshape(x, l.shape()...) }

func transpose(l lowering, x *ir.Value) *ir.Value {
	return l.Transpose(x, tf.Permutation(l.ints(1))...)
}

func tile(l lowering, x *ir.Value) *ir.Value {
	var shape, axes []int
	for axis, multiple := range l.ints(1) {
		if multiple != 1 {
			shape = append(shape, multiple)
		}
		shape, axes = append(shape, x.Dim(axis)), append(axes, len(shape))
	}
	return reshape(l, l.BroadcastInDim(x, shape, axes...))
}

func reverse(l lowering, x *ir.Value) *ir.Value {
	axes := tf.Axes(l.ints(1), x.Rank())
	diag.Require(len(axes) == len(l.ints(1)), "the axes %v name one twice", l.ints(1))
	return l.Reverse(x, axes...)
}

func reverseSequence(l lowering, x, lengths *ir.Value) *ir.Value {
	batch, sequence := ir.Axis(l.op.Int("batch_dim"), x.Rank()), ir.Axis(l.op.Int("seq_dim"), x.Rank())
	others, grid := hlo.OtherAxes(x.Rank(), []int{batch, sequence}), []int{x.Dim(batch), x.Dim(sequence)}
	ir.SameShape(lengths.Shape(), grid[:1])
	l.requireWithin(lengths, 0, grid[1]+1, "a sequence's length")
	lengths = l.BroadcastInDim(l.asIndex(lengths), grid, 0)
	step := l.Iota(lengths.Type(), 1)
	source := l.Select(l.Lt(step, lengths), l.Sub(l.Sub(lengths, step), l.Like(step, 1)), step)
	indexing := hlo.Indexing{
		Window: others, Collapsed: []int{sequence}, OperandBatching: []int{batch},
		IndicesBatching: []int{0}, IndexMap: []int{sequence}, IndexVector: 2,
	}
	if sequence < batch {
		source, indexing.IndicesBatching = l.Transpose(source, 1, 0), []int{1}
	}
	return l.Gather(x, source, indexing, with(with(x.Shape(), batch, 1), sequence, 1))
}

func pad(l lowering, x, value *ir.Value) *ir.Value {
	low, high := tf.Pairs(l.ints(1))
	return l.Pad(x, value, low, high, nil)
}

func mirrorPad(l lowering, x *ir.Value) *ir.Value {
	edge := 0 // How many elements at each end are not mirrored.
	if tf.Choice(l.op, "mode", "REFLECT", "SYMMETRIC") == "REFLECT" {
		edge = 1
	}
	low, high := tf.Pairs(l.ints(1))
	for axis, size := range x.Shape() {
		if low[axis]+high[axis] == 0 {
			continue
		}
		diag.Require(max(low[axis], high[axis]) <= size-edge,
			"cannot mirror %d and %d elements of axis %d, whose size is %d", low[axis], high[axis], axis, size)
		before := l.SliceAxis(x, axis, edge, edge+low[axis])
		after := l.SliceAxis(x, axis, size-edge-high[axis], size-edge)
		x = l.concat(axis, []*ir.Value{l.Reverse(before, axis), x, l.Reverse(after, axis)})
	}
	return x
}

// concat joins the parts that are not empty, of which there must be one.
func (l lowering) concat(axis int, parts []*ir.Value) *ir.Value {
	isEmpty := func(part *ir.Value) bool { return part.Dim(axis) == 0 }
	return l.Concatenate(axis, slices.DeleteFunc(slices.Clone(parts), isEmpty)...)
}

func pack(l lowering) *ir.Value {
	axis := ir.Axis(l.op.Int("axis"), l.typ().Rank())
	var parts []*ir.Value
	for _, value := range l.op.Operands() {
		parts = append(parts, l.Reshape(value, with(l.shape(), axis, 1)...))
	}
	return l.Concatenate(axis, parts...)
}

func unpack(l lowering) []*ir.Value {
	axis := ir.Axis(l.op.Int("axis"), l.in(0).Rank())
	return l.eachResult(func(i int, _ *ir.Type) *ir.Value { return reshape(l, l.SliceAxis(l.in(0), axis, i, i+1)) })
}

func split(l lowering, x *ir.Value, axisOperand int) []*ir.Value {
	axis, end := l.axis(axisOperand, x), 0
	return l.eachResult(func(_ int, typ *ir.Type) *ir.Value {
		start := end
		end += typ.Shape()[axis]
		return l.SliceAxis(x, axis, start, end)
	})
}

// channelsLast brings an image in some format to NHWC, and inFormat takes it back.
func (l lowering) channelsLast(x *ir.Value, format tf.Format) *ir.Value {
	return l.Transpose(x, tf.Format{}.Join(format.Split(dense.Iota(x.Rank())))...)
}

func (l lowering) inFormat(x *ir.Value, format tf.Format) *ir.Value {
	return l.Transpose(x, format.Join(tf.Format{}.Split(dense.Iota(x.Rank())))...)
}
