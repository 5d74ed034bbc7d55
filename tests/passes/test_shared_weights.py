"""Weights are merged only if every byte is equal."""

import numpy as np
import pytest

import pippin
from cli import assert_close
from small_onnx import ort_run, save_model

GRAPH = "(int32[2] x) => (y) { e = Gather(table, x) y = MatMul(e, head) }"


@pytest.mark.parametrize("difference", [0, 1])
def test_a_table_and_a_head_that_differ_in_the_last_element(difference, tmp_path):
    table = np.random.default_rng(0).normal(size=(3000, 64)).astype(np.float32)
    head = table.T.copy()
    head[-1, -1] += difference
    source = save_model(tmp_path / "m.onnx", GRAPH, table=table, head=head)
    pippin.convert(source, tmp_path / "m.mlpackage", precision="fp32")
    weights = tmp_path / "m.mlpackage/Data/com.apple.CoreML/weights/weight.bin"
    assert round(weights.stat().st_size / table.nbytes) == 1 + difference
    x = np.int32([5, 2999])
    got = pippin.load(tmp_path / "m.mlpackage").predict({"x": x})["y"]
    assert_close(got, ort_run(source, x)[0])
