"""Strings, sparse and ragged tensors, records, media, boxes and random numbers."""

from typing import Any

import numpy as np
import tensorflow as tf

from op_cases.table import case, f32, i32, i64, integers, normal, op, text, uniform

WORDS = text([[" Grüße, Welt ", ""], ["a,b,,c", "x1 y22\tz"]])
LINES = WORDS.reshape(-1)

for name in "StringLength StringLower StringUpper StringStrip EncodeBase64".split():
    op(name, WORDS)
op("StringLength", WORDS, unit="UTF8_CHAR")
op("StringUpper", text(["grün é"]), encoding="utf-8")
op("DecodeBase64", text(["aGk", "aGV5IQ=="]))
op("AsString", normal(3), precision=2, width=7, fill="0")
op("AsString", integers(-99, 99, 3))
op("StringToNumber", text(["1.5", " -2e3", "inf"]))
op("StringToNumber", text(["1.5"]), out_type="int32", fails=True)
op("StringJoin", [WORDS, text("!")], separator="-")
op("Add", WORDS, text("!"))
op("Equal", WORDS, text(""))
op("ReduceJoin", WORDS, [0], separator="|")
op("UnsortedSegmentJoin", LINES, i32([1, 0, 1, 1]), 3, separator="+")
op("StringFormat", [integers(0, 9, 2, 8), f32(0.5)], template="%s and %s")
op("Substr", text(["Grüße", "hello"]), i32(-4), i32(2), unit="UTF8_CHAR")
op("StringSplit", LINES, ", ")
op("StringSplitV2", LINES, ",", maxsplit=2)
op("StringSplitV2", LINES, "")
op("StringNGrams", LINES, i64([0, 3, 4]), separator="_", ngram_widths=[1, 2], left_pad="<", right_pad=">", pad_width=-1, preserve_short_sequences=False)
op("RegexReplace", WORDS, text(r"(\d+)"), text(r"<\1>"))
op("RegexFullMatch", WORDS, text("a.*"))
op("StaticRegexReplace", WORDS, pattern="[a-c]", rewrite="", replace_global=False)
op("StaticRegexFullMatch", WORDS, pattern=r"\s.*")
op("StringToHashBucket", WORDS, num_buckets=1000)
op("StringToHashBucketFast", WORDS, num_buckets=1000)
op("StringToHashBucketStrong", WORDS, num_buckets=1000, key=[1, 2])
op("UnicodeDecode", LINES, input_encoding="UTF-8")
op("UnicodeDecodeWithOffsets", LINES, input_encoding="UTF-8")
op("UnicodeEncode", i32([71, 252, 8364, 128512]), i64([0, 3, 4]), output_encoding="UTF-8")
op("DecodeRaw", text(["abcd", "efgh"]), out_type="int16", little_endian=False)
op("DecodeCSV", text(['1,"a,b",', "2,c,0.5"]), [[0], [""], [9.0]])

INDICES, SHAPE = i64([[0, 1], [0, 3], [2, 0], [2, 3]]), i64([3, 4])
OTHER = i64([[0, 1], [1, 1]]), normal(2), SHAPE


def sparse() -> tuple[Any, Any, Any]:
    return INDICES, normal(4), SHAPE


op("SparseAdd", *sparse(), *OTHER, 0.0)
for name in "Maximum", "Minimum":
    op("SparseSparse" + name, *sparse(), *OTHER)
for name in "Add", "Mul", "Div":
    op("SparseDenseCwise" + name, *sparse(), normal(4))
for name in "Sum", "Max":
    op("SparseReduce" + name, *sparse(), [1])
op("SparseConcat", *([a, b] for a, b in zip(sparse(), OTHER, strict=True)), concat_dim=1)
op("SparseFillEmptyRows", *sparse(), 9.0)
op("SparseReorder", INDICES[::-1], normal(4), SHAPE)
op("SparseReshape", INDICES, SHAPE, i64([2, -1]))
op("SparseSlice", *sparse(), i64([0, 1]), i64([3, 3]))
op("SparseSplit", 1, *sparse(), num_split=3)
op("SparseSoftmax", *sparse())
op("SparseTensorDenseAdd", *sparse(), normal(3, 4))
op("SparseTensorDenseMatMul", *sparse(), normal(3, 2), adjoint_a=True)
op("SparseBincount", INDICES, i32([1, 1, 0, 2]), SHAPE, 3, f32([]))
for name in "Sum", "Mean", "SqrtN":
    op("SparseSegment" + name, normal(4, 2), i32([3, 0, 0]), i32([0, 0, 2]))
    op(f"SparseSegment{name}WithNumSegments", normal(4, 2), i32([3, 0, 0]), i32([0, 0, 2]), 4)
CROSSED = [INDICES], [LINES], [SHAPE], [text([["p"], ["q"], ["r"]])]
op("SparseCross", *CROSSED, hashed_output=True, num_buckets=99, hash_key=7, out_type="int64", internal_type="string")
op("SparseCrossV2", *CROSSED, "_X_")
op("SparseCrossHashed", *CROSSED, 99, False, [1, 2])

op("RaggedRange", i32([0, 5]), i32([3, 1]), i32([1, -2]))
op("RaggedGather", [i64([0, 2, 2, 5])], normal(5), i32([2, 0]), OUTPUT_RAGGED_RANK=1)
op("RaggedBincount", i64([0, 2, 5]), integers(0, 3, 5), 3, f32([]))
op("RaggedTensorToSparse", [i64([0, 2, 2, 5])], normal(5))
case("ragged_to_tensor", lambda x, n: tf.RaggedTensor.from_row_lengths(x, n).to_tensor(9.0, shape=[4, 2]), normal(5), i64([2, 0, 3]))
case("ragged_words", lambda x: tf.strings.reduce_join(tf.strings.split(x)[:, :2], -1, separator="/"), LINES)


def example(ids: list[int], score: list[float]) -> bytes:
    record = tf.train.Example()
    record.features.feature["ids"].int64_list.value.extend(ids)
    if score:
        record.features.feature["score"].float_list.value.extend(score)
    return bytes(record.SerializeToString(deterministic=True))


RECORDS = np.array([example([1, 2], [0.3]), example([7], [])])
FEATURES = {"ids": tf.io.VarLenFeature(tf.int64), "score": tf.io.FixedLenFeature([], tf.float32, -1)}
case("parse_example", lambda x: tf.io.parse_example(x, FEATURES), RECORDS)
case("parse_example", lambda x: tf.io.parse_example(x, {"ids": tf.io.RaggedFeature(tf.int64)}), RECORDS)
case("parse_example", lambda x: tf.io.parse_example(x, {"ids": tf.io.FixedLenFeature([2], tf.int64)}), RECORDS, fails=True)
op("ParseExample", RECORDS, [], ["ids"], ["score"], [[5.0]], sparse_types=["int64"], dense_shapes=[[1]])
op("ParseSingleExample", np.array(RECORDS[0]), [[5.0]], num_sparse=1, sparse_keys=["ids"], dense_keys=["score"], sparse_types=["int64"], dense_shapes=[[1]])

PNG = np.array(tf.io.encode_png(integers(0, 256, 3, 4, 3, dtype="uint8")).numpy())
GREY_JPEG = np.array(tf.io.encode_jpeg(np.full((8, 16, 1), 100, "uint8"), quality=100).numpy())
op("DecodePng", PNG)
op("DecodePng", PNG, channels=4)
op("DecodePng", text("no picture"), fails=True)
op("DecodeImage", PNG, dtype="float32")
op("DecodeJpeg", GREY_JPEG, channels=3)
op("DecodeAndCropJpeg", GREY_JPEG, [1, 2, 3, 4])
op("DecodeWav", np.array(tf.audio.encode_wav(uniform(0.1, 1, 5, 2), 8000).numpy()), desired_samples=7)

CORNERS = uniform(0, 1, 9, 2)
BOXES = np.concatenate([CORNERS, CORNERS + 0.8], 1)
op("NonMaxSuppression", BOXES, uniform(0, 1, 9), 5, iou_threshold=0.4)
op("NonMaxSuppressionV2", BOXES, uniform(0, 1, 9), 5, 0.4)
op("NonMaxSuppressionV3", BOXES, uniform(0, 1, 9), 5, 0.4, 0.3)
op("NonMaxSuppressionV4", BOXES, uniform(0, 1, 9), 8, 0.4, 0.3, pad_to_max_output_size=True)
op("NonMaxSuppressionV5", BOXES, uniform(0, 1, 9), 5, 0.6, 0.1, 0.5)
op("CombinedNonMaxSuppression", BOXES[None, :, None], uniform(0, 1, 1, 9, 2), 3, 5, 0.4, 0.2)

SEED = i32([3, 7])
for name in "RandomUniform RandomNormal TruncatedNormal".split():
    op("Stateless" + name, [2, 5], SEED)
op("StatelessRandomUniformInt", [7], SEED, -5, 99)
op("StatelessRandomUniformFullInt", [7], SEED, dtype="int32")
op("StatelessMultinomial", normal(2, 4), 5, SEED)
op("StatelessRandomGetKeyCounterAlg", SEED)
for draw in tf.random.stateless_uniform, tf.random.stateless_normal, tf.random.stateless_truncated_normal:
    case("stateless", lambda seed, draw=draw: draw([7], seed), SEED)
case("stateless", lambda seed: tf.random.stateless_uniform([7], seed, 0, 99, tf.int64), SEED)
case("stateless", lambda seed: tf.random.stateless_uniform([7], seed, None, None, tf.int32), SEED)
for name in "RandomUniform RandomStandardNormal TruncatedNormal".split():
    op(name, [2, 5], dtype="float32", seed=1, seed2=2)
op("RandomUniformInt", [7], 0, 99, seed=1, seed2=2)
op("RandomShuffle", i32(range(7)), seed=1, seed2=2)
op("Multinomial", normal(2, 4), 5, seed=1, seed2=2)
case("stateless_shuffle", lambda x, seed: tf.random.experimental.stateless_shuffle(x, seed), normal(7, 2), SEED)
op("DecodePaddedRaw", text(["abcdef", "g"]), 4, out_type="int16")
