"""Times requests that each have a new shape, in lathe and in TensorFlow, and prints a Markdown table of milliseconds.

    python scripts/compare_traffic.py FOLDER [NETWORK ...]

FOLDER is what networks.py wrote. lathe's figures come from BenchmarkRequests in traffic_test.go, which defines them.
TensorFlow gets the same requests in the same order, and is timed on the same half. Each figure is the best round's.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from peers import limit_tensorflow
from timing import ROOT, figure, once_ms, parser_for, pin, print_header, print_row, processor

NETWORKS = ["Encoder", "Classifier", "Sequence", "Recommender"]


def time_lathe(benchmarks: str, folder: Path) -> dict[str, float]:
    flags = ["-test.run=^$", f"-test.bench=Requests/^{folder.name}$", "-test.benchtime=1x", f"-networks={folder.parent}"]
    output = subprocess.run([benchmarks, *flags], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    (line,) = (line for line in output.splitlines() if "ms/new" in line)
    fields = line.split()[2:]
    return {unit.removeprefix("ms/"): float(value) for value, unit in zip(fields[::2], fields[1::2], strict=True)}


def time_tensorflow(folder: Path) -> float:
    model = tf.saved_model.load(str(folder / "model"))
    requests = [tf.constant(np.load(path)["x"]) for path in sorted(folder.glob("requests/*.npz"))]
    times = [once_ms(partial(model.signatures["serving_default"], x=x)) for x in requests]
    return float(np.mean(times[len(times) // 2 :]))


def main() -> None:
    parser = parser_for(__doc__, takes_lathe=False)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = f"{scratch}/benchmarks"
        subprocess.run(["go", "test", "-c", "-o", benchmarks], cwd=ROOT, check=True)
        pin(options.threads)
        limit_tensorflow(options.threads)
        print(f"{processor()}; threads: {options.threads}\n")
        columns = ["New shape", "Known shape", "Only shape", "From cold", "TensorFlow"]
        print_header(["Network"], [*columns, "New / known", "New / only", "New / TensorFlow"])
        for name in options.networks:
            folder = options.folder / name
            rounds = [time_lathe(benchmarks, folder) | {"peer": time_tensorflow(folder)} for _ in range(options.rounds)]
            best = {unit: min(times[unit] for times in rounds) for unit in ("new", "known", "only", "cold", "peer")}
            ratios = (f"{best['new'] / best[unit]:.2f}" for unit in ("known", "only", "peer"))
            print_row(name, *map(figure, best.values()), *ratios)


if __name__ == "__main__":
    main()
