"""Writes testdata/litert: tiny models as litert-torch and ai-edge-quantizer export them, with LiteRT's results.

Needs `pip install litert-torch ai-edge-quantizer ai-edge-litert`. The weights are random.

    python scripts/make_litert_fixtures.py
"""

import tempfile
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
from litert_torch.generative.export_hf.experimental.composites import (
    cache_update,
    qkv_norm_rope,
    rope,
    runtime_batched_matmul,
    swiglu,
)
from litert_torch.generative.layers import kv_cache, normalization
from litert_torch.generative.layers import model_config as config
from litert_torch.generative.utilities import converter, export_config, model_builder

FOLDER = Path(__file__).resolve().parent.parent / "testdata" / "litert"
WIDTH, VOCABULARY, CONTEXT, PROMPT = 64, 48, 16, 4
RECIPES = {
    "int8": recipe.dynamic_wi8_afp32(),
    "int4_weight_only": recipe.weight_only_wi4_afp32(),
    "int4_blocks": recipe.dynamic_wi4b32_afp32(),
    "hadamard": recipe.dynamic_wi8c_afp32(algorithm_key=recipe.AlgorithmName.HADAMARD_ROTATION),
    "hadamard_decomposed": recipe.dynamic_wi4c_hr_afp32(),
}


def decoder(transposed: bool) -> bytes:
    """Llama's architecture with tied embeddings, and the signatures prefill and decode over one set of weights."""
    norm = config.NormalizationConfig(type=config.NormalizationType.RMS_NORM, enable_hlfb=True)
    attention = config.AttentionConfig(
        num_heads=4, head_dim=8, num_query_groups=2, rotary_base=10000, rotary_percentage=1.0
    )
    silu = config.ActivationConfig(config.ActivationType.SILU)
    feed_forward = config.FeedForwardConfig(type=config.FeedForwardType.GATED, activation=silu, intermediate_size=32)
    block = config.TransformerBlockConfig(
        attn_config=attention, ff_config=feed_forward, pre_attention_norm_config=norm, post_attention_norm_config=norm
    )
    sizes = config.ModelConfig(
        vocab_size=VOCABULARY,
        num_layers=1,
        max_seq_len=CONTEXT,
        embedding_dim=WIDTH,
        block_configs=block,
        final_norm_config=norm,
        enable_hlfb=True,
    )
    model = model_builder.DecoderOnlyModel(sizes, mask_cache_size=0 if transposed else CONTEXT).eval()
    model.tok_embedding.weight.data.normal_(0, 0.2)  # XNNPACK refuses the scale that a row of zeros gets.
    layout = kv_cache.KV_LAYOUT_TRANSPOSED if transposed else kv_cache.KV_LAYOUT_DEFAULT
    export = export_config.ExportConfig(kvcache_layout=layout, mask_as_input=transposed)
    with tempfile.TemporaryDirectory() as folder:
        converter.convert_to_tflite(model, folder, "decoder", PROMPT, CONTEXT, quantize="none", export_config=export)
        return next(Path(folder).glob("*.tflite")).read_bytes()


class Composites(torch.nn.Module):
    """The composites that the exporter of Hugging Face's models writes, and some ops of vision models."""

    def __init__(self) -> None:
        super().__init__()
        self.gains = torch.nn.Parameter(torch.rand(8) + 0.5)
        self.projection = torch.nn.Linear(8, 48)
        self.layer_norm = normalization.LayerNorm(6, enable_hlfb=True)
        for parameter in self.layer_norm.parameters():
            parameter.data.normal_()

    def forward(self, x: Any, input_pos: Any, keys: Any, values: Any, image: Any) -> dict[str, Any]:
        q, k, v = qkv_norm_rope.apply_qkv_norm_rope(
            self.projection(x), input_pos[None], self.gains, self.gains * 2, 2, 2, 8
        )
        zero, first = input_pos[:1] * 0, input_pos[:1]
        parameters = torch.cat([first, first + PROMPT, first + PROMPT, zero + PROMPT, zero, zero, zero]).reshape(
            1, 1, 1, 7
        )
        starts = torch.cat([zero, zero, first, zero]), torch.cat([zero, zero, zero, first])
        k, v = k.reshape(1, 2, PROMPT, 8), v.reshape(1, 2, PROMPT, 8)
        new_keys, new_values = cache_update.cache_update(k, v, parameters, keys, values, *starts, 2, 1, CONTEXT, 8)
        ring_keys, _ = cache_update.cache_update(
            k, v, parameters, keys, values, *starts, 2, 1, CONTEXT, 8, is_ring_buffer=True
        )
        return {
            "scores": runtime_batched_matmul.runtime_bmm(q.reshape(1, 2, PROMPT, 8), new_keys, parameters),
            "new_values": new_values,
            "ring_keys": ring_keys,
            "gated": swiglu.apply_swiglu(x),
            "rotated": rope.apply_rope_composite(k, input_pos[None]),
            "normalized": self.layer_norm(image[0]),
            "enlarged": torch.nn.functional.interpolate(image, scale_factor=2, mode="bilinear"),
            "pooled": torch.nn.functional.avg_pool2d(torch.nn.functional.hardswish(image), 2),
        }


def composites() -> bytes:
    inputs = {
        "x": torch.zeros(1, PROMPT, 8),
        "input_pos": torch.arange(PROMPT, dtype=torch.int32),
        "keys": torch.zeros(1, 2, CONTEXT, 8),
        "values": torch.zeros(1, 2, 8, CONTEXT),
        "image": torch.zeros(1, 4, 4, 6),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.tflite"
        litert_torch.convert(Composites().eval(), sample_kwargs=inputs).export(str(path))
        return path.read_bytes()


def input_for(name: str, shape: Any, rng: np.random.Generator) -> np.ndarray:
    """The positions end the context, so that one more would be past it."""
    if name == "tokens":
        return rng.integers(0, VOCABULARY, shape, "int32")
    if name == "input_pos":
        return np.arange(CONTEXT - shape[0], CONTEXT, dtype="int32")
    if name == "mask":
        return np.triu(np.full(shape, -np.inf, "float32"), CONTEXT - shape[-2] + 1)
    return rng.standard_normal(shape).astype("float32")


def write(name: str, model: bytes) -> None:
    arrays: dict[str, Any] = {}
    rng, interpreter = np.random.default_rng(0), Interpreter(model_content=model)
    for key in interpreter.get_signature_list():
        runner = interpreter.get_signature_runner(key)
        inputs = {
            port: input_for(port, details["shape"], rng) for port, details in sorted(runner.get_input_details().items())
        }
        arrays |= {f"{key}|in|{port}": value for port, value in inputs.items()}
        arrays |= {f"{key}|out|{port}": value for port, value in runner(**inputs).items()}
    (FOLDER / name).mkdir(parents=True, exist_ok=True)
    (FOLDER / name / "model.tflite").write_bytes(model)
    np.savez_compressed(FOLDER / name / "calls.npz", **arrays)


def main() -> None:
    torch.manual_seed(0)
    source = decoder(transposed=False)
    write("decoder", source)
    for name, steps in RECIPES.items():
        write(name, bytes(quantizer.Quantizer(bytearray(source), steps).quantize().quantized_model))
    write("transposed_caches", decoder(transposed=True))
    torch.manual_seed(1)
    write("composites", composites())


if __name__ == "__main__":
    main()
