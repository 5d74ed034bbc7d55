"""Each TFLite operator against LiteRT, run directly and as a Core ML package."""

import copy

import pytest

from cli import UNSUPPORTED, Refused, pippin, run
from core_ai import needs_core_ai, run_by_apple
from tflite_cases import CASES, HASHTABLES, assert_matches
from tflite_models import interpreter, invoke

# What an ML Program cannot hold, with the reason.
NOT_CONVERTED = {}


def test_an_lstm_without_an_activation_is_refused(tmp_path):
    graph = copy.deepcopy(CASES["UNIDIRECTIONAL_SEQUENCE_LSTM-0"])
    graph.body.operators[0].builtinOptions.fusedActivationFunction = 0
    with pytest.raises(Refused, match="no activation"):
        run(graph.save(tmp_path), graph.feeds, tmp_path)


def test_hash_tables(tmp_path):
    path = HASHTABLES.save(tmp_path)
    got = list(run(path, HASHTABLES.feeds, tmp_path).values())
    assert_matches(HASHTABLES, got, invoke(interpreter(path), HASHTABLES.feeds))


@pytest.mark.parametrize("name", CASES)
def test_direct(name, tmp_path):
    graph = CASES[name]
    path = graph.save(tmp_path)
    want = invoke(interpreter(path), graph.feeds)
    got = list(run(path, graph.feeds, tmp_path).values())
    assert [array.dtype for array in got] == [array.dtype for array in want]
    assert_matches(graph, got, want)


@pytest.mark.parametrize("name", CASES)
def test_converted(name, tmp_path):
    graph = CASES[name]
    path, package = graph.save(tmp_path), tmp_path / "model.mlpackage"
    if name in NOT_CONVERTED:
        with pytest.raises(Refused) as refusal:
            pippin("convert", path, "-o", package, "--precision=fp32")
        assert refusal.value.status == UNSUPPORTED
        return
    pippin("convert", path, "-o", package, "--precision=fp32")
    got = list(run(package, graph.feeds, tmp_path).values())
    assert_matches(graph, got, invoke(interpreter(path), graph.feeds))


@needs_core_ai
@pytest.mark.parametrize("name", CASES)
def test_on_core_ai(name, tmp_path):
    graph = CASES[name]
    path, written = graph.save(tmp_path), tmp_path / "model.aimodel"
    pippin("convert", path, "-o", written, "--precision=fp32")
    assert_matches(
        graph, run_by_apple(written, graph.feeds), invoke(interpreter(path), graph.feeds)
    )
