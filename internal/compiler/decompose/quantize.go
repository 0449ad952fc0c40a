package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var quantizeRules = rules{
	tf.FakeQuantWithMinMaxArgs: mapping(func(e expansion, x *ir.Value) *ir.Value {
		low, high := e.op.Float("min"), e.op.Float("max")
		diag.Require(low < high, "min must be below max, but they are %v and %v", low, high)
		return e.fakeQuantize(x, e.ScalarLike(x, low), e.ScalarLike(x, high))
	}),
	tf.FakeQuantWithMinMaxVars:           mapping(fakeQuantizeVars),
	tf.FakeQuantWithMinMaxVarsPerChannel: mapping(fakeQuantizeVars),

	tf.QuantizeAndDequantizeV2: mapping(roundSymmetric), tf.QuantizeAndDequantizeV3: mapping(roundSymmetric),
	tf.QuantizeAndDequantizeV4: mapping(roundSymmetric), tf.Dequantize: mapping(dequantize),
}

func fakeQuantizeVars(e expansion, x *ir.Value) *ir.Value {
	low, high := e.in(1), e.in(2)
	return e.Select(e.And(e.Equal(low, 0), e.Equal(high, 0)), 0, e.fakeQuantize(x, low, high))
}

func (e expansion) fakeQuantize(x, low, high *ir.Value) *ir.Value {
	bits := e.op.Int("num_bits")
	diag.Require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, but is %d", bits)
	first, last := 0, 1<<bits-1
	if e.op.Bool("narrow_range") {
		first = 1
	}
	step, inverse := e.RealDiv(e.Sub(high, low), last-first), e.RealDiv(last-first, e.Sub(high, low))
	zeroPoint := e.Floor(e.Add(e.clip(e.Sub(first, e.RealDiv(low, step)), first, last), 0.5))
	low, high = e.Mul(e.Sub(first, zeroPoint), step), e.Mul(e.Sub(last, zeroPoint), step)
	steps := e.Mul(e.Sub(e.clip(x, low, high), low), inverse)
	return e.Mul(e.Floor(e.Add(e.Sub(steps, e.Sub(zeroPoint, first)), 0.5)), step)
}

func roundSymmetric(e expansion, x *ir.Value) *ir.Value {
	bits := e.op.Int("num_bits")
	if tf.HasOperand(e.op, "num_bits") {
		bits = e.ints(3)[0]
	}
	diag.Require(bits > 0 && bits < 62, "num_bits must be from 1 to 61, but is %d", bits)
	first, last := 0.0, math.Ldexp(1, bits)-1
	if e.op.Bool("signed_input") {
		first, last = -math.Ldexp(1, bits-1), math.Ldexp(1, bits-1)-1
		if e.op.Bool("narrow_range") {
			first++
		}
	}
	low, high := e.quantizedRange(x)
	// The end of the range that allows the smaller scale decides it.
	scaleFor := func(level float64, end *ir.Value) *ir.Value {
		return e.Select(e.Less(0, e.Mul(end, level)), e.RealDiv(level, end), x.Elem().GreatestFinite())
	}
	byLow, byHigh := scaleFor(first, low), scaleFor(last, high)
	lowDecides := e.Less(byLow, byHigh)
	step := e.Select(lowDecides, e.RealDiv(low, first), e.RealDiv(high, last))
	if e.op.Bool("range_given") {
		x = e.clip(x, e.Select(lowDecides, low, e.Mul(step, first)), e.Select(lowDecides, e.Mul(step, last), high))
	}
	levels := e.Mul(x, e.Min(byLow, byHigh))
	if tf.Choice(e.op, "round_mode", "HALF_TO_EVEN", "HALF_UP") == "HALF_UP" {
		return e.Mul(e.Floor(e.Add(levels, 0.5)), step)
	}
	return e.Mul(e.Op(tf.Round, levels), step)
}

func (e expansion) quantizedRange(x *ir.Value) (low, high *ir.Value) {
	low, high = e.in(1), e.in(2)
	across := dense.Iota(x.Rank())
	if axis := e.op.Int("axis"); axis >= 0 {
		across = otherAxes(x.Rank(), ir.Axis(axis, x.Rank()))
		if e.op.Bool("range_given") {
			return e.Along(low, axis, x.Rank()), e.Along(high, axis, x.Rank())
		}
	}
	if e.op.Bool("range_given") {
		return low, high
	}
	return e.Reduce(tf.Min, x, true, across...), e.Reduce(tf.Max, x, true, across...)
}

func dequantize(e expansion, stored *ir.Value) *ir.Value {
	diag.Require(stored.Type().IsInteger(), "Dequantize takes integers, not %s", stored.Elem().Describe())
	x, low, high := e.Cast(stored, ir.F32), e.in(1), e.in(2)
	if axis := e.op.Int("axis"); axis != -1 {
		low, high = e.Along(low, ir.Axis(axis, x.Rank()), x.Rank()), e.Along(high, ir.Axis(axis, x.Rank()), x.Rank())
	} else {
		low, high = e.ReshapeTo(low), e.ReshapeTo(high)
	}
	least, greatest := stored.Elem().IntRange()
	first, last := float64(least), float64(greatest)
	step := e.RealDiv(e.Sub(high, low), last-first)
	switch tf.Choice(e.op, "mode", "MIN_COMBINED", "MIN_FIRST", "SCALED") {
	case "SCALED":
		if step = e.RealDiv(high, last); first < 0 && e.op.Bool("narrow_range") {
			step = e.Max(step, e.RealDiv(low, first+1))
		} else if first < 0 {
			step = e.Max(step, e.RealDiv(low, first))
		}
		return e.Cast(e.Mul(x, step), e.elem())
	case "MIN_FIRST": // The range starts at a whole number of steps, so that zero is exact.
		steps := e.RealDiv(low, step)
		rounded := e.RoundAway(steps)
		low = e.Select(e.Equal(step, 0), low, e.Mul(rounded, step))
	}
	return e.Cast(e.Add(low, e.Mul(e.Sub(x, first), step)), e.elem())
}
