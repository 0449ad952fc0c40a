"""Writes internal/dev/gendocs/testdata/tensorflow.txtar: what TensorFlow's passes make of the examples of docs/passes.md.

Needs TensorFlow 2.19:

    python scripts/make_pass_fixtures.py

A pass that TensorFlow's Python package lacks is left out.
"""

import re
from pathlib import Path

import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "internal" / "manual" / "testdata"
# TensorFlow's shape inference wants to know which version wrote the graph.
MODULE = "module attributes {tf.versions = {producer = 2129 : i32}} {\n%s}"


def run(text: str, name: str) -> str | None:
    for pipeline in name, f"func.func({name})":
        try:
            return str(tf.mlir.experimental.run_pass_pipeline(MODULE % text, pipeline))
        except tf.errors.OpError as error:
            print(f"{pipeline}: {error.message.splitlines()[0][:150]}")
    return None


def main() -> None:
    parts = re.split(r"^-- (\S+) --\n", (DATA / "examples.txtar").read_text(), flags=re.MULTILINE)
    examples = dict(zip(parts[1::2], parts[2::2], strict=True))
    archive = "Written by scripts/make_pass_fixtures.py.\n\n"
    for own, others in re.findall(r"^\| \[([\w-]+)\].*?\|(.*?)\|", (ROOT / "docs" / "passes.md").read_text(), re.MULTILINE):
        for name in [own, *re.findall(r"`([\w-]+)`", others)]:
            if (own in examples) and (name != own or own in ("cse", "inline")) and (result := run(examples.get(name, examples[own]), name)):
                archive += f"-- {name} --\n{result.strip()}\n"
    (DATA / "tensorflow.txtar").write_text(archive)


if __name__ == "__main__":
    main()
