"""Models that carry memory from one frame to the next."""

import copy
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import pippin
from cli import Refused, assert_close, run
from small_onnx import ort_run, save_model
from tflite_cases import CASES
from tflite_models import TANH, Graph, interpreter, table

RNG = np.random.default_rng(0)
FRAMES = RNG.normal(size=(12, 3)).astype(np.float32)
SMOOTHER = """(float[3] memory, float[3] x) => (float[3] remembered, float[3] y) {
    faded = Mul(memory, rate) remembered = Add(faded, x) y = Tanh(remembered) }"""


def running_total(folder, start):
    def handle(owner):
        name = table("VarHandleOptions", container="", shared_name="total")
        return owner.op("VAR_HANDLE", [], name, type=schema.TensorType.RESOURCE)

    graph = Graph()
    setup = Graph(graph.model)
    setup.add("ASSIGN_VARIABLE", [handle(setup), setup.constant(np.float32(start))], [])
    graph.add("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=setup.index))
    variable = handle(graph)
    before = graph.op("READ_VARIABLE", [variable], shape=[3])
    total = graph.op("ADD", [before, graph.input(FRAMES[0])], table("AddOptions"), shape=[3])
    graph.add("ASSIGN_VARIABLE", [variable, total], [])
    return graph.returning(total).save(folder)


def assert_streams_as_litert(source, frames, **options):
    done = pippin.convert(source, source.with_suffix(".mlpackage"), verify=True, **options)
    assert done.target == "ios18"
    reference = interpreter(source)
    reference.allocate_tensors()
    models = [pippin.load(source), pippin.load(done.path)]
    for frame in frames:
        reference.set_tensor(reference.get_input_details()[0]["index"], frame)
        reference.invoke()
        want = reference.get_tensor(reference.get_output_details()[0]["index"])
        for model in models:
            assert_close(*model.predict({model.inputs[0].name: frame}).values(), want, atol=1e-2)


@pytest.mark.parametrize("start", [[0, 0, 0], [1, 2, 3]])
def test_tflite_variables_become_state(tmp_path, start):
    assert_streams_as_litert(running_total(tmp_path, start), FRAMES)


@pytest.mark.parametrize("layer", ["LSTM", "RNN", "SVDF"])
def test_tflite_layers_of_one_step_keep_their_state(tmp_path, layer):
    assert_streams_as_litert(CASES[f"{layer}-0"].save(tmp_path), FRAMES.reshape(-1, 2, 3))


def test_a_tflite_sequence_layer_keeps_its_state_between_calls(tmp_path):
    source = CASES["UNIDIRECTIONAL_SEQUENCE_LSTM-0"].save(tmp_path)
    assert_streams_as_litert(source, RNG.normal(size=(3, 2, 5, 3)).astype(np.float32))


def lstm_with_a_free_batch(folder: Path) -> Path:
    """As Keras writes it: the state is stored for a batch of 1."""
    graph = copy.deepcopy(CASES["UNIDIRECTIONAL_SEQUENCE_LSTM-0"])
    sequence = graph.body.tensors[graph.body.inputs[0]]
    sequence.shape, sequence.shapeSignature = [1, 5, 3], [-1, 5, 3]
    for tensor in graph.body.tensors:
        if tensor.isVariable:
            tensor.shape = [1, 4]
    return graph.save(folder)


def test_a_tflite_layer_with_a_free_batch_keeps_its_state(tmp_path):
    source = lstm_with_a_free_batch(tmp_path)
    assert_streams_as_litert(source, RNG.normal(size=(3, 1, 5, 3)).astype(np.float32))
    assert_streams_as_litert(source, FRAMES[:10].reshape(2, 1, 5, 3), dims={"size0_0": "1..4"})


def test_a_batch_that_the_stored_state_does_not_fit_is_refused(tmp_path):
    feeds = {"t0_0": np.ones((2, 5, 3), np.float32)}
    with pytest.raises(Refused, match="a batch of 1, not 2.*--shape"):
        run(lstm_with_a_free_batch(tmp_path), feeds, tmp_path)


def test_the_basic_tflite_lstm_keeps_its_variables(tmp_path):
    graph = Graph()
    x, h = graph.input(FRAMES[:1]), graph.variable(1, 4)
    weights = graph.constant(RNG.normal(size=(16, 7)).astype(np.float32))
    bias = graph.constant(RNG.normal(size=16).astype(np.float32))
    results = [graph.tensor(np.float32) for _ in range(4)]
    options = table("LSTMOptions", kernel_type=1, fused_activation_function=TANH)
    graph.add("LSTM", [x, h, weights, bias, graph.variable(1, 4)], results, options)
    assert_streams_as_litert(graph.returning(results[0]).save(tmp_path), FRAMES[:, None])


def test_a_tflite_variable_that_would_be_forgotten_is_refused(tmp_path):
    graph = Graph()
    x, last = graph.input(FRAMES[0]), graph.variable(3)
    total = graph.op("ADD", [x, last], table("AddOptions"), shape=[3])
    graph.add("NEG", [x], [last])
    with pytest.raises(Refused, match="lasts from one run to the next"):
        run(graph.returning(total).save(tmp_path), graph.feeds, tmp_path)


def test_a_counter_does_not_stick_where_fp16_would(tmp_path):
    done = pippin.convert(running_total(tmp_path, [0, 0, 0]), tmp_path / "m.mlpackage")
    model, step = pippin.load(done.path), np.float32([1, 0.01, 100])
    for _ in range(3000):
        (total,) = model.predict({done.inputs[0].name: step}).values()
    np.testing.assert_allclose(total, 3000 * step, rtol=1e-3)


def test_before_ios18_variables_are_passed_in_and_out(tmp_path):
    done = pippin.convert(
        running_total(tmp_path, [0, 0, 0]), tmp_path / "m.mlpackage", target="ios17", verify=True
    )
    assert done.inputs[-1].name == "total" and done.outputs[-1].name == "total_next"
    results = pippin.load(done.path).predict({done.inputs[0].name: FRAMES[0], "total": FRAMES[1]})
    assert_close(results["total_next"], FRAMES[0] + FRAMES[1], atol=1e-2)


def test_any_input_can_be_carried(tmp_path):
    source, carry = (
        save_model(tmp_path / "m.onnx", SMOOTHER, rate=np.float32(0.9)),
        {"memory": "remembered"},
    )
    done = pippin.convert(source, tmp_path / "m.mlpackage", carry=carry)
    models = [pippin.load(source, carry=carry), pippin.load(done.path)]
    for _ in range(2):
        memory = np.zeros(3, np.float32)
        for frame in FRAMES:
            memory, want = ort_run(source, memory, frame)
            for model in models:
                assert_close(model.predict({"x": frame})["y"], want, atol=1e-2)
        for model in models:
            model.reset()

    assert pippin.verify(source, done.path).passed
    recorded = [{"x": frame, "memory": frame} for frame in FRAMES]
    assert pippin.verify(source, done.path, inputs=recorded).passed
    drifting = save_model(tmp_path / "other.onnx", SMOOTHER, rate=np.float32(0.99))
    assert not pippin.verify(drifting, done.path).passed


def test_log_mel(tmp_path):
    graph = "(float[1,80,50] x) => (float[1,80,50] y) { y = Identity(x) }"
    source = save_model(tmp_path / "m.onnx", graph)
    done = pippin.convert(
        source, tmp_path / "m.mlpackage", pre="log_mel(samples=8000)", precision="fp32"
    )
    sound = np.sin(np.arange(8000) ** 2 / 9000) + RNG.normal(scale=0.01, size=8000)

    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, 200, "reflect"), 400)[::160][
        :-1
    ]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(400, 1 / 16000)
    bank = [
        np.interp(hertz, corners[i : i + 3], [0, 2 / (corners[i + 2] - corners[i]), 0])
        for i in range(80)
    ]
    decades = np.log10(np.maximum(bank @ power.T, 1e-10))
    want = (np.maximum(decades, decades.max() - 8) + 4) / 4
    assert_close(pippin.load(done.path).predict({"x": [sound]})["y"][0], want, atol=1e-3)
