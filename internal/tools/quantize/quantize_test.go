package quantize_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/internal/tools/quantize"

	//nolint:staticcheck // Programs read best without the prefix.
	"github.com/tensorlathe/lathe/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func program(build func(g *Graph) *ir.Value) ir.Module {
	return must(Program(ir.F32, func(g *Graph) Values { return Values{build(g)} }))
}

// samples returns random inputs, stacked on an axis of their own.
func samples(m ir.Module, count int, seed uint64) compare.Tensors {
	s, random, data := saved.Signatures(m)[0], rand.New(rand.NewPCG(seed, 0)), compare.Tensors{}
	for i, arg := range s.Func.Body().Args() {
		data[s.Inputs[i]] = Random(random, arg.Type().WithShape(append([]int{count}, arg.Shape()...)...), 2)
	}
	return data
}

// batches gives each set of arrays in order.
func batches(all ...compare.Tensors) quantize.Batches {
	return func(yield func(compare.Tensors, error) bool) {
		for _, batch := range all {
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// outcome is a quantized file, as it is read back.
type outcome struct {
	*quantize.Result
	data []byte
	file ir.Module
	// sqnr is that of the worst output on inputs that calibration did not see, and reported what Measure gives.
	sqnr, reported float64
}

func builtins(t *testing.T, source ir.Module) ir.Module {
	m := source.Clone()
	must(0, fold.NewEnv(t.Context()).Run(m, pipeline.ToTFLite...))
	return m
}

func silent(t *testing.T) quantize.Job {
	return quantize.Job{Context: t.Context(), Progress: func(string, int64, int64) {}}
}

// tryQuantize repairs a ruined model, as a conversion does.
func tryQuantize(t *testing.T, source ir.Module, options quantize.Options) (outcome, error) {
	job := silent(t)
	o, err := runJob(t, job, source, options)
	if job.Repair = errors.Is(err, quantize.ErrRuined); job.Repair {
		return runJob(t, job, source, options)
	}
	return o, err
}

func runJob(t *testing.T, job quantize.Job, source ir.Module, options quantize.Options) (o outcome, err error) {
	defer diag.Catch(&err)
	o.Result = diag.Must(quantize.Module(job, builtins(t, source), options))
	var data bytes.Buffer
	must(0, diag.Must(tflite.Encode(o.Module)).Write(t.Context(), &data, nil))
	o.data, o.file, o.sqnr = data.Bytes(), must(tflite.Read(data.Bytes())), math.Inf(1)

	s, gaps := saved.Signatures(o.file)[0], map[string]compare.Gap{}
	var given, stored []compare.Call
	for seed := range uint64(16) {
		call, own := compare.Call{Key: s.Key, Inputs: samples(source, 1, 100+seed)}, compare.Tensors{}
		for i, name := range s.Inputs {
			call.Inputs[name] = dense.Reshape(call.Inputs[name], call.Inputs[name].Shape()[1:]...)
			own[name] = compare.Stored(s.Func.Body().Args()[i].Type(), call.Inputs[name])
		}
		given, stored = append(given, call), append(stored, compare.Call{Key: s.Key, Inputs: own})
	}
	got := diag.Must(compare.Replay(t.Context(), o.file, nil, stored))
	for j, want := range must(compare.Replay(t.Context(), source, nil, given)) {
		for i, name := range s.Outputs {
			floats := compare.Real(s.Func.Body().Returned()[i].Type(), got[j].Outputs[name])
			gaps[name] = gaps[name].Plus(compare.Measure(floats, want.Outputs[name]))
		}
	}
	for _, gap := range gaps {
		o.sqnr = min(o.sqnr, gap.SQNR())
	}
	o.reported = diag.Must(o.Measure(o.file))[0].SQNR()
	return o, nil
}

func mustQuantize(t *testing.T, source ir.Module, options quantize.Options) outcome {
	t.Helper()
	o, err := tryQuantize(t, source, options)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func calibrated(m ir.Module, mode quantize.Mode) quantize.Options {
	return quantize.Options{Mode: mode, Calibration: batches(samples(m, 24, 1))}
}

// floatOps lists the ops that compute floats.
func (o outcome) floatOps() (names []string) {
	for op := range o.Module.Walk() {
		if tfl.BuiltinOf(op) != nil && !op.Is(tfl.Dequantize) && len(op.Results()) > 0 && op.Out(0).Elem() == ir.F32 {
			names = append(names, op.Def.ShortName())
		}
	}
	return names
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want %q in it", err, word)
		}
	}
}

func layer(g *Graph, name string, x *ir.Value, units int) *ir.Value {
	g.Loc = diag.Node(name)
	weights := g.Op(tf.Mul, g.Weights(x.Dim(1), units), 1/math.Sqrt(float64(x.Dim(1))))
	return g.Op(tf.BiasAdd, g.Op(tf.MatMul, x, weights), g.Weights(units))
}

func network(g *Graph) *ir.Value {
	x := g.Op(tf.Conv2D, Window("SAME", 2, 2), g.In(1, 8, 8, 8), g.Op(tf.Mul, g.Weights(3, 3, 8, 16), 0.1))
	x = g.Op(tf.Relu, x)
	x = g.Op(tf.DepthwiseConv2dNative, Window("SAME", 1, 1), x, g.Op(tf.Mul, g.Weights(3, 3, 16, 1), 0.3))
	x = g.Op(tf.Reshape, x, []int{1, 256})
	return layer(g, "head", g.Op(tf.Tanh, layer(g, "hidden", x, 64)), 32)
}

func TestModes(t *testing.T) {
	const floatBytes = 4 * (3*3*8*16 + 256*64 + 64*32)
	m := program(network)
	for mode, want := range map[quantize.Mode]struct {
		sqnr, share float64
		floats      int
	}{
		quantize.Float16: {65, 0.6, 6},
		quantize.Dynamic: {37, 0.35, 6},
		quantize.Int4:    {22, 0.25, 6},
		quantize.Int8:    {32, 0.35, 0},
		quantize.Int16x8: {44, 0.35, 0},
	} {
		t.Run(string(mode), func(t *testing.T) {
			options := calibrated(m, mode)
			if want.floats > 0 {
				options.Calibration = nil
			}
			o := mustQuantize(t, m, options)
			misreported := options.Calibration != nil && math.Abs(o.reported-o.sqnr) > 3
			tooLarge := float64(len(o.data)) > want.share*floatBytes
			if o.sqnr < want.sqnr || misreported || tooLarge || len(o.floatOps()) != want.floats {
				t.Errorf("got %.1f dB, of which %.1f are reported, in %d bytes, with the float ops %v",
					o.sqnr, o.reported, len(o.data), o.floatOps())
			}
			if !bytes.Equal(o.data, mustQuantize(t, m, options).data) {
				t.Error("a second run gives other bytes")
			}
			for op := range o.file.Walk() {
				hasIntegerWeights := op.Is(tfl.FullyConnected) && op.In(1).Type().Quant() != nil
				if hasIntegerWeights && slices.Min(op.In(1).Constant().Ints()) == int(op.In(1).Type().Quant().Min) {
					t.Errorf("%s has the most negative integer among its weights", op.Loc)
				}
				isFloat16Conv := op.Is(tfl.Conv2D, tfl.DepthwiseConv2D) && mode == quantize.Float16
				if isFloat16Conv && op.In(1).Producer().Def != op.In(2).Producer().Def {
					t.Errorf("%s has only one of its weights and its bias in float16", op.Loc)
				}
			}
		})
	}
}

// rules holds a program for each kind of op that has an integer kernel. Each must reach 30 dB.
var rules = map[string]func(g *Graph, x *ir.Value) *ir.Value{
	"arithmetic": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Sub, g.Op(tf.Mul, x, g.In(4, 1)), g.Op(tf.Neg, g.Op(tf.RealDiv, g.Op(tf.AddN, x, x, x), 3.0)))
	},
	"squares": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.SquaredDifference, g.Op(tf.Square, x), g.Weights(6))
	},
	"fixed": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.ConcatV2, g.Op(tf.Sigmoid, x), g.Op(tf.Tanh, x), g.Op(tf.Softmax, x), x, -1)
	},
	"tables": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Rsqrt, g.Op(tf.Exp, g.Op(tf.Log, g.Op(tf.AddV2, g.Op(tf.Abs, x), 1.0))))
	},
	"leaky": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.AddV2, g.Op(tf.LeakyRelu, x), g.Op(tf.Relu6, g.Op(tf.Transpose, x, []int{0, 2, 1, 3})))
	},
	"reducing": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Sum, g.Op(tf.Mean, g.Op(tf.Max, x, []int{1}), []int{1}), []int{0})
	},
	"pools": func(g *Graph, x *ir.Value) *ir.Value {
		window := Window("SAME", 1, 1).With("ksize", Spatial(2, 2))
		padded := g.Op(tf.PadV2, x, g.Ints([]int{0, 0, 1, 0, 1, 0, 0, 0}, 4, 2), math.Inf(-1))
		return g.Op(tf.ResizeBilinear, g.Op(tf.AvgPool, window, g.Op(tf.MaxPool, window, padded)), []int{3, 7})
	},
	"moving": func(g *Graph, x *ir.Value) *ir.Value {
		padded := g.Op(tf.MirrorPad, ir.Attrs{"mode": "REFLECT"}, x, g.Ints([]int{0, 0, 1, 0, 0, 1, 0, 0}, 4, 2))
		parts := g.Ops(tf.Split, ir.Attrs{"num_split": 2}, 3, padded)
		return g.Op(tf.GatherV2, g.Op(tf.Pack, parts[0], g.Op(tf.Maximum, parts[1], 0.5)), []int{4, 0}, 2)
	},
	"broadcasting product": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.BatchMatMulV2, g.Op(tf.BatchMatMulV2, x, g.In(6, 3)), g.Weights(4, 3, 2))
	},
	"transposed convolution": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Conv2DBackpropInput, Window("SAME", 2, 2), []int{1, 8, 8, 3}, g.Weights(3, 3, 3, 6), x)
	},
	"groups and dilation": func(g *Graph, x *ir.Value) *ir.Value {
		x = g.Op(tf.Conv2D, Window("SAME", 1, 1).With("dilations", Spatial(2, 1)), x, g.Weights(2, 3, 3, 4))
		return g.Op(tf.DepthwiseConv2dNative, Window("VALID", 1, 1), x, g.Weights(2, 2, 4, 2))
	},
	"one channel": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Conv2D, Window("VALID", 1, 1), x, g.Weights(1, 1, 6, 1))
	},
	"bias far above the weights": func(g *Graph, x *ir.Value) *ir.Value {
		tiny := g.Op(tf.Mul, g.Weights(1, 1, 6, 4), 1e-12)
		return g.Op(tf.BiasAdd, g.Op(tf.Conv2D, Window("VALID", 1, 1), x, tiny), g.Weights(4))
	},
	"difference that is always zero": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.AddV2, g.Op(tf.Sub, g.Op(tf.Abs, x), g.Op(tf.Abs, g.Op(tf.Abs, x))), x)
	},
	"chosen mask": func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Softmax, g.Op(tf.SelectV2, g.Op(tf.Less, g.Typed(ir.I32, 6), 3), x, -1e9))
	},
	"added mask": func(g *Graph, x *ir.Value) *ir.Value {
		mask := g.Op(tf.GatherV2, g.Op(tf.Range, 0.0, 2.0, 1.0), g.Op(tf.FloorMod, g.Typed(ir.I32, 6), 2), 0)
		return g.Op(tf.Softmax, g.Op(tf.AddV2, x, g.Op(tf.Mul, mask, -1e9)))
	},
	"constant mask": func(g *Graph, x *ir.Value) *ir.Value {
		mask := tf.ConstantOf(g.Builder, dense.Vector(0, 0, 0, -1e9, float32(math.Inf(-1)), 0))
		return g.Op(tf.Softmax, g.Op(tf.AddV2, x, mask))
	},
}

func ruleProgram(name string) ir.Module {
	return program(func(g *Graph) *ir.Value { return rules[name](g, g.In(1, 4, 4, 6)) })
}

func TestRules(t *testing.T) {
	unsound := map[string][]string{"reducing int16x8": {"sum"}, "pools int16x8": {"resize_bilinear"}}
	for name := range rules {
		for _, mode := range []quantize.Mode{quantize.Int8, quantize.Int16x8} {
			t.Run(name+" "+string(mode), func(t *testing.T) {
				m, floats := ruleProgram(name), unsound[name+" "+string(mode)]
				o := mustQuantize(t, m, calibrated(m, mode))
				if o.sqnr < 30 || !slices.Equal(o.floatOps(), floats) || o.Warnings != nil {
					t.Errorf("got %.1f dB, the float ops %v and the warnings %v", o.sqnr, o.floatOps(), o.Warnings)
				}
			})
		}
	}
}

func TestRandomGraphsKeepTheirSignal(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := RandomProgram(seed)
			if o := mustQuantize(t, m, calibrated(m, quantize.Int16x8)); o.sqnr < 25 {
				t.Errorf("got %.1f dB of\n%s", o.sqnr, Text(t, o.Module))
			}
		})
	}
}

func TestEmbeddings(t *testing.T) {
	for _, width := range []int{8, 64} {
		m := program(func(g *Graph) *ir.Value {
			return g.Op(tf.GatherV2, g.Weights(200, width), g.Op(tf.Abs, g.Typed(ir.I64, 2, 3)), 0)
		})
		for mode, want := range map[quantize.Mode]float64{quantize.Dynamic: 45, quantize.Int4: 20} {
			if o := mustQuantize(t, m, quantize.Options{Mode: mode}); o.sqnr < want || len(o.data) > 200*width+5000 {
				t.Errorf("%s at width %d: got %.1f dB in %d bytes", mode, width, o.sqnr, len(o.data))
			}
		}
	}
}

func TestEmbeddingsOfDynamicShapes(t *testing.T) {
	for _, shape := range [][]int{{}, {-1}, {-1, 1}, {-1, -1}, {-1, 2, -1}} {
		m := builtins(t, program(func(g *Graph) *ir.Value {
			return g.Op(tf.GatherV2, g.Weights(200, 64), g.Typed(ir.I64, shape...), 0)
		}))
		result := must(quantize.Module(silent(t), m, quantize.Options{Mode: quantize.Int4}))
		if sqnr := must(result.Measure(result.Module))[0].SQNR(); sqnr < 20 || sqnr > 30 || result.Warnings != nil {
			t.Errorf("indices of shape %v give %.1f dB and the warnings %v", shape, sqnr, result.Warnings)
		}
	}
}

func TestRefinementsGain(t *testing.T) {
	// Sixty-four inputs that are mixes of four, about a large mean.
	alike := program(func(g *Graph) *ir.Value {
		correlated := g.Op(tf.Tanh, g.Op(tf.MatMul, g.In(32, 4), g.Op(tf.Mul, g.Weights(4, 64), 0.1)))
		return layer(g, "dense", g.Op(tf.AddV2, correlated, 1.0), 32)
	})
	plain := mustQuantize(t, alike, quantize.Options{Mode: quantize.Int4})
	refined := mustQuantize(t, alike, calibrated(alike, quantize.Int4))
	if refined.sqnr < plain.sqnr+10 {
		t.Errorf("calibration takes four-bit weights from %.1f dB only to %.1f", plain.sqnr, refined.sqnr)
	}

	uneven := program(func(g *Graph) *ir.Value {
		sizes := tf.ConstantOf(g.Builder, dense.Vector[float32](1, 12, 1, 1))
		x := g.Op(tf.Conv2D, Window("VALID", 1, 1), g.In(1, 6, 6, 3), g.Op(tf.Mul, g.Weights(1, 1, 3, 4), sizes))
		x = g.Op(tf.Relu, x)
		filter := g.Op(tf.RealDiv, g.Weights(3, 3, 4, 1), g.Op(tf.Reshape, sizes, []int{4, 1}))
		return g.Op(tf.DepthwiseConv2dNative, Window("SAME", 1, 1), x, filter)
	})
	o := mustQuantize(t, uneven, calibrated(uneven, quantize.Int8))
	if o.sqnr < 34 || !strings.Contains(Text(t, o.Module), "/equalized") {
		t.Errorf("uneven channels give %.1f dB", o.sqnr)
	}
}

func TestErrorsOfASumAverageOut(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		x := g.In(400, 16)
		shifted := g.Op(tf.AddV2, x, g.Op(tf.Mul, g.Weights(16), 0.002))
		return g.Op(tf.Sub, g.Op(tf.Mean, shifted, []int{0}), g.Op(tf.Mean, x, []int{0}))
	})
	o, err := runJob(t, silent(t), m, calibrated(m, quantize.Int8))
	if o.file.Op == nil || o.sqnr < 6 { // Before any repair.
		t.Errorf("addends below half a step leave %.1f dB, %v", o.sqnr, err)
	}
}

func TestRanges(t *testing.T) {
	m := program(func(g *Graph) *ir.Value { return g.Op(tf.Mean, g.In(100, 100), []int{1}) })
	steps := map[string]float64{}
	for _, method := range quantize.Ranges {
		data := samples(m, 24, 1)
		dense.Values[float32](data["arg0"])[7] = 8
		options := quantize.Options{Mode: quantize.Int8, Calibration: batches(data), Ranges: method, IOType: "int8"}
		input := saved.Signatures(mustQuantize(t, m, options).file)[0].Func.Body().Args()[0]
		steps[method] = 255 * input.Type().Quant().Scales[0]
	}
	minMax, percentile, leastError := steps[quantize.MinMax], steps[quantize.Percentile], steps[quantize.LeastError]
	if math.Abs(minMax-10) > 0.01 || math.Abs(percentile-4) > 0.1 || leastError < 4 || leastError >= minMax {
		t.Errorf("numbers from -2 to 2, and one 8, get ranges of %v", steps)
	}
}

func TestIOTypes(t *testing.T) {
	m := program(network)
	for ioType, mode := range map[string]quantize.Mode{
		"int8":  quantize.Int8,
		"uint8": quantize.Int8,
		"int16": quantize.Int16x8,
	} {
		options := calibrated(m, mode)
		options.IOType = ioType
		o := mustQuantize(t, m, options)
		body := saved.Signatures(o.file)[0].Func.Body()
		in, out := body.Args()[0].Type().DType().String(), body.Returned()[0].Type().DType().String()
		if in != ioType || out != ioType || o.sqnr < 32 {
			t.Errorf("%s: got %s to %s at %.1f dB", ioType, in, out, o.sqnr)
		}
	}
}

func TestBudget(t *testing.T) {
	// The offset costs the one tensor that has it nearly all of its steps.
	m := program(func(g *Graph) *ir.Value {
		x := g.Op(tf.Relu, layer(g, "first", g.In(8, 32), 32))
		g.Loc = diag.Node("offset")
		return layer(g, "last", g.Op(tf.Sub, g.Op(tf.Abs, g.Op(tf.AddV2, x, 60.0)), 60.0), 32)
	})
	for _, c := range []struct {
		mode         quantize.Mode
		least        float64
		fewest, most int
	}{
		{quantize.Int8, 10, 0, 0},
		{quantize.Int8, 33, 3, 3},
		{quantize.Int8, 100, 5, 5},
		{quantize.Int4, 30, 1, 2},
		{quantize.Float16, 100, 2, 2},
	} {
		options := calibrated(m, c.mode)
		options.MinSQNR = &c.least
		o := mustQuantize(t, m, options)
		if o.reported < c.least || o.sqnr < c.least-1 || o.Raised < c.fewest || o.Raised > c.most {
			t.Errorf("%s for %v dB: got %.1f dB with %d ops raised: %v",
				c.mode, c.least, o.sqnr, o.Raised, o.floatOps())
		}
	}
	options := calibrated(m, quantize.Int8)
	options.MinSQNR, options.IOType = new(90.0), "int8"
	_, err := tryQuantize(t, m, options)
	wantWords(t, err, "90 dB is out of reach", "the best found is")
}

func TestKeepFloat(t *testing.T) {
	m := program(network)
	options := calibrated(m, quantize.Int8)
	options.KeepFloat = []string{"h*ad"}
	if o := mustQuantize(t, m, options); !slices.Equal(o.floatOps(), []string{"fully_connected"}) {
		t.Errorf("got the float ops %v", o.floatOps())
	}
	options.KeepFloat = []string{"tail"}
	_, err := tryQuantize(t, m, options)
	wantWords(t, err, `no node's name fits "tail"`)
}

func TestTrainedRangesNeedNoCalibration(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		fake := func(x *ir.Value, low, high float32, narrow bool) *ir.Value {
			return g.Op(tf.FakeQuantWithMinMaxArgs, ir.Attrs{"min": low, "max": high, "narrow_range": narrow}, x)
		}
		x := g.Op(tf.MatMul, fake(g.In(4, 16), -1.5, 2, true), fake(g.Weights(16, 8), -2, 2, true))
		return fake(g.Op(tf.Reshape, g.Op(tf.Relu, x), []int{32}), 0, 9, false)
	})
	// Against FakeQuant's own rounding, all that is left is the one step below the narrow range.
	for _, mode := range []quantize.Mode{quantize.Int8, quantize.Dynamic} {
		o := mustQuantize(t, m, quantize.Options{Mode: mode})
		if o.sqnr < 42 || o.floatOps() != nil || o.Warnings != nil {
			t.Errorf("%s: got %.1f dB, the float ops %v and the warnings %v", mode, o.sqnr, o.floatOps(), o.Warnings)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	m := program(func(g *Graph) *ir.Value { return g.Op(tf.AddV2, g.In(-1, 3), g.In(1, 3)) })
	good, withNaN := dense.Zeros(tensor.Float32, 4, 3), dense.Zeros(tensor.Float32, 4, 3)
	dense.Values[float32](withNaN)[7] = float32(math.NaN())
	for words, data := range map[string]compare.Tensors{
		`lacks the input "arg0"`: {},
		`lacks the input "arg1"`: {"arg0": good, "labels": good},
		`"arg1" is a scalar`:     {"arg0": good, "arg1": dense.Zeros(tensor.Float32)},
		`"arg1" is empty`:        {"arg0": good, "arg1": dense.Zeros(tensor.Float32, 0, 3)},
		`"arg1" is float32[?,2], but the model takes float32[`: {"arg0": good, "arg1": dense.Zeros(tensor.Float32, 4, 2)},
		`"arg0" is int32[?,3]`:                                 {"arg0": dense.Zeros(tensor.Int32, 4, 3), "arg1": good},
		`"arg1" holds a NaN or an infinity, in sample 2`:       {"arg0": good, "arg1": withNaN},
		`4 samples of "arg0", but 5 of "arg1"`:                 {"arg0": good, "arg1": dense.Zeros(tensor.Float32, 5, 3)},
	} {
		_, err := tryQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: batches(data)})
		wantWords(t, err, words)
	}
	both, readings := compare.Tensors{"arg0": good, "arg1": good}, 0
	for words, data := range map[string]quantize.Batches{
		`needs the range`:               nil,
		`the calibration data is empty`: batches(),
		`lacks the input "arg1"`:        batches(both, compare.Tensors{"arg0": good}),
		`in sample 6`:                   batches(both, compare.Tensors{"arg0": withNaN, "arg1": good}),
		`no such disk`: func(yield func(compare.Tensors, error) bool) {
			_ = yield(both, nil) && yield(nil, errors.New("no such disk"))
		},
		`4 samples at first, but 0 when it was read again`: func(yield func(compare.Tensors, error) bool) {
			if readings++; readings == 1 {
				yield(both, nil)
			}
		},
	} {
		_, err := tryQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: data})
		wantWords(t, err, words)
	}
	for words, options := range map[string]quantize.Options{
		"no mode":       {IOType: "int8"},
		"needs data":    {Mode: quantize.Dynamic, MinSQNR: new(30.0)},
		"cannot have":   {Mode: quantize.Int16x8, IOType: "uint8"},
		"has no ranges": {Mode: quantize.Float16, Ranges: quantize.MinMax},
	} {
		wantWords(t, options.Validate(), words)
	}
	quantized := mustQuantize(t, m, calibrated(m, quantize.Int8)).Module
	_, err := quantize.Module(quantize.Job{Context: t.Context()}, quantized, quantize.Options{Mode: quantize.Dynamic})
	wantWords(t, err, "quantized already")
}
