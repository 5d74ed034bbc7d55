"""The test corpus on Core ML itself. `make test-device` runs it, on a Mac."""

import sys

import numpy as np
import pytest

import pippin
from cli import ROOT
from onnx_nodes import NAMES, NOT_COMPARED, NOT_RUN, case, reason
from pippin import device

pytestmark = pytest.mark.skipif(sys.platform != "darwin", reason="Core ML needs a Mac")

OUTCOMES = (ROOT / "tests/formats/onnx/outcomes/mlpackage.txt").read_text().splitlines()
# Any other refusal fails, so that no model drops out of the check unseen.
REFUSED = {line.split()[0] for line in OUTCOMES if line.endswith(" refused")}


def one_test_an_op():
    """Each check starts three processes, so the whole corpus would take hours."""
    names = (name for name in NAMES if not reason(NOT_RUN | NOT_COMPARED, name))
    single = {name: case(name)[1].graph.node for name in names if "expanded" not in name}
    return sorted({nodes[0].op_type: name for name, nodes in single.items()}.values())


def assert_passes(source, converted, **options):
    done = device.check(source, converted, **options)
    assert done.passed, str(done)


@pytest.mark.parametrize("extension", ["mlpackage", "mlmodel"])
def test_a_classifier(extension, tmp_path):
    source, converted = ROOT / "examples/shapes.onnx", tmp_path / f"m.{extension}"
    images = {"image": pippin.Image(scale=1 / 255)}
    pippin.convert(source, converted, images=images, labels=["disc", "square", "cross", "ring"])
    assert_passes(source, converted)


@pytest.mark.parametrize("name", one_test_an_op())
def test_node(name, tmp_path):
    source, _, inputs, _ = case(name)
    arrays = [(key, x) for key, x in inputs.items() if isinstance(x, np.ndarray)]
    feeds, bind = dict(arrays[:1]), dict(arrays[1:])
    shapes = {key: x.shape for key, x in feeds.items() if x.ndim}
    try:
        pippin.convert(source, tmp_path / "m.mlpackage", shapes=shapes, bind=bind, inputs=feeds)
    except pippin.UnsupportedError as refusal:
        assert name.removeprefix("test_") in REFUSED, refusal
        pytest.xfail(str(refusal))
    assert_passes(source, tmp_path / "m.mlpackage", inputs=feeds, bind=bind)
