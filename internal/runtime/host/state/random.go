package state

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var randomKernels = host.Table{
	host.Bind(drawing(uniformFloats), tf.RandomUniform, tf.StatelessRandomUniform, tf.StatelessRandomUniformV2),
	host.Bind(drawing(normalFloats), tf.RandomStandardNormal, tf.StatelessRandomNormal, tf.StatelessRandomNormalV2),
	host.Bind(drawing(truncatedFloats), tf.TruncatedNormal, tf.StatelessTruncatedNormal, tf.StatelessTruncatedNormalV2),
	host.Bind(drawing(boundedIntegers),
		tf.RandomUniformInt, tf.StatelessRandomUniformInt, tf.StatelessRandomUniformIntV2),
	host.Bind(drawing(func(c *host.Call, p philox, values []uint64) {
		for i := range values {
			values[i] = p.bits(c.DType(0))
		}
	}), tf.StatelessRandomUniformFullInt, tf.StatelessRandomUniformFullIntV2),
	host.Bind(drawClasses, tf.Multinomial, tf.StatelessMultinomial),
	host.Bind(shuffle, tf.RandomShuffle, tf.StatelessShuffle),
	host.Bind(func(c *host.Call) {
		p := generator(c, 0)
		algorithm := tensor.Scalar[int32](tf.PhiloxAlgorithm)
		results := []*tensor.Tensor{dense.Vector(p.key), dense.Vector(p.counter[:]...), algorithm}
		c.Return(results[:len(c.Outputs)]...)
	}, tf.StatelessRandomGetKeyCounter, tf.StatelessRandomGetKeyCounterAlg),
	host.Bind(func(c *host.Call) { c.Return(tensor.Scalar[int32](tf.PhiloxAlgorithm)) }, tf.StatelessRandomGetAlg),
}

// generator returns the one that the op's operands name, or else the next so many blocks of its own.
func generator(c *host.Call, blocks int) philox {
	words := func(port string, count int) []uint64 {
		values := dense.Numbers[uint64](c.Port(port)[0])
		if len(values) != count {
			diag.Throwf("a random op's %s must hold %d integers, but holds %d", port, count, len(values))
		}
		return values
	}
	switch {
	case tf.HasOperand(c.Op, "seed"):
		seed := words("seed", 2)
		return seededPhilox(seed[0], seed[1])
	case tf.HasOperand(c.Op, "key"):
		if algorithm := words("alg", 1)[0]; algorithm != tf.PhiloxAlgorithm && algorithm != tf.AnyAlgorithm {
			diag.Throw(diag.Unsupported.Errorf("random algorithm %d is not supported", algorithm).
				Fix(`use alg="philox"`))
		}
		return philox{key: words("key", 1)[0], counter: [2]uint64(words("counter", 2))}
	}
	return reserve(c, blocks)
}

func shuffle(c *host.Call) {
	rows := c.In(0).Dim(0)
	if rows < 2 {
		c.Return(c.In(0))
		return
	}
	order, p := dense.Iota(rows), generator(c, dense.CeilDiv(rows-1, 4))
	for i := range rows - 1 {
		j := i + int(p.uint32()%uint32(rows-i))
		order[i], order[j] = order[j], order[i]
	}
	c.Return(c.TakeRows(c.In(0), order))
}

// drawing is the kernel of an op that fills the shape in its first operand.
func drawing[T float64 | uint64](fill func(c *host.Call, p philox, values []T)) host.Kernel {
	return func(c *host.Call) {
		diag.Require(c.Op.Out(0).Type().IsNumeric(), "%s cannot be drawn at random", c.Op.Out(0).Elem().Describe())
		shape := dense.Ints(c.Ranked(0, 1))
		values := make([]T, c.CheckCount(dense.Count(c.CheckElements(tensor.Bool, shape)), "random numbers"))
		fill(c, generator(c, tf.BlocksPerValue*len(values)), values)
		c.Return(dense.FromNumbers(c.DType(0), values, shape...))
	}
}

func uniformFloats(c *host.Call, p philox, values []float64) {
	dtype := c.DType(0)
	for i := range values {
		values[i] = p.uniform(dtype)
	}
}

func normalFloats(c *host.Call, p philox, values []float64) {
	dtype := c.DType(0)
	for pair := range slices.Chunk(values, 2) {
		normals := p.normals(dtype)
		copy(pair, normals[:])
	}
}

// truncatedFloats gives each block's worth of values its own stretch of the series to draw from.
func truncatedFloats(c *host.Call, p philox, values []float64) {
	const wordsPerValue = 256
	dtype := c.DType(0)
	perGroup := min(16/dtype.Size(), 4)
	for group := range slices.Chunk(values, perGroup) {
		own := p
		for filled := 0; filled < len(group); {
			for _, x := range own.normals(dtype) {
				if math.Abs(x) < 2 && filled < len(group) {
					group[filled], filled = x, filled+1
				}
			}
		}
		p = p.skipped(uint64(perGroup * wordsPerValue / 4))
	}
}

func boundedIntegers(c *host.Call, p philox, values []uint64) {
	low, high := dense.Numbers[int64](c.Single(-2))[0], dense.Numbers[int64](c.Single(-1))[0]
	diag.Require(low < high || len(values) == 0, "minval must be below maxval, but they are %d and %d", low, high)
	dtype := c.DType(0)
	for i := range values {
		values[i] = uint64(low) + p.bits(dtype)%uint64(high-low)
	}
}

func drawClasses(c *host.Call) {
	rows, classes, samples := c.Ranked(0, 2).Dim(0), c.In(0).Dim(1), c.CheckCount(c.Int(1), "samples")
	p := generator(c, tf.BlocksPerValue*rows*dense.CeilDiv(samples, 4)*max(c.In(0).DType().Size(), 4))
	diag.Require(classes > 0, "there are no classes to draw from")
	drawn := make([]int, 0, c.CheckCount(rows*samples, "samples"))
	for logits := range slices.Chunk(dense.Numbers[float64](c.In(0)), classes) {
		top, total := -math.MaxFloat64, 0.0
		for i, logit := range logits {
			if !host.IsFinite(logit) {
				logits[i] = math.Inf(-1)
			}
			top = max(top, logits[i])
		}
		for i, logit := range logits {
			total += math.Exp(logit - top)
			logits[i] = total
		}
		for range samples {
			target := p.uniform(tensor.Float64) * total
			drawn = append(drawn, sort.Search(classes, func(class int) bool { return logits[class] > target }))
		}
	}
	c.Return(dense.FromNumbers(c.DType(0), drawn, rows, samples))
}

// reserve returns a generator for one run of a random op, which may draw so many blocks. If the op has a
// seed, its runs since the model was loaded or reset go on along one series.
func reserve(c *host.Call, blocks int) philox {
	seed, seed2 := uint64(c.Op.Int("seed")), uint64(c.Op.Int("seed2"))
	if seed == 0 && seed2 == 0 {
		return philox{key: rand.Uint64(), counter: [2]uint64{0, rand.Uint64()}}
	}
	return philox{key: seed, counter: [2]uint64{c.State.Draw(c.Op, blocks), seed2}}
}
