"""Trains examples/shapes.onnx, which tells a disc, a square, a cross and a ring apart.

The pictures are drawn here, from a seed. Run: .venv/bin/python examples/train_shapes.py
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.float64]
LABELS = ("disc", "square", "cross", "ring")
SIZE, KERNEL, STRIDE, FILTERS = 16, 5, 2, 12
PLACES = ((SIZE - KERNEL) // STRIDE + 1) ** 2


def draw(label: int, rng: np.random.Generator) -> Array:
    """One noisy grey picture, with values near 0 and 1."""
    y, x = np.abs(np.mgrid[:SIZE, :SIZE] - rng.uniform(6, 9, (2, 1, 1))) / rng.uniform(4, 6)
    radius, reach = np.hypot(x, y), np.maximum(x, y)
    shapes = (
        radius < 1,
        reach < 1,
        (reach < 1) & (np.minimum(x, y) < 0.3),
        (radius < 1) & (radius > 0.6),
    )
    return np.asarray(shapes[label] + rng.normal(0, 0.1, (SIZE, SIZE)))


def windows(pictures: Array) -> Array:
    """What the convolution sees, as [batch, places, pixels]."""
    views = sliding_window_view(pictures, (1, KERNEL, KERNEL))
    return views[:, ::STRIDE, ::STRIDE].reshape(len(pictures), PLACES, -1)


def train(rng: np.random.Generator, steps: int = 3000, batch: int = 32) -> dict[str, Array]:
    weights = {
        "filters": rng.normal(0, 0.2, (FILTERS, KERNEL * KERNEL)),
        "filter_bias": np.zeros(FILTERS),
        "dense": rng.normal(0, 0.05, (len(LABELS), FILTERS * PLACES)),
    }
    for _ in range(steps):
        labels = rng.integers(len(LABELS), size=batch)
        seen = windows(np.stack([draw(label, rng) for label in labels]))
        hidden = np.maximum(seen @ weights["filters"].T + weights["filter_bias"], 0)
        features = hidden.transpose(0, 2, 1).reshape(batch, -1)
        scores = np.exp(features @ weights["dense"].T)
        error = (scores / scores.sum(1, keepdims=True) - np.eye(len(LABELS))[labels]) / batch
        back = (error @ weights["dense"]).reshape(batch, FILTERS, PLACES).transpose(0, 2, 1)
        back = back * (hidden > 0)
        weights["dense"] -= 0.05 * error.T @ features
        weights["filters"] -= 0.05 * np.einsum("bpf,bpk->fk", back, seen)
        weights["filter_bias"] -= 0.05 * back.sum((0, 1))
    weights["filters"] = weights["filters"].reshape(FILTERS, 1, KERNEL, KERNEL)
    return weights


def to_onnx(weights: dict[str, Array]) -> onnx.ModelProto:
    nodes = [
        helper.make_node(
            "Conv", ["image", "filters", "filter_bias"], ["conv"], strides=[STRIDE] * 2
        ),
        helper.make_node("Relu", ["conv"], ["hidden"]),
        helper.make_node("Flatten", ["hidden"], ["features"]),
        helper.make_node("Gemm", ["features", "dense"], ["logits"], transB=1),
        helper.make_node("Softmax", ["logits"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        "shapes",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", len(LABELS)])],
        [
            numpy_helper.from_array(array.astype(np.float32), name)
            for name, array in weights.items()
        ],
    )
    return helper.make_model(
        graph,
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
        doc_string=f"Scores for: {', '.join(LABELS)}",
    )


if __name__ == "__main__":
    onnx.save(to_onnx(train(np.random.default_rng(0))), Path(__file__).with_name("shapes.onnx"))
