"""Forms of state and of attention that are reported to fail on a device: rules 40 to 45."""

import coremltools as ct
import numpy as np
import pytest

from apple import load_program, op_types
from cli import assert_close, pippin, run
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape):
    return (RNG.normal(size=shape) / 4).astype(np.float32)


@pytest.fixture
def convert(tmp_path):
    def work(graph, *flags, **weights):
        source = save_model(tmp_path / "m.onnx", graph, **weights)
        pippin("convert", source, "-o", tmp_path / "m.mlpackage", "--verify", *flags)
        return source, tmp_path / "m.mlpackage"

    return work


def block_of(package):
    function = ct.utils.load_spec(str(package)).mlProgram.functions["main"]
    return function.block_specializations[function.opset]


def makers_of_state(package):
    """The ops, by their first result's name, from which the written state is computed."""
    ops = block_of(package).operations
    by_name = {value.name: op for op in ops for value in op.outputs}
    found, left = {}, [op for op in ops if op.type == "write_state"]
    while left:
        for argument in left.pop().inputs.values():
            names = [given.name for given in argument.arguments if given.name in by_name]
            found |= {name: by_name[name].type for name in names}
            left += [by_name[name] for name in names]
    return found


@pytest.mark.parametrize("last", ["Identity", "Relu"])
def test_no_output_feeds_a_state(last, convert):
    graph = f"""(float[1,32] x, float[1,32] h) => (float[1,32] y, float[1,32] next) {{
        a = Add(x, h) y = Tanh(a) next = {last}(y) }}"""
    _, package = convert(graph, "--carry=h=next", "--precision=fp32")
    assert not set(block_of(package).outputs) & set(makers_of_state(package))


def test_a_constant_is_computed_before_it_becomes_state(convert):
    graph = """(float[1,32] x, float[1,32] h) => (float[1,32] y, float[1,32] next) {
        y = Add(x, h) next = Identity(k) }"""
    _, package = convert(graph, "--carry=h=next", k=reals(1, 32))
    assert {"fill_like", "add"} <= set(makers_of_state(package).values())
    load_program(package)


CELL = """(float[1,4,5] x, float[1,4,2] h) => (float[1,4,5] y, float[1,4,2] next) {
    both = Concat<axis=2>(h, x) y = Conv(both, w) next = Slice(both, start, end, axis) }"""
BOUNDS = {"start": np.array([5]), "end": np.array([7]), "axis": np.array([2])}


def test_a_narrow_state_is_padded(convert, tmp_path):
    source, package = convert(CELL, "--carry=h=next", "--range=x=-4..4", w=reals(4, 4, 3), **BOUNDS)
    (state,) = ct.utils.load_spec(str(package)).description.state
    assert list(state.type.stateType.arrayType.shape) == [1, 4, 32]
    feeds = {"x": reals(1, 4, 5), "h": reals(1, 4, 2)}
    results = run(package, feeds, tmp_path).values()
    for got, want in zip(results, ort_run(source, *feeds.values()), strict=True):
        assert_close(got.astype(np.float32), want, atol=1e-2)


def attention(batch=1, depth=8, bias=""):
    heads = f"float[{batch},2,6,{depth}]"
    return f"""({heads} q, {heads} k, {heads} v) => ({heads} y) {{
        t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t)
        biased = {f"Add(s, {bias})" if bias else "Identity(s)"}
        p = Softmax(biased) y = MatMul(p, v) }}"""


@pytest.mark.parametrize(("depth", "is_fused"), [(256, True), (264, False)])
def test_deep_heads_are_spelled_out(depth, is_fused, convert):
    _, package = convert(attention(depth=depth), "--target=ios18", "--precision=fp32")
    assert ("scaled_dot_product_attention" in op_types(package)) == is_fused


@pytest.mark.parametrize("target", ["ios16", "ios18"])
@pytest.mark.parametrize("batch", [9, 10])
def test_biased_scores_of_a_large_batch_are_cut_and_joined(batch, target, convert):
    graph = attention(batch, bias="b")
    _, package = convert(graph, f"--target={target}", "--precision=fp32", b=reals(2, 6, 6))
    kinds = [op.type for op in block_of(package).operations if op.type != "const"]
    assert ("add split concat softmax" in " ".join(kinds)) == (batch == 10)


TRANSPOSED = """(float[1,2,4,9] q, float[1,2,4,9] k, float[1,2,8,9] v) => (float[1,2,8,9] y) {
    t = Transpose<perm=[0,1,3,2]>(q) s = MatMul(t, k) scaled = Mul(s, half) p = Softmax(scaled)
    turned = Transpose<perm=[0,1,3,2]>(p) y = MatMul(v, turned) }"""


def test_transposed_attention_is_fused(convert):
    _, package = convert(TRANSPOSED, half=np.float32(0.5))
    assert "scaled_dot_product_attention" in op_types(package)


def test_an_older_target_takes_the_softmax_first(convert):
    _, package = convert(TRANSPOSED, "--target=ios16", "--precision=fp32", half=np.float32(0.5))
    product = load_program(package).find_ops(op_type="matmul")[-1]
    assert product.x.op.op_type == "softmax" and not product.transpose_x.val


def test_the_estimate_names_many_shared_states(tmp_path):
    ports = [", ".join(f"float[1,32] {kind}{i}" for i in range(3)) for kind in ("h", "next")]
    steps = " ".join(f"next{i} = Max(h{i}, x)" for i in range(3))
    graph = f"""(float[1,32] x, {ports[0]}) => (float[1,32] y, {ports[1]}) {{
        {steps} y = Sum(next0, next1, next2) }}"""
    source = save_model(tmp_path / "m.onnx", graph)
    flags = [f"--carry=h{i}=next{i}" for i in range(3)]
    flags += [source, f"--function=other={source}"]
    done = pippin("convert", *flags, "--precision=fp16", "-o", tmp_path / "m.mlpackage")
    assert "several functions share 3 states" in done.stdout
