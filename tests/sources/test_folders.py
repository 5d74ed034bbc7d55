"""Source folders as the Hugging Face Hub and Git leave them."""

import os
import shutil

import numpy as np
import pytest

import pippin
from cli import pippin as command
from cli import pippin_json
from small_onnx import save_model
from tiny_models import save_encoder_decoder

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def save_multiple(path, factor):
    """A model that multiplies by `factor`, with weights too large to be stored inline."""
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = np.eye(32, dtype=np.float32) * factor
    return save_model(path, "(float[1,32] x) => (y) { y = MatMul(x, w) }", w=weights)


def factor_of(model, signature=None):
    return model.predict({"x": np.ones((1, 32), np.float32)}, signature=signature)["y"][0, 0]


def converted(folder):
    """The loaded result, and the notices."""
    output = folder.parent / "out.mlpackage"
    notices = command("convert", folder, "-o", output).stderr
    return pippin.load(output), notices


def test_the_most_exact_variant_is_taken(tmp_path):
    for factor, name in enumerate(["model_q4", "model_fp16", "model_qint8_avx512_vnni"], 1):
        save_multiple(tmp_path / f"hub/onnx/{name}.onnx", factor)
    (tmp_path / "hub/onnx/model.onnx").write_text(POINTER)
    (tmp_path / "hub/onnx/._model_fp16.onnx").write_bytes(b"\0\5\x16\7")
    model, notices = converted(tmp_path / "hub")
    assert factor_of(model) == 2
    assert "read from onnx/model_fp16.onnx" in notices
    assert "onnx/model.onnx (Git LFS" in notices and "model_q4.onnx" in notices
    assert factor_of(pippin.load(tmp_path / "hub", signature="model_q4")) == 1
    np.savez(tmp_path / "x.npz", x=np.ones((1, 32), np.float32))
    ran = command("run", tmp_path / "hub", "--inputs", tmp_path / "x.npz")
    assert "read from onnx/model_fp16.onnx" in ran.stderr


def test_variants_of_an_encoder_and_a_decoder(tmp_path):
    (tmp_path / "hub").mkdir()
    save_encoder_decoder(tmp_path / "hub")
    for file in list((tmp_path / "hub").glob("*.onnx")):
        shutil.copy(file, file.with_stem(file.stem + "_q4"))
        file.rename(file.with_stem(file.stem + "_fp16"))
    assert pippin_json("inspect", tmp_path / "hub")["functions"] == ["encoder", "decoder"]


def test_every_model_that_is_left_out_is_named(tmp_path):
    others = ["embed_tokens.onnx", "vision/model.onnx", "model.tflite"]
    for file in ["decoder_model_merged.onnx", *others]:
        save_multiple(tmp_path / "hub" / file, 1)
    _, notices = converted(tmp_path / "hub")
    assert all(file in notices for file in others)


def test_models_only_in_subfolders_are_named(tmp_path):
    save_multiple(tmp_path / "hub/unet/model.onnx", 1)
    with pytest.raises(pippin.BadInputError, match=r"unet/model\.onnx"):
        pippin.load(tmp_path / "hub")


def test_names_that_differ_only_in_punctuation(tmp_path):
    save_multiple(tmp_path / "hub/a-b.onnx", 2)
    save_multiple(tmp_path / "hub/a_b.onnx", 3)
    model, notices = converted(tmp_path / "hub")
    assert (factor_of(model, "a-b"), factor_of(model, "a_b")) == (2, 3)
    assert "'a-b' becomes the function" in notices


@pytest.mark.parametrize(
    "part", ["m.mlpackage/Data/com.apple.CoreML/weights/weight.bin", "m.aimodel/main.mlirb"]
)
def test_a_pointer_in_place_of_a_part(part, tmp_path):
    output = tmp_path / part.split("/")[0]
    pippin.convert(save_multiple(tmp_path / "m.onnx", 2), output)
    (tmp_path / part).write_text(POINTER)
    with pytest.raises(pippin.BadInputError, match="Git LFS pointer"):
        pippin.load(output)


@pytest.mark.parametrize(
    "part",
    [
        "m.mlpackage/Data/com.apple.CoreML/weights/weight.bin",
        "m.mlpackage/Data",
        "m.aimodel/metadata.json",
        "m.caffe2/init_net.pb",
    ],
)
def test_a_part_that_is_a_link_out_of_the_model(part, tmp_path):
    output = tmp_path / part.split("/")[0]
    pippin.convert(save_multiple(tmp_path / "m.onnx", 2), output)
    (tmp_path / part).symlink_to((tmp_path / part).rename(tmp_path / "outside"))
    with pytest.raises(pippin.BadInputError, match="out of the model's folder"):
        pippin.load(output)


def test_a_package_in_the_hugging_face_cache(tmp_path):
    package = tmp_path / "m.mlpackage"
    pippin.convert(save_multiple(tmp_path / "m.onnx", 2), package)
    (tmp_path / "blobs").mkdir()
    for index, file in enumerate([p for p in package.rglob("*") if p.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"blobs/{index}"))
    assert factor_of(pippin.load(package)) == 2


def test_a_loaded_folder_stays_as_it_was(tmp_path):
    save_multiple(tmp_path / "hub/first.onnx", 2)
    save_multiple(tmp_path / "hub/second.onnx", 3)
    save_multiple(tmp_path / "hub/third.onnx", 4)
    model = pippin.load(tmp_path / "hub")
    save_multiple(tmp_path / "hub/second.onnx", 5)
    save_multiple(tmp_path / "hub/model.onnx", 6)
    os.remove(tmp_path / "hub/third.onnx")
    assert [factor_of(model, name) for name in ("first", "second", "third")] == [2, 3, 4]
