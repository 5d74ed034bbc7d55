"""The node tests that the onnx package generates, and those that Pippin is known not to pass."""

import pickle
import re
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from cli import BUILD

FOLDER = BUILD / f"onnx-{onnx.__version__}-nodes"


def _generate():
    """Generating is slow, so the cases are kept. Several test processes may do it at once."""
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        staged = Path(scratch) / "nodes"
        for test in tests:
            (staged / test.name).mkdir(parents=True)
            onnx.save(test.model, staged / test.name / "model.onnx")
            (staged / test.name / "test.pickle").write_bytes(pickle.dumps(test))
        try:
            staged.rename(FOLDER)
        except OSError:
            if not FOLDER.exists():
                raise


if not FOLDER.exists():
    _generate()
NAMES = sorted(path.name for path in FOLDER.iterdir())

# Each is a pattern for names, and the reason.
NOT_RUN = {
    "adagrad|adam|momentum": "an op for training",
    "training_dropout(?!_zero_ratio)": "dropout in training mode",
    "image_decoder": "pictures are decoded outside the graph",
    "dequantizepacked_empty": "the format gguf:q2_k",
    "to_FLOAT8E8M0": "the type float8e8m0",
}
NOT_COMPARED = {
    "bernoulli": "no two runtimes draw the same numbers",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "onnxruntime disputes it too"
    ),
    "attention_4d_causal_fp16_expanded": "it allows less than one step of fp16",
    "small_log_probability(?!.*ver29)|sce_small_loss": "it wants digits that 1 + x has lost",
    "basic_deform_conv_with_padding": "it allows 1e-7 at a zero, and fp32 rounding gives 2.4e-7",
    "dft_inverse": "it expects 1.9e-7, which is rounding noise, where the result is zero",
    "loop16_seq_none": "ONNX's runner cannot compare a scalar inside a sequence",
}


def reason(table, name):
    return next((why for pattern, why in table.items() if re.search(pattern, name)), None)


def generated_test(name):
    """ONNX's own TestCase."""
    return pickle.loads((FOLDER / name / "test.pickle").read_bytes())


def _as_numpy(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_as_numpy(element) for element in value]
    return None if value is None else np.asarray(value)


@cache
def case(name):
    """The model's path and proto, its inputs by name and its outputs in order."""
    test = generated_test(name)
    inputs, outputs = map(_as_numpy, map(list, test.data_sets[0]))
    names = [port.name for port in test.model.graph.input]
    return FOLDER / name / "model.onnx", test.model, dict(zip(names, inputs, strict=True)), outputs
