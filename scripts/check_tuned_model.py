"""Has both of TensorFlow's loaders open what examples/finetune saved, and compares their results with lathe's.

Needs TensorFlow 2.19:

    python scripts/check_tuned_model.py LATHE tuned/model
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

DIGITS = Path(__file__).resolve().parent.parent / "examples" / "digits"
v1 = tf.compat.v1


def loss(probabilities: Any) -> float:
    return float(-np.log(np.asarray(probabilities)[range(3), [7, 2, 4]] + 1e-12).mean())


def by_session(folder: str, images: Any, scratch: str) -> Any:
    """Also saves and restores through the model's own saver."""
    with tf.Graph().as_default(), v1.Session() as session:
        meta = v1.saved_model.load(session, ["serve"], folder)
        saver, signature = v1.train.Saver(saver_def=meta.saver_def), meta.signature_def["serving_default"]
        saver.restore(session, saver.save(session, f"{scratch}/again", write_meta_graph=False))
        return session.run(signature.outputs["probabilities"].name, {signature.inputs["image"].name: images})


def main() -> None:
    lathe, folder = sys.argv[1:]
    images = 1 - np.load(DIGITS / "samples.npz")["image"]
    original, tuned = tf.saved_model.load(str(DIGITS / "model")), tf.saved_model.load(folder)
    before, after = (model.signatures["serving_default"](image=tf.constant(images))["probabilities"] for model in (original, tuned))
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(f"{scratch}/in.npz", image=images)
        subprocess.run([lathe, "run", folder, "--inputs", f"{scratch}/in.npz", "-o", f"{scratch}/out.npz"], check=True)
        for theirs in after, by_session(folder, images, scratch):
            np.testing.assert_allclose(np.load(f"{scratch}/out.npz")["probabilities"], theirs, rtol=1e-4, atol=1e-6)
    assert sum(variable.trainable for variable in tuned.variables) == len(original.trainable_variables)
    assert loss(after) < loss(before) / 10
    print(f"in TensorFlow the loss fell from {loss(before):.4f} to {loss(after):.4f}")


if __name__ == "__main__":
    main()
