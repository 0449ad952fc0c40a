package tflite

import (
	"math"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// subgraphWriter writes one block.
type subgraphWriter struct {
	*writer
	index     int
	tensors   []offset
	operators []offset
	indices   map[*ir.Value]int
	constants map[string]int
	given     map[*ir.Value]string // The names that a signature gives.
	taken     map[string]int
}

func (w *writer) newSubgraph() *subgraphWriter {
	w.subgraphs, w.offsets = append(w.subgraphs, 0), append(w.offsets, nil)
	return &subgraphWriter{
		writer: w, index: len(w.subgraphs) - 1,
		indices: map[*ir.Value]int{}, constants: map[string]int{}, given: map[*ir.Value]string{}, taken: map[string]int{},
	}
}

func (g *subgraphWriter) name(values []*ir.Value, names []string) {
	for i, value := range values {
		g.given[value] = names[i]
	}
}

func (g *subgraphWriter) write(name string, block *ir.Block, takes, gives []*ir.Value) {
	var inputs, outputs []int
	g.try(block.Parent().Loc, func() { inputs = g.tensorsOf(takes) })
	for op := range block.Ops() {
		if !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator) && !op.Is(tfl.NoValue) {
			g.try(op.Loc, func() { g.operators = append(g.operators, g.operator(op)) })
		}
	}
	g.try(block.Parent().Loc, func() { outputs = g.tensorsOf(gives) })
	g.offsets[g.index] = slices.Repeat([]int32{-1}, len(g.tensors))
	for v, index := range g.indices {
		if offset, planned := g.arena[v]; planned && !slices.ContainsFunc(v.Uses(), isState) {
			diag.Require(offset <= math.MaxInt32, "an arena of more than 2 GiB cannot be planned")
			g.offsets[g.index][index] = int32(offset)
		}
	}
	g.ops += len(g.operators)
	g.ports[g.index] = [2][]int{inputs, outputs}
	g.subgraphs[g.index] = g.table(slots{
		subgraphTensors: g.CreateVectorOfTables(g.tensors), subgraphOperators: g.CreateVectorOfTables(g.operators),
		subgraphInputs: g.int32s(inputs), subgraphOutputs: g.int32s(outputs), subgraphName: g.CreateSharedString(name),
	})
}

// try notes a fault and goes on, so that all are reported at once.
func (g *subgraphWriter) try(where diag.Location, step func()) {
	if err := diag.Try(where, step); err != nil {
		g.faults = append(g.faults, err)
	}
}

func (g *subgraphWriter) operator(op *ir.Op) offset {
	if op.Is(tfl.Custom) {
		return g.table(slots{
			operatorCode:   unlessZero(g.codeFor(code{customCode, op.Str("custom_code"), 1})),
			operatorInputs: g.int32s(g.tensorsOf(op.Operands())), operatorOutputs: g.int32s(g.tensorsOf(op.Results())),
			operatorCustom: g.CreateByteVector([]byte(op.Str("custom_option"))),
		})
	}
	builtin := tfl.BuiltinOf(op)
	diag.Require(builtin != nil, "%s is not one of TFLite's builtin ops", op.Name())
	version := diag.Must(builtin.Version(op))
	// A subgraph has constants of its own, and is handed whatever else its region reads.
	captures := slices.DeleteFunc(op.Captures(), func(v *ir.Value) bool { return v.Constant() != nil || tfl.Absent(v) })
	var regions []int
	for i, region := range op.Regions() {
		gives := region.Returned()
		if op.Is(tfl.While) && i == 1 {
			gives = slices.Concat(gives, captures)
		}
		inner := g.newSubgraph()
		inner.write(op.Def.ShortName()+"_"+strconv.Itoa(inner.index), region, slices.Concat(region.Args(), captures), gives)
		regions = append(regions, inner.index)
	}
	var inputs []int
	for i, operand := range slices.Concat(op.Operands(), captures) {
		if slices.Contains(builtin.State, i) && operand.Constant() != nil {
			inputs = append(inputs, g.addTensor(operand.Type(), op.Loc.Node+"/state", slots{tensorIsVariable: true}))
		} else {
			inputs = append(inputs, g.tensorOf(operand))
		}
	}
	if op.Is(tfl.TransposeConv) && inputs[3] < 0 {
		inputs = inputs[:3] // The first versions of the kernel count their operands.
	}
	if op.Is(tfl.Reshape) && inputs[1] < 0 {
		inputs = inputs[:1] // Its options give the shape.
	}
	outputs := g.tensorsOf(op.Results())
	if op.Is(tfl.While) {
		for _, capture := range captures {
			outputs = append(outputs, g.addTensor(capture.Type(), op.Loc.Node, slots{}))
		}
	}
	values := slots{
		operatorCode:   unlessZero(g.codeFor(code{builtin: builtin.Code, version: version})),
		operatorInputs: g.int32s(inputs), operatorOutputs: g.int32s(outputs),
	}
	if len(builtin.Options.Fields) > 0 {
		values[operatorOptionsTag], values[operatorOptions] = int8(builtin.Options.Tag), g.options(op, builtin.Options, regions)
	}
	return g.table(values)
}

func (g *subgraphWriter) tensorsOf(values []*ir.Value) []int {
	indices := make([]int, len(values))
	for i, value := range values {
		indices[i] = g.tensorOf(value)
	}
	return indices
}

func (g *subgraphWriter) tensorOf(v *ir.Value) int {
	if tfl.Absent(v) {
		return -1
	}
	if index, ok := g.indices[v]; ok {
		return index
	}
	name, named := g.given[v]
	if !named && v.Producer() != nil {
		name = v.Producer().Loc.Node
	}
	if c := v.Constant(); c == nil {
		g.indices[v] = g.addTensor(v.Type(), name, slots{tensorIsVariable: unlessZero(slices.ContainsFunc(v.Uses(), isState))})
	} else if index, ok := g.constants[c.ID()]; ok {
		g.indices[v] = index
	} else {
		g.indices[v] = g.addTensor(v.Type(), name, slots{tensorBuffer: g.buffers.add(c)})
		g.constants[c.ID()] = g.indices[v]
	}
	return g.indices[v]
}

func isState(use ir.Use) bool {
	builtin := tfl.BuiltinOf(use.Op)
	return builtin != nil && slices.Contains(builtin.State, use.Index)
}

func (g *subgraphWriter) addTensor(t *ir.Type, name string, values slots) int {
	diag.Require(t.Kind() == ir.TensorKind, "TFLite has only tensors, not %s", t.Describe())
	if g.taken[name]++; g.taken[name] > 1 || name == "" {
		name += ";" + strconv.Itoa(g.taken[name])
	}
	// An open size starts as 1, until the caller resizes the inputs.
	shape := slices.Clone(t.Shape())
	for axis, size := range shape {
		if size < 0 {
			shape[axis] = 1
		}
	}
	if t.Ranked() && !t.Static() {
		values[tensorSignature] = g.int32s(t.Shape())
	}
	if q := t.Quant(); q != nil {
		values[tensorQuantization] = g.table(slots{
			quantScale:     vectorOf(g.builder, q.Scales, 4, func(scale float64) { g.PrependFloat32(float32(scale)) }),
			quantZeroPoint: vectorOf(g.builder, q.ZeroPoints, 8, g.PrependInt64), quantAxis: unlessZero(max(q.Axis, 0)),
		})
	}
	values[tensorShape], values[tensorName] = g.int32s(shape), g.CreateSharedString(name)
	values[tensorType], values[tensorHasRank] = unlessZero(elemCode(t)), unlessZero(t.Ranked())
	g.tensors = append(g.tensors, g.table(values))
	return len(g.tensors) - 1
}
