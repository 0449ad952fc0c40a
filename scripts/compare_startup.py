"""Times the way from a .tflite file to its first result in lathe and in TFLite, and prints a Markdown table.

    python scripts/compare_startup.py ./lathe FOLDER [NETWORK ...]

FOLDER is what networks.py wrote. The files are in the system's page cache, and the start of a process is not counted.
Each start is in a new process, since one that has run a model before has memory at hand. The contenders take turns,
and each is given its median.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from compare_speed import ROWS
from peers import PEERS
from timing import figure, once_ms, parser_for, pin, print_header, print_row, processor

LITE_PEERS = ("TFLite", "LiteRT")


def start_lathe(options: argparse.Namespace, folder: Path, *flags: str) -> float:
    command = [options.lathe, "bench", folder / "model.tflite", "--inputs", folder / "inputs.npz", *flags]
    command += ["--threads", str(options.threads), "--runs", "1", "--json"]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return float(report["load_ms"] + report["median_ms"])


def start_peer(peer: str, folder: Path, threads: int) -> float:
    x = np.load(folder / "inputs.npz")["x"]
    return once_ms(lambda: PEERS[peer](folder, x, threads)())


def start_peer_afresh(peer: str, folder: Path, threads: int) -> float:
    with multiprocessing.get_context("fork").Pool(1) as process:
        return process.apply(start_peer, (peer, folder, threads))


def race(options: argparse.Namespace, folder: Path) -> list[float]:
    rounds = []
    with tempfile.TemporaryDirectory() as cache:
        start_lathe(options, folder, "--cache", cache)
        for _ in range(options.rounds):
            ours = [start_lathe(options, folder), start_lathe(options, folder, "--cache", cache)]
            rounds.append([*ours, *(start_peer_afresh(peer, folder, options.threads) for peer in LITE_PEERS)])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("networks", nargs="*", default=[row.network for row in ROWS if row.batch == 1])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_intermixed_args()
    pin(options.threads)
    print(f"{processor()}; threads: {options.threads}\n")
    print_header(["Network"], ["lathe", "with `--cache`", *LITE_PEERS, "lathe / faster", "with `--cache`"])
    ratios = []
    for name in options.networks:
        times = race(options, options.folder / name / "1")
        ratios.append([ours / min(times[2:]) for ours in times[:2]])
        print_row(name, *map(figure, times), *(f"{ratio:.2f}" for ratio in ratios[-1]))
    plain, cached = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean {plain:.2f}, and {cached:.2f} with `--cache`.")


if __name__ == "__main__":
    main()
