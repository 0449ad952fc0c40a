package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// translator gives nearly each op its own steps and buffers, and leaves it to fusion to do better.
type translator struct {
	located
	target Target
	arrays map[*ir.Value]array
	steps  []Step
	tail   tail
}

// A rule translates an op with one result, or reports false to leave it to the reference interpreter.
type rule func(t *translator, op *ir.Op) (array, bool)

var rules = map[*ir.Def]rule{
	stablehlo.Reshape: (*translator).reshape, stablehlo.Transpose: (*translator).transpose,
	stablehlo.BroadcastInDim: (*translator).broadcast, stablehlo.Slice: (*translator).slice,
	stablehlo.Reverse: (*translator).reverse, stablehlo.Concatenate: (*translator).concatenate,
	stablehlo.Pad: (*translator).pad, stablehlo.Iota: (*translator).iota,
	stablehlo.Gather: (*translator).gather, stablehlo.DynamicSlice: (*translator).dynamicSlice,
	stablehlo.DynamicUpdateSlice: (*translator).dynamicUpdateSlice, stablehlo.Scatter: (*translator).scatter,
	stablehlo.Reduce: (*translator).reduce, stablehlo.ReduceWindow: (*translator).reduceWindow,
	stablehlo.DotGeneral: (*translator).dot, stablehlo.Convolution: (*translator).convolution,
}

func translate(block *ir.Block, target Target) []Step {
	t := &translator{target: target, arrays: map[*ir.Value]array{}}
	for place, value := range slices.Concat(block.Args(), variables(block.Captures())) {
		input := t.temporary(value.Type())
		input.Buffer.Storage, input.Buffer.Place = Input, place
		t.arrays[value] = input
	}
	for op := range block.Ops() {
		t.loc = op.Loc
		if err := diag.Try(op.Loc, func() { t.op(op) }); err != nil {
			diag.Throw(err)
		}
	}
	return t.steps
}

func variables(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(values, func(value *ir.Value) bool { return value.Constant() != nil })
}

func (t *translator) op(op *ir.Op) {
	switch {
	case op.Has(ir.ConstantLike):
	case op.Has(ir.Terminator):
		t.results(op.Operands())
	case op.Is(stablehlo.Guard):
		t.steps = append(t.steps, &Check{t.whole(op, op.Operands()), op.Str("message")})
	case op.Is(stablehlo.While, stablehlo.If, stablehlo.Case):
		t.control(op)
	case op.Is(stablehlo.Sort) && t.sort(op):
	default:
		translate := rules[op.Def]
		if translate == nil {
			translate = (*translator).elementwise
		}
		if result, ok := translate(t, op); ok {
			t.arrays[op.Out(0)] = result
		} else {
			t.steps = append(t.steps, &Evaluate{t.whole(op, op.Reads()), op})
		}
	}
}

// results has each value made in the caller's tensor, or else copied there.
func (t *translator) results(values []*ir.Value) {
	for place, value := range values {
		result := t.in(value)
		if result.Buffer.Storage != Arena || !result.isWhole() {
			result = t.copied(result)
		}
		result.Buffer.Storage, result.Buffer.Place = Output, place
	}
}

func (t *translator) in(value *ir.Value) array {
	a, ok := t.arrays[value]
	if !ok {
		a = t.temporary(value.Type())
		a.Buffer = constantBuffer(value.Constant())
		if element := soleElement(value.Constant()); element != nil {
			a.Buffer.Constant, a.Buffer.Count = ir.Splat(value.Type().WithShape(), element), 1
			a.Strides = zeros(len(a.shape))
		}
		t.arrays[value] = a
	}
	return a
}

// soleElement returns the value of all of a constant's elements, or nil. Only masks are searched: converters write out
// in full those that hide nothing.
func soleElement(c *ir.Constant) (element *tensor.Tensor) {
	if c.Splat() != nil || c.Type().DType() != tensor.Bool || c.Type().Count() < 2 {
		return c.Splat()
	}
	c.Borrow(func(mask *tensor.Tensor) {
		if values := dense.Values[bool](mask); !slices.Contains(values, !values[0]) {
			element = tensor.Scalar(values[0])
		}
	})
	return element
}

// factor is in for the operands of products. Devices pack those that are constant, and can do so from any layout.
func (t *translator) factor(value *ir.Value) array {
	isFloat := value.Elem() == ir.F32 || isHalf(value.Type().DType())
	if c := value.Constant(); c != nil && c.Splat() == nil && !c.Small() && isFloat {
		return unrearranged(c)
	}
	return t.in(value)
}

// unrearranged returns a constant as a view of the one that it was made from, to save making it.
func unrearranged(c *ir.Constant) array {
	switch source, permutation := c.Source(); {
	case permutation != nil:
		return unrearranged(source).transposed(permutation)
	case source != nil:
		if a, ok := unrearranged(source).reshaped(c.Type().Shape()); ok {
			return a
		}
	}
	return wholeOf(constantBuffer(c), c.Type().Shape())
}

func (t *translator) temporary(typ *ir.Type) array {
	if !typ.Static() || typ.DType().Size() == 0 {
		diag.Throwf("the CPU cannot compute a value of type %s", typ.Describe())
	}
	return temporary(typ.DType(), typ.Shape())
}

func temporary(dtype tensor.DType, shape []int) array {
	return wholeOf(&Buffer{Type: dtype, Count: ir.Product(shape...)}, shape)
}

// computable reports whether expressions can hold these elements.
func computable(types ...*ir.Type) bool {
	return !slices.ContainsFunc(types, func(typ *ir.Type) bool {
		return typ.IsComplex() || !typ.IsNumeric() || ir.ElemOf(typ.DType()) != typ.Elem()
	})
}

func computableOp(op *ir.Op) bool {
	return computable(ir.Types(slices.Concat(op.Operands(), op.Results()))...)
}

// each returns a nest with one outer loop for each axis of a shape.
func (t *translator) each(shape []int) *Nest {
	return &Nest{located: t.located, Dims: shape, Outer: len(shape)}
}

// store finishes a nest and adds it.
func (t *translator) store(n *Nest, to array, value *Expr) {
	if to.count() > 0 {
		n.Store = Store{to.withStrides(to.Strides, zeros(len(n.Inner()))), value}
		n.rebuild(n.load)
		n.simplify(n.Store.View)
		t.steps = append(t.steps, n)
	}
}

func (t *translator) copy(to, from array) {
	n := t.each(to.shape)
	t.store(n, to, n.load(from.View))
}

func (t *translator) copied(from array) array {
	to := temporary(from.Buffer.Type, from.shape)
	t.copy(to, from)
	return to
}

func (t *translator) whole(op *ir.Op, operands []*ir.Value) whole {
	w := whole{located: t.located, Results: t.spans(ir.Types(op.Results())...)}
	for _, value := range operands {
		a := t.in(value)
		if !a.isPacked() || a.count() == 0 {
			a = t.copied(a)
		}
		w.Operands = append(w.Operands, Span{a.Buffer, a.Offset, value.Type()})
	}
	for i, result := range op.Results() {
		t.arrays[result] = wholeOf(w.Results[i].Buffer, result.Shape())
	}
	return w
}

func (t *translator) spans(types ...*ir.Type) []Span {
	spans := make([]Span, len(types))
	for i, typ := range types {
		spans[i] = Span{Buffer: t.temporary(typ).Buffer, Type: typ}
	}
	return spans
}

func (t *translator) control(op *ir.Op) {
	step := &Control{Def: op.Def}
	operands := op.Operands()
	for _, region := range op.Regions() {
		captures := variables(region.Captures())
		places := dense.Iota(len(operands) + len(captures))[len(operands):]
		step.Regions = append(step.Regions, Region{Plan: build(region, t.target, nil), Captures: places})
		operands = append(operands, captures...)
	}
	step.whole = t.whole(op, operands)
	if op.Is(stablehlo.While) {
		step.Alternates, step.Condition = t.spans(ir.Types(op.Results())...), t.spans(ir.Tensor(ir.I1))
		for i, next := range op.Regions()[1].Returned() {
			if updatesInPlace(next) {
				step.Alternates[i] = step.Results[i]
			}
		}
	}
	t.steps = append(t.steps, step)
}
