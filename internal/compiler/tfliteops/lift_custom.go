package tfliteops

import (
	"math"
	"math/bits"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// customOps holds the custom ops that the stock interpreter has kernels for, by their codes.
var customOps = map[string]recipe{
	"TFLite_Detection_PostProcess": liftDetection,
	"aeq.hadamard_rotation":        one(liftHadamardRotation),
}

func liftCustom(b builder, op *ir.Op) []*ir.Value {
	lift, known := customOps[op.Str("custom_code")]
	diag.Require(known, "lathe does not know this op")
	return lift(b, op)
}

// maxHadamardFactor bounds the matrices into which a rotation is factored.
const maxHadamardFactor = 64

// liftHadamardRotation multiplies each run of hadamard_size elements by the orthonormal Hadamard matrix. LiteRT's
// kernel ignores the option random_binary_vector, which the quantizer fills with ones.
func liftHadamardRotation(b builder, op *ir.Op) *ir.Value {
	diag.Require(len(op.Operands()) == 1 && op.In(0).Elem() == ir.F32, "it needs one operand of float32")
	x := op.In(0)
	stated := diag.Must(tflite.FlexNumbers([]byte(op.Str("custom_option"))))["hadamard_size"]
	width, size := staticDim(x, -1), int(stated)
	fits := float64(size) == stated && size > 0 && bits.OnesCount(uint(size)) == 1 && width%size == 0
	diag.Require(fits, "its hadamard_size %v is no power of two that divides the width %d", stated, width)

	// The matrix is a Kronecker product of smaller ones, each of which mixes elements that lie a stride apart.
	y := x
	for stride := 1; stride < size; stride *= maxHadamardFactor {
		factor := min(size/stride, maxHadamardFactor)
		if matrix := b.Tensor(hadamard(factor)); stride == 1 {
			y = b.Op(tf.MatMul, b.ReshapeTo(y, -1, factor), matrix)
		} else {
			y = b.Op(tf.BatchMatMulV2, matrix, b.ReshapeTo(y, -1, factor, stride))
		}
	}
	return b.Reshape(y, b.Dims(x)...)
}

// hadamard returns Sylvester's matrix, scaled to be orthonormal.
func hadamard(size int) *tensor.Tensor {
	values, magnitude := make([]float32, size*size), float32(1/math.Sqrt(float64(size)))
	for i := range values {
		parity := bits.OnesCount(uint(i/size&(i%size))) % 2
		values[i] = float32(1-2*parity) * magnitude
	}
	return dense.Of(values, size, size)
}
