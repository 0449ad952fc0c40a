package tflite

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// TensorFlow's converter leaves some of JAX's ops as builtins that mean what they do in StableHLO. Those
// that TFLite's interpreter runs are read as StableHLO itself.

// stablehloBuiltin is such a builtin that is being read, with its options.
type stablehloBuiltin struct {
	*subgraphReader
	hlo.Builder
	in      []*ir.Value
	options table
}

var stablehloBuiltins = map[int]struct {
	operands int
	slots    int // Of its options.
	read     func(stablehloBuiltin) *ir.Value
}{
	builtinStablehloAdd:          {operands: 2, read: elementwise(hlo.Add)},
	builtinStablehloMultiply:     {operands: 2, read: elementwise(hlo.Mul)},
	builtinStablehloMaximum:      {operands: 2, read: elementwise(hlo.Max)},
	builtinStablehloMinimum:      {operands: 2, read: elementwise(hlo.Min)},
	builtinStablehloAnd:          {operands: 2, read: elementwise(hlo.And)},
	builtinStablehloShiftLeft:    {operands: 2, read: elementwise(hlo.ShiftLeft)},
	builtinStablehloScatter:      {operands: 3, slots: scatterSlots, read: stablehloBuiltin.scatter},
	builtinStablehloPad:          {operands: 2, slots: padSlots, read: stablehloBuiltin.pad},
	builtinStablehloReduceWindow: {operands: 2, slots: reduceWindowSlots, read: stablehloBuiltin.reduceWindow},
	builtinStablehloGather:       {operands: 2, slots: gatherSlots, read: stablehloBuiltin.gather},
}

// composite adds a call of the subgraph that a composite names.
func (g *subgraphReader) composite(state ir.State, options table) []*ir.Value {
	options.requireKnown(compositeSlots, "its options")
	// A writer that leaves the index out gives 0, and the first subgraph is the model itself.
	index := int(scalar[int32](options, compositeDecompositionSubgraphIndex, 0))
	diag.Require(index > 0, "lathe does not know the composite %q, and the file has no decomposition of it",
		options.text(compositeName))
	state.Def, state.Attrs = ir.Call, ir.Attrs{
		"callee": g.subgraphAt(options, compositeDecompositionSubgraphIndex),
		tfl.Composite: ir.Attrs{
			"name":       options.text(compositeName),
			"attributes": string(options.raw(compositeAttributes, 1)),
			"format":     int(scalar[int8](options, compositeAttributesFormat, 0)),
			"version":    int(scalar[int32](options, compositeVersion, 0)),
		},
	}
	return g.b.Create(state).Results()
}

// stablehlo adds an op that is none of the tfl dialect's, and returns its results.
func (g *subgraphReader) stablehlo(code int, state ir.State, t table) []*ir.Value {
	options := t.child(operatorBuiltinOptions2)
	if code == builtinStablehloComposite {
		return g.composite(state, options)
	}
	op, ok := stablehloBuiltins[code]
	diag.Require(ok, "lathe does not know this op")
	diag.Require(len(state.Results) == 1, "it has %d results, where lathe reads one", len(state.Results))
	options.requireKnown(op.slots, "its options")
	diag.Require(len(state.Operands) == op.operands,
		"it has %d operands, where %d are expected", len(state.Operands), op.operands)
	for _, operand := range state.Operands {
		diag.Require(operand.Type().Kind() == ir.TensorKind, "an operand is left out")
		diag.Require(operand.Type().Quant() == nil, "its operands are quantized")
		// StableHLO's operands all have a rank, so this is a scalar in a file that does not record ranks.
		if !operand.Type().Ranked() {
			operand.SetType(operand.Type().WithShape())
		}
	}
	return []*ir.Value{op.read(stablehloBuiltin{g, hlo.Builder{Builder: g.b}, state.Operands, options})}
}

func elementwise(def *ir.Def) func(stablehloBuiltin) *ir.Value {
	return func(b stablehloBuiltin) *ir.Value { return b.Make(def, nil, b.in...) }
}

func (b stablehloBuiltin) ints(slot int) []int {
	values := ints[int64](b.options, slot)
	diag.Require(!slices.ContainsFunc(values, func(v int) bool {
		return v != int(int32(v))
	}), "its options %v do not fit 32 bits", values)
	return values
}

// perAxis returns a list that is empty, or has so many numbers for each axis of the first operand.
func (b stablehloBuiltin) perAxis(slot, each int) []int {
	values := b.ints(slot)
	fits := values == nil || len(values) == each*b.in[0].Rank()
	diag.Require(fits, "its options %v do not fit %s", values, b.in[0].Type().Describe())
	return values
}

func (b stablehloBuiltin) int(slot int) int { return int(scalar[int64](b.options, slot, 0)) }

func (b stablehloBuiltin) pad() *ir.Value {
	low, high := b.perAxis(padEdgePaddingLow, 1), b.perAxis(padEdgePaddingHigh, 1)
	return b.Pad(b.in[0], b.in[1], low, high, b.perAxis(padInteriorPadding, 1))
}

func (b stablehloBuiltin) gather() *ir.Value {
	dims := hlo.Indexing{
		Window:      b.ints(gatherOffsetDims),
		Collapsed:   b.ints(gatherCollapsedSliceDims),
		IndexMap:    b.ints(gatherStartIndexMap),
		IndexVector: b.int(gatherIndexVectorDim),
	}
	return b.Gather(b.in[0], b.in[1], dims, b.ints(gatherSliceSizes))
}

func (b stablehloBuiltin) scatter() *ir.Value {
	dims := hlo.Indexing{
		Window:      b.ints(scatterUpdateWindowDims),
		Collapsed:   b.ints(scatterInsertedWindowDims),
		IndexMap:    b.ints(scatterDimsToOperandDims),
		IndexVector: b.int(scatterIndexVectorDim),
	}
	return b.combinedBy(scatterUpdateComputationSubgraphIndex, b.Scatter(b.in[0], b.in[1], b.in[2], dims, nil))
}

func (b stablehloBuiltin) reduceWindow() *ir.Value {
	w := hlo.Window{
		Sizes:         b.perAxis(reduceWindowDimensions, 1),
		Strides:       b.perAxis(reduceWindowStrides, 1),
		BaseDilations: b.perAxis(reduceWindowBaseDilations, 1),
		Dilations:     b.perAxis(reduceWindowDilations, 1),
	}
	for pair := range slices.Chunk(b.perAxis(reduceWindowPadding, 2), 2) {
		w.Low, w.High = append(w.Low, pair[0]), append(w.High, pair[1])
	}
	initial := b.Reshape(b.in[1])
	result := b.ReduceWindow(hlo.Max, b.in[0], w)
	result.Producer().SetIn(1, initial)
	return b.combinedBy(reduceWindowBodySubgraphIndex, result)
}

// combinedBy has the region of a result's op call the subgraph that a slot of the options names.
func (b stablehloBuiltin) combinedBy(slot int, result *ir.Value) *ir.Value {
	region := result.Producer().Regions()[0]
	end, placeholders := region.Last(), region.Contents()
	end.SetOperands(b.call(ir.Before(end), b.subgraphAt(b.options, slot), region.Args(), ir.Types(region.Args()[:1])))
	for _, op := range slices.Backward(placeholders) {
		op.Erase()
	}
	return result
}
