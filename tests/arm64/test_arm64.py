"""An arm64 build, under qemu, gives ONNX's outputs and writes the same bytes as this machine's."""

import random
import subprocess

import numpy as np
import pytest

from cli import BUILD, ROOT, assert_close
from onnx_nodes import NAMES, NOT_COMPARED, NOT_RUN, case, reason
from small_onnx import save_model

CROSS = ROOT / "build-arm64"
ARM64 = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", CROSS / "root", CROSS / "pippin"]
NATIVE = [BUILD / "pippin"]


def is_plain(array):
    return (
        isinstance(array, np.ndarray) and array.dtype.isbuiltin != 2 and array.dtype.kind in "fiub"
    )


def sample():
    """Every test of casts and rounding, where processors differ most, and 200 of the others."""
    names = [name for name in NAMES if not reason(NOT_RUN | NOT_COMPARED, name)]
    names = [n for n in names if all(map(is_plain, [*case(n)[2].values(), *case(n)[3]]))]
    casts = {n for n in names if any(word in n for word in ("cast", "quantize", "round"))}
    return sorted(casts | set(random.Random(0).sample(names, 200)))


def call(program, *words):
    return subprocess.run([*program, *words], capture_output=True, text=True, timeout=300)


def outputs(program, model, feeds, folder):
    np.savez(folder / "in.npz", **feeds)
    done = call(program, "run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    return list(np.load(folder / "out.npz").values())


def written(program, model, folder, *flags):
    """The exit status, and the bytes of each file."""
    folder.mkdir()
    package = folder / "m.mlpackage"
    status = call(program, "convert", model, "-o", package, *flags).returncode
    files = (path for path in package.rglob("*") if path.is_file())
    return status, {path.relative_to(package): path.read_bytes() for path in files}


def assert_same_package(model, folder, *flags):
    for precision in ("--precision=fp32", "--precision=fp16"):
        native = written(NATIVE, model, folder / f"native{precision}", precision, *flags)
        assert written(ARM64, model, folder / f"arm64{precision}", precision, *flags) == native
    return native[0]


@pytest.mark.parametrize("name", sample())
def test_node(name, tmp_path):
    path, _, feeds, expected = case(name)
    for got, want in zip(outputs(ARM64, path, feeds, tmp_path), expected, strict=True):
        assert_close(got, want, rtol=1e-2 if want.dtype == np.float16 else 1e-3)
    # With all inputs but the first made constant, they are folded or written as weights.
    for index, array in enumerate(feeds.values()):
        np.save(tmp_path / f"{index}.npy", array)
    bound = [f"--bind={name}={tmp_path}/{index}.npy" for index, name in enumerate(feeds)]
    assert_same_package(path, tmp_path, *bound[1:])


def test_the_example(tmp_path):
    assert assert_same_package(ROOT / "examples/shapes.onnx", tmp_path) == 0


@pytest.mark.parametrize(
    "formula",
    [
        f"{op}(w)"
        for op in ("Exp", "Log", "Sqrt", "Erf", "Tanh", "Sigmoid", "Sin", "Softmax", "Gelu")
    ]
    + ["MatMul(w, w)", "Pow(w, w)", "ReduceMean(w)", "LayerNormalization(w, row)", "Div(row, w)"],
)
def test_folded_weights(formula, tmp_path):
    weight = np.random.default_rng(0).normal(size=(48, 48)).astype(np.float32)
    graph = f"(float[48,48] x) => (y) {{ folded = {formula} y = Add(x, folded) }}"
    model = save_model(tmp_path / "m.onnx", graph, opset=20, w=weight, row=weight[0])
    assert assert_same_package(model, tmp_path) == 0


@pytest.mark.parametrize("code", [2, 3, 5, 6, 7, 10, 12, 13])
def test_casts_out_of_range(code, tmp_path):
    """C++ leaves these open, and the two kinds of processor have different instructions."""
    values = np.float32([np.nan, np.inf, -np.inf, 3e9, -3e9, 1e19, -1, 300, 65520, 6e-8] * 8)
    model = save_model(tmp_path / "m.onnx", f"(float[80] x) => (y) {{ y = Cast<to={code}>(x) }}")
    want = outputs(NATIVE, model, {"x": values}, tmp_path)
    np.testing.assert_array_equal(outputs(ARM64, model, {"x": values}, tmp_path), want)
