package quantize

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// What each op's integer kernel demands of the scales of its tensors.
var (
	// views give their operand's elements, all of them and no others.
	views = []*ir.Def{
		tfl.Reshape, tfl.ExpandDims, tfl.Squeeze, tfl.Transpose, tfl.ReverseV2, tfl.SpaceToDepth, tfl.DepthToSpace,
	}
	// selecting ops give some of their operands' elements, under one scale. So only the range of the result matters.
	selecting = slices.Concat(views, []*ir.Def{
		tfl.Slice, tfl.StridedSlice, tfl.Gather, tfl.GatherNd, tfl.Select, tfl.SelectV2,
		tfl.Split, tfl.SplitV, tfl.Unpack, tfl.Pack, tfl.Concatenation,
		tfl.Pad, tfl.PadV2, tfl.MirrorPad, tfl.Tile, tfl.BroadcastTo, tfl.Fill, tfl.SpaceToBatchND, tfl.BatchToSpaceND,
		tfl.Maximum, tfl.Minimum, tfl.ReduceMax, tfl.ReduceMin, tfl.TopKV2, tfl.MaxPool2D, tfl.ResizeNearestNeighbor,
	})
	// averaging ops have one scale too.
	averaging = []*ir.Def{tfl.AveragePool2D, tfl.ResizeBilinear}
	// The scale of a result of these may be any that is not far below those of the operands, or below their product.
	linear = []*ir.Def{
		tfl.Add, tfl.Sub, tfl.Mean, tfl.Sum, tfl.Abs,
		tfl.Relu, tfl.Relu6, tfl.Relu0To1, tfl.ReluN1To1, tfl.LeakyRelu, tfl.Prelu, tfl.HardSwish,
	}
	multiplying = []*ir.Def{tfl.Mul, tfl.BatchMatMul, tfl.SquaredDifference}
	// tabulated ops take any scales.
	tabulated = []*ir.Def{tfl.Gelu, tfl.Elu, tfl.Exp, tfl.Log, tfl.Rsqrt}
	// scaleAgnostic ops give no float, and take their operand in whichever precision it has.
	scaleAgnostic = []*ir.Def{tfl.Shape, tfl.Rank, tfl.ArgMax, tfl.ArgMin}
)

// grid holds an activation's quantization parameters: real = scale·(integer - zero).
type grid struct {
	scale float64
	zero  int64
}

// fixedGrids gives the only grid that some kernels' results can have, in int8 and in int16.
var fixedGrids = map[*ir.Def][2]grid{
	tfl.Logistic:        {{1.0 / 256, -128}, {1.0 / 32768, 0}},
	tfl.Softmax:         {{1.0 / 256, -128}, {1.0 / 32768, 0}},
	tfl.Tanh:            {{1.0 / 128, 0}, {1.0 / 32768, 0}},
	tfl.L2Normalization: {{1.0 / 128, 0}},
	tfl.LogSoftmax:      {{16.0 / 256, 127}},
}

// fixedGrid returns the grid that a kernel, or training, prescribes for an op's result.
func fixedGrid(op *ir.Op, storage *ir.Type) (g grid, fixed bool) {
	if op.Is(tfl.FakeQuant) {
		scale, zero := tfliteops.Nudged(float32(op.Float("min")), float32(op.Float("max")), 0)
		fitsInt8 := op.Int("num_bits") == 8 && !op.Bool("narrow_range") && scale > 0
		return grid{scale: float64(scale), zero: zero + math.MinInt8}, storage == ir.I8 && fitsInt8
	}
	grids, fixed := fixedGrids[op.Def]
	return grids[storage.Width()/16], fixed
}

func sharesScale(op *ir.Op) bool { return op.Is(selecting...) || op.Is(averaging...) }

func isFloat(v *ir.Value) bool { return v.Type().Kind() == ir.TensorKind && v.Elem() == ir.F32 }

func floatsAmong(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !isFloat(v) })
}

// hasIntegerKernel reports whether an op that gives floats could give these integers instead.
func hasIntegerKernel(op *ir.Op, storage *ir.Type) bool {
	builtin, activation := tfl.BuiltinOf(op), op.Attr(tfl.Activation)
	givesFloats := len(op.Results()) > 0 && isFloat(op.Out(0))
	if builtin == nil || !givesFloats || activation == "TANH" || activation == "SIGN_BIT" {
		return false
	}
	_, fixed := fixedGrid(op, storage)
	if op.Is(tfl.FakeQuant) {
		return fixed
	}
	known := fixed || sharesScale(op) || op.Is(slices.Concat(linear, multiplying, tabulated)...) || isLayer(op)
	return known && builtin.TakesQuantized(storage)
}

// interval holds the numbers from low to high.
type interval struct{ low, high float64 }

var (
	everything = interval{math.Inf(-1), math.Inf(1)}
	nothing    = interval{math.Inf(1), math.Inf(-1)}
)

func (i interval) hull(other interval) interval {
	return interval{min(i.low, other.low), max(i.high, other.high)}
}

// clamp leaves a number as it is if the interval is empty.
func (i interval) clamp(x float64) float64 {
	if i.low > i.high {
		return x
	}
	return min(max(x, i.low), i.high)
}

// nonSaturatingRange returns the operands beyond which a function of one element is flat, to within this many bits.
func nonSaturatingRange(op *ir.Op, bits int) interval {
	tail, unbounded := float64(bits+2)*math.Ln2, math.Inf(1)
	switch op.Def {
	case tfl.Tanh:
		return interval{-tail / 2, tail / 2}
	case tfl.Logistic:
		return interval{-tail, tail}
	case tfl.Elu:
		return interval{-tail, unbounded}
	case tfl.Gelu:
		return interval{-math.Sqrt(1.5 * tail), unbounded}
	case tfl.HardSwish:
		return interval{-3, unbounded}
	case tfl.Relu:
		return interval{0, unbounded}
	case tfl.Relu6:
		return interval{0, 6}
	case tfl.Relu0To1:
		return interval{0, 1}
	case tfl.ReluN1To1:
		return interval{-1, 1}
	case tfl.Shape, tfl.Rank:
		return nothing
	}
	return everything
}

// weights is a constant operand that an op multiplies by, or looks up in.
type weights struct {
	operand int
	axis    int // Along which lie the channels that get a scale each.
}

var weightsByOp = map[*ir.Def]weights{
	tfl.Conv2D: {1, 0}, tfl.DepthwiseConv2D: {1, 3}, tfl.FullyConnected: {1, 0}, tfl.TransposeConv: {1, 0},
	tfl.Conv3D: {1, 4}, tfl.Conv3DTranspose: {1, 3}, tfl.Gather: {0, 0}, tfl.EmbeddingLookup: {1, 0},
}

func weightsOf(op *ir.Op) (found []weights) {
	for i, v := range op.Operands() {
		if v.Constant() == nil || !isFloat(v) || v.Rank() < 2 || v.Type().Count() == 0 {
			continue
		}
		switch w, ok := weightsByOp[op.Def]; {
		case ok && w.operand == i:
			found = append(found, w)
		case op.Is(tfl.BatchMatMul) && op.Bool([]string{"adj_x", "adj_y"}[i]) == (i == 0):
			found = append(found, weights{i, v.Rank() - 1})
		case op.Is(tfl.BatchMatMul):
			found = append(found, weights{i, v.Rank() - 2})
		case isRecurrentWeights(op, i):
			found = append(found, weights{i, 0})
		}
	}
	return found
}

// isRecurrentWeights reports whether an operand belongs to a recurrent cell, and is not its state.
func isRecurrentWeights(op *ir.Op, operand int) bool {
	builtin := tfl.BuiltinOf(op)
	return builtin != nil && len(builtin.State) > 0 && !slices.Contains(builtin.State, operand)
}

// isLayer reports whether an op multiplies its data by constant weights, and adds a constant bias, its last operand.
func isLayer(op *ir.Op) bool {
	return op.Is(tfl.Conv2D, tfl.DepthwiseConv2D, tfl.FullyConnected, tfl.TransposeConv) && len(weightsOf(op)) == 1 &&
		(tfl.Absent(op.In(-1)) || op.In(-1).Constant() != nil) && dataOf(op).Constant() == nil
}

func dataOf(layer *ir.Op) *ir.Value { return layer.In(dataOperand(layer)) }

func dataOperand(layer *ir.Op) int {
	if layer.Is(tfl.TransposeConv) {
		return 2
	}
	return 0
}
