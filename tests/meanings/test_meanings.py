"""What a port holds is read from the graph before its name, and `roles` has the last word."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pippin
from small_onnx import save_model

RNG = np.random.default_rng(0)
WEIGHTS = {
    "kernel": RNG.normal(size=(4, 3, 3, 3)).astype(np.float32) / 5,
    "table": RNG.normal(size=(50, 32)).astype(np.float32),
    "gain": np.ones(32, np.float32),
    "dense": RNG.normal(size=(32, 6)).astype(np.float32) / 5,
    "one": np.float32(1),
    "low": np.float32(-1e4),
}
# By graph, the meanings of the ports a, b and y.
GRAPHS = {
    """(float[1,3,32,32] a) => (float[1,4] y) {
        c = Conv(a, kernel) g = GlobalAveragePool(c) f = Flatten(g) y = Softmax(f) }""": (
        "image scores"
    ),
    """(float[1,3,32,32] a) => (float[1,4,30,30] y) { c = Conv(a, kernel) y = Sigmoid(c) }""": (
        "image mask"
    ),
    """(int64[1,8] a, int64[1,8] b) => (float[1,8,32] y) {
        e = Gather(table, a) f = Cast<to=1>(b) h = Sub(one, f) u = Mul(h, low)
        t = Transpose<perm=[0,2,1]>(e) s = MatMul(e, t) m = Add(s, u) p = Softmax(m)
        o = MatMul(p, e) y = LayerNormalization(o, gain) }""": "tokens mask embedding",
    """(float[1,32] a) => (float[1,6] y) { y = MatMul(a, dense) }""": "tensor tensor",
}
NAMES = ["mask", "mask_logits", "input_ids", "image", "length", "boxes", "embedding", "position"]


def saved(path, graph, names=()):
    for old, new in zip("aby", names, strict=False):
        graph = re.sub(rf"\b{old}\b", new, graph)
    return save_model(path, graph, **{n: w for n, w in WEIGHTS.items() if n in graph})


def ports_of(done):
    return done.json["inputs"] + done.json["outputs"]


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_graph_tells(graph, tmp_path):
    found = pippin.inspect(saved(tmp_path / "m.onnx", graph))
    assert [port.meaning for port in found.inputs + found.outputs] == GRAPHS[graph].split()


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(GRAPHS)), st.permutations(NAMES))
def test_a_name_changes_nothing_unless_the_summary_says_so(tmp_path_factory, graph, names):
    folder = tmp_path_factory.mktemp("renamed")
    plain, renamed = (
        pippin.convert(saved(folder / "m.onnx", graph, own), folder / f"{i}.mlpackage", verify=True)
        for i, own in enumerate([(), names])
    )
    if any(port["meaning_origin"] == "name" for port in ports_of(renamed)):
        assert "guessed from its name" in renamed.text
        return
    assert [p["meaning"] for p in ports_of(plain)] == [p["meaning"] for p in ports_of(renamed)]
    verdicts = [done.json["accuracy"]["outputs"][0]["verdict"] for done in (plain, renamed)]
    assert verdicts[0] == verdicts[1]
    arrays = [RNG.integers(0, 2, port.type.shape) for port in plain.inputs]
    want, got = (
        pippin.load(d.path).predict({p.name: x for p, x in zip(d.inputs, arrays, strict=True)})
        for d in (plain, renamed)
    )
    np.testing.assert_array_equal(*got.values(), *want.values())


def test_a_role_is_stored_and_sets_the_measure(tmp_path):
    source = saved(tmp_path / "m.onnx", list(GRAPHS)[-1])
    roles = {"y": "embedding"}
    done = pippin.convert(source, tmp_path / "m.mlpackage", roles=roles, range={"a": (-4, 4)})
    stored = pippin.inspect(done.path).json
    assert (stored["outputs"][0]["meaning"], stored["outputs"][0]["meaning_origin"]) == (
        "embedding",
        "user",
    )
    assert stored["inputs"][0]["values"] == [-4, 4]
    checked = pippin.verify(source, done.path)
    assert checked.json["accuracy"]["outputs"][0]["verdict"]["measure"] == "cosine"


@pytest.mark.parametrize(
    ("roles", "words"), [({"y": "flavour"}, "embedding"), ({"z": "image"}, "'z'")]
)
def test_a_wrong_role_is_named(tmp_path, roles, words):
    with pytest.raises(pippin.BadInputError, match=words):
        pippin.inspect(saved(tmp_path / "m.onnx", list(GRAPHS)[-1]), roles=roles)
