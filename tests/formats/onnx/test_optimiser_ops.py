"""What onnxruntime's optimisers write for decoders and diffusion models.

Ops with a CPU kernel are compared with it, and the others with the standard ops that they replace.
"""

import numpy as np
import onnx
import pytest

from cli import assert_close, run
from small_onnx import ort_run

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.fixture
def check(tmp_path):
    """Pippin runs `body`, and onnxruntime `reference`, or else the same."""

    def save(name, body, outputs, feeds):
        kinds = {"float32": "float", "int32": "int32", "int64": "int64"}
        ports = ", ".join(f"{kinds[x.dtype.name]}{list(x.shape)} {k}" for k, x in feeds.items())
        header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
        model = onnx.parser.parse_model(f"{header} g ({ports}) => ({outputs}) {{ {body} }}")
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    def work(body, reference=None, outputs="y", **feeds):
        got = run(save("m.onnx", body, outputs, feeds), feeds, tmp_path).values()
        want = ort_run(save("r.onnx", reference or body, outputs, feeds), *feeds.values())
        for ours, theirs in zip(got, want, strict=True):
            assert_close(ours, theirs)

    return work


def cache_feeds(rows, beams, filled):
    feeds = {name: reals(rows, 1, 16) for name in "qkv"}
    feeds |= {name: reals(rows, 2, 6, 8) for name in ("keys", "values")}
    origins = RNG.integers(0, beams, (rows // beams, beams, 6), np.int32)
    return feeds | {"filled": np.int32([filled]), "origins": origins}


@pytest.mark.parametrize("filled", [1, 5])
@pytest.mark.parametrize("beams", [1, 2])
def test_attention_over_a_cache_of_fixed_size(beams, filled, check):
    body = """y, a, b = com.microsoft.MultiHeadAttention<num_heads=2>(
        q, k, v, "", "", "", keys, values, filled, origins)"""
    check(body, **cache_feeds(4, beams, filled))


def test_decoder_masked_attention(check):
    body = """y, a, b = com.microsoft.DecoderMaskedMultiHeadAttention
        <num_heads=2, past_present_share_buffer=1>(
        q, k, v, "", "", keys, values, filled, width, origins, bias)"""
    check(body, **cache_feeds(4, 2, 3), width=np.int32([2]), bias=reals(48))


def test_the_scores_of_cross_attention(check):
    body = 'y, "", "", scores = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)'
    check(
        body,
        outputs="y, float[1,2,3,5] scores",
        q=reals(1, 3, 16),
        k=reals(1, 5, 16),
        v=reals(1, 5, 16),
    )


@pytest.mark.parametrize("packed", ["qkv", "kv"])
def test_packed_heads(packed, check):
    attention = "y = com.microsoft.MultiHeadAttention<num_heads=2>"
    reference = "shape = Constant<value_ints=[2,3,8]>()"
    for index, name in enumerate(packed):
        reference += f""" i{name} = Constant<value_int={index}>()
            h{name} = Gather<axis=3>(x, i{name}) {name} = Reshape(h{name}, shape)"""
    feeds = {"x": reals(2, 3, 2, len(packed), 4)}
    if packed == "kv":
        feeds["q"] = reals(2, 5, 8)
    body = attention + ("(q, x)" if packed == "kv" else "(x)")
    check(body, f"{reference} {attention}(q, k, v)", **feeds)


def test_channels_last_convolution(check):
    how = "<pads=[1,0,1,0], strides=[1,2], group=2>"
    reference = f"""a = Transpose<perm=[0,3,1,2]>(x) f = Transpose<perm=[0,3,1,2]>(w)
        c = Conv{how}(a, f, b) y = Transpose<perm=[0,2,3,1]>(c)"""
    feeds = {"x": reals(1, 5, 6, 4), "w": reals(6, 3, 2, 2), "b": reals(6)}
    check(f"y = com.microsoft.NhwcConv{how}(x, w, b)", reference, **feeds)


def test_skip_group_norm(check):
    body = "y, s = com.microsoft.SkipGroupNorm<groups=2, activation=1>(x, gamma, beta, skip, bias)"
    reference = """axes = Constant<value_ints=[1,2]>() wide = Unsqueeze(skip, axes)
        s = Sum(x, wide, bias) t = Transpose<perm=[0,3,1,2]>(s)
        n = GroupNormalization<num_groups=2>(t, gamma, beta) g = Sigmoid(n) a = Mul(n, g)
        y = Transpose<perm=[0,2,3,1]>(a)"""
    vectors = {name: reals(4) for name in ("gamma", "beta", "bias")}
    check(body, reference, "y, s", x=reals(2, 3, 5, 4), skip=reals(2, 4), **vectors)


def test_product_with_gelu(check):
    reference = 'p = MatMul(x, w) s = Add(p, b) y = Gelu<approximate="tanh">(s)'
    feeds = {"x": reals(2, 3, 4), "w": reals(4, 5), "b": reals(5)}
    check("y = com.microsoft.GemmFastGelu(x, w, b)", reference, **feeds)


def test_gemma_rotary_embedding(check):
    body = "y, z = com.microsoft.GemmaRotaryEmbedding(angles, q, qt, k, kt)"
    reference = """axes = Constant<value_ints=[1]>() a = Unsqueeze(angles, axes) c = Cos(a)
        s = Sin(a) qc = Mul(q, c) qs = Mul(qt, s) y = Add(qc, qs)
        kc = Mul(k, c) ks = Mul(kt, s) z = Add(kc, ks)"""
    heads = {name: reals(2, 2, 3, 4) for name in ("q", "qt", "k", "kt")}
    check(body, reference, "y, z", angles=reals(2, 3, 4), **heads)


def test_gated_relative_position_bias(check):
    body = "y = com.microsoft.GatedRelativePositionBias<num_heads=2>(q, qb, bias, w, b, a)"
    reference = """s = Add(q, qb) heads = Constant<value_ints=[1,3,2,4]>() r = Reshape(s, heads)
        t = Transpose<perm=[0,2,1,3]>(r) p = MatMul(t, w) l = Add(p, b)
        halves = Constant<value_ints=[1,2,3,2,3]>() h = Reshape(l, halves)
        last = Constant<value_ints=[4]>() sums = ReduceSum<keepdims=0>(h, last) g = Sigmoid(sums)
        u, v = Split<axis=3, num_outputs=2>(g) va = Mul(v, a) uva = Mul(u, va) d = Sub(uva, u)
        two = Constant<value_float=2.0>() gate = Add(d, two) y = Mul(gate, bias)"""
    feeds = {"q": reals(1, 3, 8), "qb": reals(8), "bias": reals(1, 2, 3, 3)}
    check(body, reference, **feeds, w=reals(4, 6), b=reals(6), a=reals(1, 2, 1, 1))
