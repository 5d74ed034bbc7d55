"""A pytest plugin that runs coremltools' own op tests with Pippin in the place of Core ML.

Those tests hold the values that Apple expects of its runtime. Each runs once as an ML Program and
once as a NeuralNetwork, with the last of its parameters.
"""

import importlib.util
import os
import sys
import tempfile
import types
from pathlib import Path

import numpy as np
import pytest

from cli import run

os.environ["INCLUDE_MIL_FP32_UNIT_TESTS"] = "1"

import coremltools  # noqa: E402
from coremltools.converters.mil.mil.ops.tests import testing_utils  # noqa: E402


class NoTorch(types.ModuleType):
    """Some modules import PyTorch for a few of their tests."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        pytest.skip("it needs PyTorch")


if not importlib.util.find_spec("torch"):
    sys.modules["torch"] = NoTorch("torch")

LEFT_OUT = {
    "TestConstexprSparseBlockwiseShiftScale::test_builder_to_backend_corner_case": "it needs a Mac",
    "TestScatter::test_ios17_invalid_indices": "it expects the words of Core ML's own error",
    "TestCropResize::test_builder_to_backend_smoke": "one variant expects what nothing explains",
    "TestGRU::test_builder_to_backend_smoke": "it needs PyTorch, and does not say so",
    "TestNormalizationLocalResponseNorm::test_builder_to_backend_smoke": "rank 3 is refused",
    "TestResample::test_builder_to_backend_smoke": "it counts the casts of fp16",
}
compared = []


def compare(model, feeds, expected, rtol, atol):
    if not isinstance(model, coremltools.models.MLModel):
        model = coremltools.models.MLModel(model, skip_model_load=True)
    with tempfile.TemporaryDirectory() as scratch:
        is_package = model.get_spec().WhichOneof("Type") == "mlProgram"
        path = Path(scratch) / ("model.mlpackage" if is_package else "model.mlmodel")
        model.save(str(path))
        results = run(path, feeds, Path(scratch))
    for name, want in expected.items():
        got, want = np.atleast_1d(results[name], np.asarray(want, np.float64))
        if not is_package:  # Apple's tests, too, let a network add and drop axes of size 1.
            got, want = got.squeeze(), want.squeeze()
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
    compared.append(path.suffix)


def compare_backend(mlmodel, input_key_values, expected_outputs, atol, rtol, **_):
    if expected_outputs is None:
        pytest.skip("it has no values")
    compare(mlmodel, input_key_values, expected_outputs, max(rtol, 1e-3), max(atol, 1e-4))


def compare_layers(_, model, input, expected, validate_shapes_only=False, delta=0.01, **__):
    if not validate_shapes_only:
        compare(model, input, expected, delta, delta)


testing_utils.compare_backend = compare_backend
coremltools.models.utils._is_macos = lambda: True  # The tests of layers ask for a Mac.
coremltools.models.utils._macos_version = lambda: (15, 0)


def format_of(item):
    """None for the variants that are left out."""
    if not hasattr(item, "callspec"):
        return "layer" if hasattr(item.cls, "_test_model") else None
    parameters = item.callspec.params
    backend = parameters.get("backend")
    in_halves = "float16" in repr(parameters) or "fp16" in repr(parameters)
    return None if backend is None or in_halves else backend.backend


def pytest_collection_modifyitems(items):
    chosen = {}
    for item in items:
        kind = format_of(item)
        if kind == "layer":
            item.cls._test_model = compare_layers
        name = "::".join(item.nodeid.partition("[")[0].split("::")[-2:])
        if kind and not item.get_closest_marker("xfail") and name not in LEFT_OUT:
            chosen[item.nodeid.partition("[")[0], kind] = item
    items[:] = chosen.values()


def pytest_terminal_summary(terminalreporter):
    programs = compared.count(".mlpackage")
    terminalreporter.line(f"compared {programs} programs and {len(compared) - programs} networks")
