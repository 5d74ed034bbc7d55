"""Inferred types against onnx.shape_inference, and against the arrays that really come out."""

import numpy as np
import onnx
import pytest
from onnx import helper

import pippin
from cli import pippin_json
from onnx_nodes import NAMES, NOT_RUN, case, reason
from pippin import SequenceType, TensorType, UnknownType
from small_onnx import ort_run, save_model


def dtype_name(dtype):
    if dtype.kind in "OU":
        return "string"
    return f"{dtype.kind}{dtype.itemsize * 8}" if dtype.kind in "fiu" else dtype.name


def assert_describes(inferred, array):
    """A size may be unknown, but never wrong."""
    if array.dtype.isbuiltin != 2:
        assert inferred.dtype == dtype_name(array.dtype)
    if inferred.shape is not None:
        for size, real in zip(inferred.shape, array.shape, strict=True):
            assert not isinstance(size, int) or size == real


def without_declared_types(model):
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    del bare.graph.value_info[:]
    for output in bare.graph.output:
        output.ClearField("type")
    return bare


@pytest.mark.parametrize("name", [n for n in NAMES if not reason(NOT_RUN, n)])
def test_node(name):
    _, model, _, outputs = case(name)
    bare = without_declared_types(model)
    inspection = pippin.inspect(bare, values=True)
    for port, array in zip(inspection.outputs, outputs, strict=True):
        if isinstance(array, np.ndarray) and isinstance(port.type, TensorType):
            assert_describes(port.type, array)
        elif not inspection.obstacles:
            assert not isinstance(port.type, UnknownType)
    if inspection.obstacles:
        return
    ours = inspection.values
    for value in onnx.shape_inference.infer_shapes(bare).graph.value_info:
        sizes = value.type.tensor_type.shape.dim
        if sizes and all(size.HasField("dim_value") for size in sizes):
            assert ours[value.name].shape == tuple(size.dim_value for size in sizes), value.name


GRAPH = """(double[batch, 6] x) => (bool[batch, 6] above) {
    best = ArgMax<axis = 1, keepdims = 0>(x)
    sizes = Shape(x)
    half = Constant<value = double {0.5}>()
    above = Greater(x, half)
    two = Constant<value = int64[1] {2}>()
    top, places = TopK(x, two)
    ones = ConstantOfShape<value = int32[1] {1}>(sizes)
    both = Concat<axis = 0>(x, x)
    found = NonZero(above)
    parts = SplitToSequence<axis = 1>(x, half_of_six)
    text = Cast<to = 8>(best)
}"""


def test_symbolic_types(tmp_path):
    path = save_model(tmp_path / "m.onnx", GRAPH, half_of_six=np.array(3))
    types = pippin.inspect(path, values=True).values
    assert types["best"] == TensorType("i64", ("batch",))
    assert types["top"] == TensorType("f64", ("batch", 2))
    assert types["ones"] == TensorType("i32", ("batch", 6))
    assert types["both"] == TensorType("f64", ("2*batch", 6))
    assert types["found"] == TensorType("i64", (2, None))
    assert types["parts"] == SequenceType(TensorType("f64", ("batch", 3)))

    model = onnx.load(path)
    names = [name for name in types if name not in ("x", "above", "parts", "half_of_six")]
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    arrays = ort_run(model.SerializeToString(), np.random.default_rng(0).random((5, 6)))
    for name, array in zip(["above", *names], arrays, strict=True):
        assert_describes(types[name], array)


def test_an_unknown_op_leaves_types_unknown(tmp_path):
    graph = """(float[2] x) => (float[2] y) {
        odd = example.Odd(x)
        after = Relu(odd)
        sizes = Shape(odd)
        y = Relu(x)
    }"""
    model = onnx.load(save_model(tmp_path / "m.onnx", graph))
    model.opset_import.append(helper.make_opsetid("example", 1))
    onnx.save(model, tmp_path / "m.onnx")
    listed = pippin_json("inspect", tmp_path / "m.onnx", "--values")["values"]
    types = {value["name"]: value["type"] for value in listed}
    assert types["odd"] == types["after"] == {"kind": "unknown"}
    assert types["sizes"]["dtype"] == "i64"
    assert types["y"]["shape"] == [2]
