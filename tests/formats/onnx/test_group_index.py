"""MatMulNBits with `g_idx` and packed zero points, against the op's description."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import pippin
from cli import assert_close


def packed(levels):
    return (levels[..., ::2] | levels[..., 1::2] << 4).astype(np.uint8)


@pytest.mark.parametrize("group_size", [16, 20])
def test_packed_zero_points_are_applied(group_size):
    rng = np.random.default_rng(0)
    levels, zeros = rng.integers(0, 16, (3, 32)), rng.integers(0, 16, (3, 2))
    scales, x = rng.random((3, 2), np.float32), rng.random((2, 32), np.float32)
    groups = (rng.permutation(32) // group_size).astype(np.int32)
    stored = {
        "b": packed(levels).reshape(3, 2, 8),
        "scales": scales.ravel(),
        "zeros": packed(zeros).ravel(),
        "groups": groups,
    }
    sizes = {"K": 32, "N": 3, "block_size": 16, "bits": 4}
    graph = helper.make_graph(
        [helper.make_node("MatMulNBits", ["x", *stored], ["y"], domain="com.microsoft", **sizes)],
        "one",
        [helper.make_tensor_value_info("x", 1, x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, name) for name, array in stored.items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    model = pippin.load(helper.make_model(graph, ir_version=8, opset_imports=opsets))
    weights = (levels - zeros[:, groups]) * scales[:, groups]
    assert_close(model.predict({"x": x})["y"], x @ weights.T)
