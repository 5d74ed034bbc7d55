"""How a case is written, and how its results are compared."""

from dataclasses import dataclass, field

import numpy as np

from cli import assert_close
from tflite_models import (
    F32,
    I32,
    I64,
    Graph,
    quantization,
    table,
)

CASES = {}
random = np.random.default_rng(0)


@dataclass
class Spec:
    """A tensor of a case. A bare array is an input, and a list or an int an int32 constant."""

    role: str
    array: np.ndarray
    fields: dict = field(default_factory=dict)


def floats(*shape, low=-2, high=2):
    return random.uniform(low, high, shape).astype(F32)


def integers(*shape, low=-9, high=9, dtype=I32):
    return random.integers(low, high, shape, endpoint=True).astype(dtype)


def bools(*shape):
    return random.random(shape) < 0.5


def const(array, **fields):
    return Spec("constant", np.asarray(array), fields)


def weights(*shape):
    return const(floats(*shape, low=-0.7, high=0.7))


def state(*shape):
    return Spec("variable", np.zeros(shape))


def levels(dtype, shape, scale, zero=0, axis=0, role="input"):
    limits = np.iinfo(dtype)
    array = integers(
        *shape, low=max(limits.min + 1, -9999), high=min(limits.max, 9999), dtype=dtype
    )
    return Spec(role, array, {"quantization": quantization(scale, zero, axis)})


def result(dtype, scale, zero=0):
    return Spec("result", np.zeros((), dtype), {"quantization": quantization(scale, zero)})


def tensor_of(graph, spec):
    if spec is None:
        return -1
    if isinstance(spec, np.ndarray):
        return graph.input(spec)
    if not isinstance(spec, Spec):
        return graph.constant(np.array(spec, I32))
    if spec.role == "variable":
        return graph.variable(*spec.array.shape)
    if spec.role == "result":
        return graph.tensor(spec.array.dtype, **spec.fields)
    return getattr(graph, spec.role)(spec.array, **spec.fields)


def register(name, graph):
    number = sum(key.rpartition("-")[0] == name for key in CASES)
    CASES[f"{name}-{number}"] = graph


def case(name, inputs, kind=None, /, out=(F32,), custom=None, **options):
    graph = Graph()
    operands = [tensor_of(graph, spec) for spec in inputs]
    outputs = [tensor_of(graph, o) if isinstance(o, Spec) else graph.tensor(o) for o in out]
    graph.add(name, operands, outputs, kind and table(f"{kind}Options", **options), custom)
    register(name, graph.returning(*outputs))


def assert_matches(graph, got, want):
    """TFLite's integer kernels round in their own ways, so a quantised result may be a step off."""
    assert len(got) == len(want)
    for index, ours, theirs in zip(graph.body.outputs, got, want, strict=True):
        if graph.body.tensors[index].quantization:
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours.astype(I64), theirs.astype(I64), atol=1, rtol=0)
        else:
            assert_close(ours, theirs)
