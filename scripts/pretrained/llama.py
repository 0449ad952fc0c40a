"""Llama's architecture with tied embeddings, and with the caches of keys and values in variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from .layers import POSITION, Config, Network, Tensor, attention, causal_bias, tokens_spec

EMBEDDINGS = "model.embed_tokens.weight"


class Decoder(Network):
    """Each signature reads `tokens` into the caches, from `position` on.

    prefill  takes a chunk of a prompt, and returns the position after it
    decode   takes one token, and returns the logits of the next
    score    takes a chunk, and returns the logits that follow each of its tokens
    """

    def __init__(self, config: Config, weights: Mapping[str, Tensor], context: int, chunk: int) -> None:
        super().__init__(config, weights)
        self.context, self.chunk = context, chunk
        self.depth = config["hidden_size"] // config["num_attention_heads"]
        for layer in range(config["num_hidden_layers"]):
            self.add_caches(f"model.layers.{layer}", context, config["num_key_value_heads"], self.depth)

    def signatures(self) -> dict[str, Any]:
        methods = {
            "prefill": (self.prefill, self.chunk),
            "decode": (self.logits, 1),
            "score": (self.logits, self.chunk),
        }
        return {
            key: tf.function(method, input_signature=[tokens_spec(count), POSITION], autograph=False)
            for key, (method, count) in methods.items()
        }

    def prefill(self, tokens: Tensor, position: Tensor) -> dict[str, Tensor]:
        self.states(tokens, position)
        return {"next_position": position + self.chunk}

    def logits(self, tokens: Tensor, position: Tensor) -> dict[str, Tensor]:
        x = self.norm(self.states(tokens, position), "model.norm")
        return {"logits": tf.matmul(x, self.weights[EMBEDDINGS], transpose_b=True)}

    def norm(self, x: Tensor, name: str) -> Tensor:
        scale = tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + self.sizes["rms_norm_eps"])
        return x * scale * self.weights[f"{name}.weight"]

    def states(self, tokens: Tensor, position: Tensor) -> Tensor:
        count = tokens.shape[1]
        positions = position + tf.range(count)
        bias = causal_bias(positions, self.context)
        frequencies = float(self.sizes["rope_theta"]) ** -(np.arange(0, self.depth, 2) / self.depth)
        angles = tf.cast(positions, tf.float32)[:, None, None] * frequencies.astype("float32")
        cos, sin = tf.cos(angles), tf.sin(angles)

        def rotate(x: Tensor) -> Tensor:
            low, high = tf.split(x, 2, -1)
            return tf.concat([low * cos - high * sin, high * cos + low * sin], -1)

        x = tf.gather(self.weights[EMBEDDINGS], tf.reshape(tokens, [count]))
        for layer in range(self.sizes["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            normed = self.norm(x, f"{name}.input_layernorm")
            queries, keys, values = (
                tf.reshape(self.dense(normed, f"{name}.self_attn.{part}_proj"), [1, count, -1, self.depth])
                for part in "qkv"
            )
            keys = self.remember(f"{name}.keys", positions, rotate(keys))
            values = self.remember(f"{name}.values", positions, values)
            mixed = tf.reshape(attention(rotate(queries), keys, values, bias), [count, -1])
            x += self.dense(mixed, f"{name}.self_attn.o_proj")
            normed = self.norm(x, f"{name}.post_attention_layernorm")
            gate = self.dense(normed, f"{name}.mlp.gate_proj")
            hidden = gate * tf.sigmoid(gate) * self.dense(normed, f"{name}.mlp.up_proj")
            x += self.dense(hidden, f"{name}.mlp.down_proj")
        return x
