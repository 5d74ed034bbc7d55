"""The strict readers refuse what docs/coreml-rules.md says that Core ML rejects or gets wrong."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder

import apple  # noqa: F401
from cli import BAD_INPUT, Refused, pippin


def ones(*shape):
    return np.ones(shape, np.float32)


def package(folder, shape, body, target=ct.target.iOS17):
    """As coremltools writes it, without the passes that would mend it. None is a flexible size."""
    sizes = [size or ct.RangeDim(1, 8) for size in shape]
    symbols = [getattr(size, "symbol", size) for size in sizes]
    program = mb.program([mb.TensorSpec(symbols)], opset_version=target)(body)
    model = ct.convert(
        program,
        inputs=[ct.TensorType("x", sizes, np.float32)] if None in shape else None,
        minimum_deployment_target=target,
        compute_precision=ct.precision.FLOAT32,
        pass_pipeline=ct.PassPipeline.EMPTY,
        skip_model_load=True,
    )
    model.save(str(folder / "model.mlpackage"))
    return folder / "model.mlpackage"


def edit(path, change):
    """Calls `change` with the specification and the operations of its main block."""
    spec = ct.utils.load_spec(str(path))
    change(spec, spec.mlProgram.functions["main"].block_specializations["CoreML7"].operations)
    (path / "Data/com.apple.CoreML/model.mlmodel").write_bytes(spec.SerializeToString())


def assert_rejected(path, words):
    with pytest.raises(Refused, match=words) as refusal:
        pippin("verify", path, path)
    assert refusal.value.status == BAD_INPUT


def resample(x):
    return mb.resample(
        x=x,
        coordinates=ones(1, 2, 2, 2),
        sampling_mode="bilinear",
        padding_mode="reflection",
        padding_value=0.0,
        coordinates_mode="normalized_minus_one_to_one",
        align_corners=False,
    )


def pool(x, **padding):
    return mb.max_pool(x=x, kernel_sizes=[2], strides=[1], **padding)


def attend_under_own_mask(x):
    mask = mb.matmul(x=x, y=x, transpose_y=True)
    return mb.scaled_dot_product_attention(query=x, key=x, value=x, attn_mask=mask)


def convolve_with_cast_weights(x):
    return mb.conv(x=x, weight=mb.cast(x=np.ones((1, 1, 3), np.float16), dtype="fp32"))


BREAKING_OPS = {
    8: ((3, 2), lambda x: mb.gather(x=x, indices=[-1], axis=0)),
    10: ((2, 1, 1, 1, 2), lambda x: mb.gather(x=x, indices=1, axis=0)),
    11: ((1, 2, 2, 2, 2), lambda x: mb.batch_norm(x=x, mean=ones(2), variance=ones(2))),
    12: ((2, 2, 2), lambda x: mb.layer_norm(x=x, axes=[0, 2])),
    13: ((3,), lambda x: mb.transpose(x=x, perm=[0])),
    16: ((3,), lambda x: mb.mod(x=x, y=-2.0)),
    17: ((1, 1, 4), lambda x: pool(x, pad_type="same_lower")),
    19: (
        (1, 1, 4),
        lambda x: mb.conv_transpose(x=x, weight=ones(1, 1, 3), pad_type="custom", pad=[0, 1]),
    ),
    20: ((3, 3, 3), lambda x: mb.pad(x=x, pad=[1, 1, 0, 0, 0, 0], mode="reflect")),
    21: ((1, 2, 3), lambda x: mb.prelu(x=x, alpha=ones(2))),
    23: (
        (1, 2),
        lambda x: mb.linear(x=mb.cast(x=x, dtype="int32"), weight=np.ones((2, 2), np.int32)),
    ),
    24: ((1, 1, 3, 3), resample),
    31: ((None, 3), lambda x: mb.select(cond=mb.less(x=x, y=0.0), a=x, b=ones(1))),
    32: ((1, 1, None), lambda x: mb.conv(x=x, weight=ones(1, 1, 3))),
    34: ((1, None, 4), attend_under_own_mask, ct.target.iOS18),
    35: ((3,), lambda x: mb.cast(x=mb.softplus(x=mb.cast(x=x, dtype="fp16")), dtype="fp32")),
    36: ((1, 1, 4), convolve_with_cast_weights),
}


@pytest.mark.parametrize("rule", BREAKING_OPS)
def test_an_op_that_breaks_a_rule(rule, tmp_path):
    path = package(tmp_path, *BREAKING_OPS[rule])
    pippin("inspect", path)  # Only the strict reader minds.
    assert_rejected(path, f"rule {rule}:")


def leave_out_strides(_, operations):
    del operations[-1].inputs["strides"]


def declare_rank_six(_, operations):
    tensor = operations[-1].outputs[0].type.tensorType
    for _ in range(3):
        tensor.dimensions.add().constant.size = 1
    tensor.rank = 6


def declare_empty(_, operations):
    operations[-1].outputs[0].type.tensorType.dimensions[0].constant.size = 0


def describe_as_doubles(spec, _):
    array = spec.description.output[0].type.multiArrayType
    array.dataType = array.DOUBLE


def describe_no_shape(spec, _):
    del spec.description.input[0].type.multiArrayType.shape[:]


def use_a_reserved_name(_, operations):
    operations.add().CopyFrom(operations[0])
    operations[-1].outputs[0].name = "tensor"


def add_an_unread_input(spec, _):
    for inputs in (spec.description.input, spec.mlProgram.functions["main"].inputs):
        inputs.add().CopyFrom(inputs[0])
        inputs[-1].name = "unread"


def pad_unevenly_with_ceil_mode(_, operations):
    name = operations[-1].inputs["ceil_mode"].arguments[0].name
    constant = next(op for op in operations if op.outputs[0].name == name)
    constant.attributes["val"].immediateValue.tensor.bools.values[0] = True


BREAKING_EDITS = {
    1: leave_out_strides,
    2: declare_rank_six,
    3: describe_no_shape,
    4: declare_empty,
    5: describe_as_doubles,
    6: use_a_reserved_name,
    7: add_an_unread_input,
    18: pad_unevenly_with_ceil_mode,
}


@pytest.mark.parametrize("rule", BREAKING_EDITS)
def test_an_edit_that_breaks_a_rule(rule, tmp_path):
    path = package(tmp_path, (1, 1, 4), lambda x: pool(x, pad_type="custom", pad=[0, 1]))
    pippin("verify", path, path)
    edit(path, BREAKING_EDITS[rule])
    assert_rejected(path, f"rule {rule}:")


def test_a_power_of_two(tmp_path):
    def lower_the_base(_, operations):
        name = operations[-1].inputs["x"].arguments[0].name
        constant = next(op for op in operations if op.outputs[0].name == name)
        constant.attributes["val"].immediateValue.tensor.floats.values[0] = 2

    path = package(tmp_path, (3,), lambda x: mb.pow(x=3.0, y=x))
    pippin("verify", path, path)
    edit(path, lower_the_base)
    assert_rejected(path, "rule 30:")


def network():
    features = [("x", datatypes.Array(2, 4, 4))], [("y", datatypes.Array(3, 4, 4))]
    builder = NeuralNetworkBuilder(*features)
    weights = ones(1, 1, 2, 3)
    builder.add_convolution(
        "conv", 2, 3, 1, 1, 1, 1, "valid", 1, weights, None, False, input_name="x", output_name="c"
    )
    builder.add_activation("relu", "RELU", "c", "y")
    return builder


def layers(builder):
    return builder.spec.neuralNetwork.layers


def input_shape(builder):
    return builder.spec.description.input[0].type.multiArrayType.shape


def add_a_newer_layer(builder):
    builder.add_erf("erf", "y", "z")
    builder.spec.neuralNetwork.arrayInputShapeMapping = 0


def store_halves(builder):
    weights = layers(builder)[0].convolution.weights
    weights.Clear()
    weights.float16Value = np.ones(6, np.float16).tobytes()


def multiply_by_a_column(builder):
    builder.add_load_constant("column", "k", ones(4), (1, 4, 1))
    builder.add_elementwise("product", ["y", "k"], "z", "MULTIPLY")


def add_an_input(builder):
    inputs = builder.spec.description.input
    inputs.add().CopyFrom(inputs[0])
    inputs[-1].name = "unread"


NETWORK_FAULTS = {
    "expects 6 weights": lambda b: layers(b)[0].convolution.weights.floatValue.pop(),
    "padding is not set": lambda b: layers(b)[0].convolution.ClearField("valid"),
    "no layer before it writes 'd'": lambda b: b.add_activation("late", "RELU", "d", "z"),
    "no layer writes 'y'": lambda b: layers(b).pop(),
    "'c' is written twice": lambda b: b.add_activation("again", "RELU", "x", "c"),
    "takes ranks 1 and 3": lambda b: input_shape(b).pop(),
    "under the rank-5 mapping": add_a_newer_layer,
    "do not suit the channels": lambda b: input_shape(b).reverse(),
    "is described as": lambda b: b.spec.description.output[0].type.multiArrayType.shape.pop(),
    "two layers are named 'relu'": lambda b: setattr(layers(b)[0], "name", "relu"),
    "fp16 weight needs ios11.2": store_halves,
    "rule 7": add_an_input,
    "rule 29": multiply_by_a_column,
}


@pytest.mark.parametrize("words", NETWORK_FAULTS)
def test_a_faulty_network(words, tmp_path):
    builder, path = network(), tmp_path / "model.mlmodel"
    path.write_bytes(builder.spec.SerializeToString())
    pippin("verify", path, path)
    NETWORK_FAULTS[words](builder)
    path.write_bytes(builder.spec.SerializeToString())
    assert_rejected(path, words)
