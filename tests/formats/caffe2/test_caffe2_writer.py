"""ONNX models, written as Caffe2, in real Caffe2 against onnxruntime."""

import numpy as np
import pytest

from cli import UNSUPPORTED, Refused, assert_close, pippin, run
from small_onnx import ort_run, save_model

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.int64(values)


X, M, P = floats(2, 4, 6, 7), floats(3, 5), np.abs(floats(3, 5)) + 0.1
WHOLE = random.integers(-20, 20, (3, 5), np.int32)
DIVISORS = np.int32([3, -4, 5, -1, 7])
MASKED = np.where(np.arange(6)[:, None] == 2, np.float32(-np.inf), X)
SEQUENCE = floats(5, 2, 3)
C = floats(4)
CASES = {}


def case(nodes, x, *others, outputs="y", **weights):
    """The inputs are named x, u and v."""
    CASES[f"{nodes[:60]}-{len(CASES)}"] = (
        nodes,
        dict(zip("xuv", (x, *others), strict=False)),
        outputs,
        weights,
    )


def recurrent(gates, directions=1):
    shapes = {"w": (gates * 4, 3), "r": (gates * 4, 4), "b": (gates * 8,)}
    return {name: floats(directions, *shape) / 2 for name, shape in shapes.items()}


for op in [
    "Abs",
    "Neg",
    "Sign",
    "Relu",
    "Ceil",
    "Floor",
    "Round",
    "Exp",
    "Sin",
    "Cos",
    "Tan",
    "Atan",
    "Sinh",
    "Cosh",
    "Tanh",
    "Asinh",
    "Erf",
]:
    case(f"y = {op}(x)", M * 2)
for op in [
    "Sigmoid",
    "Softsign",
    "Gelu",
    "HardSwish",
    "HardSigmoid",
    "LeakyRelu",
    "Elu",
    "Selu",
    "ThresholdedRelu",
]:
    case(f"y = {op}(x)", M * 2)
for op in ["Sqrt", "Log", "Reciprocal"]:
    case(f"y = {op}(x)", P)
for op in [
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Pow",
    "Min",
    "Max",
    "Less",
    "GreaterOrEqual",
    "Equal",
    "PRelu",
]:
    case(f"y = {op}(x, u)", P if op == "Pow" else M, M[0])
for op in ["Div", "Mod", "Mod<fmod=1>", "Min", "Max", "BitwiseAnd", "BitwiseXor"]:
    case(f"y = {op}(x, u)", WHOLE, DIVISORS)
for op in ["Sum", "Mean", "Min", "Max", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]:
    case(f"y = Reduce{op}<keepdims=0>(x, axes)", X, axes=ints(1, -1))
for op in ["ArgMax<axis=2>", "ArgMin<keepdims=0>", "Softmax<axis=1>", "LogSoftmax", "Dropout"]:
    case(f"y = {op}(x)", X)
for op in ["GlobalAveragePool", "GlobalMaxPool", "LRN<size=3>", "Transpose<perm=[2,0,3,1]>"]:
    case(f"y = {op}(x)", X)
for op in ["MaxPool", "AveragePool", "AveragePool"]:
    counted = ", count_include_pad=1" if len(CASES) % 2 and op != "MaxPool" else ""
    case(f"y = {op}<kernel_shape=[3,2], strides=[2,1], pads=[2,0,1,1]{counted}>(x)", X)
for mode in ["constant", "reflect", "edge"]:
    case(f'y = Pad<mode="{mode}">(x, pads)', X, pads=ints(0, 0, 1, 2, 0, 0, 3, 0))
    case(f'y = Pad<mode="{mode}">(x, pads)', M, pads=ints(1, 2, 0, 1))
for mode in ["nearest", "linear"]:
    case(f'y = Resize<mode="{mode}">(x, , scales)', X, scales=np.float32([1, 1, 2, 3]))
for to in (3, 6, 7, 9, 10, 11):
    case(f"y = Cast<to={to}>(x)", M * 9)

case("y = Softplus(x)", M * 100)
case("y = IsNaN(x)", np.float32([1, np.nan, np.inf]))
case("y = Round(x)", np.float32([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5]))
case("y = Max(x, c)", M, c=np.float32(0.5))
case("y = Add(x, c)", M.astype(np.float16), c=np.float16([1.5]))
case("y = Add(x, c)", WHOLE.astype(np.uint8), c=np.uint8([200]))
case("y = ReduceMax(x, axes)", MASKED, axes=ints(1))
case("y = PRelu(x, slope)", X, slope=C.reshape(4, 1, 1))
case("y = MaxPool<kernel_shape=[2,2], dilations=[2,2], ceil_mode=1, strides=[2,2]>(x)", X)
case("y = Conv<pads=[1,0,2,1], strides=[2,1], group=2>(x, w, b)", X, w=floats(4, 2, 3, 2), b=C)
case("y = Conv<dilations=[2]>(x, w)", X[:, :, 0], w=floats(3, 4, 2))
case(
    "y = ConvTranspose<pads=[1,0,0,0], strides=[2,2], output_padding=[1,1]>(x, w)",
    X,
    w=floats(4, 2, 3, 3),
)
case("y = ConvTranspose<group=2, strides=[2,1]>(x, w)", X, w=floats(4, 1, 2, 2))
case("y = Gemm<transA=1, alpha=0.5>(x, w, b)", M, w=floats(3, 4), b=C)
case("y = Gemm<transB=1>(x, w, b)", M, w=floats(4, 5), b=C)
case("y = MatMul(x, u)", X, floats(4, 7, 2))
case("y = BatchNormalization(x, g, b, m, s)", X, g=C, b=floats(4), m=floats(4), s=P[0, :4])
case("y = InstanceNormalization(x, g, b)", X, g=C, b=floats(4))
case("y = LayerNormalization(x, g)", M, g=floats(5))
case("y = Reshape(x, shape)", X, shape=ints(0, -1, 7))
case("y = Concat<axis=-1>(x, u)", M, P)
case("y, z = Split<axis=1>(x, sizes)", M, outputs="yz", sizes=ints(1, 4))
case("y = Slice(x, a, b, axes)", X, a=ints(1, -5), b=ints(99, -1), axes=ints(1, 3))
case("y = Slice(x, a, b, axes, steps)", X, a=ints(-1), b=ints(-99), axes=ints(3), steps=ints(-3))
case("y = Slice(x, u, v)", X, ints(1, -3), ints(99, -1))
case("y = Gather<axis=2>(x, u)", X, ints([0, -1], [2, 2]))
case("y = GatherElements<axis=1>(x, u)", M, ints([0, -1], [2, 2]))
case("y = ScatterND(x, u, v)", M, ints([0, -1], [2, 2]), C[:2])
case("y = Tile(x, repeats)", M, repeats=ints(2, 3))
case("y = Expand(x, shape)", M, shape=ints(2, 1, 1))
case("y = ConstantOfShape<value=int32[1] {7}>(x)", ints(2, 3))
case("y = ConstantOfShape(x)", ints(2, 0))
case("y = Constant<value=float[2] {1, 2}>()", M)
case("y = Range(x, u, v)", np.int32(10), np.int32(6), np.int32(-3))
case("y = Where(x, u, c)", M[0] > 0, M, c=np.float32(2))
case("y = NonZero(x)", np.maximum(X, 0))
case("y = CumSum<reverse=1, exclusive=1>(x, axis)", M, axis=np.int64(1))
case("y, z = TopK<largest=0>(x, k)", M, outputs="yz", k=ints(2))
case("y, z = RNN<hidden_size=4>(x, w, r, b)", SEQUENCE, outputs="yz", **recurrent(1))
case("y = GRU<hidden_size=4>(x, w, r, b, u)", SEQUENCE, np.int32([5, 2]), **recurrent(3))
case('y = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b)', SEQUENCE, **recurrent(4, 2))
case("y = LSTM<hidden_size=4>(x, w, r, b)", floats(70, 2, 3), **recurrent(4))
for choice in (True, False):
    sides = "then_branch = a () => (t) { t = Neg(u) }, else_branch = b () => (e) { e = Exp(u) }"
    case(f"y = If<{sides}>(x)", np.array(choice), M)


def source_of(nodes, feeds, outputs, weights, folder):
    names = {"float32": "float"}
    inputs = [
        f"{names.get(x.dtype.name, x.dtype)}{list(x.shape) or ''} {n}" for n, x in feeds.items()
    ]
    graph = f"({','.join(inputs)}) => ({','.join(outputs)}) {{ {nodes} }}"
    return save_model(folder / "model.onnx", graph, 20, **weights)


@pytest.mark.parametrize("name", CASES)
def test_operator(name, caffe2, tmp_path):
    source, nets = source_of(*CASES[name], tmp_path), tmp_path / "out.caffe2"
    feeds = {key: np.asarray(x) for key, x in CASES[name][1].items()}
    pippin("convert", source, "-o", nets)
    expected = ort_run(source, *feeds.values())
    for results in (caffe2.run(nets, feeds, check=True), run(nets, feeds, tmp_path).values()):
        for got, want in zip(results, expected, strict=True):
            assert got.dtype == want.dtype
            assert_close(got, want)


def test_free_sizes(caffe2, tmp_path):
    graph = """(float[n,2,3] x) => (y, z) {
        y = GRU<hidden_size=4>(x, w, r, b) z = Slice(x, first, last) }"""
    source = save_model(tmp_path / "m.onnx", graph, first=ints(2), last=ints(-1), **recurrent(3))
    pippin("convert", source, "-o", tmp_path / "out.caffe2", "--shape=x=1..9x2x3")
    for x in (floats(1, 2, 3), floats(7, 2, 3)):
        got = caffe2.run(tmp_path / "out.caffe2", {"x": x}, check=True)
        for ours, want in zip(got, ort_run(source, x), strict=True):
            assert_close(ours, want)


def test_random_draws(caffe2, tmp_path):
    nodes = """y = RandomNormal<shape=[9000], mean=2.0, scale=3.0>()
        z = Multinomial<sample_size=9000>(x)"""
    feeds = {"x": np.log(np.float32([[0.2, 0.8]]))}
    pippin("convert", source_of(nodes, feeds, "yz", {}, tmp_path), "-o", tmp_path / "out.caffe2")
    normal, classes = caffe2.run(tmp_path / "out.caffe2", feeds, check=True)
    np.testing.assert_allclose([normal.mean(), normal.std()], [2, 3], atol=0.2)
    np.testing.assert_allclose(classes.mean(), 0.8, atol=0.03)


@pytest.mark.parametrize(
    ("nodes", "x", "reason"),
    [
        ("y = Add(x, x)", np.uint64([1]), "no u64"),
        ("y = Mod<fmod=1>(x, x)", M, "remainder"),
        ("c = Constant<value=double {0.1}>() y = Cast<to=11>(x) z = Add(y, c)", M, "precision"),
    ],
)
def test_refusals(nodes, x, reason, tmp_path):
    source = source_of(nodes, {"x": x}, nodes.split(" = ")[-2][-1], {}, tmp_path)
    with pytest.raises(Refused, match=reason) as refusal:
        pippin("convert", source, "-o", tmp_path / "out.caffe2")
    assert refusal.value.status == UNSUPPORTED
