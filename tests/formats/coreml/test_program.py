"""Packages against onnxruntime, Apple's loader and Apple's own arithmetic."""

import coremltools
import numpy as np
import pytest

import pippin
from apple import evaluate, load_program, op_types
from cli import assert_close
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.fixture
def convert(tmp_path):
    """Converts a graph, checks it on each list of inputs, and gives the package and the result."""

    def work(graph, *samples, weights=None, **options):
        source = save_model(tmp_path / "m.onnx", graph, **(weights or {}))
        package = tmp_path / "m.mlpackage"
        done = pippin.convert(source, package, **{"precision": "fp32", **options})
        load_program(package)
        model = pippin.load(package)
        for arrays in samples:
            results = model.predict({p.name: x for p, x in zip(model.inputs, arrays, strict=True)})
            for got, want in zip(results.values(), ort_run(source, *arrays), strict=True):
                assert_close(got, want)
        return package, done

    return work


COMPUTED_BY_APPLE = {
    "pad": ("(float[3,3] x) => (float[6,6] y) { y = Pad(x, p) }", {"p": np.array([1, 2, 2, 1])}),
    "pad in one place": (
        "(float[3,3] x) => (float[5,5] y) { y = Pad(x, p) }",
        {"p": np.array([0, 2, 2, 0])},
    ),
    "reflect": (
        '(float[3,3] x) => (float[4,5] y) { y = Pad<mode="reflect">(x, p) }',
        {"p": np.array([1, 0, 0, 2])},
    ),
    "slice": (
        "(float[3,3] x) => (float[3,2] y) { y = Slice(x, a, b, c, d) }",
        {k: np.array([n]) for k, n in zip("abcd", (-1, -9, 1, -2), strict=True)},
    ),
    "linear": (
        "(float[3,3] x) => (float[3,4] y) { y = Gemm<alpha=2.0>(x, w, b) }",
        {"w": reals(3, 4), "b": reals(4)},
    ),
    "norm": (
        (
            "(float[3,3] x) => (float[3,3] y) { t = "
            "LayerNormalization(x, w, b) y = Softmax<axis=0>(t) }"
        ),
        {"w": reals(3), "b": reals(3)},
    ),
    "gather": (
        "(float[3,3] x) => (float[3,2] y) { y = Gather<axis=1>(x, i) }",
        {"i": np.array([-1, 0])},
    ),
    "remainder": (
        "(float[3,3] x) => (float[3,3] y) { y = Mod<fmod=1>(x, w) }",
        {"w": np.float32([0.3, -0.4, 0.7])},
    ),
    "activations": (
        (
            "(float[3,3] x) => (float[3,3] y) { a = Elu(x) b = "
            "HardSwish(a) c = Asinh(b) y = Reciprocal(c) }"
        ),
        {},
    ),
    "top": (
        "(float[3,3] x) => (float[3,2] y, int64[3,2] i) { y, i = TopK<largest=0>(x, k) }",
        {"k": np.array([2])},
    ),
}


@pytest.mark.parametrize("target", ["ios15", "ios17", "ios26"])
@pytest.mark.parametrize("name", COMPUTED_BY_APPLE)
def test_apple_computes_the_same(convert, tmp_path, name, target):
    graph, weights = COMPUTED_BY_APPLE[name]
    x = reals(3, 3)
    package, _ = convert(graph, [x], weights=weights, target=target)
    for got, want in zip(evaluate(package, {"x": x}), ort_run(tmp_path / "m.onnx", x), strict=True):
        assert_close(got, want)


FUSED = {
    "conv": (
        (
            "p = Pad(x, pads) c = Conv(p, w) n = BatchNormalization(c, "
            "g, g, g, g) d = Dropout(n) y = Mul(d, two)"
        ),
        ["conv"],
    ),
    "gelu": ("a = Div(x, root) e = Erf(a) s = Add(e, one) m = Mul(x, s) y = Div(m, two)", ["gelu"]),
    "silu": ("s = Sigmoid(x) y = Mul(s, x)", ["silu"]),
    "layer norm": (
        (
            "m = ReduceMean(x, last) c = Sub(x, m) q = Pow(c, two) v = ReduceMean(q, last) "
            "e = Add(v, one) r = Sqrt(e) n = Div(c, r) y = Mul(n, g)"
        ),
        ["layer_norm"],
    ),
    "pixel shuffle": (
        "a = Reshape(x, six) b = Transpose<perm=[0,1,4,2,5,3]>(a) y = Reshape(b, wide)",
        ["pixel_shuffle"],
    ),
    "linear": ("t = Transpose(square) p = MatMul(x, t) y = Add(p, g)", ["linear"]),
    "idle": (
        (
            "a = Transpose<perm=[0,2,3,1]>(x) b = Cast<to=1>(a) c = "
            "Transpose<perm=[0,3,1,2]>(b) s = Shape(c) r = Reshape(c, s) y = Relu(r)"
        ),
        ["relu"],
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_fusion(convert, name):
    nodes, ops = FUSED[name]
    weights = {
        **{"one": np.float32(1), "two": np.float32(2), "root": np.float32(2**0.5)},
        **{"w": reals(4, 4, 3, 3), "g": np.abs(reals(4)), "square": reals(4, 4)},
        **{"pads": np.array([0, 0, 1, 0, 0, 0, 2, 1]), "last": np.array([-1])},
        **{"six": np.array([1, 1, 2, 2, 4, 4]), "wide": np.array([1, 1, 8, 8])},
    }
    graph = f"(float[1,4,4,4] x) => (float[a,b,c,d] y) {{ {nodes} }}"
    package, _ = convert(graph, [reals(1, 4, 4, 4)], weights=weights)
    assert op_types(package) == ops


def test_interface_changes_are_told(convert):
    graph = """(bool flag, int64[2] n, double[2] unused) => (bool[2] y, int64[2] n, float c) {
        positive = Greater(n, zero)
        y = And(positive, flag)
        c = Constant<value = float {3}>()
    }"""
    sample = [np.array(True), np.array([-3, 4]), np.zeros(2)]
    _, done = convert(graph, sample, weights={"zero": np.array(0)})
    assert [port.name for port in done.outputs] == ["y", "n_1", "c"]
    assert "input 'flag': bool becomes i32, and the scalar becomes shape [1]" in done.notices
    assert "input 'unused': f64 becomes f32" in done.notices


def test_an_integer_beyond_32_bits_is_refused(convert):
    graph = "(int64[2] x) => (int64[2] y) { y = Add(x, big) }"
    with pytest.raises(pippin.UnsupportedError, match="needs the integer 1099511627776"):
        convert(graph, weights={"big": np.array(2**40)})


@pytest.mark.parametrize(
    "op", ["Div(x, z)", "Mod(x, z)", "Mod<fmod=1>(x, z)", "BitwiseXor(x, z)", "BitwiseOr(x, z)"]
)
def test_integer_signs(convert, op):
    x, z = np.int32([7, -7, 7, -7, 0, 2**31 - 1]), np.int32([2, 2, -2, -2, -5, 3])
    convert(f"(int32[6] x, int32[6] z) => (int32[6] y) {{ y = {op} }}", [x, z])


def test_ranges_and_lists(convert):
    graph = "(float[1,n] x) => (float[m] y) { s = Shape(x) t = Tile(x, s) y = Reshape(t, flat) }"
    weights, samples = {"flat": np.array([-1])}, ([reals(1, 2)], [reals(1, 5)])
    package, done = convert(graph, *samples, weights=weights, dims={"n": (2, 9)}, verify=True)
    array = coremltools.utils.load_spec(str(package)).description.input[0].type.multiArrayType
    assert [(r.lowerBound, r.upperBound) for r in array.shapeRange.sizeRanges] == [(1, 1), (2, 9)]
    assert [t["inputs"] for t in done.verification.json["trials"]] == [
        "x [1,4]",
        "x [1,2]",
        "x [1,9]",
    ]
    with pytest.raises(pippin.BadInputError, match=r"2\.\.9"):
        pippin.load(package).predict({"x": reals(1, 10)})

    package, _ = convert(graph, *samples, weights=weights, shapes={"x": [[1, 5], [1, 2]]})
    array = coremltools.utils.load_spec(str(package)).description.input[0].type.multiArrayType
    assert [list(s.shape) for s in array.enumeratedShapes.shapes] == [[1, 5], [1, 2]]


def test_sizes_that_the_source_rejects_are_skipped(convert):
    graph = "(float[n] x) => (float[2,m] y) { y = Reshape(x, two_rows) }"
    _, done = convert(
        graph, weights={"two_rows": np.array([2, -1])}, dims={"n": (2, 4)}, verify=True
    )
    assert [bool(t["skipped"]) for t in done.verification.json["trials"]] == [True, False, False]


BRANCH = """(float[2] x, bool go) => (float[2] y) {
    y = If(go) <then_branch = yes () => (float[2] a) { a = Neg(x) },
                else_branch = no () => (float[2] b) { b = Identity(x) }>
}"""
LOOP = """(float[2] x, int64 trips) => (float[2] y, float[n,2] all) {
    y, all = Loop(trips, yes, x) <body = step (int64 i, bool go, float[2] s)
        => (bool more, float[2] next, float[2] row) {
        more = Identity(go)
        next = Add(s, x)
        row = Neg(next)
    }>
}"""


def test_control_flow(convert):
    x, yes = reals(2), {"yes": np.array(True)}
    assert "cond" in op_types(convert(BRANCH, [x, np.array(True)], [x, np.array(False)])[0])
    assert op_types(convert(BRANCH, bind={"go": False})[0]) == ["identity"]
    assert "while_loop" in op_types(
        convert(LOOP, [x, np.array(1)], [x, np.array(5)], weights=yes)[0]
    )
    assert "while_loop" not in op_types(
        convert(LOOP, weights=yes, bind={"trips": 3}, verify=True)[0]
    )


def test_a_branch_that_cannot_run_is_dropped(convert):
    graph = BRANCH.replace("b = Identity(x)", "b = MatMul(x, w)")
    _, done = convert(graph, weights={"w": reals(3, 2)})
    assert any("'go'" in notice and "true" in notice for notice in done.notices)


def test_cut_rename_and_metadata(convert):
    graph = '(float[2] "in:0") => (float[2] y) { inner = Relu("in:0") y = Neg(inner) }'
    options = {
        "outputs": ["inner"],
        "rename": {"inner": "features"},
        "author": "Ann",
        "license": "MIT",
    }
    package, done = convert(graph, verify=True, **options)
    assert [(p.name, p.source_name) for p in done.inputs + done.outputs] == [
        ("in_0", "in:0"),
        ("features", "inner"),
    ]
    metadata = coremltools.utils.load_spec(str(package)).description.metadata
    assert (metadata.author, metadata.license) == ("Ann", "MIT")
    assert pippin.load(package).predict({"in:0": np.float32([-1, 2])})["features"].tolist() == [
        0,
        2,
    ]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_same_input_gives_same_bytes(convert, precision):
    graph = "(float[1,301] x) => (float[1,77] y) { y = MatMul(x, w) }"
    weights = {"w": reals(301, 77)}

    def contents():
        package, _ = convert(graph, weights=weights, precision=precision)
        return {path: path.read_bytes() for path in package.rglob("*") if path.is_file()}, package

    (first, _), (second, package) = contents(), contents()
    assert first == second and len(first) == 3
    linear = load_program(package).functions["main"].find_ops(op_type="linear")[0]
    np.testing.assert_array_equal(linear.weight.val, weights["w"].T.astype(linear.weight.val.dtype))
