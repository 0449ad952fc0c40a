package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Ops that round floats to the values that a quantized type can hold.
var (
	FakeQuantWithMinMaxArgs = pure(ir.Def{
		Name:  "FakeQuantWithMinMaxArgs",
		Doc:   "Rounds to num_bits in the range from min to max, nudged so that it holds zero exactly.",
		Ports: "inputs: float32 -> outputs: float32",
		Attrs: fakeQuantAttrs.With("min", float32(-6)).With("max", float32(6)),
		Infer: likeInput,
	})
	FakeQuantWithMinMaxVars = fakeQuant("FakeQuantWithMinMaxVars",
		"FakeQuantWithMinMaxArgs with its range as operands.")
	FakeQuantWithMinMaxVarsPerChannel = fakeQuant("FakeQuantWithMinMaxVarsPerChannel",
		"FakeQuantWithMinMaxVars with a range for each item of the last axis.")

	QuantizeAndDequantizeV2 = quantizeAndDequantize("V2", "", false)
	QuantizeAndDequantizeV3 = quantizeAndDequantize("V3", ", num_bits: int32", true)
	QuantizeAndDequantizeV4 = quantizeAndDequantize("V4", "", false)
)

var fakeQuantAttrs = ir.Attrs{"num_bits": 8, "narrow_range": false}

func fakeQuant(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "inputs: float32, min: float32, max: float32 -> outputs: float32",
		Attrs: fakeQuantAttrs,
		Infer: likeInput,
	})
}

func quantizeAndDequantize(version, bits string, rangeGiven bool) *ir.Def {
	def := ir.Def{
		Name:  "QuantizeAndDequantize" + version,
		Doc:   "Rounds to num_bits with no zero point, in the given range or else in that of the data.",
		Ports: "input: T, input_min: T, input_max: T" + bits + " -> output: T",
		Infer: likeInput,
		Attrs: ir.Attrs{
			"signed_input": true,
			"num_bits":     8,
			"range_given":  rangeGiven,
			"round_mode":   "HALF_TO_EVEN",
			"narrow_range": false,
			"axis":         -1,
		},
	}
	if bits != "" {
		def.Static = []string{"num_bits"}
	}
	return pure(def)
}

// Dequantize is how frozen graphs of TF1 keep weights in 8 bits.
var Dequantize = pure(ir.Def{
	Name:  "Dequantize",
	Doc:   "The floats that integers stand for in a range, by MIN_COMBINED, MIN_FIRST or SCALED.",
	Ports: "input: T, min_range: float32, max_range: float32 -> output: dtype",
	Attrs: ir.Attrs{"mode": "MIN_COMBINED", "narrow_range": false, "axis": -1, "dtype": ir.F32},
	Infer: likeInput,
})
