"""Images and labels in both Core ML formats, against NumPy and onnxruntime."""

import coremltools as ct
import numpy as np
import pytest
from PIL import Image

import apple
from cli import BAD_INPUT, Refused, assert_close, pippin, pippin_json, run
from small_onnx import ort_run, save_model
from tflite_models import Graph, metadata_buffer, table

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.integers(0, 256, (4, 5, 3), np.uint8)
PIXELS = PICTURE.transpose(2, 0, 1)[None]
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
COLORS = ct.proto.FeatureTypes_pb2.ImageFeatureType
NAMES = ["cat", "naïve bayes", "犬"]


@pytest.fixture(params=["mlpackage", "mlmodel", "mlmodel ios12"])
def convert(request, tmp_path):
    """Converts in fp32, verifies, and gives the file."""
    suffix, *target = request.param.split()

    def to_format(source, *flags):
        written = tmp_path / f"converted.{suffix}"
        flags = [*flags, *(f"--target={name}" for name in target)]
        pippin("convert", source, "-o", written, "--precision=fp32", "--verify", *flags)
        return written

    return to_format


def identity(folder, shape):
    return save_model(folder / "m.onnx", f"(float[{shape}] x) => (y) {{ y = Identity(x) }}")


def classifier(folder):
    graph = "(float[n,3,4,5] x) => (scores) { f = Flatten(x) m = MatMul(f, w) scores = Softmax(m) }"
    weight = np.random.default_rng(1).normal(size=(60, 3)).astype(np.float32)
    return save_model(folder / "m.onnx", graph, w=weight)


def label_file(folder, content):
    (folder / "labels.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "labels.txt"


def on_picture(model, folder, picture=PICTURE):
    Image.fromarray(picture).save(folder / "in.png")
    return run(model, {}, folder, "--input", f"x={folder / 'in.png'}")


@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        ([], lambda x: x),
        (["--scale=1/127.5", "--bias=-1,-2,-3"], lambda x: x / 127.5 - [1, 2, 3]),
        (["--mean=0.485,0.456,0.406", "--std=0.229,0.224,0.225"], lambda x: (x / 255 - MEAN) / STD),
        (["--mean=127.5", "--std=128"], lambda x: (x - 127.5) / 128),
        (["--color=bgr", "--mean=104,117,123"], lambda x: x[..., ::-1] - [104, 117, 123]),
    ],
)
@pytest.mark.parametrize("shape", ["1,3,4,5", "1,4,5,3"])
def test_an_image_input(shape, flags, formula, convert, tmp_path):
    written = convert(identity(tmp_path, shape), "--image", "x", *flags)
    image = ct.utils.load_spec(str(written)).description.input[0].type.imageType
    color = COLORS.BGR if "--color=bgr" in flags else COLORS.RGB
    assert (image.width, image.height, image.colorSpace) == (5, 4, color)
    want = formula(PICTURE.astype(np.float64))
    got = on_picture(written, tmp_path)["y"].squeeze()
    assert_close(got, want.transpose(2, 0, 1) if shape == "1,3,4,5" else want)


def test_each_image_has_its_own_settings(convert, tmp_path):
    graph = "(float[1,3,4,5] x, float[4,5] mask) => (y) { y = Mul(x, mask) }"
    source = save_model(tmp_path / "m.onnx", graph)
    written = convert(source, "--image=x", "--image=mask", "--bias=x=-128", "--scale=mask=1/255")
    got = run(written, {"x": PIXELS, "mask": PIXELS[:, :1]}, tmp_path)["y"]
    assert_close(got.squeeze(), (PIXELS[0] - 128.0) * PIXELS[0, 0] / 255)


def test_an_image_scaler_becomes_the_preprocessing(tmp_path):
    graph = """(float[1,3,4,5] x) => (y) { s = ImageScaler<scale=0.5, bias=[1.0,2.0,3.0]>(x)
        y = Relu(s) }"""
    source, written = save_model(tmp_path / "m.onnx", graph, opset=8), tmp_path / "m.mlmodel"
    assert "--image x" in pippin("convert", source, "-o", written).stderr
    assert ct.utils.load_spec(str(written)).description.input[0].type.HasField("multiArrayType")
    pippin("convert", source, "-o", written, "--image=x", "--color=bgr", "--verify")
    network = ct.utils.load_spec(str(written)).neuralNetwork
    scaler = network.preprocessing[0].scaler
    assert (scaler.channelScale, scaler.blueBias, scaler.greenBias, scaler.redBias) == (
        0.5,
        1,
        2,
        3,
    )
    assert len(network.layers) == 1


def test_tflite_metadata_supplies_the_scaling(convert, tmp_path):
    graph = Graph()
    graph.returning(graph.op("NEG", [graph.input(np.zeros((1, 4, 5, 3), np.float32))]))
    graph.model.metadata = [
        table("Metadata", name="TFLITE_METADATA", buffer=graph.buffer(metadata_buffer()))
    ]
    source = graph.save(tmp_path)
    name = pippin_json("inspect", source)["inputs"][0]["name"]
    (got,) = run(convert(source, "--image", name), {name: PIXELS}, tmp_path).values()
    assert_close(got.squeeze(), -(PICTURE - 127.5) / 63.25)


def test_an_image_output_is_saved(convert, tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[1,4,5,3] x) => (y) { y = Neg(x) }")
    settings = ["--scale=1/255", "--scale=y=255", "--bias=y=255", "--color=y=bgr"]
    written = convert(source, "--image=x", "--image=y", *settings)
    Image.fromarray(PICTURE).save(tmp_path / "in.png")
    pippin("run", written, "--input", f"x={tmp_path / 'in.png'}", "-o", tmp_path / "out.png")
    assert_close(np.asarray(Image.open(tmp_path / "out.png")), 255 - PICTURE[..., ::-1])


def test_a_picture_is_fitted_to_the_input(tmp_path):
    written = tmp_path / "m.mlmodel"
    pippin("convert", identity(tmp_path, "1,1,4,5"), "-o", written, "--image=x")
    large = RANDOM.integers(0, 256, (12, 10, 3), np.uint8)
    want = np.asarray(Image.fromarray(large).convert("L").resize((5, 4), Image.BILINEAR))
    assert np.abs(on_picture(written, tmp_path, large)["y"].squeeze() - want).max() <= 1


@pytest.mark.parametrize("labels", [NAMES, [7, -1, 30]])
def test_a_classifier(labels, convert, tmp_path):
    source = classifier(tmp_path)
    file = label_file(tmp_path, "\n".join(map(str, labels)))
    written = convert(
        source, "--image=x", "--scale=1/255", "--labels", file, "--predicted-name=kind"
    )
    description = ct.utils.load_spec(str(written)).description
    assert description.predictedFeatureName == "kind"
    assert description.predictedProbabilitiesName == "scores"
    assert description.output[1].type.WhichOneof("Type") == (
        "stringType" if labels is NAMES else "int64Type"
    )
    if written.is_dir():
        assert apple.op_types(written)[-1] == "classify"
    (want,) = ort_run(source, PIXELS / np.float32(255))
    got = on_picture(written, tmp_path)
    assert_close(got["scores"], want)
    assert got["kind"].tolist() == [labels[want.argmax()]]
    printed = pippin("run", written, "--input", f"x={tmp_path / 'in.png'}").stdout
    ranking = [line.split(maxsplit=1)[1] for line in printed.split("Best labels\n")[1].splitlines()]
    assert ranking == [str(labels[i]) for i in np.argsort(-want[0])]


def test_a_repeated_label_is_named(tmp_path):
    labels = label_file(tmp_path, "crane\ncat\ncrane")
    done = pippin("convert", classifier(tmp_path), "--labels", labels, "-o", tmp_path / "m.mlmodel")
    assert "share a label, such as 'crane'" in done.stderr


def test_handing_scores_to_a_classifier_is_no_change_of_unit(tmp_path):
    flags = ["--labels", label_file(tmp_path, "a\nb\nc"), "--precision=fp16"]
    done = pippin("convert", classifier(tmp_path), *flags, "-o", tmp_path / "m.mlpackage")
    assert "with 0 changes of unit" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_label_files_as_editors_save_them(encoding, ending, tmp_path):
    text = "\ufeff" * encoding.startswith("utf-16") + ending.join([*NAMES, "", " "])
    file, written = label_file(tmp_path, text.encode(encoding)), tmp_path / "m.mlmodel"
    pippin("convert", classifier(tmp_path), "-o", written, "--labels", file)
    assert (
        ct.utils.load_spec(str(written)).neuralNetworkClassifier.stringClassLabels.vector == NAMES
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a\nb\n", "are 2 labels, but 'scores' has 3"),
        ("a\n\nb\n", "line 2 is blank"),
        ("\n", "no labels"),
        ("a\ncafé\nc".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_bad_label_files(content, words, tmp_path):
    file = label_file(tmp_path, content)
    with pytest.raises(Refused, match=words) as refusal:
        pippin("convert", classifier(tmp_path), "-o", tmp_path / "m.mlpackage", "--labels", file)
    assert refusal.value.status == BAD_INPUT


@pytest.mark.parametrize(
    ("shape", "flags", "words"),
    [
        ("1,3,4,5", ["--image=z"], "no input or output 'z'"),
        ("1,2,4,5", ["--image=x"], "1 or 3 channels"),
        ("2,3,4,5", ["--image=x"], "batch size of 1"),
        ("1,3,4,3", ["--image=x"], "--layout"),
        ("1,3,4,5", ["--image=x", "--mean=1,2"], "2 numbers for 3 channels"),
        ("1,3,4,5", ["--image=x", "--scale=half"], "expected numbers"),
        ("1,3,4,5", ["--image=x", "--std=0"], "cannot be 0"),
        ("1,3,4,5", ["--image=x", "--bias=1", "--mean=1"], "cannot be combined"),
        ("1,3,4,5", ["--image=x", "--color=gray"], "does not suit 3 channels"),
        ("1,3,4,5", ["--scale=2"], "--image names none"),
        ("1,3,4,5", ["--predicted-name=kind"], "give --labels"),
    ],
)
def test_bad_settings(shape, flags, words, tmp_path):
    with pytest.raises(Refused, match=words) as refusal:
        pippin("convert", identity(tmp_path, shape), "-o", tmp_path / "m.mlpackage", *flags)
    assert refusal.value.status == BAD_INPUT


def test_a_picture_needs_an_image_input(tmp_path):
    with pytest.raises(Refused, match="--image x"):
        on_picture(identity(tmp_path, "1,3,4,5"), tmp_path)
