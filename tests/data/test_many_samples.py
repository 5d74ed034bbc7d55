"""Samples beyond the first 16 MiB wait in a temporary file."""

import numpy as np

from cli import assert_close, pippin, pippin_json
from small_onnx import save_model

MEANS = """(float[1,3,256,255] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }"""


def test_every_sample_arrives_whole_and_leaves_no_file(tmp_path, monkeypatch):
    model, samples = save_model(tmp_path / "m.onnx", MEANS), tmp_path / "samples"
    scratch = tmp_path / "scratch"
    samples.mkdir()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    arrays = np.random.default_rng(0).random((30, 1, 3, 256, 255), np.float32)
    for number, array in enumerate(arrays):
        array += number
        np.savez(samples / f"{number}.npz", x=array)

    pippin("run", model, "--inputs", samples, "-o", tmp_path / "y.npz")
    assert_close(np.load(tmp_path / "y.npz")["y"], arrays.mean(axis=(3, 4), keepdims=True))
    done = pippin_json(
        "convert", model, "-o", tmp_path / "m.mlpackage", "--inputs", samples, "--verify"
    )
    assert len(done["verification"]["trials"]) == len(arrays)
    assert not list(scratch.iterdir())
