"""Each step alone, in onnxruntime and as a package, against NumPy, Pillow and onnxruntime's own."""

import numpy as np
import onnx
import pytest
from onnxruntime_extensions.tools import pre_post_processing as theirs
from PIL import Image

import step_references as reference
from apple import load_program
from cli import assert_close, pippin, run
from small_onnx import checked_run, ort_run, save_model
from step_references import as_bytes, from_image, to_image

random = np.random.default_rng(0)
X = random.normal(size=(2, 1, 7)).astype(np.float32)
BYTES = random.integers(0, 256, (1, 3, 21, 30), np.uint8)
FLOATS = BYTES.astype(np.float32)
YCBCR = from_image(to_image(BYTES).convert("YCbCr"))
CENTRED = random.uniform([200, 200, 100, 100], [500, 500, 400, 400], (2, 40, 4)).astype(np.float32)
BOXES = reference.corners(CENTRED)
SCORES = random.random((2, 40, 3), np.float32)
ROWS = np.concatenate([CENTRED, SCORES], -1)
ORDER = np.argsort(-X)

# The steps, their inputs and their results.
CASES = {
    "identity": ([X, SCORES], [X, SCORES]),
    "identity(inputs=[y1,y0])": ([X, SCORES], [SCORES, X]),
    "reverse_axis": ([X], [X[..., ::-1]]),
    "reverse_axis(-3)": ([BYTES], [BYTES[:, ::-1]]),
    "split(3)": ([X], np.split(X, [3, 6], -1)),
    "split(sizes=[1,2],axis=1)": ([FLOATS], np.split(FLOATS, [1], 1)),
    "squeeze": ([X], [X[:, 0]]),
    "squeeze(-2)": ([X], [X[:, 0]]),
    "unsqueeze([0,-1])": ([X], [X[None, ..., None]]),
    "transpose([-1,0,1])": ([X], [X.transpose(2, 0, 1)]),
    "softmax": ([X], [np.exp(X) / np.exp(X).sum(-1, keepdims=True)]),
    "softmax(0)": ([X], [np.exp(X) / np.exp(X).sum(0)]),
    "sigmoid": ([X], [1 / (1 + np.exp(-X))]),
    "argmax": ([X], [X.argmax(-1)]),
    "argmax(-3,keepdims=true)": ([X], [X.argmax(0, keepdims=True)]),
    "topk(3)": ([X], [-np.sort(-X)[..., :3], ORDER[..., :3]]),
    "topk(2,largest=false)": ([X], [np.sort(X)[..., :2], ORDER[..., :-3:-1]]),
    "cast(int32)": ([X * 9], [(X * 9).astype(np.int32)]),
    "resize(14)": ([FLOATS], [reference.sampled(FLOATS, 14, 20)]),
    "resize(45,fit)": ([BYTES], [as_bytes(reference.sampled(BYTES, 32, 45))]),
    "resize([8,41],antialias=true)": ([FLOATS], [reference.resized(FLOATS, 8, 41)]),
    "resize([8,11],filter=cubic,antialias=true)": (
        [FLOATS],
        [reference.resized(FLOATS, 8, 11, Image.Resampling.BICUBIC)],
    ),
    "resize([7,50],filter=nearest)": (
        [BYTES],
        [from_image(to_image(BYTES).resize((50, 7), Image.Resampling.NEAREST))],
    ),
    "center_crop([10,9])": ([BYTES], [BYTES[..., 5:15, 10:19]]),
    "letter_box(32,114)": (
        [BYTES],
        [np.pad(BYTES, [(0, 0), (0, 0), (5, 6), (1, 1)], constant_values=114)],
    ),
    "bytes_to_float": ([BYTES], [BYTES / 255]),
    "float_to_bytes": ([X], [as_bytes(X * 255)]),
    "normalize([1,2,3],4)": ([FLOATS], [(FLOATS - np.reshape([1, 2, 3], (3, 1, 1))) / 4]),
    "to_channels_last": ([BYTES], [BYTES.transpose(0, 2, 3, 1)]),
    "to_channels_first": ([BYTES], [BYTES.transpose(0, 3, 1, 2)]),
    "grayscale": ([BYTES], [from_image(to_image(BYTES).convert("L"))]),
    "rgb_to_ycbcr": ([BYTES], np.split(YCBCR, 3, 1)),
    "ycbcr_to_rgb": (
        np.split(YCBCR, 3, 1),
        [from_image(to_image(BYTES).convert("YCbCr").convert("RGB"))],
    ),
    "split_boxes": ([ROWS], [CENTRED, SCORES]),
    "split_boxes(true)": ([ROWS], [CENTRED, SCORES[..., 1:] * SCORES[..., :1]]),
    "convert_boxes(cxcywh,yxyx)": ([CENTRED], [BOXES[..., [1, 0, 3, 2]]]),
    "convert_boxes(yxyx,cxcywh)": ([BOXES[..., [1, 0, 3, 2]]], [CENTRED]),
    "convert_boxes(xyxy,xywh)": ([BOXES], [np.concatenate([BOXES[..., :2], CENTRED[..., 2:]], -1)]),
    "convert_boxes(xywh)": ([np.concatenate([BOXES[..., :2], CENTRED[..., 2:]], -1)], [BOXES]),
    "nms": ([BOXES, SCORES], reference.nms(BOXES, SCORES, 0.45, 0.25, 100)),
    "nms(0.2,0.5,6,background=1)": ([BOXES, SCORES], reference.nms(BOXES, SCORES, 0.2, 0.5, 6, 1)),
    "nms(score=2,max_boxes=2)": ([BOXES, SCORES], reference.nms(BOXES, SCORES, 0.45, 2, 2)),
}
# Pillow computes these in fixed point, and others round a near half the other way.
ONE_LEVEL_APART = ("resize(45", "grayscale", "rgb_to_ycbcr", "ycbcr_to_rgb")


def passing_model(folder, arrays, opset, free_axes=()):
    """Gives its inputs back."""

    def declared(prefix):
        for i, x in enumerate(arrays):
            sizes = [f"n{a}" if a in free_axes else str(n) for a, n in enumerate(x.shape)]
            yield f"{'float' if x.dtype == np.float32 else x.dtype}[{','.join(sizes)}] {prefix}{i}"

    nodes = " ".join(f"y{i} = Identity(x{i})" for i in range(len(arrays)))
    graph = f"({','.join(declared('x'))}) => ({','.join(declared('y'))}) {{ {nodes} }}"
    return save_model(folder / "source.onnx", graph, opset)


def assert_results(steps, got, want):
    for ours, expected in zip(got, want, strict=True):
        if steps.startswith(ONE_LEVEL_APART):
            assert ours.shape == expected.shape
            assert np.abs(ours.astype(int) - expected).max() <= 1
        else:
            assert_close(ours, expected)


def in_onnxruntime(steps, arrays, folder, opset, free_axes=()):
    source = passing_model(folder, arrays, opset, free_axes)
    pippin("convert", source, "-o", folder / "out.onnx", "--post", steps)
    assert onnx.load(folder / "out.onnx").opset_import[0].version == opset
    return checked_run(folder / "out.onnx", *arrays)


def as_package(steps, arrays, folder, *flags, free_axes=()):
    source, package = passing_model(folder, arrays, 18, free_axes), folder / "out.mlpackage"
    pippin("convert", source, "-o", package, "--post", steps, *flags)
    load_program(package)
    return list(run(package, {f"x{i}": x for i, x in enumerate(arrays)}, folder).values())


@pytest.mark.parametrize("opset", [11, 13, 17, 18, 21])
@pytest.mark.parametrize("steps", CASES)
def test_onnx(steps, opset, tmp_path):
    arrays, want = CASES[steps]
    assert_results(steps, in_onnxruntime(steps, arrays, tmp_path, opset), want)


@pytest.mark.parametrize("steps", CASES)
def test_package(steps, tmp_path):
    arrays, want = CASES[steps]
    assert_results(steps, as_package(steps, arrays, tmp_path, "--precision=fp32"), want)


ON_FREE_SIZES = [steps for steps in CASES if steps.startswith(("rev", "split(3", "res", "center"))]


@pytest.mark.parametrize("steps", ON_FREE_SIZES)
def test_free_sizes(steps, tmp_path):
    (x,), want = CASES[steps]
    free = (2, 3)
    for opset in (13, 18):
        assert_results(steps, in_onnxruntime(steps, [x], tmp_path, opset, free), want)
    shape = "x".join(f"{n - 1}..{n + 9}" if a in free else str(n) for a, n in enumerate(x.shape))
    flags = "--precision=fp32", f"--shape=x0={shape}"
    assert_results(steps, as_package(steps, [x], tmp_path, *flags, free_axes=free), want)


def test_areas_of_large_boxes_fit_in_fp16(tmp_path):
    boxes = np.float32([[[0, 0, 900, 900], [0, 0, 900, 880], [950, 950, 990, 990]]])
    scores = np.float32([[[0.9], [0.8], [0.7]]])
    got = as_package("nms(max_boxes=3)", [boxes, scores], tmp_path, "--precision=fp16")
    assert_close(got[0][0, :2], boxes[0, [0, 2]])
    assert got[3] == 2


def by_extensions(step, arrays, opset):
    """A step makes its graph for the types of its inputs."""
    step.input_names = [f"given_{i}" for i in range(len(arrays))]
    inputs = [
        theirs.create_named_value(name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in zip(step.input_names, arrays, strict=True)
    ]
    graph = step._create_graph_for_step(onnx.helper.make_graph([], "in", inputs, inputs), opset)
    opsets = [onnx.helper.make_opsetid("", opset)]
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets)
    return ort_run(model.SerializeToString(), *arrays)


HWC = np.ascontiguousarray(BYTES[0].transpose(1, 2, 0))
IN_HWC = "to_channels_first,{},to_channels_last".format
EXTENSIONS = {
    "identity": (lambda: theirs.Identity(2), [X, SCORES]),
    "reverse_axis": (lambda: theirs.ReverseAxis(), [HWC]),
    "split(sizes=[1,2])": (lambda: theirs.Split(2, -1, [1, 2]), [SCORES]),
    "squeeze": (lambda: theirs.Squeeze(), [X]),
    "unsqueeze(0)": (lambda: theirs.Unsqueeze([0]), [X]),
    "transpose([2,0,1])": (lambda: theirs.Transpose([2, 0, 1]), [X]),
    "softmax": (lambda: theirs.Softmax(), [X]),
    "argmax": (lambda: theirs.ArgMax(), [X]),
    "resize(16)": (lambda: theirs.Resize(16, "NCHW"), [FLOATS]),
    "resize(15,fit)": (lambda: theirs.Resize(15, "NCHW", "not_larger"), [FLOATS]),
    IN_HWC("center_crop([10,9])"): (lambda: theirs.CenterCrop(10, 9), [HWC]),
    IN_HWC("letter_box(32,7)"): (lambda: theirs.LetterBox((32, 32), 7), [HWC]),
    "bytes_to_float": (lambda: theirs.ImageBytesToFloat(), [HWC]),
    "float_to_bytes": (lambda: theirs.FloatToImageBytes(), [X]),
    "normalize([1,2,3],4)": (lambda: theirs.Normalize([(1, 4), (2, 4), (3, 4)]), [FLOATS[0]]),
    "to_channels_first": (lambda: theirs.ChannelsLastToChannelsFirst(), [HWC]),
    "split_boxes(true)": (lambda: theirs.SplitOutBoxAndScoreWithConf(2), [ROWS[0]]),
}


@pytest.mark.parametrize("steps", EXTENSIONS)
def test_agrees_with_extensions(steps, tmp_path):
    step, arrays = EXTENSIONS[steps]
    want = by_extensions(step(), arrays, 16)
    assert_results(steps, in_onnxruntime(steps, arrays, tmp_path, 16), want)


def test_colour_spaces_agree_with_extensions(tmp_path):
    planes = in_onnxruntime("rgb_to_ycbcr", [BYTES], tmp_path, 18)
    want = by_extensions(theirs.PixelsToYCbCr("RGB"), [HWC], 18)
    assert_results("rgb_to_ycbcr", [plane[0, 0] for plane in planes], want)
    want = by_extensions(theirs.YCbCrToPixels("RGB"), [plane[0, 0] for plane in planes], 18)
    (picture,) = in_onnxruntime("ycbcr_to_rgb", planes, tmp_path, 18)
    assert_results("ycbcr_to_rgb", [picture[0].transpose(1, 2, 0)], want)


def test_nms_agrees_with_extensions(tmp_path):
    (rows,) = by_extensions(
        theirs.SelectBestBoundingBoxesByNMS(0.3, 0.6), [CENTRED[0], SCORES[0]], 18
    )
    steps = "convert_boxes(cxcywh),nms(0.3,0.6),convert_boxes(xyxy,cxcywh)"
    boxes, scores, classes, count = in_onnxruntime(steps, [CENTRED, SCORES], tmp_path, 18)
    got = np.column_stack([boxes[0], scores[0], classes[0]])[: count[0]]
    assert_close(got, rows[np.argsort(-rows[:, 4])])
