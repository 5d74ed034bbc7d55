"""All of the device check that runs without a Mac. tests/device has the rest."""

import json
import sys
import weakref

import numpy as np
import pytest

import mac_stand_in
import pippin
from cli import BUILD, ROOT
from core_ai import needs_core_ai
from pippin import _core, _runtimes, device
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
    done = device.check(
        source, pippin.convert(source, tmp_path / "m.mlpackage", precision="fp16").path
    )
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


def test_every_function_is_placed_and_timed(mac, tmp_path):
    graph = """(float[1,2,n,8] x) => (y) {
        c = Conv(x, w) s = Shape(x) f = Cast<to=1>(s) t = ReduceSum(f) y = Add(c, t) }"""
    source = save_model(tmp_path / "m.onnx", graph, w=np.full((2, 2, 1, 1), 0.1, np.float32))
    package = pippin.convert(source, tmp_path / "m.mlpackage", dims={"n": [2, 4]}, target="ios18")
    done = device.check(source, package.path)
    functions = {op.function for op in done.ops}
    assert done.passed and len(functions) == 2
    assert len(done.times) == 3 * len(functions)
    assert all(timing.load_seconds > 0 and timing.run_seconds > 0 for timing in done.times)


def test_inputs_outlive_a_prediction(package, monkeypatch):
    mac_stand_in.install(monkeypatch.setattr, _runtimes)
    runtime = _runtimes.CoreMl(package, "CPU_ONLY")
    image = np.zeros((1, 1, 16, 16), np.float32)
    runtime.predict(_runtimes.Call({"image": image}, []))
    watched = weakref.ref(image)
    del image
    assert watched() is not None


@needs_core_ai
@pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")
def test_the_units_of_core_ai_need_a_mac(tmp_path, capsys):
    written = pippin.convert(SHAPES, tmp_path / "m.aimodel").path
    assert device.main([str(SHAPES), written]) == 3
    assert "needs macOS 27" in capsys.readouterr().err
