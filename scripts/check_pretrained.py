"""Holds lathe to the results of pretrained models in PyTorch, and measures what each way to quantize them costs.

Needs `pip install torch transformers ai-edge-quantizer jiwer soundfile`, Go, and the speech synthesizer `flite`.

    python scripts/export_pretrained.py models minilm whisper smollm
    python scripts/check_pretrained.py ./lathe models

It fails unless the float models give the original's embeddings, transcript and greedy tokens. Quantized files are kept
in the models' folders: delete them to have them made again. It also records the results that the examples' tests need:

    go -C examples/text test ./search ./generate -models "$PWD/models"
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_quantizer import qtyping, quantizer, recipe
from pretrained import catalog, expected, files, tasks
from pretrained.session import Session, build_pipe
from timing import parser_for, print_header, print_row

MODES = ["float32", "float16", "dynamic", "int4"]


def quantized_by_peer(source: Path, mode: str) -> Path:
    path = source.with_name(f"{mode}-ai-edge-quantizer.tflite")
    if path.exists():
        return path
    peer = quantizer.Quantizer(str(source))
    if mode == "float16":
        peer.add_weight_only_config(".*", qtyping.TFLOperationName.ALL_SUPPORTED, 16, algorithm_key="float_casting")
    else:
        peer.load_quantization_recipe(recipe.dynamic_wi4b32_afp32() if mode == "int4" else recipe.dynamic_wi8_afp32())
    path.write_bytes(peer.quantize().quantized_model)
    return path


def variants(lathe: Path, folder: Path, mode: str, task: tasks.Task) -> Iterator[tuple[str, Path]]:
    if mode == "float32":
        yield "SavedModel", folder / "model"
    yield f"`{mode}`", files.converted(lathe, folder, mode)
    if mode in ("dynamic", "int4"):
        calibration = folder / "calibration.npz"
        np.savez(calibration, **task.calibration())
        yield f"`{mode}`, calibrated", files.converted(lathe, folder, mode, calibration)
    if mode != "float32":
        yield f"`{mode}`, ai-edge-quantizer", quantized_by_peer(files.converted(lathe, folder, "float32"), mode)


def main() -> None:
    parser = parser_for(__doc__, folder="where export_pretrained.py wrote")
    parser.add_argument("--models", nargs="+", choices=list(catalog.MODELS), default=list(catalog.MODELS))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    args = parser.parse_args()
    pipe, wrong = build_pipe(args.folder), []
    for name in args.models:
        task = tasks.TASKS[name]()
        if name != "whisper":
            expected.record(name, catalog.download(name), args.folder / name)
        print()
        print_header([catalog.MODELS[name]], ["MB", *task.columns])
        print_row("PyTorch", "", *task.original())
        for mode in args.modes:
            for label, path in variants(args.lathe, args.folder / name, mode, task):
                with Session(pipe, path, threads=1) as session:
                    figures, is_original = task.measure(session)
                print_row(label, f"{path.stat().st_size / 1e6:.1f}" if path.is_file() else "", *figures)
                if mode == "float32" and not is_original:
                    wrong.append(str(path))
    if wrong:
        raise SystemExit(f"these do not give the original's results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
