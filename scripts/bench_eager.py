"""Times a small eager op and a CNN's training step in TensorFlow and in lathe, in turns, and prints the best of each.

Needs TensorFlow 2.19, Keras 3 and Go:

    python scripts/bench_eager.py [THREADS]
"""

import re
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

ROOT = Path(__file__).resolve().parent.parent
BATCH, ROUNDS = 64, 5


def training_step(folder: Path) -> Any:
    """Exports a CNN for 28x28 images with a batch, and returns a step of Adam under tf.function."""
    stages = [layer for filters in (32, 64) for layer in (layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D())]
    model = keras.Sequential([keras.Input((28, 28, 1)), *stages, layers.Flatten(), layers.Dense(10)])
    rng, optimizer = np.random.default_rng(0), keras.optimizers.Adam(1e-3)
    x, labels = rng.random((BATCH, 28, 28, 1), "float32"), rng.integers(0, 10, BATCH, "int32")
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", lambda x: {"logits": model(x)}, [tf.TensorSpec([None, 28, 28, 1], name="x")])
    archive.write_out(str(folder), verbose=False)
    np.savez(folder / "batch.npz", x=x, labels=labels)

    @tf.function
    def step(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    batch = tf.constant(x), tf.constant(labels)
    return lambda: step(*batch).numpy()


def main() -> None:
    threads = sys.argv[1] if len(sys.argv) > 1 else "1"
    tf.config.threading.set_intra_op_parallelism_threads(int(threads))
    tf.config.threading.set_inter_op_parallelism_threads(int(threads))
    with tempfile.TemporaryDirectory() as scratch:
        network, binary, x = Path(scratch, "cnn"), f"{scratch}/eager.test", tf.zeros([4, 4])
        peers = {"AddV2": (lambda: tf.add(x, x), 5000), "MatMul": (lambda: tf.matmul(x, x), 5000), "TrainingStep": (training_step(network), 10)}
        subprocess.run(["go", "test", "-c", "-o", binary, "./eager"], cwd=ROOT, check=True)
        theirs: dict[str, list[float]] = {name: [] for name in peers}
        ours: dict[str, list[float]] = {name: [] for name in peers}
        for _ in range(ROUNDS):
            for name, (call, count) in peers.items():
                call()
                theirs[name].append(1e6 * timeit.timeit(call, number=count) / count)
            flags = ["-test.run=^$", "-test.bench=.", "-test.benchtime=200ms", f"-test.cpu={threads}", f"-network={network}"]
            report = subprocess.run([binary, *flags], check=True, capture_output=True, text=True).stdout
            for name, nanoseconds in re.findall(rf"({'|'.join(peers)})\S*\s+\d+\s+([\d.]+) ns/op", report):
                ours[name].append(float(nanoseconds) / 1e3)
    for name in peers:
        print(f"{name}: TensorFlow {min(theirs[name]):.2f} µs, lathe {min(ours[name]):.2f} µs, ratio {min(ours[name]) / min(theirs[name]):.3f}")


if __name__ == "__main__":
    main()
