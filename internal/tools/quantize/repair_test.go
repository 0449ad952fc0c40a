package quantize_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/internal/tools/quantize"

	//nolint:staticcheck // Programs read best without the prefix.
	"github.com/tensorlathe/lathe/tensor"
)

// bothResults returns the first output of the file and of the source, for one input.
func bothResults(t *testing.T, o outcome, source ir.Module, x *tensor.Tensor) (got, want []float32) {
	s := saved.Signatures(o.file)[0]
	calls := []compare.Call{{Key: s.Key, Inputs: compare.Tensors{s.Inputs[0]: x}}}
	result := func(m ir.Module) []float32 {
		return dense.Values[float32](must(compare.Replay(t.Context(), m, nil, calls))[0].Outputs[s.Outputs[0]])
	}
	return result(o.file), result(source)
}

// worstChannel returns the greatest ratio of a channel's error to its standard deviation.
func worstChannel(got, want []float32, channelOf func(element int) int) (worst float64) {
	type sums struct{ count, sum, squares, noise float64 }
	channels := map[int]sums{}
	for i, y := range dense.Numbers[float64](dense.Vector(want...)) {
		c, off := channels[channelOf(i)], float64(got[i])-y
		channels[channelOf(i)] = sums{c.count + 1, c.sum + y, c.squares + y*y, c.noise + off*off}
	}
	for _, c := range channels {
		worst = max(worst, math.Sqrt(c.noise/(c.squares-c.sum*c.sum/c.count)))
	}
	return worst
}

// units returns a vector of ones that starts with some other numbers.
func units(g *Graph, size int, first ...float32) *ir.Value {
	values := slices.Repeat([]float32{1}, size)
	copy(values, first)
	return tf.ConstantOf(g.Builder, dense.Vector(values...))
}

const rows, columns = 64, 32

func scoresAndPixels(g *Graph) *ir.Value {
	scores := g.Op(tf.Sigmoid, layer(g, "head", g.In(rows, columns), columns))
	parts := g.Ops(tf.Split, ir.Attrs{"num_split": 2}, 1, scores)
	return g.Op(tf.ConcatV2, parts[0], g.Op(tf.Mul, parts[1], 640.0), 1)
}

func TestEveryChannelSurvives(t *testing.T) {
	lastAxis := func(element int) int { return element % columns }
	for name, c := range map[string]struct {
		build     func(g *Graph) *ir.Value
		channelOf func(element int) int
	}{
		"joined": {scoresAndPixels, lastAxis},
		"channels first": {
			func(g *Graph) *ir.Value { return g.Op(tf.Transpose, scoresAndPixels(g), []int{1, 0}) },
			func(element int) int { return element / rows },
		},
		"one product": {func(g *Graph) *ir.Value {
			return g.Op(tf.Mul, g.Op(tf.Tanh, layer(g, "head", g.In(rows, columns), columns)), units(g, columns, 640))
		}, lastAxis},
		"classes that hardly vary": {func(g *Graph) *ir.Value {
			return g.Op(tf.Softmax, g.Op(tf.Mul, layer(g, "head", g.In(rows, columns), columns), 0.01))
		}, lastAxis},
		"one large mean": {func(g *Graph) *ir.Value {
			head := g.Op(tf.Tanh, layer(g, "head", g.In(rows, columns), columns))
			return g.Op(tf.AddV2, head, units(g, columns, 2000))
		}, lastAxis},
	} {
		t.Run(name, func(t *testing.T) {
			m := program(c.build)
			if _, err := runJob(t, silent(t), m, calibrated(m, quantize.Int8)); !errors.Is(err, quantize.ErrRuined) {
				t.Errorf("with no repair, got %v", err)
			}
			o := mustQuantize(t, m, calibrated(m, quantize.Int8))
			got, want := bothResults(t, o, m, dense.Reshape(samples(m, 1, 9)["arg0"], rows, columns))
			worst := worstChannel(got, want, c.channelOf)
			if worst > 0.25 || o.Raised == 0 || slices.Contains(o.floatOps(), "fully_connected") {
				t.Errorf("a channel errs by %.2f of its spread, with the float ops %v", worst, o.floatOps())
			}
		})
	}
}

func TestOneLargeColumnAmongTheInputs(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		x := g.Op(tf.Mul, g.In(rows, columns), units(g, columns, 1e-5))
		return layer(g, "head", g.Op(tf.Relu, layer(g, "first", x, 64)), columns)
	})
	table := func(count int, seed uint64) *tensor.Tensor {
		data := samples(m, count, seed)["arg0"]
		for row := range slices.Chunk(dense.Values[float32](data), columns) {
			row[0] *= 1e5
		}
		return data
	}
	data := batches(compare.Tensors{"arg0": table(8, 1)})
	for _, options := range []quantize.Options{
		{Mode: quantize.Int8, Calibration: data},
		{Mode: quantize.Dynamic, Calibration: data},
		{Mode: quantize.Dynamic},
	} {
		got, want := bothResults(t, mustQuantize(t, m, options), m, dense.Reshape(table(1, 2), rows, columns))
		if worst := worstChannel(got, want, func(element int) int { return element % columns }); worst > 0.1 {
			t.Errorf("%s: a channel errs by %.2f of its spread", options.Mode, worst)
		}
	}
}

func TestNoUsableFile(t *testing.T) {
	m := program(scoresAndPixels)
	options := calibrated(m, quantize.Int8)
	options.IOType = "uint8"
	_, err := tryQuantize(t, m, options)
	wantWords(t, err, "no usable file exists in the mode int8", `"result0"`, "of axis 1", "leave out --io-type")
}

func TestSoundOutputsNeedNoRepair(t *testing.T) {
	for name, build := range map[string]func(g *Graph) *ir.Value{
		"rare classes": func(g *Graph) *ir.Value {
			return g.Op(tf.Softmax, g.Op(tf.Sub, layer(g, "head", g.In(rows, columns), 8), units(g, 8, 12, 12)))
		},
		"a saturated channel": func(g *Graph) *ir.Value {
			head := g.Op(tf.Mul, layer(g, "head", g.In(rows, columns), 8), 0.2)
			return g.Op(tf.Tanh, g.Op(tf.AddV2, head, units(g, 8, 3.5)))
		},
		"rows in the order of their scores": func(g *Graph) *ir.Value {
			x := layer(g, "head", g.In(rows, columns), 8)
			return g.Op(tf.GatherV2, x, g.Ops(tf.TopKV2, g.Op(tf.Mean, x, []int{1}), rows)[1], 0)
		},
	} {
		m := program(build)
		if _, err := runJob(t, silent(t), m, calibrated(m, quantize.Int8)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOneLargeOutputDoesNotKeepALayerInFloat(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		return g.Op(tf.Mul, layer(g, "head", g.In(rows, 256), columns), units(g, columns, 1e5))
	})
	o := mustQuantize(t, m, quantize.Options{Mode: quantize.Dynamic})
	got, want := bothResults(t, o, m, randomFloats(2, rows, 256))
	worst := worstChannel(got, want, func(element int) int { return element % columns })
	if worst > 0.05 || o.Raised > 0 {
		t.Errorf("a channel errs by %.2f of its spread, with %d ops raised", worst, o.Raised)
	}
}

func TestOneLargeColumnBehindANarrowOutput(t *testing.T) {
	hidden := func(g *Graph) *ir.Value {
		return g.Op(tf.Relu, layer(g, "first", g.Op(tf.Mul, g.In(1, columns), units(g, columns, 1e-5)), 64))
	}
	for name, build := range map[string]func(g *Graph) *ir.Value{
		"one score": func(g *Graph) *ir.Value { return g.Op(tf.AddV2, layer(g, "head", hidden(g), 1), 50.0) },
		"what a label picks": func(g *Graph) *ir.Value {
			logits := g.Op(tf.MatMul, g.Op(tf.Mul, g.In(1, columns), units(g, columns, 1e-5)), g.Weights(columns, 40))
			return g.Op(tf.GatherV2, g.Weights(40, 8), g.Op(tf.ArgMax, logits, 1), 0)
		},
	} {
		for _, count := range []int{12, 64} {
			m := program(build)
			data := samples(m, count, 1)
			for row := range slices.Chunk(dense.Values[float32](data["arg0"]), columns) {
				row[0] *= 1e5
			}
			_, err := runJob(t, silent(t), m, quantize.Options{Mode: quantize.Int8, Calibration: batches(data)})
			if !errors.Is(err, quantize.ErrRuined) {
				t.Errorf("%s, on %d samples: got %v", name, count, err)
			}
		}
	}
}

func TestFewSamplesShowASmallChannel(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		sizes := tf.ConstantOf(g.Builder, dense.Vector(slices.Repeat([]float32{640, 1}, columns/2)...))
		return g.Op(tf.Mul, g.Op(tf.Sigmoid, layer(g, "head", g.In(1, columns), columns)), sizes)
	})
	o := mustQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: batches(samples(m, 5, 1))})
	got, want := bothResults(t, o, m, randomFloats(2, 1, columns))
	for i := 1; i < columns; i += 2 {
		if math.Abs(float64(got[i]-want[i])) > 0.1 {
			t.Errorf("score %d is %g, not %g", i, got[i], want[i])
		}
	}
}

func TestChanceAmongManyChannelsIsNoRuin(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		return g.Op(tf.AddV2, g.Op(tf.Mul, layer(g, "head", g.In(1, 64), 4000), 0.04), g.Weights(4000))
	})
	options := quantize.Options{Mode: quantize.Int8, Calibration: batches(samples(m, 16, 1))}
	if o, err := runJob(t, silent(t), m, options); err != nil || o.sqnr < 40 {
		t.Errorf("got %.1f dB, %v", o.sqnr, err)
	}
}
