"""Seeded random graphs: the source, the optimised graph and the package agree with onnxruntime."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import pippin
from apple import load_program
from cli import assert_close
from core_ai import HAS_CORE_AI, run_by_apple
from small_onnx import ort_run


class Graph:
    """Grows by one op at a time on its newest value, whose shape NumPy keeps track of."""

    def __init__(self, draw):
        self.draw = draw
        self.rng = np.random.default_rng(draw(st.integers(0, 999)))
        self.shape = draw(st.lists(st.integers(1, 5), min_size=1, max_size=5))
        self.input = self.rng.normal(size=self.shape).astype(np.float32)
        self.value = "x"
        self.earlier = []
        self.nodes = []
        self.weights = []

    def choice(self, options):
        return self.draw(st.sampled_from(list(options)))

    def axis(self):
        return self.choice(range(-len(self.shape), len(self.shape)))

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def reals(self, shape):
        return self.constant(self.rng.uniform(0.5, 1.5, shape).astype(np.float32))

    def node(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def apply(self, shape, op, *operands, **attributes):
        self.earlier.append((self.value, self.shape))
        self.value = self.node(op, self.value, *operands, **attributes)
        self.shape = list(shape)

    def resized(self, axis, size):
        shape = list(self.shape)
        shape[axis] = size
        return shape

    def unary(self):
        self.apply(self.shape, self.choice(["Relu", "Tanh", "Neg", "Abs", "Sigmoid", "Identity"]))

    def scale(self):
        shape = [self.choice([1, size]) for size in self.shape][self.axis() :]
        self.apply(
            self.shape, self.choice(["Add", "Sub", "Mul", "Div", "PRelu"]), self.reals(shape)
        )

    def join_earlier(self):
        same = [value for value, shape in self.earlier if shape == self.shape] or [self.value]
        if self.draw(st.booleans()):
            return self.apply(self.shape, self.choice(["Add", "Mul", "Max"]), self.choice(same))
        axis = self.axis()
        self.apply(self.resized(axis, 2 * self.shape[axis]), "Concat", self.choice(same), axis=axis)

    def transpose(self):
        perm = self.draw(st.permutations(range(len(self.shape))))
        self.apply([self.shape[i] for i in perm], "Transpose", perm=perm)

    def reshape(self):
        shape = self.draw(st.permutations(self.shape))
        self.apply(shape, "Reshape", self.constant([-1, *shape[1:]]))

    def grow(self):
        """Up to rank 8, which Core ML lacks."""
        if len(self.shape) < 8:
            axis = self.choice(range(len(self.shape) + 1))
            self.apply(
                [*self.shape[:axis], 1, *self.shape[axis:]], "Unsqueeze", self.constant([axis])
            )
            self.apply(self.resized(axis, 2), "Expand", self.constant(self.resized(axis, 2)))
            self.apply(self.shape, "Mul", self.reals(self.shape))

    def slice(self):
        axis, step = self.axis(), self.choice([1, 2, -1, -2])
        start, end = (self.choice([-(2**62), -2, -1, 0, 1, 3, 2**62]) for _ in range(2))
        count = len(range(self.shape[axis])[start:end:step])
        if count and not (step < 0 and (start < -self.shape[axis] or end == 2**62)):
            bounds = (self.constant([n]) for n in (start, end, axis, step))
            self.apply(self.resized(axis, count), "Slice", *bounds)

    def pad(self):
        axis, mode = self.axis(), self.choice(["constant", "edge", "reflect"])
        pads = np.zeros((2, len(self.shape)), np.int64)
        pads[:, axis] = [self.choice(range(min(3, self.shape[axis]))) for _ in range(2)]
        self.apply(
            (self.shape + pads.sum(0)).tolist(), "Pad", self.constant(pads.ravel()), mode=mode
        )

    def gather(self):
        axis = self.axis()
        indices = self.rng.integers(-self.shape[axis], self.shape[axis], 3)
        self.apply(self.resized(axis, 3), "Gather", self.constant(indices), axis=axis)

    def reduce(self):
        axes = sorted({self.axis() % len(self.shape) for _ in range(2)})
        shape = [1 if i in axes else size for i, size in enumerate(self.shape)]
        self.apply(
            shape, self.choice(["ReduceSum", "ReduceMean", "ReduceMax"]), self.constant(axes)
        )

    def softmax(self):
        self.apply(self.shape, "Softmax", axis=self.axis())

    def mask(self):
        keep = self.constant(self.rng.random(self.shape[self.axis() :]) < 0.5)
        self.value = self.node("Where", keep, self.value, self.reals([]))

    def product(self):
        self.apply(self.resized(-1, 3), "MatMul", self.reals([self.shape[-1], 3]))

    def window(self):
        if not 3 <= len(self.shape) <= 5:
            return
        batch, channels, *sizes = self.shape
        kernel = [self.choice(range(1, min(size, 3) + 1)) for size in sizes]
        strides = [self.choice([1, 2]) for _ in sizes]
        pads = [self.choice(range(k)) for k in kernel * 2]
        spare = np.array(sizes) + np.reshape(pads, (2, -1)).sum(0) - kernel
        shape = [batch, channels, *(spare // strides + 1).tolist()]
        geometry = {"kernel_shape": kernel, "strides": strides, "pads": pads}
        op, groups = self.choice(["Conv", "MaxPool", "AveragePool"]), self.choice([1, channels])
        if op != "Conv":
            return self.apply(shape, op, **geometry)
        weights = self.reals([channels, channels // groups, *kernel])
        self.apply(shape, op, weights, group=groups, **geometry)
        self.apply(shape, "BatchNormalization", *(self.reals([channels]) for _ in range(4)))

    def model(self, batch):
        self.apply([1, int(np.prod(self.shape))], "Flatten", axis=0)
        shape = [batch, *self.input.shape[1:]]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(self.value, TensorProto.FLOAT, [1, None])],
            self.weights,
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])


MOVES = (
    "unary scale join_earlier transpose reshape grow slice pad "
    "gather reduce softmax mask product window"
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_random_graph(data):
    graph = Graph(data.draw)
    for move in data.draw(st.lists(st.sampled_from(MOVES.split()), min_size=2, max_size=8)):
        getattr(graph, move)()
    size = len(graph.input)
    model = graph.model("n")
    (expected,) = ort_run(model.SerializeToString(), graph.input)
    assert_close(*pippin.load(model).predict({"x": graph.input}).values(), expected)

    dims = {"n": graph.choice([size, (1, size + 3)])}
    target = graph.choice(["ios15", "ios17", "ios26"])
    with tempfile.TemporaryDirectory() as folder:
        optimised, package = Path(folder, "m.onnx"), Path(folder, "m.mlpackage")
        pippin.convert(model, optimised, reexport=True, dims=dims)
        assert_close(*ort_run(optimised, graph.input), expected)
        pippin.convert(model, package, precision="fp32", target=target, dims=dims)
        load_program(package)
        assert_close(*pippin.load(package).predict({"x": graph.input}).values(), expected)
        if HAS_CORE_AI:
            pippin.convert(model, Path(folder, "m.aimodel"), precision="fp32", dims=dims)
            assert_close(*run_by_apple(Path(folder, "m.aimodel"), {"x": graph.input}), expected)
