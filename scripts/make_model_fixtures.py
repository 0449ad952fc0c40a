"""Writes the small models under testdata/models, each with TensorFlow's results, and a checkpoint.

Needs TensorFlow 2.19 and Keras 3:

    python scripts/make_model_fixtures.py

A model's calls.npz has the arrays KEY|in|NAME and KEY|out|NAME. One loaded model has each signature called
twice, in the order of their keys, and the second results are kept.
"""

import contextlib
import inspect
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "testdata" / "models"
v1, raw = tf.compat.v1, tf.raw_ops
rng = np.random.default_rng(0)

Tensors = dict[str, Any]
# By key, a signature's function and the inputs that it is called on.
Signatures = dict[str, tuple[Callable[..., Tensors], Tensors]]


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype("float32")


def dynamic_batch(value: Any) -> list[int | None]:
    return [None, *value.shape[1:]] if value.ndim > 1 else list(value.shape)


def dtype_of(value: Any) -> Any:
    return tf.string if value.dtype.kind == "S" else tf.as_dtype(value.dtype)


def record(name: str, signatures: Signatures, call: Callable[[str, Tensors], Tensors]) -> None:
    arrays: Tensors = {}
    for key, (_, inputs) in sorted(signatures.items()):
        call(key, inputs)
        for side, tensors in (("in", inputs), ("out", call(key, inputs))):
            for port, value in tensors.items():
                array = np.asarray(value)
                arrays[f"{key}|{side}|{port}"] = array.astype("S") if array.dtype == object else array
    np.savez_compressed(MODELS / name / "calls.npz", **arrays)
    (MODELS / name / "fingerprint.pb").unlink(missing_ok=True)


def save_v2(name: str, signatures: Signatures, root: Any) -> None:
    traced = {}
    for key, (function, inputs) in signatures.items():
        specs = {port: tf.TensorSpec(dynamic_batch(x), dtype_of(x), port) for port, x in inputs.items()}
        traced[key] = tf.function(function, autograph=False).get_concrete_function(**specs)
    tf.saved_model.save(root, str(MODELS / name), traced)
    loaded = tf.saved_model.load(str(MODELS / name))
    record(name, signatures, lambda key, inputs: dict(loaded.signatures[key](**inputs)))


def holding(*state: Any) -> Any:
    root = tf.Module()
    root.state = list(state)
    return root


def save_v1(name: str, make: Callable[[], Signatures]) -> None:
    """Saves a graph with Switch and Merge."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        signatures, feeds, fetches, defs = make(), {}, {}, {}
        for key, (function, inputs) in signatures.items():
            with tf.name_scope(key):
                feeds[key] = {port: v1.placeholder(dtype_of(x), dynamic_batch(x), port) for port, x in inputs.items()}
                fetches[key] = function(**feeds[key])
            defs[key] = v1.saved_model.predict_signature_def(feeds[key], fetches[key])
        init = tf.group(v1.local_variables_initializer(), v1.tables_initializer())
        session.run([v1.global_variables_initializer(), init])
        builder = v1.saved_model.Builder(str(MODELS / name))
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, ["serve"], defs, assets, main_op=init, strip_default_attrs=True)
        builder.save()
        record(name, signatures, lambda key, xs: session.run(fetches[key], {feeds[key][p]: x for p, x in xs.items()}))
    v1.enable_control_flow_v2()


def keras_without_export() -> None:
    keras.utils.set_random_seed(0)
    net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="tanh")])
    save_v2("keras_without_export", {"serving_default": (lambda x: {"y": net(x)}, {"x": normal(4, 3)})}, net)


def optimizers() -> None:
    values = {"lr": 0.1, "alpha": 0.1, "momentum": 0.8, "rho": 0.9, "epsilon": 1e-3, "beta1": 0.8, "beta2": 0.9}
    values |= {"beta1_power": 0.64, "beta2_power": 0.81, "l1": 0.3, "l2": 0.2, "l2_shrinkage": 0.1, "lr_power": -0.4}
    variants: list[tuple[str, str]] = [
        *((name, "") for name in ("GradientDescent", "Adadelta", "AdamWithAmsgrad", "AdaMax", "RMSProp", "AdagradV2")),
        *((name, "") for name in ("CenteredRMSProp", "ProximalAdagrad", "ProximalGradientDescent", "Adagrad", "Ftrl")),
        *((name, flag) for name in ("Momentum", "KerasMomentum", "Adam") for flag in ("", "use_nesterov")),
        ("FtrlV2", "multiply_linear_by_lr"),
    ]
    slots = ("var", "accum", "accum_update", "m", "v", "vhat", "ms", "mom", "mg", "linear")
    state = {slot: tf.Variable(normal(4) if slot == "var" else 0.3 + rng.random(4, "float32") / 9) for slot in slots}
    state["mg"].assign(state["mg"] / 9)

    def steps(grad: Any) -> Tensors:
        results = {}
        for name, flag in variants:
            op = getattr(raw, "ResourceApply" + name)
            known = values | {"grad": grad, "delta": grad} | {slot: v.handle for slot, v in state.items()}
            wanted = inspect.signature(op).parameters
            op(**{port: x for port, x in known.items() if port in wanted}, **({flag: True} if flag else {}))
            results[name + flag] = state["var"].read_value()
            state["accum"].assign(tf.abs(state["accum"]))
        return results | {slot: variable.read_value() for slot, variable in state.items()}

    table = tf.Variable(normal(5, 2))

    def scatters(rows: Any, updates: Any) -> Tensors:
        results = {}
        for name in ("Add", "Sub", "Mul", "Div", "Min", "Max"):
            getattr(raw, "ResourceScatter" + name)(resource=table.handle, indices=rows, updates=updates)
            results[name] = table.read_value()
        raw.ResourceScatterUpdate(resource=table.handle, indices=rows[:, :1], updates=0.5)
        for name in ("Add", "Sub", "Min", "Max", "Update"):
            getattr(raw, "ResourceScatterNd" + name)(ref=table.handle, indices=[[1, 0], [4, 1]], updates=updates[0, 0])
            results["Nd" + name] = table.read_value()
        table[::2, 1].assign(table[:3, 0])
        shape = raw.VariableShape(input=table.handle, out_type=tf.int64)
        return results | {"rows": table.sparse_read(rows), "nd": table.gather_nd([[2, 1]]), "shape": shape}

    rows = {"rows": np.array([[3, 0, 3]], "int32"), "updates": 1 + rng.random((1, 3, 2), "float32")}
    save_v2("optimizers", {"steps": (steps, {"grad": normal(4)}), "scatters": (scatters, rows)}, holding(state, table))


def recurrence(steps: Any) -> Tensors:
    """A loop over time with a dynamic batch size."""
    rows = tf.transpose(steps, [1, 0, 2])
    source = tf.TensorArray("float32", tf.shape(rows)[0]).unstack(rows)

    def body(t: Any, state: Any, history: Any) -> tuple[Any, ...]:
        state = tf.tanh(source.read(t) + state)
        return t + 1, state, history.write(t, state)

    start = (0, tf.zeros_like(rows[0]), tf.TensorArray("float32", tf.shape(rows)[0]))
    return {"history": tf.while_loop(lambda t, *_: t < tf.shape(rows)[0], body, start)[2].stack()}


def growing(x: Any, n: Any) -> Tensors:
    start = tf.TensorArray("float32", 0, dynamic_size=True, clear_after_read=False, element_shape=[3]).write(0, x)
    array = tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, a.write(i + 1, a.read(i) * x)), (0, start))[1]
    return {"joined": array.concat(), "size": array.size(), "picked": array.gather([2, 0])}


def ragged(x: Any) -> Tensors:
    array = tf.TensorArray("float32", 2, infer_shape=False).split(x, tf.constant([1, 2], "int64"))
    return {"joined": tf.concat([array.read(1), array.read(0)], 0)}


def slopes(x: Any) -> Any:
    def turn(i: Any, y: Any) -> tuple[Any, Any]:
        return i + 1, tf.cond(i < 2, lambda: tf.exp(tf.sin(y)), lambda: y * x)

    y = tf.while_loop(lambda i, _: i < 3, turn, (0, x), maximum_iterations=3)[1]
    return tf.cond(tf.reduce_sum(x) < 100, lambda: tf.tanh(tf.square(y)), lambda: y) + tf.scan(tf.multiply, x)


def sequences() -> Signatures:
    return {
        "recurrence": (recurrence, {"steps": normal(2, 4, 3)}),
        "growing": (growing, {"x": normal(3), "n": np.array(3, "int32")}),
        "ragged": (ragged, {"x": normal(3)}),
        "gradient": (lambda x: {"slope": tf.gradients(slopes(x), x)[0]}, {"x": normal(3) / 2}),
    }


def lists() -> None:
    def edits(x: Any) -> Tensors:
        floats = {"element_shape": [2], "element_dtype": tf.float32}
        scattered = raw.TensorListScatterV2(tensor=x, indices=[3, 0, 1], element_shape=[2], num_elements=5)
        first = raw.TensorListSetItem(input_handle=scattered, index=2, item=x[0])
        second = raw.TensorListSetItem(input_handle=scattered, index=4, item=x[1])
        popped, top = raw.TensorListPopBack(input_handle=second, **floats)
        pushed = raw.TensorListPushBack(input_handle=popped, tensor=-top)
        cut = raw.TensorListResize(input_handle=first, size=3)
        longer = raw.TensorListResize(input_handle=cut, size=4)
        versions = {"scattered": scattered, "first": first, "second": second, "pushed": pushed, "longer": longer}
        return {name: raw.TensorListStack(input_handle=each, **floats) for name, each in versions.items()}

    save_v2("lists", sequences() | {"edits": (edits, {"x": normal(3, 2)})}, holding())


def vocabulary(scratch: Path) -> Any:
    (scratch / "words.txt").write_bytes(b"bed\t7\r\nchuck\t-2\r\ntool rest\t40")
    index = tf.lookup.TextFileInitializer(str(scratch / "words.txt"), tf.string, 0, tf.int64, 1)
    return tf.lookup.StaticHashTable(index, -1)


WORDS = {"words": np.array([b"chuck", b"gouge", b"tool rest"])}


def tables(scratch: Path) -> None:
    static = vocabulary(scratch)
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    vectors = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 9.0], -1, -2, initial_num_buckets=8)
    counts.insert(["chuck", "bed"], tf.constant([10, 20], "int64"))
    vectors.insert(tf.constant([11, 3], "int64"), normal(2, 2))

    def count(words: Any) -> Tensors:
        before = counts.lookup(words)
        counts.insert(words, before + 1)
        counts.remove(tf.constant(["bed"]))
        return {"before": before, "size": counts.size(), "vectors": vectors.lookup(before), "dense": vectors.size()}

    signatures: Signatures = {"count": (count, WORDS), "find": (lambda words: {"ids": static.lookup(words)}, WORDS)}
    save_v2("tables", signatures, holding(static, counts, vectors))


def frames(scratch: Path) -> Signatures:
    total = v1.Variable(normal(3), use_resource=False, name="total")
    gain = v1.Variable(2.5, use_resource=False, collections=[v1.GraphKeys.LOCAL_VARIABLES], name="gain")
    values = v1.random_normal_initializer(seed=1)
    parts = v1.get_variable("parts", [5, 3], initializer=values, partitioner=v1.fixed_size_partitioner(2))
    table = vocabulary(scratch)

    def nested(x: Any, n: Any) -> Tensors:
        def inner(j: Any, y: Any) -> tuple[Any, Any]:
            return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: y * gain + x, lambda: tf.sin(y))

        def outer(i: Any, y: Any) -> tuple[Any, Any]:
            return i + 1, tf.cond(i > 0, lambda: tf.while_loop(lambda j, _: j <= i, inner, (0, y))[1], lambda: -y)

        again = n > 1
        y = tf.cond(again, lambda: tf.while_loop(lambda i, _: i < n, outer, (0, x))[1], lambda: x)
        off, on = raw.Switch(data=y, pred=again)
        merged, position = raw.Merge(inputs=[off - 1, on + 1])
        return {"y": tf.cond(again, lambda: 2 * merged, lambda: merged), "position": position}

    def accumulate(x: Any, n: Any) -> Tensors:
        def body(i: Any) -> Any:
            with tf.control_dependencies([tf.cond(i > 0, lambda: v1.assign_add(total, x), lambda: v1.assign(total, total / 2))]):
                return i + 1

        with tf.control_dependencies(tf.nest.flatten(tf.while_loop(lambda i: i < n, body, [0], parallel_iterations=1))):
            return {"total": v1.scatter_add(total, [1], [1.0]) + 0}

    turns = {"x": normal(3), "n": np.array(3, "int32")}
    return sequences() | {
        "nested": (nested, turns),
        "accumulate": (accumulate, turns),
        "embed": (lambda words: {"rows": tf.gather(tf.convert_to_tensor(parts), table.lookup(words) % 5)}, WORDS),
    }


def checkpoint() -> None:
    """Two shards. The slices of "sliced" are cut along both axes, at offsets that need long keys."""
    folder = ROOT / "checkpoint" / "testdata"
    shutil.rmtree(folder, ignore_errors=True)
    sliced = (np.arange(3 * 200) % 251).astype("uint8").reshape(3, 200)
    shards: list[list[tuple[str, str, Any]]] = [
        [("sliced", "3 200 -:0,130", sliced[:, :130]), ("words", "", [["lathe", ""], ["\0é", "x" * 200]]), ("step", "", np.int64(7))],
        [("sliced", "3 200 0,1:130,70", sliced[:1, 130:]), ("sliced", "3 200 1,2:130,70", sliced[1:, 130:])],
    ]
    shards[1] += [("weights", "", np.array([[1.5, -2], [0, 3]], "float32")), ("none", "", np.zeros((0, 2), "float32"))]
    prefixes = [str(folder / f"part{i}") for i in range(len(shards))]
    for prefix, shard in zip(prefixes, shards, strict=True):
        names, slices, tensors = zip(*shard, strict=True)
        raw.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=[tf.constant(t) for t in tensors])
    raw.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix=str(folder / "ckpt"), delete_old_dirs=False)


def arrays() -> None:
    """The same numbers and words in each of the ways that NumPy can save them."""
    numbers, words = np.arange(24).reshape(2, 3, 4), ["é", "", "two words"]
    np.savez_compressed(
        ROOT / "tensor" / "testdata" / "arrays.npz",
        plain=numbers.astype("<f4"),
        big_endian=numbers.astype(">f4"),
        fortran=np.asfortranarray(numbers.astype("<f4")),
        complex=np.array([1 + 2j], ">c8"),
        bytes=np.char.encode(words),
        unicode=np.array(words, ">U"),
        scalar=np.bool_(True),
    )


def main() -> None:
    shutil.rmtree(MODELS, ignore_errors=True)
    (ROOT / "tensor" / "testdata").mkdir(exist_ok=True)
    # Graphs record the path of an asset, so it is a relative one.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        keras_without_export()
        optimizers()
        lists()
        tables(Path())
        save_v1("frames", lambda: frames(Path()))
    checkpoint()
    arrays()


if __name__ == "__main__":
    main()
