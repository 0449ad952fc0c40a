"""Prints a Markdown table of the peak resident memory of lathe's commands, in MiB and over the size of the weights.

    python scripts/measure_memory.py ./lathe FOLDER [NETWORK ...]

FOLDER is what networks.py wrote. The peak is Linux's count, which includes the pages of mapped files. This script
imports nothing large, because a process inherits the peak of the one that starts it.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from timing import parser_for, print_header, print_row

NETWORKS = ["ResNet50", "Dense", "Matrix", "Embedding"]
MIB = 1 << 20


def commands(folder: Path, output: str) -> dict[str, list[str]]:
    saved, inputs = str(folder / "model"), str(folder / "1" / "inputs.npz")
    convert = ["convert", saved, "-o", output]
    return {
        "`run`, SavedModel": ["run", saved, "--inputs", inputs],
        "`run`, `.tflite`": ["run", str(folder / "1" / "model.tflite"), "--inputs", inputs],
        "`convert`": convert,
        "to `float16`": [*convert, "--quantize", "float16"],
        "to `dynamic`": [*convert, "--quantize", "dynamic"],
        "to `int8`": [*convert, "--quantize", "int8", "--calibration", str(folder / "samples.npz")],
    }


def peak_bytes(command: list[str]) -> int:
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()}")
    return 1024 * usage.ru_maxrss


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    options = parser.parse_intermixed_args()
    print_header(["Network"], ["Weights", *commands(options.folder, "")])
    for name in options.networks:
        folder = options.folder / name
        weights = (folder / "1" / "model.tflite").stat().st_size
        with tempfile.TemporaryDirectory() as scratch:
            jobs = commands(folder, f"{scratch}/model.tflite").values()
            peaks = [peak_bytes([str(options.lathe), *arguments]) for arguments in jobs]
        print_row(name, round(weights / MIB), *(f"{peak / MIB:,.0f} ({peak / weights:.2f}×)" for peak in peaks))


if __name__ == "__main__":
    main()
