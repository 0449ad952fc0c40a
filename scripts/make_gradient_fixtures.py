"""Writes eager/testdata/custom: SavedModels with custom gradients, and what TensorFlow makes of them once they are loaded.

Needs TensorFlow 2.19:

    python scripts/make_gradient_fixtures.py

Each signature takes x and gives y. A model's batch.npz has x, and KEY.VARIABLE for each gradient of the mean of y squared
that is not None. A signature whose gradient TensorFlow refuses has none there, and is printed.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.function import Defun

DATA = Path(__file__).resolve().parent.parent / "eager" / "testdata" / "custom"
v1 = tf.compat.v1
rng = np.random.default_rng(0)
X, W, V = (rng.normal(size=shape).astype("float32") for shape in [(4, 3), (3, 3), (3,)])
Layer = Callable[[Any], Any]


def with_gradient(forward: Layer, backward: Layer) -> Any:
    return tf.custom_gradient(lambda x: (forward(x), backward))


def overridden(op: str, gradient: str, layer: Layer) -> Layer:
    def call(x: Any) -> Any:
        with v1.get_default_graph().gradient_override_map({op: gradient}):
            return layer(x)

    return call


def masked(x: Any) -> Any:
    """Its gradient reads a tensor that nothing else needs."""
    inside = tf.cast(tf.abs(x) < 1, x.dtype)
    return tf.sign(x), lambda dy: dy * inside


def several(a: Any, count: Any, b: Any) -> Any:
    return (a * b, tf.argmax(a, 1), a + b, a - b), lambda product, _, unused, difference: (None, None, 3 * product + unused + a * difference)


def several_used(h: Any) -> Any:
    product, best, _, difference = tf.custom_gradient(several)(tf.sin(h), tf.constant(2), h)
    return product * difference + tf.cast(best, h.dtype)[:, None] + h


def in_loop(h: Any) -> Any:
    """The gradient reads a tensor of the function around the loop."""
    outer = tf.cos(h)

    def turn(i: Any, x: Any) -> Any:
        return i + 1, tf.nn.silu(with_gradient(lambda x: x * outer, lambda dy: dy + outer)(x))

    return tf.while_loop(lambda i, _: i < tf.shape(h)[0] - 1, turn, [0, h])[1]


def out_of_reach(h: Any) -> Any:
    """Only the gradient reads a tensor of the function around the branch. lathe refuses that."""
    outer = tf.cos(h)
    return tf.cond(h[0, 0] < 100, lambda: with_gradient(tf.identity, lambda dy: dy * outer)(h), lambda: h)


def layers(m: Any) -> dict[str, Layer]:
    eager = tf.constant(V)
    return {
        "swish": lambda h: tf.nn.silu(h, m.v[0]),
        "straight_through": tf.grad_pass_through(tf.round),
        "masked": tf.custom_gradient(masked),
        "reversed": with_gradient(tf.identity, lambda dy: -m.strength * dy),
        "clipped": with_gradient(lambda x: x * eager, lambda dy: tf.clip_by_norm(dy, 0.1) * eager),
        "recomputed": tf.recompute_grad(lambda h: tf.nn.silu(h * m.v) @ m.w),
        "several": several_used,
        "nested": with_gradient(with_gradient(tf.tanh, lambda dy: 5 * dy), lambda dy: 2 * dy),
        "loop": in_loop,
        "branch": lambda h: tf.cond(h[0, 0] < 100, lambda: tf.custom_gradient(masked)(h), lambda: h),
        "overridden": overridden("Floor", "Identity", tf.floor),
        "stable": with_gradient(lambda x: tf.sqrt(x - x), lambda dy: dy),
        "out_of_reach": out_of_reach,
        "branching": with_gradient(tf.identity, lambda dy: tf.cond(dy[0, 0] < 100, lambda: -dy, lambda: dy)),
    }


def record(folder: Path, gradients: Callable[[str], dict[str, Any]], keys: list[str]) -> None:
    arrays = {"x": X}
    for key in keys:
        try:
            arrays |= {f"{key}.{name.removesuffix(':0')}": value for name, value in gradients(key).items() if value is not None}
        except (LookupError, TypeError) as error:
            print(f"{folder.name}: TensorFlow refuses {key}: {str(error)[:60]}")
    np.savez_compressed(folder / "batch.npz", **arrays)
    (folder / "fingerprint.pb").unlink(missing_ok=True)


def version2(name: str, keys: list[str] | None, keep: bool) -> None:
    m = tf.Module()
    m.w, m.v, m.strength = tf.Variable(W, name="w"), tf.Variable(V, name="v"), tf.Variable(0.25, trainable=False, name="strength")

    def signature(layer: Layer) -> Any:
        return tf.function(lambda x: {"y": layer(x @ m.w) + m.v}, input_signature=[tf.TensorSpec([None, 3], name="x")], autograph=False)

    signatures = {key: signature(layer) for key, layer in layers(m).items() if keys is None or key in keys}
    tf.saved_model.save(m, str(DATA / name), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=keep))
    loaded = tf.saved_model.load(str(DATA / name))

    def taped(function: Any, module: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(function(x=tf.constant(X))["y"]))
        return tape.gradient(loss, {"w": module.w, "v": module.v})

    def gradients(key: str) -> Any:
        if key in {"loop", "branch"}:  # Once these are loaded, TensorFlow fails to bind what their gradients read.
            return taped(signatures[key], m)
        return taped(loaded.signatures[key], loaded)

    record(DATA / name, gradients, [key for key in signatures if key != "out_of_reach"])


def version1() -> None:
    """A graph of TensorFlow 1 holds the gradients of its functions, and of other nodes only the names."""
    folder, floats = DATA / "v1", [tf.float32] * 3
    backward = Defun(*floats, func_name="backward")(lambda a, b, dy: (dy * tf.cos(b), -dy * a))
    forward = Defun(*floats[:2], func_name="forward", grad_func=backward)(lambda a, b: a * b)
    chosen: dict[str, Layer] = {
        "function": lambda h: forward(h, tf.tanh(h)),
        "overridden": overridden("Floor", "Identity", tf.floor),
        "unsaved": overridden("Identity", "NotRegistered", tf.identity),
    }
    with tf.Graph().as_default(), v1.Session() as session:
        x, w = v1.placeholder(tf.float32, [None, 3]), v1.Variable(W, name="w", use_resource=False)
        session.run(w.initializer)
        builder = v1.saved_model.Builder(str(folder))
        signatures = {key: v1.saved_model.predict_signature_def({"x": x}, {"y": layer(x @ w)}) for key, layer in chosen.items()}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()

    def gradients(key: str) -> Any:
        with tf.Graph().as_default() as graph, v1.Session() as session:
            signature = v1.saved_model.load(session, ["serve"], str(folder)).signature_def[key]
            loss = tf.reduce_mean(tf.square(graph.get_tensor_by_name(signature.outputs["y"].name)))
            return {"w": session.run(tf.gradients(loss, v1.trainable_variables())[0], {signature.inputs["x"].name: X})}

    record(folder, gradients, list(chosen))


def main() -> None:
    shutil.rmtree(DATA, ignore_errors=True)
    version2("saved", None, keep=True)
    version2("unsaved", ["swish"], keep=False)
    version1()


if __name__ == "__main__":
    main()
