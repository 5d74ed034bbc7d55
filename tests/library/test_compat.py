"""pippin.compat.convert, called as scripts called Apple's converter."""

import copy
import inspect

import coremltools
import numpy as np
import onnx
import PIL.Image
import pytest
from coremltools.models.neural_network import quantization_utils
from onnx import helper

import pippin
from cli import assert_close
from pippin.compat import SupportedVersion, convert
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (4, 5, 3), np.uint8)
PLANES = PIXELS.transpose(2, 0, 1)[None].astype(np.float32)


def test_parameters_in_order():
    assert " ".join(inspect.signature(convert).parameters) == (
        "model mode image_input_names preprocessing_args image_output_names deprocessing_args "
        "class_labels predicted_feature_name add_custom_layers custom_conversion_functions "
        "onnx_coreml_input_shape_map minimum_ios_deployment_target"
    )


@pytest.mark.parametrize(("target", "version"), [("11.2", 2), ("12", 3), ("13", 4)])
@pytest.mark.parametrize("labels", [["red", "green", "blue"], ["1", "2", "3"], [7, 8, 9]])
def test_classifier(tmp_path, target, version, labels):
    graph = (
        "(float[1,3,4,5] x) => (float[1,3] y) { p = "
        "GlobalAveragePool(x) f = Flatten(p) y = Softmax(f) }"
    )
    model = onnx.load(save_model(tmp_path / "m.onnx", graph))
    arguments = {"is_bgr": True, "image_scale": {"x": 0.02}, "red_bias": -1.0, "blue_bias": 0.5}
    untouched = copy.deepcopy((model, arguments, labels))
    result = convert(
        model,
        "classifier",
        ["x"],
        arguments,
        class_labels=labels,
        predicted_feature_name="best",
        minimum_ios_deployment_target=target,
    )
    assert (model, arguments, labels) == untouched

    (expected,) = ort_run(
        tmp_path / "m.onnx", PLANES[:, ::-1] * 0.02 + np.float32([0.5, 0, -1]).reshape(3, 1, 1)
    )
    answer = result.predict({"x": PIL.Image.fromarray(PIXELS)})
    assert answer["best"] == labels[expected.argmax()]
    assert answer["y"] == pytest.approx(dict(zip(labels, expected[0], strict=True)), rel=1e-4)

    result.author = "Ann"
    result.input_description["x"] = "A picture"
    result.save(tmp_path / "m.mlmodel")
    spec = coremltools.utils.load_spec(str(tmp_path / "m.mlmodel"))
    assert spec == result.get_spec() and spec.specificationVersion <= version
    assert (spec.description.metadata.author, spec.description.input[0].shortDescription) == (
        "Ann",
        "A picture",
    )
    assert result.user_defined_metadata["com.github.apple.coremltools.source"].startswith("onnx")


def test_image_output(tmp_path):
    source = save_model(
        tmp_path / "m.onnx", "(float[1,3,4,5] x) => (float[1,3,4,5] y) { y = Neg(x) }"
    )
    biases = {f"{colour}_bias": 255 for colour in ("red", "green", "blue")}
    result = convert(source, None, ["x"], {"is_bgr": True}, ["y"], {"is_bgr": True, **biases})
    np.testing.assert_array_equal(
        result.predict({"x": PIL.Image.fromarray(PIXELS)})["y"], 255 - PIXELS
    )


def test_regressor_and_shape_map(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[2,3] x) => (float[2,3] y) { y = Relu(x) }")
    options = {"onnx_coreml_input_shape_map": {"x": [3, 4]}, "minimum_ios_deployment_target": "12"}
    spec = convert(source, "regressor", **options).get_spec()
    assert spec.WhichOneof("Type") == "neuralNetworkRegressor"
    assert list(spec.description.input[0].type.multiArrayType.shape) == [1, 2, 3]


@pytest.fixture
def odd_model(tmp_path):
    graph = (
        "(float[1,3,4,5] x) => (float[1,3,4,5] y) { a = Relu(x) b "
        "= own.Odd<gain=3.0>(a, w) y = Neg(b) }"
    )
    model = onnx.load(save_model(tmp_path / "m.onnx", graph, w=np.float32([2])))
    model.opset_import.append(helper.make_opsetid("own", 1))
    model.graph.node[0].name = "first"
    return model


@pytest.mark.parametrize("target", ["12", "13"])
def test_custom_functions(odd_model, target):
    def odd(builder, node, graph, err):
        graph.shape_dict[node.outputs[0]] = graph.shape_dict[node.inputs[0]]
        builder.add_elementwise("sum", node.inputs, "between", "ADD")
        builder.add_activation(
            "gain", "LINEAR", "between", node.outputs[0], [node.attrs["gain"], 0]
        )

    def by_name(builder, node, graph, err):
        builder.add_activation(node.name, "TANH", node.inputs[0], node.outputs[0])

    functions = {"Odd": odd, "first": by_name}
    result = convert(
        odd_model, custom_conversion_functions=functions, minimum_ios_deployment_target=target
    )
    x = PLANES / 128 - 1
    assert_close(result.predict({"x": x})["y"].reshape(x.shape), -3 * (np.tanh(x) + 2))


def test_what_has_no_conversion(odd_model):
    def declines(builder, node, graph, err):
        err.unsupported_op_configuration(builder, node, graph, "not this one")

    with pytest.raises(pippin.UnsupportedError, match="own.Odd"):
        convert(odd_model)
    with pytest.raises(pippin.UnsupportedError, match="not this one"):
        convert(odd_model, custom_conversion_functions={"Odd": declines})
    odd_model.graph.value_info.append(helper.make_tensor_value_info("b", 1, [1, 3, 4, 5]))
    layers = convert(odd_model, add_custom_layers=True).get_spec().neuralNetwork.layers
    assert [layer.custom.className for layer in layers if layer.HasField("custom")] == ["Odd"]


def test_an_image_scaler_becomes_the_preprocessing(tmp_path):
    graph = """(float[1,3,4,5] x) => (float[1,3,4,5] y) {
        a = ImageScaler<scale=0.5, bias=[1.0, 2.0, 3.0]>(x) y = Relu(a) }"""
    source, picture = save_model(tmp_path / "m.onnx", graph, opset=7), PIL.Image.fromarray(PIXELS)
    biases = np.float32([1, 2, 3])[:, None, None]
    assert_close(convert(source).predict({"x": picture})["y"], PLANES / 2 + biases)
    replaced = convert(source, image_input_names=["x"], preprocessing_args={"image_scale": 2})
    assert_close(replaced.predict({"x": picture})["y"], PLANES * 2)


def test_ports_and_labels_keep_their_old_types(tmp_path):
    graph = "(double[1,2] x, bool[1,2] c) => (double[1,2] y) { n = Neg(x) y = Where(c, x, n) }"
    model = convert(save_model(tmp_path / "m.onnx", graph))
    array = coremltools.proto.FeatureTypes_pb2.ArrayFeatureType
    ports = [*model.get_spec().description.input, *model.get_spec().description.output]
    assert [p.type.multiArrayType.dataType for p in ports] == [
        array.DOUBLE,
        array.FLOAT32,
        array.DOUBLE,
    ]
    assert_close(model.predict({"x": [[1.0, 2.0]], "c": [[1.0, 0.0]]})["y"], [[1.0, -2.0]])

    source = save_model(tmp_path / "m.onnx", "(float[1,2] x) => (float[1,2] y) { y = Relu(x) }")
    (tmp_path / "labels.txt").write_text("7\n9\n")
    model = convert(source, mode="classifier", class_labels=tmp_path / "labels.txt")
    assert model.predict({"x": [[0.0, 1.0]]})["classLabel"] == "9"


def test_what_old_scripts_reach_for(tmp_path):
    def twice(builder, node, graph, err):
        assert graph.onnx_coreml_shape_mapping[node.inputs[0]] == [1, 2]
        inner = graph.get_unique_edge_name(node.inputs[0])
        assert inner != node.inputs[0]
        builder.add_activation("a", "RELU", node.inputs[0], inner)
        builder.add_activation("b", "RELU", inner, node.outputs[0])
        err.custom_layer_nodes.append(node)

    w = RNG.normal(size=(32, 32)).astype(np.float32)
    source = save_model(
        tmp_path / "m.onnx",
        "(float[1,32] x) => (float[1,32] y) { r = Relu(x) y = MatMul(r, w) }",
        w=w,
    )
    model = convert(
        source, custom_conversion_functions={"Relu": twice}, minimum_ios_deployment_target="12"
    )
    smaller = quantization_utils.quantize_weights(model, 8)
    assert smaller.get_spec().ByteSize() < model.get_spec().ByteSize() / 2
    assert SupportedVersion.get_specification_version("12") == 3
