"""The executor's fast kernels against onnxruntime, at sizes that reach each of their paths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pippin
from cli import assert_close
from kernel_checks import RNG, assert_like_onnxruntime, integers, model_of, reals, seeded
from small_onnx import ort_run, save_model

SIZES = st.sampled_from([1, 2, 3, 4, 5, 7, 16, 17, 49, 100, 257, 400, 1100])
# Constant weights are packed, and those that are computed are read as they are.
WEIGHTS = st.sampled_from(
    ["v = Identity(w)", "m = ReduceMax(x) z = Sub(m, m) o = Squeeze(z) v = Add(w, o)"]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("executor")


@seeded
@given(SIZES, SIZES, SIZES, st.booleans(), WEIGHTS)
def test_products(folder, rows, columns, depth, transposed, weights):
    x, w = reals(rows, depth), reals(columns, depth) if transposed else reals(depth, columns)
    body = f"{weights} p = Gemm<transB={int(transposed)}>(x, v, b) r = Relu(p) y = Sub(scale, r)"
    path = model_of(folder, body, x, w=w, b=reals(columns), scale=reals(rows, 1))
    assert_like_onnxruntime(path, x)


@seeded
@given(st.data())
def test_windows(folder, data):
    rank = data.draw(st.integers(1, 3))

    def each(low, high, count=rank):
        return integers(data, low, high, count)

    groups, channels, filters = each(1, 3, 1)[0], *each(1, 9, 2)
    kernel = each(1, 3)
    pads = [min(pad, size - 1) for pad, size in zip(each(0, 2, 2 * rank), kernel * 2, strict=True)]
    window = f"kernel_shape={kernel}, strides={each(1, 3)}, dilations={each(1, 2)}, pads={pads}"
    x = reals(2, groups * channels, *each(5, 60 // rank))
    weights = {"w": reals(groups * filters, channels, *kernel), "b": reals(groups * filters)}
    for op in (f"Conv<group={groups}, {window}>(x, v, b)", f"MaxPool<{window}>(x)"):
        body = f"{data.draw(WEIGHTS)} c = {op} y = HardSwish(c)"
        assert_like_onnxruntime(model_of(folder, body, x, **weights), x)


@seeded
@given(st.lists(st.tuples(st.sampled_from([1, 3, 16, 37]), st.booleans()), min_size=1, max_size=4))
def test_chains_with_any_broadcast(folder, axes):
    x = reals(*(size for size, _ in axes))
    other = reals(*(size if spans else 1 for size, spans in axes))
    body = "a = Mul(x, w) b = Sigmoid(a) c = Div(w, b) d = Min(c, x) e = Max(w, d) y = Sub(e, w)"
    assert_like_onnxruntime(model_of(folder, body, x, w=other), x)


@pytest.mark.parametrize(("height", "width"), [(22, 24), (23, 57), (22, 601)])
@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 1, 1, 1], [2, 0, 1, 1]])
def test_large_windows_of_three_by_three(folder, height, width, pads):
    x, w, b = reals(2, 33, height, width), reals(35, 33, 3, 3), reals(35)
    body = f"c = Conv<pads={pads}>(x, w, b) y = Relu(c)"
    assert_like_onnxruntime(model_of(folder, body, x, w=w, b=b), x)


def test_sizes_that_change_from_call_to_call(folder):
    graph = """(float[n,m] x, float[k,m] more) => (float[] y) {
        all = Concat<axis=0>(x, more) s = Shape(all) flat = Reshape(all, any)
        back = Reshape(flat, s) row = Gather(x, first) sum = Add(back, row) y = Softmax(sum) }"""
    path = save_model(folder / "free.onnx", graph, any=np.array([-1]), first=np.array([0]))
    model = pippin.load(path)
    for n, m, k in (2, 3, 1), (4, 3, 1), (1, 3, 1), (5, 7, 0), (2, 1, 9), (2, 3, 1):
        x, more = reals(n, m), reals(k, m)
        assert_close(model.predict({"x": x, "more": more})["y"], ort_run(path, x, more)[0])
    with pytest.raises(pippin.BadInputError):
        model.predict({"x": reals(2, 3), "more": reals(2, 4)})


@pytest.mark.parametrize(("queries", "keys"), [(1, 70), (5, 5), (150, 300)])
@pytest.mark.parametrize("mask", ["", ", seen", ", bias"])
def test_attention_with_shared_heads(folder, queries, keys, mask):
    x = reals(2, 6, queries, 24)
    seen = RNG.random((2, 1, queries, keys)) < 0.7
    seen[..., 0] = True
    weights = {"k": reals(2, 2, keys, 24), "v": reals(2, 2, keys, 20)}
    weights |= {"seen": seen, "bias": reals(queries, keys)}
    assert_like_onnxruntime(model_of(folder, f"y = Attention(x, k, v{mask})", x, 23, **weights), x)
