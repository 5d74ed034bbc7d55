"""The layers of small networks against onnxruntime and NumPy, at sizes that reach each path."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

import pippin
from cli import assert_close
from kernel_checks import RNG, assert_like_onnxruntime, integers, model_of, reals, seeded
from small_onnx import ort_run, save_model

CHANNELS = st.sampled_from([1, 2, 3, 4, 7, 8, 13, 16, 24, 33, 70])
SHORT_AND_LONG = st.sampled_from([1, 5, 16, 31, 32, 47, 300, 1030])
TAILS = st.sampled_from(
    ["y = Identity(c)", "y = Relu(c)", "y = Clip(c, low, high)", "y = PRelu(c, slope)"]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layers")


def window_of(data, rank, most_dilation=3):
    kernel = integers(data, 1, 5, rank)
    pads = integers(data, 0, 3, 2 * rank)
    pads = [min(pad, size - 1) for pad, size in zip(pads, kernel * 2, strict=True)]
    strides, dilations = integers(data, 1, 3, rank), integers(data, 1, most_dilation, rank)
    return kernel, f"kernel_shape={kernel}, strides={strides}, dilations={dilations}, pads={pads}"


def check_with_tail(folder, data, body, x, filters, **weights):
    weights |= {"low": np.array(-0.5, np.float32), "high": np.array(2, np.float32)}
    weights["slope"] = reals(filters, *[1] * (x.ndim - 2))
    assert_like_onnxruntime(model_of(folder, f"{body} {data.draw(TAILS)}", x, 19, **weights), x)


def after_a_layer(folder, body, x, **weights):
    """`body` reads c, which is x by way of a convolution, and so has its channels last."""
    same = np.eye(x.shape[1], dtype=np.float32).reshape(x.shape[1], -1, *[1] * (x.ndim - 2))
    return model_of(folder, f"c = Conv(x, same) {body}", x, 19, same=same, **weights)


@seeded
@given(st.data(), st.integers(1, 2), CHANNELS, CHANNELS, st.sampled_from([1, 1, 2, 3]))
def test_convolutions(folder, data, rank, channels, filters, groups):
    kernel, window = window_of(data, rank)
    x = reals(2, groups * channels, *integers(data, 13, 30, rank))
    w, b = reals(groups * filters, channels, *kernel), reals(groups * filters)
    body = f"c = Conv<group={groups}, {window}>(x, w, b)"
    check_with_tail(folder, data, body, x, groups * filters, w=w, b=b)


@seeded
@given(st.data(), st.integers(1, 2), CHANNELS, st.sampled_from([1, 1, 3]))
def test_depthwise_convolutions(folder, data, rank, channels, copies):
    kernel, window = window_of(data, rank)
    x = reals(2, channels, *integers(data, 13, 40, rank))
    w, b = reals(copies * channels, 1, *kernel), reals(copies * channels)
    body = f"c = Conv<group={channels}, {window}>(x, w, b)"
    check_with_tail(folder, data, body, x, copies * channels, w=w, b=b)


@seeded
@given(st.data(), st.sampled_from([16, 21, 64]), st.sampled_from([16, 27, 130]))
def test_three_by_three_after_a_pad(folder, data, channels, filters):
    x = reals(2, channels, *integers(data, 3, 25, 2))
    top, left, bottom, right = integers(data, 0, 2, 4)
    pads = np.array([0, 0, top, left, 0, 0, bottom, right])
    body = f"p = Pad(c, pads) y = Conv<pads={integers(data, 0, 1, 4)}>(p, w, b)"
    w, b = reals(filters, channels, 3, 3), reals(filters)
    assert_like_onnxruntime(after_a_layer(folder, body, x, pads=pads, w=w, b=b), x)


@seeded
@given(st.data(), st.integers(1, 2), CHANNELS, CHANNELS)
def test_transposed_convolutions(folder, data, rank, channels, filters):
    kernel, window = window_of(data, rank, most_dilation=1)
    x = reals(2, channels, *integers(data, 7, 12, rank))
    body = f"c = ConvTranspose<{window}>(x, w, b)"
    w, b = reals(channels, filters, *kernel), reals(filters)
    check_with_tail(folder, data, body, x, filters, w=w, b=b)


@seeded
@given(st.data(), st.integers(1, 2), CHANNELS)
def test_pools(folder, data, rank, channels):
    _, window = window_of(data, rank)
    x = reals(2, channels, *integers(data, 13, 30, rank))
    for op in ("MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1, "):
        assert_like_onnxruntime(after_a_layer(folder, f"y = {op}{window}>(c)", x), x)


@pytest.mark.parametrize("tail", ["Relu(d)", "MaxPool<kernel_shape=[1,1]>(d)"])
def test_nan_passes_through_bounds_and_maxima(folder, tail):
    x = reals(1, 20, 5, 7)
    x[0, 3, 2, 2] = np.nan
    body = f"d = Conv<group=20>(x, w) y = {tail}"
    y = pippin.load(model_of(folder, body, x, w=reals(20, 1, 1, 1))).predict({"x": x})["y"]
    np.testing.assert_array_equal(np.isnan(y), np.isnan(x))


@seeded
@given(st.data(), CHANNELS, st.sampled_from(["half_pixel", "align_corners", "asymmetric"]))
def test_linear_resizes(folder, data, channels, grid):
    x = reals(2, channels, *integers(data, 1, 20, 2))
    sizes = np.array([2, channels, *integers(data, 2, 50, 2)])
    resize = f'Resize<mode="linear", coordinate_transformation_mode="{grid}">'
    assert_like_onnxruntime(model_of(folder, f"y = {resize}(x, , , sizes)", x, sizes=sizes), x)
    body = f"r = {resize}(c, , , sizes) y = Relu(r)"
    assert_like_onnxruntime(after_a_layer(folder, body, x, sizes=sizes), x)


@pytest.mark.parametrize(
    "body",
    [
        "y = DepthToSpace<blocksize=2>(c)",
        'y = DepthToSpace<blocksize=2, mode="CRD">(c)',
        "y = SpaceToDepth<blocksize=3>(c)",
        "s = Reshape(c, groups) t = Transpose<perm=[0,2,1,3,4]>(s) y = Reshape(t, whole)",
        "a, b = Split<axis=1, num_outputs=2>(c) y = Concat<axis=1>(b, x, a)",
        "m = GlobalAveragePool(c) y = Mul(c, m)",
        "y = ReduceMax<keepdims=0>(c, last)",
        "a = ArgMax<axis=1>(c) y = Cast<to=1>(a)",
        "y = Softmax<axis=1>(c)",
        "y = Softmax<axis=3>(c)",
        "y = InstanceNormalization(c, gamma, gamma)",
        "y = PRelu(c, plane)",
    ],
)
def test_nodes_between_layers(folder, body):
    x = reals(2, 12, 6, 9)
    weights = {"groups": np.array([2, 3, 4, 6, 9]), "whole": np.array(x.shape)}
    weights |= {"last": np.array([3]), "gamma": reals(12), "plane": reals(12, 6, 1)}
    assert_like_onnxruntime(after_a_layer(folder, body, x, **weights), x)


@seeded
@given(st.data(), st.integers(1, 4), st.sampled_from(["constant", "reflect", "edge", "wrap"]))
def test_pads_are_numpys(folder, data, rank, mode):
    x, pads = reals(*integers(data, 3, 9, rank)), np.array(integers(data, 0, 2, 2 * rank))
    path = model_of(folder, f'y = Pad<mode="{mode}">(x, pads)', x, 19, pads=pads)
    expected = np.pad(x, pads.reshape(2, -1).T, mode)
    np.testing.assert_array_equal(pippin.load(path).predict({"x": x})["y"], expected)


@seeded
@given(st.data(), st.lists(st.sampled_from([1, 2, 3, 8, 13, 300]), min_size=2, max_size=3))
def test_transposes_and_slices_are_numpys(folder, data, shape):
    x = reals(*shape[:-1], 2, min(shape[-1], 600 // min(shape[:2])))
    perm = data.draw(st.permutations(range(x.ndim)))
    steps = [data.draw(st.sampled_from([1, 1, 2, -1])) for _ in perm]
    ends = np.sign(steps) * 1000
    body = f"t = Transpose<perm={perm}>(x) y = Slice(t, starts, ends, axes, steps)"
    bounds = {"starts": -ends, "ends": ends, "axes": np.arange(x.ndim), "steps": np.array(steps)}
    y = pippin.load(model_of(folder, body, x, **bounds)).predict({"x": x})["y"]
    np.testing.assert_array_equal(y, x.transpose(perm)[tuple(slice(None, None, n) for n in steps)])


@seeded
@given(st.integers(1, 3000), st.sampled_from([np.int8, np.uint8]), st.integers(0, 127))
def test_levels_are_exact(folder, size, dtype, zero):
    scale = np.array(0.05, np.float32)
    x = RNG.integers(-600, 600, size).astype(np.float32) * scale / 2  # Half of them near a tie.
    weights = {"scale": scale, "zero": np.array(zero, dtype)}
    quantise = "q = QuantizeLinear(x, scale, zero)"
    levels = np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    expected = (levels - zero) * scale
    for between in ("", "p = Concat<axis=0>(q, q)"):  # With the second, the levels are stored.
        body = f"{quantise} {between} y = DequantizeLinear({'p' if between else 'q'}, scale, zero)"
        y = pippin.load(model_of(folder, body, x, **weights)).predict({"x": x})["y"]
        np.testing.assert_array_equal(y[:size], expected)


@seeded
@given(st.integers(1, 70), st.integers(1, 300))
def test_levels_with_a_computed_scale(folder, rows, depth):
    x, w = reals(rows, depth), RNG.integers(-60, 60, (depth, 20), np.int8)
    body = """q, scale, zero = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, zero)
        r = Cast<to=1>(p) y = Mul(r, scale)"""
    assert_like_onnxruntime(model_of(folder, body, x, w=w), x)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_the_largest_of_levels(folder, dtype):
    x = reals(2, 21, 9, 11)
    body = """q = QuantizeLinear(c, scale, zero) p = MaxPool<kernel_shape=[3,2], pads=[1,1,1,0]>(q)
        y = Cast<to=1>(p)"""
    weights = {"scale": np.array(1 / 64, np.float32), "zero": np.array(9, dtype)}
    assert_like_onnxruntime(after_a_layer(folder, body, x, **weights), x)


@seeded
@given(SHORT_AND_LONG, SHORT_AND_LONG, st.integers(0, 1))
def test_lines_and_columns(folder, rows, columns, axis):
    x = reals(rows, columns)
    for op in ("ReduceMax", "ReduceMin", "ReduceSum", "ReduceMean"):
        assert_like_onnxruntime(model_of(folder, f"y = {op}(x, axes)", x, axes=np.array([axis])), x)
    for body in ("y = Softmax(x)", "y = LayerNormalization(x, gamma)"):
        assert_like_onnxruntime(model_of(folder, body, x, gamma=reals(columns)), x)


@seeded
@given(
    st.sampled_from([("LSTM", 4, ""), ("RNN", 1, ""), ("GRU", 3, ""), ("GRU", 3, "reset")]),
    st.sampled_from([1, 5, 16, 37, 150]),
    st.integers(1, 8),
    st.booleans(),
)
def test_recurrent_layers(folder, cell, hidden, batch, has_lengths):
    kind, gates, resets_after = cell
    x = reals(9, batch, 6)
    weights = {"w": reals(2, gates * hidden, 6), "b": reals(2, 2 * gates * hidden)}
    weights |= {"r": reals(2, gates * hidden, hidden) / hidden, "h": reals(2, batch, hidden)}
    weights["lengths"] = RNG.integers(1, 10, batch, np.int32)
    options = f'hidden_size={hidden}, direction="bidirectional"'
    options += ", linear_before_reset=1" * bool(resets_after)
    inputs = f"x, w, r, b, {'lengths' * has_lengths}, h{', h' * (kind == 'LSTM')}"
    body = f"all, last = {kind}<{options}>({inputs}) y = Add(all, last)"
    assert_like_onnxruntime(model_of(folder, body, x, **weights), x)


@pytest.mark.parametrize("rows", [1, 33, 3000])
@pytest.mark.parametrize("ensemble", [GradientBoostingRegressor, RandomForestRegressor])
def test_trees(folder, ensemble, rows):
    examples = reals(200, 5)
    fitted = ensemble(n_estimators=12, random_state=0).fit(examples, np.sin(examples).sum(axis=1))
    path = folder / "trees.onnx"
    path.write_bytes(to_onnx(fitted, examples[:1]).SerializeToString())
    x = reals(rows, 5)
    x[1::7, 2] = np.nan
    assert_close(pippin.load(path).predict({"X": x})["variable"], ort_run(path, x)[0])


def test_pictures_whose_size_changes_from_call_to_call(folder):
    graph = """(float[n,16,h,w] x) => (float[] y) {
        c = Conv<pads=[1,1,1,1]>(x, w) p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)
        t = ConvTranspose<strides=[2,2], pads=[1,0,0,1]>(p, w)
        y = Resize<mode="linear">(t, , scales) }"""
    scales = np.array([1, 1, 2, 3], np.float32)
    path = save_model(folder / "free.onnx", graph, w=reals(16, 16, 3, 3) / 12, scales=scales)
    model = pippin.load(path)
    for batch, height, width in (1, 8, 8), (2, 15, 9), (1, 2, 31), (3, 20, 2):
        x = reals(batch, 16, height, width)
        assert_close(model.predict({"x": x})["y"], ort_run(path, x)[0])


@seeded
@given(st.data(), st.sampled_from(["avg", "max"]), st.sampled_from(["", "output_"]))
def test_regions_of_interest(folder, data, mode, grid):
    x = reals(2, 3, *integers(data, 1, 12, 2))
    corners = np.sort(RNG.uniform(-6, 30, (5, 2, 2)), axis=1).reshape(5, 4).astype(np.float32)
    height, width = integers(data, 1, 4, 2)
    settings = f'mode="{mode}", coordinate_transformation_mode="{grid}half_pixel"'
    settings += f", output_height={height}, output_width={width}, spatial_scale=0.5"
    settings += f", sampling_ratio={data.draw(st.integers(0, 3))}"
    body = f"y = RoiAlign<{settings}>(x, corners, owners)"
    model = model_of(folder, body, x, 16, corners=corners, owners=RNG.integers(0, 2, 5))
    assert_like_onnxruntime(model, x)
