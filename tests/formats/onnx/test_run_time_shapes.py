"""Models whose shapes depend on their data or on a flexible size, as a package and as ONNX."""

import numpy as np
import pytest

import pippin
from apple import load_program
from cli import assert_close
from small_onnx import checked_run, ort_run, save_model

RNG = np.random.default_rng(0)
CONSTANTS = {
    "zero": np.array(0),
    "one": np.array(1),
    "first": np.array([0]),
    "ones": np.array([1]),
    "four": np.array([4]),
    "go": np.array(True),
    "no_rows": np.zeros((0, 4), np.float32),
    "pairs": np.array([-1, 2]),
    "block": np.array([1, 4]),
    "w": RNG.normal(size=(4, 6)).astype(np.float32),
}
ROW = "at = Unsqueeze(i, first) row = Gather(x, at) again = Identity(going)"
FILLED_SEQUENCE = """
    start = SequenceEmpty() parts = SplitToSequence(x)
    items = Loop(n, go, start) <body = b (int64 i, bool going, seq(float[?,4]) before)
        => (bool again, seq(float[?,4]) after) {{
        part = SequenceAt(parts, i) item = {} again = Identity(going)
        after = SequenceInsert(before, item) }}>
    y = ConcatFromSequence<axis={}, new_axis={}>(items)"""
BODIES = {
    "a tensor that grows from empty": f"""
        y = Loop(n, go, no_rows) <body = b (int64 i, bool going, float[?,4] before)
            => (bool again, float[?,4] after) {{ {ROW} after = Concat<axis=0>(before, row) }}>""",
    "a sequence that is joined": FILLED_SEQUENCE.format("Neg(part)", 0, 0),
    "a sequence that is stacked": FILLED_SEQUENCE.format("Neg(part)", 1, 1),
    "repeats that grow": FILLED_SEQUENCE.format("Tile(part, counts)", 0, 0).replace(
        "part = ", "next = Add(i, ones) counts = Concat<axis=0>(next, ones) part = "
    ),
    "parts of computed lengths": """
        best = ArgMax<axis=0, keepdims=0>(x) head = Gather(best, first) rest = Sub(n, head)
        lengths = Concat<axis=0>(head, rest) parts = SplitToSequence(x, lengths)
        y = SequenceAt(parts, one)""",
    "a squeeze of a flexible axis": """
        is_one = Equal(n, one)
        s = If(is_one) <then_branch = a () => (float[4] t) { t = Squeeze(x, first) },
                        else_branch = b () => (float[?,4] e) { e = Identity(x) }>
        r = Relu(s) sum = Add(r, s) m = MatMul(sum, w) y = Reshape(m, pairs)""",
    "a sequence that is joined and then multiplied": FILLED_SEQUENCE.format(
        "Neg(part)", 0, 0
    ).replace("y = Concat", "all = Concat")
    + " y = MatMul(all, w)",
    "bounds that are slices themselves": """
        places = Range(zero, n, one) next = Add(n, first) at = Sub(next, ones)
        start = Slice(places, at, next) end = Add(start, ones) y = Slice(x, start, end, first)""",
    "a resize in a loop": """
        y = Loop(n, go, no_rows) <body = b (int64 i, bool going, float[?,4] before)
            => (bool again, float[?,4] after) {
            again = Identity(going) next = Add(i, one) height = Unsqueeze(next, first)
            sizes = Concat<axis=0>(height, four) rows = Resize(x, , , sizes)
            after = Concat<axis=0>(before, rows) }>""",
    "overlapping frames": """
        t = Transpose(x) frames = Unsqueeze(t, first)
        twice = Add(n, n) odd = Add(twice, ones) even = Add(odd, ones) length = Add(even, ones)
        image = Concat<axis=0>(ones, length) y = Col2Im<strides=[1,2]>(frames, image, block)""",
}


@pytest.mark.parametrize("name", BODIES)
def test_any_number_of_rows(name, tmp_path):
    body = f"shape = Shape(x) n = Gather(shape, zero) {BODIES[name]}"
    source = save_model(
        tmp_path / "m.onnx", f"(float[n,4] x) => (float[] y) {{ {body} }}", **CONSTANTS
    )
    package, again = tmp_path / "m.mlpackage", tmp_path / "again.onnx"
    pippin.convert(source, package, dims={"n": "1..9"}, precision="fp32", verify=True)
    pippin.convert(source, again, dims={"n": "1..9"}, reexport=True)
    load_program(package)
    for rows in (1, 5):
        x = RNG.normal(size=(rows, 4)).astype(np.float32)
        (want,) = ort_run(source, x)
        assert_close(pippin.load(package).predict({"x": x})["y"], want)
        assert_close(checked_run(again, x)[0], want)


def test_the_first_boxes_become_the_limit_of_suppression(tmp_path):
    graph = """(float[1,200,4] x, float[1,1,200] scores) => (int64[?] y) {
        sum = ReduceSum<keepdims=0>(scores) is_blank = Less(sum, half)
        kept = If(is_blank) <then_branch = a () => (int64[?] t) { t = Identity(nothing) },
            else_branch = b () => (int64[?] e) {
                rows = NonMaxSuppression(x, scores, endless, half)
                column = Gather<axis=1>(rows, two) e = Squeeze(column, ones) }>
        y = Slice(kept, first, four, first) }"""
    more = {"half": np.float32(0.5), "endless": np.array([2**62]), "two": np.array([2])}
    source = save_model(tmp_path / "m.onnx", graph, nothing=np.zeros(0, int), **more, **CONSTANTS)
    package = tmp_path / "m.mlpackage"
    pippin.convert(source, package, precision="fp32")
    assert len(load_program(package).find_ops(op_type="reduce_argmax")) == 4
    x, scores = RNG.random((1, 200, 4), np.float32), RNG.random((1, 1, 200), np.float32)
    for given in (scores, 0 * scores):
        got = pippin.load(package).predict({"x": x, "scores": given})["y"]
        assert_close(got, ort_run(source, x, given)[0])


def test_an_input_with_a_default_value(tmp_path):
    graph = "(float[4] x, float[1] heat) => (float[4] y) { y = Div(x, heat) }"
    source = save_model(tmp_path / "m.onnx", graph, heat=np.float32([2]))
    package, x, heat = tmp_path / "m.mlpackage", np.float32([1, 2, 3, 4]), np.float32([8])
    model = pippin.load(source)
    assert_close(model.predict({"x": x})["y"], x / 2)
    assert_close(model.predict({"x": x, "heat": heat})["y"], x / 8)
    for options, feeds, divisor in (
        ({}, {}, 2),
        ({"bind": {"heat": heat}}, {}, 8),
        ({"shapes": {"heat": [1]}}, {"heat": heat}, 8),
    ):
        done = pippin.convert(source, package, verify=True, **options)
        assert any("default value" in notice for notice in done.notices) == (not options)
        assert_close(pippin.load(package).predict({"x": x} | feeds)["y"], x / divisor)


def test_a_size_of_zero_can_be_set(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[0,4] x) => (float[0,4] y) { y = Neg(x) }")
    pippin.convert(source, tmp_path / "m.mlpackage", shapes={"x": [3, 4]}, verify=True)
    x = np.ones((3, 4), np.float32)
    assert_close(pippin.load(tmp_path / "m.mlpackage").predict({"x": x})["y"], -x)
