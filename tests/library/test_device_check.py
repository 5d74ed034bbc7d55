"""All of the device check that runs without a Mac. tests/device has the rest."""

import json
import sys

import numpy as np
import pytest

import mac_stand_in
import pippin
from cli import BUILD, ROOT
from pippin import _core, device
from small_onnx import save_model

SHAPES = ROOT / "examples/shapes.onnx"


@pytest.fixture
def package(tmp_path):
    return pippin.convert(SHAPES, tmp_path / "m.mlpackage").path


@pytest.fixture
def mac(monkeypatch):
    mac_stand_in.install(monkeypatch.setattr, device)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    usual = _core.set_host_command([sys.executable, mac_stand_in.__file__])
    yield
    _core.set_host_command(usual)


@pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")
def test_it_needs_a_mac(package, capsys):
    assert device.main([str(SHAPES), package]) == 3
    assert "needs a Mac" in capsys.readouterr().err
    with pytest.raises(pippin.UnsupportedError, match="needs a Mac"):
        pippin.load(package, engine="coreml-ane").predict({"image": np.zeros((1, 1, 16, 16))})


def test_each_op_stands_beside_its_estimate(mac, tmp_path):
    graph = "(float[1,2,8,8] x) => (y) { c = Conv(x, w) r = Relu(c) y = Tan(r) }"
    source = save_model(tmp_path / "m.onnx", graph, w=np.full((2, 2, 1, 1), 0.1, np.float32))
    done = device.check(source, pippin.convert(source, tmp_path / "m.mlpackage").path)
    assert done.passed and list(done.runs) == ["CPU", "GPU", "Neural Engine"]
    ops = {op.op.split()[0]: op for op in done.ops}
    assert (ops["conv"].unit, ops["conv"].obstacle) == ("Neural Engine", None)
    assert ops["tan"].unit == "CPU" and "no tan" in ops["tan"].obstacle
    surprises = [line.split()[1] for line in str(done).splitlines() if line.startswith("!")]
    assert surprises == ["relu"]


def test_a_unit_that_parts_from_the_source(mac, package, monkeypatch, capsys):
    monkeypatch.setenv("FAULTY_UNITS", "CPU_AND_GPU")
    assert device.main([str(SHAPES), package, "--json"]) == 1
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [unit for unit, run in runs.items() if not run["passed"]] == ["GPU"]


def test_images_and_dictionaries(mac, tmp_path):
    labels = ["disc", "square", "cross", "ring"]
    grey = {"image": pippin.Image(scale=1 / 255)}
    pippin.convert(SHAPES, tmp_path / "c.mlmodel", images=grey, labels=labels)
    assert pippin.verify(SHAPES, tmp_path / "c.mlmodel", engine="coreml-cpu").passed

    graph = "(float[1,3,4,6] x) => (float[1,3,4,6] y) { y = Mul(x, w) }"
    source = save_model(tmp_path / "m.onnx", graph, w=np.float32([[[1]], [[0.5]], [[0.1]]]))
    images = {"x": pippin.Image("bgr"), "y": pippin.Image("bgr")}
    pippin.convert(source, tmp_path / "m.mlpackage", images=images)
    assert pippin.verify(source, tmp_path / "m.mlpackage", engine="coreml-cpu").passed
