package plan

import (
	"math"
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// complexParts is a complex tensor as two of float32. It has no imaginary part if that is zero.
type complexParts struct{ re, im *ir.Value }

func isComplex64(v *ir.Value) bool { return v.Type().DType() == tensor.Complex64 }

func (b recaster) partsOf(z *ir.Value) complexParts {
	switch joined := z.From(hlo.Complex); {
	case joined != nil:
		return complexParts{joined.In(0), joined.In(1)}
	case isComplex64(z):
		return complexParts{b.Real(z), b.Imag(z)}
	}
	return complexParts{re: z}
}

func (z complexParts) each(f func(*ir.Value) *ir.Value) complexParts {
	if z.im == nil {
		return complexParts{re: f(z.re)}
	}
	return complexParts{f(z.re), f(z.im)}
}

// times multiplies by any product that distributes over sums.
func (b recaster) times(z, w complexParts, mul func(x, y *ir.Value) *ir.Value) complexParts {
	if z.im == nil {
		return complexParts{mul(z.re, w.re), mul(z.re, w.im)}
	}
	return complexParts{b.Sub(mul(z.re, w.re), mul(z.im, w.im)), b.Add(mul(z.re, w.im), mul(z.im, w.re))}
}

var partByPart = []*ir.Def{
	hlo.Reshape, hlo.Transpose, hlo.Slice, hlo.Reverse, hlo.BroadcastInDim, hlo.Pad, hlo.Concatenate, hlo.Add, hlo.Sub,
	hlo.Neg,
}

// inParts keeps complex numbers apart once they are.
func inParts(b recaster, op *ir.Op) []*ir.Value {
	isApart := func(v *ir.Value) bool { return isComplex64(v) && v.From(hlo.Complex) != nil }
	if !slices.ContainsFunc(op.Operands(), isApart) {
		return nil
	}
	switch {
	case op.Is(hlo.Real):
		return []*ir.Value{b.partsOf(op.In(0)).re}
	case op.Is(hlo.Imag):
		return []*ir.Value{b.partsOf(op.In(0)).im}
	case op.Is(hlo.Abs):
		return []*ir.Value{b.magnitude(b.partsOf(op.In(0)))}
	case op.Is(hlo.Mul):
		z := b.times(b.partsOf(op.In(0)), b.partsOf(op.In(1)), b.Mul)
		return []*ir.Value{b.Complex(z.re, z.im)}
	case op.Is(partByPart...):
		var re, im []*ir.Value
		for _, operand := range op.Operands() {
			z := b.partsOf(operand)
			re, im = append(re, z.re), append(im, z.im)
		}
		typ := op.Out(0).Type().WithElem(ir.F32)
		realPart := b.MakeTyped(op.Def, typ, op.Attrs, re...)
		imaginaryPart := b.MakeTyped(op.Def, typ, op.Attrs, im...)
		return []*ir.Value{b.Complex(realPart, imaginaryPart)}
	}
	return nil
}

// magnitude squares nothing that could overflow.
func (b recaster) magnitude(z complexParts) *ir.Value {
	x, y := b.Abs(z.re), b.Abs(z.im)
	larger, zero, infinity := b.Max(x, y), b.Like(x, 0), b.Like(x, math.Inf(1))
	ratio := b.Select(b.Eq(larger, zero), zero, b.Div(b.Min(x, y), larger))
	factor := b.Sqrt(b.Add(b.Mul(ratio, ratio), b.Like(x, 1)))
	return b.Select(b.Or(b.Eq(x, infinity), b.Eq(y, infinity)), infinity, b.Mul(larger, factor))
}
