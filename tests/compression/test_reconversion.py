"""A compressed model stays small, and the same, when it is converted again."""

from itertools import product

import numpy as np
import pytest

import pippin
from cli import assert_close
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)
GRAPH = """(float[1,32,3,3] x) => (y) {
    c = Conv(x, kernel)
    f = Flatten(c)
    y = MatMul(f, matrix)
}"""


def normal(*shape):
    return (RNG.normal(size=shape) / 16).astype(np.float32)


@pytest.mark.parametrize("form", ["int8", "int4", "palette2", "palette6"])
@pytest.mark.parametrize("target", ["ios12", "ios14"])
def test_a_network(form, target, tmp_path):
    weights = {"kernel": normal(64, 32, 3, 3), "matrix": normal(64, 256)}
    source = save_model(tmp_path / "m.onnx", GRAPH, **weights)
    first, second = tmp_path / "a.mlmodel", tmp_path / "b.mlmodel"
    pippin.convert(source, first, weights=form, target=target, min_snr=0)
    pippin.convert(first, second, target=target)
    assert second.stat().st_size < 1.1 * first.stat().st_size
    feed = {"x": normal(1, 32, 3, 3)}
    want = pippin.load(first).predict(feed)["y"]
    pippin.convert(first, tmp_path / "b.mlpackage", precision="fp32")
    for again in (second, tmp_path / "b.mlpackage"):
        assert_close(pippin.load(again).predict(feed)["y"].ravel(), want.ravel())


@pytest.mark.parametrize(
    ("reader", "target"),
    [
        *product(["Conv(x, w)", "ConvTranspose(x, w)"], ["ios11.2", "ios12", "ios14"]),
        ("Add(x, w)", "ios14"),
    ],
)
def test_quantised_weights_in_any_layer_of_a_network(reader, target, tmp_path):
    batch = 16 if reader.startswith("Add") else 1
    graph = f"""(float[{batch},16,3,3] x) => (y) {{
        w = DequantizeLinear<axis=0>(levels, scales)
        y = {reader}
    }}"""
    levels = RNG.integers(-127, 128, (16, 16, 3, 3), np.int8)
    source = save_model(tmp_path / "m.onnx", graph, levels=levels, scales=abs(normal(16)))
    pippin.convert(source, tmp_path / "m.mlmodel", target=target, precision="fp32")
    x = normal(batch, 16, 3, 3)
    got = pippin.load(tmp_path / "m.mlmodel").predict({"x": x})["y"]
    assert_close(got.ravel(), ort_run(source, x)[0].ravel())
