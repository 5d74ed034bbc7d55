"""The node tests that come with the onnx package, and those that Pippin is known not to pass."""

import re
from functools import cache
from pathlib import Path

import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
NAMES = sorted(path.name for path in FOLDER.iterdir())

# Each is a pattern for names, and the reason.
NOT_RUN = {}
NOT_COMPARED = {}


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
