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
		return e.fakeQuantize(x, e.like(x, low), e.like(x, high))
	}),
	tf.FakeQuantWithMinMaxVars: mapping(fakeQuantizeVars), tf.FakeQuantWithMinMaxVarsPerChannel: mapping(fakeQuantizeVars),

	tf.QuantizeAndDequantizeV2: mapping(roundSymmetric), tf.QuantizeAndDequantizeV3: mapping(roundSymmetric),
	tf.QuantizeAndDequantizeV4: mapping(roundSymmetric), tf.Dequantize: mapping(dequantize),
}

func fakeQuantizeVars(e expansion, x *ir.Value) *ir.Value {
	low, high := e.in(1), e.in(2)
	return e.where(e.and(e.eq(low, 0), e.eq(high, 0)), 0, e.fakeQuantize(x, low, high))
}

func (e expansion) fakeQuantize(x, low, high *ir.Value) *ir.Value {
	bits := e.op.Int("num_bits")
	diag.Require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, but is %d", bits)
	first, last := 0, 1<<bits-1
	if e.op.Bool("narrow_range") {
		first = 1
	}
	step, inverse := e.div(e.sub(high, low), last-first), e.div(last-first, e.sub(high, low))
	zeroPoint := e.floor(e.add(e.clip(e.sub(first, e.div(low, step)), first, last), 0.5))
	low, high = e.mul(e.sub(first, zeroPoint), step), e.mul(e.sub(last, zeroPoint), step)
	steps := e.mul(e.sub(e.clip(x, low, high), low), inverse)
	return e.mul(e.floor(e.add(e.sub(steps, e.sub(zeroPoint, first)), 0.5)), step)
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
		return e.where(e.lt(0, e.mul(end, level)), e.div(level, end), tf.GreatestFinite(x.Elem()))
	}
	byLow, byHigh := scaleFor(first, low), scaleFor(last, high)
	lowDecides := e.lt(byLow, byHigh)
	step := e.where(lowDecides, e.div(low, first), e.div(high, last))
	if e.op.Bool("range_given") {
		x = e.clip(x, e.where(lowDecides, low, e.mul(step, first)), e.where(lowDecides, e.mul(step, last), high))
	}
	levels := e.mul(x, e.min(byLow, byHigh))
	if tf.Choice(e.op, "round_mode", "HALF_TO_EVEN", "HALF_UP") == "HALF_UP" {
		return e.mul(e.floor(e.add(levels, 0.5)), step)
	}
	return e.mul(e.do(tf.Round, levels), step)
}

func (e expansion) quantizedRange(x *ir.Value) (low, high *ir.Value) {
	low, high = e.in(1), e.in(2)
	across := dense.Iota(x.Rank())
	if axis := e.op.Int("axis"); axis >= 0 {
		across = otherAxes(x.Rank(), ir.Axis(axis, x.Rank()))
		if e.op.Bool("range_given") {
			return e.along(low, axis, x.Rank()), e.along(high, axis, x.Rank())
		}
	}
	if e.op.Bool("range_given") {
		return low, high
	}
	return e.reduce(tf.Min, x, true, across...), e.reduce(tf.Max, x, true, across...)
}

func dequantize(e expansion, stored *ir.Value) *ir.Value {
	diag.Require(stored.Type().IsInteger(), "Dequantize takes integers, not %s", stored.Elem().Describe())
	x, low, high := e.cast(stored, ir.F32), e.in(1), e.in(2)
	if axis := e.op.Int("axis"); axis != -1 {
		low, high = e.along(low, ir.Axis(axis, x.Rank()), x.Rank()), e.along(high, ir.Axis(axis, x.Rank()), x.Rank())
	} else {
		low, high = e.reshapeTo(low), e.reshapeTo(high)
	}
	least, greatest := stored.Elem().IntRange()
	first, last := float64(least), float64(greatest)
	step := e.div(e.sub(high, low), last-first)
	switch tf.Choice(e.op, "mode", "MIN_COMBINED", "MIN_FIRST", "SCALED") {
	case "SCALED":
		if step = e.div(high, last); first < 0 && e.op.Bool("narrow_range") {
			step = e.max(step, e.div(low, first+1))
		} else if first < 0 {
			step = e.max(step, e.div(low, first))
		}
		return e.cast(e.mul(x, step), e.elem())
	case "MIN_FIRST": // The range starts at a whole number of steps, so that zero is exact.
		steps := e.div(low, step)
		rounded := e.mul(e.do(tf.Sign, steps), e.floor(e.add(e.abs(steps), 0.5)))
		low = e.where(e.eq(step, 0), low, e.mul(rounded, step))
	}
	return e.cast(e.add(low, e.mul(e.sub(x, first), step)), e.elem())
}
