"""Builds graphs with TensorFlow's TPU API, for the tests of internal/compiler/tpu.

Usage, from the repository's root: python scripts/make_tpu_fixtures.py
No TPU runs them here, so each file of calls holds what NumPy computes.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.tpu.ops import tpu_ops

FOLDER = Path("internal/compiler/tpu/testdata")
tpu = tf.compat.v1.tpu
X = np.random.default_rng(0).normal(size=(4, 2, 4)).astype(np.float32)
W = np.random.default_rng(1).normal(size=(4, 3)).astype(np.float32)


def replicated(step: Callable[[Any], Any], parts: list[Any], **options: Any) -> list[Any]:
    return [results[0] for results in tpu.replicate(step, [[part] for part in parts], **options)]


def collectives(x: Any) -> Any:
    def step(part: Any) -> Any:
        moved = tpu_ops.collective_permute(part, [[0, 1], [1, 2], [3, 0]])
        dealt = tpu_ops.all_to_all(part, 0, 1, 2, [[0, 2], [3, 1]])
        most = gen_xla_ops.xla_all_reduce(part, [[0, 1, 2, 3]], "Max", "CrossReplica")
        return moved + tf.reshape(dealt, [2, 4]) * most + tf.cast(gen_xla_ops.xla_replica_id(), tf.float32)

    return tf.stack(replicated(step, tf.unstack(x)))


def collectives_in_numpy() -> Any:
    moved = np.stack([X[3], X[0], X[1], 0 * X[0]])
    dealt = np.empty_like(X)
    for group in ([0, 2], [3, 1]):
        for place, replica in enumerate(group):
            dealt[replica] = np.concatenate([np.split(X[r], 2, 1)[place] for r in group]).reshape(2, 4)
    return moved + dealt * X.max(0) + np.arange(4, dtype=np.float32)[:, None, None]


def loop(x: Any) -> Any:
    def turn(i: Any, part: Any) -> Any:
        return i + 1, tf.tanh(part + tpu.cross_replica_sum(part, [[0, 1], [2, 3]]))

    return tf.stack(replicated(lambda part: tf.while_loop(lambda i, _: i < 2, turn, (0, part))[1], tf.unstack(x)))


def old_loop(x: Any) -> Any:
    tf.compat.v1.disable_control_flow_v2()
    result = loop(x)
    tf.compat.v1.enable_control_flow_v2()
    return result


def loop_in_numpy() -> Any:
    x = X.reshape(2, 2, 2, 4)
    for _ in range(2):
        x = np.tanh(x + x.sum(1, keepdims=True))
    return x.reshape(X.shape)


def outside(x: Any) -> Any:
    def positives(part: Any) -> Any:
        return tf.cast(tf.size(tf.where(part > 0)), tf.float32)

    return tpu.rewrite(lambda part: tf.exp(part) * tpu.outside_compilation(positives, -part), [x])[0]


def rows_of(x: Any, count: Any) -> Any:
    return tf.ensure_shape(tf.reshape(x, [8, 4])[:count], [None, 4])


def bounded(x: Any) -> Any:
    def step(part: Any) -> Any:
        hidden = tf.nn.bias_add(tf.exp(part) @ W, W[0])
        mixed = tf.nn.softmax(tf.matmul(hidden, hidden, transpose_b=True) / 9) @ hidden
        return mixed - tf.reduce_mean(hidden, 0) + tf.reduce_max(-tf.abs(hidden)) * tf.cast(tf.shape(part)[0], tf.float32)

    counts = [tf.reduce_sum(tf.cast(x > limit, tf.int32)) // 4 for limit in (-0.5, 0.0)]
    shape = tf.TensorShape([8, 4])
    return tf.concat(replicated(step, [rows_of(x, count) for count in counts], maximum_shapes=[shape]), 0)


def bounded_in_numpy() -> Any:
    results = []
    for limit in (-0.5, 0.0):
        part = X.reshape(8, 4)[: (X > limit).sum() // 4]
        hidden = np.exp(part) @ W + W[0]
        weights = np.exp(hidden @ hidden.T / 9)
        mixed = weights / weights.sum(1, keepdims=True) @ hidden
        results.append(mixed - hidden.mean(0) + (-np.abs(hidden)).max() * len(part))
    return np.concatenate(results)


def partitioned(x: Any) -> Any:
    """Four cores hold two by two tiles of a matrix."""
    tiles = [tf.identity(tile) for tile in tf.unstack(x)]
    whole = tf.raw_ops.TPUPartitionedInputV2(inputs=tiles, partition_dims=[2, 2])
    topology = tf.tpu.experimental.Topology(
        mesh_shape=[2, 1, 1, 2], device_coordinates=[[[i // 2, 0, 0, i % 2] for i in range(4)]]
    )
    assignment = tf.tpu.experimental.DeviceAssignment.build(topology, [2, 1, 1, 2], num_replicas=1)
    (result,) = replicated(lambda part: tf.cumsum(tf.cumsum(part, 0), 1), [whole], device_assignment=assignment)
    return tf.raw_ops.TPUPartitionedOutputV2(inputs=result, num_splits=4, partition_dims=[2, 2])[1]


GRAPHS: dict[Callable[[Any], Any], Any] = {
    collectives: collectives_in_numpy(),
    loop: loop_in_numpy(),
    old_loop: loop_in_numpy(),
    outside: np.exp(X) * 3 * (X < 0).sum(),
    bounded: bounded_in_numpy(),
    partitioned: np.block([[X[0], X[1]], [X[2], X[3]]]).cumsum(0).cumsum(1)[:2, 4:],
}


def main() -> None:
    for build, expected in GRAPHS.items():
        with tf.Graph().as_default() as graph:
            tf.identity(build(tf.compat.v1.placeholder(tf.float32, X.shape, name="x")), name="y")
        folder = FOLDER / build.__name__
        tf.io.write_graph(graph.as_graph_def(), str(folder), "model.pb", as_text=False)
        calls = {"serving_default|in|x": X, "serving_default|out|y": expected.astype(np.float32)}
        np.savez(folder / "calls.npz", **calls)


if __name__ == "__main__":
    main()
