"""Rotary embeddings over constant tables are written as Apple's tools would save them."""

import numpy as np

import pippin
from core_ai import assert_canonical, needs_core_ai
from small_onnx import save_model


@needs_core_ai
def test_the_tables_have_an_axis_for_the_heads(tmp_path):
    angles = np.arange(12, dtype=np.float32).reshape(1, 3, 4)
    graph = """(float[1,2,3,8] q, float[1,2,3,8] k) => (y, z) {
        y = RotaryEmbedding(q, c, s)
        z = RotaryEmbedding(k, c, s)
    }"""
    source = save_model(tmp_path / "m.onnx", graph, 23, c=np.cos(angles), s=np.sin(angles))
    pippin.convert(source, tmp_path / "m.aimodel", precision="fp32")
    assert_canonical(tmp_path / "m.aimodel")
