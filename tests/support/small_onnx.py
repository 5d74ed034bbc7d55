"""Small ONNX models from text, and onnxruntime as their reference."""

import onnx
import onnxruntime
from onnx import numpy_helper, parser


def save_model(path, graph, opset=18, **weights):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> model {graph}')
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def ort_run(model, *arrays):
    """The outputs in order, for the inputs in order. `model` is a path or serialised."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    return session.run(None, {p.name: x for p, x in zip(session.get_inputs(), arrays, strict=True)})


def checked_run(path, *arrays):
    onnx.checker.check_model(path, full_check=True)
    return ort_run(path, *arrays)
