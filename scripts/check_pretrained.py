"""Holds lathe to the results of pretrained models in PyTorch, and measures what each way to quantize them costs.

Needs `pip install torch transformers ai-edge-quantizer jiwer soundfile`, Go, and the speech synthesizer `flite`.

    python scripts/export_pretrained.py models minilm whisper smollm
    python scripts/check_pretrained.py ./lathe models

It fails unless the float models give the original's embeddings, transcript and greedy tokens. Quantized files are kept
in the models' folders: delete them to have them made again. It also records the results that the examples' tests need:

    go -C examples/text test ./search ./generate -models "$PWD/models"
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from pretrained import catalog, expected, files, peer_quantizer, tasks
from pretrained.session import Session, build_pipe
from timing import parser_for, print_header, print_row

MODES = ["float32", "float16", "dynamic", "int4"]
Variant = tuple[str, str, Callable[[], Path]]  # Its mode, its label, and what makes its file.


def variants(lathe: Path, folder: Path, modes: list[str]) -> Iterator[Variant]:
    source = files.converted(lathe, folder, "float32")
    for mode in modes:
        convert = partial(files.converted, lathe, folder, mode)
        if mode == "float32":
            yield mode, "SavedModel", lambda: folder / "model"
        yield mode, f"`{mode}`", convert
        if mode in ("dynamic", "int4"):
            yield mode, f"`{mode}`, calibrated", partial(convert, folder / "calibration.npz")
        if mode != "float32":
            yield mode, f"`{mode}`, ai-edge-quantizer", partial(peer_quantizer.quantized, source, mode)


def measure(pipe: Path, task: tasks.Task, variant: Variant) -> tuple[list[str], bool]:
    """The variant's row, and whether it passes."""
    mode, label, make = variant
    path = make()
    with Session(pipe, path, threads=1) as session:
        figures, is_original = task.measure(session)
    size = f"{path.stat().st_size / 1e6:.1f}" if path.is_file() else ""
    return [label, size, *figures], is_original or mode != "float32"


def main() -> None:
    parser = parser_for(__doc__, folder="where export_pretrained.py wrote")
    parser.add_argument("--models", nargs="+", choices=list(catalog.MODELS), default=list(catalog.MODELS))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--jobs", type=int, default=1, help="how many files to make and measure at once")
    args = parser.parse_args()
    pipe, wrong = build_pipe(args.folder), []
    for name in args.models:
        folder, task = args.folder / name, tasks.TASKS[name]()
        np.savez(folder / "calibration.npz", **task.calibration())
        print()
        print_header([catalog.MODELS[name]], ["MB", *task.columns])
        print_row("PyTorch", "", *task.original())
        with ThreadPoolExecutor(args.jobs) as pool:
            results = pool.map(partial(measure, pipe, task), variants(args.lathe, folder, args.modes))
            if name != "whisper":
                expected.record(name, catalog.download(name), folder)
            for row, passes in results:
                print_row(*row)
                if not passes:
                    wrong.append(f"{name} as {row[0]}")
    if wrong:
        raise SystemExit(f"these do not give the original's results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
