"""Written ONNX against onnx.checker and onnxruntime, and what splicing must keep."""

import numpy as np
import onnx
import pytest

from cli import BAD_INPUT, UNSUPPORTED, Refused, assert_close, pippin, run
from small_onnx import checked_run, ort_run, save_model
from tflite_cases import CASES, assert_matches
from tflite_models import interpreter, invoke

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("name", CASES)
def test_tflite_operators(name, tmp_path):
    graph = CASES[name]
    path = graph.save(tmp_path)
    pippin("convert", path, "-o", tmp_path / "out.onnx")
    # A variable becomes a further input, which starts from zeros, and a further output.
    states = onnx.load(tmp_path / "out.onnx").graph.input[len(graph.feeds) :]
    shapes = [[size.dim_value for size in port.type.tensor_type.shape.dim] for port in states]
    zeros = [np.zeros(shape, np.float32) for shape in shapes]
    got = checked_run(tmp_path / "out.onnx", *graph.feeds.values(), *zeros)
    assert_matches(graph, got[: len(got) - len(states)], invoke(interpreter(path), graph.feeds))


# Ops whose form changed between opsets, or that older ones lack.
CHANGING = """(float[2,4,6,6] x)
    => (float[?,?,?,?] a, float[?,?,?] b, float[?,?,?,?] c, int64[?,?,?,?] d) {
    one = Constant<value_ints=[1]>()
    pads = Constant<value_ints=[0,0,1,2,0,0,2,1]>()
    low = Constant<value_float=-0.5>()
    sizes = Constant<value_ints=[2,2,13,5]>()
    p, q = Split<axis=1, num_outputs=2>(x)
    padded = Pad<mode="reflect">(p, pads)
    clipped = Clip(padded, low)
    a = Resize<mode="linear", antialias=1>(clipped, , , sizes)
    soft = Softmax<axis=1>(q)
    smooth = Gelu(soft)
    most = ReduceMax(smooth, one)
    b = Squeeze(most, one)
    whole = Round(x)
    c = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(whole)
    best, d = TopK(x, one) }"""


@pytest.mark.parametrize("opset", [9, 10, 11, 12, 13, 17, 18, 19, 20, 23])
def test_opsets(opset, tmp_path):
    source, x = save_model(tmp_path / "model.onnx", CHANGING, 20), floats(2, 4, 6, 6) * 3
    pippin("convert", source, "-o", tmp_path / "out.onnx", "--reexport", f"--opset={opset}")
    assert onnx.load(tmp_path / "out.onnx").opset_import[0].version == opset
    for got, want in zip(checked_run(tmp_path / "out.onnx", x), ort_run(source, x), strict=True):
        assert_close(got, want)


def test_control_flow_and_recurrence(tmp_path):
    graph = """(float[n,2,3] x, bool flip) => (float[?,?,?,?] y, float[?,?,?] z) {
        y = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b)
        z = If(flip) <
            then_branch = a () => (float[?,?,?] t) { t = Neg(x) },
            else_branch = b () => (float[?,?,?] e) {
                g, e = GRU<hidden_size=3, activations=["HardSigmoid", "Tanh"],
                    activation_alpha=[0.2], activation_beta=[0.5]>(x, u, u) }> }"""
    weights = {
        "w": floats(2, 16, 3),
        "r": floats(2, 16, 4),
        "b": floats(2, 32),
        "u": floats(1, 9, 3),
    }
    source = save_model(tmp_path / "model.onnx", graph, **weights)
    pippin("convert", source, "-o", tmp_path / "out.onnx", "--reexport", "--shape=x=1..9x2x3")
    for feeds in ((floats(5, 2, 3), np.array(False)), (floats(1, 2, 3), np.array(True))):
        results = checked_run(tmp_path / "out.onnx", *feeds), ort_run(source, *feeds)
        for got, want in zip(*results, strict=True):
            assert_close(got, want)


def test_a_branch_that_cannot_be_built_still_fails(tmp_path):
    graph = """(float[6] x, bool c) => (float[?,?] y) { y = If(c) <
        then_branch = a () => (t) { t = Reshape(x, good) },
        else_branch = b () => (e) { e = Reshape(x, bad) }> }"""
    source = save_model(tmp_path / "m.onnx", graph, good=np.int64([2, 3]), bad=np.int64([2, 4]))
    pippin("convert", source, "-o", tmp_path / "out.onnx", "--reexport")
    x = floats(6)
    assert_close(checked_run(tmp_path / "out.onnx", x, np.array(True))[0], x.reshape(2, 3))
    with pytest.raises(Exception, match="out of data bounds"):
        ort_run(tmp_path / "out.onnx", x, np.array(False))


def test_an_opset_that_lacks_the_op(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(int32[2] x) => (int32[2] y) { y = BitwiseOr(x, x) }")
    with pytest.raises(Refused, match="BitwiseOr needs opset 18") as refusal:
        pippin("convert", source, "-o", tmp_path / "out.onnx", "--opset=13")
    assert refusal.value.status == UNSUPPORTED


@pytest.mark.parametrize("flags", ["--opset=6", "--opset=new", "--target=ios16"])
def test_bad_flags(flags, dense, tmp_path):
    with pytest.raises(Refused) as refusal:
        pippin("convert", dense, "-o", tmp_path / "out.onnx", flags)
    assert refusal.value.status == BAD_INPUT


@pytest.fixture
def dense(tmp_path):
    graph = "(float[n,300] x) => (float[n,4] y) { h = MatMul(x, w) y = Relu(h) }"
    return save_model(tmp_path / "dense.onnx", graph, 13, w=floats(300, 4))


def test_splicing_keeps_the_source(tmp_path):
    graph = "(float[n,3] x) => (float[n,3] y) { h = Add(x, w) y = my.Mystery<level=3>(h) }"
    path = save_model(tmp_path / "model.onnx", graph, 12, w=floats(3))
    source = onnx.load(path)
    source.opset_import.append(onnx.helper.make_opsetid("my", 1))
    source.producer_name, source.graph.doc_string = "someone", "kept"
    onnx.helper.set_model_props(source, {"colour": "green"})
    onnx.save(source, path)
    steps = "--pre=reverse_axis", "--post=split(2),softmax"
    done = pippin("convert", path, "-o", tmp_path / "out.onnx", *steps)
    assert "'x_1'" in done.stderr
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    written = (tmp_path / "out.onnx").read_bytes()
    parts = *source.graph.node, *source.graph.initializer, *source.opset_import
    assert all(part.SerializeToString() in written for part in (*parts, *source.metadata_props))
    result = onnx.load_from_string(written)
    assert (result.producer_name, result.graph.doc_string) == ("someone", "kept")
    assert result.graph.input[0].type == source.graph.input[0].type


def test_without_steps_the_graph_is_the_same(dense, tmp_path):
    pippin("convert", dense, "-o", tmp_path / "out.onnx", "--verify")
    assert onnx.load(dense).graph.SerializeToString() in (tmp_path / "out.onnx").read_bytes()


@pytest.mark.parametrize("flags", [[], ["--reexport"]])
def test_renamed_ports_answer_to_both_names(dense, flags, tmp_path):
    out, x = tmp_path / "out.onnx", floats(1, 300)
    pippin("convert", dense, "-o", out, "--rename=x=rows", "--rename=y=z", "--verify", *flags)
    assert_close(checked_run(out, x)[0], ort_run(dense, x)[0])
    for name in ("x", "rows"):
        assert_close(run(out, {name: x}, tmp_path)["z"], ort_run(dense, x)[0])


def test_a_file_that_lists_its_weights_as_inputs(dense, tmp_path):
    source = onnx.load(dense)
    source.ir_version, source.opset_import[0].version = 3, 8
    source.graph.input.insert(0, onnx.helper.make_tensor_value_info("w", 1, [300, 4]))
    onnx.save(source, dense)
    pippin("convert", dense, "-o", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx").graph == source.graph
    pippin("convert", dense, "-o", tmp_path / "out.onnx", "--post=normalize(1,2),topk(2)")
    x = floats(3, 300)
    assert onnx.load(tmp_path / "out.onnx").ir_version == 3
    want = -np.sort(-(ort_run(dense, x)[0] - 1) / 2)[:, :2]
    assert_close(checked_run(tmp_path / "out.onnx", x)[0], want)


def test_steps_beyond_the_opset_bring_a_notice(tmp_path):
    graph = "(float[1,1,4,4] x) => (float[1,1,4,4] y) { y = Relu(x) }"
    source, out = save_model(tmp_path / "model.onnx", graph, 9), tmp_path / "out.onnx"
    done = pippin("convert", source, "-o", out, "--pre=center_crop(4)", "--shape=x=1x1x4..9x4")
    assert "written anew" in done.stderr
    x = floats(1, 1, 8, 4)
    assert_close(checked_run(out, x)[0], np.maximum(x[:, :, 2:6], 0))


def test_external_data_goes_along(dense, tmp_path):
    x = floats(2, 300)
    (want,) = ort_run(dense, x)
    onnx.save(onnx.load(dense), dense, save_as_external_data=True, location="weights")
    (tmp_path / "other").mkdir()
    for out in (tmp_path / "beside.onnx", tmp_path / "other/a.onnx", tmp_path / "other/a.onnx"):
        pippin("convert", dense, "-o", out, "--post=argmax")
        assert_close(checked_run(out, x)[0], want.argmax(-1))
    (tmp_path / "other/b.onnx.data").write_text("of another model")
    with pytest.raises(Refused, match="belongs to no earlier output"):
        pippin("convert", dense, "-o", tmp_path / "other/b.onnx")


def test_weights_above_2_gb_are_external(tmp_path):
    rows = 2**19 + 1
    graph = "(int64[2] i) => (float[2,1024] y) { y = Gather(table, i) }"
    source = onnx.load(save_model(tmp_path / "large.onnx", graph))
    table = source.graph.initializer.add(name="table", dims=[rows, 1024], data_type=1)
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    (tmp_path / "large.onnx").write_bytes(source.SerializeToString())
    last = floats(1024)
    with (tmp_path / "table").open("wb") as sparse:
        sparse.seek((rows - 1) * 4096)
        sparse.write(last.tobytes())
    try:
        pippin("convert", tmp_path / "large.onnx", "-o", tmp_path / "out.onnx", "--reexport")
        assert (tmp_path / "out.onnx").stat().st_size < 1000
        (got,) = checked_run(tmp_path / "out.onnx", np.int64([7, -1]))
        assert_close(got, np.stack([last * 0, last]))
    finally:
        (tmp_path / "out.onnx.data").unlink(missing_ok=True)
