"""A model that is loaded in lathe, in a process of its own."""

import io
import subprocess
from pathlib import Path
from typing import Any, Self

import numpy as np


def build_pipe(folder: Path) -> Path:
    program = folder / "pipe"
    subprocess.run(["go", "build", "-o", program, "./pipe"], cwd=Path(__file__).parent, check=True)
    return program


class Session:
    def __init__(self, pipe: Path, model: Path, threads: int) -> None:
        self.process = subprocess.Popen([pipe, model, str(threads)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seconds = 0.0  # The time of all calls so far, as measured in Go.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def call(self, key: str, **inputs: Any) -> dict[str, np.ndarray]:
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        archive = io.BytesIO()
        np.savez(archive, **inputs)
        requests.write(f"{key} {archive.tell()}\n".encode() + archive.getvalue())
        requests.flush()
        header = answers.readline().split()
        if not header:
            raise SystemExit(f"lathe failed in a call of {key}")
        self.seconds += float(header[0])
        return dict(np.load(io.BytesIO(answers.read(int(header[1])))))

    def feed(self, key: str, tokens: Any, position: int) -> dict[str, np.ndarray]:
        return self.call(key, tokens=np.array([tokens], "int32"), position=np.int32(position))
