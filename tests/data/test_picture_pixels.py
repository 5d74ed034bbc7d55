"""A picture gives the same pixels at any size, as a file and as a Pillow image."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import pippin
from cli import UNSUPPORTED, Refused, run
from pippin import _core
from small_onnx import save_model

SIDE = 16


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    graph = f"(float[1,3,{SIDE},{SIDE}] x) => (y) {{ y = Identity(x) }}"
    source = save_model(folder / "m.onnx", graph)
    pippin.convert(source, folder / "m.mlpackage", images={"x": pippin.Image()}, precision="fp32")
    return folder / "m.mlpackage"


def from_each_front(model, path):
    yield run(model, {}, path.parent, f"--input=x={path}")["y"][0]
    with Image.open(path) as image:
        yield pippin.load(model).predict({"x": image})["y"][0]


# The mode and the file, the ground and the ink, and what those should become.
CASES = [
    ("RGBA", "p.png", (0, 0, 0, 0), (0, 0, 0, 255), 255, 0),
    ("RGBA", "p.tiff", (9, 9, 9, 0), (200, 0, 100, 51), 255, (244, 204, 224)),
    ("LA", "p.png", (0, 0), (100, 255), 255, 100),
    ("I;16", "p.png", 100 * 257, 200 * 257, 100, 200),
    ("CMYK", "p.tiff", (0, 0, 0, 0), (255, 0, 55, 51), 255, (0, 204, 160)),
]


@pytest.mark.parametrize("side", [64, 1200])
@pytest.mark.parametrize(("mode", "name", "ground", "ink", "corner", "middle"), CASES)
def test_ground_and_ink(mode, name, ground, ink, corner, middle, side, model, tmp_path):
    picture = Image.new(mode, (side, side), ground)
    picture.paste(Image.new(mode, (side // 2, side // 2), ink), (side // 4, side // 4))
    picture.save(tmp_path / name)
    for pixels in from_each_front(model, tmp_path / name):
        np.testing.assert_allclose(pixels[:, 0, 0], np.broadcast_to(corner, 3), atol=1)
        np.testing.assert_allclose(pixels[:, 8, 8], np.broadcast_to(middle, 3), atol=1)


@pytest.mark.parametrize(("mode", "name"), [("P", "p.gif"), ("P", "p.png"), ("L", "p.png")])
def test_one_transparent_colour(mode, name, model, tmp_path):
    Image.new("L", (32, 32)).convert(mode).save(tmp_path / name, transparency=0)
    for pixels in from_each_front(model, tmp_path / name):
        assert (pixels == 255).all()


def test_floats_are_refused_with_the_cause(model, tmp_path):
    picture = Image.new("F", (8, 8), 0.5)
    picture.save(tmp_path / "p.tiff")
    with pytest.raises(Refused, match="which value is white"):
        run(model, {}, tmp_path, f"--input=x={tmp_path / 'p.tiff'}")
    with pytest.raises(pippin.UnsupportedError, match="which value is white"):
        pippin.load(model).predict({"x": picture})


def test_too_many_pixels_are_refused_before_decoding(model, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "p.png")
    png = (tmp_path / "p.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + png[24:29]
    checksum = struct.pack(">I", zlib.crc32(header))
    (tmp_path / "p.png").write_bytes(png[:12] + header + checksum + png[33:])
    with pytest.raises(Refused, match="400000000 pixels") as refusal:
        run(model, {}, tmp_path, f"--input=x={tmp_path / 'p.png'}")
    assert refusal.value.status == UNSUPPORTED


@pytest.mark.parametrize("shape", [[4, 4], [], [1, 1, 4, 4], [1, 3, 0, 4]])
def test_an_array_that_is_no_picture(shape, model):
    array = _core.Array()
    array.name, array.dtype, array.shape, array.is_picture = "x", "u8", shape, True
    array.data = np.zeros(shape, np.uint8).tobytes()
    runner = _core.Runner(_core.Source.open(str(model), False), _core.Request())
    with pytest.raises(pippin.BadInputError, match="a picture is RGB bytes"):
        runner.predict([array], "")
