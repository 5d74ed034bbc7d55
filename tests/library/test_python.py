"""The Python package, and the examples in the docs."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import PIL.Image
import pytest

import pippin
from cli import BUILD, ROOT, assert_close
from pippin import steps
from small_onnx import ort_run, save_model

DEMO = ROOT / "examples/shapes.onnx"
PICTURE = np.random.default_rng(0).random((1, 1, 16, 16), np.float32)


def python(code, **options):
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    return subprocess.run([sys.executable, "-c", code], env=environment, check=True, **options)


@pytest.mark.parametrize("page", ["python.md", "migration.md"])
def test_docs(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    python("\n".join(blocks), cwd=tmp_path)


@pytest.mark.parametrize("source", [DEMO, str(DEMO), DEMO.read_bytes(), onnx.load(DEMO)], ids=type)
def test_forms_of_a_source(source, tmp_path):
    model = pippin.load(source)
    assert model.inputs[0].type == pippin.TensorType("f32", ("batch", 1, 16, 16))
    assert_close(model.predict({"image": PICTURE})["scores"], *ort_run(DEMO, PICTURE))
    model.save(tmp_path / "m.mlpackage", precision="fp32")
    assert pippin.verify(source, tmp_path / "m.mlpackage").snr["scores"] > 100


def test_pictures(tmp_path):
    pixels = (PICTURE * 255).astype(np.uint8)
    options = {"images": {"image": pippin.Image(scale=1 / 255)}, "labels": ["a", "b", "c", "d"]}
    model = pippin.load(
        pippin.convert(DEMO, tmp_path / "m.mlpackage", precision="fp32", **options).path
    )
    results = model.predict({"image": PIL.Image.fromarray(pixels[0, 0])})
    (expected,) = ort_run(DEMO, pixels / np.float32(255))
    assert_close(results["scores"], expected)
    assert results["classLabel"] == "abcd"[expected.argmax()]


def test_steps_in_both_forms(tmp_path):
    pre = [steps.center_crop(16), steps.normalize(np.float32([0.5]), [0.25])]
    post = [steps.topk(2, largest=False).wired(outputs=["least", "which"])]
    x = np.pad(PICTURE, [(0, 0), (0, 0), (2, 2), (2, 2)])
    expected = np.sort(ort_run(DEMO, (PICTURE - 0.5) / 0.25)[0])[:, :2]
    for options in ({"pre": pre, "post": post}, {"pipeline": steps.Pipeline(pre, post)}):
        pippin.convert(
            DEMO, tmp_path / "m.mlpackage", precision="fp32", shapes={"image": x.shape}, **options
        )
        assert_close(pippin.load(tmp_path / "m.mlpackage").predict({"image": x})["least"], expected)


def test_typed_errors(tmp_path):
    with pytest.raises(pippin.BadInputError, match="cannot open"):
        pippin.load(tmp_path / "none.onnx")
    with pytest.raises(pippin.UnsupportedError, match="needs ios18"):
        pippin.convert(DEMO, tmp_path / "m.mlpackage", weights="int4", target="ios16")
    with pytest.raises(pippin.VerificationError) as caught:
        pippin.convert(DEMO, tmp_path / "m.mlpackage", precision="fp16", min_snr=150, verify=True)
    assert (
        isinstance(caught.value, pippin.Error) and not caught.value.conversion.verification.passed
    )
    with pytest.raises(TypeError):
        pippin.inspect(3)


def test_another_thread_can_interrupt(tmp_path):
    """The timer's thread runs only if the lock is released."""
    endless = """(float[1] x) => (float[1] y) {
        y = Loop("", yes, x) <body = step (int64 i, bool go, float[1] s)
            => (bool more, float[1] next) {
            more = Equal(s, s)
            next = Neg(s)
        }>
    }"""
    save_model(tmp_path / "m.onnx", endless, yes=np.array(True))
    code = f"""
import os, signal, threading, pippin
signal.signal(signal.SIGINT, signal.default_int_handler)
model = pippin.load({str(tmp_path / "m.onnx")!r})
try:
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    model.predict({{"x": [1.0]}})
except KeyboardInterrupt:
    print("stopped")
"""
    assert python(code, capture_output=True, timeout=120).stdout == b"stopped\n"


def test_progress_can_stop_a_conversion(tmp_path):
    def stop(stage, done):
        raise InterruptedError(stage)

    with pytest.raises(InterruptedError):
        pippin.convert(DEMO, tmp_path / "m.mlpackage", progress=stop)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_beside_other_runtimes(order):
    modules = ["pippin", "onnx", "onnxruntime", "ai_edge_litert.interpreter", "coremltools"][order]
    python(f"""
import {", ".join(modules)}
pippin.inspect(onnx.load({str(DEMO)!r}))
onnxruntime.InferenceSession({str(DEMO)!r})
ai_edge_litert.interpreter.load_delegate(pippin.delegate_path())
""")


def test_strings_are_freed(tmp_path):
    graph = "(string[1] x) => (string[1] y) { y = StringConcat(x, x) }"
    save_model(tmp_path / "m.onnx", graph, opset=20)
    code = """if True:
        import pippin, resource, sys
        peak = lambda: resource.getrusage(0).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        model = pippin.load("m.onnx")
        for i in range(1000):
            if i == 10:
                before = peak()
            assert model.predict({"x": [f"{i:8}" * 4000]})["y"][0] == f"{i:8}" * 8000
        assert peak() - before < 20e6
    """
    python(code, cwd=tmp_path)
