"""The delegate, loaded into LiteRT, against LiteRT alone."""

import sys

import coremltools
import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate

from cli import BUILD, assert_close
from tflite_cases import CASES, assert_matches, floats, tensor_of
from tflite_models import I32, SAME, Graph, interpreter, invoke, table

LIBRARY = BUILD / f"libpippin_delegate.{'dylib' if sys.platform == 'darwin' else 'so'}"

# Operators, or single cases, that stay with TFLite, wholly or in part.
KEEP_STATE = "RNN LSTM SVDF READ_VARIABLE"
CALL_SUBGRAPHS = "IF WHILE STABLEHLO_COMPOSITE STABLEHLO_CASE STABLEHLO_SCATTER"
HIDDEN_OPTIONS = "STABLEHLO_GATHER STABLEHLO_PAD STABLEHLO_REDUCE_WINDOW"
SIZED_BY_DATA = "WHERE UNIQUE RANGE SLICE-1 STRIDED_SLICE-3"
OTHER_TYPES = "RFFT2D"
LEFT = f"{KEEP_STATE} {CALL_SUBGRAPHS} {HIDDEN_OPTIONS} {SIZED_BY_DATA} {OTHER_TYPES}".split()
USUAL = """AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED HARD_SWISH
    LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PAD RELU6 RESHAPE RESIZE_BILINEAR SOFTMAX TRANSPOSE_CONV"""


def delegated(path, **options):
    return interpreter(path, load_delegate(str(LIBRARY), options))


def remaining(loaded):
    """The number of partitions, and the operators whose results no partition computes."""
    nodes = loaded._get_ops_details()
    partitions = [node for node in nodes if node["op_name"] == "DELEGATE"]
    makers = {t: node for node in nodes for t in node["outputs"]}  # A partition comes last.
    waiting, seen, left = [port["index"] for port in loaded.get_output_details()], set(), []
    while waiting:
        node = makers.get(waiting.pop())
        if node and node["index"] not in seen:
            seen.add(node["index"])
            waiting += list(node["inputs"])
            left += [node["op_name"]] * (node["op_name"] != "DELEGATE")
    return len(partitions), sorted(left)


def assert_same(path, loaded, feeds):
    for got, want in zip(invoke(loaded, feeds), invoke(interpreter(path), feeds), strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("name", CASES)
def test_operator(name, tmp_path):
    graph = CASES[name]
    path = graph.save(tmp_path)
    loaded = delegated(path, min_nodes_per_partition=1)
    assert_matches(graph, invoke(loaded, graph.feeds), invoke(interpreter(path), graph.feeds))
    operator = name.rpartition("-")[0]
    stays = name in LEFT or operator in LEFT or "_SEQUENCE_" in operator
    assert bool(remaining(loaded)[1]) == stays


def convolve(graph, x, weight):
    options = table("Conv2DOptions", padding=SAME, stride_h=1, stride_w=1)
    return graph.op("CONV_2D", [x, weight, graph.constant(floats(2))], options)


@pytest.fixture
def split_model(tmp_path):
    """Two nodes, one that keeps state, then three. Both convolutions share fp16 weights."""
    graph = Graph()
    x = graph.input(floats(1, 4, 4, 2))
    weight = graph.op(
        "DEQUANTIZE", [graph.constant(floats(2, 3, 3, 2).astype(np.float16))], shape=[2, 3, 3, 2]
    )
    rows = graph.op(
        "RESHAPE", [convolve(graph, x, weight), tensor_of(graph, [16, 2])], shape=[16, 2]
    )
    layer = [graph.constant(floats(*shape)) for shape in ((2, 2), (2, 2), (2,))]
    tanh = table("RNNOptions", fused_activation_function=4)
    y = graph.op("RNN", [rows, *layer, graph.variable(16, 2)], tanh, shape=[16, 2])
    y = convolve(graph, graph.op("RESHAPE", [y, tensor_of(graph, [1, 4, 4, 2])]), weight)
    return graph.returning(graph.op("LOGISTIC", [y])).save(tmp_path), graph.feeds


@pytest.mark.parametrize(
    ("options", "partitions", "left"),
    [
        ({}, 2, ["RNN"]),
        ({"max_delegated_partitions": 1}, 1, ["CONV_2D", "DEQUANTIZE", "RESHAPE", "RNN"]),
        ({"min_nodes_per_partition": 3}, 1, ["CONV_2D", "DEQUANTIZE", "RESHAPE", "RNN"]),
    ],
)
def test_partitions(split_model, options, partitions, left):
    path, feeds = split_model
    loaded = delegated(path, **options)
    assert_same(path, loaded, feeds)
    assert remaining(loaded) == (partitions, left)


def test_weights_cut_off_no_node(tmp_path):
    graph = Graph()
    x = graph.op("TANH", [graph.input(floats(1, 4, 4, 2))])
    halves = graph.constant(floats(2, 3, 3, 2).astype(np.float16))
    y = convolve(graph, x, graph.op("DEQUANTIZE", [halves], shape=[2, 3, 3, 2]))
    assert remaining(delegated(graph.returning(y).save(tmp_path))) == (1, [])


def test_models_are_kept(split_model, tmp_path):
    path, feeds = split_model
    invoke(delegated(path, model_folder=tmp_path / "kept"), feeds)
    kept = sorted((tmp_path / "kept").iterdir())
    assert [package.name for package in kept] == ["partition_0.mlpackage", "partition_1.mlpackage"]
    for package in kept:
        spec = coremltools.utils.load_spec(str(package))
        assert (spec.WhichOneof("Type"), len(spec.description.input)) == ("mlProgram", 1)


# Before iOS 13 no layer changes the batch size.
@pytest.mark.parametrize(("version", "spec", "left"), [(2, 3, ["RESHAPE", "RNN"]), (3, 4, ["RNN"])])
def test_neural_network_versions(split_model, version, spec, left, tmp_path):
    path, feeds = split_model
    loaded = delegated(path, coreml_version=version, model_folder=tmp_path / "kept")
    assert_same(path, loaded, feeds)
    assert remaining(loaded) == (2, left)
    kept = sorted((tmp_path / "kept").iterdir())
    assert len(kept) == 2
    for model in map(coremltools.utils.load_spec, map(str, kept)):
        assert (model.WhichOneof("Type"), model.specificationVersion) == ("neuralNetwork", spec)


@pytest.mark.parametrize("version", [2, 3])
def test_operators_in_neural_networks(version, tmp_path):
    """Whatever a version claims, the results stay the same."""
    claimed = set()
    for name, graph in CASES.items():
        path = graph.save(tmp_path)
        loaded = delegated(path, coreml_version=version, min_nodes_per_partition=1)
        try:
            assert_matches(
                graph, invoke(loaded, graph.feeds), invoke(interpreter(path), graph.feeds)
            )
        except (AssertionError, RuntimeError) as error:
            pytest.fail(f"{name}: {error}")
        if not remaining(loaded)[1]:
            claimed.add(name.rpartition("-")[0])
    assert claimed >= set(USUAL.split())


def test_resized_inputs(tmp_path):
    graph = Graph()
    y = convolve(graph, graph.input(floats(1, 4, 4, 2)), graph.constant(floats(2, 3, 3, 2)))
    sizes = graph.op("SHAPE", [y], table("ShapeOptions", out_type=2), I32)
    shape = graph.op("GATHER", [sizes, tensor_of(graph, [0, 3, 2, 1])], table("GatherOptions"), I32)
    path = graph.returning(graph.op("RESHAPE", [y, shape])).save(tmp_path)
    loaded = delegated(path)
    for shape in ((1, 4, 4, 2), (2, 5, 7, 2), (2, 5, 7, 2), (1, 3, 3, 2)):
        assert_same(path, loaded, {"t0_0": floats(*shape)})
    assert remaining(loaded) == (1, [])
    with pytest.raises(RuntimeError, match="Pippin delegate"):
        invoke(loaded, {"t0_0": floats(1, 4, 4, 1)})


@pytest.mark.parametrize(
    "options", [{"colour": "red"}, {"coreml_version": 7}, {"max_delegated_partitions": "many"}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        load_delegate(str(LIBRARY), options)


def test_a_folder_that_cannot_be_written(split_model):
    path, feeds = split_model
    with pytest.raises(RuntimeError, match="Pippin delegate"):
        invoke(delegated(path, model_folder=path / "inside_a_file"), feeds)


@pytest.mark.parametrize(("version", "spec"), [(2, 3), (3, 4)])
def test_neural_networks(version, spec, split_model, tmp_path):
    path, feeds = split_model
    kept = tmp_path / "kept"
    assert_same(path, delegated(path, coreml_version=version, model_folder=kept), feeds)
    files = [coremltools.utils.load_spec(str(file)) for file in kept.glob("*.mlmodel")]
    assert {(f.WhichOneof("Type"), f.specificationVersion) for f in files} == {
        ("neuralNetwork", spec)
    }
