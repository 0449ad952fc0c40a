package tflite

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

type subgraphReader struct {
	*reader
	fn              ir.Func
	b               *ir.Builder
	tensors         []table
	values          []*ir.Value
	inputs, outputs []int
}

func (r *reader) subgraph(m ir.Module, name string, t table) *subgraphReader {
	block := ir.NewBlock()
	g := &subgraphReader{
		reader: r, b: ir.AtEnd(block, diag.Node(name)), tensors: t.children(subgraphTensors),
		inputs: ints[int32](t, subgraphInputs), outputs: ints[int32](t, subgraphOutputs),
	}
	operators := t.children(subgraphOperators)
	r.spend(len(g.tensors) + len(operators) + len(g.inputs) + len(g.outputs))
	g.values = make([]*ir.Value, len(g.tensors))
	for _, index := range g.inputs {
		arg := block.AddArg(g.typeOf(item(g.tensors, index, "tensor"), false))
		g.values[index] = arg
	}
	for i, operator := range operators {
		g.b.Loc = diag.Node(name + "/op_" + strconv.Itoa(i))
		if outputs := ints[int32](operator, operatorOutputs); len(outputs) > 0 {
			g.b.Loc.Node = cmp.Or(item(g.tensors, outputs[0], "tensor").text(tensorName), g.b.Loc.Node)
		}
		if err := diag.Try(g.b.Loc, func() { g.operator(operator) }); err != nil {
			diag.Throw(err)
		}
	}
	diag.Require(!slices.Contains(g.outputs, -1), "an output of %s is left out", name)
	g.b.Create(ir.State{Def: ir.Return, Operands: g.valuesOf(g.outputs)})
	g.fn = m.AddFunc(name, block)
	return g
}

func (g *subgraphReader) operator(t table) {
	entry := item(g.codes, int(scalar[uint32](t, operatorCode, 0)), "operator code")
	code := max(int(scalar[int8](entry, codeShort, 0)), int(scalar[int32](entry, codeBuiltin, 0)))
	inputs, outputs := ints[int32](t, operatorInputs), ints[int32](t, operatorOutputs)
	g.spend(len(inputs) + len(outputs))
	state := ir.State{Operands: g.valuesOf(inputs), Loc: g.b.Loc}
	for _, index := range outputs {
		state.Results = append(state.Results, g.typeOf(item(g.tensors, index, "tensor"), false))
	}
	results := g.stablehlo(code, state, t)
	switch builtin := tfl.ByCode(code); {
	case results != nil:
	case code == customCode:
		state.Def, state.Attrs = tfl.Custom, ir.Attrs{"custom_code": entry.text(codeCustom), "custom_option": string(t.raw(operatorCustom, 1))}
	case builtin == nil:
		state.Def = ir.Lookup("tfl." + cmp.Or(tfl.Unsupported(code), "builtin_"+strconv.Itoa(code)))
	default:
		g.builtin(&state, builtin, t)
	}
	if results == nil {
		results = g.b.Create(state).Results()
	}
	for i, result := range results {
		g.values[outputs[i]] = result
	}
}

func (g *subgraphReader) builtin(state *ir.State, builtin *tfl.Builtin, t table) {
	var options table
	if int(scalar[uint8](t, operatorOptionsTag, 0)) == builtin.Options.Tag {
		options = t.child(operatorOptions)
	}
	var callees []ir.Symbol
	state.Def = builtin.Def
	state.Attrs, callees = g.options(options, builtin.Options)
	for len(state.Operands) < builtin.Operands {
		state.Operands = append(state.Operands, tfl.None(g.b))
	}
	args, results := state.Operands, state.Results
	if builtin.Def == tfl.If {
		state.Operands, args = args[:1], args[1:]
	}
	for i, callee := range callees {
		region := ir.NewBlock()
		if builtin.Def == tfl.While {
			region = ir.NewBlock(ir.Types(state.Operands)...)
			args, results = region.Args(), [][]*ir.Type{{ir.Unranked(ir.I1)}, state.Results}[i]
		}
		b := g.b.Within(region)
		b.Create(ir.State{Def: tfl.Yield, Operands: g.call(b, callee, args, results)})
		state.Regions = append(state.Regions, region)
	}
}

func (*reader) call(b *ir.Builder, callee ir.Symbol, args []*ir.Value, results []*ir.Type) []*ir.Value {
	return b.Create(ir.State{Def: ir.Call, Attrs: ir.Attrs{"callee": callee}, Operands: args, Results: append([]*ir.Type{}, results...)}).Results()
}

func (g *subgraphReader) valuesOf(indices []int) []*ir.Value {
	values := make([]*ir.Value, len(indices))
	for i, index := range indices {
		if index == -1 {
			values[i] = tfl.None(g.b)
			continue
		}
		if t := item(g.tensors, index, "tensor"); g.values[index] == nil {
			g.values[index] = tfl.Constant(g.b, g.constant(t))
			g.values[index].Producer().Loc = diag.Node(t.text(tensorName))
		}
		values[i] = g.values[index]
	}
	return values
}

// maxRank is far above what any kernel takes.
const maxRank = 64

// typeOf returns a tensor's type. Files do not always tell a scalar from a tensor of unknown rank; the
// caller says which it is.
func (g *subgraphReader) typeOf(t table, orScalar bool) *ir.Type {
	elem := item(elems, int(scalar[int8](t, tensorType, 0)), "element type")
	slot := tensorSignature
	if _, rank := t.vector(slot, 4); rank == 0 {
		slot = tensorShape
	}
	_, rank := t.vector(slot, 4)
	diag.Require(rank <= maxRank, "a tensor has rank %d, above the %d that lathe reads", rank, maxRank)
	shape := ints[int32](t, slot)
	ir.Product(shape...)
	if params := t.child(tensorQuantization); elem.IsInteger() && params.field(quantScale, 4) != 0 {
		elem = g.quantized(elem, params)
	}
	if rank == 0 && !orScalar && scalar[int8](t, tensorHasRank, 0) == 0 {
		return ir.Unranked(elem)
	}
	return ir.Tensor(elem, shape...)
}

func (g *subgraphReader) quantized(storage *ir.Type, params table) *ir.Type {
	low, high := storage.IntRange()
	q := ir.Quant{Storage: storage, Expressed: ir.F32, Min: low, Max: int64(high), Axis: -1, ZeroPoints: numbers[int64](params, quantZeroPoint)}
	q.Scales = dense.Map(numbers[float32](params, quantScale), func(scale float32) float64 { return float64(scale) })
	g.spend(len(q.Scales))
	if len(q.Scales) == 0 || len(q.Scales) == 1 && q.Scales[0] == 0 {
		return storage
	}
	if len(q.ZeroPoints) == 1 {
		q.ZeroPoints = slices.Repeat(q.ZeroPoints, len(q.Scales))
	}
	diag.Require(len(q.ZeroPoints) == len(q.Scales), "a tensor has %d scales and %d zero points", len(q.Scales), len(q.ZeroPoints))
	if len(q.Scales) > 1 {
		q.Axis = int(scalar[int32](params, quantAxis, 0))
	}
	return ir.Quantized(q)
}

type constantKey struct {
	buffer int
	typ    *ir.Type
}

// constant returns the contents of a tensor that no op gives. The state of a recurrent cell starts as zeros.
func (g *subgraphReader) constant(t table) *ir.Constant {
	shape := ints[int32](t, tensorShape)
	key := constantKey{int(scalar[uint32](t, tensorBuffer, 0)), g.typeOf(t, true).WithShape(shape...)}
	data, typ := g.buffer(key.buffer), key.typ
	if !typ.Static() || typ.DType() == 0 || ir.Product(shape...) < 0 {
		diag.Throwf("the constant %q is %s", t.text(tensorName), typ.Describe())
	}
	switch sparsity := t.child(tensorSparsity); {
	case sparsity.Bytes != nil:
		return densified(typ, data, sparsity)
	case len(data) == 0:
		diag.Require(typ.Count() == 0 || scalar[int8](t, tensorIsVariable, 0) != 0, "the tensor %q is read before it has a value", t.text(tensorName))
		return ir.Splat(typ, dense.Zeros(typ.DType()))
	case g.constants[key] != nil:
	case typ.Elem() == ir.String:
		g.constants[key] = ir.ConstantOf(decodeStrings(data, shape))
	default:
		if typ.Width() == 4 {
			data = unpackNibbles(data, typ.Count())
		}
		g.constants[key] = ir.ConstantOf(diag.Must(tensor.FromBytes(typ.DType(), data, shape...))).As(typ)
	}
	return g.constants[key]
}
