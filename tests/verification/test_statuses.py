"""A model that differs ends with 1, and one that the inputs did not test with 4."""

import numpy as np
import onnx
import pytest

import pippin
from cli import FAILED_VERIFICATION, INCONCLUSIVE, Refused
from cli import pippin as command
from small_onnx import save_model

RNG = np.random.default_rng(0)
PRODUCT = "(float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }"
GATED = """(float[1,64] x) => (float[1,64] y) {
    peak = ReduceMax<keepdims=0>(x) is_rare = Greater(peak, bar)
    y = If(is_rare) <then_branch = rare () => (float[1,64] a) { a = MatMul(x, w) },
                     else_branch = usual () => (float[1,64] b) { b = Neg(x) }> }"""


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def status_of(*arguments):
    with pytest.raises(Refused) as raised:
        command(*arguments)
    return raised.value.status


def test_a_spoilt_model_fails_unasked_and_replaces_nothing(tmp_path):
    source = save_model(tmp_path / "m.onnx", PRODUCT, w=normal(64, 64))
    output, spoil = tmp_path / "m.mlpackage", ("--weights", "palette1")
    assert status_of("convert", source, "-o", output, *spoil) == FAILED_VERIFICATION
    assert output.exists()
    command("convert", source, "-o", output)
    assert status_of("convert", source, "-o", output, *spoil) == FAILED_VERIFICATION
    assert pippin.verify(source, output).passed
    assert pippin.verify(source, tmp_path / "m.failed.mlpackage").status == "differs"


def test_a_branch_that_no_input_takes_is_inconclusive(tmp_path):
    source = save_model(tmp_path / "m.onnx", GATED, w=normal(64, 64), bar=np.float32(1e6))
    output = tmp_path / "m.mlpackage"
    assert status_of("convert", source, "-o", output, "--verify") == INCONCLUSIVE
    assert "branch" in pippin.verify(source, output).text
    samples = [{"x": normal(1, 64)}, {"x": normal(1, 64) * 1e7}]
    assert pippin.verify(source, output, inputs=samples).passed
    command("convert", source, "-o", output)


def test_text_labels_that_differ_get_a_verdict(tmp_path):
    graph = "(float[1,64] x) => (float[1,8] y) { l = MatMul(x, w) y = Softmax(l) }"
    source, other = (save_model(tmp_path / f"{n}.onnx", graph, w=normal(64, 8)) for n in "ab")
    done = pippin.convert(other, tmp_path / "m.mlpackage", labels=list("abcdefgh"))
    assert pippin.verify(source, done.path).status == "differs"


def test_what_is_decoded_from_labels_is_judged_by_them(tmp_path):
    graph = """(float[1,2000,256] x) => (int64[1,2000] y) {{ l = MatMul(x, w)
        best = ArgMax<axis=2, keepdims=0>(l) y = CumSum<reverse={}>(best, one) }}"""

    def model(name, w, reverse=0):
        return save_model(tmp_path / f"{name}.onnx", graph.format(reverse), w=w, one=np.int64(1))

    w, inputs = normal(256, 32), {"x": normal(1, 2000, 256)}
    source, out = model("source", w), tmp_path / "m.mlpackage"
    pippin.convert(source, out, precision="fp16", weights="int8")
    assert (pippin.load(out).predict(inputs)["y"] != pippin.load(source).predict(inputs)["y"]).any()
    assert pippin.verify(source, out, inputs=inputs).passed
    assert pippin.verify(model("other", normal(256, 32)), out, inputs=inputs).status == "differs"

    clear = {"x": np.ascontiguousarray(w.T[np.arange(2000) % 32][None])}
    assert pippin.verify(source, out, inputs=clear).passed
    assert pippin.verify(model("reversed", w, reverse=1), out, inputs=clear).status == "differs"


def test_a_fault_below_the_threshold_is_seen(tmp_path):
    graph = """(float[1,3,16,16] x) => (float[1,1,14,14] y) {
        l = Conv(x, w, bias) p = Sigmoid(l) y = Floor(p) }"""
    source, other = (
        save_model(tmp_path / f"{n}.onnx", graph, w=normal(1, 3, 3, 3), bias=np.float32([-20]))
        for n in "ab"
    )
    assert pippin.verify(source, pippin.convert(source, tmp_path / "a.mlpackage").path).passed
    assert not pippin.verify(source, pippin.convert(other, tmp_path / "b.mlpackage").path).passed


def test_shipped_metadata_is_named_and_can_be_dropped(tmp_path):
    model = onnx.load(save_model(tmp_path / "m.onnx", PRODUCT, w=normal(64, 64)))
    onnx.helper.set_model_props(model, {"trained_in": "a private folder"})
    for strips in (False, True):
        done = pippin.convert(model, tmp_path / "m.mlmodel", strip_metadata=strips)
        assert ("trained_in" in done.text) != strips
        assert (b"a private folder" in (tmp_path / "m.mlmodel").read_bytes()) != strips


def test_a_package_keeps_all_its_functions(tmp_path):
    first, second = (save_model(tmp_path / f"{n}.onnx", PRODUCT, w=normal(64, 64)) for n in "ab")
    both = pippin.convert(first, tmp_path / "a.mlpackage", function={"other": second})
    again = pippin.convert(both.path, tmp_path / "b.mlpackage", verify=True)
    assert again.json["functions"] == both.json["functions"] and len(both.json["functions"]) == 2
