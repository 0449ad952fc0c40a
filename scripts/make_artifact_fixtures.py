"""Records portable artifacts that JAX wrote, for the tests of internal/format/mlirbytecode.

Usage, from the repository's root: python scripts/make_artifact_fixtures.py
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jaxlib.mlir.dialects import stablehlo

FOLDER = Path("internal/format/mlirbytecode/testdata")
# The first version, and one for each later layout of the bytecode or of a custom call. The last needs jaxlib 0.12.
VERSIONS = ("0.9.0", "0.12.0", "0.14.0", "1.15.0", "1.18.0")


def model(images: jax.Array, ids: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Uses its batch size in shapes, in a loop and as a number."""
    kernel = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 2, 2, 3)
    table = np.arange(12, dtype=np.float32).reshape(4, 3) / 7
    features = jax.lax.conv_general_dilated(
        images, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    rows = jax.nn.softmax(features.mean((1, 2)) + jnp.asarray(table)[ids])
    _, totals = jax.lax.scan(lambda total, row: (total + row, total + row), jnp.zeros(3), rows)
    return jnp.cumsum(totals, 0).reshape(-1) / images.shape[0], jnp.argmax(rows, 1)


def main() -> None:
    jax.config.update("jax_traceback_in_locations_limit", 0)
    (batch,) = export.symbolic_shape("b")
    exported = export.export(jax.jit(model))(
        jax.ShapeDtypeStruct((batch, 3, 3, 2), np.float32), jax.ShapeDtypeStruct((batch,), np.int32)
    )
    (FOLDER / "symbolic_batch.mlirbc").write_bytes(exported.mlir_module_serialized)
    random = np.random.default_rng(0)
    for size in (2, 5):
        images = random.normal(size=(size, 3, 3, 2)).astype(np.float32)
        ids = random.integers(0, 4, size).astype(np.int32)
        first, second = exported.call(images, ids)
        np.savez(FOLDER / f"batch{size}.npz", arg0=images, arg1=ids, result0=first, result1=second)

    text = (FOLDER / "sampler.mlir").read_text()
    for version in VERSIONS:
        artifact = stablehlo.serialize_portable_artifact_str(text, version)
        (FOLDER / f"sampler-{version}.mlirbc").write_bytes(artifact)


if __name__ == "__main__":
    main()
