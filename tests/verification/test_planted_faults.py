"""`verify` must catch faults that are planted in a model, and pass the model without them.

onnxruntime tells which faults change the result on realistic inputs. `verify` sees only its own
seeded ones.
"""

import copy

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import pippin
from small_onnx import ort_run, save_model

F32 = np.float32
ATTEND = """q = MatMul(x, w1) k = MatMul(x, w2) v = MatMul(x, w3) t = Transpose<perm=[0,2,1]>(k)
    s = MatMul(q, t) d = Div(s, four) m = Add(d, bias) p = Softmax<axis=2>(m) o = MatMul(p, v)"""
GRAPHS = {
    "mlp": """(float[1,16] x) => (float[1,16] y) {
        a = Gemm(x, w1, b1) r = Relu(a) y = Gemm(r, w2, b2) }""",
    "classifier": """(float[1,3,16,16] x) => (float[1,16] y) {
        c = Conv<pads=[1,1,1,1]>(x, k3, b1) r = Relu(c) g = GlobalAveragePool(r) f = Flatten(g)
        l = Gemm(f, w1, b2) y = Softmax<axis=1>(l) }""",
    "residual": """(float[1,3,8,8] x) => (float[1,16,8,8] y) {
        c = Conv<pads=[1,1,1,1]>(x, k3) n = BatchNormalization<epsilon=0.1>(c, g1, b1, b2, g2)
        r = Relu(n) d = Conv<pads=[1,1,1,1]>(r, k16) y = Add(d, r) }""",
    "segmenter": """(float[1,3,8,8] x) => (float[1,16,16,16] y) {
        c = Conv<pads=[1,1,1,1]>(x, k3, b1) u = Resize<mode="linear">(c, , twice)
        a = Mul(u, four) y = Sigmoid(a) }""",
    "style": """(float[1,3,8,8] x) => (float[1,16,8,8] y) {
        c = Conv<pads=[1,1,1,1]>(x, k3) n = InstanceNormalization<epsilon=0.01>(c, g1, b1)
        y = LeakyRelu<alpha=0.2>(n) }""",
    "detector": """(float[1,12,16] x) => (float[1,12,32] y) {
        a = MatMul(x, w1) s = Sigmoid(a) boxes = Mul(s, side) l = MatMul(x, w2) m = Add(l, b1)
        scores = Sigmoid(m) y = Concat<axis=2>(boxes, scores) }""",
    "encoder": f"""(int64[1,16] ids, int64[1,16] attention_mask) => (float[1,16,16] y) {{
        x = Gather(table, ids) f = Cast<to=1>(attention_mask) h = Sub(one, f) bias = Mul(h, low)
        {ATTEND} a = Add(o, x) y = LayerNormalization<epsilon=0.01>(a, g1, b1) }}""",
    "decoder": f"""(int64[1,16] ids) => (float[1,16,16] y) {{
        x = Gather(table, ids) bias = Mul(future, low) {ATTEND} y = MatMul(o, w1) }}""",
    "embedder": """(float[1,16,16] x) => (float[1,16] y) {
        a = MatMul(x, w1) b = Add(a, b1) t = Tanh(b) m = ReduceMean<axes=[1], keepdims=0>(t)
        y = LpNormalization<axis=1>(m) }""",
    "recurrent": """(float[6,1,16] x) => (float[6,1,1,4] y) {
        y = LSTM<hidden_size=4>(x, gates, recurrence, gate_bias) }""",
    "tabular": """(float[1,16] x) => (float[1,16] y) {
        c = Sub(x, b1) s = Div(c, g1) h = Gemm(s, w1, b2) y = Elu<alpha=1.0>(h) }""",
    "pooling": """(float[1,3,8,8] x) => (float[1,3,4,4] y) {
        a = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)
        b = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(a) y = Mul(b, four) }""",
}


def build(name, path):
    rng = np.random.default_rng(0)

    def normal(*shape, scale=0.3):
        return rng.normal(scale=scale, size=shape).astype(F32)

    weights = {n: normal(16, 16) for n in ("w1", "w2", "w3")}
    weights |= {n: normal(16) for n in ("b1", "b2")} | {
        n: 1 + abs(normal(16)) for n in ("g1", "g2")
    }
    weights |= {"k3": normal(16, 3, 3, 3), "k16": normal(16, 16, 3, 3, scale=0.1)}
    weights |= {
        "gates": normal(1, 16, 16),
        "recurrence": normal(1, 16, 4),
        "gate_bias": normal(1, 32),
    }
    weights |= {"table": normal(50, 16, scale=1), "future": 1 - np.tri(16, dtype=F32)}
    weights |= {
        "one": F32(1),
        "four": F32(4),
        "low": F32(-1e4),
        "side": F32(640),
        "twice": F32([1, 1, 2, 2]),
    }
    words = GRAPHS[name].replace("(", " ").replace(")", " ").replace(",", " ").split()
    return save_model(
        path, GRAPHS[name], opset=17, **{n: np.asarray(w) for n, w in weights.items() if n in words}
    )


def realistic_inputs(model):
    rng = np.random.default_rng(1)
    arrays = []
    for port in model.graph.input:
        shape = [size.dim_value for size in port.type.tensor_type.shape.dim]
        by_name = {
            "ids": rng.integers(0, 50, shape),
            "attention_mask": np.int64([np.arange(16) < 11]),
        }
        arrays.append(by_name.get(port.name, rng.normal(size=shape).astype(F32)))
    return arrays


def zero_channel(array):
    array = array.copy()
    array[(..., 1) if array.ndim < 4 else 1] = 0
    return array


def faults_in_attribute(attribute):
    if attribute.name == "axis":
        yield "axis", lambda a: setattr(a, "i", a.i - 1)
    if attribute.name in ("epsilon", "alpha"):
        yield attribute.name, lambda a: setattr(a, "f", a.f * 10)
    if attribute.name == "axes":
        yield "axes", lambda a: a.ints.__setitem__(0, a.ints[0] + 1)
    if attribute.name == "pads":
        yield "pads", lambda a: a.ints.__setitem__(slice(None), [2, 1, 0, 1])


def mutants(model):
    """Each with its description."""
    for i, node in enumerate(model.graph.node):
        if len(node.input) == 2:
            mutant = copy.deepcopy(model)
            mutant.graph.node[i].input.reverse()
            yield f"operands of {node.output[0]} swapped", mutant
        mutant = copy.deepcopy(model)
        mutant.graph.node[i].CopyFrom(
            onnx.helper.make_node("Identity", node.input[:1], node.output)
        )
        yield f"{node.output[0]} dropped", mutant
        for j, attribute in enumerate(node.attribute):
            for kind, change in faults_in_attribute(attribute):
                mutant = copy.deepcopy(model)
                change(mutant.graph.node[i].attribute[j])
                yield f"wrong {kind} in {node.output[0]}", mutant
    changes = {
        "zeroed": np.zeros_like,
        "scaled": lambda w: w * F32(1.25),
        "less a channel": zero_channel,
    }
    for i, tensor in enumerate(model.graph.initializer):
        for kind, change in changes.items():
            if tensor.dims or change is not zero_channel:
                mutant = copy.deepcopy(model)
                array = np.asarray(change(numpy_helper.to_array(tensor)))
                mutant.graph.initializer[i].CopyFrom(numpy_helper.from_array(array, tensor.name))
                yield f"{tensor.name} {kind}", mutant


def changes_result(mutant, inputs, want):
    """By more than fp16 could, in the whole or in the detector's scores."""
    try:
        (got,) = ort_run(mutant.SerializeToString(), *inputs)
    except Exception:
        return False
    if got.shape != want.shape or not np.isfinite(got).all():
        return False
    parts = [(got, want), (got[..., 16:], want[..., 16:])]
    return any(np.sum((a - b) ** 2) > 10**-2.2 * np.sum(b**2) for a, b in parts)


@pytest.mark.parametrize("name", GRAPHS)
def test_planted_faults(name, tmp_path, record_property):
    source, package = build(name, tmp_path / "m.onnx"), tmp_path / "m.mlpackage"
    pippin.convert(source, package, verify=True)
    model = onnx.load(source)
    inputs = realistic_inputs(model)
    (want,) = ort_run(source, *inputs)

    planted, missed = 0, []
    for description, mutant in mutants(model):
        if not changes_result(mutant, inputs, want):
            continue
        planted += 1
        pippin.convert(mutant, package, precision="fp16")
        if pippin.verify(source, package).passed:
            missed.append(description)
    record_property("planted", planted)
    assert planted >= 5 and missed == []
