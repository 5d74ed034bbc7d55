"""What the tests of kernels share: seeded draws, and a comparison with onnxruntime."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

import pippin
from cli import assert_close
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def integers(data, low, high, count):
    return data.draw(st.lists(st.integers(low, high), min_size=count, max_size=count))


def model_of(folder, body, x, opset=18, **weights):
    sizes = ",".join(map(str, x.shape))
    graph = f"(float[{sizes}] x) => (float[] y) {{ {body} }}"
    return save_model(folder / "m.onnx", graph, opset, **weights)


def assert_like_onnxruntime(path, x):
    """The second run keeps the weights, and must not differ from the first."""
    model = pippin.load(path)
    first, second = (model.predict({"x": x})["y"] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert_close(first, ort_run(path, x)[0])
