"""A device may run its own kernel for a composite, going by the declaration, while Linux runs the
body. Here NumPy computes what each declaration says, and Apple's runtime what each body does."""

import ast
import re

import numpy as np
import pytest

import pippin
from cli import assert_close
from core_ai import needs_core_ai, run_by_apple, text_by_apple
from small_onnx import ort_run, save_model

pytestmark = needs_core_ai


def normalised(x, axes, eps):
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps)


def layer_norm(input, gamma, beta, axes, eps):
    return (
        normalised(input - input.mean(tuple(axes), keepdims=True), tuple(axes), eps) * gamma + beta
    )


def instance_norm(input, gamma, beta, eps):
    per_channel = (-1,) + (1,) * (input.ndim - 2)
    axes = range(2, input.ndim)
    return layer_norm(input, gamma.reshape(per_channel), beta.reshape(per_channel), axes, eps)


def rms_norm(input, scale, axes, eps):
    return normalised(input, axes, eps) * scale


def scaled_dot_product_attention(query, key, value, is_causal, window_size, scale, attn_mask=0.0):
    assert not is_causal and window_size == 0
    key, value = (x.repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
    bias = np.where(attn_mask, 0, -np.inf) if np.asarray(attn_mask).dtype == bool else attn_mask
    weights = np.exp(query @ key.swapaxes(2, 3) * scale + bias)
    return weights / weights.sum(-1, keepdims=True) @ value


def rope(input, cos, sin, base, scale, interleaved, dims=None):
    """With tables, `base` and `scale` have no effect."""
    pairs = np.arange(dims or input.shape[-1])
    first, second = pairs.reshape(-1, 2).T if interleaved else pairs.reshape(2, -1)
    turned = (input[..., first] + 1j * input[..., second]) * (cos + 1j * sin)[:, None]
    output = input.copy()
    output[..., first], output[..., second] = turned.real, turned.imag
    return output


QKV = "float[n,4,3,8] q, float[n,2,5,8] k, float[n,2,5,6] v"
TABLES = "float[n,4,3,8] x, float[n,3,{0}] c, float[n,3,{0}] s"
CASES = [
    (layer_norm, "float[n,3,4] x, float[4] g, float[4] b", "LayerNormalization(x, g, b)"),
    (
        layer_norm,
        "float[n,3,4] x, float[3,4] g, float[3,4] b",
        "LayerNormalization<axis=1, epsilon=0.5>(x, g, b)",
    ),
    (
        instance_norm,
        "float[n,3,4,5] x, float[3] g, float[3] b",
        "InstanceNormalization<epsilon=0.25>(x, g, b)",
    ),
    (rms_norm, "float[n,3,4] x, float[4] g", "RMSNormalization<epsilon=0.125>(x, g)"),
    (scaled_dot_product_attention, QKV, "Attention(q, k, v)"),
    (scaled_dot_product_attention, QKV, "Attention<scale=0.7>(q, k, v)"),
    (rope, TABLES.format(4), "RotaryEmbedding(x, c, s)"),
    (rope, TABLES.format(4), "RotaryEmbedding<interleaved=1>(x, c, s)"),
    (rope, TABLES.format(2), "RotaryEmbedding<rotary_embedding_dim=4>(x, c, s)"),
    (rope, TABLES.format(3), "RotaryEmbedding<rotary_embedding_dim=6, interleaved=1>(x, c, s)"),
    (scaled_dot_product_attention, QKV + ", float[3,5] m", "Attention(q, k, v, m)"),
    (scaled_dot_product_attention, QKV + ", bool[3,5] m", "Attention(q, k, v, m)"),
]


def only_declaration(text):
    """The name, the inputs' names and the attributes, from the text that Apple's tools print."""
    pattern = r'declaration<"(\w+)" = {input_names = \[(.*?)\], op_attrs = {(.*?)}'
    ((name, inputs, listed),) = re.findall(pattern, text)
    literals = re.sub(r" : \w+", "", listed).replace("true", "True").replace("false", "False")
    pairs = re.findall(r"(\w+) = (\[.*?\]|[^,]+)", literals)
    attributes = {key: ast.literal_eval(value) for key, value in pairs}
    assert attributes.pop("version") == 1
    return name, re.findall(r"\w+", inputs), attributes


def seeded(port, rng):
    shape = [size if isinstance(size, int) else 2 for size in port.type.shape]
    if port.type.dtype == "bool":
        return np.tri(*shape, k=1, dtype=bool)
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("batch", [2, (1, 4)], ids=["fixed", "flexible"])
@pytest.mark.parametrize(("meaning", "ports", "call"), CASES, ids=[row[2] for row in CASES])
def test_body_does_what_is_declared(meaning, ports, call, batch, tmp_path):
    source = save_model(tmp_path / "m.onnx", f"({ports}) => (y) {{ y = {call} }}", 23)
    written = tmp_path / "m.aimodel"
    done = pippin.convert(source, written, precision="fp32", dims={"n": batch})
    rng = np.random.default_rng(0)
    feeds = {port.name: seeded(port, rng) for port in done.inputs}
    (by_body,) = run_by_apple(written, feeds)

    name, inputs, attributes = only_declaration(text_by_apple(written))
    assert name == meaning.__name__
    assert_close(by_body, meaning(**dict(zip(inputs, feeds.values(), strict=True)), **attributes))
    assert_close(by_body, *ort_run(source, *feeds.values()))
