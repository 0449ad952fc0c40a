"""What a case is, and the sources of its inputs."""

import inspect
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf


@dataclass
class Case:
    name: str
    function: Callable[..., Any]
    inputs: list[Any]
    fails: bool
    differentiable: bool


CASES: list[Case] = []


def seeded(name: str) -> Any:
    return np.random.default_rng(zlib.crc32(name.encode()))


def case(name: str, function: Callable[..., Any], *inputs: Any, fails: bool = False, grad: bool = False) -> None:
    """Adds a function of arrays. A name that is taken gets a number."""
    earlier = sum(other.name.split("-")[0] == name for other in CASES)
    CASES.append(Case(f"{name}-{earlier + 1}" if earlier else name, function, list(inputs), fails, grad))


def op(name: str, *operands: Any, fails: bool = False, grad: bool = False, keep: int | None = None, **attrs: Any) -> None:
    """Adds one raw op, and its first `keep` results. NumPy arrays are fed, and all else is constant."""
    raw = getattr(tf.raw_ops, name)
    ports = list(inspect.signature(raw).parameters)

    def function(*feeds: Any) -> Any:
        left = iter(feeds)
        fed = tf.nest.map_structure(lambda x: next(left) if isinstance(x, np.ndarray) else x, operands)
        return tf.nest.flatten(raw(**dict(zip(ports, fed, strict=False)), **attrs))[:keep]

    case(name, function, *(x for x in tf.nest.flatten(operands) if isinstance(x, np.ndarray)), fails=fails, grad=grad)


_drawn: dict[str, int] = {}


def _rng(*key: Any) -> Any:
    """A source of its own for each kind of array, so that a new case changes few others."""
    _drawn[repr(key)] = _drawn.get(repr(key), 0) + 1
    return seeded(repr((key, _drawn[repr(key)])))


def normal(*shape: int, dtype: str = "float32") -> Any:
    return np.asarray(_rng(shape, dtype).normal(size=shape), dtype)


def uniform(low: float, high: float, *shape: int, dtype: str = "float32") -> Any:
    return np.asarray(_rng(low, high, shape).uniform(low, high, shape), dtype)


def integers(low: int, high: int, *shape: int, dtype: str = "int32") -> Any:
    return np.asarray(_rng(low, high, shape).integers(low, high, shape), dtype)


def booleans(*shape: int) -> Any:
    return integers(0, 2, *shape, dtype="bool")


def complexes(*shape: int) -> Any:
    return np.asarray(normal(*shape) + 1j * normal(*shape), "complex64")


def f32(values: Any) -> Any:
    return np.array(values, "float32")


def i32(values: Any) -> Any:
    return np.array(values, "int32")


def i64(values: Any) -> Any:
    return np.array(values, "int64")


def text(values: Any) -> Any:
    return np.char.encode(np.array(values), "utf-8")
