package host

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestAnEncodedPNGKeepsItsPixelsAndChannels(t *testing.T) {
	run := func(def *ir.Def, result *ir.Type, operand *tensor.Tensor) *tensor.Tensor {
		op := ir.NewOp(ir.State{Def: def, Results: []*ir.Type{ir.Unranked(result)}})
		return diag.Must(Run(t.Context(), op, []*tensor.Tensor{operand}))[0]
	}
	for dtype, step := range map[tensor.DType]int{tensor.Uint8: 5, tensor.Uint16: 1301} {
		for channels := 1; channels <= 4; channels++ {
			levels := dense.Map(dense.Iota(12*channels), func(i int) int { return i * step })
			batch := dense.FromNumbers(dtype, levels, 2, 2, 3, channels)
			for i, file := range dense.Values[string](run(tf.EncodePng, ir.String, batch)) {
				want := viewOf(batch, i*6*channels, []int{2, 3, channels})
				if got := run(tf.DecodePng, ir.ElemOf(dtype), tensor.Scalar(file)); !got.Equal(want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		}
	}
}
