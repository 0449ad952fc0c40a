// Package fakequant finds the quantization in StableHLO programs that write it as plain arithmetic, and hands
// what quantized programs state to the quantizer.
package fakequant

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Compose goes by what the arithmetic does, not by the names of functions, so it inlines them first.
var Compose = &ir.Pass{
	Name: "compose-uniform-quantized-type",
	Doc:  "Turns StableHLO that scales, rounds and multiplies small integers into ops on uniform quantized types.",
	Run:  func(env *ir.Env, m ir.Module) error { return env.Run(m, passes.InlineAll) },
	Patterns: []ir.Pattern{
		{Name: "dequantize", On: []*ir.Def{hlo.Mul, hlo.Div}, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			y := composer{hlo.Builder{Builder: r.Builder}, r.Env}.scaled(op)
			return y != nil && r.Replace(op, y)
		}},
		{Name: "quantized-product", On: []*ir.Def{hlo.UniformQuantize}, Rewrite: quantizedProduct},
	},
}

type composer struct {
	hlo.Builder
	env *ir.Env
}

// maxDepth bounds the ops through which a value is followed.
const maxDepth = 8

// constant returns what a value is if it follows from constants alone, or nil.
func (c composer) constant(v *ir.Value, depth int) *ir.Constant {
	op := v.Producer()
	computable := op != nil && op.Has(ir.Pure) && len(op.Regions()) == 0
	if v.Constant() != nil || !computable || depth == 0 || c.env.Evaluator == nil {
		return v.Constant()
	}
	var operands []*ir.Constant
	for _, operand := range op.Operands() {
		if operands = append(operands, c.constant(operand, depth-1)); operands[len(operands)-1] == nil {
			return nil
		}
	}
	if results, ok := c.env.Evaluator.Evaluate(op, operands); ok {
		return results[v.Index()]
	}
	return nil
}

// numbers returns the elements of a constant of plain real numbers, or nil.
func (c composer) numbers(v *ir.Value) []float64 {
	if known := c.constant(v, maxDepth); known != nil && (v.Type().IsFloat() || v.Type().IsInteger()) {
		return dense.Numbers[float64](known.Must())
	}
	return nil
}

// along returns the number at each index of an axis, or with an axis of -1 the only number. It returns nil
// if the numbers differ in another way.
func along(numbers []float64, shape []int, axis int) []float64 {
	if len(numbers) == 0 {
		return nil
	}
	inner, found := max(dense.Count(shape[axis+1:]), 1), []float64{numbers[0]}
	for i := 1; axis >= 0 && i < shape[axis]; i++ {
		found = append(found, numbers[i*inner])
	}
	for i, x := range numbers {
		if x != found[i/inner%len(found)] {
			return nil
		}
	}
	return found
}

// withConstant splits a binary op into a value and the elements of its other, constant operand.
func (c composer) withConstant(op *ir.Op) (x *ir.Value, numbers []float64) {
	if numbers = c.numbers(op.In(1)); numbers == nil && op.Has(ir.Commutative) {
		return op.In(1), c.numbers(op.In(0))
	}
	return op.In(0), numbers
}

// withNumber is withConstant for the def that gives v, and a constant whose elements are all the same.
func (c composer) withNumber(v *ir.Value, defs ...*ir.Def) (x *ir.Value, number float64) {
	if op := v.From(defs...); op != nil {
		if x, numbers := c.withConstant(op); along(numbers, v.Shape(), -1) != nil {
			return x, numbers[0]
		}
	}
	return nil, 0
}

// rounding is a real tensor that is rounded to small integers.
type rounding struct {
	real *ir.Value
	ir.Quant
}

// roundingOf recognizes convert(clamp(round(x/scale + zero))), where the zero point and the clamp may also
// come after the rounding. It returns nil for anything else.
func (c composer) roundingOf(stored *ir.Value) *rounding {
	if !stored.Type().IsInteger() || stored.Type().Width() > 16 || stored.From(hlo.Convert) == nil {
		return nil
	}
	v, low, high, zero, rounded := stored.Producer().In(0), math.Inf(-1), math.Inf(1), 0.0, false
	for range maxDepth {
		op := v.Producer()
		x, number := c.withNumber(v, hlo.Add, hlo.Max, hlo.Min, hlo.Mul, hlo.Div)
		switch {
		case v.From(hlo.Convert) != nil && v.Elem() == ir.I32:
			x = op.In(0)
		case v.From(hlo.RoundEven) != nil:
			x, rounded = op.In(0), true
		case v.From(hlo.Clamp) != nil &&
			along(c.numbers(op.In(0)), nil, -1) != nil && along(c.numbers(op.In(2)), nil, -1) != nil:
			x, low, high = op.In(1), max(low, c.numbers(op.In(0))[0]+zero), min(high, c.numbers(op.In(2))[0]+zero)
		case x == nil:
			return nil
		case op.Is(hlo.Add):
			zero += number
		case op.Is(hlo.Max):
			low = max(low, number+zero)
		case op.Is(hlo.Min):
			high = min(high, number+zero)
		default:
			if op.Is(hlo.Mul) {
				number = 1 / number
			}
			least, most := stored.Type().IntRange()
			fractional := slices.ContainsFunc([]float64{low, high, zero}, func(x float64) bool {
				return x != math.Trunc(x)
			})
			outOfRange := low < float64(least) || high > float64(most) || zero < low || zero > high
			if !rounded || x.Elem() != ir.F32 || fractional || !positive(number) || outOfRange {
				return nil
			}
			return &rounding{x, ir.Quant{
				Storage: stored.Elem(), Expressed: ir.F32, Min: int64(low), Max: int64(high), Axis: -1,
				Scales: []float64{float64(float32(number))}, ZeroPoints: []int64{int64(zero)},
			}}
		}
		v = x
	}
	return nil
}

func positive(x float64) bool { return x > 0 && !math.IsInf(x, 0) }

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*math.Abs(b) }

// widened reports whether v is its operand in a type that holds it exactly, as far as small integers go.
func widened(v *ir.Value) bool {
	op := v.From(hlo.Convert)
	return op != nil && (v.Elem() == ir.F32 || v.Elem() == ir.I32) && op.In(0).Type().IsInteger()
}

// stepsOf recognizes the integers of a rounding, less an offset, in a wider type.
func (c composer) stepsOf(v *ir.Value) (r *rounding, offset float64) {
	for range maxDepth {
		x, number := c.withNumber(v, hlo.Sub, hlo.Add)
		switch {
		case widened(v):
			v = v.Producer().In(0)
		case x != nil && v.Type().Width() >= 32:
			if v.From(hlo.Add) != nil {
				number = -number
			}
			v, offset = x, offset+number
		default:
			return c.roundingOf(v), offset
		}
	}
	return nil, 0
}

func (c composer) dequantized(q *ir.Value) *ir.Value {
	return c.MakeTyped(hlo.UniformDequantize, q.Type().WithElem(ir.F32), nil, q)
}

func (c composer) rounded(r *rounding) *ir.Value {
	return c.dequantized(c.MakeTyped(hlo.UniformQuantize, r.real.Type().WithElem(ir.Quantized(r.Quant)), nil, r.real))
}

// scaled recognizes the multiplication that makes real numbers of integers, or of their products.
func (c composer) scaled(op *ir.Op) *ir.Value {
	if op.Out(0).Elem() != ir.F32 || !op.Out(0).Type().Static() {
		return nil
	}
	steps, scales := c.withConstant(op)
	if scales == nil {
		return nil
	}
	for i := 0; i < len(scales) && op.Is(hlo.Div); i++ {
		scales[i] = 1 / scales[i]
	}
	if r, offset := c.stepsOf(steps); r != nil && offset == float64(r.ZeroPoints[0]) {
		if scale := along(scales, nil, -1); scale != nil && near(scale[0], r.Scales[0]) {
			return c.rounded(r)
		}
	}
	if widened(steps) && steps.Producer().In(0).Constant() != nil {
		for axis := -1; axis < steps.Rank(); axis++ {
			channelScales := along(scales, steps.Shape(), axis)
			if weights := c.weights(c.numbers(steps), steps.Shape(), axis, channelScales); weights != nil {
				return weights
			}
		}
	}
	return c.product(steps, scales)
}

// weights returns integers as a quantized constant, dequantized, or nil if they do not fit int8.
func (c composer) weights(integers []float64, shape []int, axis int, scales []float64) *ir.Value {
	unfit := func(x float64) bool { return x != math.Trunc(x) || x < math.MinInt8 || x > math.MaxInt8 }
	badScale := func(x float64) bool { return !positive(x) }
	if len(integers) == 0 || scales == nil ||
		slices.ContainsFunc(integers, unfit) || slices.ContainsFunc(scales, badScale) {
		return nil
	}
	if one := along(scales, nil, -1); one != nil {
		axis, scales = -1, one
	}
	q := ir.Quant{
		Storage:    ir.I8,
		Expressed:  ir.F32,
		Min:        math.MinInt8,
		Max:        math.MaxInt8,
		Axis:       axis,
		ZeroPoints: make([]int64, len(scales)),
	}
	for _, scale := range scales {
		q.Scales = append(q.Scales, float64(float32(scale)))
	}
	stored := ir.ConstantOf(dense.FromNumbers(ir.I8.DType(), integers, shape...))
	return c.dequantized(c.Constant(stored.As(ir.Tensor(ir.Quantized(q), shape...))))
}
