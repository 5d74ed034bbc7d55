"""ONNX to NeuralNetwork files, against onnxruntime."""

import coremltools as ct
import numpy as np
import onnx
import pytest

import apple  # noqa: F401
from cli import BAD_INPUT, UNSUPPORTED, Refused, assert_close, pippin, run
from small_onnx import ort_run, save_model

SPECS = {"ios11.2": 2, "ios12": 3, "ios13": 4, "ios14": 5}
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*numbers):
    return np.int64(numbers)


def case(oldest, shape, nodes, **weights):
    return oldest, f"(float[{shape}] x) => (y) {{ {nodes} }}", weights


IMAGE = "1,4,6,5"
RECURRENT = {
    gates: {"w": floats(1, 3 * gates, 2), "r": floats(1, 3 * gates, 3), "b": floats(1, 6 * gates)}
    for gates in (1, 3, 4)
}
LOOP_BODY = """body = g (int64 i, bool go, float[3] a) => (bool on, float[3] b) {
    b = Add(a, a)  top = ReduceMax<keepdims=0>(b)  on = Less(top, limit) }"""
CASES = {
    "conv": case(
        "ios11.2",
        IMAGE,
        "y = Conv<pads=[1,0,2,1], strides=[2,1], group=2>(x, w, b)",
        w=floats(6, 2, 3, 2),
        b=floats(6),
    ),
    "conv_1d": case(
        "ios11.2",
        "2,3,9",
        "c = Conv<dilations=[2], pads=[1,2]>(x, w) y = Relu(c)",
        w=floats(4, 3, 3),
    ),
    "deconv": case(
        "ios11.2",
        IMAGE,
        "y = ConvTranspose<strides=[2,2], pads=[1,0,0,1], group=2>(x, w)",
        w=floats(4, 3, 3, 3),
    ),
    "max_pool": case(
        "ios11.2", IMAGE, "y = MaxPool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(x)"
    ),
    "average_pool": case(
        "ios11.2", IMAGE, "y = AveragePool<kernel_shape=[3,3], pads=[1,1,0,2]>(x)"
    ),
    "head": case(
        "ios11.2",
        "2,4,3,3",
        "p = GlobalAveragePool(x) f = Flatten(p) g = Gemm(f, w, b) y = Softmax(g)",
        w=floats(4, 5),
        b=floats(5),
    ),
    "norms": case(
        "ios11.2",
        IMAGE,
        "n = InstanceNormalization(x, g, b) l = LRN<size=3, alpha=0.5>(n) y = PRelu(l, s)",
        g=floats(4),
        b=floats(4),
        s=floats(4, 1, 1),
    ),
    "layer_norm": case(
        "ios11.2", "1,3,4", "y = LayerNormalization(x, g, b)", g=floats(4), b=floats(4)
    ),
    "arithmetic": case(
        "ios11.2",
        IMAGE,
        "e = Exp(x) d = Div(x, e) s = Sub(d, k) y = Clip(s, low, high)",
        k=floats(6, 1),
        low=np.float32(-1),
        high=np.float32(0.5),
    ),
    "gate": case("ios11.2", IMAGE, "m = GlobalMaxPool(x) h = HardSigmoid(m) y = Mul(h, x)"),
    "shuffle": case("ios11.2", "1,8,2,3", 'y = DepthToSpace<blocksize=2, mode="CRD">(x)'),
    "channels_last": case(
        "ios11.2",
        IMAGE,
        """t = Transpose<perm=[0,2,3,1]>(x) s = Softmax(t)
        c = Concat<axis=2>(s, t) y = Reshape(c, to)""",
        to=ints(1, -1, 8),
    ),
    "slices": case(
        "ios11.2",
        IMAGE,
        "y = Slice(x, from, to, axes, steps)",
        to=ints(4, -9),
        axes=ints(1, 3),
        steps=ints(2, -1),
        **{"from": ints(1, 3)},
    ),
    "pads": case(
        "ios11.2",
        IMAGE,
        'p = Pad<mode="reflect">(x, a) y = Pad(p, b)',
        a=ints(0, 0, 2, 1, 0, 0, 0, 3),
        b=ints(0, 1, 0, 0, 0, 2, 1, 0),
    ),
    "reduce": case("ios11.2", IMAGE, "y = ReduceSum<keepdims=0>(x, axes)", axes=ints(1, 3)),
    "nearest": case("ios11.2", IMAGE, "y = Resize(x, , s)", s=np.float32([1, 1, 2, 3])),
    "rnn": case("ios11.2", "4,1,2", "y = RNN<hidden_size=3>(x, w, r, b)", **RECURRENT[1]),
    "gru": case("ios11.2", "4,2,2", "y = GRU<hidden_size=3>(x, w, r, b)", **RECURRENT[3]),
    "lstm_reversed": case(
        "ios11.2",
        "4,2,2",
        'y = LSTM<hidden_size=3, direction="reverse">(x, w, r, b)',
        **RECURRENT[4],
    ),
    "bilinear": case(
        "ios11.2",
        IMAGE,
        'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , s)',
        s=ints(1, 4, 9, 7),
    ),
    "half_pixel": case(
        "ios11.2", IMAGE, 'y = Resize<mode="linear">(x, , s)', s=np.float32([1, 1, 2, 2])
    ),
    "erf": case("ios13", "2,3", "y = Erf(x)"),
    "attention": case(
        "ios11.2", "2,3,4", "t = Transpose<perm=[0,2,1]>(x) m = MatMul(x, t) y = Softmax(m)"
    ),
    "top": case("ios13", "3,5", "v, i = TopK(x, k) y = GatherElements<axis=1>(x, i)", k=ints(2)),
    "truncate": case(
        "ios13",
        "8",
        "m = Mul(x, k) i = Cast<to=7>(m) y = Mod(i, three)",
        k=np.float32(9),
        three=ints(-3),
    ),
    "cum_sum": case(
        "ios13", "2,5", "y = CumSum<reverse=1, exclusive=1>(x, axis)", axis=np.int64(1)
    ),
    "conv_3d": case(
        "ios13",
        "1,2,3,4,4",
        "c = Conv<pads=[1,0,0,0,1,1]>(x, w) y = MaxPool<kernel_shape=[2,2,1]>(c)",
        w=floats(2, 2, 2, 2, 3),
    ),
    "branch": case(
        "ios13",
        "3",
        """s = ReduceSum<keepdims=0>(x) c = Less(s, zero)
        y = If<then_branch = t () => (float[3] a) { a = Neg(x) },
               else_branch = e () => (float[3] b) { b = Exp(x) }>(c)""",
        zero=np.float32(0),
    ),
    "loop": case(
        "ios13",
        "3",
        f"e = Exp(x) y = Loop<{LOOP_BODY}>(most, yes, e)",
        most=np.int64(99),
        yes=np.bool_(True),
        limit=np.float32(100),
    ),
}


def source(name, folder):
    _, graph, weights = CASES[name]
    return save_model(folder / "model.onnx", graph, **weights)


def convert(path, *flags, precision="fp32"):
    written = path.with_suffix(".mlmodel")
    pippin("convert", path, "-o", written, "--precision", precision, "--verify", *flags)
    return ct.utils.load_spec(str(written))


def layer_types(spec):
    return [layer.WhichOneof("layer") for layer in spec.neuralNetwork.layers]


def assert_agrees(path, x):
    got, want = run(path.with_suffix(".mlmodel"), {"x": x}, path.parent)["y"], ort_run(path, x)[0]
    assert_close(got.squeeze(), want.squeeze())


@pytest.mark.parametrize("target", SPECS)
@pytest.mark.parametrize("name", CASES)
def test_case(name, target, tmp_path):
    path, oldest = source(name, tmp_path), CASES[name][0]
    if SPECS[target] < SPECS[oldest]:
        with pytest.raises(Refused, match=f"oldest target that takes it is {oldest}") as refusal:
            convert(path, "--target", target)
        assert refusal.value.status == UNSUPPORTED
        return
    spec = convert(path, "--target", target)
    assert spec.specificationVersion == SPECS[target]
    assert ("resizeBilinear" in layer_types(spec)) == (name == "bilinear" and target != "ios11.2")
    dims = onnx.load(path).graph.input[0].type.tensor_type.shape.dim
    assert_agrees(path, floats(*(dim.dim_value for dim in dims)))
    layers = spec.neuralNetwork.layers
    read = {blob for layer in layers for blob in layer.input} | {"y"}
    if name not in ("branch", "loop"):
        assert all(read & set(layer.output) for layer in layers)


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("head", ["pooling", "innerProduct", "softmax", "squeeze"]),
        ("gate", ["pooling", "activation", "multiply"]),
        ("conv_1d", ["expandDims", "convolution", "activation", "squeeze"]),
    ],
)
def test_older_layers_are_preferred(name, types, tmp_path):
    assert layer_types(convert(source(name, tmp_path))) == types


@pytest.mark.parametrize(("name", "spec"), [("conv", 4), ("conv_3d", 5)])
def test_the_default_target(name, spec, tmp_path):
    assert convert(source(name, tmp_path)).specificationVersion == spec


def test_a_crop_moves_behind_the_activation(tmp_path):
    graph = """(float[1,2,6,6] x) => (y) { c = Conv(x, w) s = Slice(c, one, four, axes)
        n = BatchNormalization(s, g, g, g, v) y = Relu(n) }"""
    weights = {"w": floats(3, 2, 2, 2), "g": floats(3), "v": np.float32([1, 2, 3])}
    path = save_model(
        tmp_path / "m.onnx", graph, one=ints(1, 1), four=ints(4, 4), axes=ints(2, 3), **weights
    )
    assert layer_types(convert(path)) == ["convolution", "activation", "crop"]
    assert_agrees(path, floats(1, 2, 6, 6))


@pytest.mark.parametrize(("largest", "is_halved"), [(1, True), (1e6, False)])
def test_fp16_weights(largest, is_halved, tmp_path):
    weight = floats(4, 3)
    weight[0, 0] = largest
    path = save_model(tmp_path / "m.onnx", "(float[1,4] x) => (y) { y = MatMul(x, w) }", w=weight)
    stored = convert(path, precision="fp16").neuralNetwork.layers[0].innerProduct.weights
    assert stored.float16Value == (weight.T.astype(np.float16).tobytes() if is_halved else b"")


@pytest.mark.parametrize("target", ["ios12", "ios13"])
def test_flexible_sizes(target, tmp_path):
    graph = "(float[1,2,h,w] x) => (y) { c = Conv<pads=[1,1,1,1]>(x, k) y = Resize(c, , s) }"
    path = save_model(tmp_path / "m.onnx", graph, k=floats(2, 2, 3, 3), s=np.float32([1, 1, 2, 2]))
    spec = convert(path, "--target", target, "--shape", "x=1x2x4..16x4..32")
    assert spec.description.input[0].type.multiArrayType.shapeRange.sizeRanges[-1].upperBound == 32
    assert layer_types(spec) == ["convolution", "upsample"]
    assert_agrees(path, floats(1, 2, 5, 9))


@pytest.mark.parametrize(
    ("name", "flags", "declared", "mapped"),
    [
        ("conv", [], [4, 6, 5], "[1,1,4,6,5]"),
        ("conv_1d", [], [3, 1, 9], "[1,2,3,1,9]"),
        ("gru", [], [2], "[4,2,2,1,1]"),
        ("layer_norm", [], [1, 3, 4], "[1,1,1,3,4]"),
        ("layer_norm", ["--axes", "x=1,2,3"], [3, 4, 1], "[1,1,3,4,1]"),
    ],
)
def test_the_rank_5_mapping(name, flags, declared, mapped, tmp_path):
    port = convert(source(name, tmp_path), "--target", "ios12", *flags).description.input[0]
    assert port.type.multiArrayType.shape == declared
    assert mapped in port.shortDescription


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target", "ios12", "--axes", "x=2,1,3,4"], "rising numbers"),
        (["--target", "ios12", "--axes", "x=2,3"], "gives 2 axes"),
        (["--target", "ios12", "--axes", "z=2"], "no array 'z'"),
        (["--axes", "x=1,2,3,4"], "ios11.2 and ios12"),
    ],
)
def test_bad_axes(flags, words, tmp_path):
    with pytest.raises(Refused, match=words) as refusal:
        convert(source("conv", tmp_path), *flags)
    assert refusal.value.status == BAD_INPUT


def test_an_integer_that_floats_cannot_hold(tmp_path):
    path = save_model(
        tmp_path / "m.onnx", "(int64[2] x) => (y) { y = Add(x, k) }", k=ints(2**24 + 1)
    )
    with pytest.raises(Refused, match="16777217(.|\n)*ios15, as a .mlpackage"):
        convert(path)


def test_a_regressor(tmp_path):
    spec = convert(source("conv", tmp_path), "--regressor")
    assert spec.WhichOneof("Type") == "neuralNetworkRegressor"
    assert spec.description.predictedFeatureName == "y"


def with_custom_layers(path, *flags):
    written = path.with_suffix(".mlmodel")
    told = pippin("convert", path, "-o", written, "--custom-layers", *flags).stderr
    return ct.utils.load_spec(str(written)), told


def test_a_custom_layer_keeps_attributes_and_weights(tmp_path):
    graph = """(float[1,2,3,3] x) => (float[1,2,3,3] y) <float[1,2,3,3] m> {
        m = Mystery<gain=0.5, taps=3, mode="fast", sizes=[1,2]>(x, w) y = Relu(m) }"""
    path = save_model(tmp_path / "m.onnx", graph, w=np.float32([4, 5]))
    with pytest.raises(Refused, match="Mystery"):
        convert(path)
    spec, told = with_custom_layers(path)
    assert layer_types(spec) == ["custom", "activation"]
    custom = spec.neuralNetwork.layers[0].custom
    values = {
        key: getattr(value, value.WhichOneof("value")) for key, value in custom.parameters.items()
    }
    assert (custom.className, custom.weights[0].floatValue) == ("Mystery", [4, 5])
    assert values == {"gain": 0.5, "taps": 3, "mode": "fast", "sizes": "1,2"}
    assert "'Mystery'" in told and "outputs f32[1,2,3,3]" in told


def test_a_custom_layer_for_what_the_target_lacks(tmp_path):
    spec, _ = with_custom_layers(source("erf", tmp_path), "--target", "ios12")
    assert spec.neuralNetwork.layers[0].custom.parameters["kind"].stringValue == "erf"


def test_a_custom_layer_needs_shapes(tmp_path):
    path = save_model(tmp_path / "m.onnx", "(float[3] x) => (y) { m = Mystery(x) y = Relu(m) }")
    with pytest.raises(Refused, match="needs the shapes of its results"):
        with_custom_layers(path)
