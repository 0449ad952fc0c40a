package tf

import (
	"math/bits"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The front ends and the decoders of speech models.
var (
	AudioSpectrogram = pure(ir.Def{
		Name:  "AudioSpectrogram",
		Doc:   "The spectrum of each channel's frames, under a Hann window padded to a power of two.",
		Ports: "input: float32 -> spectrogram: float32",
		Attrs: ir.Attrs{"magnitude_squared": false},
		Infer: func(c *ir.Inference) {
			shape, window, stride := c.ShapeOfRank(0, 2), c.Op.Int("window_size"), c.Op.Int("stride")
			diag.Require(window > 1 && stride > 0,
				"window_size must be above 1 and stride above 0, but they are %d and %d", window, stride)
			frames := ir.Dynamic
			if shape[0] >= 0 {
				frames = max(shape[0]-window+stride, 0) / stride
			}
			c.Set(0, shape[1], frames, Frequencies(SpectrogramLength(c.Op)))
		},
	})
	Mfcc = pure(ir.Def{
		Name:   "Mfcc",
		Doc:    "The mel-frequency cepstral coefficients of a squared spectrogram.",
		Ports:  "spectrogram: float32, sample_rate: int32 -> output: float32",
		Static: []string{"sample_rate"},
		Attrs: ir.Attrs{
			"upper_frequency_limit":    float32(4000),
			"lower_frequency_limit":    float32(20),
			"filterbank_channel_count": 40,
			"dct_coefficient_count":    13,
		},
		Infer: func(c *ir.Inference) {
			c.Set(0, append(c.ShapeOfRank(0, 3)[:2], c.Op.Int("dct_coefficient_count"))...)
		},
	})

	CTCGreedyDecoder = pureHost(ir.Def{
		Name: "CTCGreedyDecoder",
		Doc:  "The likeliest class at each step, without blanks, as a sparse tensor.",
		Ports: "inputs: T, sequence_length: int32 " +
			"-> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
		Attrs: ir.Attrs{"merge_repeated": false, "blank_index": -1},
		Infer: inferPaths,
	})
	CTCBeamSearchDecoder = pureHost(ir.Def{
		Name: "CTCBeamSearchDecoder",
		Doc:  "The top_paths likeliest labellings that a beam search finds, as sparse tensors.",
		Ports: "inputs: T, sequence_length: int32 " +
			"-> decoded_indices: top_paths*int64, decoded_values: top_paths*int64, decoded_shape: top_paths*int64, " +
			"log_probability: T",
		Attrs: ir.Attrs{"merge_repeated": true},
		Infer: inferPaths,
	})
)

// SpectrogramLength returns the length of an AudioSpectrogram's transform.
func SpectrogramLength(op *ir.Op) int { return 1 << bits.Len(uint(op.Int("window_size")-1)) }

func inferPaths(c *ir.Inference) {
	paths := len(c.Op.Results()) / 3
	for i := range paths {
		setSparse(c, 2, i, paths+i, 2*paths+i)
	}
	c.Set(3*paths, c.ShapeOfRank(0, 3)[1], paths)
}
