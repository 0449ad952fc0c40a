package stablehlocore

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/floats"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Quantized values, narrow integers and narrow floats are encoded: they are stored in plain integers. An op
// that only moves them works on those, and any other decodes, computes and encodes. Between two such ops a
// pair of lathe.stored views cancels, so that no encoded type is left in the end.

func isEncoded(v *ir.Value) bool { return v.Type().DType() != 0 && !v.Type().IsPlain() }

// Encoded reports whether an op takes or gives quantized or narrow elements.
func Encoded(op *ir.Op) bool {
	return slices.ContainsFunc(op.Operands(), isEncoded) || slices.ContainsFunc(op.Results(), isEncoded)
}

// seesEncoding reports whether an op's rule works on encoded types as they are, since it depends on their
// width or does not read elements.
func seesEncoding(op *ir.Op) bool {
	isCheck := op.Def.Dialect() == chlo.ExpectClose.Dialect()
	return isCheck || op.Is(chlo.Binary["mulhi"], hlo.GetDimensionSize, chlo.Constant, chlo.ArithConstant)
}

func storedType(t *ir.Type) *ir.Type { return t.WithElem(ir.ElemOf(t.DType())) }

func (e expansion) stored(x *ir.Value) *ir.Value { return e.Stored(x, storedType(x.Type()).Elem()) }

// StoreEdges has a block take and give stored integers in place of encoded elements.
func StoreEdges(block *ir.Block) {
	for _, arg := range block.Args() {
		if typ := arg.Type(); isEncoded(arg) {
			uses := slices.Clone(arg.Uses())
			arg.SetType(storedType(typ))
			view := before(block.First()).Stored(arg, typ.Elem())
			for _, use := range uses {
				use.Op.SetIn(use.Index, view)
			}
		}
	}
	for i, returned := range block.Returned() {
		if isEncoded(returned) {
			block.Last().SetIn(i, before(block.Last()).stored(returned))
		}
	}
}

// DropViews ends the lowering of a block. Each view then leads back to a stored value, or nowhere.
func DropViews(block *ir.Block) {
	for op := block.Last(); op != nil; {
		previous := op.Prev()
		if op.Is(hlo.Stored) && !isEncoded(op.Out(0)) {
			op.Out(0).ReplaceUses(before(op).stored(op.In(0)))
		}
		if op.Is(hlo.Stored) && op.Unused() {
			op.Erase()
		}
		op = previous
	}
}

// onlyMoves reports whether an op gives its operands' elements as they are, or leaves them to its regions.
func onlyMoves(op *ir.Op) bool {
	movesQuantAxis := op.Is(hlo.Reshape, hlo.Transpose, hlo.BroadcastInDim) &&
		op.Out(0).Type().Quant() != nil && op.Out(0).Type().Quant().Axis >= 0
	if len(op.Regions()) > 0 || movesQuantAxis {
		return true
	}
	requantized := func(v *ir.Value) bool {
		return v.Type().Quant() != nil && (v.Elem() != op.Out(0).Elem() || v.Type().Quant().Axis >= 0)
	}
	return op.Is(hlo.Reshape, hlo.Transpose, hlo.BroadcastInDim, hlo.Reverse, hlo.Concatenate, hlo.Pad, hlo.Slice,
		hlo.DynamicSlice, hlo.DynamicUpdateSlice, hlo.Gather, hlo.Select) &&
		!slices.ContainsFunc(op.Operands(), requantized)
}

func throughCodec(e expansion) []*ir.Value {
	types := ir.Types(e.op.Results())
	var stored []*ir.Value
	switch {
	case e.op.Is(hlo.Constant):
		stored = []*ir.Value{e.stored(e.op.Out(0))}
	case e.op.Is(hlo.Convert, hlo.UniformQuantize, hlo.UniformDequantize):
		stored = []*ir.Value{e.encode(e.decode(e.in(0)), e.elem())}
	case onlyMoves(e.op):
		stored = e.again(dense.Map(e.op.Operands(), e.stored), dense.Map(types, storedType))
	default:
		for i, result := range compute(e) {
			stored = append(stored, e.encode(result, types[i].Elem()))
		}
	}
	stored = slices.Clone(stored)
	for i, value := range stored {
		if value.Elem() != types[i].Elem() {
			// Not the builder's Stored, which would make an encoded constant again.
			stored[i] = e.MakeTyped(hlo.Stored, value.Type().WithElem(types[i].Elem()), nil, value)
		}
	}
	return stored
}

// compute adds the op on decoded operands.
func compute(e expansion) []*ir.Value {
	operands := dense.Map(e.op.Operands(), e.decode)
	if len(operands) > 0 && e.in(0).Type().IsInteger() && e.op.Has(ir.Elementwise) {
		// These ops see how wide an integer is.
		width := e.in(0).Type().Width()
		switch e.op.Def {
		case hlo.Popcnt, hlo.ShiftRightLogical:
			operands[0] = e.low(operands[0], width)
		case hlo.ShiftRightArithmetic:
			operands[0] = e.signExtended(operands[0], width)
		case hlo.Clz:
			zeros := e.Unary(hlo.Clz, e.low(operands[0], width))
			return []*ir.Value{e.Sub(zeros, e.Like(operands[0], float64(8-width)))}
		}
	}
	diag.Unsupported.Require(!e.op.Is(chlo.Binary["next_after"]),
		"next_after is not supported on %s", e.elem().Describe())
	decodedType := func(v *ir.Value) *ir.Type { return v.Type().WithElem(decodedAs(v.Elem())) }
	return e.again(operands, dense.Map(e.op.Results(), decodedType))
}

// decodedAs returns the plain elements in which ops on others compute.
func decodedAs(elem *ir.Type) *ir.Type {
	switch {
	case elem.IsPlain():
		return elem
	case elem.Quant() != nil:
		return elem.Quant().Expressed
	case elem.IsFloat():
		return ir.F32
	}
	return ir.ElemOf(elem.DType())
}

func (e expansion) decode(x *ir.Value) *ir.Value {
	switch stored := e.stored(x); {
	case x.Type().Quant() != nil:
		return e.dequantize(stored, x.Type().Quant())
	case x.Type().IsFloat() && isEncoded(x):
		values := formatOf(x.Elem()).Values
		lookup := e.ConstantOf(dense.FromNumbers(tensor.Float32, values, len(values)))
		return e.Take(lookup, e.Convert(stored, ir.I32), 0)
	default:
		return stored
	}
}

// encode converts plain values to elem, and returns them as they are stored.
func (e expansion) encode(x *ir.Value, elem *ir.Type) *ir.Value {
	if elem.IsPlain() {
		return e.Convert(x, elem)
	}
	if x.Type().IsComplex() {
		x = e.Real(x)
	}
	switch {
	case elem.Quant() != nil:
		return e.quantize(x, elem.Quant())
	case elem.IsFloat():
		return e.nearestCode(e.Convert(x, ir.F64), formatOf(elem))
	case x.Type().IsFloat():
		low, high := elem.IntRange()
		x = e.Clamp(e.Like(x, float64(low)), x, e.Like(x, float64(high)))
	}
	if x = e.Convert(x, decodedAs(elem)); elem.IsUnsigned() {
		return e.low(x, elem.Width())
	}
	return e.signExtended(x, elem.Width())
}

func (e expansion) signExtended(x *ir.Value, width int) *ir.Value {
	unused := x.Type().Width() - width
	return e.shift(hlo.ShiftRightArithmetic, e.shift(hlo.ShiftLeft, x, unused), unused)
}

// parameter returns a quantized type's scales or zero points, in the type of x.
func parameter[T int64 | float64](e expansion, values []T, x *ir.Value, q *ir.Quant) *ir.Value {
	if q.Axis < 0 {
		return e.ConstantOf(dense.FromNumbers(x.Type().DType(), values))
	}
	diag.Require(q.Axis < x.Rank() && x.Dim(q.Axis) == len(values),
		"%d scales do not fit axis %d of the shape %v", len(values), q.Axis, tensor.Shape(x.Shape()))
	return e.along(e.ConstantOf(dense.FromNumbers(x.Type().DType(), values, len(values))), x, q.Axis)
}

func (e expansion) dequantize(stored *ir.Value, q *ir.Quant) *ir.Value {
	steps := e.Convert(stored, q.Expressed)
	if q.Storage.Width() > q.Expressed.MantissaBits() { // The difference must round only once.
		steps = e.Convert(stored, ir.I64)
	}
	steps = e.Convert(e.Sub(steps, parameter(e, q.ZeroPoints, steps, q)), q.Expressed)
	return e.Mul(steps, parameter(e, q.Scales, steps, q))
}

// quantize stores 0 for NaN, as a conversion does.
func (e expansion) quantize(x *ir.Value, q *ir.Quant) *ir.Value {
	x = e.Convert(x, q.Expressed)
	steps := e.RoundEven(e.Add(e.Div(x, parameter(e, q.Scales, x, q)), parameter(e, q.ZeroPoints, x, q)))
	stored := e.Convert(steps, ir.ElemOf(q.Storage.DType()))
	return e.Clamp(e.LikeInt(stored, q.Min), stored, e.LikeInt(stored, q.Max))
}

func formatOf(elem *ir.Type) *floats.Format {
	format := floats.Named(elem.String())
	diag.Require(format != nil, "the float type %s is not known", elem)
	return format
}

// nearestCode is minifloat.Format.Code in StableHLO: a binary search of the limits.
func (e expansion) nearestCode(x *ir.Value, f *floats.Format) *ir.Value {
	limits := e.ConstantOf(dense.Vector(slices.Concat([]float64{0}, f.Limits, []float64{math.Inf(1)})...))
	magnitude, code := e.Abs(x), e.Full(x.Type().WithElem(ir.I32), 0)
	is := func(value uint8) *ir.Value { return e.Like(code, float64(value)) }
	for step := 1 << (bits.Len(uint(len(f.Limits))) - 1); step > 0; step /= 2 {
		further := e.Add(code, e.Like(code, float64(step)))
		code = e.Select(e.Gt(magnitude, e.Take(limits, further, 0)), further, code)
	}
	code = e.Select(e.Gt(magnitude, e.Like(x, f.Limits[len(f.Limits)-1])), is(f.Overflow), code)
	negated := is(f.NaN)
	if f.Sign != 0 {
		negated = e.Select(e.Eq(code, is(0)), is(f.NegativeZero), e.Or(code, is(f.Sign)))
	}
	code = e.Select(e.CompareTotally(hlo.LT, x, e.Like(x, 0)), negated, code)
	return e.Convert(e.Select(e.IsNaN(x), is(f.NaN), code), ir.U8)
}
