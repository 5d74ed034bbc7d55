"""ONNX's node tests as packages: Apple's loader takes each, and it gives ONNX's outputs."""

import numpy as np
import pytest

import pippin
from apple import load_program
from cli import assert_close
from onnx_nodes import NAMES, NOT_COMPARED, NOT_RUN, case, reason

# A refusal passes only if it is for one of these limits of Core ML.
LIMITS = (
    "Core ML cannot pass",
    "Core ML has no f",
    "Core ML has no empty tensors",
    "num_mel_bins is computed at run time",
    "Core ML has no maps or optionals",
    "Core ML needs an input",
    "cannot compute on text",
    "arrays of at most 5 axes",
    "the model leaves sizes free",
)
NOT_FED = {
    "empty_optional_input": "a package's inputs are no longer optional",
    "e8m0": "an input of this type is not read",
}
TARGETS = ("ios15", "ios16", "ios17", "ios18")


def convert(path, inputs, package, target):
    """Where axes and the like must be constant, every input but the first is made so."""
    arrays = {name: x for name, x in inputs.items() if isinstance(x, np.ndarray)}
    shapes = {name: x.shape for name, x in arrays.items() if x.ndim}
    try:
        pippin.convert(path, package, target=target, precision="fp32", shapes=shapes)
        return inputs
    except pippin.UnsupportedError as error:
        if "run time" not in str(error) and "training mode" not in str(error):
            raise
    bind = dict(list(arrays.items())[1:] or arrays)
    shapes = {name: shape for name, shape in shapes.items() if name not in bind}
    pippin.convert(path, package, target=target, precision="fp32", shapes=shapes, bind=bind)
    return {name: x for name, x in inputs.items() if name not in bind}


@pytest.mark.parametrize(
    "name", [n for n in NAMES if not reason(NOT_RUN | NOT_COMPARED | NOT_FED, n)]
)
def test_as_package(name, tmp_path):
    path, _, inputs, outputs = case(name)
    package = tmp_path / "model.mlpackage"
    try:
        feeds = convert(path, inputs, package, TARGETS[NAMES.index(name) % len(TARGETS)])
    except pippin.Error as error:
        assert any(limit in str(error) for limit in LIMITS), error
        pytest.skip(str(error))
    load_program(package)
    expected = [x for output in outputs for x in (output if isinstance(output, list) else [output])]
    for got, want in zip(pippin.load(package).predict(feeds).values(), expected, strict=True):
        is_narrow = want.dtype.itemsize <= 2 and want.dtype.kind not in "iub"
        assert_close(got, want, rtol=1e-2 if is_narrow else 1e-3)
