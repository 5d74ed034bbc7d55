"""Attention, rotary embeddings and RMS norms stay whole, or become so, where ONNX has them."""

import numpy as np
import onnx
import pytest

import pippin
from cli import assert_close
from small_onnx import checked_run, ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


QKV = "(float[2,4,3,8] q, float[2,2,3,8] k, float[2,2,3,8] v) => (float[2,4,3,8] y)"
HEADS = "(float[2,4,3,8] x) => (float[2,4,3,8] y)"
ANGLES = reals(3, 4)
WEIGHTS = {
    "gamma": reals(8),
    "cosines": np.cos(ANGLES),
    "sines": np.sin(ANGLES),
    "both_cosines": np.tile(np.cos(ANGLES), 2),
    "both_sines": np.tile(np.sin(ANGLES), 2),
    "rows": np.array([[0, 1, 2], [2, 0, 1]]),
    "seen": np.array([[1, 0, 1], [0, 0, 0], [1, 1, 0]], bool),
    "future": np.triu(np.full((3, 3), -np.inf, np.float32), 1),
    "third": np.float32(1 / 3),
    "last": np.array([-1]),
    "new_axis": np.array([2]),
    "runs": np.array([2, 2, 2, 3, 8]),
    "all_heads": np.array([2, 4, 3, 8]),
}
SPELLED_ATTENTION = """
    k1 = Unsqueeze(k, new_axis) k2 = Expand(k1, runs) keys = Reshape(k2, all_heads)
    v1 = Unsqueeze(v, new_axis) v2 = Expand(v1, runs) values = Reshape(v2, all_heads)
    t = Transpose<perm=[0,1,3,2]>(keys) s = MatMul(q, t) scaled = Mul(s, third)
    masked = Add(scaled, future) p = Softmax(masked) y = MatMul(p, values)"""
SPELLED_ROTARY = """
    u, v = Split<axis=3, num_outputs=2>(x) n = Neg(v) turned = Concat<axis=3>(n, u)
    a = Mul(x, both_cosines) b = Mul(turned, both_sines) y = Add(a, b)"""
SPELLED_NORM = """
    s = Mul(x, x) m = ReduceMean(s, last) e = Add(m, third) r = Sqrt(e) n = Div(x, r)
    y = Mul(n, gamma)"""
CASES = [
    ("Attention", QKV, "y = Attention<is_causal=1, scale=0.2, softcap=2.0>(q, k, v)"),
    ("Attention", QKV, "y = Attention(q, k, v, seen)"),
    ("Attention", QKV, SPELLED_ATTENTION),
    ("RotaryEmbedding", HEADS, "y = RotaryEmbedding<interleaved=1>(x, cosines, sines, rows)"),
    ("RotaryEmbedding", HEADS, SPELLED_ROTARY),
    ("RMSNormalization", HEADS, "y = RMSNormalization(x, gamma)"),
    ("RMSNormalization", HEADS, SPELLED_NORM),
]


@pytest.mark.parametrize("opset", [18, 23])
@pytest.mark.parametrize(("op", "ports", "body"), CASES, ids=[row[0] for row in CASES])
def test_reexport(op, ports, body, opset, tmp_path):
    source = save_model(tmp_path / "m.onnx", f"{ports} {{ {body} }}", 23, **WEIGHTS)
    written = tmp_path / "out.onnx"
    pippin.convert(source, written, reexport=True, opset=opset)
    ops = [node.op_type for node in onnx.load(written).graph.node]
    if opset >= 23:
        assert [name for name in ops if name not in ("Concat", "Expand")] == [op]
    else:
        assert op not in ops
    arrays = [reals(*port.type.shape) for port in pippin.load(source).inputs]
    assert_close(checked_run(written, *arrays)[0], ort_run(source, *arrays)[0])
