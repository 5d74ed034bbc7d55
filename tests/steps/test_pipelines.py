"""The examples of docs/steps.md, wiring, and the messages for mistakes."""

import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image

import step_references as reference
from apple import load_program
from cli import BAD_INPUT, ROOT, UNSUPPORTED, Refused, assert_close, pippin, run
from small_onnx import checked_run, ort_run, save_model
from step_references import as_bytes, from_image, to_image
from tflite_models import Graph

random = np.random.default_rng(0)
OUTPUTS = ["package", 13, 17, 18]


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


def photo(height, width):
    coarse = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8))
    return from_image(coarse.resize((width, height), Image.Resampling.BICUBIC))


@pytest.fixture(params=OUTPUTS)
def example(request, tmp_path, monkeypatch):
    """Runs the commands under a heading on a model. Gives that model, and the result's outputs."""
    monkeypatch.chdir(tmp_path)

    def follow(heading, picture, graph, **weights):
        section = (ROOT / "docs/steps.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
        blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
        _, *words = shlex.split(blocks["sh"].replace("\\\n", ""))
        opset = 18 if request.param == "package" else request.param
        source = save_model(tmp_path / words[1], graph, opset, **weights)
        source.with_suffix(".json").write_text(blocks.get("json", ""))
        if request.param != "package":
            pippin(*words, "-o", "out.onnx")
            return source, checked_run("out.onnx", picture)
        pippin(*words, "--precision=fp32")
        name = load_program(tmp_path / words[3]).functions["main"].inputs.keys()
        return source, list(run(words[3], dict.fromkeys(name, picture), tmp_path).values())

    return follow


def test_classifier(example):
    graph = """(float[1,3,224,224] input) => (float[1,10] logits) {
        cells = AveragePool<kernel_shape=[16,16], strides=[16,16]>(input)
        rows = Flatten(cells)
        logits = MatMul(rows, w) }"""
    picture = photo(480, 640)
    source, (values, indices) = example("A classifier", picture, graph, w=floats(588, 10) / 20)
    cropped = as_bytes(reference.resized(picture, 256, 341))[..., 16:240, 58:282] / 255
    mean, std = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    (logits,) = ort_run(source, np.float32((cropped - mean) / std))
    assert_close(indices, np.argsort(-logits)[:, :5])
    assert_close(values, np.take_along_axis(np.exp(logits) / np.exp(logits).sum(), indices, 1))


def test_detector(example):
    graph = """(float[1,3,320,320] input) => (float[1,7,100] rows) {
        cells = AveragePool<kernel_shape=[32,32], strides=[32,32]>(input)
        scores = Reshape(cells, shape)
        rows = Concat<axis=1>(anchors, scores) }"""
    anchors = random.uniform(60, 200, (1, 4, 100)).astype(np.float32)
    picture = photo(480, 640)
    source, got = example(
        "A detector", picture, graph, anchors=anchors, shape=np.int64([1, 3, 100])
    )
    small = as_bytes(reference.sampled(picture, 240, 320))
    boxed = np.pad(small, [(0, 0), (0, 0), (40, 40), (0, 0)], constant_values=114)
    rows = ort_run(source, np.float32(boxed / 255))[0].transpose(0, 2, 1)
    want = reference.nms(reference.corners(rows[..., :4]), rows[..., 4:], 0.5, 0.6, 20)
    assert want[3] > 3
    want[0] = (want[0] - [0, 40, 0, 40]) * 2
    for ours, expected in zip(got, want, strict=True):
        assert_close(ours, expected)


def test_super_resolution(example):
    graph = """(float[1,1,64,64] input) => (float[1,1,192,192] output) {
        planes = Conv<pads=[1,1,1,1]>(input, w)
        output = DepthToSpace<blocksize=3>(planes) }"""
    picture = photo(64, 64)
    source, (got,) = example("Super-resolution", picture, graph, w=1 / 9 + floats(9, 1, 3, 3) / 50)
    jpeg = np.array(
        [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]
    )
    neutral = np.reshape([0, 128, 128], (3, 1, 1))
    planes = as_bytes(np.einsum("pc,nchw->nphw", jpeg, picture) + neutral)
    (luma,) = ort_run(source, np.float32(planes[:, :1] / 255))
    large = as_bytes(np.concatenate([luma * 255, reference.resized(planes[:, 1:], 192, 192)], 1))
    want = as_bytes(np.einsum("cp,nphw->nchw", np.linalg.inv(jpeg), large - neutral))
    # A plane's near half may round the other way, and the way back scales that by up to 1.8.
    assert got.shape == want.shape
    assert np.abs(got.astype(int) - want).max() <= 2
    assert (got != want).mean() < 0.01


@pytest.fixture
def model(tmp_path):
    graph = """(float[1,3,8,8] input, float[1,4] box)
        => (float[1,4] scaled, float[1,3,8,8] features)
        { inner = Neg(input) features = Relu(inner) scaled = Identity(box) }"""
    return save_model(tmp_path / "model.onnx", graph)


def test_boxes_go_back_to_a_picture_of_any_size(model, tmp_path):
    steps = "--pre=resize(10),center_crop(8)", "--post=scale_boxes(normalized=true)"
    pippin("convert", model, "-o", tmp_path / "out.onnx", *steps)
    for size, want in (((20, 40), [12, 2, 28, 10]), ((15, 10), [1, 3, 9, 7])):
        got = checked_run(tmp_path / "out.onnx", floats(1, 3, *size), np.float32([[0, 0, 1, 0.5]]))
        assert_close(got[0], np.float32([want]))


@pytest.mark.parametrize("output", ["out.onnx", "out.mlpackage"])
def test_letter_box_at_any_size(model, output, tmp_path):
    steps = "--pre=resize(8,fit),letter_box(8,-1)", "--post=scale_boxes", "--precision=fp32"
    ranges = ["--shape=input=1x3x2..99x2..99"] * (output != "out.onnx")
    pippin("convert", model, "-o", tmp_path / output, *steps, *ranges)
    for size, small, box in (((20, 32), (5, 8), [0, 1, 8, 6]), ((6, 3), (8, 4), [2, 0, 6, 8])):
        x = floats(1, 3, *size)
        got = run(tmp_path / output, {"input": x, "box": np.float32([box])}, tmp_path)
        margins = [(0, 0), (0, 0), (box[1], 8 - box[3]), (box[0], 8 - box[2])]
        boxed = np.pad(reference.sampled(x, *small), margins, constant_values=-1)
        assert_close(got["features"], np.maximum(-boxed, 0))
        assert_close(got["boxes"], np.float32([[0, 0, size[1], size[0]]]))


def test_wiring(model, tmp_path):
    pipeline = {
        "version": 1,
        "pre": [{"step": "reverse_axis", "inputs": ["box"]}],
        "post": [
            {"step": "argmax", "inputs": ["features"], "axis": 1, "outputs": ["best"]},
            {"step": "cast", "to": "f32", "outputs": ["level"]},
        ],
        "outputs": ["level", "scaled", "box"],
    }
    (tmp_path / "steps.json").write_text("\ufeff// a comment\r\n" + json.dumps(pipeline))
    x, box = floats(1, 3, 8, 8), floats(1, 4)
    for name in ("out.onnx", "out.mlpackage", "out.caffe2"):
        flags = "--pipeline", tmp_path / "steps.json", "--verify", "--precision=fp32"
        pippin("convert", model, "-o", tmp_path / name, *flags)
        got = run(tmp_path / name, {"input": x, "box": box}, tmp_path).values()
        for ours, want in zip(got, [np.maximum(-x, 0).argmax(1), box[:, ::-1], box], strict=True):
            assert_close(ours, want)


def test_a_picture_file_at_its_own_size(tmp_path):
    """For a channels-last TFLite model."""
    graph = Graph()
    source = graph.returning(graph.op("SQRT", [graph.input(floats(1, 6, 8, 3))])).save(tmp_path)
    picture = photo(12, 19)
    to_image(picture).save(tmp_path / "photo.bmp")
    want = np.sqrt(picture[..., 3:9, 5:13].transpose(0, 2, 3, 1) / 255)
    steps = "--pre=center_crop([6,8]),bytes_to_float,to_channels_last"
    for name, flags in (("out.onnx", []), ("out.mlpackage", ["--image=t0_0", "--precision=fp32"])):
        out = tmp_path / name
        pippin(
            "convert", source, "-o", out, steps, "--shape=t0_0=1x3x6..99x8..99", "--verify", *flags
        )
        (got,) = run(out, {}, tmp_path, f"--input=t0_0={tmp_path / 'photo.bmp'}").values()
        assert_close(got, want)


def test_steps_after_a_cut(model, tmp_path):
    pippin("convert", model, "-o", tmp_path / "out.onnx", "--output=inner", "--post=sigmoid")
    x = floats(1, 3, 8, 8)
    (got,) = checked_run(tmp_path / "out.onnx", x, floats(1, 4))
    assert_close(got, 1 / (1 + np.exp(x)))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--pre=resize(9) --shape=input=1x3x9x18", ["step 1 (resize)", "[1,3,9,18]", "[1,3,8,8]"]),
        ("--pre=resize([8,8])", ["--shape input=1x3xSIZExSIZE"]),
        ("--pre=center_crop(8) --shape=input=1x3x7x9", ["center_crop", "smaller than 8x8"]),
        ("--pre=letter_box(8) --shape=input=1x3x7x9", ["letter_box", "larger than 8x8"]),
        ("--pre=split(2)", ["pre step 1 (split)", '"inputs"']),
        ("--post=sigmoid,nms", ["post step 2 (nms)", "f32[1,4] and f32[1,3,8,8]"]),
        ("--post=softmax(inputs=logits)", ["'logits'", "features (f32[1,3,8,8])"]),
        ("--post=softmax(outputs=[a,b])", ["softmax", "2 outputs"]),
        ("--post=softmax(2)", ["axis 2", "f32[1,4]"]),
        ("--post=topk(5)", ["k is 5"]),
        ("--post=topk", ["'k' is missing"]),
        ("--post=topk(1.5)", ["whole"]),
        ("--post=topk(1,k=2)", ["twice"]),
        ("--post=topk(1,sorted=true)", ["'sorted'", "k, axis, largest"]),
        ("--post=soft_max", ["no such step", "softmax"]),
        ("--post=topk(1", ["character 7"]),
        ("--post=convert_boxes(centre)", ["xyxy, yxyx, xywh, cxcywh"]),
        ("--post=split(3)", ["none for the last"]),
    ],
)
def test_mistakes(model, flags, words, tmp_path):
    with pytest.raises(Refused) as refusal:
        pippin("convert", model, "-o", tmp_path / "out.mlpackage", *flags.split())
    assert refusal.value.status == BAD_INPUT
    for word in words:
        assert word in refusal.value.message


def test_squeezing_a_free_size_needs_axes(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[n,1] x) => (float[n,1] y) { y = Relu(x) }")
    with pytest.raises(Refused, match="free size"):
        pippin("convert", source, "-o", tmp_path / "out.onnx", "--post=squeeze")


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ('{"post": []}', BAD_INPUT, '"version"'),
        ('{"version": 2}', UNSUPPORTED, "version is 2"),
        ('{"version": 1,\n "post": [,]}', BAD_INPUT, "line 2"),
        ('{"version": 1, "posts": []}', BAD_INPUT, '"posts"'),
        ('{"version": 1, "post": [], "post": []}', BAD_INPUT, "twice"),
        ('{"version": 1, "post": ["softmax"]}', BAD_INPUT, 'item 1 of "post"'),
        ('{"version": 1, "post": [{"step": "topk", "k": "2"}]}', BAD_INPUT, "whole number"),
        (
            '{"version": 1, "inputs": [{"name": "x", "dtype": "f32", "shape": [-1]}]}',
            BAD_INPUT,
            "-1",
        ),
        ('{"version": 1, "outputs": ["nothing"]}', BAD_INPUT, "'nothing'"),
    ],
)
def test_bad_files(model, text, status, words, tmp_path):
    (tmp_path / "steps.json").write_text(text)
    with pytest.raises(Refused) as refusal:
        pippin("convert", model, "--pipeline", tmp_path / "steps.json", "-o", tmp_path / "o.onnx")
    assert refusal.value.status == status
    assert words in refusal.value.message


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel", "onnx"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--pipeline", "steps.json"],
        ["--pre", "standardize", "--post", "softmax", "--post", "l2_normalize"],
        ["--pre", "standardize", "--post", "softmax", "--output", "inner"],
    ],
)
def test_verify_knows_the_steps(extension, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = "(float[1,64] x) => (float[1,8] y) { inner = MatMul(x, w) y = Relu(inner) }"
    source = save_model(tmp_path / "m.onnx", graph, w=floats(64, 8))
    steps = tmp_path / "steps.json"
    steps.write_text('{"version": 1, /* private */ "pre": [{"step": "standardize"}]}')
    first, second = tmp_path / "first.mlpackage", tmp_path / f"second.{extension}"
    for output in (first, second):
        pippin("convert", source, *flags, "-o", output)
    stored = next(first.rglob("model.mlmodel")).read_bytes()
    assert b"standardize" in stored and b"private" not in stored
    for original in (source, first):
        assert pippin("verify", original, second).stdout.startswith("Agrees")
    with pytest.raises(Refused, match="exit 1"):
        pippin("verify", save_model(tmp_path / "other.onnx", graph, w=floats(64, 8)), second)
