"""Nets that Caffe2 built, in Pippin against real Caffe2."""

import re

import numpy as np
import pytest

from apple import load_program
from cli import BAD_INPUT, ROOT, UNSUPPORTED, Refused, assert_close, pippin, run
from small_onnx import checked_run

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


X, M, P, C = (
    floats(2, 4, 7, 4),
    floats(3, 5),
    random.uniform(0.1, 0.9, (3, 5)).astype("f"),
    floats(4),
)
WHOLE = random.integers(-9, 9, (3, 5), np.int32)
FILLS = {"float32": "", "float64": "Double", "int32": "Int", "int64": "Int64", "bool": "Bool"}
CASES = {}


def fill(name, array):
    arguments = {"shape": array.shape, "values": array.ravel().tolist()}
    return f"GivenTensor{FILLS[array.dtype.name]}Fill", [], [name], arguments


def case(kind, x, *weights, results=1, spare=0, **arguments):
    """One operator. `spare` counts the by-products that it must be given names for."""
    init = [fill(f"w{i}", np.asarray(w)) for i, w in enumerate(weights)]
    inputs, outputs = ["x", *(op[2][0] for op in init)], [f"y{i}" for i in range(results + spare)]
    CASES[f"{kind}-{len(CASES)}"] = init, [(kind, inputs, outputs, arguments)], x, outputs[:results]


for kind in [
    "Abs",
    "Acos",
    "Asin",
    "Atan",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Log",
    "Reciprocal",
    "Rsqrt",
    "Sin",
    "Sinh",
    "Sqrt",
    "Tan",
]:
    case(kind, P)
for kind in [
    "Ceil",
    "Floor",
    "IsNaN",
    "Negative",
    "Relu",
    "Sigmoid",
    "Sign",
    "Softplus",
    "Softsign",
    "Swish",
    "Tanh",
    "Elu",
]:
    case(kind, M * 3)
for kind in [
    "Gelu",
    "HardSigmoid",
    "LeakyRelu",
    "Selu",
    "Sqr",
    "ThresholdedRelu",
    "Alias",
    "Copy",
    "StopGradient",
]:
    case(kind, M * 3)
for kind in [
    "Softmax",
    "Normalize",
    "Flatten",
    "FlattenToVec",
    "Transpose",
    "NCHW2NHWC",
    "NHWC2NCHW",
    "Shape",
    "Size",
]:
    case(kind, X)
for kind in [
    "ArgMax",
    "ArgMin",
    "ReduceMax",
    "ReduceL2",
    "ReduceBackMean",
    "ReduceFrontSum",
    "ReduceBackMax",
]:
    case(kind, X)
for kind in ["ReduceSum", "ReduceMean", "ReduceMin", "ReduceL1"]:
    case(kind, X, axes=[1, 3], keepdims=0)
for kind in ["Add", "Sub", "Mul", "Div", "LT", "GE"]:
    case(kind, X, C)
    case(kind, X, C, broadcast=1, axis=1)
for kind in ["Max", "Min", "Mean", "Sum", "Pow"]:
    case(kind, P, M)
for kind in ["EQ", "NE", "LE", "GT", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
    case(kind, WHOLE, WHOLE[0])
for kind in ("And", "Or", "Xor"):
    case(kind, M > 0, P > 0.5)

for order in ("NCHW", "NHWC"):
    case("Conv", X, floats(4, 4, 4, 4), C, kernel=4, stride=2, pad=1, order=order)
    case("Conv", X, floats(2, 2, 2, 2), kernels=[2, 2], pads=[1, 0, 0, 2], group=2, order=order)
    case("Conv", X, floats(3, 4, 4, 4), kernel=4, stride_h=1, stride_w=3, legacy_pad=2, order=order)
    case("ConvTranspose", X, floats(4, 4, 4, 4), C, kernel=4, stride=2, pad=1, adj=1, order=order)
    for kind in ("MaxPool", "AveragePool"):
        case(kind, X, kernel=3, stride=2, pad_t=1, pad_l=0, pad_b=2, pad_r=1, order=order)
        case(kind, X, kernel=3, stride=2, legacy_pad=3, order=order)
        case(kind, X, kernel=2, stride=2, pad=1, legacy_pad=3, order=order)
        case(kind, X, global_pooling=1, order=order)
    case("AveragePool", X, kernel=3, pad=1, count_include_pad=1, order=order)
    for mode in ("constant", "reflect", "edge"):
        case("PadImage", X, pads=[1, 2, 0, 3], mode=mode, value=2.0, order=order)
    case("SpatialBN", X, C, floats(4), floats(4), P[0, :4], is_test=1, order=order)
    case("InstanceNorm", X, C, floats(4), order=order)
    case("GroupNorm", X, C, floats(4), group=2, spare=2, order=order)
    case("AffineChannel", X, C, floats(4), order=order)
    case("LRN", X, size=3, alpha=0.5, beta=0.75, bias=2.0, spare=1, order=order)
    case("PRelu", X, C, order=order)
    case("ChannelShuffle", X, group=2, order=order)
    case("ResizeNearest", X, height_scale=1.5, width_scale=2.0, order=order)
    case("Concat", X, X, results=2, order=order)
    case("Split", X, results=2, order=order)

case("Conv", X[0], floats(2, 7, 2), kernels=[2], dilations=[2])
case("UpsampleBilinear", X, height_scale=2.0, width_scale=1.5)
case("LayerNorm", X, axis=2, spare=2)
case("FC", X, floats(4, 4, 7, 4), C)
case("FC", X, floats(4, 4), C, axis=3)
case("FCTransposed", M, floats(5, 4), C)
case("MatMul", M, P, trans_a=1)
case("BatchMatMul", X, floats(4, 2, 4), trans_b=1, broadcast=1)
case("Dropout", X, is_test=1, spare=1)
case("Clip", M, min=-0.5)
case("Scale", M, scale=3.0)
case("Pow", M, exponent=3.0)
case("Gelu", M, fast_gelu=1)
case("Not", M > 0)
case("Mod", WHOLE, divisor=4)
case("Mod", WHOLE, divisor=4, sign_follow_divisor=1)
case("Where", M > 0, M, P)
case("Cast", M * 9, to=2)
case("Reshape", X, shape=[0, -1, 2], results=2)
case("Reshape", X, np.int64([-1, 0]), spare=1)
case("ResizeLike", M, P.T)
case("Squeeze", X[:1], dims=[0])
case("ExpandDims", M, dims=[0, 2])
case("Concat", M, P, axis=1, add_axis=1, spare=1)
case("Split", M, axis=1, split=[1, 4], results=2)
case("Slice", X, starts=[0, 0, 2, 0], ends=[-1, -1, -2, -1])
case("Slice", M, np.int32([0, -3]), np.int32([-1, 5]))
case("Expand", M, np.int64([2, -1, 1]))
case("Tile", M, tiles=2, axis=1)
case("Gather", X, np.int32([[1, -1]]))
case("BatchGather", X, np.int64([3, 0]))
case("BooleanMask", M, [True, False, True], results=2)
case("TopK", M, k=2, results=2)
case("Range", np.float32([4.5]))
case("ConstantFill", M, value=7, extra_shape=[2])


def build(caffe2, folder, init, predict, outputs, inputs=None):
    nets = folder / "model.caffe2"
    nets.mkdir()
    inputs = inputs or ["x", *(op[2][0] for op in init if op[2] != ["x"])]
    caffe2.ask("build", folder=nets, init=init, predict=predict, inputs=inputs, outputs=outputs)
    return nets


@pytest.mark.parametrize("name", CASES)
def test_operator(name, caffe2, tmp_path):
    init, predict, x, outputs = CASES[name]
    if x.dtype != np.float32:  # Nothing in a plain net tells an input's type.
        init, x = [*init, fill("whole", x)], M
        predict = [(kind, ["whole", *inputs[1:]], *rest) for kind, inputs, *rest in predict]
        predict, outputs = [*predict, ("Relu", ["x"], ["z"], {})], [*outputs, "z"]
    nets = build(caffe2, tmp_path, init, predict, outputs)
    results = run(nets, {"x": x}, tmp_path).values(), caffe2.run(nets, {"x": x})
    for got, want in zip(*results, strict=True):
        assert got.dtype == want.dtype
        assert_close(got, want)


def test_an_old_model_becomes_core_ml_and_onnx(caffe2, tmp_path):
    """Channels last, blobs reused in place, and a placeholder for the input."""
    weights = {"w": floats(3, 2, 2, 4), "b": floats(3), "fc": floats(4, 18), "c": C}
    init = [*map(fill, weights, weights.values()), ("ConstantFill", [], ["x"], {"shape": [1]})]
    predict = [
        ("Conv", ["x", "w", "b"], ["a"], {"kernel": 2, "order": "NHWC", "exhaustive_search": 1}),
        ("Relu", ["a"], ["a"], {}),
        ("MaxPool", ["a"], ["p"], {"kernel": 2, "stride": 2, "legacy_pad": 3, "order": "NHWC"}),
        ("Dropout", ["p"], ["p", "mask"], {"is_test": 1}),
        ("FC", ["p", "fc", "c"], ["a"], {}),
        ("Softmax", ["a"], ["y"], {}),
    ]
    nets = build(caffe2, tmp_path, init, predict, ["y"])
    (want,) = caffe2.run(nets, {"x": X})
    with pytest.raises(Refused, match="--shape x="):
        pippin("convert", nets, "-o", tmp_path / "out.onnx")
    for name in ("out.onnx", "out.mlpackage"):
        pippin("convert", nets, "-o", tmp_path / name, "--shape=x=2x4x7x4", "--precision=fp32")
    load_program(tmp_path / "out.mlpackage")
    assert_close(run(tmp_path / "out.mlpackage", {"x": X}, tmp_path)["y"], want)
    assert_close(checked_run(tmp_path / "out.onnx", X)[0], want)


def test_loops_and_branches(caffe2, tmp_path):
    test = [("ReduceSum", ["y"], ["sum"], {"keepdims": 0}), ("LT", ["sum", "most"], ["go"], {})]
    predict = [
        ("Abs", ["x"], ["y"], {}),
        ("ConstantFill", [], ["go"], {"dtype": 5, "value": 1}),
        (
            "While",
            ["go", "y"],
            ["y"],
            {"cond_net": test, "loop_net": [("Add", ["y", "y"], ["y"], {})]},
        ),
        ("EQ", ["x", "y"], ["same"], {}),
        ("If", ["same"], ["y"], {"then_net": [("Negative", ["y"], ["y"], {})]}),
    ]
    nets = build(caffe2, tmp_path, [fill("most", np.array(50, np.float32))], predict, ["y"])
    for x in np.float32([[3], [70]]):
        assert_close(run(nets, {"x": x}, tmp_path)["y"], caffe2.run(nets, {"x": x})[0])


def test_a_stylizer_is_read_between_its_ends(caffe2, tmp_path):
    init = [fill("mean", C[:3]), fill("slope", C[1:]), ("ConstantFill", [], ["x"], {"shape": [1]})]
    predict = [
        ("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", ["x", "mean"], ["b"], {"noise_std": 5.0}),
        ("PRelu", ["b", "slope"], ["b"], {}),
        ("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", ["b", "mean"], ["y"], {}),
    ]
    nets, package, x = (
        build(caffe2, tmp_path, init, predict, ["y"]),
        tmp_path / "o.mlpackage",
        X[:1, :3],
    )
    done = pippin(
        "convert", nets, "-o", package, "--shape=b=1x3x7x4", "--precision=fp32", "--verify"
    )
    assert "stylizer" in done.stderr
    (got,) = run(package, {"b": x}, tmp_path).values()
    assert_close(got, np.where(x < 0, x * C[1:, None, None], x))


@pytest.mark.parametrize(
    ("init", "op", "status", "words"),
    [
        ([], ("Mystery", ["x"], ["y"], {}), UNSUPPORTED, "Mystery"),
        ([], ("Relu", ["x"], ["y"], {"slope": 2}), UNSUPPORTED, "'slope'"),
        ([], ("Dropout", ["x"], ["y", "mask"], {}), UNSUPPORTED, "training"),
        ([], ("Dropout", ["x"], ["z", "y"], {"is_test": 1}), UNSUPPORTED, "output 1"),
        (
            [("GaussianFill", [], ["w"], {"shape": [1]})],
            ("Add", ["x", "w"], ["y"], {}),
            UNSUPPORTED,
            "random",
        ),
        ([], ("MaxPool", ["x"], ["y"], {}), BAD_INPUT, "'kernel'"),
        ([], ("MaxPool", ["x"], ["y"], {"kernel": 2, "stride": 0}), BAD_INPUT, "positive"),
        ([], ("Scale", ["x"], ["y"], {"scale": 2}), BAD_INPUT, "not a float"),
        ([], ("Add", ["x"], ["y"], {}), BAD_INPUT, "input 1"),
        ([], ("Relu", ["x"], ["z"], {}), BAD_INPUT, "'y'"),
    ],
)
def test_refusals(init, op, status, words, caffe2, tmp_path):
    with pytest.raises(Refused, match=words) as refusal:
        run(build(caffe2, tmp_path, init, [op], ["y"]), {"x": X}, tmp_path)
    assert refusal.value.status == status


def test_damage_never_crashes(caffe2, tmp_path):
    init, predict, x, outputs = next(c for name, c in CASES.items() if name.startswith("Conv-"))
    path = build(caffe2, tmp_path, init, predict, outputs) / "predict_net.pb"
    whole, refusals = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x45]) + whole[place + 1 :])
        try:
            run(path.parent, {"x": x}, tmp_path)
        except Refused:
            refusals += 1
    assert refusals > len(whole) / 2


def test_field_numbers(caffe2):
    theirs, text = caffe2.ask("schema"), (ROOT / "src/formats/caffe2/schema.h").read_text()
    messages = re.findall(r"namespace (\w+) \{\n(constexpr int.*?);", text, re.DOTALL)
    assert len(messages) == 4
    for message, body in messages:
        fields = theirs[message.title().replace("_", "")]
        for name, number in re.findall(r"k(\w+) = (\d+)", body):
            assert fields[re.sub(r"(?<!^)([A-Z])", r"_\1", name).lower()] == int(number)
    for code, name in re.findall(r"\{(\d+), DType::k(\w+)\}", text):
        assert theirs["types"][
            {"Float32": "FLOAT", "Float64": "DOUBLE"}.get(name, name.upper())
        ] == int(code)
