"""Runs the files of testdata/litert, and lathe's conversions of them, in both lathe and LiteRT.

Needs `pip install ai-edge-litert`:

    go build -o lathe ./cmd/lathe
    python scripts/check_litert.py ./lathe

Each row gives the SQNR of the worst output, with LiteRT's result as the signal. It exits 1 if one is too low.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

FIXTURES = Path(__file__).resolve().parent.parent / "testdata" / "litert"
FLOAT_KERNELS = ("decoder", "transposed_caches", "composites", "int4_weight_only")
# The other kernels round each layer's input to 8 bits, and the two runtimes do not round it alike.
FLOAT_DB, HYBRID_DB = 100.0, 37.0
MODES = {
    "float16": ["--quantize", "float16"],
    "dynamic": ["--quantize", "dynamic"],
    "int4 in rows": ["--quantize", "int4", "--int4-scales", "rows"],
    "int4 in blocks": ["--quantize", "int4", "--int4-scales", "blocks"],
}


def sqnr(got: np.ndarray, want: np.ndarray) -> float:
    if got.shape != want.shape:
        return -np.inf
    signal, noise = np.sum(want.astype("float64") ** 2), np.sum((got.astype("float64") - want) ** 2)
    return float(10 * np.log10(signal / noise)) if noise else np.inf


def worst_sqnr(lathe: str, model: Path, calls: Path, scratch: Path) -> float:
    interpreter, figures = Interpreter(str(model)), []
    for key in interpreter.get_signature_list():
        with np.load(calls) as arrays:
            inputs = {name.split("|")[2]: arrays[name] for name in arrays if name.startswith(f"{key}|in|")}
        np.savez(scratch / "in.npz", **inputs)
        subprocess.run(
            [lathe, "run", model, "--signature", key, "--inputs", scratch / "in.npz", "-o", scratch / "out.npz"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        with np.load(scratch / "out.npz") as got:
            figures += [sqnr(got[name], want) for name, want in interpreter.get_signature_runner(key)(**inputs).items()]
    return float(np.min(figures))


def files(lathe: str, folder: Path, scratch: Path) -> Iterator[tuple[str, Path, float]]:
    """A fixture and its conversions, each with its label and the SQNR that it must reach."""
    source, converted = folder / "model.tflite", scratch / "converted.tflite"
    least = FLOAT_DB if folder.name in FLOAT_KERNELS else HYBRID_DB
    yield "as it is", source, least
    conversions: dict[str, list[str]] = {"copied": []}
    if folder.name == "decoder":
        conversions |= MODES
    for label, flags in conversions.items():
        subprocess.run([lathe, "convert", source, *flags, "-o", converted], check=True, stdout=subprocess.DEVNULL)
        yield label, converted, least if label in ("copied", "float16") else HYBRID_DB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lathe", help="the command")
    lathe, failed = parser.parse_args().lathe, False
    with tempfile.TemporaryDirectory() as scratch:
        for calls in sorted(FIXTURES.glob("*/calls.npz")):
            for label, model, least in files(lathe, calls.parent, Path(scratch)):
                figure = worst_sqnr(lathe, model, calls, Path(scratch))
                failed |= not figure >= least
                print(
                    f"{calls.parent.name:22}{label:16}{figure:6.1f} dB{'' if figure >= least else f', below {least:.0f}'}",
                    flush=True,
                )
    sys.exit(failed)


if __name__ == "__main__":
    main()
