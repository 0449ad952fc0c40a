package tflite

import (
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Blockwise adds a matrix of weights whose rows are divided into blocks with a scale each, as [Read] gives it.
func Blockwise(b *ir.Builder, integers, scales *ir.Constant) *ir.Value {
	size := integers.Type().Shape()[1] / scales.Type().Shape()[1]
	zeros := ir.Splat(scales.Type().WithElem(ir.F32), tensor.Scalar[float32](0))
	v := tfl.Constant(b, dequantizedBlocks(integers, scales, zeros, []int{1, size}))
	v.Producer().SetAttr(tfl.Blocks, ir.Attrs{
		"tag": detailsBlockwise, "axis": 0, "size": size,
		"axes": ir.ListOf[int](), "integers": integers, "scales": scales,
	})
	return v
}
