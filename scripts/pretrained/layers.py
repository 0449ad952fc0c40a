"""The layers that the architectures share. Weights keep the names and the layout of their PyTorch checkpoints."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

Tensor = Any
Config = Mapping[str, Any]
MASKED = -1e9
POSITION = tf.TensorSpec([], tf.int32, "position")


def tokens_spec(count: int) -> tf.TensorSpec:
    return tf.TensorSpec([1, count], tf.int32, "tokens")


class Network(tf.Module):
    def __init__(self, config: Config, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.sizes: Config = {name: value for name, value in config.items() if isinstance(value, int | float)}
        self.weights = {name: tf.Variable(tf.cast(value, tf.float32)) for name, value in weights.items()}
        self.caches: dict[str, tf.Variable] = {}

    def signatures(self) -> dict[str, Any]:
        raise NotImplementedError

    def dense(self, x: Tensor, name: str) -> Tensor:
        product = tf.matmul(x, self.weights[f"{name}.weight"], transpose_b=True)
        bias = self.weights.get(f"{name}.bias")
        return product if bias is None else product + bias

    def layer_norm(self, x: Tensor, name: str, epsilon: float) -> Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        normalized = (x - mean) * tf.math.rsqrt(variance + epsilon)
        return normalized * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def add_caches(self, layer: str, length: int, heads: int, depth: int) -> None:
        for kind in ("keys", "values"):
            self.caches[f"{layer}.{kind}"] = tf.Variable(tf.zeros([length, heads, depth]), trainable=False)

    def remember(self, name: str, positions: Tensor, rows: Tensor) -> Tensor:
        """Writes a batch of one sequence to a cache, and returns all of the cache as such a batch."""
        cache = tf.tensor_scatter_nd_update(self.caches[name], positions[:, None], rows[0])
        self.caches[name].assign(cache)
        return cache[None]


def causal_bias(positions: Tensor, length: int) -> Tensor:
    return tf.where(tf.range(length) <= positions[:, None], 0.0, MASKED)


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    """Takes and returns [batch, length, heads, depth]. Several heads of queries may share one of keys and values."""
    group = queries.shape[2] // keys.shape[2]
    if group > 1:
        keys, values = tf.repeat(keys, group, 2), tf.repeat(values, group, 2)
    queries, keys, values = (tf.transpose(x, [0, 2, 1, 3]) for x in (queries, keys, values))
    scores = tf.matmul(queries, keys, transpose_b=True) * queries.shape[-1] ** -0.5
    if bias is not None:
        scores += bias
    return tf.transpose(tf.nn.softmax(scores) @ values, [0, 2, 1, 3])
