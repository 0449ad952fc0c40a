package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

type activation func(g *passtest.Graph, x *ir.Value) *ir.Value

// onEachDevice applies tf ops to numbers from -16 to 16, and to the corners.
func onEachDevice(t *testing.T, build activation, check func(device string, x, y float64)) {
	t.Helper()
	xs := []float32{1e-30, -1e-30, 1e30, -1e30, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())}
	for i := -16_000; i <= 16_000; i++ {
		xs = append(xs, float32(i)/1000)
	}
	for _, device := range devices {
		module := diag.Must(passtest.Program(ir.F32, func(g *passtest.Graph) passtest.Values {
			return passtest.Values{build(g, g.In(len(xs)))}
		}))
		fn := diag.Must(lower(t, slices.Collect(module.Funcs())[0].Body().Clone(ir.Mapping{})))
		program, ys := diag.Must(device.Compile(t.Context(), fn)), dense.Zeros(tensor.Float32, len(xs))
		if err := program.Run(t.Context(), []*tensor.Tensor{dense.Vector(xs...)}, []*tensor.Tensor{ys}); err != nil {
			t.Fatal(err)
		}
		for i, y := range dense.Values[float32](ys) {
			check(device.name, float64(xs[i]), float64(y))
		}
	}
}

func isWithin(got, want, bound float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= bound && !math.IsInf(want, 0)
}

func byErf(g *passtest.Graph, x *ir.Value) *ir.Value {
	return g.Op(tf.AddV2, 1.0, g.Op(tf.Erf, g.Op(tf.RealDiv, x, math.Sqrt2)))
}

func byErfc(g *passtest.Graph, x *ir.Value) *ir.Value {
	return g.Op(tf.Erfc, g.Op(tf.Mul, g.Op(tf.Neg, x), 1/math.Sqrt2))
}

// halfProducts returns the ways to write x/2 times a gate.
func halfProducts(gate activation) []activation {
	return []activation{
		func(g *passtest.Graph, x *ir.Value) *ir.Value { return g.Op(tf.Mul, g.Op(tf.Mul, 0.5, x), gate(g, x)) },
		func(g *passtest.Graph, x *ir.Value) *ir.Value { return g.Op(tf.Mul, g.Op(tf.Mul, gate(g, x), 0.5), x) },
		func(g *passtest.Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.RealDiv, g.Op(tf.Mul, x, gate(g, x)), 2.0)
		},
	}
}

func exactGelu(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }

func TestGeluByErf(t *testing.T) {
	for i, build := range halfProducts(byErf) {
		onEachDevice(t, build, func(device string, x, y float64) {
			if want := exactGelu(x); !isWithin(y, want, 4*0x1p-24*min(math.Abs(x), max(x, 6))) {
				t.Fatalf("%s: form %d gives %v for %v, want %v", device, i, y, x, want)
			}
		})
	}
}

// Rounding x changes the tail by x² units.
func TestGeluByErfcKeepsItsTail(t *testing.T) {
	for i, build := range halfProducts(byErfc) {
		onEachDevice(t, build, func(device string, x, y float64) {
			const smallest = 16 * 0x1p-126
			want, sensitivity := exactGelu(x), 2+math.Pow(min(x, 0), 2)
			if !isWithin(y, want, 2.5*0x1p-24*sensitivity*math.Abs(want)+smallest) {
				t.Fatalf("%s: form %d gives %v for %v, want %v", device, i, y, x, want)
			}
		})
	}
}

// The tables round differently from the formulas, which shows that those are still recognized.
func TestGeluTakesTablesOnAVX512(t *testing.T) {
	for i, build := range slices.Concat(halfProducts(byErf), halfProducts(byErfc)) {
		results := map[string][]float64{}
		onEachDevice(t, build, func(device string, x, y float64) {
			if math.Abs(x) < 2 {
				results[device] = append(results[device], y)
			}
		})
		if results["avx512"] != nil && slices.Equal(results["avx512"], results["avx2"]) {
			t.Errorf("form %d is computed as on AVX2", i)
		}
	}
}

func TestLookalikesOfGelu(t *testing.T) {
	type lookalike struct{ share, addend, slope, shift float64 }
	for _, c := range []lookalike{
		{0.25, 1, 1 / math.Sqrt2, 0}, {0.5, 2, 1 / math.Sqrt2, 0}, {0.5, 1, 0.707, 0}, {0.5, 1, -1 / math.Sqrt2, 0},
		{0.5, 1, 1 / math.Sqrt2, 1},
	} {
		build := func(g *passtest.Graph, x *ir.Value) *ir.Value {
			gate := g.Op(tf.AddV2, g.Op(tf.Erf, g.Op(tf.Mul, x, c.slope)), c.addend)
			if c.shift != 0 {
				x = g.Op(tf.AddV2, x, c.shift)
			}
			return g.Op(tf.Mul, g.Op(tf.Mul, x, c.share), gate)
		}
		onEachDevice(t, build, func(device string, x, y float64) {
			if want := (x + c.shift) * c.share * (math.Erf(x*c.slope) + c.addend); !isWithin(y, want, 1e-6*(1+math.Abs(x))) {
				t.Fatalf("%s: %+v gives %v for %v, want %v", device, c, y, x, want)
			}
		})
	}
}

func TestHardSwishIsExactWhereItIsLinear(t *testing.T) {
	build := func(g *passtest.Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Mul, x, g.Op(tf.RealDiv, g.Op(tf.Relu6, g.Op(tf.AddV2, x, 3.0)), 6.0))
	}
	onEachDevice(t, build, func(device string, x, y float64) {
		want, bound := x*(min(max(float64(float32(x+3)), 0), 6)/6), 0.0
		if math.Abs(x) < 3 {
			bound = 3 * 0x1p-24 * math.Abs(want)
		}
		if !isWithin(y, want, bound) {
			t.Fatalf("%s gives %v for %v, want %v", device, y, x, want)
		}
	})
}
