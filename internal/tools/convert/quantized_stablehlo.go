package convert

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// quantizedExport lowers each builtin by itself, on floats. One with quantized tensors becomes a composite,
// whose function dequantizes, computes and quantizes: a compiler may replace that by its own kernel.
type quantizedExport struct {
	env     *ir.Env
	out     ir.Module
	symbols ir.Symbols
	main    *ir.Block
	mapping ir.Mapping
}

func toQuantizedStableHLO(env *ir.Env, m ir.Module) (ir.Module, error) {
	source := saved.Signatures(m)[0].Func.Body()
	e := &quantizedExport{
		env:     env,
		out:     ir.NewModule(),
		symbols: ir.Symbols{},
		main:    ir.NewBlock(ir.Types(source.Args())...),
		mapping: ir.Mapping{},
	}
	e.out.AddFunc("main", e.main).Attrs = ir.Attrs{"sym_name": "main"}
	e.mapping.Bind(source.Args(), e.main.Args())
	for op := range source.Ops() {
		if err := diag.Try(op.Loc, func() { e.add(op) }); err != nil {
			return m, err
		}
	}
	return e.out, nil
}

func isQuantized(v *ir.Value) bool { return v.Type().Quant() != nil }

func realType(t *ir.Type) *ir.Type {
	if t.Quant() != nil {
		return t.WithElem(ir.F32)
	}
	return t
}

// operand returns what stands for a value in main. Constants are added as they are needed.
func (e *quantizedExport) operand(b hlo.Builder, v *ir.Value) *ir.Value {
	if c := v.Constant(); c != nil && e.mapping[v] == nil {
		if isQuantized(v) && v.Type().Width() > 32 {
			c = c.Real() // StableHLO has no such type.
		}
		e.mapping[v] = b.Constant(c)
	}
	return e.mapping[v]
}

func (e *quantizedExport) add(op *ir.Op) {
	b := hlo.Builder{Builder: ir.AtEnd(e.main, op.Loc)}
	// Constants that are stored as they are computed with belong to the op's own function.
	var taken, operands []*ir.Value
	for _, v := range op.Reads() {
		isInlined := v.Constant() != nil && !isQuantized(v) && v.Elem() != ir.F16
		isNewOperand := !isInlined && !tfl.Absent(v) && !slices.Contains(taken, v)
		if op.Is(ir.Return) || isNewOperand {
			taken, operands = append(taken, v), append(operands, e.operand(b, v))
		}
	}
	switch {
	case op.Has(ir.ConstantLike) || op.Is(tfl.NoValue):
	case op.Is(ir.Return):
		b.Create(ir.State{Def: ir.Return, Operands: operands})
	case !op.IsPure():
		diag.Throw(diag.Errorf("StableHLO cannot express %s", op.Def.ShortName()).
			Fix("convert to .tflite, or move this step out of the model"))
	case op.Is(tfl.Quantize):
		e.mapping[op.Out(0)] = b.MakeTyped(hlo.UniformQuantize, op.Out(0).Type(), nil, e.operand(b, op.In(0)))
	case op.Is(tfl.Dequantize) && isQuantized(op.In(0)):
		e.mapping[op.Out(0)] = b.MakeTyped(hlo.UniformDequantize, op.Out(0).Type(), nil, operands[0])
	case slices.ContainsFunc(slices.Concat(taken, op.Results()), isQuantized):
		e.mapping.Bind(op.Results(), e.composite(b, op, operands, e.lowered(op, taken)))
	default:
		e.mapping.Bind(op.Results(), b.Inline(e.lowered(op, taken), operands, ir.Mapping{}))
	}
}

// lowered returns StableHLO that does an op's work on floats.
func (e *quantizedExport) lowered(op *ir.Op, taken []*ir.Value) *ir.Block {
	m, body, mapping := ir.NewModule(), ir.NewBlock(), ir.Mapping{}
	b := ir.AtEnd(body, op.Loc)
	for _, v := range taken {
		mapping[v] = body.AddArg(realType(v.Type()))
	}
	for _, v := range op.Reads() {
		if mapping[v] == nil {
			b.Insert(v.Producer().Clone(mapping))
		}
	}
	own := b.Insert(op.Clone(mapping))
	for _, result := range own.Results() {
		result.SetType(realType(result.Type()))
	}
	b.Create(ir.State{Def: ir.Return, Operands: own.Results()})
	m.AddFunc("main", body).Attrs = ir.Attrs{"sym_name": "main"}
	if err := cmp.Or(e.env.Run(m, pipeline.ToStableHLO...), unsaid(body)); err != nil {
		diag.Throw(err)
	}
	return body
}

func (e *quantizedExport) composite(b hlo.Builder, op *ir.Op, operands []*ir.Value, floats *ir.Block) []*ir.Value {
	body := ir.NewBlock(ir.Types(operands)...)
	inner, args := b.Within(body), slices.Clone(body.Args())
	for i, arg := range args {
		if isQuantized(arg) {
			args[i] = inner.MakeTyped(hlo.UniformDequantize, realType(arg.Type()), nil, arg)
		}
	}
	results := inner.Inline(floats, args, ir.Mapping{})
	for i, result := range op.Results() {
		if isQuantized(result) {
			quantized := results[i].Type().WithElem(result.Elem())
			results[i] = inner.MakeTyped(hlo.UniformQuantize, quantized, nil, results[i])
		}
	}
	inner.Create(ir.State{Def: ir.Return, Operands: results})
	name := "quantized_" + op.Def.ShortName()
	fn := e.out.AddFunc(e.symbols.Fresh(name), body)
	e.symbols[ir.Symbol(fn.Name())] = fn.Op
	attrs := ir.Attrs{"name": "lathe." + name, "decomposition": ir.Symbol(fn.Name())}
	if len(op.Attrs) > 0 {
		attrs["composite_attributes"] = op.Attrs
	}
	composite := ir.State{Def: hlo.Composite, Attrs: attrs, Operands: operands, Results: ir.Types(results)}
	return b.Create(composite).Results()
}
