package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Random ops whose results differ from call to call. With a seed they give TensorFlow's sequence.
var (
	RandomUniform = statefulRandom("RandomUniform", "shape: T -> output: dtype", shapedBy(0),
		"Floats from 0 up to 1.")
	RandomStandardNormal = statefulRandom("RandomStandardNormal", "shape: T -> output: dtype", shapedBy(0),
		"Floats of mean 0 and variance 1.")
	TruncatedNormal = statefulRandom("TruncatedNormal", "shape: T -> output: dtype", shapedBy(0),
		"Standard normal floats between -2 and 2.")
	RandomUniformInt = statefulRandom("RandomUniformInt", "shape: T, minval: Tout, maxval: Tout -> output: Tout",
		shapedBy(0), "Integers from minval up to maxval.")
	RandomShuffle = statefulRandom("RandomShuffle", "value: T -> output: T", likeInput, "The rows in a random order.")
	Multinomial   = statefulRandom("Multinomial", "logits: T, num_samples: int32 -> output: output_dtype",
		inferSamples, "Classes drawn from each row of logits.")
)

// Random ops whose results depend only on a seed, or on a key and a counter. They give TensorFlow's own
// numbers, by the Philox generator.
var (
	StatelessRandomUniform = statelessRandom("StatelessRandomUniform", seedPorts, ir.F32, "Floats from 0 up to 1.")
	StatelessRandomNormal  = statelessRandom("StatelessRandomNormal", seedPorts, ir.F32,
		"Floats of mean 0 and variance 1.")
	StatelessTruncatedNormal = statelessRandom("StatelessTruncatedNormal", seedPorts, ir.F32,
		"Standard normal floats between -2 and 2.")
	StatelessRandomUniformInt = statelessRandom("StatelessRandomUniformInt", seedPorts+boundPorts, ir.I32,
		"Integers from minval up to maxval.")
	StatelessRandomUniformFullInt = statelessRandom("StatelessRandomUniformFullInt", seedPorts, ir.U64,
		"Integers with random bits.")

	StatelessRandomUniformV2 = statelessRandom("StatelessRandomUniformV2", keyPorts, ir.F32, "Floats from 0 up to 1.")
	StatelessRandomNormalV2  = statelessRandom("StatelessRandomNormalV2", keyPorts, ir.F32,
		"Floats of mean 0 and variance 1.")
	StatelessTruncatedNormalV2 = statelessRandom("StatelessTruncatedNormalV2", keyPorts, ir.F32,
		"Standard normal floats between -2 and 2.")
	StatelessRandomUniformIntV2 = statelessRandom("StatelessRandomUniformIntV2", keyPorts+boundPorts, ir.I32,
		"Integers from minval up to maxval.")
	StatelessRandomUniformFullIntV2 = statelessRandom("StatelessRandomUniformFullIntV2", keyPorts, ir.U64,
		"Integers with random bits.")

	StatelessMultinomial = pureHost(ir.Def{
		Name:  "StatelessMultinomial",
		Doc:   "Classes drawn from each row of logits.",
		Ports: "logits: T, num_samples: int32, seed: Tseed -> output: output_dtype",
		Attrs: ir.Attrs{"output_dtype": ir.I64},
		Infer: inferSamples,
	})
	StatelessShuffle = pureHost(ir.Def{
		Name:  "StatelessShuffle",
		Doc:   "The rows in a random order.",
		Ports: "value: T" + keyPorts + " -> output: T",
		Infer: likeInput,
	})
	StatelessRandomGetKeyCounter    = keyAndCounter("StatelessRandomGetKeyCounter", "")
	StatelessRandomGetKeyCounterAlg = keyAndCounter("StatelessRandomGetKeyCounterAlg", ", alg: int32")
	StatelessRandomGetAlg           = pureHost(ir.Def{
		Name:  "StatelessRandomGetAlg",
		Doc:   "The number of the Philox generator.",
		Ports: "-> alg: int32",
		Infer: scalars,
	})
)

// TensorFlow's numbers for its generators.
const (
	PhiloxAlgorithm = 1
	AnyAlgorithm    = 3
)

// BlocksPerValue is how far TensorFlow moves along a series for each value that it draws.
const BlocksPerValue = 256

const (
	seedPorts  = ", seed: Tseed"
	keyPorts   = ", key: uint64, counter: uint64, alg: int32"
	boundPorts = ", minval: dtype, maxval: dtype"
)

func statefulRandom(name, ports string, infer func(*ir.Inference), doc string) *ir.Def {
	attrs := ir.Attrs{"seed": 0, "seed2": 0, "output_dtype": ir.I64}
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  ports,
		Attrs:  attrs,
		Traits: ir.ReadsState | ir.Host,
		Infer:  infer,
	})
}

func statelessRandom(name, operands string, elem *ir.Type, doc string) *ir.Def {
	return pureHost(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "shape: Tshape" + operands + " -> output: dtype",
		Attrs: ir.Attrs{"dtype": elem},
		Infer: shapedBy(0),
	})
}

func inferSamples(c *ir.Inference) { c.Set(0, c.ShapeOfRank(0, 2)[0], sizeIn(c, 1)) }

func keyAndCounter(name, results string) *ir.Def {
	return pureHost(ir.Def{
		Name:  name,
		Doc:   "The key and the counter that a seed stands for.",
		Ports: "seed: Tseed -> key: uint64, counter: uint64" + results,
		Infer: func(c *ir.Inference) {
			c.Set(0, 1)
			c.Set(1, 2)
			if results != "" {
				c.Set(2)
			}
		},
	})
}
