"""BERT as a sentence encoder: the mean of the last layer's states, scaled to unit length."""

from typing import Any

import tensorflow as tf

from .layers import MASKED, Network, Tensor, attention


class SentenceEncoder(Network):
    def signatures(self) -> dict[str, Any]:
        specs = [tf.TensorSpec([None, None], tf.int32, name) for name in ("tokens", "mask")]
        return {"serving_default": tf.function(self.embed, input_signature=specs, autograph=False)}

    def embed(self, tokens: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """The mask is 1 for a token and 0 for padding."""
        x = tf.gather(self.weights["embeddings.word_embeddings.weight"], tokens)
        x += self.weights["embeddings.token_type_embeddings.weight"][0]
        x += self.weights["embeddings.position_embeddings.weight"][: tf.shape(tokens)[1]]
        x = self.norm(x, "embeddings")
        live = tf.cast(mask, tf.float32)
        bias = (1 - live[:, None, None, :]) * MASKED
        for layer in range(self.sizes["num_hidden_layers"]):
            x = self.block(x, bias, f"encoder.layer.{layer}")
        # Normalizing the sum gives what normalizing the mean would.
        return {"embedding": tf.math.l2_normalize(tf.reduce_sum(x * live[:, :, None], 1), -1)}

    def norm(self, x: Tensor, name: str) -> Tensor:
        return self.layer_norm(x, f"{name}.LayerNorm", self.sizes["layer_norm_eps"])

    def block(self, x: Tensor, bias: Tensor, name: str) -> Tensor:
        width, heads = self.sizes["hidden_size"], self.sizes["num_attention_heads"]
        batch, length = tf.shape(x)[0], tf.shape(x)[1]
        queries, keys, values = (
            tf.reshape(self.dense(x, f"{name}.attention.self.{part}"), [batch, length, heads, width // heads])
            for part in ("query", "key", "value")
        )
        mixed = tf.reshape(attention(queries, keys, values, bias), [batch, length, width])
        x = self.norm(x + self.dense(mixed, f"{name}.attention.output.dense"), f"{name}.attention.output")
        hidden = tf.nn.gelu(self.dense(x, f"{name}.intermediate.dense"))
        return self.norm(x + self.dense(hidden, f"{name}.output.dense"), f"{name}.output")
