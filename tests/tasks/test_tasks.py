"""--task and `run` on files, against onnxruntime with Pillow's and NumPy's own processing."""

import json
import zipfile

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from PIL import Image

import pippin as library
import step_references as reference
import tflite_models
from cli import BAD_INPUT, UNSUPPORTED, Refused, pippin, pippin_json, run
from small_onnx import ort_run, save_model

random = np.random.default_rng(0)
F32 = np.float32
BILINEAR = Image.Resampling.BILINEAR
NAMES = "{0: 'cat', 1: '<b>dog & co'}"


@pytest.fixture
def photo(tmp_path):
    """128 wide and 64 high."""
    coarse = Image.fromarray(random.integers(0, 256, (4, 8, 3), np.uint8))
    coarse.resize((128, 64), BILINEAR).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def as_input(image):
    return (F32(image) / 255).transpose(2, 0, 1)[None]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def convert(source, *flags, suffix=".mlpackage"):
    output = source.parent / f"out{suffix}"
    pippin("convert", source, "-o", output, "--precision", "fp32", "--verify", *flags)
    return output


def result_of(model, *arguments):
    return pippin_json("run", model, *arguments)["results"][0]


def constant_model(folder, metadata=None, **outputs):
    """It takes a picture of 32 by 32, and always gives these."""
    ports = ", ".join(f"float{list(x.shape)} {name}" for name, x in outputs.items())
    sums = "\n".join(f"{name} = Add(none, {name}_values)" for name in outputs)
    path = save_model(
        folder / "model.onnx",
        f"""(float[1,3,32,32] x) => ({ports}) {{
            mean = ReduceMean<keepdims=0>(x)
            none = Mul(mean, tiny)
            {sums} }}""",
        tiny=np.array(1e-5, F32),
        **{f"{name}_values": F32(x) for name, x in outputs.items()},
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def yolo(folder, task, details=((), (), ()), more=None, **outputs):
    """A dog, a weaker one in the same place, and a cat."""
    rows = [[8, 16, 8, 8, 0.3, 0.9], [8, 16, 8, 7.5, 0.1, 0.8], [24, 14, 4, 8, 0.6, 0.1]]
    head = np.array([[*row, *rest] for row, rest in zip(rows, details, strict=True)]).T[None]
    metadata = {"task": task, "names": NAMES, "imgsz": "[32, 32]", **(more or {})}
    return constant_model(folder, metadata, head=head, **outputs)


def assert_dog_and_cat(detections):
    """The photo is shrunk four times, and has 8 rows of margin above it."""
    assert [found["label"] for found in detections] == ["<b>dog & co", "cat"]
    boxes = [found["box"] for found in detections]
    np.testing.assert_allclose(boxes, [[16, 16, 48, 48], [88, 8, 104, 40]], atol=0.1)


def test_classifier_takes_size_crop_scaling_and_labels_from_its_folder(tmp_path, photo):
    source = save_model(
        tmp_path / "model.onnx",
        "(float[n,c,h,w] x) => (float[n,3] y) { row = Flatten(x)\n y = MatMul(row, weights) }",
        weights=F32(random.normal(0, 0.02, (3 * 24 * 24, 3))),
    )
    names = ["ant", "bee", "cow"]
    config = {"architectures": ["BitForImageClassification"], "id2label": dict(enumerate(names))}
    write_json(tmp_path / "config.json", config)
    processor = {"image_mean": [0.4] * 3, "image_std": [0.2] * 3, "size": {"shortest_edge": 32}}
    processor |= {"do_center_crop": True, "crop_size": {"height": 24, "width": 24}}
    write_json(tmp_path / "preprocessor_config.json", processor)

    found = result_of(convert(source, "--task", "auto"), photo)["labels"]
    cropped = Image.open(photo).resize((64, 32), BILINEAR).crop((20, 4, 44, 28))
    want = softmax(ort_run(source, (as_input(cropped) - F32(0.4)) / F32(0.2))[0][0])
    got = {entry["label"]: entry["score"] for entry in found}
    np.testing.assert_allclose([got[name] for name in names], want, atol=0.01)


def test_one_message_asks_for_all_that_is_missing(tmp_path):
    source = constant_model(tmp_path, boxes=np.ones((1, 5, 4)), scores=np.ones((1, 5, 2)))
    with pytest.raises(Refused, match="(?s)--scale.*--labels.*--detector") as refusal:
        convert(source, "--task", "detect")
    assert refusal.value.status == BAD_INPUT
    with pytest.raises(Refused, match="does not say what it is for"):
        convert(source, "--task", "auto")


@pytest.mark.parametrize("suffix", [".mlpackage", ".aimodel"])
def test_detector_gives_boxes_in_the_pixels_of_the_file(tmp_path, photo, suffix):
    model = convert(yolo(tmp_path, "detect"), "--task", "auto", suffix=suffix)
    assert_dog_and_cat(result_of(model, photo, "-o", tmp_path / "drawn.png")["detections"])
    drawn, plain = (np.asarray(Image.open(path)) for path in (tmp_path / "drawn.png", photo))
    assert (drawn[32, 16] != plain[32, 16]).any()
    assert (drawn[50:] == plain[50:]).all()


def test_format_without_images_is_refused(tmp_path):
    with pytest.raises(Refused, match="images and labels need an output that ends in"):
        convert(yolo(tmp_path, "detect"), "--task", "auto", suffix=".onnx")


def test_a_flag_overrides_its_part_of_a_task(tmp_path, photo):
    model = convert(yolo(tmp_path, "detect"), "--task", "auto", "--fit", "stretch")
    box = result_of(model, photo)["detections"][0]["box"]
    np.testing.assert_allclose(box, [16, 24, 48, 40], atol=0.1)


def test_head_with_its_own_suppression(tmp_path, photo):
    rows = [[4, 12, 12, 20, 0.9, 1], [22, 10, 26, 18, 0.6, 0], [1, 1, 9, 9, 0.1, 0]]
    metadata = {"task": "detect", "names": NAMES, "imgsz": "[32, 32]", "end2end": "True"}
    source = constant_model(tmp_path, metadata, head=np.array([rows]) + [0, 0, 0, 0, 0, 0.25])
    assert_dog_and_cat(result_of(convert(source, "--task", "auto"), photo)["detections"])


def test_keypoints_follow_their_boxes(tmp_path, photo):
    points = [(8, 12, 0.7), (1, 1, 0.1), (24, 20, 0.5)]
    source = yolo(tmp_path, "pose", points, {"kpt_shape": "[1, 3]"})
    found = library.load(convert(source, "--task", "auto")).run(photo).detections
    got = [(d.keypoints[0].x, d.keypoints[0].y, d.keypoints[0].score) for d in found]
    np.testing.assert_allclose(got, [(32, 16, 0.7), (96, 48, 0.5)], atol=0.01)


def test_masks_lie_within_their_boxes(tmp_path, photo):
    prototypes = np.full((1, 1, 32, 32), 9.0)
    prototypes[:, :, 16:] = -9
    source = yolo(tmp_path, "segment", [(1,), (1,), (-1,)], prototypes=prototypes)
    dog, cat = library.load(convert(source, "--task", "auto")).run(Image.open(photo)).detections
    for mask, (top, bottom, left, right) in (
        (dog.mask, (16, 32, 16, 48)),
        (cat.mask, (32, 40, 88, 104)),
    ):
        want = np.zeros((64, 128), bool)
        want[top:bottom, left:right] = True
        np.testing.assert_array_equal(mask, want)


def test_head_that_does_not_suit_the_labels_is_refused(tmp_path):
    with pytest.raises(Refused, match="a box, 2 scores") as refusal:
        convert(yolo(tmp_path, "detect", [(1,)] * 3), "--task", "auto")
    assert refusal.value.status == UNSUPPORTED


def test_detr_leaves_out_what_is_no_object(tmp_path, photo):
    logits = np.array([[[0, 5, 1], [0, 1, 6]]])
    source = constant_model(tmp_path, logits=logits, boxes=np.array([[[0.5, 0.5, 0.25, 0.5]] * 2]))
    config = {"architectures": ["DetrForObjectDetection"], "model_type": "detr"}
    write_json(tmp_path / "config.json", config | {"id2label": {0: "cat", 1: "dog"}})
    (found,) = result_of(convert(source, "--task", "auto", "--scale", "1/255"), photo)["detections"]
    assert (found["label"], found["score"]) == (
        "dog",
        pytest.approx(softmax(logits)[0, 0, 1], 1e-3),
    )
    np.testing.assert_allclose(found["box"], [48, 16, 80, 48], atol=0.1)


def test_segmenter_of_one_class(tmp_path, photo):
    logits = np.full((1, 1, 16, 16), -4.0)
    logits[..., :4] = 4
    (tmp_path / "labels.txt").write_text("sky\n")
    flags = "--task", "segment", "--scale", "1/255", "--labels", tmp_path / "labels.txt"
    found = library.load(convert(constant_model(tmp_path, y=logits), *flags)).run(photo)
    assert found.regions == [library.Region("background", 0.75), library.Region("sky", 0.25)]
    np.testing.assert_array_equal(found.classes, np.tile(np.arange(128) < 32, (64, 1)))


def test_depth_and_heat_maps(tmp_path, photo):
    ramp = np.tile(np.arange(16.0), (1, 1, 16, 1))
    model = convert(constant_model(tmp_path, y=ramp), "--task", "depth", "--scale", "1/255")
    want = Image.fromarray(F32(ramp[0, 0])).resize((128, 64), BILINEAR)
    np.testing.assert_allclose(library.load(model).run(photo).depth, want, atol=1e-3)

    heat = np.zeros((1, 2, 8, 8))
    heat[0, 0, 1, 2] = heat[0, 1, 7, 0] = 1
    model = convert(constant_model(tmp_path, y=heat), "--task", "pose", "--scale", "1/255")
    assert [(p["x"], p["y"]) for p in result_of(model, photo)["keypoints"]] == [(40, 12), (8, 60)]


@pytest.mark.parametrize("mode", ["mean_tokens", "cls_token", "lasttoken", "max_tokens"])
def test_embedding_is_pooled_as_sentence_transformers_declares(tmp_path, mode):
    table = F32(random.normal(size=(50, 32)))
    source = save_model(
        tmp_path / "model.onnx",
        "(int64[1,4] ids, int64[1,4] mask) => (float[1,4,32] y) { y = Gather(table, ids) }",
        table=table,
    )
    stages = [("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2_Normalize")]
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": p} for kind, p in stages]
    write_json(tmp_path / "modules.json", modules)
    write_json(tmp_path / "1_Pooling/config.json", {f"pooling_mode_{mode}": True})
    if mode == "max_tokens":
        with pytest.raises(Refused, match="Pooling, for which there is no step"):
            convert(source, "--task", "auto")
        return
    np.savez(tmp_path / "text.npz", ids=[[3, 7, 9, 0]], mask=[[1, 1, 1, 0]])
    rows = table[[3, 7, 9]]
    want = {"mean_tokens": rows.mean(0), "cls_token": rows[0], "lasttoken": rows[-1]}[mode]
    (got,) = (
        library.load(convert(source, "--task", "auto")).run(tmp_path / "text.npz").outputs.values()
    )
    np.testing.assert_allclose(got[0], want / np.linalg.norm(want), atol=1e-5)


def test_anchors_and_blended_boxes(tmp_path, photo):
    offsets = np.tile([0.0, 0, 20, 20], (1, 4, 1))
    offsets[0, 1, 0] = -14
    scores = np.array([[[0.9], [0.6], [0.1], [0.7]]])
    steps = "anchors([16],[1]),convert_boxes(cxcywh),nms(blend=true),scale_boxes"
    model = convert(constant_model(tmp_path, a=offsets, b=scores), "--image", "x", "--post", steps)
    centred = np.array([[(8 * 0.9 + 10 * 0.6) / 1.5, 8, 20, 20], [24, 24, 20, 20]])
    want = reference.corners(centred).clip(0, 32) * [4, 2, 4, 2]
    got = [found["box"] for found in result_of(model, photo)["detections"]]
    np.testing.assert_allclose(got, want, atol=0.01)


def test_greedy_ctc_spells_with_the_labels(tmp_path, photo):
    source = constant_model(tmp_path, y=np.eye(4)[[[1, 1, 0, 2, 0, 2, 2, 3, 0]]])
    write_json(tmp_path / "letters.json", ["-", "a", "l", "y"])
    flags = "--image", "x", "--post", "ctc_greedy", "--labels", tmp_path / "letters.json"
    assert result_of(convert(source, *flags), photo)["text"] == "ally"


def test_interfaces_that_cannot_be_right(tmp_path):
    source = constant_model(tmp_path, boxes=np.ones((1, 5, 4)), scores=np.full((1, 5, 2), 7))
    write_json(tmp_path / "labels.json", ["a", "b"])
    flags = "--image", "x", "--detector", "xyxy,pixels", "--labels", tmp_path / "labels.json"
    with pytest.raises(Refused, match="scores from 0 to 1.*sigmoid"):
        convert(source, *flags)
    source = constant_model(tmp_path, y=np.full((1, 3, 32, 32), 0.8))
    with pytest.raises(Refused, match="is black.*--scale y=255"):
        convert(source, "--image", "x", "--image", "y")


def test_damaged_settings_name_their_file(tmp_path):
    write_json(tmp_path / "preprocessor_config.json", {"image_mean": "grey", "image_std": 1})
    with pytest.raises(Refused, match="preprocessor_config.json: a setting"):
        convert(constant_model(tmp_path, y=np.ones((1, 3))))


@pytest.mark.parametrize("text", ["", '{"image_mean": 0.5, "image_std": 0.5,}'])
def test_settings_that_are_not_json_are_not_ignored(tmp_path, text):
    (tmp_path / "preprocessor_config.json").write_text(text)
    with pytest.raises(Refused, match="preprocessor_config.json: it is not JSON"):
        convert(constant_model(tmp_path, y=np.ones((1, 3))), "--image", "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_as_python_and_windows_write_them(tmp_path, photo, encoding):
    names = ['"NaN', "Infinity\\", "bée"]
    config = {"architectures": ["BitForImageClassification"], "id2label": dict(enumerate(names))}
    config["limits"] = [-np.inf, np.nan, np.inf]
    (tmp_path / "config.json").write_text(json.dumps(config, ensure_ascii=False), encoding)
    model = convert(
        constant_model(tmp_path, y=np.array([[3, 2, 1]])), "--task", "auto", "--scale", "1/255"
    )
    assert [entry["label"] for entry in result_of(model, photo)["labels"]] == names


def test_bundle_of_tflite_models(tmp_path):
    x = F32([[-1, 2]])
    with zipfile.ZipFile(tmp_path / "both.task", "w") as bundle:
        for op in "NEG", "ABS":
            graph = tflite_models.Graph()
            graph.returning(graph.op(op, [graph.input(x, name="x")]))
            bundle.writestr(f"{op.lower()}.tflite", bytes(graph.serialise()))
    (got,) = run(tmp_path / "both.task", {"x": x}, tmp_path, "--signature", "abs").values()
    np.testing.assert_array_equal(got, abs(x))
    with pytest.raises(Refused, match="there are neg, abs"):
        pippin("inspect", tmp_path / "both.task", "--signature", "other")


def test_ssd_with_tflites_post_processing(tmp_path, photo):
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 0.01, "nms_iou_threshold": 0.5}
    options |= {f"{side}_scale": 1.0 for side in "xyhw"}
    graph = tflite_models.Graph()
    pixels = graph.input(np.zeros((1, 32, 32, 3), F32), name="x")
    level = graph.op("REDUCE_MAX", [pixels, graph.constant(np.int32([0, 1, 2, 3]))])
    little = graph.op("MUL", [level, graph.constant(F32([1e-5]))])
    scores = graph.op("ADD", [graph.constant(F32([[[0.1, 0.9], [0.6, 0.1], [0.1, 0]]])), little])
    anchors = F32([[0.5, 0.25, 0.5, 0.25], [0.375, 0.75, 0.5, 0.125], [0.9, 0.9, 0.1, 0.1]])
    operands = [graph.constant(np.zeros((1, 3, 4), F32)), scores, graph.constant(anchors)]
    outputs = [graph.tensor(F32) for _ in range(4)]
    graph.add(
        "TFLite_Detection_PostProcess", operands, outputs, custom=bytes(flexbuffers.Dumps(options))
    )
    graph.returning(*reversed(outputs))
    write_json(tmp_path / "labels.json", ["cat", "<b>dog & co"])
    flags = "--task", "detect", "--scale", "1/255", "--labels", tmp_path / "labels.json"
    assert_dog_and_cat(result_of(convert(graph.save(tmp_path), *flags), photo)["detections"])
