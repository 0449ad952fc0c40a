package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var arithmeticRules = rules{
	tf.AddN: mapping(func(e expansion, sum *ir.Value) *ir.Value {
		for _, term := range e.op.Operands()[1:] {
			sum = e.Add(sum, term)
		}
		return sum
	}),
	tf.Reciprocal:       mapping(func(e expansion, x *ir.Value) *ir.Value { return e.RealDiv(1, x) }),
	tf.ClipByValue:      mapping(func(e expansion, x *ir.Value) *ir.Value { return e.clip(x, e.in(1), e.in(2)) }),
	tf.ApproximateEqual: pairwise(approximateEqual),

	tf.IsNan:    mapping(func(e expansion, x *ir.Value) *ir.Value { return e.Op(tf.NotEqual, x, x) }),
	tf.IsInf:    mapping(func(e expansion, x *ir.Value) *ir.Value { return e.Equal(e.Abs(x), math.Inf(1)) }),
	tf.IsFinite: mapping(func(e expansion, x *ir.Value) *ir.Value { return e.Less(e.Abs(x), math.Inf(1)) }),

	tf.DivNoNan: pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(y, e.RealDiv(x, y)) }),
	tf.MulNoNan: pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(y, e.Mul(x, y)) }),
	tf.Xdivy:    pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.RealDiv(x, y)) }),
	tf.Xlogy:    pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.Mul(x, e.Log(y))) }),
	tf.Xlog1py:  pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.Mul(x, e.Log1p(y))) }),

	tf.Conj: mapping(func(e expansion, z *ir.Value) *ir.Value {
		x, y := e.parts(z)
		return e.typed(tf.Complex, z.Elem(), x, e.Neg(y))
	}),
	tf.Angle: mapping(func(e expansion, z *ir.Value) *ir.Value {
		x, y := e.parts(z)
		return e.Op(tf.Atan2, y, x)
	}),

	tf.L2Loss: widening(func(e expansion, x *ir.Value) *ir.Value {
		return e.Mul(e.Reduce(tf.Sum, e.ReshapeTo(e.Mul(x, x), -1), false, 0), 0.5)
	}),
	tf.EuclideanNorm: widening(func(e expansion, x *ir.Value) *ir.Value {
		sum := e.Make(tf.Sum, ir.Attrs{"keep_dims": e.op.Bool("keep_dims")}, e.Mul(x, e.conjugate(x)), e.in(1))
		if x.Type().IsInteger() {
			sum = e.Cast(sum, ir.F64)
		}
		return e.Sqrt(sum)
	}),
	tf.LinSpace: pairwise(linSpace),
	tf.Cross:    pairwise(cross),
}

// zeroWith returns value, but zero wherever x is.
func (e expansion) zeroWith(x, value *ir.Value) *ir.Value { return e.Select(e.Equal(x, 0), 0, value) }

func (e expansion) parts(z *ir.Value) (x, y *ir.Value) {
	return e.typed(tf.Real, z.Type().Real(), z), e.typed(tf.Imag, z.Type().Real(), z)
}

func approximateEqual(e expansion, x, y *ir.Value) *ir.Value {
	return e.Less(e.Abs(e.Sub(x, y)), e.op.Float("tolerance"))
}

func linSpace(e expansion, start, stop *ir.Value) *ir.Value {
	count := e.ints(2)[0]
	diag.Require(count > 0, "num must be positive, but is %d", count)
	if count == 1 {
		return e.ReshapeTo(start, 1)
	}
	steps := e.Cast(e.Iota(e.Fixed(count-1)), start.Elem())
	return e.Concat(0, e.Add(start, e.Mul(steps, e.RealDiv(e.Sub(stop, start), count-1))), e.ReshapeTo(stop, 1))
}

func cross(e expansion, x, y *ir.Value) *ir.Value {
	ir.SameSize(x.Dim(-1), 3)
	last, next, previous := x.Rank()-1, e.Int32s(1, 2, 0), e.Int32s(2, 0, 1)
	forward := e.Mul(e.Gather(x, next, last), e.Gather(y, previous, last))
	backward := e.Mul(e.Gather(x, previous, last), e.Gather(y, next, last))
	return e.Sub(forward, backward)
}
