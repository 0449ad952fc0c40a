"""Times lathe beside TFLite (XNNPACK), TensorFlow (oneDNN) and XLA, and prints a Markdown table.

Needs TensorFlow 2.19 and Linux, and a machine that is doing nothing else:

    go build -o lathe ./cmd/lathe
    python scripts/compare_speed.py ./lathe --threads 1 [MODEL ...]

Weights are random, and the batch is 1. The contenders take turns for some rounds, and each is given its best round's
median. Start-up is the time from the .tflite file to its first result, once the process is running; it too is the best round's.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from keras import layers  # noqa: E402
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: E402

ROUND_MS = 400


def application(name: str, side: int = 224) -> Callable[[], Any]:
    def build() -> Any:
        model = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3))
        return with_statistics(model)

    return build


def with_statistics(model: Any) -> Any:
    """Untrained batch norms let activations fade into denormal numbers, which no trained network has."""
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.default_rng(0).random((2, *model.input_shape[1:]), "float32"), training=True)
    return model


def transformer() -> Any:
    x = tokens = keras.Input((128, 256))
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, activation="gelu")(x)))
    return keras.Model(tokens, x)


def recurrent(cell: Any) -> Callable[[], Any]:
    return lambda: keras.Sequential([keras.Input((64, 80)), cell(256, return_sequences=True), cell(256), layers.Dense(32)])


MODELS = {
    **{name: application(name) for name in ("MobileNet", "MobileNetV2", "MobileNetV3Large", "EfficientNetB0", "ResNet50", "DenseNet121")},
    "InceptionV3": application("InceptionV3", 299),
    "Transformer": transformer,
    "LSTM": recurrent(layers.LSTM),
    "GRU": recurrent(layers.GRU),
}


def export(model: Any, folder: Path) -> np.ndarray:
    x = np.random.default_rng(1).random((1, *model.input_shape[1:]), "float32")
    model.export(folder / "model", input_signature=[tf.TensorSpec(x.shape, name="x")], verbose=False)
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "model")).convert())
    np.savez(folder / "inputs.npz", x=x)
    return x


def once_ms(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def median_ms(call: Callable[[], object]) -> float:
    return statistics.median(once_ms(call) for _ in range(max(3, round(ROUND_MS / once_ms(call)))))


def tflite(folder: Path, x: np.ndarray, threads: int) -> Callable[[], object]:
    interpreter = tf.lite.Interpreter(model_path=str(folder / "model.tflite"), num_threads=threads)
    interpreter.get_signature_runner()(x=x)
    return interpreter.invoke


def tensorflow(folder: Path, x: np.ndarray, xla: bool) -> Callable[[], object]:
    loaded = tf.saved_model.load(str(folder / "model"))
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"], lower_control_flow=not xla)
    call = partial(tf.function(lambda x: frozen(x), jit_compile=xla, autograph=False), tf.constant(x))
    call()
    return call


def bench(options: argparse.Namespace, model: Path, runs: int) -> dict[str, float]:
    flags = ["--inputs", str(model.parent / "inputs.npz"), "--threads", str(options.threads), "--runs", str(runs), "--json"]
    return json.loads(subprocess.run([options.lathe, "bench", model, *flags], check=True, capture_output=True).stdout)


def race(options: argparse.Namespace, name: str, folder: Path) -> list[float]:
    x = export(MODELS[name](), folder)
    starts = []
    for _ in range(options.rounds):
        first = bench(options, folder / "model.tflite", 3)
        starts.append((first["load_ms"] + first["median_ms"], once_ms(partial(tflite, folder, x, options.threads))))
    peers = [tflite(folder, x, options.threads), tensorflow(folder, x, xla=False), tensorflow(folder, x, xla=True)]
    runs = max(3, round(ROUND_MS / first["median_ms"]))
    rounds = [[bench(options, folder / "model", runs)["median_ms"], *map(median_ms, peers)] for _ in range(options.rounds)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    return [*best, best[0] / min(best[1:]), *map(min, zip(*starts, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lathe", type=Path)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"some of {', '.join(MODELS)}")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    options.lathe = options.lathe.resolve()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    print("| ms | lathe | TFLite | TensorFlow | XLA | lathe / fastest | lathe's start-up | TFLite's |\n" + "|---" * 8 + "|")
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            cells = [f"{figure:.3g}" if figure < 100 else f"{figure:.0f}" for figure in race(options, name, Path(folder))]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
