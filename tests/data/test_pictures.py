"""Picture files and folders of samples, against Pillow."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from cli import BAD_INPUT, Refused, pippin, run
from small_onnx import save_model

HEIGHT, WIDTH = 24, 32
ORIENTATION = 274


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    graph = f"(float[1,3,{HEIGHT},{WIDTH}] x) => (y) {{ y = Identity(x) }}"
    source = save_model(folder / "m.onnx", graph)
    pippin("convert", source, "-o", folder / "m.mlpackage", "--image=x", "--precision=fp32")
    return folder / "m.mlpackage"


def scene(size):
    down = Image.linear_gradient("L")
    return Image.merge("RGB", [down, down.rotate(90), Image.radial_gradient("L")]).resize(size)


def error(model, path):
    got = run(model, {}, path.parent, f"--input=x={path}")["y"][0].transpose(1, 2, 0)
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    return np.abs(got - np.asarray(upright.resize((WIDTH, HEIGHT), Image.BILINEAR))).mean()


@pytest.mark.parametrize("size", [(WIDTH // 2, HEIGHT // 2), (WIDTH + 7, 3 * HEIGHT + 1)])
def test_levels_are_rounded_after_the_width_and_after_the_height(model, size, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    picture = Image.fromarray(noise)
    picture.save(tmp_path / "noise.png")
    got = run(model, {}, tmp_path, f"--input=x={tmp_path / 'noise.png'}")["y"][0]
    want = picture.resize((WIDTH, size[1]), Image.BILINEAR).resize((WIDTH, HEIGHT), Image.BILINEAR)
    assert np.abs(got.transpose(1, 2, 0) - np.asarray(want)).mean() < 0.01


@pytest.mark.parametrize(
    "kind",
    [
        "RGB.jpg",
        "L.jpg",
        "RGB.png",
        "RGBA.png",
        "LA.png",
        "P.png",
        "1.png",
        "RGB.webp",
        "RGB.tiff",
        "P.gif",
        "RGB.bmp",
    ],
)
def test_a_format(kind, model, tmp_path):
    scene((50, 40)).convert(kind.split(".")[0]).save(tmp_path / kind)
    assert error(model, tmp_path / kind) < 0.5


def test_sixteen_bits_are_scaled(model, tmp_path):
    Image.fromarray(np.full((HEIGHT, WIDTH), 100 * 257, np.uint16)).save(tmp_path / "deep.png")
    assert (run(model, {}, tmp_path, f"--input=x={tmp_path / 'deep.png'}")["y"] == 100).all()


@pytest.mark.parametrize("size", [(50, 40), (2400, 1300)])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(orientation, size, model, tmp_path):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    scene(size).save(tmp_path / "photo.jpg", exif=exif)
    assert error(model, tmp_path / "photo.jpg") < 1


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "drawing.svg", "empty.png"])
def test_a_bad_picture_is_named(name, model, tmp_path):
    path = tmp_path / name
    if name.startswith("cut"):
        scene((300, 300)).save(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    else:
        path.write_text('<svg width="9" height="9"></svg>' if name.endswith("svg") else "")
    with pytest.raises(Refused, match=f"{name}: .*picture") as refusal:
        pippin("run", model, f"--input=x={path}")
    assert refusal.value.status == BAD_INPUT


def test_a_folder_is_taken_in_natural_order_and_the_rest_is_named(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[1] x) => (y) { y = Identity(x) }")
    folder = tmp_path / "steps"
    (folder / "more").mkdir(parents=True)
    (folder / "notes.txt").touch()
    for step in range(12):
        np.savez(folder / f"step_{step}.npz", x=np.float32([step]))
    done = pippin("run", source, "--inputs", f"{folder}/", "-o", tmp_path / "y.npz")
    assert np.load(tmp_path / "y.npz")["y"].tolist() == [[step] for step in range(12)]
    assert "more, notes.txt" in done.stderr
