"""Quantizes a float .tflite file with ai-edge-quantizer."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import qtyping, quantizer, recipe

Op = schema.BuiltinOperator


class Editor:
    """Appends tensors and ops to a subgraph."""

    def __init__(self, model: Any, graph: Any) -> None:
        self.model, self.graph = model, graph

    def tensor(self, kind: int, shape: list[int], values: list[int] | None = None) -> int:
        tensor, buffer = schema.TensorT(), schema.BufferT()
        tensor.name, tensor.type = f"lookup_{len(self.model.buffers)}".encode(), kind
        tensor.shape, tensor.shapeSignature = np.abs(shape).astype("int32"), np.array(shape, "int32")
        tensor.buffer = len(self.model.buffers)
        if values:
            buffer.data = np.array(values, "int32").view("uint8")
        self.model.buffers.append(buffer)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def op(self, builtin: int, inputs: list[int], output: int) -> int:
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = builtin
        op.opcodeIndex, op.inputs, op.outputs = len(self.model.operatorCodes), inputs, [output]
        if builtin == Op.CONCATENATION:
            op.builtinOptionsType = schema.BuiltinOptions.ConcatenationOptions
            op.builtinOptions = schema.ConcatenationOptionsT()
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return output

    def lookup(self, table: int, ids: int, result: int) -> None:
        """EMBEDDING_LOOKUP takes a vector of ids, so others are flattened."""
        rank, width = len(self.graph.tensors[ids].shape), int(self.graph.tensors[table].shape[1])
        if rank == 1:
            self.op(Op.EMBEDDING_LOOKUP, [ids, table], result)
            return
        integer = schema.TensorType.INT32
        flat = self.op(Op.RESHAPE, [ids, self.tensor(integer, [1], [-1])], self.tensor(integer, [-1]))
        rows = self.op(Op.EMBEDDING_LOOKUP, [flat, table], self.tensor(schema.TensorType.FLOAT32, [-1, width]))
        outer = self.op(Op.SHAPE, [ids], self.tensor(integer, [rank]))
        shape = self.op(Op.CONCATENATION, [outer, self.tensor(integer, [1], [width])], self.tensor(integer, [rank + 1]))
        self.op(Op.RESHAPE, [rows, shape], result)


def with_lookups(source: Path) -> bytearray:
    """ai-edge-quantizer leaves a table in float if GATHER reads it, which would double its files."""
    model = flatbuffer_utils.read_model(str(source))
    for number, graph in enumerate(model.subgraphs):
        for tensor in graph.tensors:  # It also needs names that are unique across subgraphs.
            tensor.name += f"_{number}".encode()
        ops, graph.operators = graph.operators, []
        for op in ops:
            if model.operatorCodes[op.opcodeIndex].builtinCode == Op.GATHER and op.builtinOptions.axis == 0:
                table = graph.tensors[op.inputs[0]]
                if len(table.shape) == 2 and model.buffers[table.buffer].data is not None:
                    Editor(model, graph).lookup(op.inputs[0], op.inputs[1], op.outputs[0])
                    continue
            graph.operators.append(op)
    return bytearray(flatbuffer_utils.convert_object_to_bytearray(model))


def quantized(source: Path, mode: str) -> Path:
    path = source.with_name(f"{mode}-ai-edge-quantizer.tflite")
    if path.exists():
        return path
    peer = quantizer.Quantizer(with_lookups(source))
    if mode == "float16":
        peer.add_weight_only_config(".*", qtyping.TFLOperationName.ALL_SUPPORTED, 16, algorithm_key="float_casting")
    else:
        peer.load_quantization_recipe(recipe.dynamic_wi4b32_afp32() if mode == "int4" else recipe.dynamic_wi8_afp32())
    path.write_bytes(peer.quantize(enable_progress_bar=False, enable_progress_report=False).quantized_model)
    return path
