package quantize_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/internal/tools/quantize"

	//nolint:staticcheck // Programs read best without the prefix.
	"github.com/tensorlathe/lathe/tensor"
)

func sqnr(got, want []float32) float64 {
	return compare.Measure(dense.Vector(got...), dense.Vector(want...)).SQNR()
}

func randomFloats(seed uint64, shape ...int) *tensor.Tensor {
	return Random(rand.New(rand.NewPCG(seed, 0)), ir.Tensor(ir.F32, shape...), 0)
}

func TestFloatsThatBecomeIndicesStayExact(t *testing.T) {
	for name, index := range map[string]func(g *Graph, x *ir.Value) *ir.Value{
		"scaled": func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Mul, g.Op(tf.Abs, x), 499.0) },
		"from a table": func(g *Graph, x *ir.Value) *ir.Value {
			table := g.Op(tf.Mul, g.Op(tf.Abs, g.Weights(64, 32)), 499.0)
			return g.Op(tf.GatherV2, table, g.Op(tf.Cast, g.Op(tf.Mul, g.Op(tf.Abs, x), 31.0), ir.I32), 0)
		},
	} {
		m := program(func(g *Graph) *ir.Value {
			return g.Op(tf.GatherV2, g.Weights(1000, 4), g.Op(tf.Cast, index(g, g.In(1, 12)), ir.I32), 0)
		})
		for _, mode := range []quantize.Mode{quantize.Int8, quantize.Int16x8, quantize.Dynamic, quantize.Float16} {
			if o, err := runJob(t, silent(t), m, calibrated(m, mode)); err != nil || o.sqnr < 40 {
				t.Errorf("%s in %s: got %.1f dB, %v", name, mode, o.sqnr, err)
			}
		}
		options := calibrated(m, quantize.Int8)
		options.IOType = "int8"
		_, err := tryQuantize(t, m, options)
		wantWords(t, err, `"arg0" cannot be int8, since it becomes a size or an index`)
	}
}

func TestSizesThatCalibrationDidNotSee(t *testing.T) {
	length := func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.GatherV2, g.Op(tf.Shape, x), 1, 0) }
	for name, build := range map[string]func(g *Graph, x *ir.Value) *ir.Value{
		"half the length": func(g *Graph, x *ir.Value) *ir.Value {
			half := g.Op(tf.Cast, g.Op(tf.Mul, g.Op(tf.Cast, length(g, x), ir.F32), 0.5), ir.I32)
			return g.Op(tf.GatherV2, x, g.Op(tf.Range, 0, half, 1), 1)
		},
		"positions": func(g *Graph, x *ir.Value) *ir.Value {
			positions := g.Op(tf.Reshape, g.Op(tf.Cast, g.Op(tf.Range, 0, length(g, x), 1), ir.F32), []int{-1, 1})
			return g.Op(tf.AddV2, x, g.Op(tf.Sin, g.Op(tf.Mul, positions, g.Op(tf.Mul, g.Weights(4), 0.1))))
		},
		"sum": func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Sum, g.Op(tf.Abs, x), []int{1}) },
		"mean by hand": func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.RealDiv, g.Op(tf.Sum, g.Op(tf.Abs, x), []int{1}), g.Op(tf.Cast, length(g, x), ir.F32))
		},
	} {
		m := program(func(g *Graph) *ir.Value { return g.Op(tf.ReverseV2, build(g, g.In(1, -1, 4)), []int{1}) })
		data := batches(compare.Tensors{"arg0": randomFloats(1, 32, 10, 4)})
		o := mustQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: data})
		if got, want := bothResults(t, o, m, randomFloats(2, 1, 100, 4)); sqnr(got, want) < 30 {
			t.Errorf("%s: got %.1f dB on a longer input", name, sqnr(got, want))
		}
		if isBounded := name != "sum"; isBounded == slices.Contains(o.floatOps(), "reverse_v2") {
			t.Errorf("%s: got the float ops %v", name, o.floatOps())
		}
	}
}

func TestAnEpsilonIsNotLost(t *testing.T) {
	for name, build := range map[string]func(g *Graph, x *ir.Value) *ir.Value{
		"ratio": func(g *Graph, x *ir.Value) *ir.Value {
			norm := g.Op(tf.Sum, ir.Attrs{"keep_dims": true}, g.Op(tf.Abs, x), []int{1})
			return g.Op(tf.RealDiv, x, g.Op(tf.AddV2, norm, 1e-6))
		},
		"log":   func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Log, g.Op(tf.AddV2, g.Op(tf.Square, x), 1e-3)) },
		"rsqrt": func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Rsqrt, g.Op(tf.AddV2, g.Op(tf.Abs, x), 1e-3)) },
	} {
		for _, mode := range []quantize.Mode{quantize.Int8, quantize.Int16x8} {
			m := program(func(g *Graph) *ir.Value { return build(g, g.In(4, 64)) })
			o, err := runJob(t, silent(t), m, calibrated(m, mode))
			if err != nil {
				t.Fatal(name, mode, err)
			}
			silence := randomFloats(2, 4, 64)
			clear(dense.Values[float32](silence)[:64])
			if got, want := bothResults(t, o, m, silence); !(sqnr(got, want) > 60) {
				t.Errorf("%s in %s: got %.1f dB on a row of zeros", name, mode, sqnr(got, want))
			}
		}
	}
}

func TestSeriesStayInFloat(t *testing.T) {
	for _, def := range []*ir.Def{tf.Erf, tf.Erfc, tf.BesselI0e, tf.BesselJ0} {
		m := program(func(g *Graph) *ir.Value { return g.Op(def, layer(g, "dense", g.In(8, 48), 32)) })
		if o, err := runJob(t, silent(t), m, calibrated(m, quantize.Int8)); err != nil || o.sqnr < 30 {
			t.Errorf("%s: got %.1f dB, %v", def.Name, o.sqnr, err)
		}
	}
}

// On each of these the stock interpreter of TensorFlow 2.19 fails, or errs far more than exact arithmetic.
func TestUnsoundStockKernelsAreAvoided(t *testing.T) {
	softmax := func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Softmax, x) }
	for _, c := range []struct {
		op    string
		mode  quantize.Mode
		shape []int
		gain  float64
		build func(g *Graph, x *ir.Value) *ir.Value
	}{
		{
			"sum",
			quantize.Int16x8,
			[]int{4, 6},
			1,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Sum, x, []int{1}) },
		},
		{
			"mean",
			quantize.Int16x8,
			[]int{1, 70000},
			1,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Mean, g.Op(tf.Relu, x), []int{1}) },
		},
		{"softmax", quantize.Int16x8, []int{1, 2, 2, 2, 4}, 1, softmax},
		{"softmax", quantize.Int16x8, []int{1, 500}, 6, softmax},
		{
			"exp",
			quantize.Int16x8,
			[]int{4, 64},
			-20,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Exp, g.Op(tf.Minimum, x, 0.0)) },
		},
		{
			"tanh",
			quantize.Int16x8,
			[]int{4, 6},
			0.003,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Tanh, x) },
		},
		{
			"resize_bilinear",
			quantize.Int16x8,
			[]int{1, 6, 6, 2},
			1,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.ResizeBilinear, x, []int{13, 17}) },
		},
		{
			"resize_bilinear",
			quantize.Int8,
			[]int{1, 2, 300, 1},
			1,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.ResizeBilinear, x, []int{2, 701}) },
		},
		{
			"sub",
			quantize.Int8,
			[]int{4, 6},
			1e36,
			func(g *Graph, x *ir.Value) *ir.Value { return g.Op(tf.Sub, x, g.Op(tf.Abs, x)) },
		},
	} {
		m := program(func(g *Graph) *ir.Value { return c.build(g, g.Op(tf.Mul, g.In(c.shape...), c.gain)) })
		o, err := runJob(t, silent(t), m, calibrated(m, c.mode))
		if err != nil || !slices.Contains(o.floatOps(), c.op) {
			t.Errorf("%s of %v in %s: got %v", c.op, c.shape, c.mode, err)
		}
	}
}

func TestSevenAxesSuitTheDelegate(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		x := g.Op(tf.BatchMatMulV2, g.Op(tf.Tanh, g.In(1, 2, 2, 2, 2, 2, 4)), g.Weights(4, 6))
		parts := g.Ops(tf.Split, ir.Attrs{"num_split": 2}, 2, g.Op(tf.Softmax, x))
		joined := g.Op(tf.ConcatV2, parts[1], g.Op(tf.Sub, parts[0], parts[1]), -1)
		return g.Op(tf.Sum, g.Op(tf.Mean, ir.Attrs{"keep_dims": true}, joined, []int{1, -2}), []int{3})
	})
	Same(t, Results(t, builtins(t, m)), Results(t, m))
	o := mustQuantize(t, m, calibrated(m, quantize.Int8))
	for op := range o.file.Walk() {
		computes := tfl.BuiltinOf(op) != nil && !op.Is(tfl.Reshape, tfl.SplitV)
		if computes && max(op.In(0).Rank(), op.Out(0).Rank()) > tfl.DelegateRank {
			t.Errorf("%s has seven axes", op.Name())
		}
	}
	if math.IsInf(o.sqnr, 0) || o.sqnr < 20 {
		t.Errorf("got %.1f dB", o.sqnr)
	}
}

func TestALayerThatGivesADivisorStaysExact(t *testing.T) {
	for name, c := range map[string]struct {
		divide func(g *Graph, x, y *ir.Value) *ir.Value
		exact  bool
	}{
		"epsilon": {func(g *Graph, x, y *ir.Value) *ir.Value {
			return g.Op(tf.RealDiv, x, g.Op(tf.AddV2, g.Op(tf.Relu, y), 1e-6))
		}, true},
		"no NaN": {func(g *Graph, x, y *ir.Value) *ir.Value { return g.Op(tf.DivNoNan, x, g.Op(tf.Relu, y)) }, true},
		"a whole program under one name": {func(g *Graph, x, y *ir.Value) *ir.Value {
			g.Loc = diag.Node("divisor")
			return g.Op(tf.RealDiv, x, g.Op(tf.AddV2, g.Op(tf.Abs, y), 1e-6))
		}, true},
		"signed": {func(g *Graph, x, y *ir.Value) *ir.Value { return g.Op(tf.RealDiv, x, y) }, true},
		"root": {func(g *Graph, x, y *ir.Value) *ir.Value {
			return g.Op(tf.Mul, x, g.Op(tf.Rsqrt, g.Op(tf.AddV2, g.Op(tf.Square, y), 1e-9)))
		}, true},
		"far from zero": {func(g *Graph, x, y *ir.Value) *ir.Value {
			return g.Op(tf.RealDiv, x, g.Op(tf.AddV2, g.Op(tf.Mul, g.Op(tf.Abs, y), 3.0), 1.0))
		}, false},
		"within a formula": {func(g *Graph, x, y *ir.Value) *ir.Value {
			g.Loc = diag.Node("softplus")
			return g.Op(tf.Softplus, y)
		}, false},
	} {
		m := program(func(g *Graph) *ir.Value {
			x := g.In(8, 48)
			numerator, divisor := layer(g, "numerator", x, 48), layer(g, "divisor", x, 48)
			g.Loc = diag.Location{}
			return c.divide(g, numerator, divisor)
		})
		for _, options := range []quantize.Options{
			calibrated(m, quantize.Int8),
			calibrated(m, quantize.Int16x8),
			{Mode: quantize.Dynamic},
		} {
			o := mustQuantize(t, m, options)
			exact := o.file.Contains(func(op *ir.Op) bool {
				return op.Is(tfl.FullyConnected) && op.In(1).Constant() != nil && op.In(1).Elem() == ir.F32
			})
			if o.sqnr < 25 || exact != c.exact {
				t.Errorf("%s in %s: got %.1f dB, and float weights: %v", name, options.Mode, o.sqnr, exact)
			}
		}
	}
}

// The stock kernel saturates its table's entries, so the entry below the least operand must fit.
func TestAnInt16TableHasRoomAtItsEnds(t *testing.T) {
	m := program(func(g *Graph) *ir.Value { return g.Op(tf.Rsqrt, g.Op(tf.AddV2, g.Op(tf.Square, g.In(4, 64)), 0.4)) })
	for _, ranges := range quantize.Ranges {
		options := calibrated(m, quantize.Int16x8)
		options.Ranges = ranges
		fits := mustQuantize(t, m, options).file.Contains(func(op *ir.Op) bool {
			if !op.Is(tfl.Rsqrt) || op.Out(0).Type().Quant() == nil {
				return false
			}
			step := op.In(0).Type().Quant().Scales[0] * 128
			return op.Out(0).Type().Quant().Scales[0]*math.MaxInt16 >= 1/math.Sqrt(0.4-step)
		})
		if !fits {
			t.Errorf("%s: the table saturates", ranges)
		}
	}
}

func TestALayerThatGivesAnIndexStaysExact(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		return g.Op(tf.Cast, g.Op(tf.Mul, layer(g, "durations", g.In(8, 48), 32), 100.0), ir.I32)
	})
	for _, mode := range quantize.Modes {
		if o, err := runJob(t, silent(t), m, calibrated(m, mode)); err != nil || !math.IsInf(o.sqnr, 1) {
			t.Errorf("%s: got %.1f dB, %v", mode, o.sqnr, err)
		}
	}
}
