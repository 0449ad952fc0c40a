package capacity

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A rule rewrites an op that meets padding, or whose result's shape varies. It throws if it cannot.
type rule func(s site) []*value

func one(build func(s site) *value) rule {
	return func(s site) []*value { return []*value{build(s)} }
}

var rules = map[*ir.Def]rule{
	tf.BiasAdd: one(eachElement), tf.BiasAddV1: one(eachElement), tf.ZerosLike: one(eachElement),
	tf.OnesLike: one(eachElement), tf.MatrixBandPart: one(eachElement), tf.FakeQuantWithMinMaxArgs: one(eachElement),
	tf.FakeQuantWithMinMaxVars: one(eachElement), tf.FakeQuantWithMinMaxVarsPerChannel: one(eachElement),
	tf.Select: one(selectRows), tf.EnsureShape: one(ensureShape),
	tf.Assert: assert, tf.CheckNumerics: one(checkNumerics), tf.CheckNumericsV2: one(checkNumerics),

	tf.Sum: reduction(hlo.Add), tf.Prod: reduction(hlo.Mul), tf.Max: reduction(hlo.Max), tf.Min: reduction(hlo.Min),
	tf.Any: reduction(hlo.Or), tf.All: reduction(hlo.And), tf.EuclideanNorm: reduction(hlo.Add), tf.Mean: one(mean),
	tf.ArgMax: argument(hlo.Max), tf.ArgMin: argument(hlo.Min), tf.Cumsum: scan(hlo.Add), tf.Cumprod: scan(hlo.Mul),
	tf.Softmax: one(softmax), tf.LogSoftmax: one(softmax), tf.TopKV2: topK,

	tf.MatMul: one(matMul), tf.BatchMatMul: one(matMul), tf.BatchMatMulV2: one(matMul), tf.BatchMatMulV3: one(matMul),
	tf.Einsum: one(einsum),

	tf.Conv2D: windowed(hlo.Add), tf.Conv3D: windowed(hlo.Add), tf.DepthwiseConv2dNative: windowed(hlo.Add),
	tf.MaxPool: windowed(hlo.Max), tf.MaxPool3D: windowed(hlo.Max), tf.AvgPool: windowed(nil),
	tf.AvgPool3D:           windowed(nil),
	tf.Conv2DBackpropInput: one(transposedConvolution),

	tf.LRN: batched(3), tf.ResizeBilinear: batched(3), tf.ResizeNearestNeighbor: batched(3),
	tf.ResizeBicubic: batched(3),
	tf.SpaceToDepth:  batched(3), tf.DepthToSpace: batched(3), tf.ExtractImagePatches: batched(3),
	tf.FFT: batched(1), tf.IFFT: batched(1), tf.RFFT: batched(1), tf.IRFFT: batched(1),

	tf.Reshape: one(reshape), tf.Transpose: one(transpose), tf.ExpandDims: one(expandDims), tf.Squeeze: one(squeeze),
	tf.Pack: one(pack), tf.Unpack: unpack, tf.ConcatV2: one(concat), tf.Split: split(1, 0), tf.SplitV: split(0, 2),
	tf.Pad: one(pad), tf.PadV2: one(pad), tf.Tile: one(tile), tf.BroadcastTo: one(broadcastTo), tf.Fill: one(fill),
	tf.Range: one(count), tf.OneHot: one(oneHot),

	tf.StridedSlice: one(stridedSlice), tf.Slice: one(slice), tf.ReverseV2: one(reverse),
	tf.Gather: one(gather), tf.GatherV2: one(gather), tf.GatherNd: one(gatherNd),
	tf.UnsortedSegmentSum: one(segments), tf.UnsortedSegmentMax: one(segments), tf.UnsortedSegmentMin: one(segments),
}

// site is a rule's view of one op.
type site struct {
	*padder
	op *ir.Op
	in []*value
}

func (s site) require(ok bool) {
	if !ok {
		refuse(s.op)
	}
}

// sizesOf returns the elements of an operand that decides a shape.
func (s site) sizesOf(operand int) []*size {
	diag.Require(s.in[operand].elements != nil, "the shape that %s gives depends on data", s.op.Def.ShortName())
	return slices.Clone(s.in[operand].elements)
}

// ints returns the elements of an operand that must not vary, such as a list of axes.
func (s site) ints(operand int) []int { return dense.Map(s.sizesOf(operand), s.pin) }

func (s site) axis(operand, rank int) int {
	axes := s.ints(operand)
	s.require(len(axes) == 1)
	return ir.Axis(axes[0], rank)
}

// indices returns a constant with the type of an operand.
func (s site) indices(operand int, values ...int) *ir.Value {
	like := s.in[operand]
	return tf.ConstantOf(s.Builder.Builder, dense.FromNumbers(like.elem.DType(), values, examples(like.dims)...))
}

// emitAll adds the op on padded tensors. An operand that is nil or left out is passed as it is, and has no padding.
func (s site) emitAll(operands ...*ir.Value) []*ir.Value {
	state := ir.State{Def: s.op.Def, Attrs: s.op.Attrs}
	for i, v := range s.in {
		switch {
		case i < len(operands) && operands[i] != nil:
			state.Operands = append(state.Operands, operands[i])
		case v.varies() && slices.Contains(s.op.StaticOperands(), s.op.In(i)):
			refuse(s.op)
		default:
			s.require(!v.isPadded())
			state.Operands = append(state.Operands, s.tensor(v))
		}
	}
	for _, result := range s.op.Results() {
		state.Results = append(state.Results, ir.Unranked(result.Elem()))
	}
	results := s.Create(state).Results()
	for _, result := range results {
		s.require(result.Type().Static())
	}
	return results
}

func (s site) emit(operands ...*ir.Value) *ir.Value { return s.emitAll(operands...)[0] }

// alongside returns a result whose live dimensions are those of dims, at the same places.
func (s site) alongside(result *ir.Value, dims []*size) *value {
	own := dense.Map(result.Shape(), s.constant)
	for axis, dim := range dims {
		if isLive(dim) {
			own[axis] = dim
		}
	}
	return s.wrap(result, own)
}

// align makes the axes that share a label agree in their live sizes and their capacities. Along an axis with a
// negative label, a constant size of 1 is broadcast.
func (p *padder) align(in []*value, labels [][]int) (aligned []*value, dims map[int]*size) {
	dims = map[int]*size{}
	capacities := map[int]int{}
	eachAxis := func(visit func(operand, axis, label int)) {
		for operand, v := range in {
			for axis, label := range labels[operand] {
				if label >= 0 || !v.dims[axis].is(1) {
					visit(operand, axis, label)
				} else if dims[label] == nil {
					dims[label] = v.dims[axis]
				}
			}
		}
	}
	eachAxis(func(operand, axis, label int) {
		dim, capacity := in[operand].dims[axis], p.tensor(in[operand]).Dim(axis)
		if other, seen := capacities[label]; seen {
			dim, capacity = p.unify(dims[label], dim), min(capacity, other)
		}
		dims[label], capacities[label] = dim, capacity
	})
	for _, v := range in {
		aligned = append(aligned, &value{elem: v.elem, dims: slices.Clone(v.dims), padded: p.tensor(v)})
	}
	eachAxis(func(operand, axis, label int) {
		v := aligned[operand]
		v.dims[axis], v.padded = dims[label], p.resize(v.padded, axis, capacities[label])
	})
	return aligned, dims
}

// trailing returns labels for axes that broadcast from the last one.
func trailing(rank int) []int {
	return dense.Map(dense.Iota(rank), func(axis int) int { return axis - rank })
}

func pick(dims map[int]*size, labels []int) []*size {
	return dense.Map(labels, func(label int) *size { return dims[label] })
}

func (p *padder) tensors(values []*value) []*ir.Value { return dense.Map(values, p.tensor) }

// checksOperand holds the ops that fail on some integers in their second operand.
var checksOperand = []*ir.Def{tf.Div, tf.FloorDiv, tf.TruncateDiv, tf.Mod, tf.FloorMod, tf.TruncateMod, tf.Pow}

func elementwise(s site) *value {
	s.require(s.op.Attr("incompatible_shape_error") != false)
	labels := dense.Map(s.in, func(v *value) []int { return trailing(v.rank()) })
	if s.op.Is(tf.AddN) {
		labels = dense.Map(s.in, func(v *value) []int { return dense.Iota(v.rank()) })
	}
	in, dims := s.align(s.in, labels)
	operands := s.tensors(in)
	if s.op.Is(checksOperand...) && in[1].elem.IsInteger() {
		operands[1] = s.filled(in[1], 1)
	}
	longest := slices.MaxFunc(labels, func(a, b []int) int { return len(a) - len(b) })
	return s.wrap(s.emit(operands...), pick(dims, longest))
}

// eachElement is for ops whose results lie like their first operand, and that read no other element of it.
func eachElement(s site) *value {
	x := s.in[0]
	if len(s.in) > 1 && s.in[1].rank() > 0 {
		s.require(!x.isLive(tf.FormatOf(s.op).ChannelAxis(x.rank())))
	}
	return s.wrap(s.emit(s.tensor(x)), x.dims)
}

// batched is for ops that work on the last axes of their first operand, and treat those before as a batch.
func batched(worked int) rule {
	return one(func(s site) *value {
		x := s.in[0]
		s.require(x.rank() >= worked && !slices.ContainsFunc(x.dims[x.rank()-worked:], isLive))
		return s.alongside(s.emit(s.tensor(x)), x.dims)
	})
}

// selectRows is for Select, whose condition matches the leading axes.
func selectRows(s site) *value {
	in, dims := s.align(s.in, dense.Map(s.in, func(v *value) []int { return dense.Iota(v.rank()) }))
	return s.wrap(s.emit(s.tensors(in)...), pick(dims, dense.Iota(in[1].rank())))
}

// ensureShape leaves the check to that of every result against its stated type.
func ensureShape(s site) *value {
	s.requireType(s.in[0], ir.AttrOf[ir.Shape](s.op, "shape").Of(s.in[0].elem))
	return s.in[0]
}

// assert leaves its message to the function for the exact shapes, which runs if this one fails.
func assert(s site) []*value {
	s.require(!s.in[0].isPadded())
	s.Guard(s.Reshape(s.tensor(s.in[0])), "an assertion failed")
	return nil
}

func checkNumerics(s site) *value {
	return s.wrap(s.emit(s.filled(s.in[0], 0)), s.in[0].dims)
}
