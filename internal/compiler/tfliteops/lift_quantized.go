package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// In tf a quantized tensor is its stored integers. A builtin on such tensors is lifted by its float
// recipe, on operands in one of four forms: as they are stored, if it only moves them; less their zero
// point, if it also pads or sums; as factors of an integer product (lift_products.go); or else dequantized.

// quantizedOp is a builtin whose operands are already lifted, with the quantization that the file states.
type quantizedOp struct {
	builder
	*ir.Op
	in, out []*ir.Quant // Nil where a tensor is not quantized.
}

func quantsOf(values []*ir.Value) []*ir.Quant {
	quants := make([]*ir.Quant, len(values))
	for i, value := range values {
		quants[i] = value.Type().Quant()
	}
	return quants
}

func isQuantized(quants []*ir.Quant) bool {
	return slices.ContainsFunc(quants, func(q *ir.Quant) bool { return q != nil })
}

var (
	// The stock kernels of these take no notice of scales.
	blindToScales = []*ir.Def{
		tfl.Const, tfl.Densify, tfl.Dequantize, tfl.Cast, tfl.Shape, tfl.Rank, tfl.ReadVariable, tfl.AssignVariable,
		tfl.Reshape, tfl.ExpandDims, tfl.Squeeze, tfl.Transpose, tfl.BroadcastTo,
		tfl.Tile, tfl.ReverseV2, tfl.ReverseSequence,
		tfl.SpaceToDepth, tfl.DepthToSpace, tfl.BatchToSpaceND, tfl.Unpack,
		tfl.Split, tfl.SplitV, tfl.Slice, tfl.StridedSlice,
		tfl.MirrorPad, tfl.Gather, tfl.GatherNd, tfl.Fill, tfl.ResizeNearestNeighbor, tfl.ArgMax, tfl.ArgMin,
	}
	// These pick among values, and those make zeros too. Neither computes, as long as one scale serves all.
	picking = []*ir.Def{
		tfl.Concatenation, tfl.Pack, tfl.PadV2, tfl.DynamicUpdateSlice,
		tfl.Select, tfl.SelectV2, tfl.Maximum, tfl.Minimum,
		tfl.ReduceMax, tfl.ReduceMin, tfl.TopKV2, tfl.EmbeddingLookup,
	}
	padding = []*ir.Def{tfl.Pad, tfl.SpaceToBatchND, tfl.MaxPool2D}
)

func (q quantizedOp) lift() []*ir.Value {
	switch {
	case q.Is(blindToScales...), q.Is(tfl.Quantize) && q.in[0] == nil, q.Is(picking...) && q.keepsSteps():
		return q.liftWith(func(_ *ir.Quant, x *ir.Value) *ir.Value { return x }, nil)
	case q.Is(padding...) && q.keepsSteps():
		return []*ir.Value{q.uncentred(q.out[0], q.liftWith(q.centred, ir.I32)[0])}
	case q.Is(tfl.AveragePool2D) && q.sharesScale() && q.in[0] != nil && onlyClamps(q.Op):
		return []*ir.Value{q.averagePool()}
	case q.Is(tfl.Mean, tfl.Sum) && q.in[0] != nil && q.in[0].Axis < 0 && q.out[0] != nil:
		// Whole numbers have the same sum in any order, and so on every device.
		steps := q.liftWith(func(quant *ir.Quant, x *ir.Value) *ir.Value { return q.Cast(q.centred(quant, x), ir.F32) }, ir.F32)
		return []*ir.Value{q.rounded(q.out[0], q.Mul(steps[0], q.in[0].Scales[0]/q.out[0].Scales[0]), "NONE")}
	case q.Is(tfl.Quantize):
		return []*ir.Value{q.quantized(q.out[0], q.dequantized(q.in[0], q.In(0)))}
	}
	if p, ok := q.asProduct(); ok {
		return []*ir.Value{p.lift()}
	}
	q.keepStates()
	results := q.liftWith(q.dequantized, ir.F32)
	for i, quant := range q.out {
		if quant != nil {
			results[i] = q.quantized(quant, results[i])
		}
	}
	return results
}

func (q quantizedOp) keepsSteps() bool { return q.sharesScale() && activationOf(q.Op) == "NONE" }

func onlyClamps(op *ir.Op) bool {
	_, ok := clamps[activationOf(op)]
	return ok
}

// averagePool rounds the mean of the stored integers as the stock kernels do, with halves away from zero.
func (q quantizedOp) averagePool() *ir.Value {
	mean := q.builder.Op(tf.AvgPool, windowAttrs(q.Op, 2), q.Cast(q.In(0), ir.F32))
	return q.rounded(q.out[0], q.Sub(q.RoundAway(mean), float64(q.out[0].ZeroPoints[0])), activationOf(q.Op))
}

// keepStates leaves the quantized states of a recurrent builtin to its cell. They start at the real number 0.
func (q quantizedOp) keepStates() {
	builtin := tfl.BuiltinOf(q.Op)
	if builtin == nil || len(builtin.State) == 0 {
		return
	}
	if quants := dense.Pick(q.in, builtin.State); isQuantized(quants) {
		q.SetAttr(stateQuants, quants)
	}
	for _, state := range builtin.State {
		if q.In(state).Constant() != nil {
			q.in[state] = nil
		}
	}
}

// sharesScale reports whether the first result and all that is quantized have one scale.
func (q quantizedOp) sharesScale() bool {
	first := q.out[0]
	differs := func(other *ir.Quant) bool {
		if other == nil {
			return false
		}
		return other.Axis >= 0 || other.Scales[0] != first.Scales[0] || other.ZeroPoints[0] != first.ZeroPoints[0]
	}
	return first != nil && !slices.ContainsFunc(slices.Concat(q.in, q.out), differs)
}

// liftWith lifts the op on another form of its quantized operands. Quantized results then have these
// elements, or with nil their stored ones.
func (q quantizedOp) liftWith(form func(*ir.Quant, *ir.Value) *ir.Value, elem *ir.Type) []*ir.Value {
	for i, quant := range q.in {
		if quant != nil {
			q.SetIn(i, form(quant, q.In(i)))
		}
	}
	for i, quant := range q.out {
		if result := q.Out(i); quant != nil && elem != nil {
			result.SetType(result.Type().WithElem(elem))
		} else if quant != nil && !q.Is(tfl.Quantize) {
			result.SetType(storedAs(result.Type()))
		}
	}
	return q.activated(q.Op)
}

// perChannel returns numbers that broadcast against x along the axis of a quantization.
func perChannel[T dense.Number](b builder, q *ir.Quant, dtype tensor.DType, values []T, x *ir.Value) *ir.Value {
	if q.Axis < 0 {
		return b.Tensor(dense.FromNumbers(dtype, values[:1]))
	}
	return b.Along(b.Tensor(dense.FromNumbers(dtype, values, len(values))), ir.Axis(q.Axis, tfbuild.Rank(x)), x.Rank())
}

func symmetric(q *ir.Quant) bool {
	return !slices.ContainsFunc(q.ZeroPoints, func(zero int64) bool { return zero != 0 })
}

// centred returns stored integers less their zero point, as int32.
func (b builder) centred(q *ir.Quant, x *ir.Value) *ir.Value {
	if symmetric(q) {
		return b.Cast(x, ir.I32)
	}
	return b.Sub(b.Cast(x, ir.I32), perChannel(b, q, tensor.Int32, q.ZeroPoints, x))
}

func (b builder) uncentred(q *ir.Quant, x *ir.Value) *ir.Value {
	if !symmetric(q) {
		x = b.Add(x, int(q.ZeroPoints[0]))
	}
	return b.Cast(x, ir.ElemOf(q.Storage.DType()))
}

func (b builder) dequantized(q *ir.Quant, x *ir.Value) *ir.Value {
	if c := x.Constant(); c != nil && !c.Small() && q.Storage.Width() <= 8 {
		return b.Const(decodedWeights(q, c))
	}
	if !symmetric(q) {
		x = b.centred(q, x)
	}
	return b.Mul(b.Cast(x, ir.F32), perChannel(b, q, tensor.Float32, q.Scales, x))
}

// decodedWeights is dequantized for a constant, whose stored form a device can then keep.
func decodedWeights(q *ir.Quant, stored *ir.Constant) *ir.Constant {
	e, channels := ir.Encoding{Stored: stored, Block: slices.Clone(stored.Type().Shape())}, 1
	if q.Axis >= 0 {
		channels, e.Block[q.Axis] = e.Block[q.Axis], 1
	}
	e.Scales = ir.ConstantOf(dense.FromNumbers(tensor.Float32, q.Scales[:channels], channels))
	if !symmetric(q) {
		e.Zeros = ir.ConstantOf(dense.FromNumbers(tensor.Float32, q.ZeroPoints[:channels], channels))
	}
	return ir.Decoded(e)
}

func (b builder) quantized(q *ir.Quant, x *ir.Value) *ir.Value {
	return b.rounded(q, b.Mul(x, 1/q.Scales[0]), "NONE")
}

// rounded stores real numbers that are counted in steps of a scale, after an activation that only clamps.
func (b builder) rounded(q *ir.Quant, steps *ir.Value, activation string) *ir.Value {
	only(q.Axis < 0)
	low, high := float64(q.Min-q.ZeroPoints[0]), float64(q.Max-q.ZeroPoints[0])
	if limits, ok := clamps[activation]; ok {
		low, high = max(low, limits[0]/q.Scales[0]), min(high, limits[1]/q.Scales[0])
	}
	return b.uncentred(q, b.Cast(b.Op(tf.Rint, b.Clamp(steps, low, high)), ir.I32))
}
