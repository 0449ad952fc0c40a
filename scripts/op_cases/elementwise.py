"""Functions of elements, and reductions."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from op_cases.table import booleans, case, complexes, f32, i32, integers, normal, op, uniform

CORNERS = f32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-6, 30, -30, np.inf, -np.inf, np.nan])

for name in "Abs Asinh Atan Cos Cosh Elu Erf Erfc Exp Expm1 LeakyRelu Neg Relu Relu6 Selu Sigmoid Sin Sinh Softplus Softsign Square Tanh".split():
    op(name, 3 * normal(2, 9), grad=True)
    op(name, CORNERS)
for name in "Digamma Inv Lgamma Log Log1p Reciprocal Rsqrt Sqrt".split():
    op(name, uniform(0.1, 9, 2, 9), grad=True)
    op(name, uniform(-4, 40, 9, dtype="float64"))
for name in "Acos Asin Atanh Erfinv Tan".split():
    op(name, uniform(-0.95, 0.95, 17), grad=True)
for name in "Ceil Floor IsFinite IsInf IsNan Rint Round Sign OnesLike ZerosLike Log Log1p Sqrt Rsqrt Acos Asin Atanh Acosh".split():
    op(name, CORNERS)
for name in "I0 I0e I1 I1e J0 J1 K0 K0e K1 K1e Y0 Y1".split():
    op("Bessel" + name, uniform(0.2, 12, 17))
for name in "Angle ComplexAbs Conj Cos Exp Imag Log Neg Real Reciprocal Sign Sqrt Square Tanh".split():
    op(name, complexes(7))
for name in "Abs Invert Neg PopulationCount Relu Sign Square".split():
    op(name, integers(-99, 99, 9))
for name in "Abs Exp Sigmoid Softmax Tanh".split():
    op(name, normal(9, dtype="float16"))
for name in "Elu LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh Inv Reciprocal".split():
    op(name + "Grad", normal(9), 3 * normal(9))
for name in "SqrtGrad", "RsqrtGrad":
    op(name, uniform(0.1, 2, 9), normal(9))
for name in "Abs LeakyRelu Relu Relu6 Elu".split():
    op(name, f32([-1, 0, 1, 6, 7]), grad=True)
op("Acosh", uniform(1.1, 9, 9), grad=True)
op("Ndtri", uniform(0.01, 0.99, 9), grad=True)
op("LogicalNot", booleans(5))

for name in "Add AddV2 Atan2 Div DivNoNan FloorMod Maximum Minimum Mul MulNoNan RealDiv SquaredDifference Sub Xdivy".split():
    op(name, normal(2, 1, 5), normal(3, 1), grad=True)
for name in "Maximum", "Minimum":
    op(name, f32([0, 1, 2]), f32([0, 1, 1]), grad=True)
for name in "Pow Xlogy Xlog1py".split():
    op(name, uniform(0.1, 3, 2, 5), uniform(0.1, 3, 5), grad=True)
for name in "Atan2 DivNoNan Equal FloorDiv Greater GreaterEqual Less LessEqual MulNoNan NextAfter NotEqual Pow Xlogy".split():
    op(name, CORNERS[:, None], CORNERS[[0, 2, 5, 7]])
for name in "BitwiseAnd BitwiseOr BitwiseXor Div FloorDiv FloorMod LeftShift Maximum Mod Mul RightShift Sub TruncateDiv TruncateMod".split():
    op(name, integers(-99, 99, 4, 1), i32([-7, -1, 1, 2, 5, 31]))
for name in "AddV2 FloorDiv Less Mul RightShift".split():
    op(name, integers(0, 256, 7, dtype="uint8"), integers(1, 8, 7, dtype="uint8"))
for name in "AddV2 Equal Mul Pow RealDiv".split():
    op(name, complexes(2, 3), complexes(3))
for name in "LogicalAnd", "LogicalOr":
    op(name, booleans(4, 1), booleans(5))
op("FloorDiv", i32([1, 2]), i32([1, 0]), fails=True)
op("AddV2", normal(2, 3), normal(4), fails=True)
op("Pow", integers(-4, 5, 7), integers(0, 6, 7))
op("Pow", i32([2]), i32([-1]), fails=True)
op("Pow", f32([-2, 0, 3]), 2.0, grad=True)
op("Zeta", uniform(1.5, 6, 7), uniform(0.5, 6, 7))
op("Polygamma", f32([0, 1, 2, 3]), uniform(0.5, 6, 4))
op("Complex", normal(3), normal(2, 1))
op("ApproximateEqual", f32([1, 1, 1]), f32([1, 1.05, 1.2]), tolerance=0.1)
op("Equal", [1, 2], [1, 2, 3], incompatible_shape_error=False)
op("AddN", [normal(2, 3), normal(2, 3), normal(2, 3)], grad=True)
op("ClipByValue", normal(9), f32(-0.5), f32(0.5))
op("Select", booleans(3), normal(3, 2), normal(3, 2), grad=True)
op("SelectV2", booleans(3, 1), normal(4), normal(), grad=True)
op("Cross", normal(2, 3), normal(2, 3), grad=True)
op("Bucketize", 2 * normal(9), boundaries=[-1, 0, 0.5])
op("CheckNumerics", normal(3), message="fine", grad=True)
op("CheckNumericsV2", CORNERS, message="faulty", fails=True)
op("EnsureShape", normal(2, 3), shape=[None, 3])
op("EnsureShape", normal(2, 3), shape=[None, 4], fails=True)
op("ToBool", normal(0))
for name in "Snapshot", "PreventGradient", "DeepCopy", "GuaranteeConst":
    op(name, normal(3))
op("IdentityN", [normal(2), integers(0, 9, 3)], grad=True)
op("PlaceholderWithDefault", normal(2), shape=[2])
case("stop_gradient", lambda x: x * tf.stop_gradient(x), normal(4), grad=True)
for dtype in "bool int8 int32 int64 float16 float64 complex64".split():
    op("Cast", 40 * normal(9), DstT=dtype, grad=dtype == "float64")
op("Cast", integers(-300, 300, 9), DstT="uint8")
case("bfloat16", lambda x: tf.cast(tf.cast(x, tf.bfloat16), tf.float32), normal(9))
op("Bitcast", normal(3), type="uint8")
op("Bitcast", integers(0, 99, 3, 2), type="int64")

op("FakeQuantWithMinMaxArgs", 2 * normal(17), min=-1.1, max=2.0, grad=True)
op("FakeQuantWithMinMaxVars", 2 * normal(17), f32(-1.3), f32(0.9), num_bits=4, narrow_range=True, grad=True)
op("FakeQuantWithMinMaxVarsPerChannel", 2 * normal(5, 3), f32([-1, -2, -0.3]), f32([1.1, 0.5, 2]), grad=True)
op("QuantizeAndDequantizeV2", normal(17), 0.0, 0.0, grad=True)
op("QuantizeAndDequantizeV3", normal(17), -1.0, 1.0, 5, grad=True)
op("QuantizeAndDequantizeV4", normal(5, 2), -1.0, 0.5, range_given=True, narrow_range=True, grad=True)

for name in "Sum Prod Max Min Mean EuclideanNorm".split():
    op(name, normal(3, 4, 5), [0, -1], grad=True)
    op(name, integers(-5, 5, 3, 4), i32([1]), keep_dims=True)
for name in "Sum Prod Max Min".split():
    op(name, normal(0, 3), 0)
    op(name, f32([[0, 2, 2], [0, 0, 3], [1, 1, 1]]), 1, grad=True)
for name in "All", "Any":
    op(name, booleans(6, 2), 1)
for name in "ArgMax", "ArgMin":
    op(name, integers(0, 3, 4, 7), -1)
    op(name, normal(4, 3), 0, output_type="int32")
for name in "Cumsum Cumprod CumulativeLogsumexp".split():
    op(name, normal(3, 7), 1, grad=True)
    op(name, normal(5, 2), 0, exclusive=True, reverse=True)
for name in "Softmax", "LogSoftmax", "L2Loss":
    op(name, 3 * normal(2, 3, 5), grad=True)
case("softmax_cross_entropy", lambda x, y: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), x), normal(3, 5), normal(3, 5), grad=True)
op("SparseSoftmaxCrossEntropyWithLogits", normal(3, 5), integers(0, 5, 3), keep=1, grad=True)
op("SparseSoftmaxCrossEntropyWithLogits", normal(2, 5), i32([1, 5]), fails=True)
case("sigmoid_cross_entropy", tf.nn.sigmoid_cross_entropy_with_logits, uniform(0, 1, 7), normal(7), grad=True)
case("moments", lambda x: tf.nn.moments(x, [0, 1]), normal(3, 4, 2), grad=True)
case("l2_normalize", lambda x: tf.nn.l2_normalize(x, -1), normal(3, 4), grad=True)
case("gelu", lambda x: (tf.nn.gelu(x), tf.nn.gelu(x, approximate=True), tf.nn.silu(x)), normal(9), grad=True)
case("logsumexp", lambda x: tf.reduce_logsumexp(x, 1), normal(3, 4), grad=True)
for name in "Igamma", "Igammac":
    op(name, uniform(0.1, 30, 5, 1, dtype="float64"), uniform(0, 30, 7, dtype="float64"))
op("Betainc", uniform(0.1, 9, 17), uniform(0.1, 9, 17), uniform(0, 1, 17))


def dequantized(x: Any, low: Any, high: Any, **attrs: Any) -> Any:
    return tf.raw_ops.Dequantize(input=tf.bitcast(x, "q" + x.dtype.name), min_range=low, max_range=high, **attrs)


for mode in "MIN_COMBINED", "MIN_FIRST", "SCALED":
    for dtype in "uint8", "int8":
        case("Dequantize", partial(dequantized, mode=mode), integers(0, 256, 9).astype(dtype), f32(-1.3), f32(0.6))
case("Dequantize", partial(dequantized, mode="SCALED", axis=0, narrow_range=True), integers(-127, 128, 2, 3, dtype="int8"), f32([-1, -3]), f32([2, 1]))
