package tfliteops

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Dense layers, activations and their like.

// chooseFullyConnected takes the products whose second operand is a matrix of weights.
func chooseFullyConnected(b builder, op *ir.Op) *ir.Value {
	x, weights := op.In(0), op.In(1)
	transposeX, transposed := tf.Transposed(op)
	fixed := weights.Constant() != nil || weights.From(tf.FakeQuantWithMinMaxArgs, tfl.Dequantize) != nil
	only(fixed && weights.Rank() == 2 && weights.Type().Count() > 0 && !transposeX && (op.Is(tf.MatMul) || x.Rank() >= 2))
	if !transposed {
		weights = b.transpose(weights, 1, 0)
	}
	return b.builtin(tfl.FullyConnected, op, ir.Attrs{"keep_num_dims": x.Rank() > 2}, x, weights, tfl.None(b.Builder))[0]
}

func liftFullyConnected(b builder, op *ir.Op) *ir.Value {
	diag.Require(op.Str("weights_format") == "DEFAULT", "its weights are shuffled")
	x, weights := op.In(0), op.In(1)
	if op.Bool("keep_num_dims") && x.Rank() != 1 && x.Rank() != 2 {
		return b.biased(b.op(tf.BatchMatMulV2, ir.Attrs{"adj_y": true}, x, weights), op.In(2))
	}
	y := b.op(tf.MatMul, ir.Attrs{"transpose_b": true}, b.reshapeTo(x, -1, staticDim(weights, 1)), weights)
	if op.Bool("keep_num_dims") && x.Rank() == 1 {
		y = b.squeeze(y, 0)
	}
	return b.biased(y, op.In(2))
}

func liftSoftmax(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	if beta := op.Float("beta"); beta != 1 {
		x = b.mul(x, beta)
	}
	return b.op(tf.Softmax, x)
}

// l2Epsilon is the least sum of squares that L2_NORMALIZATION divides by the root of.
const l2Epsilon = 1e-12

func liftL2Normalization(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	return b.mul(x, b.op(tf.Rsqrt, b.op(tf.Maximum, b.reduce(tf.Sum, b.op(tf.Square, x), true, -1), l2Epsilon)))
}

// The approximate GELU is x/2 * (1 + tanh(geluScale * (x + geluCube*x³))).
var (
	geluScale = math.Sqrt(2 / math.Pi)
	geluCube  = 0.044715
)

func liftGelu(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	if !op.Bool("approximate") {
		return b.mul(b.mul(x, 0.5), b.add(b.op(tf.Erf, b.mul(x, 1/math.Sqrt2)), 1))
	}
	inner := b.mul(b.add(x, b.mul(b.mul(b.op(tf.Square, x), x), geluCube)), geluScale)
	return b.mul(b.mul(x, 0.5), b.add(b.op(tf.Tanh, inner), 1))
}

func liftHardSwish(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	return b.mul(x, b.mul(b.op(tf.Relu6, b.add(x, 3)), 1.0/6))
}

func liftPrelu(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	return b.choose(b.op(tf.GreaterEqual, x, 0), x, b.mul(x, op.In(1)))
}

func liftClamp(low, high int) recipe {
	return one(func(b builder, op *ir.Op) *ir.Value { return b.clamp(op.In(0), low, high) })
}

// activate applies a fused activation.
func (b builder) activate(name string, x *ir.Value) *ir.Value {
	switch name {
	case "RELU":
		return b.op(tf.Relu, x)
	case "RELU6":
		return b.op(tf.Relu6, x)
	case "RELU_N1_TO_1":
		return b.clamp(x, -1, 1)
	case "TANH":
		return b.op(tf.Tanh, x)
	}
	diag.Require(name == "NONE", "its activation is %s", name)
	return x
}

// chooseSuppression cuts the results to length, since the builtins always pad them.
func chooseSuppression(def *ir.Def) recipe {
	return func(b builder, op *ir.Op) []*ir.Value {
		types, last := ir.Types(op.Results()), len(op.Results())-1
		for i := range last {
			types[i] = types[i].WithShape(b.computed(op.In(2)).known)
		}
		results := slices.Clone(b.typedBuiltin(def, types, nil, op.Operands()...))
		for i := 0; i < last && !op.Bool("pad_to_max_output_size"); i++ {
			results[i] = b.op(tf.Slice, results[i], []int{0}, b.reshapeTo(results[last], 1))
		}
		return results
	}
}

func liftSuppression(def *ir.Def) recipe {
	return func(b builder, op *ir.Op) []*ir.Value {
		return b.ops(def, ir.Attrs{"pad_to_max_output_size": true}, op.Operands())
	}
}
