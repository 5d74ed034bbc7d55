"""The pipeline that --detector writes, against Apple's own classes and NumPy."""

import shlex

import coremltools
import numpy as np
import pytest
from coremltools.converters.mil.frontend.milproto.load import load

import step_references as reference
from apple import weights_folder
from cli import BAD_INPUT, ROOT, Refused, assert_close, pippin, run
from small_onnx import ort_run, save_model

random = np.random.default_rng(0)
PICTURE = random.integers(0, 256, (1, 3, 10, 20), np.uint8).repeat(32, 2).repeat(32, 3)
GRAPH = """(float[1,3,320,640] input) => (float[1,7,200] rows) {
    cells = AveragePool<kernel_shape=[32,32], strides=[32,32]>(input)
    scores = Reshape(cells, shape)
    rows = Concat<axis=1>(anchors, scores) }"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The example of docs/steps.md."""
    monkeypatch.chdir(tmp_path)
    anchors = random.uniform(60, 200, (1, 4, 200)).astype(np.float32)
    save_model(tmp_path / "detector.onnx", GRAPH, anchors=anchors, shape=np.int64([1, 3, 200]))
    (tmp_path / "labels.txt").write_text("cat\ndog\nfox\n")
    section = (ROOT / "docs/steps.md").read_text().split("### The same detector")[1]
    return [*shlex.split(section.split("```")[1].replace("\\\n", ""))[2:], "--precision=fp32"]


def expected(iou, score, classes=slice(None)):
    """A box competes under its best label only."""
    (rows,) = ort_run("detector.onnx", np.float32(PICTURE / 255))
    centred, scores = rows[0, :4].T, rows[0, 4:].T[:, classes]
    kept = []
    for box in np.argsort(-scores.max(1), kind="stable"):
        rivals = [k for k in kept if scores[k].argmax() == scores[box].argmax()]
        corners = reference.corners(centred)
        clear = all(reference.overlap(corners[box], corners[k]) <= iou for k in rivals)
        kept += [box] * bool(clear and scores[box].max() > score)
    return scores[kept], centred[kept] / [640, 320, 640, 320]


def assert_detections(got, want):
    """Equal scores may come in either order."""
    assert list(got) == ["confidence", "coordinates"]
    ours, theirs = np.hstack(list(got.values())), np.hstack(want)
    assert np.all(np.diff(got["confidence"].max(1)) <= 0)
    assert_close(ours[np.argsort(ours[:, -1])], theirs[np.argsort(theirs[:, -1])])


@pytest.mark.parametrize("output", ["Detector.mlpackage", "Detector.mlmodel"])
def test_results(command, output, tmp_path):
    pippin(*command, "-o", output)
    suppression = coremltools.utils.load_spec(output).pipeline.models[1]
    assert suppression.specificationVersion >= 5  # Apple's validator takes no f32 before.
    assert_detections(run(output, {"input": PICTURE}, tmp_path), expected(0.45, 0.25))
    for iou, score in ((0.2, 0.9), (0.5, 2.0)):
        feeds = {"input": PICTURE, "iouThreshold": iou, "confidenceThreshold": score}
        assert_detections(run(output, feeds, tmp_path), expected(iou, score))


def test_background_and_stored_thresholds(command, tmp_path):
    pippin(*command, "--detector=cxcywh,pixels,0.3,0.7,background=0")
    got = run("Detector.mlpackage", {"input": PICTURE}, tmp_path)
    assert_detections(got, expected(0.3, 0.7, slice(1, 3)))


def test_structure(command, tmp_path):
    pippin(*command)
    spec = coremltools.utils.load_spec("Detector.mlpackage")
    model, suppression = spec.pipeline.models
    load(model, model.specificationVersion, weights_folder(tmp_path / "Detector.mlpackage"))
    inputs = [
        (f.name, f.type.WhichOneof("Type"), f.type.isOptional) for f in spec.description.input
    ]
    assert inputs == [
        ("input", "imageType", False),
        ("iouThreshold", "doubleType", True),
        ("confidenceThreshold", "doubleType", True),
    ]
    for threshold in spec.description.input[1:]:
        threshold.type.isOptional = False  # Apple's validator allows it only in the pipeline.
    given = [*model.description.output, *spec.description.input[1:]]
    assert suppression.description.input[:] == given
    assert suppression.description.output == spec.description.output
    settings = suppression.nonMaximumSuppression
    assert settings.stringClassLabels.vector == ["cat", "dog", "fox"]
    names = settings.confidenceInputFeatureName, settings.coordinatesInputFeatureName
    assert names == tuple(output.name for output in model.description.output)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--detector=cxcywh", "'units' is missing"),
        ("--detector=cxcywh,pixels,background=3", "background"),
        ("--post=topk(2,inputs=scores)", r"scores \[1,n,3\]"),
        ("-oout.onnx", "ends in .mlpackage, .mlmodel or .aimodel"),
    ],
)
def test_mistakes(command, flag, words):
    with pytest.raises(Refused, match=words) as refusal:
        pippin(*command, flag)
    assert refusal.value.status == BAD_INPUT
