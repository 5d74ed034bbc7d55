"""Forms that are reported to fail on a device, or that stop Apple's runtime for Linux."""

import re

import numpy as np
import pytest

import pippin
from cli import assert_close
from core_ai import needs_core_ai, run_by_apple, text_by_apple
from small_onnx import ort_run, save_model

pytestmark = needs_core_ai

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.fixture
def convert(tmp_path):
    """Converts a graph, and holds Apple's runtime to onnxruntime on each of the samples."""

    def work(graph, *samples, weights=None, **options):
        source = save_model(tmp_path / "m.onnx", graph, **(weights or {}))
        written = tmp_path / "m.aimodel"
        pippin.convert(source, written, **({"precision": "fp32"} | options))
        for feeds in samples:
            wanted = ort_run(source, *feeds.values())
            for got, want in zip(run_by_apple(written, feeds), wanted, strict=True):
                assert_close(got.astype(want.dtype), want)
        return written

    return work


def test_no_number_has_64_bits(convert):
    graph = """(int64[1,n] ids, double[4] d) => (float[1,n,4] y, double[4] e, int64[1,n,1] best) {
        next = Add(ids, one) y = Gather(table, next) e = Exp(d) best = ArgMax<axis=2>(y) }"""
    feeds = {"ids": np.array([[3, 0, 7]]), "d": np.arange(4.0)}
    weights = {"table": reals(9, 4), "one": np.int64(1)}
    written = convert(graph, feeds, weights=weights, dims={"n": (1, 8)})
    assert not re.search(r"[x<](si|ui|f)64>", text_by_apple(written))


def test_what_needs_64_bits_is_for_the_cpu_alone(convert):
    graph = "(int64[2] x) => (int64[2] y) { y = Add(x, large) }"
    weights = {"large": np.int64(1 << 40)}
    with pytest.raises(pippin.UnsupportedError, match="cpu_only"):
        convert(graph, weights=weights)
    convert(graph, {"x": np.array([1, 1 << 41])}, weights=weights, cpu_only=True)


def test_a_split_has_no_empty_part(convert):
    graph = (
        "(float[1,4] x) => (float[1,3] y) { a, none, b = Split<axis=1>(x, sizes) y = Add(a, b) }"
    )
    written = convert(graph, {"x": reals(1, 4)}, weights={"sizes": np.array([3, 0, 1])})
    assert "1x0x" not in text_by_apple(written)


def test_an_empty_output_is_for_the_cpu_alone(convert):
    graph = (
        "(float[1,4] x) => (float[1,4] y, float[1,0] none) { y, none = Split<axis=1>(x, sizes) }"
    )
    weights = {"sizes": np.array([4, 0])}
    with pytest.raises(pippin.UnsupportedError, match=r"empty output.*cpu_only"):
        convert(graph, weights=weights)
    convert(graph, {"x": reals(1, 4)}, weights=weights, cpu_only=True)


def test_a_maximum_is_taken_in_fp32(convert):
    graph = "(float[1,8,4,4] x) => (float[1,1,4,4] y) { s = Conv(x, w) y = ReduceMax(s, axes) }"
    weights = {"w": reals(5, 8, 1, 1), "axes": np.array([1])}
    text = text_by_apple(convert(graph, weights=weights, precision="fp16"))
    (line,) = (line for line in text.splitlines() if "reduce_max" in line)
    assert "f32" in line and "f16" not in line


def test_a_scatter_to_no_rows(convert):
    graph = """(float[5,3] x, float[5] marks) => (float[5,3] y) {
        found = NonZero(marks) rows = Transpose(found) old = GatherND(x, rows) new = Gemm(old, w, b)
        y = ScatterND(x, rows, new) }"""
    marks = np.float32([[0, 1, 0, 0, 1], [0, 0, 0, 0, 0]])
    convert(
        graph,
        *({"x": reals(5, 3), "marks": row} for row in marks),
        weights={"w": reals(3, 3), "b": reals(3)},
    )


def test_a_pyramid_of_flexible_size(convert):
    body = ""
    for level in (1, 2, 3):
        body += f"down{level} = Conv<strides=[2,2], pads=[1,1,1,1]>(down{level - 1}, w) "
    body += "up3 = Relu(down3) "
    for level in (2, 1, 0):
        body += f"""size{level} = Shape(down{level})
            wide{level} = Resize<mode="linear">(up{level + 1}, "", "", size{level})
            up{level} = Add(wide{level}, down{level}) """
    graph = f"(float[1,2,h,w] down0) => (float[1,2,h,w] up0) {{ {body} }}"
    samples = ({"down0": reals(1, 2, *size)} for size in ((16, 24), (21, 19)))
    convert(graph, *samples, weights={"w": reals(2, 2, 3, 3)}, dims={"h": (8, 64), "w": (8, 64)})
