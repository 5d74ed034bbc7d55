"""What a .tflite file holds besides plain operators, and files that must be refused."""

import contextlib
import io
import struct
import zipfile

import numpy as np
import pytest

from cli import BAD_INPUT, UNSUPPORTED, Refused, assert_close, pippin, run
from tflite_cases import CASES, floats, integers, tensor_of
from tflite_models import (
    F32,
    I32,
    SAME,
    Graph,
    interpreter,
    invoke,
    metadata_buffer,
    quantization,
    schema,
    table,
)


def outputs(graph, folder, *flags):
    return list(run(graph.save(folder), graph.feeds, folder, *flags).values())


def refusal(graph, folder, *flags):
    with pytest.raises(Refused) as caught:
        outputs(graph, folder, *flags)
    return caught.value


def test_signatures(tmp_path):
    x = floats(3)
    first = Graph()
    second = Graph(first.model)
    first.model.signatureDefs = []
    for graph, key, name in ((first, "sine", "SIN"), (second, "cosine", "COS")):
        graph.returning(graph.op(name, [graph.input(x)]))
        ports = [[table("TensorMap", name=n, tensor_index=i)] for i, n in enumerate("xy")]
        first.model.signatureDefs.append(
            table(
                "SignatureDef",
                signature_key=key,
                subgraph_index=graph.index,
                inputs=ports[0],
                outputs=ports[1],
            )
        )
    assert_close(
        run(first.save(tmp_path), {"x": x}, tmp_path, "--signature=cosine")["y"], np.cos(x)
    )
    assert_close(outputs(first, tmp_path)[0], np.sin(x))
    assert "sine, cosine" in refusal(first, tmp_path, "--signature=tangent").message


def test_free_sizes(tmp_path):
    graph = Graph()
    x = graph.input(floats(1, 1, 1, 2), shape_signature=[-1, -1, -1, 2])
    operands = [x, graph.constant(floats(3, 3, 3, 2)), graph.constant(floats(3))]
    y = graph.op("CONV_2D", operands, table("Conv2DOptions", padding=SAME, stride_h=2, stride_w=2))
    path, package = graph.returning(y).save(tmp_path), tmp_path / "model.mlpackage"
    pippin("convert", path, "-o", package, "--precision=fp32", "--shape=t0_0=1..2x4..9x4..9x2")
    for shape in ((1, 5, 8, 2), (2, 6, 7, 2)):
        feeds = {"t0_0": floats(*shape)}
        for model in (path, package):
            (got,) = run(model, feeds, tmp_path).values()
            assert_close(got, invoke(interpreter(path), feeds)[0])


@pytest.mark.parametrize("offset", [4099, 2**31 + 16])
def test_buffers_after_the_flatbuffer(offset, tmp_path):
    x, weight = floats(100), floats(100)
    graph = Graph()
    graph.model.buffers.append(table("Buffer", offset=offset, size=weight.nbytes))
    graph.returning(graph.op("MUL", [graph.input(x), graph.tensor(F32, [100], buffer=1)]))
    assert refusal(graph, tmp_path).status == BAD_INPUT
    path = graph.save(tmp_path)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(weight.tobytes())
    (got,) = run(path, graph.feeds, tmp_path).values()
    path.unlink()
    assert_close(got, x * weight)


@pytest.mark.parametrize("form", ["int8", "int4", "blocks"])
def test_quantised_weights_with_float_data(form, tmp_path):
    """TFLite rounds the data to 8 bits here and Pippin does not, so NumPy is the reference."""
    x, levels = floats(2, 64), integers(3, 64, low=-8, high=7, dtype=np.int8)
    scales = floats(3, 2 if form == "blocks" else 1, low=0.1).astype(np.float16)
    graph = Graph()
    fields = {"quantization": quantization(scales.ravel())}
    if form == "blocks":
        blocks = table(
            "BlockwiseQuantization", scales=graph.constant(scales), zero_points=-1, block_size=32
        )
        kind = schema.QuantizationDetails.BlockwiseQuantization
        fields["quantization"] = table("QuantizationParameters", details_type=kind, details=blocks)
    stored = levels
    if form != "int8":
        stored = (levels[:, ::2] & 15) | (levels[:, 1::2] << 4)
        fields.update(shape=levels.shape, type=schema.TensorType.INT4)
    graph.returning(graph.op("FULLY_CONNECTED", [graph.input(x), graph.constant(stored, **fields)]))
    weight = levels * np.repeat(scales.astype(F32), 64 // scales.shape[1], 1)
    assert_close(outputs(graph, tmp_path)[0], x @ weight.T)


def test_mediapipe_pooling_and_unpooling(tmp_path):
    x = floats(1, 4, 6, 3)
    same_2_by_2 = struct.pack("<10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    graph = Graph()
    pooled = [graph.tensor(F32), graph.tensor(F32)]
    graph.add("MaxPoolingWithArgmax2D", [graph.input(x)], pooled, custom=same_2_by_2)
    graph.returning(*pooled, graph.op("MaxUnpooling2D", pooled, custom=same_2_by_2))
    windows = x.reshape(1, 2, 2, 3, 2, 3).transpose(0, 1, 3, 5, 2, 4).reshape(1, 2, 3, 3, 4)
    best, places, spread = outputs(graph, tmp_path)
    assert_close(best, windows.max(-1))
    assert_close(places.astype(I32), windows.argmax(-1))
    assert_close(spread, np.where(x == best.repeat(2, 1).repeat(2, 2), x, 0))


def test_mediapipe_transposed_convolution(tmp_path):
    x, weight, bias = floats(1, 4, 4, 3), floats(2, 2, 2, 3), floats(2)
    graph = Graph()
    operands = [graph.input(x), graph.constant(weight), graph.constant(bias)]
    graph.returning(
        graph.op("Convolution2DTransposeBias", operands, custom=struct.pack("<3i", 1, 2, 2))
    )
    want = np.einsum("nhwc,oijc->nhiwjo", x, weight).reshape(1, 8, 8, 2) + bias
    assert_close(outputs(graph, tmp_path)[0], want)


def test_random_operators(tmp_path):
    graph = Graph()
    shape = tensor_of(graph, [4000])
    logits = graph.input(np.log(F32([[0.2, 0.8]])))
    graph.returning(
        graph.op("RANDOM_UNIFORM", [shape]),
        graph.op("RANDOM_STANDARD_NORMAL", [shape]),
        graph.op("MULTINOMIAL", [logits, tensor_of(graph, 4000)], dtype=I32),
    )
    moments = [(draws.mean(), draws.std()) for draws in outputs(graph, tmp_path)]
    np.testing.assert_allclose(moments, [(0.5, 0.29), (0, 1), (0.8, 0.4)], atol=0.1)


def test_unsupported_operators_are_all_named(tmp_path):
    graph = Graph()
    x = graph.input(floats(3))
    flex = graph.op("FlexSvd", [x], custom=b"\0")
    custom = graph.op("MyOwnOp", [graph.op("SIN", [flex])], custom=b"\0")
    error = refusal(graph.returning(custom, graph.op("LSH_PROJECTION", [x])), tmp_path)
    assert error.status == UNSUPPORTED
    for words in ("Flex operator FlexSvd", "MyOwnOp", "LSH_PROJECTION"):
        assert words in error.message


def test_a_subgraph_that_calls_itself(tmp_path):
    graph = Graph()
    itself = table("StableHLOCompositeOptions", decomposition_subgraph_index=0)
    graph.returning(graph.op("STABLEHLO_COMPOSITE", [graph.input(floats(3))], itself))
    assert "calls itself" in refusal(graph, tmp_path).message


def test_metadata_is_shown(tmp_path):
    graph = Graph()
    graph.returning(graph.op("SIN", [graph.input(floats(2))]))
    graph.model.metadata = [
        table("Metadata", name="TFLITE_METADATA", buffer=graph.buffer(metadata_buffer()))
    ]
    file = io.BytesIO(graph.serialise())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "russet\nbramley\n")
    (tmp_path / "model.tflite").write_bytes(file.getvalue())
    shown = pippin("inspect", tmp_path / "model.tflite").stdout
    for words in ("127.5", "63.25", "russet"):
        assert words in shown


@pytest.mark.parametrize("name", ["CONV_2D-0", "DENSIFY-0", "WHILE-0", "STRIDED_SLICE-4"])
def test_damage_never_crashes(name, tmp_path):
    intact = CASES[name].serialise()
    path = tmp_path / "damaged.tflite"
    path.write_bytes(intact[: len(intact) // 2])
    with pytest.raises(Refused):
        pippin("inspect", path)
    random = np.random.default_rng(1)
    for _ in range(60):
        damaged = bytearray(intact)
        damaged[random.integers(8, len(intact))] = random.choice([0, 1, 127, 255])
        path.write_bytes(damaged)
        with contextlib.suppress(Refused):
            pippin("inspect", path)
