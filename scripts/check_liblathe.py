"""Calls liblathe through ctypes: from several threads, and with wrong arguments. Needs only Python:

    python scripts/check_liblathe.py liblathe.so
"""

import ctypes
import os
import platform
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

FLOAT, INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION = 1, 3, 5, 9
library = ctypes.CDLL(sys.argv[1])


def call(name: str, returns: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def checked(name: str, returns: Any, *arguments: Any, code: int = 0) -> Any:
    """Makes a call that takes a status, which must get this code."""
    status = call("TF_NewStatus", c_void_p)
    result = call(name, returns, *arguments, status)
    message = call("TF_Message", c_char_p, status)
    assert call("TF_GetCode", c_int, status) == code and bool(message) == bool(code), (name, message)
    call("TF_DeleteStatus", None, status)
    return result


def handle(values: list[float], *shape: int) -> Any:
    data, shape = (c_float * len(values))(*values), shape or (len(values),)
    sizes, size = (c_int64 * len(shape))(*shape), c_size_t(ctypes.sizeof(data))
    tensor = call("TF_NewTensor", c_void_p, FLOAT, sizes, len(shape), data, size, None, None)
    made = checked("TFE_NewTensorHandle", c_void_p, tensor)
    call("TF_DeleteTensor", None, tensor)
    return made


def execute(context: Any, name: bytes, inputs: list[Any], room: int = 1, code: int = 0) -> Any:
    op, result = checked("TFE_NewOp", c_void_p, context, name), c_void_p()
    for operand in inputs:
        checked("TFE_OpAddInput", None, op, operand)
    checked("TFE_Execute", None, op, byref(result), byref(c_int(room)), code=code)
    call("TFE_DeleteOp", None, op)
    return result


def values_of(result: Any) -> list[float]:
    tensor = checked("TFE_TensorHandleResolve", c_void_p, result)
    values = call("TF_TensorData", POINTER(c_float), tensor)[: call("TF_TensorElementCount", c_int64, tensor)]
    call("TF_DeleteTensor", None, tensor)
    return list(values)


def check_fork(context: Any) -> None:
    """A child is refused at once, with the reason."""
    if (child := os.fork()) == 0:
        signal.alarm(20)
        checked("TFE_NewOp", c_void_p, context, b"Neg", code=FAILED_PRECONDITION)
        os._exit(0 if b"fork" in call("TF_Message", c_char_p, call("TF_NewStatus", c_void_p)) else 1)
    assert os.waitpid(child, 0)[1] == 0


def check_rounding_mode(context: Any) -> None:
    """The host's mode neither changes a result nor is changed by a kernel."""
    libm, upward = ctypes.CDLL("libm.so.6"), {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    one, tiny, column = handle([1]), handle([2**-30]), handle([3] * 64, 64, 1)
    libm.fesetround(upward)
    total = execute(context, b"AddV2", [one, tiny])
    execute(context, b"MatMul", [handle([2] * 64, 1, 64), column])
    kept = sum([1.0, sys.float_info.min]) > 1
    libm.fesetround(0)
    assert kept and values_of(total) == [1]


def main() -> None:
    context, x = checked("TFE_NewContext", c_void_p, call("TFE_NewContextOptions", c_void_p)), handle([1, 2, 3])
    assert checked("TFE_TensorHandleDeviceMemorySize", c_size_t, x) == 12
    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda n: values_of(execute(context, b"Mul", [x, handle([n])])), range(200)))
    assert products == [[n, 2 * n, 3 * n] for n in range(200)]

    execute(context, b"Mul", [x, handle([1, 2])], code=INVALID_ARGUMENT)
    execute(context, b"Mul", [x], code=INVALID_ARGUMENT)
    execute(context, b"Neg", [x], room=0, code=INVALID_ARGUMENT)
    checked("TFE_NewOp", c_void_p, None, b"Mul", code=INVALID_ARGUMENT)
    checked("TFE_NewOp", c_void_p, x, b"Mul", code=INVALID_ARGUMENT)
    checked("TFE_NewOp", c_void_p, context, None, code=NOT_FOUND)
    checked("TF_NewCheckpointReader", c_void_p, b"no/such/checkpoint", code=NOT_FOUND)
    assert checked("TFE_TensorHandleDim", c_int64, x, 5, code=INVALID_ARGUMENT) == -1
    assert call("TF_Dim", c_int64, checked("TFE_TensorHandleResolve", c_void_p, x), 5) == 0
    for sizes in [-1], [2**40, 2**40], [9]:
        assert not call("TF_AllocateTensor", c_void_p, FLOAT, (c_int64 * len(sizes))(*sizes), len(sizes), c_size_t(4))
    check_fork(context)
    check_rounding_mode(context)
    call("TF_DeleteTensor", None, None)
    call("TFE_DeleteContext", None, context)
    assert values_of(x) == [1, 2, 3]


if __name__ == "__main__":
    main()
