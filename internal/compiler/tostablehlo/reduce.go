package tostablehlo

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var reduceRules = rules{
	tf.Sum: reducing(hlo.Add), tf.Prod: reducing(hlo.Mul), tf.Max: reducing(hlo.Max), tf.Min: reducing(hlo.Min),
	tf.All: reducing(hlo.And), tf.Any: reducing(hlo.Or), tf.Mean: widening(mean),
	tf.ArgMax: argument(hlo.Max), tf.ArgMin: argument(hlo.Min),

	tf.Cumsum:              scanning(0, lowering.Add),
	tf.Cumprod:             scanning(1, lowering.Mul),
	tf.CumulativeLogsumexp: scanning(math.Inf(-1), logAddExp),

	tf.Softmax: widening(func(l lowering, x *ir.Value) *ir.Value {
		powers := l.Exp(l.Sub(x, l.acrossRows(hlo.Max, x)))
		return l.Div(powers, l.acrossRows(hlo.Add, powers))
	}),
	tf.LogSoftmax: widening(func(l lowering, x *ir.Value) *ir.Value {
		last := ir.Axis(-1, x.Rank())
		shifted := l.Sub(x, l.acrossRows(hlo.Max, x))
		return l.Sub(shifted, l.restored(l.Log(l.Reduce(hlo.Add, l.Exp(shifted), last)), x.Shape(), last))
	}),
}

// widening is the rule of an op that computes 16-bit floats in float32.
func widening(f func(l lowering, x *ir.Value) *ir.Value) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value { return l.Convert(f(l, l.widened(x)), l.elem()) })
}

// acrossRows reduces the last axis of x, and repeats the result along it.
func (l lowering) acrossRows(combine *ir.Def, x *ir.Value) *ir.Value {
	last := ir.Axis(-1, x.Rank())
	return l.restored(l.Reduce(combine, x, last), x.Shape(), last)
}

func reducing(combine *ir.Def) rule {
	return widening(func(l lowering, x *ir.Value) *ir.Value {
		return reshape(l, l.Reduce(combine, x, tf.Axes(l.ints(1), x.Rank())...))
	})
}

func mean(l lowering, x *ir.Value) *ir.Value {
	axes := tf.Axes(l.ints(1), x.Rank())
	count := dense.Count(dense.Pick(x.Shape(), axes))
	switch {
	case x.Type().IsUnsigned():
		x, count = l.Convert(x, ir.U64), max(count, 1)
	case x.Type().IsInteger():
		x, count = l.Convert(x, ir.I64), max(count, 1)
	}
	sum := l.Reduce(hlo.Add, x, axes...)
	return reshape(l, l.Div(sum, l.Like(sum, float64(count))))
}

// argument finds the best element, and then the first index that holds it. NaN is never the best.
func argument(best *ir.Def) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value {
		axis := l.axis(1, x)
		diag.Require(x.Dim(axis) > 0, "%s is given no elements along axis %d", l.op.Def.ShortName(), axis)
		if x.Type().IsFloat() {
			x = l.Select(l.IsNaN(x), l.Identity(best, x.Elem()), x)
		}
		holdsBest := l.Eq(x, l.restored(l.Reduce(best, x, axis), x.Shape(), axis))
		index := l.Iota(x.Type().WithElem(ir.I32), axis)
		candidates := l.Select(holdsBest, index, l.Like(index, float64(x.Dim(axis))))
		return l.Convert(l.Reduce(hlo.Min, candidates, axis), l.elem())
	})
}

// scanning doubles, step by step, the number of elements that each total covers.
func scanning(identity float64, combine func(l lowering, x, y *ir.Value) *ir.Value) rule {
	return widening(func(l lowering, x *ir.Value) *ir.Value {
		axis := l.axis(1, x)
		size, none := x.Dim(axis), make([]int, x.Rank())
		delayed := func(x *ir.Value, steps int) *ir.Value {
			if l.op.Bool("reverse") {
				kept := l.SliceAxis(x, axis, steps, size)
				return l.Pad(kept, l.Scalar(x.Elem(), identity), nil, with(none, axis, steps), nil)
			}
			kept := l.SliceAxis(x, axis, 0, size-steps)
			return l.Pad(kept, l.Scalar(x.Elem(), identity), with(none, axis, steps), nil, nil)
		}
		if l.op.Bool("exclusive") {
			x = delayed(x, 1)
		}
		for covered := 1; covered < size; covered *= 2 {
			x = combine(l, x, delayed(x, covered))
		}
		return x
	})
}

func logAddExp(l lowering, x, y *ir.Value) *ir.Value {
	high, low := l.Max(x, y), l.Min(x, y)
	return l.Select(l.IsFinite(high), l.Add(high, l.Log1p(l.Exp(l.Sub(low, high)))), high)
}
