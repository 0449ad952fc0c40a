"""Trains the small convolutional network that the README runs, and writes examples/digits.

Needs TensorFlow 2.19, Keras 3 and scikit-learn:

    python scripts/train_digits.py
"""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

FOLDER = Path(__file__).resolve().parent.parent / "examples" / "digits"
HELD_OUT = 360
SAMPLES = (7, 2, 4)
CALIBRATION = 200


def network() -> Any:
    image = keras.Input((8, 8, 1), name="image")
    x = image
    for filters in (16, 32):
        x = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False)(x)
        x = keras.layers.BatchNormalization(momentum=0.9)(x)
        x = keras.layers.MaxPooling2D()(keras.layers.ReLU()(x))
    return keras.Model(image, keras.layers.Dense(10, activation="softmax")(keras.layers.Flatten()(x)))


def export(model: Any) -> None:
    def classify(image: Any) -> dict[str, Any]:
        probabilities = model(image, training=False)
        return {"digit": tf.argmax(probabilities, -1, tf.int32), "probabilities": probabilities}

    shutil.rmtree(FOLDER / "model", ignore_errors=True)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", classify, [tf.TensorSpec([None, 8, 8, 1], name="image")])
    archive.write_out(str(FOLDER / "model"), verbose=False)
    (FOLDER / "model" / "fingerprint.pb").unlink()


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order, ..., None] / 16).astype("float32"), digits.target[order]
    model = network()
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(images[HELD_OUT:], labels[HELD_OUT:], epochs=20, verbose=0)
    accuracy = model.evaluate(images[:HELD_OUT], labels[:HELD_OUT], verbose=0)[1]
    export(model)
    np.savez_compressed(FOLDER / "samples.npz", image=images[[list(labels[:HELD_OUT]).index(digit) for digit in SAMPLES]])
    np.savez_compressed(FOLDER / "calibration.npz", image=images[HELD_OUT : HELD_OUT + CALIBRATION])
    np.savez_compressed(FOLDER / "test.npz", image=images[:HELD_OUT])
    seven = np.load(FOLDER / "samples.npz")["image"][0]
    (FOLDER / "seven.png").write_bytes(tf.io.encode_png(np.round(255 * seven).astype("uint8")).numpy())
    print(f"accuracy on {HELD_OUT} held-out images: {accuracy:.1%}")


if __name__ == "__main__":
    main()
