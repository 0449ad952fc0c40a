"""The .tflite files of an exported model. Each is made once, and kept in the model's folder."""

import subprocess
from pathlib import Path


def converted(lathe: Path, folder: Path, mode: str, calibration: Path | None = None) -> Path:
    """The mode is `float32`, or one of `--quantize`."""
    path = folder / (f"{mode}-calibrated.tflite" if calibration else f"{mode}.tflite")
    command: list[str | Path] = [lathe, "convert", folder / "model", "-o", path]
    if mode != "float32":
        command += ["--quantize", mode]
    if calibration:
        command += ["--calibration", calibration]
    if not path.exists():
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return path
