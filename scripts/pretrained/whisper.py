"""Whisper, with the keys and values of both the speech and the text in variables."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from .layers import POSITION, Config, Network, Tensor, attention, causal_bias, tokens_spec

EMBEDDINGS = "model.decoder.embed_tokens.weight"
EPSILON = 1e-5


class Transcriber(Network):
    """`encode` takes the log-mel features of 30 seconds. `decode` then takes a token, and gives the next's logits."""

    def __init__(self, config: Config, weights: Mapping[str, Tensor]) -> None:
        super().__init__(config, weights)
        self.heads = config["decoder_attention_heads"]
        depth = config["d_model"] // self.heads
        self.layers = [f"model.decoder.layers.{layer}" for layer in range(config["decoder_layers"])]
        for name in self.layers:
            self.add_caches(f"{name}.self_attn", config["max_target_positions"], self.heads, depth)
            self.add_caches(f"{name}.encoder_attn", config["max_source_positions"], self.heads, depth)

    def signatures(self) -> dict[str, Any]:
        shape = [1, self.sizes["num_mel_bins"], 2 * self.sizes["max_source_positions"]]
        features = tf.TensorSpec(shape, tf.float32, "features")
        return {
            "encode": tf.function(self.encode, input_signature=[features], autograph=False),
            "decode": tf.function(self.decode, input_signature=[tokens_spec(1), POSITION], autograph=False),
        }

    def encode(self, features: Tensor) -> dict[str, Tensor]:
        x = self.convolve(tf.transpose(features, [0, 2, 1]), "model.encoder.conv1", stride=1)
        x = self.convolve(x, "model.encoder.conv2", stride=2)[0]
        x += self.weights["model.encoder.embed_positions.weight"]
        for layer in range(self.sizes["encoder_layers"]):
            name = f"model.encoder.layers.{layer}"
            normed = self.layer_norm(x, f"{name}.self_attn_layer_norm", EPSILON)
            keys, values = (self.project(normed, f"{name}.self_attn.{part}_proj") for part in "kv")
            x += self.attend(normed, keys, values, f"{name}.self_attn")
            x += self.feed_forward(x, name)
        x = self.layer_norm(x, "model.encoder.layer_norm", EPSILON)
        for name in self.layers:
            self.caches[f"{name}.encoder_attn.keys"].assign(self.project(x, f"{name}.encoder_attn.k_proj")[0])
            self.caches[f"{name}.encoder_attn.values"].assign(self.project(x, f"{name}.encoder_attn.v_proj")[0])
        return {"states": x}

    def decode(self, tokens: Tensor, position: Tensor) -> dict[str, Tensor]:
        positions = position + tf.range(1)
        bias = causal_bias(positions, self.sizes["max_target_positions"])
        x = tf.gather(self.weights[EMBEDDINGS], tf.reshape(tokens, [1]))
        x += tf.gather(self.weights["model.decoder.embed_positions.weight"], positions)
        for name in self.layers:
            own, cross = f"{name}.self_attn", f"{name}.encoder_attn"
            normed = self.layer_norm(x, f"{own}_layer_norm", EPSILON)
            keys = self.remember(f"{own}.keys", positions, self.project(normed, f"{own}.k_proj"))
            values = self.remember(f"{own}.values", positions, self.project(normed, f"{own}.v_proj"))
            x += self.attend(normed, keys, values, own, bias)
            normed = self.layer_norm(x, f"{cross}_layer_norm", EPSILON)
            x += self.attend(normed, self.caches[f"{cross}.keys"][None], self.caches[f"{cross}.values"][None], cross)
            x += self.feed_forward(x, name)
        x = self.layer_norm(x, "model.decoder.layer_norm", EPSILON)
        return {"logits": tf.matmul(x, self.weights[EMBEDDINGS], transpose_b=True)}

    def convolve(self, x: Tensor, name: str, stride: int) -> Tensor:
        # "SAME" would pad a stride of 2 at the end alone.
        padded = tf.pad(x, [[0, 0], [1, 1], [0, 0]])
        filters = tf.transpose(self.weights[f"{name}.weight"])
        return tf.nn.gelu(tf.nn.conv1d(padded, filters, stride, "VALID") + self.weights[f"{name}.bias"])

    def project(self, x: Tensor, name: str) -> Tensor:
        return tf.reshape(self.dense(x, name), [1, x.shape[0], self.heads, -1])

    def attend(self, x: Tensor, keys: Tensor, values: Tensor, name: str, bias: Tensor | None = None) -> Tensor:
        mixed = attention(self.project(x, f"{name}.q_proj"), keys, values, bias)
        return self.dense(tf.reshape(mixed, x.shape), f"{name}.out_proj")

    def feed_forward(self, x: Tensor, name: str) -> Tensor:
        normed = self.layer_norm(x, f"{name}.final_layer_norm", EPSILON)
        return self.dense(tf.nn.gelu(self.dense(normed, f"{name}.fc1")), f"{name}.fc2")
