"""Networks that coremltools' builder makes, for what Apple's op tests leave out."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder, quantization_utils
from coremltools.models.pipeline import Pipeline

import apple  # noqa: F401
from cli import Refused, assert_close, pippin, run
from small_onnx import ort_run, save_model

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def builder_for(shape, source="x", result="y", **options):
    return NeuralNetworkBuilder([(source, datatypes.Array(*shape))], [(result, None)], **options)


def predict(spec, x, folder):
    (folder / "model.mlmodel").write_bytes(spec.SerializeToString())
    return run(folder / "model.mlmodel", {"x": x}, folder)["y"]


@pytest.mark.parametrize("mode", ["_linear_quantization", "_lookup_table_quantization_linear"])
@pytest.mark.parametrize("bits", [1, 3, 4, 7, 8])
def test_quantised_weights(bits, mode, tmp_path):
    builder = builder_for([7])
    builder.add_inner_product("dense", floats(5, 7), floats(5), 7, 5, True, "x", "y")
    spec = quantization_utils._quantize_spec_weights(builder.spec, bits, mode)
    assert spec.neuralNetwork.layers[0].innerProduct.weights.rawValue
    x = floats(7)
    got = predict(spec, x, tmp_path)
    quantization_utils._dequantize_nn_spec(spec.neuralNetwork)
    dense = spec.neuralNetwork.layers[0].innerProduct
    assert_close(
        got.ravel(), np.reshape(dense.weights.floatValue, (5, 7)) @ x + dense.bias.floatValue
    )


def test_a_loop_that_breaks_and_continues(tmp_path):
    builder = builder_for([1], disable_rank5_shape_mapping=True)
    builder.add_copy("start", "x", "n")
    builder.add_fill_static("zero", "y", (1,))
    body = NeuralNetworkBuilder(
        nn_spec=builder.add_loop("loop", max_iterations=100).loop.bodyNetwork
    )
    body.add_elementwise("step", ["n"], "next", "ADD", alpha=1)
    body.add_copy("keep_n", "next", "n")
    body.add_equal("is_four", ["n"], "skip", alpha=4)
    NeuralNetworkBuilder(
        nn_spec=body.add_branch("if_four", "skip").branch.ifBranch
    ).add_loop_continue("continue")
    body.add_greater_than("is_past", ["n"], "stop", alpha=6)
    NeuralNetworkBuilder(nn_spec=body.add_branch("if_past", "stop").branch.ifBranch).add_loop_break(
        "break"
    )
    body.add_elementwise("sum", ["y", "n"], "total", "ADD")
    body.add_copy("keep_y", "total", "y")
    assert predict(builder.spec, np.float32([1]), tmp_path) == [2 + 3 + 5 + 6]
    assert predict(builder.spec, np.float32([9]), tmp_path) == [0]


def test_a_bidirectional_lstm_takes_a_sequence(tmp_path):
    weights, recurrence, x = floats(2, 4, 3, 2), floats(2, 4, 3, 3), floats(5, 1, 2)
    builder = builder_for([2])
    order = [0, 2, 1, 3]  # From ONNX's input, output, forget, cell.
    forward, backward = ([list(w[side][order]) for w in (recurrence, weights)] for side in (0, 1))
    outputs = ["y", "h", "c", "h_back", "c_back"]
    builder.add_bidirlstm(
        "lstm", *forward, None, *backward, None, 3, 2, ["x"], outputs, output_all=True
    )
    twin = save_model(
        tmp_path / "twin.onnx",
        """(float[5,1,2] x) => (float[5,2,1,3] y) {
            y = LSTM<hidden_size=3, direction="bidirectional">(x, w, r) }""",
        w=weights.reshape(2, 12, 2),
        r=recurrence.reshape(2, 12, 3),
    )
    assert_close(predict(builder.spec, x, tmp_path).reshape(5, 2, 1, 3), ort_run(twin, x)[0])


def test_an_optional_state_starts_as_zeros(tmp_path):
    weight, recurrence, x, h = floats(3, 2), floats(3, 3), floats(2), floats(3)
    builder = builder_for([2])
    builder.add_simple_rnn("rnn", recurrence, weight, None, 3, 2, "TANH", ["x", "h"], ["y", "next"])
    builder.add_optionals([("h", 3)], [("next", 3)])
    assert_close(predict(builder.spec, x, tmp_path).ravel(), np.tanh(weight @ x))
    given = run(tmp_path / "model.mlmodel", {"x": x, "h": h}, tmp_path)
    assert_close(given["next"], np.tanh(weight @ x + recurrence @ h))


def test_a_pipeline_of_networks(tmp_path):
    first, second = builder_for([3], result="half"), builder_for([3], source="half")
    first.add_activation("halve", "LINEAR", "x", "half", [0.5, 0])
    second.add_activation("squash", "TANH", "half", "y")
    pipeline = Pipeline([("x", datatypes.Array(3))], [("y", datatypes.Array(3))])
    first.spec.description.output[0].type.multiArrayType.shape.append(3)
    pipeline.add_model(first.spec)
    pipeline.add_model(second.spec)
    x = floats(3)
    assert_close(predict(pipeline.spec, x, tmp_path).ravel(), np.tanh(x / 2))


def test_preprocessing_follows_the_colours(tmp_path):
    builder = builder_for([3, 2, 2])
    builder.add_activation("copy", "LINEAR", "x", "y", [1, 0])
    builder.set_pre_processing_parameters(
        ["x"], is_bgr=True, red_bias=1, blue_bias=3, image_scale=2
    )
    pixels = RANDOM.integers(0, 256, (1, 3, 2, 2), np.uint8)
    want = pixels[0] * 2.0 + np.reshape([3, 0, 1], (3, 1, 1))
    assert_close(predict(builder.spec, pixels, tmp_path), want)


def test_integers_that_floats_cannot_hold(tmp_path):
    builder = builder_for([1], disable_rank5_shape_mapping=True)
    builder.add_copy("copy", "x", "y")
    array = builder.spec.description.input[0].type.multiArrayType
    array.dataType = array.INT32
    assert predict(builder.spec, np.int32([2**24 - 1]), tmp_path) == [2**24 - 1]
    with pytest.raises(Refused, match="cannot hold exactly"):
        predict(builder.spec, np.int32([2**24 + 1]), tmp_path)


def test_a_network_converts_to_a_package(tmp_path):
    builder = builder_for([4], mode="classifier")
    builder.add_inner_product("dense", floats(2, 4), floats(2), 4, 2, True, "x", "logits")
    builder.add_softmax("softmax", "logits", "y")
    builder.set_class_labels(["no", "yes"])
    (tmp_path / "old.mlmodel").write_bytes(builder.spec.SerializeToString())
    pippin("convert", tmp_path / "old.mlmodel", "-o", tmp_path / "new.mlpackage", "--verify")
    description = ct.utils.load_spec(str(tmp_path / "new.mlpackage")).description
    assert description.predictedFeatureName == "classLabel"
