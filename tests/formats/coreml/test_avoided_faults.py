"""The writers keep clear of what docs/coreml-rules.md says that a device gets wrong."""

from contextlib import nullcontext

import coremltools as ct
import numpy as np
import onnx
import pytest

from apple import load_program, op_types
from cli import BAD_INPUT, Refused, assert_close, pippin, run
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.fixture
def convert(tmp_path):
    """Converts and verifies a graph, and compares it with onnxruntime on each list of inputs."""

    def work(graph, *flags, samples=(), weights=None, suffix="mlpackage"):
        source = save_model(tmp_path / "m.onnx", graph, **(weights or {}))
        written = tmp_path / f"m.{suffix}"
        pippin("convert", source, "-o", written, "--verify", *flags)
        names = [port.name for port in onnx.load(source).graph.input]
        for arrays in samples:
            results = run(written, dict(zip(names, arrays, strict=True)), tmp_path)
            for got, want in zip(results.values(), ort_run(source, *arrays), strict=True):
                assert_close(got, want)
        return written

    return work


def operations(package, kind):
    found = load_program(package).find_ops(op_type=kind)
    assert found
    return found


def description(path):
    return ct.utils.load_spec(str(path)).description


def change_after_writing(package, change):
    spec = ct.utils.load_spec(str(package))
    change(spec)
    (package / "Data/com.apple.CoreML/model.mlmodel").write_bytes(spec.SerializeToString())


def test_powers_of_two_stay_exact(convert):
    graph = "(float[20] x) => (int32[20] y) { p = Pow(two, x) y = Cast<to=6>(p) }"
    samples = [[np.arange(20, dtype=np.float32)]]
    package = convert(graph, "--precision=fp32", samples=samples, weights={"two": np.float32(2)})
    assert all(op.x.val != 2 for op in operations(package, "pow"))


def test_select_does_not_broadcast_to_a_flexible_shape(convert):
    graph = "(float[n,3] x) => (float[n,3] y) { c = Less(x, w) y = Where(c, x, w) }"
    flags = "--dim=n=1..9", "--precision=fp32"
    package = convert(
        graph, *flags, samples=[[reals(1, 3)], [reals(9, 3)]], weights={"w": reals(3)}
    )
    for op in operations(package, "select"):
        assert op.cond.rank == op.a.rank == op.b.rank == 2


def test_select_after_a_size_that_only_a_shared_symbol_tells(convert):
    graph = """(float[6,n,n] x, float[1,6,n,n] mask) => (float[1,6,n,n] y) {
        sides = Shape<start=2>(mask) shape = Concat<axis=0>(rest, sides) heads = Reshape(x, shape)
        c = Less(mask, zero) y = Where(c, zero, heads) }"""
    weights = {"rest": np.int64([-1, 6]), "zero": np.float32(0)}
    samples = [[reals(6, 5, 5), reals(1, 6, 5, 5)]]
    convert(graph, "--dim=n=1..9", "--precision=fp32", samples=samples, weights=weights)


@pytest.mark.parametrize("suffix", ["mlpackage", "mlmodel"])
def test_the_default_shape_runs(convert, tmp_path, suffix):
    graph = "(float[1,3,h,w] x) => (float[1,4,?,?] y) { c = Conv(x, k) y = Relu(c) }"
    flags = "--dim=h=1..64", "--dim=w=1..64"
    written = convert(graph, *flags, weights={"k": reals(4, 3, 5, 5)}, suffix=suffix)
    array = description(written).input[0].type.multiArrayType
    assert array.shapeRange.sizeRanges[-1].lowerBound == 1
    assert ort_run(tmp_path / "m.onnx", reals(1, 3, *array.shape[-2:]))[0].size > 0


def test_an_image_output_of_flexible_size(convert):
    graph = "(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Relu(x) }"
    package = convert(graph, "--shape=x=1x3x16..64x16..64", "--image=x", "--image=y")
    ranges = description(package).output[0].type.imageType.imageSizeRange
    for sizes in (ranges.widthRange, ranges.heightRange):
        assert (sizes.lowerBound, sizes.upperBound) == (1, -1)

    def bound_the_width(spec):
        spec.description.output[0].type.imageType.imageSizeRange.widthRange.upperBound = 64

    change_after_writing(package, bound_the_width)
    with pytest.raises(Refused, match="rule 33"):
        pippin("verify", package, package)


@pytest.mark.parametrize(("length", "is_fused"), [("8", True), ("1..8", False)])
def test_attention_is_fused_only_under_a_fixed_mask(convert, length, is_fused):
    graph = """(float[1,2,n,4] x, float[1,1,n,n] mask) => (float[1,2,n,4] y) {
        k = Transpose<perm=[0,1,3,2]>(x) s = MatMul(x, k) m = Add(s, mask)
        p = Softmax(m) y = MatMul(p, x) }"""
    flags = f"--dim=n={length}", "--target=ios18", "--precision=fp32"
    package = convert(graph, *flags, samples=[[reals(1, 2, 8, 4), reals(1, 1, 8, 8)]])
    assert ("scaled_dot_product_attention" in op_types(package)) == is_fused


def test_no_exponential_overflows_in_fp16(convert):
    graph = (
        "(float[2,32] x) => (float[2,32] y, float[1,1] z) {y = Softplus(x) z = ReduceLogSumExp(x)}"
    )
    assert not {"softplus", "reduce_log_sum_exp"} & set(
        op_types(convert(graph, "--precision=fp16"))
    )


def test_quantised_weights_reach_a_convolution_as_constants(convert):
    graph = """(float[1,4,8,8] x) => (int8[1,8,6,6] y) {
        w = DequantizeLinear(q, s, z) c = Conv(x, w) y = QuantizeLinear(c, s, z) }"""
    levels = RNG.integers(-9, 9, (8, 4, 3, 3), np.int8)
    weights = {"q": levels, "s": np.float32(0.05), "z": np.int8(0)}
    (conv,) = operations(convert(graph, "--target=ios16", weights=weights), "conv")
    assert conv.weight.op.op_type == "constexpr_affine_dequantize"


def test_a_network_takes_no_groups_with_computed_weights(convert):
    graph = "(float[1,4,8,8] x, float[4,1,3,3] w) => (float[1,4,6,6] y) {y = Conv<group=4>(x, w)}"
    written = convert(graph, samples=[[reals(1, 4, 8, 8), reals(4, 1, 3, 3)]], suffix="mlmodel")
    layers = ct.utils.load_spec(str(written)).neuralNetwork.layers
    assert layers and all(layer.convolution.nGroups <= 1 for layer in layers)


def test_classify_comes_last(convert, tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    graph = "(float[1,3] x, float[1] unread) => (float[1,3] y) { y = Softmax(x) }"
    package = convert(graph, f"--labels={tmp_path / 'labels.txt'}")

    def move_the_copy_to_the_end(spec):
        function = spec.mlProgram.functions["main"]
        written = function.block_specializations[function.opset].operations
        assert written[-1].type == "classify"
        written.sort(key=lambda op: op.type == "identity")

    change_after_writing(package, move_the_copy_to_the_end)
    with pytest.raises(Refused, match="rule 37"):
        pippin("verify", package, package)


def test_a_branch_that_gives_an_empty_tensor(convert):
    graph = """(float[4] x) => (float[?] y) {
        sum = ReduceSum<keepdims=0>(x) is_low = Less(sum, zero)
        picked = If(is_low) <
            then_branch = a () => (float[?] t) { t = Identity(nothing) },
            else_branch = b () => (float[?] e) { e = Neg(x) }>
        y = Concat<axis=0>(x, picked) }"""
    weights = {"zero": np.float32(0), "nothing": reals(0)}
    samples = [[sign * np.abs(reals(4))] for sign in (-1, 1)]
    load_program(convert(graph, "--precision=fp32", samples=samples, weights=weights))


def test_branches_that_give_different_sizes(convert):
    graph = """(float[1,4] x) => (float[?,?] y) {
        sum = ReduceSum<keepdims=0>(x) is_low = Less(sum, zero)
        y = If(is_low) <
            then_branch = a () => (float[1,4] t) { t = Neg(x) },
            else_branch = b () => (float[2,4] e) { e = Concat<axis=0>(x, x) }> }"""
    samples = [[sign * np.abs(reals(1, 4))] for sign in (-1, 1)]
    weights = {"zero": np.float32(0)}
    load_program(convert(graph, "--precision=fp32", samples=samples, weights=weights))


@pytest.mark.parametrize("suffix", ["mlpackage", "mlmodel"])
@pytest.mark.parametrize("op", ["BitwiseAnd", "BitwiseOr", "BitwiseXor"])
def test_bits_of_negative_numbers(convert, op, suffix):
    graph = f"(int32[64] x, int32[64] y) => (int32[64] z) {{ z = {op}(x, y) }}"
    convert(graph, samples=[list(RNG.integers(-999, 999, (2, 64), np.int32))], suffix=suffix)


@pytest.mark.parametrize(("factor", "fits"), [(1000, True), (1000003, False)])
def test_a_hash_that_leaves_int32_is_refused(convert, factor, fits):
    graph = "(int64[4] x) => (int64[4] y) { p = Mul(x, factor) y = Mod(p, buckets) }"
    weights = {"factor": np.int64(factor), "buckets": np.int64(101)}
    with pytest.raises(Refused, match="32 bits.*--range x="):
        convert(graph, weights=weights)
    samples = [[np.array([0, 7, 22375, 32000])]]
    with nullcontext() if fits else pytest.raises(Refused, match="32 bits"):
        convert(graph, "--range=x=0..32000", samples=samples, weights=weights)


@pytest.mark.parametrize("suffix", ["mlpackage", "mlmodel", "onnx"])
def test_prose_that_is_not_utf8(tmp_path, suffix):
    model = onnx.load(save_model(tmp_path / "m.onnx", "(float[2] x) => (float[2] y) {y = Abs(x)}"))
    model.doc_string = "caf? \N{EURO SIGN}"
    source, written = tmp_path / "latin.onnx", tmp_path / f"out.{suffix}"
    source.write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    pippin("convert", source, "-o", written, *["--reexport"] * (suffix == "onnx"))
    is_onnx = suffix == "onnx"
    text = (
        onnx.load(written).doc_string if is_onnx else description(written).metadata.shortDescription
    )
    assert text == "caf\\xe9 \N{EURO SIGN}"


def test_a_label_that_is_not_utf8(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 1]>
        m (float[1,2] x) => (string[1] label, float[1,2] scores) {
            label, scores = ai.onnx.ml.LinearClassifier<classlabels_strings=["caf?", "tea"],
                coefficients=[1.0, 2.0, 2.0, 1.0], intercepts=[0.0, 0.0]>(x) }""")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    with pytest.raises(Refused, match="not UTF-8") as refusal:
        pippin("convert", tmp_path / "m.onnx", "-o", tmp_path / "m.mlmodel")
    assert refusal.value.status == BAD_INPUT


def test_an_empty_selection_can_be_padded(convert):
    graph = """(float[6] x) => (float[m] y) {
        large = Greater(x, bar) kept = Compress(x, large) count = Shape(kept) rest = Sub(six, count)
        pads = Concat<axis=0>(none, rest) y = Pad(kept, pads, bar) }"""
    weights = {"bar": np.float32(0.5), "six": np.int64([6]), "none": np.int64([0])}
    convert(graph, samples=[[np.zeros(6, np.float32)], [reals(6)]], weights=weights)
