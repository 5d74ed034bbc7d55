"""What the node tests leave out: old opsets, onnxruntime's own ops, and the forms of a file."""

import math
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization import quantize_dynamic

import pippin
from cli import ROOT, assert_close
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def levels(*shape, dtype=np.uint8):
    return RNG.integers(0, 100, shape).astype(dtype)


def ints(values):
    return np.array(values, np.int32)


SCALE, ZERO = np.float32(0.05), np.uint8(40)
Q = (SCALE, ZERO)
MICROSOFT = [
    ("Attention", [reals(2, 3, 8), reals(8, 24), reals(24), ints([3, 2])], {"num_heads": 2}),
    ("Attention", [reals(1, 3, 8), reals(8, 24), reals(24)], {"num_heads": 2, "unidirectional": 1}),
    ("MultiHeadAttention", [reals(2, 3, 8), reals(2, 5, 8), reals(2, 5, 8)], {"num_heads": 2}),
    *(
        (
            "MultiHeadAttention",
            [reals(2, queries, 8), reals(2, 5, 8), reals(2, 5, 8)],
            {"num_heads": 2, "unidirectional": 1},
        )
        for queries in (1, 3)
    ),
    (
        "GroupQueryAttention:3",
        [
            reals(1, 1, 32),
            *(reals(1, 1, 16) for _ in "kv"),
            *(reals(1, 2, 3, 8) for _ in "kv"),
            ints([3]),
            ints(4),
        ],
        {"num_heads": 4, "kv_num_heads": 2},
    ),
    ("RotaryEmbedding", [reals(1, 2, 3, 8), np.array([[2, 0, 1]]), reals(4, 4), reals(4, 4)], {}),
    *(
        (
            "GroupQueryAttention:3",
            [
                reals(1, 3, 32),
                *(reals(1, 3, 16) for _ in "kv"),
                None,
                None,
                ints([2]),
                ints(3),
                *more,
            ],
            {"num_heads": 4, "kv_num_heads": 2, **attributes},
        )
        for more, attributes in (
            ([None] * 4 + [reals(4)], {"local_window_size": 2}),
            ([], {"smooth_softmax": 1}),
        )
    ),
    *(
        (
            "MRotaryEmbedding",
            [reals(1, 2, 3, 12), RNG.integers(0, 4, (3, 1, 3)), reals(4, 6), reals(4, 6)],
            {"mrope_section": [3, 2, 1], "mrope_layout": layout},
        )
        for layout in (0, 1)
    ),
    *(
        (
            "MoE",
            [
                reals(1, 3, 8),
                reals(3, 4),
                reals(4, inner, 8),
                reals(4, inner),
                reals(4, 8, 6),
                reals(4, 8),
            ],
            {"k": 2, **attributes},
        )
        for inner, attributes in (
            (6, {"activation_type": "gelu"}),
            (6, {"activation_type": "silu", "normalize_routing_weights": 1}),
            (12, {"activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 2.0}),
        )
    ),
    *(
        (
            "QMoE",
            [
                *(reals(3, 32), reals(3, 4)),
                *(levels(4, 64, 4 * bits), reals(4, 64, *blocks) / 99, reals(4, 64)),
                *(levels(4, 32, 4 * bits), reals(4, 32, *blocks) / 99, reals(4, 32)),
            ],
            {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": bits}
            | more,
        )
        for bits, blocks, more in (
            (4, (), {}),
            (4, (2,), {"block_size": 16, "normalize_routing_weights": 1}),
            (8, (), {"normalize_routing_weights": 1}),
        )
    ),
    *(
        (
            "MatMulBnb4",
            [reals(2, 9), levels(23) * 2 + levels(23) % 2, reals(3)],
            {"K": 9, "N": 5, "block_size": 16, "quant_type": kind},
        )
        for kind in (0, 1)
    ),
    *(
        (
            "MatMulNBits",
            [reals(2, 32), levels(3, 2, 8), reals(6), levels(3), ints(groups)],
            {"K": 32, "N": 3, "block_size": 16, "bits": 4},
        )
        for groups in (RNG.permutation(32) // 16, RNG.permutation(32) // 20)
    ),
    (
        "GatherBlockQuantized",
        [levels(5, 12), np.array([3, 0]), reals(5, 2), levels(5, 1)],
        {"block_size": 16, "bits": 4},
    ),
    ("Inverse", [reals(2, 4, 4)], {}),
    ("CDist", [reals(2, 4), reals(3, 4)], {"metric": "euclidean"}),
    ("ExpandDims", [reals(2, 4), ints(-2)], {}),
    ("GatherND", [reals(3, 4), np.array([[2], [0]])], {}),
    ("Pad", [reals(2, 3), np.array([0, 2, 1, 0]), reals(1)], {}),
    ("NhwcMaxPool", [levels(1, 4, 5, 2)], {"kernel_shape": [2, 2], "strides": [2, 1]}),
    ("MatMulInteger16", [levels(2, 3, dtype=np.int16), -levels(3, 4, dtype=np.int16)], {}),
    ("UnfoldTensor", [reals(2, 7, 3)], {"dim": 1, "size": 3, "step": 2}),
    ("Unique:3", [np.float32([2, 1, 1, 3, 2])], {}),
    *(
        (
            "CropAndResize",
            [
                reals(2, 2, 5, 6),
                RNG.uniform(0, 1.1, (3, 4)).astype(np.float32),
                ints([1, 0, 1]),
                ints([3, 2]),
            ],
            {"mode": mode, "extrapolation_value": 7.0},
        )
        for mode in ("bilinear", "nearest")
    ),
    ("ScaledSiLU", [reals(2, 5)], {"alpha": 0.5}),
    ("GatedAdd", [reals(2, 5), reals(2, 5), reals(2, 1)], {}),
    ("GatedRMSNorm", [reals(1, 2, 8), reals(4), reals(1, 2, 8)], {}),
    ("BranchwiseRMSNorm", [reals(2, 6), reals(3)], {"num_branches": 2}),
    ("HyperConnectionPreMix", [reals(2, 3, 4), reals(2, 3)], {"reduction_scale": 0.5}),
    ("HyperConnectionPostMix", [reals(2, 3, 4), reals(2, 4), reals(2, 3), reals(2, 3, 3)], {}),
    ("EngramGate:2", [reals(1, 2, 3, 4), reals(1, 2, 3, 4), reals(1, 2, 4), *reals(3, 3, 4)], {}),
    ("LinearAttentionGate:2", [reals(1, 2, 3), reals(3), reals(3), reals(1, 2, 3)], {}),
    ("CausalConvWithState:2", [reals(1, 3, 5), reals(3, 1, 3), reals(3), reals(1, 3, 2)], {}),
    *(
        (
            "LinearAttention:2",
            [*reals(2, 1, 3, 4 * queries), reals(1, 3, 6), reals(1, 2, 4, 3), *reals(2, 1, 3, 2)],
            {"q_num_heads": queries, "kv_num_heads": 2},
        )
        for queries in (1, 2)
    ),
    ("BiasGelu", [reals(2, 5), reals(5)], {}),
    ("FastGelu", [reals(2, 5), reals(5)], {}),
    ("Gelu", [reals(2, 5)], {}),
    ("QuickGelu", [reals(2, 5)], {"alpha": 1.5}),
    ("SkipLayerNormalization", [reals(1, 2, 6), reals(1, 2, 6), reals(6), reals(6), reals(6)], {}),
    ("SkipSimplifiedLayerNormalization", [reals(1, 2, 6), reals(1, 2, 6), reals(6)], {}),
    (
        "EmbedLayerNormalization:2",
        [
            ints([[1, 3]]),
            ints([[0, 1]]),
            reals(5, 4),
            reals(3, 4),
            reals(2, 4),
            reals(4),
            reals(4),
            ints([[1, 0]]),
        ],
        {},
    ),
    ("FusedMatMul", [reals(2, 4, 3), reals(2, 4, 5)], {"alpha": 0.5, "transA": 1}),
    ("FusedGemm", [reals(2, 3), reals(3, 4), reals(4)], {"activation": "Relu"}),
    (
        "FusedConv",
        [reals(1, 2, 5, 5), reals(3, 2, 3, 3), reals(3)],
        {"activation": "Clip", "activation_params": [0.0, 1.0]},
    ),
    (
        "MatMulNBits",
        [reals(2, 32), levels(3, 2, 8), reals(6)],
        {"K": 32, "N": 3, "bits": 4, "block_size": 16},
    ),
    ("MatMulIntegerToFloat", [levels(2, 3), levels(3, 4), SCALE, SCALE, ZERO, ZERO], {}),
    ("DynamicQuantizeMatMul", [reals(2, 3), levels(3, 4), *Q], {}),
    ("QLinearAdd", [levels(2, 3), *Q, levels(3), *Q, *Q], {}),
    ("QLinearMul", [levels(2, 3), *Q, levels(3), *Q, *Q], {}),
    ("QLinearSigmoid", [levels(2, 3), *Q, np.float32(1 / 256), np.uint8(0)], {}),
    ("QLinearLeakyRelu", [levels(2, 3), *Q, *Q], {"alpha": 0.25}),
    ("QLinearGlobalAveragePool", [levels(1, 2, 3, 3), *Q, *Q], {}),
    ("QLinearConcat", [*Q, levels(2, 3), *Q, levels(2, 2), np.float32(0.15), ZERO], {"axis": 1}),
    (
        "QGemm",
        [levels(2, 3), *Q, levels(3, 4), *Q, levels(4, dtype=np.int32), np.float32(0.3), ZERO],
        {},
    ),
    ("QLinearAveragePool", [levels(1, 2, 4, 4), *Q, *Q], {"kernel_shape": [3, 3]}),
    (
        "QLinearSoftmax",
        [levels(2, 5), *Q, np.float32(1 / 256), np.uint8(0)],
        {"axis": -1, "opset": 13},
    ),
    (
        "QLinearWhere",
        [levels(2, 3) > 50, levels(2, 3), *Q, levels(2, 3), np.float32(0.1), ZERO, *Q],
        {},
    ),
    ("QLinearConv", [levels(1, 2, 4, 4), *Q, levels(3, 2, 3, 3), *Q, np.float32(0.7), ZERO], {}),
    ("QuantizeLinear", [reals(2, 3), *Q], {}),
    ("DequantizeLinear", [levels(2, 3), *Q], {}),
    (
        "QAttention",
        [
            levels(1, 3, 8),
            levels(8, 24),
            reals(24),
            np.float32(0.01),
            np.float32(0.01),
            ints([2]),
            ZERO,
            ZERO,
        ],
        {"num_heads": 2},
    ),
    (
        "GatherBlockQuantized",
        [levels(4, 32), np.array([3, 0]), reals(4, 2)],
        {"block_size": 16, "bits": 8},
    ),
    ("TransposeMatMul", [reals(2, 3), reals(4, 3)], {"transB": 1}),
    ("Trilu", [reals(3, 4), np.array(1)], {"upper": 0}),
    ("GridSample", [reals(1, 2, 3, 4), reals(1, 2, 2, 2)], {"padding_mode": "border"}),
]
OLD = [
    (11, "Softmax", [reals(2, 3, 4)], {"axis": 1}),
    (11, "Hardmax", [reals(2, 3, 4)], {"axis": 1}),
    (7, "Upsample", [reals(1, 2, 3, 3)], {"mode": "linear", "scales": [1.0, 1.0, 2.0, 2.0]}),
    (10, "Resize", [reals(1, 1, 4, 5), np.float32([1, 1, 0.6, 1.5])], {}),
    (9, "Slice", [reals(4, 5)], {"starts": [1], "ends": [-1], "axes": [1]}),
    (9, "Pad", [reals(2, 3)], {"pads": [1, 0, 0, 2], "value": 3.0}),
    (9, "Clip", [reals(6)], {"min": -0.5}),
    (9, "TopK:2", [reals(3, 5)], {"k": 2}),
    (11, "Split:2", [reals(3, 5)], {"split": [2, 3], "axis": 1}),
    (7, "ImageScaler", [reals(1, 2, 3, 3)], {"scale": 2.0, "bias": [1.0, -1.0]}),
    (7, "Crop", [reals(1, 1, 5, 6)], {"border": [1, 0, 2, 1]}),
    (7, "Affine", [reals(4)], {"alpha": 2.0, "beta": 0.5}),
    (9, "DynamicSlice", [reals(4, 5), np.array([1]), np.array([3]), np.array([1])], {}),
]


def one_node(op, arrays, attributes, opset, domain=""):
    """The first operand that is not a scalar is the input, and the others are weights."""
    op, _, count = op.partition(":")
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    outputs = [f"y{i}" for i in range(int(count or 1))]
    first = next(i for i, array in enumerate(arrays) if array.ndim)
    first += op == "GatherBlockQuantized"  # Its table comes before its indices.
    x = arrays[first]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        "one",
        [
            helper.make_tensor_value_info(
                names[first], helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
            )
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [
            numpy_helper.from_array(np.asarray(a), names[i])
            for i, a in enumerate(arrays)
            if i != first and a is not None
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets), {names[first]: x}


def assert_like_onnxruntime(model, feeds, folder):
    expected = ort_run(model.SerializeToString(), *feeds.values())
    pippin.convert(model, folder / "m.mlpackage", precision="fp32")
    for runnable in (model, folder / "m.mlpackage"):
        for got, want in zip(pippin.load(runnable).predict(feeds).values(), expected, strict=True):
            assert_close(got, want)


@pytest.mark.parametrize(
    ("op", "arrays", "attributes"), MICROSOFT, ids=[row[0] for row in MICROSOFT]
)
def test_onnxruntime_op(op, arrays, attributes, tmp_path):
    assert_like_onnxruntime(*one_node(op, arrays, attributes, 18, "com.microsoft"), tmp_path)


@pytest.mark.parametrize(("opset", "op", "arrays", "attributes"), OLD, ids=[row[1] for row in OLD])
def test_old_op(opset, op, arrays, attributes, tmp_path):
    assert_like_onnxruntime(*one_node(op, arrays, attributes, opset), tmp_path)


def silu_of_group_norm(x, gamma, beta):
    groups = x.reshape(1, -1, 2, 2)
    y = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(
        groups.var((1, 3), keepdims=True) + 1e-5
    )
    y = y.reshape(x.shape) * gamma + beta
    return y / (1 + np.exp(-y))


def split_gelu(x, bias):
    left, right = np.split(x + bias, 2, axis=-1)
    return left * right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2


# onnxruntime has these for GPUs alone, or not at all.
WITHOUT_KERNELS = [
    ("BiasAdd", [reals(1, 3, 4), reals(4), reals(1, 3, 4)], {}, lambda x, b, skip: x + b + skip),
    ("BiasSplitGelu", [reals(1, 3, 8), reals(8)], {}, split_gelu),
    (
        "GroupNorm",
        [reals(1, 3, 5, 4), reals(4), reals(4)],
        {"groups": 2, "activation": 1},
        silu_of_group_norm,
    ),
    (
        "QLinearReduceMean",
        [levels(2, 5), *Q, *Q],
        {"axes": [1], "keepdims": 0},
        lambda x, *_: np.rint(x.mean(1)),
    ),
    (
        "ConstantFill",
        [reals(2, 3)],
        {"value": 1.5, "extra_shape": [2]},
        lambda x: np.full((2, 3, 2), 1.5),
    ),
]


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "formula"),
    WITHOUT_KERNELS,
    ids=[row[0] for row in WITHOUT_KERNELS],
)
def test_op_against_numpy(op, arrays, attributes, formula):
    opset, domain = (8, "") if op == "ConstantFill" else (18, "com.microsoft")
    model, feeds = one_node(op, arrays, attributes, opset, domain)
    (got,) = pippin.load(model).predict(feeds).values()
    assert_close(got.astype(np.float32), formula(*arrays))


GGUF_BLOCKS = {
    **{"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36},
    **{"q4_k": 144, "q5_k": 176, "q6_k": 210, "iq4_nl": 18, "mxfp4": 17},
}


@pytest.mark.parametrize("kind", GGUF_BLOCKS)
def test_gguf_blocks(kind):
    data = RNG.integers(0, 256, 4 * GGUF_BLOCKS[kind], np.uint8)
    attributes = {"format": f"gguf:{kind}", "shape": [2, 512 if kind.endswith("_k") else 64]}
    model, feeds = one_node("DequantizePacked", [data], attributes, 29)
    (got,) = pippin.load(model).predict(feeds).values()
    np.testing.assert_allclose(got, ReferenceEvaluator(model).run(None, feeds)[0], rtol=1e-6)


def test_ops_laid_out_for_one_processor_say_where_they_come_from():
    model, feeds = one_node("ReorderInput", [reals(1, 8, 2, 2)], {}, 18, "com.microsoft.nchwc")
    with pytest.raises(pippin.UnsupportedError, match="ORT_ENABLE_EXTENDED"):
        pippin.load(model).predict(feeds)


def test_an_opset_that_is_too_new_is_refused():
    model, feeds = one_node("Relu", [reals(3)], {}, onnx.defs.onnx_opset_version() + 1)
    with pytest.raises(pippin.UnsupportedError, match="known up to opset"):
        pippin.load(model).predict(feeds)


def test_onnxruntime_range(tmp_path):
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18, "com.microsoft": 1]>
        m (float[3] x) => (float[3] y) <float start = {2}, float limit = {7}, float step = {2}> {
            r = com.microsoft.Range(start, limit, step)
            y = Add(x, r) }
    """)
    assert_like_onnxruntime(model, {"x": reals(3)}, tmp_path)


def test_dynamically_quantised_lstm(tmp_path):
    graph = """(float[5,1,8] x) => (float[5,2,1,6] y) {
        y = LSTM<hidden_size = 6, direction = "bidirectional">(x, w, r, b) }"""
    weights = {"w": reals(2, 24, 8) / 3, "r": reals(2, 24, 6) / 3, "b": reals(2, 48)}
    source, quantised = save_model(tmp_path / "m.onnx", graph, **weights), tmp_path / "q.onnx"
    quantize_dynamic(source, quantised, per_channel=True, reduce_range=True)
    assert onnx.load(quantised).graph.node[0].op_type == "DynamicQuantizeLSTM"
    x = reals(5, 1, 8)
    (got,) = pippin.load(quantised).predict({"x": x}).values()
    assert_close(got, ort_run(quantised, x)[0], atol=0.01)  # onnxruntime rounds x to bytes too.


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "words"),
    [
        ("CumSum", [reals(4), np.array(0)], {"reverse": 2}, "neither 0 nor 1"),
        ("ConvTranspose", [reals(1, 1, 3), reals(1, 1, 3)], {"output_shape": [8]}, "can fill"),
    ],
)
def test_what_runtimes_differ_on_is_refused(op, arrays, attributes, words):
    model, feeds = one_node(op, arrays, attributes, 18)
    with pytest.raises(pippin.Error, match=words):
        pippin.load(model).predict(feeds)


def test_calls_that_double_at_each_level_are_refused(tmp_path):
    header = '<domain: "own", opset_import: ["": 18, "own": 1]>'
    functions = [
        f"{header} F{i}(a) => (b) {{ t = own.F{i + 1}(a)  b = own.F{i + 1}(t) }}" for i in range(40)
    ]
    model = parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 18, "own": 1]>
        m (float[4] x) => (float[4] y) {{ y = own.F0(x) }}
        {" ".join(functions)} {header} F40(a) => (b) {{ b = Identity(a) }}
    """)
    with pytest.raises(pippin.Error, match="unfold into more than"):
        pippin.convert(model, tmp_path / "m.mlpackage")


def test_a_constant_that_doubles_is_not_folded_for_ever(tmp_path):
    joins = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(29))
    graph = f"(float[1] x) => (float[?] y) {{ {joins} y = Add(x, c29) }}"
    source = save_model(tmp_path / "m.onnx", graph, c0=reals(2))
    pippin.convert(source, tmp_path / "out.onnx", reexport=True)
    assert (tmp_path / "out.onnx").stat().st_size < 2 << 20


def test_local_function(tmp_path):
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18, "own": 1]>
        m (float[4] x) => (float[4] y) { t = own.Leak<slope = 0.5>(x)
             y = own.Leak<slope = 0.25>(t) }
        <domain: "own", opset_import: ["": 18]>
        Leak<slope>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
    """)
    assert_like_onnxruntime(model, {"x": reals(4)}, tmp_path)


def test_sparse_initializer_and_one_that_is_an_input(tmp_path):
    graph = "(float[2,3] x, float[3] w) => (float[2,3] y) { t = Add(x, s)  y = Mul(t, w) }"
    model = onnx.load(save_model(tmp_path / "m.onnx", graph, w=reals(3)))
    parts = numpy_helper.from_array(reals(2), "s"), numpy_helper.from_array(np.array([1, 5]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_like_onnxruntime(model, {"x": reals(2, 3)}, tmp_path)


def with_external_data(folder):
    graph = "(float[1,300] x) => (float[1,70] y) { y = MatMul(x, w) }"
    model = onnx.load(save_model(folder / "m.onnx", graph, w=reals(300, 70)))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data")
    return folder / "m.onnx"


def test_external_data_behind_links(tmp_path):
    """As in a Hugging Face cache."""
    x = reals(1, 300)
    (expected,) = ort_run(with_external_data(tmp_path), x)
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "m.data"):
        (tmp_path / "snapshot" / name).symlink_to(
            (tmp_path / name).rename(tmp_path / f"blob-{name[2]}")
        )
    assert_close(pippin.load(tmp_path / "snapshot/m.onnx").predict({"x": x})["y"], expected)


@pytest.mark.parametrize(
    ("location", "complaint"),
    [
        ("gone.data", "gone.data"),
        ("../m.data", "out of the model's folder"),
        ("{}/m.data", "out of the model's folder"),
    ],
)
def test_external_data_that_cannot_be_had(tmp_path, location, complaint):
    model = onnx.load(with_external_data(tmp_path), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(pippin.BadInputError, match=complaint):
        pippin.convert(tmp_path / "inner/m.onnx", tmp_path / "m.mlpackage")


def test_an_attribute_that_is_not_understood_is_refused():
    model, _ = one_node("Relu", [reals(2)], {"slope": 2.0}, 18)
    assert "slope" in pippin.inspect(model).obstacles[0][1]


@pytest.mark.parametrize(
    ("child", "is_leaf", "complaint"),
    [(-1, 1, "no leaf -1"), (2**63 - 1, 1, "no leaf 9223372036854775807"), (1, 0, "no node 1")],
)
def test_a_branch_of_a_tree_must_lead_to_something(tmp_path, child, is_leaf, complaint):
    model = parser.parse_model(f"""
        <ir_version: 10, opset_import: ["ai.onnx.ml": 5]>
        tree (float[1, 1] x) => (float[1, 1] y) {{
          y = ai.onnx.ml.TreeEnsemble <
            tree_roots = [0], nodes_featureids = [0],
            nodes_modes = uint8[1] {{0}}, nodes_splits = float[1] {{0.5}},
            nodes_truenodeids = [{child}], nodes_trueleafs = [{is_leaf}],
            nodes_falsenodeids = [1], nodes_falseleafs = [1],
            leaf_targetids = [0, 0], leaf_weights = float[2] {{1, 2}}> (x)
        }}""")
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(pippin.BadInputError, match=complaint):
        pippin.load(tmp_path / "m.onnx")


def test_field_numbers():
    def plain(name):
        return name.replace("_", "").lower()

    messages = {
        plain(name): m for name, m in onnx.ModelProto.DESCRIPTOR.file.message_types_by_name.items()
    }
    text = (ROOT / "src/formats/onnx/schema.h").read_text().split("namespace pippin::onnx {")[1]
    path, checked = [], 0
    for opened, fields, closed in re.findall(
        r"namespace (\w+) \{|^constexpr int (k[^;]+);|^(\})(?!;)", text, re.M
    ):
        if opened:
            inner = {plain(m.name): m for m in path[-1].nested_types} if path else messages
            path.append(inner[plain(opened)])
        elif closed and path:
            path.pop()
        for name, number in re.findall(r"k(\w+) = (\d+)", fields if path else ""):
            assert {plain(f.name): f.number for f in path[-1].fields}[plain(name)] == int(number)
            checked += 1
    assert checked > 60
