package media_test

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/kernels"
	"github.com/tensorlathe/lathe/tensor"
)

func TestAnEncodedPNGKeepsItsPixelsAndChannels(t *testing.T) {
	run := func(def *ir.Def, result *ir.Type, operand *tensor.Tensor) *tensor.Tensor {
		op := ir.NewOp(ir.State{Def: def, Results: []*ir.Type{ir.Unranked(result)}})
		return diag.Must(kernels.Run(t.Context(), op, []*tensor.Tensor{operand}))[0]
	}
	for dtype, step := range map[tensor.DType]int{tensor.Uint8: 5, tensor.Uint16: 1301} {
		for channels := 1; channels <= 4; channels++ {
			levels := dense.Map(dense.Iota(12*channels), func(i int) int { return i * step })
			batch := dense.FromNumbers(dtype, levels, 2, 2, 3, channels)
			for i, file := range dense.Values[string](run(tf.EncodePng, ir.String, batch)) {
				want := host.ViewOf(batch, i*6*channels, []int{2, 3, channels})
				if got := run(tf.DecodePng, ir.ElemOf(dtype), tensor.Scalar(file)); !got.Equal(want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		}
	}
}

// The grays are TensorFlow's.
func TestAPNGOfSixteenBitsDecodesAsInTensorFlow(t *testing.T) {
	colours := dense.Of([]uint16{21507, 58345, 17296, 14887, 46804, 40841}, 1, 2, 3)
	encode := ir.NewOp(ir.State{Def: tf.EncodePng, Results: []*ir.Type{ir.Unranked(ir.String)}})
	file := diag.Must(kernels.Run(t.Context(), encode, []*tensor.Tensor{colours}))
	for _, want := range []*tensor.Tensor{
		dense.Of([]uint16{42650, 36581}, 1, 2, 1),
		dense.Of([]uint8{166, 142}, 1, 2, 1),
		dense.Of([]uint8{84, 227, 67, 58, 182, 159}, 1, 2, 3),
	} {
		decode := ir.NewOp(ir.State{
			Def: tf.DecodePng, Attrs: ir.Attrs{"channels": want.Shape()[2]}, Results: []*ir.Type{ir.TypeOf(want)},
		})
		if got := diag.Must(kernels.Run(t.Context(), decode, file))[0]; !got.Equal(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
