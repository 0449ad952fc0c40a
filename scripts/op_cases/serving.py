"""Sets, ragged rows in loops, and encoded tensors, as serving signatures hold them."""

import gzip
import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from op_cases.table import case, f32, i32, i64, integers, normal, op, text, uniform

WORDS = i64([[0, 0], [0, 1], [0, 2], [2, 0], [3, 1]]), text(["b", "a", "b", "c", "a"]), i64([5, 3])
OTHERS = i64([[0, 0], [0, 1], [1, 0], [1, 1], [3, 0]]), text(["a", "d", "c", "c", "a"]), i64([5, 2])
NONE = np.zeros((0, 2), "int64"), i32([]), i64([2, 3])
for operation in "a-b", "b-a", "intersection", "union":
    op("DenseToDenseSetOperation", integers(-2, 4, 2, 2, 4), integers(-2, 4, 2, 2, 3), set_operation=operation)
    op("SparseToSparseSetOperation", *WORDS, *OTHERS, set_operation=operation)
op("DenseToSparseSetOperation", text([["a"], ["c"], ["e"], ["b"], [""]]), *WORDS, set_operation="union")
op("DenseToSparseSetOperation", i32([[1], [2]]), *NONE, set_operation="intersection")
op("DenseToDenseSetOperation", i32([[1], [2]]), i32([[1]]), set_operation="union", fails=True)
op("SetSize", *WORDS)
op("SetSize", *NONE)
op("SetSize", WORDS[0][::-1], *WORDS[1:], fails=True)
for normalize in True, False:
    op("EditDistance", *WORDS, *OTHERS, normalize=normalize)
op("EditDistance", i64([[0, 1, 0], [0, 1, 1]]), i32([4, 5]), i64([1, 2, 2]), i64([[0, 1, 0], [1, 0, 0]]), i32([5, 5]), i64([2, 2, 1]))

op("NonMaxSuppressionWithOverlaps", uniform(0, 1, 9, 9), uniform(0, 1, 9), 5, 0.6, 0.2)
op("NonMaxSuppressionWithOverlaps", f32([[1, 0.5, 2], [0.5, 1, 0], [0, 0, 1]]), f32([1, 1, 1]), 5, 0.5, 0.0)
op("NonMaxSuppressionWithOverlaps", uniform(0, 1, 2, 3), uniform(0, 1, 2), 5, 0.6, 0.2, fails=True)

op("RaggedFillEmptyRows", i64([3, 1, 1]), normal(3), i64(5), 9.0)
op("RaggedFillEmptyRows", i64([]), i32([]), i64(2), 9)
op("RaggedFillEmptyRows", i64([1, 5]), normal(2), i64(5), 9.0, fails=True)


def mapped(function: Any, signature: Any) -> Any:
    def each_row(values: Any, *lengths: Any) -> Any:
        return tf.map_fn(function, tf.RaggedTensor.from_nested_row_lengths(values, lengths, validate=False), fn_output_signature=signature)

    return each_row


case("ragged_map", mapped(tf.reduce_sum, tf.float32), normal(5), i64([2, 0, 3]))
case("ragged_map", mapped(lambda row: row[1:] * 2, tf.RaggedTensorSpec([None, 2], ragged_rank=0)), normal(5, 2), i64([2, 0, 3]))
case("ragged_map", mapped(lambda rows: rows + 1, tf.RaggedTensorSpec([None, None], tf.int32)), i32(range(6)), i64([1, 0, 3]), i64([2, 1, 0, 3]))
case("ragged_map", lambda n: tf.map_fn(tf.range, n, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32)), i32([2, 0, 3]))


def through_variant(values: Any, *splits: Any, batched: bool) -> Any:
    encoded = tf.raw_ops.RaggedTensorToVariant(rt_nested_splits=splits, rt_dense_values=values, batched_input=batched)
    return tf.raw_ops.RaggedTensorFromVariant(encoded_ragged=encoded, input_ragged_rank=-1, output_ragged_rank=len(splits), Tvalues=values.dtype)


for batched in True, False:
    case("ragged_variant", lambda *parts, batched=batched: through_variant(*parts, batched=batched), text(["a", "b", "c"]), i64([0, 0, 2]), i64([0, 1, 3]))
case("ragged_variant", lambda *parts: through_variant(*parts, batched=True), normal(2, 3))
case("ragged_variant", lambda *parts: through_variant(*parts, batched=True), f32([]), i64([0]))

# NumPy drops the zero bytes that end a string, so bytes that may end so travel in base 64.
for tensor in normal(2, 3), i64(7), text(["a", "", "ü"]), np.zeros((0, 2), "int32"), np.array([True, False]):
    case("SerializeTensor", lambda x: tf.io.encode_base64(tf.io.serialize_tensor(x)), tensor)
    encoded = np.array(tf.io.encode_base64(tf.io.serialize_tensor(tensor)).numpy())
    dtype = tf.constant(tensor).dtype
    case("ParseTensor", lambda x, dtype=dtype: tf.io.parse_tensor(tf.io.decode_base64(x), dtype), encoded)
LISTED = np.array(tf.make_tensor_proto(0.3, shape=[2, 2]).SerializeToString())
op("ParseTensor", LISTED, out_type="float32")
op("ParseTensor", LISTED, out_type="int32", fails=True)
op("ParseTensor", text("no tensor"), out_type="int32", fails=True)

for samples in f32([[-2, 2], [1, -1], [0.3, 2.5 / 32768]]), np.zeros((0, 1), "float32"):
    case("EncodeWav", lambda x, rate: tf.io.encode_base64(tf.audio.encode_wav(x, rate)), samples, i32(8000))
op("EncodeWav", normal(2, 1), i32(0), fails=True)
for channels, output_type in (1, "int32"), (3, "int64"):
    op("ExtractJpegShape", np.array(tf.io.encode_jpeg(np.zeros((3, 5, channels), "uint8")).numpy()), output_type=output_type)
op("ExtractJpegShape", text("no picture"), fails=True)
for kind, packed in ("", b"plain"), ("ZLIB", zlib.compress(b"abc" * 9)), ("GZIP", gzip.compress(b"abc" * 9, mtime=0)):
    encoded = tf.io.encode_base64([packed]).numpy().astype("S")
    case("DecodeCompressed", lambda x, kind=kind: tf.io.decode_compressed(tf.io.decode_base64(x), kind), encoded)


def sequence(user: int | None, steps: list[list[int]], words: list[bytes]) -> bytes:
    record = tf.train.SequenceExample()
    if user is not None:
        record.context.feature["user"].int64_list.value.append(user)
    for ids in steps:
        record.feature_lists.feature_list["ids"].feature.add().int64_list.value.extend(ids)
    for word in words:
        record.feature_lists.feature_list["word"].feature.add().bytes_list.value.append(word)
    return bytes(record.SerializeToString(deterministic=True))


SEQUENCES = np.array([sequence(7, [[1, 2], [], [3]], [b"a"]), sequence(None, [], [b"b", b"c"]), sequence(9, [[4]], [b"d"])])
WORD = tf.io.FixedLenSequenceFeature([], tf.string)
for user, ids in (
    (tf.io.FixedLenFeature([], tf.int64, -1), tf.io.VarLenFeature(tf.int64)),
    (tf.io.VarLenFeature(tf.int64), tf.io.RaggedFeature(tf.int64)),
    (tf.io.RaggedFeature(tf.int64), tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True)),
):
    features = {"user": user}, {"word": WORD, "absent" if ids.dtype == tf.float32 else "ids": ids}
    case("parse_sequence", lambda x, features=features: tf.io.parse_sequence_example(x, *features), SEQUENCES)
    case("parse_sequence", lambda x, features=features: tf.io.parse_single_sequence_example(x, *features), np.array(SEQUENCES[0]))
for name in "ids", "absent":
    case(
        "parse_sequence",
        lambda x, name=name: tf.io.parse_sequence_example(x, None, {name: tf.io.FixedLenSequenceFeature([2], tf.int64)}),
        SEQUENCES,
        fails=True,
    )
