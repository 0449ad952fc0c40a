"""Writes testdata/builtins: a .tflite file with a signature for each builtin, and the stock interpreter's results.
testdata/quantized is the same for builtins on quantized tensors, and testdata/borrowed for those taken from StableHLO.

Needs TensorFlow 2.19:

    python scripts/make_tflite_fixtures.py

The file is put together from TensorFlow's own schema, so it owes nothing to lathe's writer. calls.npz is as
make_model_fixtures.py describes it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as schema

TESTDATA = Path(__file__).resolve().parent.parent / "testdata"
rng = np.random.default_rng(0)
model = schema.ModelT()
inputs: dict[str, dict[str, Any]] = {}
VALID, RELU, RELU_N1_TO_1, RELU6, TANH = 1, 1, 2, 3, 4
INT32, INT64 = schema.TensorType.INT32, schema.TensorType.INT64


def floats(*shape: int) -> Any:
    return rng.normal(size=shape).astype("float32")


def positive(*shape: int) -> Any:
    return rng.uniform(0.2, 1, shape).astype("float32")


def bools(*shape: int) -> Any:
    return rng.random(shape) < 0.5


class Index(int):
    """A tensor of a subgraph."""


class Graph:
    """A subgraph. An operand is an Index, None for one that is left out, or else a constant."""

    def __init__(self) -> None:
        self.table, self.index = schema.SubGraphT(), len(model.subgraphs)
        self.values: list[Any] = []
        self.table.tensors, self.table.operators, self.table.inputs = [], [], []
        model.subgraphs.append(self.table)

    def tensor(self, dtype: str, shape: Any = (), **fields: Any) -> Index:
        tensor = schema.TensorT()
        tensor.type, tensor.shape = getattr(schema.TensorType, dtype.upper()), list(shape)
        vars(tensor).update(fields)
        self.table.tensors.append(tensor)
        return Index(len(self.table.tensors) - 1)

    def input(self, value: Any) -> Index:
        self.values.append(value)
        self.table.inputs.append(self.tensor("string" if value.dtype.kind == "S" else value.dtype.name, value.shape, hasRank=True))
        return Index(self.table.inputs[-1])

    def x(self, *shape: int) -> Index:
        return self.input(floats(*shape))

    def ints(self, *values: Any, dtype: str = "int32") -> Index:
        return self.input(np.array(values, dtype))

    def state(self, *shape: int) -> Index:
        return self.tensor("float32", shape, isVariable=True)

    def constant(self, value: Any, **fields: Any) -> Index:
        array = np.asarray(value)
        if not isinstance(value, np.ndarray):
            array = array.astype({"i": "int32", "f": "float32"}.get(array.dtype.kind, array.dtype))
        buffer, dtype = schema.BufferT(), array.dtype.name
        buffer.data = np.frombuffer(array.tobytes(), "uint8")
        if array.dtype.kind == "S":
            ends = 4 * (array.size + 2) + np.cumsum([0, *map(len, array.flat)])
            data = np.array([array.size, *ends], "int32").tobytes() + b"".join(array.flat)
            buffer.data, dtype = np.frombuffer(data, "uint8"), "string"
        model.buffers.append(buffer)
        return self.tensor(dtype, fields.pop("shape", array.shape), buffer=len(model.buffers) - 1, **fields)

    def op(self, name: str, *operands: Any, out: Any = "float32", table: str = "", custom: Any = None, **options: Any) -> Any:
        """Adds an op. out has a dtype or an Index for each result, and table names options that are not named for the op."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        if custom:
            code.customCode, operator.customOptions = name, list(flexbuffers.Dumps(custom))
        operator.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(code)
        operator.inputs = [-1 if x is None else x if isinstance(x, Index) else self.constant(x) for x in operands]
        operator.outputs = [self.tensor(x) if isinstance(x, str) else x for x in (out.split() if isinstance(out, str) else out)]
        if options or table:
            table = (table or name.title().replace("_", "")) + "Options"
            filled = getattr(schema, table + "T")()
            if hasattr(schema.BuiltinOptions, table):
                operator.builtinOptionsType, operator.builtinOptions = getattr(schema.BuiltinOptions, table), filled
            else:
                operator.builtinOptions2Type, operator.builtinOptions2 = getattr(schema.BuiltinOptions2, table), filled
            for option, value in options.items():
                option = "fusedActivationFunction" if option == "activation" else option
                assert hasattr(filled, option), option
                setattr(filled, option, value)
        self.table.operators.append(operator)
        return operator.outputs[0] if len(operator.outputs) == 1 else operator.outputs


def subgraph(build: Callable[[Graph], Any]) -> Graph:
    g = Graph()
    results = build(g)
    g.table.outputs = results if isinstance(results, list) else [results]
    return g


def case(key: str, build: Callable[[Graph], Any]) -> None:
    def ports(prefix: str, tensors: list[int]) -> list[Any]:
        entries = [schema.TensorMapT() for _ in tensors]
        for i, entry in enumerate(entries):
            entry.name, entry.tensorIndex = f"{prefix}{i}", tensors[i]
        return entries

    g, signature = subgraph(build), schema.SignatureDefT()
    signature.signatureKey, signature.subgraphIndex = key, g.index
    signature.inputs, signature.outputs = ports("x", g.table.inputs), ports("y", g.table.outputs)
    model.signatureDefs.append(signature)
    inputs[key] = {f"x{i}": value for i, value in enumerate(g.values)}


class Input:
    """Marks an operand of single as an input."""

    def __init__(self, value: Any, dtype: str | None = None) -> None:
        self.value = np.asarray(value, dtype)


def x(*shape: int) -> Input:
    return Input(2 * floats(*shape))


def single(name: str, *operands: Any, **options: Any) -> None:
    key = name + "+" * sum(key.rstrip("+") == name for key in inputs)
    case(key, lambda g: g.op(name, *(g.input(v.value) if isinstance(v, Input) else v for v in operands), **options))


def elementwise() -> None:
    for name in "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1".split():
        single(name, Input([-7, -2.5, -0.5, 0, 0.4, 1.5, 2.5, 7], "float32"))
    for name in "ROUND SIGN SIN SQUARE TANH ZEROS_LIKE".split():
        single(name, Input([-7, -2.5, -0.5, 0, 0.4, 1.5, 2.5, 7], "float32"))
    for name in "LOG RSQRT SQRT".split():
        single(name, Input(positive(5)))
    for name in "REAL IMAG COMPLEX_ABS".split():
        single(name, Input([1 + 2j, -3 - 4j], "complex64"))
    for approximate in (False, True):
        single("GELU", x(8), approximate=approximate)
    single("LEAKY_RELU", x(8), alpha=0.3)
    single("LOGICAL_NOT", Input(bools(4)), out="bool")
    single("BUCKETIZE", Input([-3, 0, 1, 1.5], "float32"), out="int32", boundaries=[0.0, 1.0])
    single("CAST", x(8), out="int32")
    single("BITCAST", x(2), out="uint8")
    for name, activation in (("ADD", RELU), ("SUB", RELU6), ("MUL", RELU_N1_TO_1), ("DIV", 0)):
        single(name, x(2, 1, 3), x(4, 1), activation=activation)
    for name in "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU".split():
        single(name, x(2, 4, 3), x(4, 1))
    for name in "FLOOR_DIV FLOOR_MOD BITWISE_XOR RIGHT_SHIFT".split():
        single(name, Input([-7, 7, 100, -100], "int32"), Input([2, 3, 5, 1], "int32"), out="int32")
    single("DIV", Input([-7, 7], "int32"), Input([2, -2], "int32"), out="int32", activation=0)
    single("POW", Input(positive(2, 3)), x(3))
    single("ATAN2", x(8), x(8))
    for name in "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split():
        single(name, Input([[1], [2]], "float32"), Input([1, 2], "float32"), out="bool")
    for name in "LOGICAL_AND LOGICAL_OR".split():
        single(name, Input([[True], [False]]), Input([True, False]), out="bool")
    single("ADD_N", x(3), x(3), x(3))
    single("SELECT", Input([True, False]), x(2, 2), x(2, 2))
    single("SELECT_V2", Input([True, False]), x(2, 2), x(2, 1))
    single("FAKE_QUANT", x(9), min=-1.1, max=2.0, numBits=5)


def quantized_pair(g: Graph) -> Any:
    quantization = schema.QuantizationParametersT()
    quantization.scale, quantization.zeroPoint = [0.013], [100]
    return g.op("DEQUANTIZE", g.op("QUANTIZE", g.x(12), out=[g.tensor("uint8", quantization=quantization)]))


def sparse_weights(g: Graph) -> Any:
    """A 4x4 matrix in blocks of 2x2, of which two are stored."""
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    sparsity.dimMetadata = [schema.DimensionMetadataT() for _ in range(4)]
    for level in sparsity.dimMetadata:
        level.denseSize = 2
    level = sparsity.dimMetadata[1]
    level.format, level.arraySegments, level.arrayIndices = 1, schema.Int32VectorT(), schema.Uint8VectorT()
    level.arraySegmentsType, level.arraySegments.values = schema.SparseIndexVector.Int32Vector, [0, 1, 2]
    level.arrayIndicesType, level.arrayIndices.values = schema.SparseIndexVector.Uint8Vector, [1, 0]
    return g.op("MUL", g.x(4, 4), g.op("DENSIFY", g.constant(floats(8), shape=[4, 4], sparsity=sparsity)), activation=0)


def layers() -> None:
    window = {"strideH": 2, "strideW": 1}
    for padding in (0, VALID):
        dilated = {"padding": padding, "dilationWFactor": 2, **window}
        single("CONV_2D", x(1, 4, 5, 2), floats(3, 3, 2, 2), floats(3), table="Conv2D", activation=RELU, **dilated)
        single("DEPTHWISE_CONV_2D", x(1, 4, 5, 2), floats(1, 3, 2, 4), floats(4), depthMultiplier=2, **dilated)
        for name in "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D".split():
            single(name, x(1, 4, 3, 2), table="Pool2D", padding=padding, filterHeight=3, filterWidth=2, **window)
    single("CONV_2D", x(1, 3, 3, 4), floats(2, 2, 2, 2), floats(2), table="Conv2D", **window)
    single("TRANSPOSE_CONV", [1, 4, 3, 3], floats(3, 3, 2, 2), x(1, 2, 3, 2), floats(3), activation=RELU6, **window)
    single("CONV_3D", x(1, 3, 4, 3, 2), floats(2, 3, 1, 2, 2), floats(2), table="Conv3D", strideD=2, dilationWFactor=2, **window)
    single("CONV_3D_TRANSPOSE", [1, 2, 4, 2, 3], floats(2, 3, 1, 3, 2), x(1, 2, 2, 2, 2), floats(3), table="Conv3D", strideD=1, **window)
    single("FULLY_CONNECTED", x(2, 2, 3), floats(4, 6), floats(4), activation=RELU)
    single("FULLY_CONNECTED", x(2, 2, 3), floats(4, 3), None, keepNumDims=True)
    single("BATCH_MATMUL", x(2, 1, 3, 2), x(2, 3, 4), table="BatchMatMul", adjX=True)
    single("BATCH_MATMUL", x(2, 3), x(4, 3), table="BatchMatMul", adjY=True)
    single("SOFTMAX", x(2, 3), beta=0.5)
    single("LOG_SOFTMAX", x(2, 3))
    single("L2_NORMALIZATION", x(2, 3), table="L2Norm")
    single("LOCAL_RESPONSE_NORMALIZATION", x(1, 1, 2, 5), radius=1, bias=2.0, alpha=0.3, beta=0.7)
    for name in "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR".split():
        for corners, centres in ((False, False), (True, False), (False, True)):
            single(name, x(1, 3, 4, 1), [5, 3], alignCorners=corners, halfPixelCenters=centres)
    single("RFFT2D", x(2, 3), [2, 4], out="complex64")
    case("QUANTIZE", quantized_pair)
    case("DENSIFY", sparse_weights)
    case("float16", lambda g: g.op("ADD", g.x(3), g.op("DEQUANTIZE", floats(3).astype("float16")), activation=0))


def lstm_weights(size: int, cells: int, outputs: int, coupled: bool = False, peepholes: bool = False) -> list[Any]:
    def run(count: int, *shape: int) -> list[Any]:
        return [None if coupled and gate == 0 else floats(*shape) / 2 for gate in range(count)]

    projection = [None, None] if cells == outputs else [floats(outputs, cells), floats(outputs)]
    return [*run(4, cells, size), *run(4, cells, outputs), *(run(3, cells) if peepholes else [None] * 3), *run(4, cells), *projection]


def recurrent() -> None:
    def states(g: Graph, cells: int, outputs: int) -> list[Index]:
        return [g.state(2, outputs), g.state(2, cells)]

    def sequence(g: Graph, *state: Index, **options: Any) -> Any:
        name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
        return g.op(name, g.x(2, 3, 2), *lstm_weights(2, 3, 3, coupled=True), *state, table=table, activation=TANH, **options)

    def full(g: Graph) -> Any:
        operands = [g.x(2, 2), *lstm_weights(2, 4, 3, peepholes=True), *states(g, 4, 3), *(floats(4) for _ in range(4))]
        return g.op("LSTM", *operands, table="LSTM", activation=TANH, cellClip=0.8, projClip=1.0)

    def cleared(g: Graph) -> Any:
        return sequence(g, *(g.op("FILL", [3, 3], 0.0, out=[g.state(3, 3)]) for _ in range(2)), timeMajor=True)

    def both_ways(g: Graph, merge: bool) -> Any:
        operands = [g.x(2, 2, 2), *lstm_weights(2, 3, 3), *lstm_weights(2, 3, 3), *states(g, 3, 3), *states(g, 3, 3), *[None] * 9]
        options = {"activation": TANH, "mergeOutputs": merge, "timeMajor": merge, "out": "float32 " * (2 - merge)}
        return g.op("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, table="BidirectionalSequenceLSTM", **options)

    def rnn(g: Graph, name: str, *shape: int, **options: Any) -> Any:
        return g.op(name, g.x(*shape), floats(3, 2), floats(3, 3), floats(3), g.state(2, 3), activation=TANH, **options)

    case("LSTM", full)
    case("sequence_lstm", lambda g: sequence(g, *states(g, 3, 3), timeMajor=False))
    case("cleared_lstm", cleared)
    case("merged_lstm", lambda g: both_ways(g, True))
    case("bidirectional_lstm", lambda g: both_ways(g, False))
    case("RNN", lambda g: rnn(g, "RNN", 2, 2, table="RNN"))
    case("sequence_rnn", lambda g: rnn(g, "UNIDIRECTIONAL_SEQUENCE_RNN", 2, 3, 2, table="SequenceRNN"))
    case("SVDF", lambda g: g.op("SVDF", g.x(2, 2), floats(4, 2), floats(4, 3), floats(2), g.state(2, 12), table="SVDF", rank=2))


def detection() -> None:
    corners = np.array([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0, 0.6, 1, 1.6]], "float32")
    scores = Input([0.9, 0.8, 0.3, 0.7], "float32")
    single("NON_MAX_SUPPRESSION_V4", Input(corners), scores, 4, 0.5, 0.4, out="int32 int32")
    single("NON_MAX_SUPPRESSION_V5", Input(corners), scores, 4, 1.0, 0.1, 0.5, out="int32 float32 int32")
    common = {"num_classes": 3, "nms_score_threshold": 0.25, "nms_iou_threshold": 0.4, "max_detections": 4}
    common |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    # The fast form leaves the rows past its count as they were, so its cases fill them all.
    for variant in (
        {"max_classes_per_detection": 1},
        {"max_classes_per_detection": 2},
        {"max_classes_per_detection": 1, "use_regular_nms": True, "detections_per_class": 2, "max_detections": 8},
    ):
        anchors = np.concatenate([positive(16, 2), positive(16, 2) / 2], 1)
        operands = x(1, 16, 6), Input(positive(1, 16, 4)), anchors
        single("TFLite_Detection_PostProcess", *operands, out="float32 " * 4, custom=common | variant)


def layout() -> None:
    single("RESHAPE", x(2, 3), [-1, 2])
    single("RESHAPE", x(2, 3), newShape=[3, 2])
    single("EXPAND_DIMS", x(2, 3), -2)
    single("SQUEEZE", x(1, 2, 1), squeezeDims=[-1])
    single("TRANSPOSE", x(2, 3, 2), [1, 2, 0])
    single("BROADCAST_TO", x(2, 1), [2, 2, 3])
    single("TILE", x(2, 2), [2, 3])
    single("REVERSE_V2", x(2, 3), [1])
    single("REVERSE_SEQUENCE", x(3, 2), Input([2, 3], "int32"), seqDim=0, batchDim=1)
    single("SPACE_TO_DEPTH", x(1, 2, 4, 2), blockSize=2)
    single("DEPTH_TO_SPACE", x(1, 1, 2, 8), blockSize=2)
    single("SPACE_TO_BATCH_ND", x(2, 3, 2, 1), [2, 2], [[1, 0], [0, 2]], table="SpaceToBatchND")
    single("BATCH_TO_SPACE_ND", x(4, 2, 2, 1), [2, 2], [[1, 0], [0, 2]], table="BatchToSpaceND")
    single("CONCATENATION", x(2, 1), x(2, 2), axis=-1)
    single("PACK", x(2), x(2), valuesCount=2, axis=1)
    single("UNPACK", x(3, 2), out="float32 float32", num=2, axis=1)
    single("SPLIT", 1, x(2, 4), out="float32 float32", numSplits=2)
    single("SPLIT_V", x(2, 4), [1, -1], 1, out="float32 float32", numSplits=2)
    single("SLICE", x(3, 4), [1, 1], [-1, 2])
    single("STRIDED_SLICE", x(3, 4, 2), [1, 3, 1], [0, 0, 0], [1, -2, 1], endMask=1, shrinkAxisMask=4)
    single("STRIDED_SLICE", x(2, 4), [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=1, newAxisMask=2)
    single("STRIDED_SLICE", x(5), [1], [3], [1], offset=True)
    single("DYNAMIC_UPDATE_SLICE", x(3, 4), x(2, 2), Input([2, 1], "int32"))
    single("PAD", x(2, 2), [[1, 0], [0, 2]])
    single("PADV2", x(2, 2), [[1, 0], [0, 2]], 1.5)
    for mode in (0, 1):
        single("MIRROR_PAD", x(2, 3), [[1, 0], [0, 2]], mode=mode)
    single("SHAPE", x(2, 3), out="int64", outType=INT64)
    single("RANK", x(2, 3), out="int32")
    single("BROADCAST_ARGS", Input([2, 1], "int32"), Input([3], "int32"), out="int32")
    single("FILL", [2, 3], x())
    single("RANGE", Input(7, "int32"), 0, -3, out="int32")
    single("ONE_HOT", Input([2, -1, 0, 5], "int32"), 3, 2.0, -1.0, axis=0)
    single("MATRIX_DIAG", x(2, 2))
    single("MATRIX_SET_DIAG", x(2, 3), x(2))


def indexing() -> None:
    picks = Input([[1, 0], [2, 1]], "int32")
    single("GATHER", x(2, 3), picks, axis=1)
    single("GATHER", x(2, 3), picks, axis=1, batchDims=1)
    single("GATHER_ND", x(3, 2, 2), picks)
    single("EMBEDDING_LOOKUP", Input([2, 0], "int32"), floats(3, 2))
    single("SCATTER_ND", Input([[1], [1], [0]], "int32"), x(3, 2), [3, 2])
    single("SPARSE_TO_DENSE", picks, [3, 2], x(2), 0.5, validateIndices=False)
    single("WHERE", Input(bools(3, 3)), out="int64")
    single("UNIQUE", Input([3, 1, 3, 2], "int32"), out="int32 int64", idxOutType=INT64)
    single("TOPK_V2", Input([[1, 3, 3, 2]], "float32"), 3, out="float32 int32")
    for name in "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN".split():
        single(name, x(2, 3, 2), [0, -1], table="Reducer", keepDims=name == "MEAN")
    for name in "REDUCE_ANY REDUCE_ALL".split():
        single(name, Input([[True, False], [True, True], [False, False]]), [1], out="bool", table="Reducer")
    single("ARG_MAX", Input([[1, 3, 3]], "float32"), 1, out="int32", outputType=INT32)
    single("ARG_MIN", x(3, 2), 0, out="int64", outputType=INT64)
    single("CUMSUM", x(2, 3), 1, exclusive=True, reverse=True)
    single("SEGMENT_SUM", x(3, 2), Input([0, 0, 1], "int32"))
    for name in "SUM PROD MAX MIN".split():
        single("UNSORTED_SEGMENT_" + name, x(4, 2), Input([2, 0, -1, 2], "int32"), 3)


def programs() -> None:
    def loop(g: Graph) -> Any:
        test = subgraph(lambda c: c.op("LESS", (c.ints(0), c.x(2))[0], [3], out=[c.tensor("bool", [1])]))
        turn = subgraph(lambda b: [b.op("ADD", b.ints(0), [1], out="int32", activation=0), b.op("SIN", b.x(2))])
        return g.op("WHILE", g.ints(1), g.x(2), out="int32 float32", condSubgraphIndex=test.index, bodySubgraphIndex=turn.index)

    def branch(g: Graph) -> Any:
        then, otherwise = subgraph(lambda b: b.op("SIN", b.x(2))), subgraph(lambda b: b.op("NEG", b.x(2)))
        return g.op("IF", g.input(np.array([False])), g.x(2), thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)

    def variable(g: Graph) -> Any:
        def handle(g: Graph) -> Any:
            return g.op("VAR_HANDLE", out="resource", container="", sharedName="total")

        g.op("CALL_ONCE", out="", initSubgraphIndex=subgraph(lambda b: b.op("ASSIGN_VARIABLE", handle(b), floats(2), out="")).index)
        total = g.op("ADD", g.op("READ_VARIABLE", handle(g), out=[g.tensor("float32", [2])]), g.x(2), activation=0)
        g.op("ASSIGN_VARIABLE", handle(g), total, out="")
        return total

    def table(g: Graph) -> Any:
        def handle(g: Graph) -> Any:
            return g.op("HASHTABLE", out=[g.tensor("resource", [1])], tableId=7, keyDtype=schema.TensorType.STRING, valueDtype=INT64)

        fill = subgraph(lambda b: b.op("HASHTABLE_IMPORT", handle(b), [b"a", b"bc"], np.array([4, 5], "int64"), out=""))
        g.op("CALL_ONCE", out="", initSubgraphIndex=fill.index)
        found = g.op("HASHTABLE_FIND", handle(g), g.input(np.array([b"bc", b"d"])), np.array([-1], "int64"), out="int64")
        return [found, g.op("HASHTABLE_SIZE", handle(g), out="int64")]

    def random(g: Graph) -> Any:
        """Only what every draw has in common can be compared."""
        shape = g.ints(2, 3)
        uniform, normal = (g.op(name, shape, table="Random") for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"))
        certain = g.op("MULTINOMIAL", g.input(np.array([[-90, 0, -90]], "float32")), 2, out="int64", table="Random")
        return [g.op("FLOOR", uniform), g.op("LESS", normal, 50.0, out="bool"), certain]

    for build in (loop, branch, variable, table, random):
        case(build.__name__, build)


def borrowed() -> None:
    def combiner(name: str) -> int:
        return subgraph(lambda b: b.op(name, b.x(), b.x())).index

    def gather(g: Graph) -> Any:
        numbers: dict[str, Any] = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0, 1], "indexVectorDim": 1, "sliceSizes": [1, 2]}
        return g.op("STABLEHLO_GATHER", g.x(3, 4), g.ints([2, 1], [0, 0], [1, 3]), out=[g.tensor("float32", [3, 2])], **numbers)

    def scatter(g: Graph, combine: int) -> Any:
        numbers: dict[str, Any] = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0], "indexVectorDim": 1}
        operands = g.x(4, 3), g.ints([2], [0], [2]), g.x(3, 3)
        return g.op("STABLEHLO_SCATTER", *operands, out=[g.tensor("float32", [4, 3])], updateComputationSubgraphIndex=combine, **numbers)

    def window(g: Graph, combine: int, initial: float) -> Any:
        numbers: dict[str, Any] = {"windowDimensions": [2, 2], "windowStrides": [1, 2], "baseDilations": [2, 1], "windowDilations": [1, 2]}
        return g.op("STABLEHLO_REDUCE_WINDOW", g.x(3, 6), initial, padding=[1, 0, 0, 2], bodySubgraphIndex=combine, **numbers)

    def composite(g: Graph) -> Any:
        body = subgraph(lambda b: [b.op("SIN", b.x(2)), b.op("NEG", b.x(3))])
        options: dict[str, Any] = {"decompositionSubgraphIndex": body.index, "compositeAttributes": list(flexbuffers.Dumps({})), "version": 1}
        return g.op("STABLEHLO_COMPOSITE", g.x(2), g.x(3), out="float32 float32", table="StableHLOComposite", **options)

    def mixed(g: Graph) -> Any:
        sines = g.op("SIN", g.x(2, 3), out=[g.tensor("float32", [2, 3])])
        padded = g.op("STABLEHLO_PAD", sines, 0.5, edgePaddingLow=[1, -1], edgePaddingHigh=[0, 2], interiorPadding=[1, 1])
        return g.op("NEG", padded)

    for name in "ADD MULTIPLY MAXIMUM MINIMUM".split():
        single("STABLEHLO_" + name, x(2, 3), x(2, 3))
    for name in "AND SHIFT_LEFT".split():
        single("STABLEHLO_" + name, Input([-7, 7, 100], "int32"), Input([2, 3, 5], "int32"), out="int32")
    case("gather", gather)
    add, greater = combiner("STABLEHLO_ADD"), combiner("STABLEHLO_MAXIMUM")
    case("scatter_add", lambda g: scatter(g, add))
    case("scatter_max", lambda g: scatter(g, greater))
    case("window_add", lambda g: window(g, add, 0.0))
    case("window_max", lambda g: window(g, greater, -np.inf))
    case("composite", composite)
    case("mixed", mixed)


def steps(scale: Any, zero: int = 0, axis: int = 0) -> Any:
    quantization = schema.QuantizationParametersT()
    quantization.scale, quantization.quantizedDimension = list(np.atleast_1d(scale)), axis
    quantization.zeroPoint = [zero] * len(quantization.scale)
    return quantization


def quantized() -> None:
    """Integer kernels, and those that quantize float data as they run."""

    def integers(dtype: str, *shape: int) -> Any:
        return rng.integers(max(np.iinfo(dtype).min, -np.iinfo(dtype).max), np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def data(g: Graph, dtype: str, scale: float, zero: int, *shape: int) -> Index:
        index = g.input(integers(dtype, *shape))
        g.table.tensors[index].quantization = steps(scale, zero)
        return index

    def result(g: Graph, dtype: str, scale: float, zero: int = 0) -> list[Index]:
        return [g.tensor(dtype, quantization=steps(scale, zero))]

    def layer(name: str, dtype: str, shape: list[int], weights: list[int], axis: int = 0, **options: Any) -> None:
        scale, zero = {"int8": (0.02, -9), "uint8": (0.02, 140), "int16": (1e-4, 0)}[dtype]
        scales = 0.01 if dtype == "uint8" else positive(weights[axis]) / 100

        def build(g: Graph) -> Any:
            kernel = g.constant(integers("uint8" if dtype == "uint8" else "int8", *weights), quantization=steps(scales, 120 * (dtype == "uint8"), axis))
            bias = g.constant(rng.integers(-3000, 3000, weights[axis], "int64" if dtype == "int16" else "int32"), quantization=steps(scale * scales))
            return g.op(name, data(g, dtype, scale, zero, *shape), kernel, bias, out=result(g, dtype, 0.05, zero), **options)

        case(f"{name} {dtype}", build)

    def hybrid(g: Graph, asymmetric: bool) -> Any:
        kernel = g.constant(integers("int8", 3, 5), quantization=steps(0.01))
        return g.op("FULLY_CONNECTED", g.x(2, 5), kernel, floats(3), asymmetricQuantizeInputs=asymmetric)

    def lstm(g: Graph) -> Any:
        matrices = [g.constant(integers("int8", 3, size), quantization=steps(0.04)) for size in (2, 3) for _ in range(4)]
        biases = [g.constant(rng.integers(-900, 900, 3, "int32"), quantization=steps(0.04 * 0.02)) for _ in range(4)]
        hidden = steps(1 / 32, -4)
        states = [g.tensor("int8", [1, 3], isVariable=True, quantization=hidden), g.tensor("int16", [1, 3], isVariable=True, quantization=steps(2**-14))]
        operands = [data(g, "int8", 0.02, 5, 1, 4, 2), *matrices, *[None] * 3, *biases, None, None, *states, *[None] * 4]
        y = g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, out=result(g, "int8", 1 / 32, -4), table="UnidirectionalSequenceLSTM", activation=TANH)
        g.table.operators[-1].intermediates = [*(g.tensor("float32", [0]) for _ in range(4)), g.tensor("int8", [0], quantization=hidden)]
        return y

    def average(dtype: str, zero: int, width: int, activation: int) -> None:
        """A good share of these windows have a mean that ends in a half."""

        def build(g: Graph) -> Any:
            image, out = data(g, dtype, 0.07, zero, 1, 4, 5, 6), result(g, dtype, 0.07, zero)
            return g.op("AVERAGE_POOL_2D", image, out=out, table="Pool2D", filterHeight=2, filterWidth=width, activation=activation, **window)

        case(f"AVERAGE_POOL_2D {dtype} {width}", build)

    window = {"strideH": 2, "strideW": 1}
    for dtype in ("int8", "uint8", "int16"):
        layer("CONV_2D", dtype, [1, 3, 3, 2], [3, 3, 2, 2], table="Conv2D", activation=RELU6, **window)
        layer("DEPTHWISE_CONV_2D", dtype, [1, 3, 3, 2], [1, 3, 2, 2], 3, depthMultiplier=1, **window)
        layer("FULLY_CONNECTED", dtype, [2, 7], [3, 7], activation=0)
    case("ADD int8", lambda g: g.op("ADD", data(g, "int8", 0.03, 7, 2, 3), data(g, "int8", 0.011, -50, 3), out=result(g, "int8", 0.037, 2), activation=RELU))
    case("PAD int8", lambda g: g.op("PAD", data(g, "int8", 0.03, 7, 2), [[1, 2]], out=result(g, "int8", 0.03, 7)))
    case("QUANTIZE int8", lambda g: g.op("QUANTIZE", data(g, "int8", 0.03, 7, 6), out=result(g, "uint8", 0.021, 100)))
    case("hybrid", lambda g: hybrid(g, False))
    case("asymmetric hybrid", lambda g: hybrid(g, True))
    case("integer_lstm", lstm)
    for dtype, zero in (("int8", -9), ("uint8", 141), ("int16", 0)):
        average(dtype, zero, 2, 0)
        average(dtype, zero, 3, RELU6)


def write(folder: Path, *families: Callable[[], None]) -> None:
    model.version, model.buffers, model.subgraphs = 3, [schema.BufferT()], []
    model.operatorCodes, model.signatureDefs = [], []
    inputs.clear()
    for family in families:
        family()
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    content = bytes(builder.Output())
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    arrays: dict[str, Any] = {}
    for key, given in sorted(inputs.items()):
        runner = interpreter.get_signature_runner(key)
        runner(**given)
        for side, tensors in (("in", given), ("out", runner(**given))):
            arrays |= {f"{key}|{side}|{port}": value for port, value in tensors.items()}
    folder.mkdir(exist_ok=True)
    (folder / "model.tflite").write_bytes(content)
    np.savez_compressed(folder / "calls.npz", **arrays)


if __name__ == "__main__":
    write(TESTDATA / "builtins", elementwise, layers, recurrent, detection, layout, indexing, programs)
    write(TESTDATA / "quantized", quantized)
    write(TESTDATA / "borrowed", borrowed)
