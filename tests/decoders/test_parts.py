"""A model above --max-part is written as several files, which are read as one."""

import shutil

import coremltools
import numpy as np
import pytest

import pippin
import tiny_decoders as tiny
from cli import assert_close
from core_ai import needs_core_ai
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)
LIMIT = 100_000


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def layers(tmp_path):
    steps = [
        f"m{i} = MatMul(h{i}, w{i}) t{i} = Tanh(m{i}) h{i + 1} = Add(h{i}, t{i})" for i in range(8)
    ]
    graph = f"(float[2,96] h0, float[2,96] late) => (float[2,96] y) {{ {' '.join(steps)}"
    weights = {f"w{i}": np.float32(RNG.normal(size=(96, 96)) / 10) for i in range(8)}
    return save_model(tmp_path / "m.onnx", graph + " y = Mul(h8, late) }", **weights)


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
def test_parts_are_one_model(layers, extension, tmp_path):
    output = tmp_path / f"m.{extension}"
    for _ in range(2):  # Its own parts may be replaced.
        pippin.convert(layers, output, max_part=LIMIT, precision="fp32", verify=True)
    parts = sorted(tmp_path.glob(f"*.{extension}"))
    assert [part.stem for part in parts] == ["m", "m_2", "m_3", "m_4"]
    assert max(map(size_of, parts)) <= LIMIT
    assert [port.name for port in pippin.inspect(output).inputs] == ["h0", "late"]
    x, late = np.float32(RNG.normal(size=(2, 2, 96)))
    want = ort_run(layers, x, late)[0]
    assert_close(pippin.load(output).predict({"h0": x, "late": late})["y"], want)


def test_a_palette_counts_by_its_bits(layers, tmp_path):
    whole, output = tmp_path / "whole.mlpackage", tmp_path / "m.mlpackage"
    options = {"weights": "palette6", "precision": "fp32"}
    pippin.convert(layers, whole, **options)
    pippin.convert(layers, output, max_part=size_of(whole) * 2 // 3, **options)
    assert sorted(part.stem for part in tmp_path.glob("m*.mlpackage")) == ["m", "m_2"]


def test_a_decoder_keeps_each_state_in_one_part(tmp_path):
    after = " ".join(f"m{i} = MatMul(h{i}, layer_{i}) h{i + 1} = Tanh(m{i})" for i in range(12))
    graph = tiny.spelled(
        after=f"h0 = Identity(sum) {after} out = Add(h12, sum)", **tiny.CONVOLUTION
    )
    source, output = tiny.save(tmp_path / "m.onnx", graph), tmp_path / "m.mlpackage"
    pippin.convert(
        source, output, state=24, chunk=[1, 8], max_part="60kB", precision="fp32", verify=True
    )
    specs = [coremltools.utils.load_spec(str(p)) for p in sorted(tmp_path.glob("*.mlpackage"))]
    states = [state.name for spec in specs for state in spec.description.functions[0].state]
    assert len(specs) > 1 and sorted(states) == ["past_conv", "past_k"]
    assert pippin.generate(pippin.load(output), [1, 2, 3], 6) == tiny.greedy(source, [1, 2, 3], 6)


@needs_core_ai
def test_apples_runtime_runs_the_parts_in_turn(tmp_path):
    source = tiny.save(tmp_path / "m.onnx", tiny.layered(4, heavy=True))
    options = {"state": 24, "chunk": [1, 8], "max_part": "700kB", "precision": "fp32"}
    done = pippin.convert(source, tmp_path / "m.aimodel", **options)
    assert (tmp_path / "m_2.aimodel").exists()
    model = pippin.load(done.path, engine="coreai")
    assert pippin.generate(model, [1, 2, 3], 6) == tiny.greedy(source, [1, 2, 3], 6)


def test_what_stands_in_the_way_is_named(layers, tmp_path):
    output, second = tmp_path / "m.mlpackage", tmp_path / "m_2.mlpackage"
    with pytest.raises(pippin.UnsupportedError, match="alone has 36864 bytes"):
        pippin.convert(layers, output, max_part="20kB", precision="fp32")
    for path in (output, second):
        pippin.convert(layers, path, max_part="none")
    with pytest.raises(pippin.BadInputError, match="belongs to no earlier output"):
        pippin.convert(layers, output, max_part=LIMIT)
    shutil.rmtree(second)
    pippin.convert(layers, output, max_part=LIMIT)
    shutil.rmtree(second)
    with pytest.raises(pippin.BadInputError, match="m_2.mlpackage is missing"):
        pippin.load(output)
