"""TensorFlow's own ops in a TFLite file. LiteRT lacks them, so NumPy and SciPy give the values."""

import numpy as np
import pytest
import scipy.special
from flatbuffers import flexbuffers
from numpy.lib.stride_tricks import sliding_window_view

from cli import assert_close, pippin, run
from tflite_cases import const, floats, integers, tensor_of
from tflite_models import F32, I32, Graph, schema, table

FLOAT_TYPE = b"\x30\x01"


def delimited(field, data):
    return bytes([field << 3 | 2, len(data)]) + data


def encoded(value):
    """As TensorFlow's AttrValue. Numbers are below 128, and bytes are encoded already."""
    if isinstance(value, bool):
        return bytes([5 << 3, value])
    if isinstance(value, list):
        return delimited(1, delimited(3, bytes(value)))
    return delimited(2, value.encode()) if isinstance(value, str) else value


def flex(graph, name, operands, dtype=F32, is_list=False, **attributes):
    entries = (delimited(1, k.encode()) + delimited(2, encoded(v)) for k, v in attributes.items())
    node = b"".join(delimited(5, entry) for entry in entries)
    options = bytes(flexbuffers.Dumps([name, node.decode()]))
    fields = {"type": schema.TensorType.VARIANT} if is_list else {}
    return graph.op(f"Flex{name}", operands, dtype=dtype, custom=options, **fields)


def assert_gives(graph, want, folder):
    path, package = graph.save(folder), folder / "model.mlpackage"
    pippin("convert", path, "-o", package, "--precision=fp32")
    for model in (path, package):
        (got,) = run(model, graph.feeds, folder).values()
        assert_close(got, want)


def windows(x, size, step):
    """Of channels-last data, with the places of each window on the last axes."""
    axes = tuple(range(1, x.ndim - 1))
    every = (slice(None), *[slice(None, None, step)] * len(axes))
    return sliding_window_view(x, [size] * len(axes), axes)[every]


def scattered(function):
    def formula(x, indices, updates):
        y = x.copy()
        function.at(y, indices[:, 0], updates)
        return y

    return formula


X, UNIT, SQUARES = floats(3, 4), floats(3, 4, low=-0.9, high=0.9), floats(2, 3, 3)
ODD = F32([1, np.inf, -np.inf, np.nan])
SCATTER = [X, I32([[2], [0]]), floats(2, 4)]
POOL = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "VALID"}
IN_NUMPY = "Acos Asin Asinh Atan Atanh Cosh Expm1 Log1p Reciprocal Rint Sinh Tan"
CASES = [
    *(
        (name, [UNIT], {}, getattr(np, name.lower().replace("a", "arc", name[0] == "A")))
        for name in IN_NUMPY.split()
    ),
    ("Acosh", [abs(X) + 1], {}, np.arccosh),
    ("Erf", [X], {}, scipy.special.erf),
    ("Softplus", [X], {}, lambda x: np.logaddexp(0, x)),
    ("Softsign", [X], {}, lambda x: x / (1 + abs(x))),
    ("Selu", [X], {}, lambda x: 1.050701 * np.where(x > 0, x, 1.673263 * np.expm1(x))),
    ("IsFinite", [ODD], {}, np.isfinite),
    ("IsInf", [ODD], {}, np.isinf),
    ("IsNan", [ODD], {}, np.isnan),
    ("AddV2", [X, UNIT], {}, np.add),
    ("Sub", [X, UNIT], {}, np.subtract),
    ("Mul", [X, UNIT], {}, np.multiply),
    ("RealDiv", [X, UNIT], {}, np.divide),
    ("BitwiseAnd", [integers(9), integers(9)], {}, np.bitwise_and),
    ("BitwiseOr", [integers(9), integers(9)], {}, np.bitwise_or),
    ("BiasAdd", [X, floats(4)], {}, np.add),
    ("ClipByValue", [X, F32([-1]), F32([0.5])], {}, np.clip),
    ("Einsum", [X, UNIT], {"equation": "ab,cb->ca"}, lambda x, y: y @ x.T),
    ("MatrixDeterminant", [SQUARES], {}, np.linalg.det),
    ("MatrixInverse", [SQUARES], {"adjoint": True}, lambda x: np.linalg.inv(x.swapaxes(1, 2))),
    ("MatrixBandPart", [X, -1, 1], {}, lambda x, *_: np.tril(x, 1)),
    ("Cumprod", [X, 1], {"reverse": True}, lambda x, _: np.cumprod(x[:, ::-1], 1)[:, ::-1]),
    ("Roll", [X, [1, -2], [0, 1]], {}, np.roll),
    ("TensorScatterAdd", SCATTER, {}, scattered(np.add)),
    ("TensorScatterMax", SCATTER, {}, scattered(np.maximum)),
    ("TensorScatterMin", SCATTER, {}, scattered(np.minimum)),
    ("TensorScatterUpdate", SCATTER, {}, lambda x, _, rows: np.stack([rows[1], x[1], rows[0]])),
    ("MaxPool3D", [floats(1, 4, 5, 4, 2)], POOL, lambda x: windows(x, 2, 2).max((5, 6, 7))),
    (
        "AvgPool3D",
        [floats(1, 3, 3, 3, 2)],
        POOL | {"padding": "SAME"},
        lambda x: np.nanmean(
            windows(np.pad(x, [(0, 0), *[(0, 1)] * 3, (0, 0)], constant_values=np.nan), 2, 2),
            (5, 6, 7),
        ),
    ),
    (
        "ExtractImagePatches",
        [floats(1, 5, 5, 2)],
        {"ksizes": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "rates": [1] * 4, "padding": "VALID"},
        lambda x: np.moveaxis(windows(x, 3, 2), 3, 5).reshape(1, 2, 2, 18),
    ),
    (
        "CropAndResize",
        [floats(2, 5, 5, 2), const(F32([[0, 0.25, 1, 0.75]])), [1], [3, 2]],
        {},
        lambda x, *_: x[1:, ::2, 1::2],
    ),
]


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "formula"), CASES, ids=[c[0] for c in CASES]
)
def test_op(name, inputs, attributes, formula, tmp_path):
    graph, want = Graph(), formula(*inputs)
    operands = [tensor_of(graph, spec) for spec in inputs]
    dtype = F32 if want.dtype.kind == "f" else want.dtype
    assert_gives(graph.returning(flex(graph, name, operands, dtype, **attributes)), want, tmp_path)


def test_lists_around_a_loop(tmp_path):
    """As Keras writes a recurrent layer: one list of inputs, and one of outputs for any batch."""
    x, graph = floats(4, 2, 3), Graph()
    test, body = Graph(graph.model), Graph(graph.model)

    def variables(owner):
        step = owner.input(np.array(0, I32))
        return step, *(owner.input(floats(), type=schema.TensorType.VARIANT) for _ in "io")

    step, source, _ = variables(test)
    length = flex(test, "TensorListLength", [source], I32)
    test.returning(test.op("LESS", [step, length], dtype=bool))
    step, source, results = variables(body)
    item = body.op(
        "SIN", [flex(body, "TensorListGetItem", [source, step, tensor_of(body, [-1, 3])])]
    )
    results = flex(body, "TensorListSetItem", [results, step, item], is_list=True)
    step = body.op("ADD", [step, tensor_of(body, 1)], table("AddOptions"), I32)
    body.returning(step, source, results)

    shape = tensor_of(graph, [-1, 3])
    source = flex(graph, "TensorListFromTensor", [graph.input(x), shape], is_list=True)
    reserved = [shape, tensor_of(graph, 4)]
    results = flex(graph, "TensorListReserve", reserved, is_list=True, element_dtype=FLOAT_TYPE)
    last = [graph.tensor(I32), *(graph.tensor(F32, type=schema.TensorType.VARIANT) for _ in "io")]
    parts = table("WhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    graph.add("WHILE", [tensor_of(graph, 0), source, results], last, parts)
    graph.returning(flex(graph, "TensorListStack", [last[2], shape]))
    assert_gives(graph, np.sin(x), tmp_path)
