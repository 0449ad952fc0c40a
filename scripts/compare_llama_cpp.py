"""Races lathe against llama.cpp on SmolLM2-135M-Instruct, at equal bits, and prints tokens a second.

Needs what check_pretrained.py does, and `pip install gguf`. Build llama.cpp for this processor:

    CMAKE_ARGS=-DGGML_NATIVE=ON pip install --no-binary llama-cpp-python llama-cpp-python
    python scripts/export_pretrained.py models smollm
    python scripts/check_pretrained.py ./lathe models --models smollm --modes float32  # For its calibration data.
    python scripts/compare_llama_cpp.py ./lathe models --threads 1

Each contender reads a prompt and then takes single tokens, the same ones for all. They take turns, and each has its
best round. llama.cpp runs with and without flash attention, and has the better.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import llama_cpp
import numpy as np
from pretrained import catalog, files, to_gguf
from pretrained.session import Session, build_pipe
from timing import figure, once_ms, parser_for, pin, print_header, print_row, processor
from tokenizers import Tokenizer

FORMATS = {"float16": "F16", "dynamic": "Q8_0", "int4": "Q4_0"}
PROMPT, GENERATED = 256, 32
Round = tuple[float, float, np.ndarray]  # The seconds for the prompt and for the tokens after it, and the last logits.


def file_for(lathe: Path, folder: Path, mode: str) -> Path:
    """Every matrix must have the mode's bits. lathe raises some in `int4` if it has no data."""
    return files.converted(lathe, folder, mode, folder / "calibration.npz" if mode == "int4" else None)


def lathe_round(session: Session, tokens: list[int]) -> Round:
    started = session.seconds
    for position in range(0, PROMPT, catalog.CHUNK):
        session.feed("prefill", tokens[position : position + catalog.CHUNK], position)
    prompted = session.seconds
    for position in range(PROMPT, len(tokens)):
        logits = session.feed("decode", [tokens[position]], position)["logits"][0]
    return prompted - started, session.seconds - prompted, logits


def llama_round(model: llama_cpp.Llama, tokens: list[int]) -> Round:
    model.reset()
    started = time.perf_counter()
    model.eval(tokens[:PROMPT])
    prompted = time.perf_counter()
    for token in tokens[PROMPT:]:
        model.eval([token])
    ended = time.perf_counter()
    logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), [model.n_vocab()])
    return prompted - started, ended - prompted, logits.copy()


def bandwidth(threads: int) -> float:
    """Bytes a second, for the faster of two ways to read 1 GiB: as one stream for each thread, or as two."""
    parts = np.ones((threads, 2, 2**27 // threads), "float32")
    readers: list[Callable[[np.ndarray], object]] = [np.max, lambda part: part[0] @ part[1]]
    with ThreadPoolExecutor(threads) as pool:

        def read(reader: Callable[[np.ndarray], object]) -> None:
            list(pool.map(reader, parts))

        return parts.nbytes / min(once_ms(partial(read, reader)) for reader in readers * 4) * 1000


def race(session: Session, file: Path, tokens: list[int], threads: int, rounds: int) -> list[list[Round]]:
    """lathe's rounds and llama.cpp's. A further first round for each compiles, and brings the weights in."""
    load = partial(llama_cpp.Llama, str(file), n_ctx=catalog.CONTEXT, n_threads=threads, n_threads_batch=threads)
    peers = [load(flash_attn=flash, verbose=False) for flash in (False, True)]
    ours, theirs = [], []
    for _ in range(1 + rounds):
        ours.append(lathe_round(session, tokens))
        theirs += [llama_round(peer, tokens) for peer in peers]
    return [ours[1:], theirs[len(peers) :]]


def main() -> None:
    parser = parser_for(__doc__, folder="where export_pretrained.py wrote")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--modes", nargs="+", choices=list(FORMATS), default=list(FORMATS))
    args = parser.parse_args()
    folder, pipe = args.folder / "smollm", build_pipe(args.folder)
    text = "The quick brown fox jumps over the lazy dog. " * PROMPT
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids[: PROMPT + GENERATED]
    pin(args.threads)
    peak = bandwidth(args.threads)
    print(f"{processor()}, {args.threads} threads, which read {peak / 1e9:.1f} GB/s")
    print(f"llama-cpp-python {llama_cpp.__version__}: {llama_cpp.llama_print_system_info().decode()}\n")
    print_header(["Runtime", "Weights"], ["MB", "Prompt", "Generation", "Share of bandwidth"])
    for mode in args.modes:
        kind = FORMATS[mode]
        ours, theirs = file_for(args.lathe, folder, mode), folder / f"{kind}.gguf"
        if not theirs.exists():
            to_gguf.write(catalog.download("smollm"), theirs, kind)
        with Session(pipe, ours, args.threads) as session:
            results = race(session, theirs, tokens, args.threads, args.rounds)
        if len({int(rounds[-1][2].argmax()) for rounds in results}) > 1:
            raise SystemExit(f"in {mode}, the two predict different tokens for a repeated sentence")
        rows = [("lathe", mode, ours, results[0]), ("llama.cpp", kind, theirs, results[1])]
        for runtime, label, file, rounds in rows:
            prompt = PROMPT / min(seconds for seconds, _, _ in rounds)
            generation = GENERATED / min(seconds for _, seconds, _ in rounds)
            size = file.stat().st_size  # A token reads each weight once, and the file holds little else.
            share = f"{generation * size / peak:.0%}"
            print_row(runtime, f"`{label}`", f"{size / 1e6:.0f}", figure(prompt), figure(generation), share)


if __name__ == "__main__":
    main()
