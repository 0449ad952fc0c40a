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
			sum = e.add(sum, term)
		}
		return sum
	}),
	tf.Reciprocal:       mapping(func(e expansion, x *ir.Value) *ir.Value { return e.div(1, x) }),
	tf.ClipByValue:      mapping(func(e expansion, x *ir.Value) *ir.Value { return e.clip(x, e.in(1), e.in(2)) }),
	tf.ApproximateEqual: pairwise(approximateEqual),

	tf.IsNan:    mapping(func(e expansion, x *ir.Value) *ir.Value { return e.do(tf.NotEqual, x, x) }),
	tf.IsInf:    mapping(func(e expansion, x *ir.Value) *ir.Value { return e.eq(e.abs(x), math.Inf(1)) }),
	tf.IsFinite: mapping(func(e expansion, x *ir.Value) *ir.Value { return e.lt(e.abs(x), math.Inf(1)) }),

	tf.DivNoNan: pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(y, e.div(x, y)) }),
	tf.MulNoNan: pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(y, e.mul(x, y)) }),
	tf.Xdivy:    pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.div(x, y)) }),
	tf.Xlogy:    pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.mul(x, e.log(y))) }),
	tf.Xlog1py:  pairwise(func(e expansion, x, y *ir.Value) *ir.Value { return e.zeroWith(x, e.mul(x, e.log1p(y))) }),

	tf.Conj: mapping(func(e expansion, z *ir.Value) *ir.Value {
		x, y := e.parts(z)
		return e.typed(tf.Complex, z.Elem(), x, e.neg(y))
	}),
	tf.Angle: mapping(func(e expansion, z *ir.Value) *ir.Value {
		x, y := e.parts(z)
		return e.do(tf.Atan2, y, x)
	}),

	tf.L2Loss: widening(func(e expansion, x *ir.Value) *ir.Value {
		return e.mul(e.reduce(tf.Sum, e.reshapeTo(e.mul(x, x), -1), false, 0), 0.5)
	}),
	tf.EuclideanNorm: widening(func(e expansion, x *ir.Value) *ir.Value {
		sum := e.Make(tf.Sum, ir.Attrs{"keep_dims": e.op.Bool("keep_dims")}, e.mul(x, e.conjugate(x)), e.in(1))
		if x.Type().IsInteger() {
			sum = e.cast(sum, ir.F64)
		}
		return e.sqrt(sum)
	}),
	tf.LinSpace: pairwise(linSpace),
	tf.Cross:    pairwise(cross),
}

// zeroWith returns value, but zero wherever x is.
func (e expansion) zeroWith(x, value *ir.Value) *ir.Value { return e.where(e.eq(x, 0), 0, value) }

func (e expansion) parts(z *ir.Value) (x, y *ir.Value) {
	return e.typed(tf.Real, z.Type().Real(), z), e.typed(tf.Imag, z.Type().Real(), z)
}

func approximateEqual(e expansion, x, y *ir.Value) *ir.Value {
	return e.lt(e.abs(e.sub(x, y)), e.op.Float("tolerance"))
}

func linSpace(e expansion, start, stop *ir.Value) *ir.Value {
	count := e.ints(2)[0]
	diag.Require(count > 0, "num must be positive, but is %d", count)
	if count == 1 {
		return e.reshapeTo(start, 1)
	}
	steps := e.cast(e.iota(e.size(count-1)), start.Elem())
	return e.concat(0, e.add(start, e.mul(steps, e.div(e.sub(stop, start), count-1))), e.reshapeTo(stop, 1))
}

func cross(e expansion, x, y *ir.Value) *ir.Value {
	ir.SameSize(x.Dim(-1), 3)
	last, next, previous := x.Rank()-1, e.int32s(1, 2, 0), e.int32s(2, 0, 1)
	return e.sub(e.mul(e.gather(x, next, last, 0), e.gather(y, previous, last, 0)), e.mul(e.gather(x, previous, last, 0), e.gather(y, next, last, 0)))
}
