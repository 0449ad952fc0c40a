"""Holds the text tests of internal/compiler/tpu against TensorFlow's passes of the same names.

Usage, from the repository's root: python scripts/compare_bridge.py
A case agrees if both refuse it, or if TensorFlow prints both results alike.
"""

import re
import sys
from pathlib import Path

from tensorflow.python import pywrap_mlir


def run(text: str, pipeline: str) -> str:
    printed: str = pywrap_mlir.experimental_run_pass_pipeline(text, pipeline, False)
    if printed.startswith("// error"):
        raise ValueError("the pass failed without a message")
    return printed


def pipeline_of(name: str) -> str | None:
    """Returns how to ask for a pass, or None if this TensorFlow cannot run it."""
    for pipeline in (name, f"func.func({name})"):
        try:
            run("module {}", pipeline)
        except Exception:  # The binding raises no narrower type.
            continue
        return pipeline
    return None


def normal(text: str) -> str:
    """Leaves out the names that passes invent, and attributes that only repeat a default."""
    text = re.sub(r"@(_func|cluster)\w*", "@f", run(text, "symbol-dce"))
    text = re.sub(r"(is_packed|validate_shape) = false(, )?", "", text)
    return text.replace(" <{}>", "")


def main() -> int:
    differing = 0
    for path in sorted(Path("internal/compiler/tpu/testdata").glob("*.txtar")):
        header, *parts = re.split(r"^-- (\S+) --\n", path.read_text(), flags=re.MULTILINE)
        files = dict(zip(parts[::2], parts[1::2], strict=True))
        pipelines = [pipeline_of(name) for name in header.split()[1].split(",")]
        if None in pipelines:
            print(f"{path.stem}: TensorFlow cannot run {header.split()[1]}")
            continue
        for name in (file.removesuffix(".mlir") for file in files if file.endswith(".mlir")):
            try:
                theirs = normal(run(files[f"{name}.mlir"], ",".join(map(str, pipelines))))
            except Exception:
                theirs = "refused"
            ours = normal(files[f"{name}.out"]) if f"{name}.out" in files else "refused"
            print(f"{path.stem}/{name}:", "agrees" if ours == theirs else f"\n{ours}\nTensorFlow:\n{theirs}")
            differing += ours != theirs
    return min(differing, 1)


if __name__ == "__main__":
    sys.exit(main())
