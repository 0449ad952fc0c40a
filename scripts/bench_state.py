"""Times writes to a variable, a key/value cache and a table in TensorFlow and in lathe, and prints the best of each.

Both run the same SavedModel, and lathe also runs TensorFlow's .tflite file of the cache. Each job is timed at two
sizes, since its cost should follow neither. Needs TensorFlow 2.19 and Go:

    python scripts/bench_state.py [THREADS]
"""

import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

ROOT = Path(__file__).resolve().parent.parent
WIDTH, HEADS, DEPTH, LIVE = 128, 8, 64, 32
CALLS, ROUNDS = 300, 3

Arrays = dict[str, Any]
Job = tuple[Any, Callable[..., Any], Arrays]  # The state, a function on it, and its inputs.


def write_row(rows: int) -> Job:
    variable = tf.Variable(tf.zeros([rows, WIDTH]))

    def step(index: Any, row: Any) -> Any:
        variable.scatter_update(tf.IndexedSlices(row, index))
        return tf.gather(variable, index)

    return variable, step, {"index": np.array([7], "int32"), "row": np.ones((1, WIDTH), "float32")}


def attend(capacity: int) -> Job:
    """Appends a key and a value, and attends to the live ones."""
    caches = [tf.Variable(tf.zeros([HEADS, capacity, DEPTH])) for _ in range(2)]

    def step(position: Any, x: Any) -> Any:
        for cache in caches:
            cache.assign(xla.dynamic_update_slice(cache, x, tf.stack([0, position, 0])))
        keys, values = (cache[:, : position + 1] for cache in caches)
        return tf.matmul(tf.nn.softmax(tf.matmul(x, keys, transpose_b=True)), values)

    return caches, step, {"position": np.array(LIVE - 1, "int32"), "x": np.ones((HEADS, 1, DEPTH), "float32")}


def attend_by_slices(capacity: int) -> Job:
    """Does the same with the slice assignment that TensorFlow runs in place."""
    caches, _, inputs = attend(capacity)

    def step(position: Any, x: Any) -> Any:
        for cache in caches:
            cache[:, position].assign(x[:, 0])
        keys, values = (cache[:, : position + 1] for cache in caches)
        return tf.matmul(tf.nn.softmax(tf.matmul(x, keys, transpose_b=True)), values)

    return caches, step, inputs


def insert_key(keys: int) -> Job:
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    table.insert(tf.range(keys, dtype=tf.int64), tf.range(keys, dtype=tf.int64))

    def step(key: Any) -> Any:
        table.insert(key, key)
        return table.size()

    return table, step, {"key": np.array([7], "int64")}


def export(job: Job, folder: Path) -> None:
    state, step, inputs = job
    module = tf.Module()
    module.state = state
    specs = {name: tf.TensorSpec(array.shape, array.dtype, name) for name, array in inputs.items()}
    tf.saved_model.save(module, str(folder), signatures=tf.function(step).get_concrete_function(**specs))
    np.savez(folder / "inputs.npz", **inputs)


def time_tensorflow(folder: Path, inputs: Arrays) -> float:
    model = tf.saved_model.load(str(folder))
    signature, tensors = model.signatures["serving_default"], {name: tf.constant(array) for name, array in inputs.items()}
    signature(**tensors)
    return 1e6 * float(np.median(timeit.repeat(lambda: signature(**tensors), number=1, repeat=CALLS)))


def time_lathe(binary: str, model: Path, folder: Path, threads: str) -> float:
    flags = ["--inputs", str(folder / "inputs.npz"), "--threads", threads, "--runs", str(CALLS), "--json"]
    report = subprocess.run([binary, "bench", str(model), *flags], check=True, stdout=subprocess.PIPE).stdout
    return 1e3 * float(json.loads(report)["median_ms"])


def main() -> None:
    threads = sys.argv[1] if len(sys.argv) > 1 else "1"
    tf.config.threading.set_intra_op_parallelism_threads(int(threads))
    tf.config.threading.set_inter_op_parallelism_threads(int(threads))
    with tempfile.TemporaryDirectory() as scratch:
        binary = f"{scratch}/lathe"
        subprocess.run(["go", "build", "-o", binary, "./cmd/lathe"], cwd=ROOT, check=True)
        for make, sizes in ((write_row, (1000, 100_000)), (attend_by_slices, (256, 8192)), (insert_key, (2000, 200_000))):
            for size in sizes:
                job, folder = make(size), Path(scratch, f"{make.__name__}_{size}")
                export(job, folder)
                rounds = [(time_tensorflow(folder, job[2]), time_lathe(binary, folder, folder, threads)) for _ in range(ROUNDS)]
                theirs, ours = np.min(rounds, axis=0)
                print(f"{folder.name}: TensorFlow {theirs:.1f} µs, lathe {ours:.1f} µs, ratio {ours / theirs:.3f}", flush=True)
        for capacity in (256, 8192):
            folder = Path(scratch, f"attend_{capacity}")
            export(attend(capacity), folder)
            lite = folder / "model.tflite"
            lite.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert())
            print(f"{folder.name}.tflite: lathe {min(time_lathe(binary, lite, folder, threads) for _ in range(ROUNDS)):.1f} µs", flush=True)


if __name__ == "__main__":
    main()
