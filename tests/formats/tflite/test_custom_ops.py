"""Custom operators for sound and rotations against LiteRT, and MediaPipe's crops against NumPy."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from cli import UNSUPPORTED, Refused, assert_close, run
from tflite_cases import floats
from tflite_models import F32, I32, Graph, interpreter, invoke


def custom(graph, name, inputs, shape=(), **options):
    return graph.op(name, inputs, custom=bytes(flexbuffers.Dumps(options)), shape=shape)


def result_of(graph, folder):
    (y,) = run(graph.save(folder), graph.feeds, folder).values()
    return y


def assert_like_litert(graph, folder, atol):
    (want,) = invoke(interpreter(graph.save(folder)), graph.feeds)
    assert_close(result_of(graph, folder), want, atol=atol)


@pytest.mark.parametrize(("window", "squared"), [(64, True), (50, False)])
def test_spectrogram(window, squared, tmp_path):
    graph = Graph()
    options = {"window_size": window, "stride": 24, "magnitude_squared": squared}
    graph.returning(custom(graph, "AudioSpectrogram", [graph.input(floats(200, 2))], **options))
    assert_like_litert(graph, tmp_path, atol=1e-4)


@pytest.mark.parametrize("rate_is_input", [False, True])
@pytest.mark.parametrize(("lowest", "highest"), [(20, 4000), (300, 8000), (0, 9000)])
def test_mfcc(lowest, highest, rate_is_input, tmp_path):
    graph = Graph()
    energy = graph.input(floats(2, 3, 129, low=0, high=9))
    rate = (graph.input if rate_is_input else graph.constant)(np.array([16000], I32))
    options = {"lower_frequency_limit": lowest, "upper_frequency_limit": highest}
    options |= {"filterbank_channel_count": 20, "dct_coefficient_count": 7}
    graph.returning(custom(graph, "Mfcc", [energy, rate], **options))
    assert_like_litert(graph, tmp_path, atol=1e-3)


def rotation(size, signs):
    graph = Graph()
    x = floats(2, 3, 2 * size)
    options = {"hadamard_size": size, "random_binary_vector": signs}
    name = "aeq.hadamard_rotation"
    return graph.returning(custom(graph, name, [graph.input(x)], x.shape, **options))


@pytest.mark.parametrize("size", [4, 64, 1024])
def test_hadamard_rotation(size, tmp_path):
    assert_like_litert(rotation(size, [1] * size), tmp_path, atol=1e-4)


def test_random_signs_are_refused(tmp_path):
    with pytest.raises(Refused, match="random signs") as caught:
        result_of(rotation(2, [1, -1]), tmp_path)
    assert caught.value.status == UNSUPPORTED


def affine(angle=0.0, scale=(1, 1), shift=(0, 0)):
    matrix = np.eye(4)
    matrix[:2, :2] = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix[:2, :2] *= scale
    matrix[:2, 3] = shift
    return matrix


def moved(points, matrix):
    return points @ matrix[:2, :2].T + matrix[:2, 3]


def test_landmarks_keep_their_depth(tmp_path):
    graph = Graph()
    points, matrix = floats(1, 5, 3), affine(0.4, (2, 3), (1, -2))
    inputs = [graph.input(points), graph.input(matrix[None].astype(F32))]
    graph.returning(graph.op("TransformLandmarks", inputs, custom=b""))
    want = np.concatenate([moved(points[..., :2], matrix), points[..., 2:]], axis=2)
    assert_close(result_of(graph, tmp_path), want.astype(F32))


def test_a_crop_of_a_slope_is_a_slope_and_zero_outside(tmp_path):
    def pixels(height, width):
        return np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=2)

    graph = Graph()
    matrix = affine(0.3, (1.7, 1.2), (2.1, -1.3))
    inputs = [graph.input(x[None].astype(F32)) for x in (pixels(7, 9) + 1, matrix)]
    size = {"output_height": 5, "output_width": 6}
    graph.returning(custom(graph, "TransformTensorBilinear", inputs, **size))
    at = moved(pixels(5, 6) + 0.5, matrix) - 0.5
    inside = ((at >= 0) & (at <= [8, 6])).all(axis=2, keepdims=True)
    assert inside.any() and not inside.all()
    assert_close(result_of(graph, tmp_path)[0], np.where(inside, at + 1, 0).astype(F32))


@pytest.mark.parametrize("target", [0.0, 0.7])
def test_the_transform_around_landmarks(target, tmp_path):
    graph = Graph()
    points, subset = floats(1, 9, 3, low=0, high=40), [1, 3, 4, 8]
    options = {"left_rotation_idx": 2, "right_rotation_idx": 5, "target_rotation_radians": target}
    options |= {"scale_x": 1.5, "scale_y": 2.0, "output_width": 16, "output_height": 8}
    inputs = [graph.input(points)]
    graph.returning(
        custom(graph, "Landmarks2TransformMatrix", inputs, subset_idxs=subset, **options)
    )
    dx, dy, _ = points[0, 5] - points[0, 2]
    angle = np.arctan2(dy, dx) - target
    upright = moved(points[0, subset, :2], affine(-angle))
    centre = moved((upright.min(0) + upright.max(0)) / 2, affine(angle))
    scale = np.ptp(upright, axis=0) * [1.5 / 16, 2.0 / 8]
    want = affine(angle, scale, centre) @ affine(shift=(-8, -4))
    assert_close(result_of(graph, tmp_path)[0], want.astype(F32), atol=1e-4)
