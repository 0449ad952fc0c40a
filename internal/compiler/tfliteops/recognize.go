package tfliteops

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Recognize runs before constants are folded into layers, which would take the spellings apart.
var Recognize = &ir.Pass{
	Name: "recognize-activations", Optional: true,
	Doc: "Turns the tf ops that compute hard-swish, GELU, PReLU, " +
		"a clamp or an L2 norm into the builtin for it, and shortens layer norms.",
	Patterns: []ir.Pattern{
		recognizing("gated", gated, tf.Mul, tf.RealDiv),
		recognizing("prelu", prelu, tf.Add, tf.AddV2, tf.Sub),
		recognizing("centre-first", centreFirst, tf.Add, tf.AddV2),
		recognizing("leaky-relu", leakyRelu, tf.Maximum),
		recognizing("unit-clamp", unitClamp, tf.Maximum, tf.Minimum, tf.ClipByValue),
	},
}

func recognizing(name string, build func(builder, *ir.Op) *ir.Value, on ...*ir.Def) ir.Pattern {
	return ir.Pattern{Name: name, On: on, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		if op.Out(0).Elem() != ir.F32 {
			return false
		}
		d, _ := one(build).draft(op)
		return d.adopt(r, op)
	}}
}

// term is a number times a product of values.
type term struct {
	coefficient float64
	factors     []*ir.Value
}

// maxFactors bounds the search in a long product.
const maxFactors = 8

// termOf multiplies out the op that gives v, and the ops below it that nothing else reads.
func termOf(v *ir.Value) term {
	t, steps := term{coefficient: 1}, 2*maxFactors
	var include func(v *ir.Value, top bool)
	include = func(v *ir.Value, top bool) {
		op := v.From(tf.Mul, tf.RealDiv, tf.Neg, tf.Square, tf.Pow)
		if number, ok := tfbuild.Uniform(v); ok && v.Rank() == 0 {
			t.coefficient *= number
			return
		}
		if steps--; op == nil || !top && !v.HasOneUse() || steps < 0 {
			t.factors = append(t.factors, v)
			return
		}
		number, isNumber := tfbuild.Uniform(op.In(-1))
		switch isNumber = isNumber && op.In(-1).Rank() == 0; {
		case op.Is(tf.Mul):
			include(op.In(0), false)
			include(op.In(1), false)
		case op.Is(tf.Neg):
			t.coefficient *= -1
			include(op.In(0), false)
		case op.Is(tf.Square):
			t.factors = append(t.factors, op.In(0), op.In(0))
		case op.Is(tf.RealDiv) && isNumber:
			t.coefficient /= number
			include(op.In(0), false)
		case op.Is(tf.Pow) && isNumber && number == 3:
			t.factors = append(t.factors, op.In(0), op.In(0), op.In(0))
		default:
			t.factors = append(t.factors, v)
		}
	}
	include(v, true)
	return t
}

func near(a, b float64) bool { return math.Abs(a-b) <= 3e-7*math.Abs(b) }

// is reports whether the term is a coefficient times these factors.
func (t term) is(coefficient float64, factors ...*ir.Value) bool {
	return near(t.coefficient, coefficient) && slices.Equal(t.factors, factors)
}

// plus returns the y for which v is y plus a number, or nil.
func plus(v *ir.Value, number float64) *ir.Value {
	if y, constant := tfbuild.WithConstant(v.From(tf.Add, tf.AddV2)); y != nil && tfbuild.Is(constant, number) {
		return y
	}
	return nil
}

// input returns the operand of the def that gives v. It returns nil if there is none, or if v is nil.
func input(v *ir.Value, def *ir.Def) *ir.Value {
	if v == nil || v.From(def) == nil {
		return nil
	}
	return v.Producer().In(0)
}

// gated recognizes the functions that are x times a function of x.
func gated(b builder, op *ir.Op) *ir.Value {
	t := termOf(op.Out(0))
	only(len(t.factors) == 2)
	for i, x := range t.factors {
		def, attrs, coefficient := gateOf(x, t.factors[1-i])
		if def == nil {
			continue
		}
		y := b.builtin(def, op, attrs, x)[0]
		if near(t.coefficient, coefficient) {
			return y
		}
		// A reader that goes on multiplying may bring the rest of the coefficient.
		uses := op.Out(0).Uses()
		only(len(uses) != 1 || !uses[0].Op.Is(tf.Mul, tf.RealDiv) || len(termOf(uses[0].Op.Out(0)).factors) != 2)
		return b.Mul(y, t.coefficient/coefficient)
	}
	only(false)
	return nil
}

// gateOf returns the builtin that is x times gate times a coefficient, or nil.
func gateOf(x, gate *ir.Value) (def *ir.Def, attrs ir.Attrs, coefficient float64) {
	if shifted := input(gate, tf.Relu6); shifted != nil && plus(shifted, 3) == x {
		return tfl.HardSwish, nil, 1.0 / 6
	}
	if y := input(plus(gate, 1), tf.Erf); y != nil && termOf(y).is(1/math.Sqrt2, x) {
		return tfl.Gelu, nil, 0.5
	}
	if y := input(gate, tf.Erfc); y != nil && termOf(y).is(-1/math.Sqrt2, x) {
		return tfl.Gelu, nil, 0.5
	}
	if y := input(plus(gate, 1), tf.Tanh); y != nil && isGeluCubic(termOf(y), x) {
		return tfl.Gelu, ir.Attrs{"approximate": true}, 0.5
	}
	if y := input(gate, tf.Rsqrt); y != nil && isSquaredNorm(y, x) {
		return tfl.L2Normalization, nil, 1
	}
	return nil, nil, 0
}

func isGeluCubic(t term, x *ir.Value) bool {
	if len(t.factors) != 1 || !near(t.coefficient, geluScale) || t.factors[0].From(tf.Add, tf.AddV2) == nil {
		return false
	}
	terms := t.factors[0].Producer().Operands()
	linear := slices.Index(terms, x)
	return linear >= 0 && termOf(terms[1-linear]).is(geluCube, x, x, x)
}

func isSquaredNorm(v, x *ir.Value) bool {
	sum, epsilon := tfbuild.WithConstant(v.From(tf.Maximum))
	squares := input(sum, tf.Sum)
	if squares == nil || !tfbuild.Near(epsilon, l2Epsilon) || !sum.Producer().Bool("keep_dims") || x.Rank() < 1 {
		return false
	}
	axes, _ := sum.Producer().In(1).Ints()
	return slices.Equal(tf.Axes(axes, x.Rank()), []int{x.Rank() - 1}) && termOf(squares).is(1, x, x)
}

// prelu recognizes relu(x) + slope*min(x, 0), where the minimum may be written -relu(-x).
func prelu(b builder, op *ir.Op) *ir.Value {
	x, t := input(op.In(0), tf.Relu), termOf(op.In(1))
	if x == nil && !op.Is(tf.Sub) {
		x, t = input(op.In(1), tf.Relu), termOf(op.In(0))
	}
	only(x != nil && len(t.factors) == 2)
	below, slope := t.factors[0], t.factors[1]
	if below.Constant() != nil {
		below, slope = slope, below
	}
	if op.Is(tf.Sub) {
		t.coefficient *= -1
	}
	if input(input(below, tf.Relu), tf.Neg) == x {
		t.coefficient *= -1
	} else {
		y, zero := tfbuild.WithConstant(below.From(tf.Minimum))
		only(y == x && tfbuild.Is(zero, 0))
	}
	only(slope.Constant() != nil && tfbuild.Within(slope, x))
	return b.builtin(tfl.Prelu, op, nil, x, b.Mul(slope, t.coefficient))[0]
}

// centreFirst recognizes x*s + (shift - mean*s), as Keras writes a norm, and takes the mean off x itself.
// That is fewer ops, and rounds less once they are quantized.
func centreFirst(b builder, op *ir.Op) *ir.Value {
	scaled, offset := tfbuild.Sole(op.In(0), tf.Mul), tfbuild.Sole(op.In(1), tf.Add, tf.AddV2, tf.Sub)
	only(scaled != nil && offset != nil)
	x, scale := scaled.In(0), scaled.In(1)
	product, shift, sign := offset.In(0), offset.In(1), -1.0
	if offset.Is(tf.Sub) {
		product, shift, sign = shift, product, 1
	}
	t := termOf(product)
	only(product.HasOneUse() && len(t.factors) == 2 && t.is(sign, t.factors[0], scale))
	only(t.factors[0].From(tf.Mean) != nil)
	return b.Add(b.Mul(b.Sub(x, t.factors[0]), scale), shift)
}

// leakyRelu recognizes max(x, alpha*x).
func leakyRelu(b builder, op *ir.Op) *ir.Value {
	x, t := op.In(0), termOf(op.In(1))
	if !slices.Equal(t.factors, []*ir.Value{x}) {
		x, t = op.In(1), termOf(op.In(0))
	}
	only(slices.Equal(t.factors, []*ir.Value{x}) && t.coefficient > 0 && t.coefficient < 1)
	return b.Op(tf.LeakyRelu, ir.Attrs{"alpha": float32(t.coefficient)}, x)
}

func unitClamp(b builder, op *ir.Op) *ir.Value {
	var low, high *ir.Value
	x, bound := tfbuild.WithConstant(op)
	only(x != nil)
	switch {
	case op.Is(tf.ClipByValue):
		low, high = bound, op.In(2)
	case op.Is(tf.Maximum):
		low = bound
		x, high = tfbuild.WithConstant(tfbuild.Sole(x, tf.Minimum))
	case tfbuild.Sole(x, tf.Relu) != nil:
		x, low, high = x.Producer().In(0), b.Scalar(ir.F32, 0), bound
	default:
		high = bound
		x, low = tfbuild.WithConstant(tfbuild.Sole(x, tf.Maximum))
	}
	only(x != nil && tfbuild.Is(high, 1) && tfbuild.Within(high, x) && (tfbuild.Is(low, 0) || tfbuild.Is(low, -1)))
	if tfbuild.Is(low, 0) {
		return b.builtin(tfl.Relu0To1, op, nil, x)[0]
	}
	return b.builtin(tfl.ReluN1To1, op, nil, x)[0]
}
