package stablehlocore

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var derivedRules = rules{
	// The codec has turned quantized values into reals by the time that these rules run.
	hlo.UniformQuantize: one(converted), hlo.UniformDequantize: one(converted),

	hlo.ReducePrecision: one(reducePrecision),
	hlo.Map:             one(mapElements),
	hlo.Broadcast:       one(func(e expansion) *ir.Value { return e.BroadcastTo(e.in(0), e.op.Out(0).Shape()...) }),
	hlo.PlainDot: one(func(e expansion) *ir.Value {
		return e.dot(e.in(0), e.in(1), hlo.Dot{LhsContracting: []int{e.in(0).Rank() - 1}, RhsContracting: []int{0}})
	}),
	hlo.Einsum: one(einsum), hlo.UnaryEinsum: one(einsum),
	hlo.TorchIndexSelect: one(indexSelect),
}

func converted(e expansion) *ir.Value { return e.Convert(e.in(0), e.elem()) }

// dot multiplies in the elements of the op's result.
func (e expansion) dot(lhs, rhs *ir.Value, d hlo.Dot) *ir.Value {
	return e.DotGeneral(e.Convert(lhs, e.elem()), e.Convert(rhs, e.elem()), d)
}

func einsum(e expansion) *ir.Value {
	operands := dense.Map(e.op.Operands(), func(x *ir.Value) *ir.Value { return e.Convert(x, e.elem()) })
	return e.Make(tf.Einsum, ir.Attrs{"equation": e.op.Str("einsum_config")}, operands...)
}

func indexSelect(e expansion) *ir.Value {
	x, index := e.in(0), e.in(1)
	axis, batch := ir.Axis(e.op.Int("dim"), x.Rank()), dense.Iota(e.op.Int("batch_dims"))
	sizes := x.Shape()
	for _, dropped := range append(batch, axis) {
		sizes[dropped] = min(sizes[dropped], 1)
	}
	window := slices.Delete(dense.Iota(e.op.Out(0).Rank()), axis, axis+index.Rank()-len(batch))[len(batch):]
	return e.Gather(x, index, hlo.Indexing{
		Window: window, Collapsed: []int{axis}, IndexMap: []int{axis},
		OperandBatching: batch, IndicesBatching: batch, IndexVector: index.Rank(),
	}, sizes)
}

// reducePrecision rounds the mantissa, ties to even, and then turns what the exponent cannot hold into an
// infinity or a zero. Subnormal numbers of the narrower format become zero.
func reducePrecision(e expansion) *ir.Value {
	x, keptMantissa, keptExponent := e.in(0), e.op.Int("mantissa_bits"), e.op.Int("exponent_bits")
	diag.Require(x.Type().IsFloat() && keptMantissa >= 0 && keptExponent >= 1,
		"cannot round %s to e%dm%d", x.Elem().Describe(), keptExponent, keptMantissa)
	width, mantissa := x.Type().Width(), x.Elem().MantissaBits()
	exponent := width - 1 - mantissa
	raw := e.Bitcast(x, ir.Unsigned(width))
	if dropped := mantissa - keptMantissa; dropped > 0 {
		half := e.Add(e.low(e.shift(hlo.ShiftRightLogical, raw, dropped), 1), e.LikeInt(raw, 1<<(dropped-1)-1))
		raw = e.And(e.Add(raw, half), e.LikeInt(raw, -1<<dropped))
	}
	if keptExponent < exponent {
		bias, reach := int64(1)<<(exponent-1)-1, int64(1)<<(keptExponent-1)-1
		infinity := e.LikeInt(raw, (1<<exponent-1)<<mantissa)
		field, sign := e.And(raw, infinity), e.And(raw, e.LikeInt(raw, -1<<(width-1)))
		raw = e.Select(e.Gt(field, e.LikeInt(raw, (bias+reach)<<mantissa)), e.Or(sign, infinity), raw)
		raw = e.Select(e.Le(field, e.LikeInt(raw, (bias-reach)<<mantissa)), sign, raw)
	}
	nan := x
	if keptMantissa == 0 { // Such a format has no NaN.
		nan = e.Like(x, math.Inf(1))
	}
	return e.Select(e.IsNaN(x), nan, e.Bitcast(raw, x.Elem()))
}

// mapElements runs the region on whole tensors if it is elementwise, and otherwise in a loop.
func mapElements(e expansion) *ir.Value {
	region, shape := e.op.Regions()[0], e.in(0).Shape()
	for op := range region.Ops() {
		if !op.Has(ir.Elementwise) && !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator) {
			return mapInLoop(e)
		}
	}
	whole := ir.Mapping{}
	whole.Bind(region.Args(), e.op.Operands())
	spread := func(v *ir.Value) *ir.Value { return e.BroadcastTo(whole.Of(v), shape...) }
	for op := region.First(); op != region.Last(); op = op.Next() {
		if op.Has(ir.ConstantLike) {
			e.Insert(op.Clone(whole))
			continue
		}
		typ := ir.Tensor(op.Out(0).Elem(), shape...)
		whole[op.Out(0)] = e.MakeTyped(op.Def, typ, op.Attrs, dense.Map(op.Operands(), spread)...)
	}
	return spread(region.Returned()[0])
}

func mapInLoop(e expansion) *ir.Value {
	count := e.in(0).Type().Count()
	flat := e.Full(ir.Tensor(e.elem(), count), 0)
	if count > 0 {
		initial := []*ir.Value{flat}
		flat = e.For(count, initial, func(b hlo.Builder, iteration *ir.Value, carried []*ir.Value) []*ir.Value {
			at := []*ir.Value{iteration}
			elements := dense.Map(e.op.Operands(), func(x *ir.Value) *ir.Value {
				return b.Reshape(b.DynamicSlice(b.Reshape(x, count), at, []int{1}))
			})
			result := b.Inline(e.op.Regions()[0], elements, ir.Mapping{})[0]
			return []*ir.Value{b.DynamicUpdateSlice(carried[0], b.Reshape(result, 1), at)}
		})[0]
	}
	return e.Reshape(flat, e.in(0).Shape()...)
}

// combinedAs returns, for each operand of a reduction or a scatter, the elements in which its region
// combines it. Indices have none.
func combinedAs(op *ir.Op) []*ir.Type {
	if !op.Is(hlo.Reduce, hlo.ReduceWindow, hlo.Scatter) {
		return nil
	}
	elems := dense.Map(op.Results(), (*ir.Value).Elem)
	return slices.Concat(elems, make([]*ir.Type, len(op.Operands())%2), elems)
}

// promotes reports whether an op's region works in a wider type than its operands have.
func promotes(op *ir.Op) bool {
	for i, elem := range combinedAs(op) {
		if elem != nil && elem != op.In(i).Elem() {
			return true
		}
	}
	return false
}

func promote(e expansion) []*ir.Value {
	operands := slices.Clone(e.op.Operands())
	for i, elem := range combinedAs(e.op) {
		if elem != nil {
			operands[i] = e.Convert(operands[i], elem)
		}
	}
	return e.again(operands, ir.Types(e.op.Results()))
}

// again adds the op anew with other operands and result types, handing it the regions.
func (e expansion) again(operands []*ir.Value, results []*ir.Type) []*ir.Value {
	state := ir.State{
		Def: e.op.Def, Attrs: e.op.Attrs, Operands: operands, Results: results, Regions: e.op.TakeRegions(),
	}
	return e.Create(state).Results()
}
