"""At the default flags a model is right on inputs unlike the seeded ones, with no needless fp32."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import pippin
import tiny_models as tiny
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return RNG.normal(scale=scale, size=shape).astype(np.float32)


@pytest.fixture
def converted(tmp_path):
    """Gives the conversion, with onnxruntime's result and the package's for each input."""

    def work(graph, inputs, options=None, **weights):
        source = save_model(tmp_path / "m.onnx", graph, **weights)
        done = pippin.convert(source, tmp_path / "m.mlpackage", **options or {})
        model = pippin.load(done.path)
        return done, [(*ort_run(source, x), *model.predict({"x": x}).values()) for x in inputs]

    return work


def snr(want, got):
    return 10 * np.log10(np.sum(np.float64(want) ** 2) / (np.sum((got - want) ** 2) + 1e-30))


def test_a_small_model_in_natural_units_stays_in_fp32(converted):
    graph = "(float[1,4] x) => (float[1,1] y) { y = MatMul(x, w) }"
    done, [(want, got)] = converted(graph, [np.float32([[4e5, 3, 2e3, 1e6]])], w=normal(4, 1))
    assert done.json["precision"] == "fp32" and snr(want, got) > 100


def test_doubles_get_fp32(converted):
    graph = "(double[1] x) => (double[1] y) { y = Sub(x, paris) }"
    options = {"range": {"x": (-90, 90)}}
    _, [(want, got)] = converted(graph, [np.array([48.8584])], options, paris=np.array([48.853]))
    assert got == pytest.approx(want, rel=1e-2)


def test_a_front_end_takes_sound_at_any_level(converted):
    graph = """(float[1,1,16000] x) => (float[1,256,98] y) {
        f = Conv<strides=[160]>(x, filters) p = Mul(f, f) e = Add(p, floor) l = Log(e)
        y = Conv(l, mixing) }"""
    weights = {"filters": normal(32, 1, 400), "floor": np.float32(1e-4)}
    sounds = [normal(1, 1, 16000, scale=level) for level in (1e-4, 0.1, 8000)]
    done, results = converted(graph, sounds, mixing=normal(256, 32, 1), **weights)
    assert done.json["precision"] == "mixed" and min(snr(*pair) for pair in results) > 40


def test_a_residual_stream_beyond_fp16_is_rescaled(converted):
    graph = """(int64[1,32] x) => (float[1,32,64] y) {
        e = Gather(table, x) n = RMSNormalization(e, gain) b = MatMul(n, loud) s = Add(e, b)
        m = RMSNormalization(s, gain) c = MatMul(m, loud) t = Add(s, c)
        y = RMSNormalization(t, gain) }"""
    weights = {"table": normal(100, 64), "gain": np.ones(64, np.float32)}
    done, [(want, got)] = converted(
        graph, [RNG.integers(0, 100, (1, 32))], opset=23, loud=normal(64, 64, scale=5e3), **weights
    )
    assert done.json["neural_engine"]["able_share"] == 1 and snr(want, got) > 40


def test_bytes_at_the_end_need_no_fp32(converted):
    graph = "(float[1,3,64,64] x) => (float[1,3,62,62] y) { c = Conv(x, w) y = Sigmoid(c) }"
    picture, options = np.float32(RNG.random((1, 3, 64, 64))), {"post": "float_to_bytes"}
    done, [(want, got)] = converted(graph, [picture], options, w=normal(3, 3, 3, 3, scale=0.2))
    assert done.json["neural_engine"]["able_share"] == 1
    assert np.abs(got - want * 255).max() < 1


def test_one_nan_in_a_resized_picture_stays_local(converted):
    graph = '(float[1,1,40,40] x) => (float[1,1,52,52] y) { y = Resize<mode="linear">(x, , , to) }'
    depths = np.float32(RNG.random((1, 1, 40, 40)))
    depths[0, 0, 7, 7] = np.nan
    _, [(want, got)] = converted(graph, [depths], to=np.int64([1, 1, 52, 52]))
    assert np.isnan(got).sum() <= 2 * np.isnan(want).sum()


def test_an_assumed_range_is_stated(converted):
    graph = "(float[64,256] x) => (float[64,256] y) { y = MatMul(x, w) }"
    done, _ = converted(graph, [], w=normal(256, 256, scale=0.05))
    assert done.json["precision"] == "fp16" and "(assumed)" in done.text
    assert pippin.inspect(done.path).json["inputs"][0]["values_origin"] == "assumed"


def test_padding_that_would_overflow_does_not_spread(tmp_path):
    summed = "run = CumSum(word, one) even = LayerNormalization(run, gain) sum = Add(even, place)"
    path = tiny.save(tmp_path / "m.onnx", tiny.DECODER.replace("sum = Add(word, place)", summed))
    model = onnx.load(path)
    table = next(tensor for tensor in model.graph.initializer if tensor.name == "table")
    rows = numpy_helper.to_array(table).copy()
    rows[0] = np.resize([1500, -1500], tiny.WIDTH)
    table.CopyFrom(numpy_helper.from_array(rows, "table"))
    model.graph.initializer.append(numpy_helper.from_array(np.ones(tiny.WIDTH, np.float32), "gain"))
    onnx.save(model, path)

    done = pippin.convert(path, tmp_path / "m.mlpackage", state=128)
    got = pippin.load(done.path).predict({"input_ids": [[5, 9, 7]], "past_length": [0]})["logits"]
    assert snr(tiny.decoder_logits(path, [5, 9, 7]), got[0]) > 30
