"""The node tests that come with the onnx package, and those that Pippin is known not to pass."""

import re
from functools import cache
from pathlib import Path

import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
NAMES = sorted(path.name for path in FOLDER.iterdir())

# Each is a pattern for names, and the reason.
NOT_RUN = {
    "adagrad|adam|momentum": "an op for training",
    "training_dropout(?!_zero_ratio)": "dropout in training mode",
    "image_decoder": "pictures are decoded outside the graph",
    "to_FLOAT8E8M0": "the type float8e8m0",
}
NOT_COMPARED = {
    "bernoulli": "no two runtimes draw the same numbers",
    "l2normalization_axis_0|maxunpool_export_with_output_shape|qlinearmatmul_.D_int8"
    "|downsample_scales_(cubic|linear)_align_corners": "onnxruntime disputes it too",
    "basic_deform_conv_with_padding": "it allows 1e-7 at a zero, and fp32 rounding gives 2.4e-7",
    "dft_inverse": "it expects 1.9e-7, which is rounding noise, where the result is zero",
    "loop16_seq_none": "ONNX's runner cannot compare a scalar inside a sequence",
}


def reason(table, name):
    return next((why for pattern, why in table.items() if re.search(pattern, name)), None)


def _read(path, port):
    kind = port.type.WhichOneof("value")
    message, convert = {
        "tensor_type": (onnx.TensorProto(), numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto(), numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto(), numpy_helper.to_optional),
    }[kind]
    message.ParseFromString(path.read_bytes())
    return convert(message)


@cache
def case(name):
    """The model's path and proto, its inputs by name and its outputs in order."""
    path = FOLDER / name / "model.onnx"
    model = onnx.load(path)
    data = FOLDER / name / "test_data_set_0"
    inputs = {p.name: _read(data / f"input_{i}.pb", p) for i, p in enumerate(model.graph.input)}
    outputs = [_read(data / f"output_{i}.pb", p) for i, p in enumerate(model.graph.output)]
    return path, model, inputs, outputs
