"""pippin.backend, driven by ONNX's own BackendTest."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import onnx.backend.test
import pytest
from onnx import TensorProto, helper, parser

import pippin
from onnx_nodes import NAMES, NOT_COMPARED, NOT_RUN, generated_test, reason
from pippin import backend


@pytest.fixture(scope="module")
def node_tests():
    def kept_tests(kind):
        return map(generated_test, NAMES) if kind == "node" else []

    with mock.patch("onnx.backend.test.runner.load_model_tests", kept_tests):
        tests = onnx.backend.test.BackendTest(backend, __name__)
    return tests.test_cases["OnnxBackendNodeModelTest"]


@pytest.mark.parametrize("name", NAMES)
def test_node(node_tests, name):
    run = getattr(node_tests(f"{name}_cpu"), f"{name}_cpu")
    if reason(NOT_RUN, name):
        with pytest.raises(pippin.UnsupportedError):
            run()
    elif reason(NOT_COMPARED, name):
        with pytest.raises((AssertionError, TypeError)):
            run()
    else:
        run()


def test_threads_share_a_prepared_model():
    text = '<ir_version: 8, opset_import: ["": 18]> m (float[n] x) => (float[n] y) {y = Mul(x, x)}'
    prepared = backend.prepare(parser.parse_model(text))
    inputs = [np.arange(1 + i % 5, dtype=np.float32) + i for i in range(100)]
    with ThreadPoolExecutor(4) as pool:
        for x, results in zip(inputs, pool.map(prepared.run, inputs), strict=True):
            np.testing.assert_array_equal(results["y"], x * x)


def test_run_node_follows_the_opset():
    x = np.log(np.array([[[1, 1], [2, 4]]], np.float32))
    node = helper.make_node("Softmax", ["x"], ["y"], axis=1)
    (old,) = backend.run_node(node, [x], opset_version=11)
    (new,) = backend.run_node(node, [x])
    np.testing.assert_allclose(old.ravel(), [1 / 8, 1 / 8, 2 / 8, 4 / 8], rtol=1e-6)
    np.testing.assert_allclose(new.ravel(), [1 / 3, 1 / 5, 2 / 3, 4 / 5], rtol=1e-6)


def test_what_is_supported():
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    assert backend.supports_op("Conv") and backend.supports_op("Gelu", "com.microsoft")
    assert not backend.supports_op("Adam", "ai.onnx.preview.training")


def test_nodes_get_fresh_caffe2_names():
    known = {
        "x": helper.make_tensor_type_proto(TensorProto.FLOAT, [2, 3]),
        "w": np.ones((3, 4), np.float32),
    }
    converter = backend.NodeConverter()
    first, second = (
        converter.convert_node(helper.make_node("Gemm", ["x", "w"], [y], alpha=2.0), 13, known)
        for y in "yz"
    )
    assert first.ops and first.init_ops and first.interface_blobs
    assert not set(first.interface_blobs) & {*second.interface_blobs, "x", "y", "z"}
    with pytest.raises(pippin.BadInputError, match="type of input 'q' is not known"):
        backend.convert_node(helper.make_node("Relu", ["q"], ["y"]), 13, known)
