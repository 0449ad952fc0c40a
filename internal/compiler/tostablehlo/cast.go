package tostablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var castRules = rules{
	tf.Cast:    mapping(cast),
	tf.Bitcast: mapping(bitcast),
	tf.ToBool: mapping(func(l lowering, x *ir.Value) *ir.Value {
		if x.Rank() > 0 {
			return l.Scalar(ir.I1, float64(x.Type().Count()))
		} else if x.Elem() == ir.I1 {
			return x
		}
		return l.Ne(x, l.Like(x, 0))
	}),
}

func cast(l lowering, x *ir.Value) *ir.Value {
	to := l.elem()
	if x.Type().IsComplex() && !to.IsComplex() {
		x = l.Real(x)
	}
	// A float that does not fit a small integer wraps in TensorFlow, which goes through a wider one.
	switch dropped := x.Elem().MantissaBits() - to.MantissaBits(); {
	case !x.Type().IsFloat():
	case to.IsInteger() && to.Width() < 32:
		x = l.Convert(x, ir.I32)
	case to == ir.U32:
		x = l.Convert(x, ir.I64)
	case to.IsFloat() && dropped > 0 && l.op.Bool("Truncate"):
		bits := l.Bitcast(x, ir.Signed(x.Type().Width()))
		x = l.Select(l.IsNaN(x), x, l.Bitcast(l.And(bits, l.LikeInt(bits, -1<<dropped)), x.Elem()))
	}
	return l.Convert(x, to)
}

// bitcast goes through the parts of complex numbers, which StableHLO does not reinterpret as a whole.
func bitcast(l lowering, x *ir.Value) *ir.Value {
	to := l.elem()
	diag.Unsupported.Require(to != ir.I1 || x.Elem() == ir.I1, "Bitcast to bool is not supported")
	switch {
	case x.Elem() == to:
		return x
	case x.Elem() == ir.I1:
		x = l.Convert(x, ir.U8)
	case x.Type().IsComplex():
		column := append(x.Shape(), 1)
		x = l.Concatenate(x.Rank(), l.Reshape(l.Real(x), column...), l.Reshape(l.Imag(x), column...))
	}
	if pieces := to.Real().Width() / x.Type().Width(); pieces > 1 {
		x = l.Reshape(x, x.Type().Count()/pieces, pieces)
	}
	x = l.Bitcast(x, to.Real())
	if to.IsComplex() {
		pairs := l.Reshape(x, l.typ().Count(), 2)
		x = l.Complex(l.SliceAxis(pairs, 1, 0, 1), l.SliceAxis(pairs, 1, 1, 2))
	}
	return l.Reshape(x, l.shape()...)
}
