package quantize_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	. "github.com/tensorlathe/lathe/internal/dev/passtest" //nolint:staticcheck // It reads best so.
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/internal/tools/quantize"
)

const vocabulary, width, layers = 160, 64, 3

// decoder has tied embeddings, and two signatures that take "tokens" in different lengths.
func decoder() ir.Module {
	var table *ir.Constant
	var matrices []*ir.Constant
	m := program(func(g *Graph) *ir.Value {
		table = g.Weights(vocabulary, width).Constant()
		for range layers {
			matrices = append(matrices, g.Weights(width, width).Constant())
		}
		return g.In(1)
	})
	for fn := range m.Funcs() {
		fn.Erase()
	}
	for i, key := range []string{"decode", "prefill"} {
		body := ir.NewBlock(ir.Tensor(ir.I32, 1+47*i))
		g := &Graph{Builder: ir.AtEnd(body, m.Loc), Elem: ir.F32}
		words := tf.Constant(g.Builder, table)
		x := g.Op(tf.GatherV2, words, g.Op(tf.Abs, body.Args()[0]), 0)
		for _, matrix := range matrices {
			x = g.Op(tf.AddV2, x, g.Op(tf.Sin, g.Op(tf.MatMul, g.Op(tf.Mul, x, 0.05), tf.Constant(g.Builder, matrix))))
		}
		logits := g.Op(tf.MatMul, ir.Attrs{"transpose_b": true}, x, words)
		g.Create(ir.State{Def: ir.Return, Operands: Values{logits}})
		fn := m.AddFunc(key, body)
		saved.Export(saved.Signature{Key: key, Func: fn, Inputs: []string{"tokens"}, Outputs: []string{"logits"}})
	}
	return m
}

// prompts is calibration data that fits only the signature prefill.
func prompts() quantize.Batches {
	tokens := dense.Map(dense.Iota(32*48), func(i int) int32 { return int32(i * i % 157) })
	return batches(compare.Tensors{"tokens": dense.Of(tokens, 32, 48)})
}

// storedWeights counts the large matrices of a file by their width in bits, each once however many ops read it.
func storedWeights(file ir.Module) (byBits map[int]int, inBlocks int) {
	byBits, seen := map[int]int{}, map[*ir.Constant]bool{}
	for op := range file.Walk() {
		if !op.Is(tfl.FullyConnected, tfl.EmbeddingLookup, tfl.Gather) {
			continue
		}
		weights := op.In(1)
		if op.Is(tfl.Gather) {
			weights = op.In(0)
		}
		stored := weights.Constant()
		form, isBlockwise := weights.Producer().Attrs[tfl.Blocks].(ir.Attrs)
		if isBlockwise {
			stored = form["integers"].(*ir.Constant)
		}
		if !seen[stored] {
			seen[stored] = true
			byBits[stored.Type().Width()]++
			if isBlockwise {
				inBlocks++
			}
		}
	}
	return byBits, inBlocks
}

func TestSharedWeightsAreStoredOnce(t *testing.T) {
	for name, c := range map[string]struct {
		options            quantize.Options
		int4, int8, blocks int
		sqnr               float64
	}{
		"dynamic": {quantize.Options{Mode: quantize.Dynamic}, 0, 4, 0, 38},
		"rows":    {quantize.Options{Mode: quantize.Int4}, 2, 2, 0, 17},
		"blocks":  {quantize.Options{Mode: quantize.Int4, Int4Scales: quantize.Blocks}, 4, 0, 4, 17},
	} {
		t.Run(name, func(t *testing.T) {
			for _, c.options.Calibration = range []quantize.Batches{nil, prompts()} {
				o := mustQuantize(t, decoder(), c.options)
				byBits, blocks := storedWeights(o.file)
				asWanted := byBits[4] == c.int4 && byBits[8] == c.int8 && byBits[32] == 0 && blocks == c.blocks
				if !asWanted || o.sqnr < c.sqnr {
					t.Errorf("got %.1f dB from the matrices %v, of which %d are in blocks", o.sqnr, byBits, blocks)
				}
				isCalibrated := func(q quantize.Quality) bool { return q.Calibrated }
				qualities := slices.DeleteFunc(must(o.Measure(o.file)), isCalibrated)
				if c.options.Calibration != nil && (len(qualities) != 1 || qualities[0].Signature != "decode") {
					t.Errorf("the data serves all but %v", qualities)
				}
			}
		})
	}
}

func TestABudgetRaisesAllReadersOfAMatrix(t *testing.T) {
	options := quantize.Options{Mode: quantize.Int4, Int4Scales: quantize.Blocks, Calibration: prompts()}
	options.MinSQNR = new(28.0)
	o := mustQuantize(t, decoder(), options)
	byBits, _ := storedWeights(o.file)
	reached := must(o.Measure(o.file))[1].SQNR()
	if byBits[4]+byBits[8] != layers+1 || byBits[4] == 0 || byBits[8] == 0 || reached < *options.MinSQNR {
		t.Errorf("got %.1f dB from the matrices %v", reached, byBits)
	}
}

func TestBlocksConfineOutliers(t *testing.T) {
	for _, scale := range []float32{1, 1e-3, 1e-9, 1e9} {
		m := program(func(g *Graph) *ir.Value {
			// The first block of each row is large and meets small inputs, and the second is all zeros.
			sizes := slices.Concat([]float32{40}, make([]float32, 1), slices.Repeat([]float32{1}, 6))
			weightSizes, inputSizes := make([]float32, 256), make([]float32, 256)
			for i := range weightSizes {
				weightSizes[i], inputSizes[i] = scale*sizes[i/32], 1/max(sizes[i/32], 1)
			}
			weights := g.Op(tf.Mul, g.Weights(256, 33), tf.ConstantOf(g.Builder, dense.Of(weightSizes, 256, 1)))
			x := g.Op(tf.Sin, g.Op(tf.Mul, g.In(1, 256), tf.ConstantOf(g.Builder, dense.Vector(inputSizes...))))
			return g.Op(tf.MatMul, x, weights)
		})
		options := calibrated(m, quantize.Int4)
		options.Int4Scales = quantize.Blocks
		o := mustQuantize(t, m, options)
		byBits, blocks := storedWeights(o.file)
		served := blocks == 1 && o.sqnr > 19
		if math.Abs(math.Log10(float64(scale))) > 4 { // Beyond float16, so the repair takes rows of int8 instead.
			served = byBits[8] == 1 && o.sqnr > 15
		}
		if !served {
			t.Errorf("weights of size %v give %.1f dB from %v, %d in blocks", scale, o.sqnr, byBits, blocks)
		}
	}
}

// Each input is alike to others far from it, so no block of neighbours could make up for its weight's error.
func TestMomentsKeepALayersOutput(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		mixed := g.Op(tf.Tanh, g.Op(tf.MatMul, g.In(256, 90), g.Op(tf.Mul, g.Weights(90, 512), 0.02)))
		return layer(g, "dense", mixed, 40)
	})
	options := quantize.Options{Mode: quantize.Int4, Int4Scales: quantize.Blocks, KeepFloat: []string{"node"}}
	plain := mustQuantize(t, m, options)
	options.Calibration = batches(samples(m, 12, 1))
	if refined := mustQuantize(t, m, options); refined.sqnr < plain.sqnr+6 {
		t.Errorf("calibration takes blocks from %.1f dB only to %.1f", plain.sqnr, refined.sqnr)
	}
}

func TestDataThatFitsNoSignatureIsRefused(t *testing.T) {
	data := batches(compare.Tensors{"tokens": dense.Of(make([]int32, 14), 2, 7)})
	_, err := tryQuantize(t, decoder(), quantize.Options{Mode: quantize.Int4, Calibration: data})
	wantWords(t, err, "takes int32[1]", "takes int32[48]")
}

func TestATableIsTiedToALayerThatIsAppliedTwice(t *testing.T) {
	m := program(func(g *Graph) *ir.Value {
		table, transposed := g.Weights(width, width), ir.Attrs{"transpose_b": true}
		x := g.Op(tf.GatherV2, table, g.Op(tf.Abs, g.Typed(ir.I32, 5)), 0)
		return g.Op(tf.MatMul, transposed, g.Op(tf.Abs, g.Op(tf.MatMul, transposed, x, table)), table)
	})
	for _, options := range []quantize.Options{{Mode: quantize.Dynamic}, calibrated(m, quantize.Dynamic)} {
		o := mustQuantize(t, m, options)
		if byBits, _ := storedWeights(o.file); len(byBits) != 1 || byBits[8] != 1 || o.sqnr < 35 {
			t.Errorf("got %.1f dB from the matrices %v", o.sqnr, byBits)
		}
	}
}
