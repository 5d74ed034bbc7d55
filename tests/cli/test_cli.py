"""The commands' contract: exit codes, messages, and outputs that are never half written."""

import json
import os
import resource
import signal
import subprocess
import time
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from cli import (
    BAD_INPUT,
    BUILD,
    FAILED_VERIFICATION,
    ROOT,
    UNSUPPORTED,
    Refused,
    assert_close,
    pippin,
    pippin_json,
    run,
)
from small_onnx import ort_run, save_model

DEMO = ROOT / "examples/shapes.onnx"


def refusal(status, *arguments):
    with pytest.raises(Refused) as caught:
        pippin(*arguments)
    assert caught.value.status == status, caught.value.message
    return caught.value.message


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_demo(tmp_path):
    package = tmp_path / "größe 1.mlpackage"
    done = pippin("convert", DEMO, "-o", package, "--verify")
    assert "ios16" in done.stdout and "checked by Pippin's executor" in done.stdout
    assert "free batch size" in done.stderr
    square = np.pad(np.ones((1, 1, 10, 10), np.float32), [(0, 0), (0, 0), (3, 3), (3, 3)])
    scores = run(package, {"image": square}, tmp_path)["scores"]
    assert scores.argmax() == 1
    assert_close(scores, *ort_run(DEMO, square), atol=2e-3)
    assert pippin_json("verify", DEMO, package)["passed"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "empty"),
        (DEMO.read_bytes()[:4000], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"PK\3\4" + bytes(26) + b"archive/data.pkl", "PyTorch checkpoint"),
        (b"PK\3\4" + bytes(26) + b"m.mlpackage/Manifest.json", "zip archive"),
        (b"hello", "not an ONNX, TFLite or Core ML model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_model(tmp_path, content, complaint):
    (tmp_path / "m.onnx").write_bytes(content)
    assert complaint in refusal(
        BAD_INPUT, "convert", tmp_path / "m.onnx", "-o", tmp_path / "m.mlpackage"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_compiled_package(tmp_path):
    (tmp_path / "coremldata.bin").touch()
    assert "compiled Core ML model" in refusal(BAD_INPUT, "inspect", tmp_path)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--target", "ios99"], "ios26"),
        (["--target", "ios13"], ".mlmodel"),
        (["--precision", "fp8"], "one of auto, fp16, fp32"),
        (["--shape", "picture=1x1x16x16"], "its inputs are: image"),
        (["--shape", "image=1x3x16x16"], "fixed at 1"),
        (["--dim", "batch=9..2"], "backward"),
        (["--weights", "int3"], "palette"),
        (["--state", "8"], "no cache"),
    ],
)
def test_bad_flags(tmp_path, flags, complaint):
    assert complaint in refusal(BAD_INPUT, "convert", DEMO, "-o", tmp_path / "m.mlpackage", *flags)


def test_a_free_size_shows_the_flag(tmp_path):
    model = save_model(
        tmp_path / "m.onnx", "(float[batch,n] x) => (float[batch,n] y) { y = Relu(x) }"
    )
    message = refusal(BAD_INPUT, "convert", model, "-o", tmp_path / "m.mlpackage")
    assert "--shape x=1xSIZE" in message
    assert "--dim n=SIZE" in message


def test_many_free_inputs_show_only_the_names_of_their_sizes(tmp_path):
    names = [f"x{i}" for i in range(20)]
    inputs = ", ".join(f"float[2,n] {name}" for name in names)
    graph = f"({inputs}) => (float[2,n] y) {{ y = Sum({', '.join(names)}) }}"
    model = save_model(tmp_path / "m.onnx", graph)
    message = refusal(BAD_INPUT, "convert", model, "-o", tmp_path / "m.mlpackage")
    assert "--dim n=SIZE" in message
    assert "--shape" not in message


@pytest.mark.parametrize("extension", ["mlpackage", "mlmodel", "aimodel"])
@pytest.mark.parametrize(
    ("flag", "bits"),
    [
        ("--precision=fp32", 32),
        ("--precision=fp16", 16),
        ("--weights=int8", 8),
        ("--weights=palette4", 4),
        ("--weights=palette2", 2),
    ],
)
def test_inspect_counts_weights_as_they_are_stored(tmp_path, extension, flag, bits):
    weights = np.random.default_rng(0).normal(size=(1024, 256)).astype(np.float32)
    graph = "(float[1,1024] x) => (float[1,256] y) { y = MatMul(x, w) }"
    output = tmp_path / f"m.{extension}"
    pippin(
        "convert",
        save_model(tmp_path / "m.onnx", graph, w=weights),
        "-o",
        output,
        flag,
        "--min-snr=3",
    )
    counted = pippin_json("inspect", output)["weight_bytes"]
    assert counted == pytest.approx(weights.size * bits / 8, rel=0.03)


def test_inspect_counts_sparse_weights_as_they_are_stored(tmp_path):
    graph = "(float[1,100] x) => (float[1,100] y) { y = MatMul(x, w) }"
    path = save_model(tmp_path / "m.onnx", graph)
    values, indices = np.ones(100, np.float32), np.arange(100, dtype=np.int64) * 101
    parts = onnx.numpy_helper.from_array(values, "w"), onnx.numpy_helper.from_array(indices)
    model = onnx.load(path)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [100, 100]))
    onnx.save(model, path)
    assert pippin_json("inspect", path)["weight_bytes"] == values.nbytes + indices.nbytes


def test_all_unsupported_nodes_are_listed(tmp_path):
    graph = "(float[2] x) => (float[2] y, float[2] z) { y = own.First(x) z = own.Second(x) }"
    model = onnx.load(save_model(tmp_path / "m.onnx", graph))
    model.opset_import.append(helper.make_opsetid("own", 1))
    onnx.save(model, tmp_path / "m.onnx")
    pippin("convert", DEMO, "-o", tmp_path / "m.mlpackage")
    before = contents(tmp_path)
    message = refusal(UNSUPPORTED, "convert", tmp_path / "m.onnx", "-o", tmp_path / "m.mlpackage")
    assert "own.First 'y'" in message and "own.Second 'z'" in message
    assert contents(tmp_path) == before
    verdict = pippin_json("inspect", tmp_path / "m.onnx", "--target", "ios16")
    assert not verdict["converts"] and len(verdict["obstacles"]) == 2


def test_errors_as_json(tmp_path):
    done = subprocess.run(
        [BUILD / "pippin", "inspect", tmp_path / "none", "--json"], capture_output=True
    )
    assert json.loads(done.stdout)["status"] == done.returncode == BAD_INPUT


def test_a_folder_that_is_no_model_is_not_replaced(tmp_path):
    (tmp_path / "m.mlpackage").mkdir()
    (tmp_path / "m.mlpackage/notes.txt").write_text("mine")
    assert "not replaced" in refusal(BAD_INPUT, "convert", DEMO, "-o", tmp_path / "m.mlpackage")
    assert (tmp_path / "m.mlpackage/notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_the_earlier_output(tmp_path):
    command = [BUILD / "pippin", "convert", DEMO, "-o", tmp_path / "m.mlpackage"]
    subprocess.run(command, check=True, capture_output=True)
    before = contents(tmp_path)
    done = subprocess.run(
        [*command, "--precision", "fp32"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
        capture_output=True,
    )
    assert done.returncode == BAD_INPUT and b"cannot write" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_the_earlier_output(tmp_path, how):
    endless = """(float[1] x) => (float[1] y) {
        y = Loop("", yes, x) <body = step (int64 i, bool go, float[1] s)
            => (bool more, float[1] next) {
            more = Equal(s, s)
            next = Neg(s)
        }>
    }"""
    model = save_model(tmp_path / "m.onnx", endless, yes=np.array(True))
    pippin("convert", DEMO, "-o", tmp_path / "m.mlpackage")
    before = contents(tmp_path / "m.mlpackage")
    flags = ["-o", tmp_path / "m.mlpackage", "--precision", "fp32", "--verify"]
    with subprocess.Popen([BUILD / "pippin", "convert", model, *flags]) as process:
        while process.poll() is None and not any(tmp_path.glob(".pippin-*/*/Manifest.json")):
            time.sleep(0.01)
        process.send_signal(how)
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert contents(tmp_path / "m.mlpackage") == before
    assert how == signal.SIGKILL or sorted(os.listdir(tmp_path)) == ["m.mlpackage", "m.onnx"]


def test_wrong_inputs(tmp_path):
    model = save_model(tmp_path / "m.onnx", "(int32[2] x) => (int32[2] y) { y = Neg(x) }")
    for feeds, complaint in [
        ({"z": np.int32([1, 2])}, "input 'x'"),
        ({"x": np.int32([1, 2, 3])}, r"expects shape \[2\], got \[3\]"),
        ({"x": np.float32([1.5, 2])}, "do not fit"),
        ({"x": np.array([2**40, 1])}, "do not fit"),
    ]:
        with pytest.raises(Refused, match=complaint):
            run(model, feeds, tmp_path)
    assert run(model, {"x": np.float64([1, 2])}, tmp_path)["y"].tolist() == [-1, -2]


def test_any_layout_of_arrays(tmp_path):
    model = save_model(tmp_path / "m.onnx", "(float[2,3] x) => (float[2,3] y) { y = Neg(x) }")
    x = np.arange(6).reshape(2, 3)
    for form in (np.asfortranarray(x, np.float32), x.astype(">f4"), np.asfortranarray(x, ">i2")):
        np.testing.assert_array_equal(run(model, {"x": form}, tmp_path)["y"], -x)
    with zipfile.ZipFile(tmp_path / "bad.npz", "w") as archive:
        archive.writestr("x.npy", b"\x93NUMPY\x01\x00\xff\xff")
    assert "not a NumPy" in refusal(BAD_INPUT, "run", model, "--inputs", tmp_path / "bad.npz")


def test_a_huge_declared_tensor_is_not_allocated(tmp_path):
    graph = "(float[1] x) => (float[a,b] y) { c = ConstantOfShape(huge) y = Add(c, x) }"
    model = save_model(tmp_path / "m.onnx", graph, huge=np.array([2**24, 2**24]))
    assert pippin_json("inspect", model)["outputs"][0]["type"]["shape"] == [2**24, 2**24]
    np.save(tmp_path / "x.npy", np.float32([1]))
    assert "memory" in refusal(UNSUPPORTED, "run", model, "--input", f"x={tmp_path}/x.npy")


def test_verify_names_where_two_models_part(tmp_path):
    graph = "(float[8] x) => (float[8] y) { a = Neg(x) b = Mul(a, w) y = Tanh(b) }"
    source = save_model(tmp_path / "source.onnx", graph, w=np.float32(2))
    other = save_model(tmp_path / "other.onnx", graph, w=np.float32(3))
    pippin("convert", other, "-o", tmp_path / "m.mlpackage")
    done = subprocess.run(
        [BUILD / "pippin", "verify", source, tmp_path / "m.mlpackage", "--json"],
        capture_output=True,
    )
    parting = json.loads(done.stdout)["first_divergence"]
    assert done.returncode == FAILED_VERIFICATION and parting["node"] == "Mul 'b'"
    assert parting["converted_range"] == pytest.approx(
        1.5 * np.array(parting["source_range"]), rel=1e-2
    )


def test_drawing_and_profile(tmp_path):
    pippin("inspect", DEMO, "--graph", tmp_path / "g.svg")
    pippin("inspect", DEMO, "--graph", tmp_path / "g.dot", "--optimized")
    assert "f32[batch,12,6,6]" in (tmp_path / "g.svg").read_text()
    assert "linear" in (tmp_path / "g.dot").read_text()
    np.savez(tmp_path / "x.npz", image=np.zeros((1, 1, 16, 16)))
    told = pippin("run", DEMO, "--inputs", tmp_path / "x.npz", "--repeat", "3", "--profile").stderr
    assert "3 runs" in told and "x Conv" in told
