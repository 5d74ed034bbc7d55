"""Every figure and verdict is about the file that was written."""

import numpy as np
import pytest

import pippin
from cli import BAD_INPUT, FAILED_VERIFICATION, Refused, pippin_json
from cli import pippin as command
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


@pytest.fixture
def product(tmp_path):
    graph = "(float[64,64] x) => (float[64,64] y) { y = MatMul(x, w) }"
    return save_model(tmp_path / "m.onnx", graph, w=RNG.normal(size=(64, 64)).astype(np.float32))


def status_of(*arguments):
    with pytest.raises(Refused) as raised:
        command(*arguments)
    return raised.value.status


def test_the_figure_after_calibration_is_that_of_unseen_inputs(product, tmp_path):
    x = np.float32(RNG.normal(size=(64, 16)) @ RNG.normal(size=(16, 64)) / 4)
    done = pippin.convert(product, tmp_path / "m.mlpackage", weights="palette4", inputs={"x": x})

    def snr_on(rows):
        (want,), got = ort_run(product, rows), pippin.load(done.path).predict({"x": rows})["y"]
        return 10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2))

    unseen = snr_on(RNG.normal(size=(64, 64)).astype(np.float32))
    assert done.json["accuracy"]["snr_db"] == pytest.approx(unseen, abs=1)
    assert snr_on(x) > unseen + 3


def test_a_bar_that_is_missed_is_a_failure(product, tmp_path):
    flags = ("-o", tmp_path / "m.mlpackage", "--weights", "palette4", "--min-snr", "40")
    assert status_of("convert", product, *flags) == FAILED_VERIFICATION


def test_samples_that_do_not_fit_are_bad_input(product, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.zeros((3, 3), np.float32))
    flags = ("-o", tmp_path / "m.mlpackage", "--inputs", tmp_path / "x.npz")
    assert status_of("convert", product, *flags) == BAD_INPUT
    assert not (tmp_path / "m.mlpackage").exists()


def test_no_command_overwrites_its_input(product):
    before = product.read_bytes()
    assert status_of("convert", product, "-o", product) == BAD_INPUT
    assert status_of("run", product, "-o", product) == BAD_INPUT
    assert product.read_bytes() == before


def test_both_models_get_the_same_draws(tmp_path):
    graph = "(float[64] x) => (float[64] y) {{ r = RandomNormalLike(x) y = {}(x, r) }}"
    source = save_model(tmp_path / "m.onnx", graph.format("Add"))
    pippin.convert(source, tmp_path / "m.mlpackage", verify=True)
    wrong = save_model(tmp_path / "wrong.onnx", graph.format("Sub"))
    assert not pippin.verify(wrong, tmp_path / "m.mlpackage").passed


def test_a_range_is_told_as_the_file_has_it(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[1,n] x) => (float[1,n] y) { y = Relu(x) }")
    done = pippin_json("convert", source, "-o", tmp_path / "m.mlpackage", "--dim", "n=0..4")
    assert done["inputs"][0]["ranges"][1] == [1, 4]
    assert any("'x'" in notice and "starts at 1" in notice for notice in done["notices"])


def test_a_vast_input_is_not_seeded(tmp_path):
    graph = "(float[1073741824] x) => (float[1] y) { y = ReduceMax(x) }"
    source, written = save_model(tmp_path / "m.onnx", graph), tmp_path / "m.mlpackage"
    done = pippin.convert(source, written, range={"x": (0, 1)})
    assert done.json["precision"] == "fp32" and "a tensor of more than" in done.text
    checked = pippin.verify(source, written)
    assert checked.status == "inconclusive" and "too large to be seeded" in checked.text


@pytest.mark.parametrize("extension", ["mlpackage", "mlmodel", "aimodel", "onnx"])
def test_a_converted_model_with_renamed_ports_is_a_source_too(product, tmp_path, extension):
    first = pippin.convert(product, tmp_path / "a.mlpackage", rename={"x": "rows", "y": "sums"})
    second = pippin.convert(first.path, tmp_path / f"b.{extension}", verify=True)
    assert [port.name for port in second.inputs] == ["rows"]
