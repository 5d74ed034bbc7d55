"""What a refusal recommends does convert."""

import numpy as np
import onnxruntime
import pytest

from cli import Refused, pippin
from small_onnx import save_model


def test_an_axis_that_is_an_input(tmp_path):
    graph = "(float[2,3] x, int64 axis) => (float[2,3] y) { y = CumSum(x, axis) }"
    convert = ["convert", save_model(tmp_path / "m.onnx", graph), "-o", tmp_path / "m.mlpackage"]
    with pytest.raises(Refused, match=r"CumSum 'y'.*'axis'.*--bind"):
        pippin(*convert)
    pippin(*convert, "--bind=axis=1", "--verify")


def test_a_file_that_is_laid_out_for_one_processor(tmp_path):
    graph = "(float[1,16,8,8] x) => (float[1,16,6,6] y) { c = Conv(x, w) y = Relu(c) }"
    weights = np.random.default_rng(0).normal(size=(16, 16, 3, 3)).astype(np.float32)
    package = tmp_path / "m.mlpackage"
    laid_out = save_model(
        tmp_path / "a.onnx", graph.replace("Conv", "com.microsoft.nchwc.Conv"), w=weights
    )
    with pytest.raises(Refused, match="ORT_ENABLE_EXTENDED"):
        pippin("convert", laid_out, "-o", package)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    onnxruntime.InferenceSession(save_model(tmp_path / "b.onnx", graph, w=weights), options)
    pippin("convert", tmp_path / "saved.onnx", "-o", package, "--verify")
