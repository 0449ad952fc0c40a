"""Ops of old frozen graphs, and ops that stand for a few plainer ones."""

from typing import Any

import tensorflow as tf

from op_cases.table import case, i32, i64, normal, op, uniform


def retired(name: str, ports: str, *inputs: Any, **attrs: Any) -> None:
    """Adds an op that TensorFlow takes only in a graph of an early version."""

    def function(*feeds: Any) -> Any:
        early = tf.compat.v1.GraphDef()
        early.versions.producer = 8
        tf.import_graph_def(early)
        return getattr(tf.raw_ops, name)(**dict(zip(ports.split(), feeds, strict=True)), **attrs)

    case(name, function, *inputs)


for scaled in True, False:
    statistics = normal(3), uniform(0.1, 2, 3), normal(3), normal(3)
    retired("BatchNormWithGlobalNormalization", "t m v beta gamma", normal(2, 1, 2, 3), *statistics, variance_epsilon=0.01, scale_after_normalization=scaled)
retired("QuantizeAndDequantize", "input", normal(9), num_bits=4)
retired("QuantizeAndDequantize", "input", normal(9), signed_input=False, range_given=True, input_min=0.0, input_max=0.8)

# One image each: for a batch, TensorFlow repeats the result of the first.
MARGINS = [[0, 0], [1, 2], [2, 0], [0, 0]]
for mode, padding in ("REFLECT", "VALID"), ("SYMMETRIC", "SAME"):
    window: dict[str, Any] = {"mode": mode, "strides": [1, 2, 1, 1], "padding": padding}
    op("FusedPadConv2D", normal(1, 4, 3, 2), MARGINS, normal(3, 2, 2, 3), **window)
    for dtype in "float32", "float64":
        image, taps = normal(1, 3, 4, 2, dtype=dtype), normal(3, 2, 2, 1, dtype=dtype)
        op("FusedResizeAndPadConv2D", image, [5, 3], MARGINS, taps, resize_align_corners=mode == "REFLECT", **window)
    op("MirrorPadGrad", normal(7, 1, 5), [[2, 2], [0, 0], [0, 2]], mode=mode)
op("MirrorPadGrad", normal(4), [[2, 0]], mode="REFLECT", fails=True)
op("FusedPadConv2D", normal(1, 4, 3, 4), MARGINS, normal(3, 2, 2, 2), **window, fails=True)

op("Conv", normal(2, 1, 5, 4, 2), normal(2, 2, 2, 3), strides=[1] * 4, dilations=[1, 2, 1, 1], padding="VALID", batch_dims=2)
op("Conv", normal(1, 4, 4, 2), normal(2, 2, 2, 3), strides=[1] * 4, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0])
op("Conv", normal(1, 3, 4, 3, 2), normal(2, 2, 2, 2, 1), strides=[1, 1, 2, 1, 1], padding="SAME")

op("DataFormatVecPermute", i32([1, 2, 3, 4]))
op("DataFormatVecPermute", i64([[1, 2], [3, 4]]), src_format="NHWC", dst_format="NCWH")
op("DataFormatVecPermute", i32([1, 2, 3, 4, 5]), src_format="NCDHW", dst_format="NDHWC")
op("DataFormatVecPermute", i32([1, 2, 3]), fails=True)
op("AccumulateNV2", [normal(2, 3), normal(2, 3), normal(2, 3)], shape=[2, 3])
op("ParallelConcat", [normal(1, 3), normal(1, 3)], shape=[2, 3])
op("ScatterNdNonAliasingAdd", normal(4, 2), i32([[3], [0], [3]]), normal(3, 2), grad=True)
op("ScatterNdNonAliasingAdd", normal(4, 2), i32([[4]]), normal(1, 2), fails=True)
op("SparseMatMul", normal(3, 2), normal(3, 4), transpose_a=True, a_is_sparse=True, grad=True)
case("SparseMatMul", lambda a, b: tf.raw_ops.SparseMatMul(a=tf.cast(a, tf.bfloat16), b=tf.cast(b, tf.bfloat16), transpose_b=True), normal(1, 3), normal(2, 3))
op("TridiagonalMatMul", normal(2, 1, 4), normal(2, 1, 4), normal(2, 1, 4), normal(2, 4, 3), grad=True)
op("TridiagonalMatMul", normal(1, 1), normal(1, 1), normal(1, 1), normal(1, 2))


def twice(step: Any) -> Any:
    """A function that gives a variable a value, takes two steps on it, and reads it."""

    def function(start: Any) -> Any:
        handle = tf.raw_ops.VarHandleOp(dtype=start.dtype, shape=start.shape, shared_name="state")
        done = [tf.raw_ops.AssignVariableOp(resource=handle, value=start)]
        for _ in range(2):
            with tf.control_dependencies(done):
                done.append(step(handle))
        with tf.control_dependencies(done):
            return *done[1:], tf.raw_ops.ReadVariableOp(resource=handle, dtype=start.dtype)

    return function


for state in [5, 0, 7], [-1000, 3, -9]:  # The second carries into the counter's upper half.
    case("RngReadAndSkip", twice(lambda v: tf.raw_ops.RngReadAndSkip(resource=v, alg=1, delta=tf.constant(6, tf.uint64))), i64(state))
for start in 3, 5:
    case("ResourceCountUpTo", twice(lambda v: tf.raw_ops.ResourceCountUpTo(resource=v, limit=5, T=tf.int32)), i32(start), fails=start == 5)


def count_by_reference(start: Any) -> Any:
    counter = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=[], dtype=start.dtype), value=start)
    with tf.control_dependencies([first := tf.raw_ops.CountUpTo(ref=counter, limit=5)]):
        return first, tf.raw_ops.CountUpTo(ref=counter, limit=5)


case("CountUpTo", count_by_reference, i64(3))
