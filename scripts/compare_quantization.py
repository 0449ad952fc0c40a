"""Compares lathe's quantized files with TensorFlow's, and prints a Markdown table of their SQNR.

Needs TensorFlow 2.19:

    go build -o lathe ./cmd/lathe
    python scripts/compare_quantization.py ./lathe

Both converters get the same calibration data. Their files run in the stock interpreter on other samples, and are compared
with the SavedModel's results.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from networks import application, transformer

DIGITS = Path(__file__).resolve().parent.parent / "examples" / "digits"
MODES = ("float16", "dynamic", "int8")
SAMPLES = 16
NETWORKS = {"MobileNetV2": application("MobileNetV2", 96), "Transformer": transformer}


def convert_with_tensorflow(model: Path, mode: str, calibration: np.ndarray) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(model), signature_keys=["serving_default"])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "int8":
        converter.representative_dataset = lambda: ([sample[None]] for sample in calibration)
    return bytes(converter.convert())


def convert_with_lathe(lathe: str, model: Path, mode: str, calibration: np.ndarray, folder: Path) -> bytes:
    command = [lathe, "convert", str(model), "--quantize", mode, "-o", str(folder / "lathe.tflite")]
    if mode == "int8":
        np.savez(folder / "calibration.npz", calibration)
        command += ["--calibration", str(folder / "calibration.npz")]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return (folder / "lathe.tflite").read_bytes()


def sqnr(file: bytes, output: str, samples: np.ndarray, want: np.ndarray) -> float:
    runner = tf.lite.Interpreter(model_content=file).get_signature_runner("serving_default")
    (name,) = runner.get_input_details()
    got = np.concatenate([runner(**{name: sample[None]})[output] for sample in samples])
    return float(10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2)))


def row(lathe: str, model: Path, output: str, calibration: np.ndarray, test: np.ndarray, folder: Path) -> str:
    loaded = tf.saved_model.load(str(model))
    signature = loaded.signatures["serving_default"]
    want = np.concatenate([signature(tf.constant(sample[None]))[output] for sample in test]).astype("float64")
    cells = []
    for mode in MODES:
        ours = sqnr(convert_with_lathe(lathe, model, mode, calibration, folder), output, test, want)
        theirs = sqnr(convert_with_tensorflow(model, mode, calibration), output, test, want)
        cells.append(f"{ours:.1f} / {theirs:.1f}")
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lathe")
    lathe = parser.parse_args().lathe
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        calibration, test = (np.load(DIGITS / name)["image"] for name in ("calibration.npz", "test.npz"))
        rows["Digits"] = row(lathe, DIGITS / "model", "probabilities", calibration, test, folder)
        for name, build in NETWORKS.items():
            keras.utils.set_random_seed(0)
            network = build()
            shape = network.input_shape[1:]
            network.export(folder / name, input_signature=[tf.TensorSpec((1, *shape))], verbose=False)
            calibration, test = np.random.default_rng(1).random((2, SAMPLES, *shape), "float32")
            rows[name] = row(lathe, folder / name, "output_0", calibration, test, folder)
    print("| Model | " + " | ".join(f"`{mode}`" for mode in MODES) + " |")
    print("|---" * (1 + len(MODES)) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {cells} |")


if __name__ == "__main__":
    main()
