package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

var corners = []float64{
	math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1, -1, 2, -3, 0.5, -0.5, 1.5, 2.5, 0.49999997,
	1e-40, 1e-30, -1e-8,
	87.5, 88.6, -88.6, -103, 100, 255.5, 300, 8388609, 2147483648, -2147483904, 1e20, 3e38, -3e38,
}

var integerCorners = []int64{
	0, 1, -1, 2, -7, 100, math.MaxInt8, math.MinInt8, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64,
}

var realTypes = []tensor.DType{
	tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64,
	tensor.Uint64,
	tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64,
}

// ulps returns a tolerance of some units in the last place.
func ulps(n float64, dtype tensor.DType) float64 {
	info := dtypes.Tensor[dtype]
	if info.Mantissa == 0 {
		return 0
	}
	return math.Ldexp(n, -info.Mantissa)
}

func cornersOf(dtype tensor.DType) *tensor.Tensor {
	if ir.ElemOf(dtype).IsFloat() {
		return dense.FromNumbers(dtype, corners, len(corners))
	}
	return dense.FromNumbers(dtype, integerCorners, len(integerCorners))
}

// applyAll returns every operator that is defined on x and y.
func (g *graph) applyAll(x, y *ir.Value) (results []*ir.Value) {
	for _, def := range plan.Operators {
		needsMore := []*ir.Def{stablehlo.Compare, stablehlo.Convert, stablehlo.BitcastConvert}
		if operands := len(def.Inputs()); operands <= 2 && !slices.Contains(needsMore, def) {
			_ = diag.Try(g.Loc, func() { results = append(results, g.Make(def, nil, []*ir.Value{x, y}[:operands]...)) })
		}
	}
	results = append(results, g.Eq(x, y), g.Ne(x, y), g.Lt(x, y), g.Le(x, y), g.Gt(x, y), g.Ge(x, y))
	return append(results, g.Select(g.Lt(x, y), y, x))
}

func TestOperatorsAtTheirCorners(t *testing.T) {
	for _, dtype := range realTypes {
		t.Run(dtype.String(), func(t *testing.T) {
			g := newGraph(1)
			x := g.feed(cornersOf(dtype))
			pairs := g.BroadcastAll(x, g.Reshape(x, x.Dim(0), 1))
			results := append(g.applyAll(pairs[0], pairs[1]), g.applyAll(x, g.Like(x, 2))...)
			for _, to := range realTypes {
				results = append(results, g.Convert(x, ir.ElemOf(to)))
			}
			if len(results) < 40 {
				t.Fatalf("only %d operators apply", len(results))
			}
			g.check(t, ulps(4, dtype), results...)
		})
	}
}

// These stay clear of the corners, where a kernel would hand its whole step to the interpreter.
func TestAccuracyOfFunctions(t *testing.T) {
	for _, scale := range []float64{1e-6, 1e-2, 1, 10, 80, 1e5} {
		g := newGraph(1)
		draw := func(low, high float64) *ir.Value {
			values := make([]float64, 2003)
			for i := range values {
				values[i] = low + (high-low)*g.Float64()
			}
			return g.feed(dense.FromNumbers(tensor.Float32, values, len(values)))
		}
		x, positive := draw(-scale, scale), draw(scale/100, scale)
		g.check(t, ulps(4, tensor.Float32), g.Exp(x), g.Expm1(x), g.Logistic(x), g.Tanh(x), g.Log(positive), g.Log1p(x),
			g.Rsqrt(positive),
			g.Sin(x), g.Cos(x), g.Unary(stablehlo.Tan, x), g.Atan2(x, draw(-scale, scale)), g.Rem(x, positive),
			g.Pow(positive, draw(-3, 3)), g.RoundAway(x))
	}
}

func TestPowersOfWholeNumbersAreExact(t *testing.T) {
	g := newGraph(1)
	g.check(t, 0, g.Pow(g.feed(dense.Vector[float32](10, 3, 7, -2)), g.feed(dense.Vector[float32](2, 9, 5, 3))))
}

func TestBitcastKeepsEveryBit(t *testing.T) {
	g := newGraph(1)
	bits := g.feed(dense.Vector[int32](0x7f800001, -1, 0, math.MinInt32, 1))
	floats := g.Bitcast(bits, ir.F32)
	g.check(t, 0, g.Bitcast(g.Reverse(floats, 0), ir.I32), g.Bitcast(bits, ir.U32))
}

func TestMoreValuesThanRegisters(t *testing.T) {
	g := newGraph(1)
	x := g.MatMul(g.input(13, 5), g.weights(5, 35))
	var values []*ir.Value
	for i := range 30 {
		values = append(values, g.Add(x, g.Like(x, float64(i))))
	}
	forwards, backwards := x, x
	for i := range values {
		forwards = g.Add(forwards, values[i])
		backwards = g.Sub(values[len(values)-1-i], backwards)
	}
	for range 9 {
		backwards = g.Add(backwards, g.input(13, 35))
	}
	g.check(t, 0, g.Add(forwards, backwards))
}

func TestProductsThatSpellOneFunction(t *testing.T) {
	g := newGraph(1)
	x := g.feed(cornersOf(tensor.Float32))
	nearest := g.Mul(g.Unary(stablehlo.Sign, x), g.Floor(g.Add(g.Abs(x), g.Like(x, 0.5))))
	g.check(t, 0, nearest, g.Div(g.Like(x, 1), g.Mul(g.Unary(stablehlo.Sign, x), g.Floor(g.Add(g.Abs(x), g.Like(x, 0.5))))))

	g = newGraph(1)
	values := slices.DeleteFunc(slices.Clone(corners), func(x float64) bool { return x < -87 && x > -104 }) // Denormal gates.
	for x := -87.0; x < 50; x += 0.0137 {
		values = append(values, x)
	}
	x = g.feed(dense.FromNumbers(tensor.Float32, values, len(values)))
	g.check(t, ulps(4, tensor.Float32), g.Mul(x, g.Logistic(x)), g.Mul(g.Logistic(x), x))
}
