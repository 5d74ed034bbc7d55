"""fp16 with guards, auto precision, compressed weights and the report."""

from html.parser import HTMLParser

import coremltools
import numpy as np
import onnx
import pytest
from coremltools.models.neural_network import quantization_utils

import pippin
from apple import load_program, op_types
from cli import pippin_json
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def reals(*shape, scale=1):
    return RNG.normal(scale=scale, size=shape).astype(np.float32)


def snr(got, want):
    noise = np.sum((got.astype(np.float64) - want) ** 2)
    return 10 * np.log10(np.sum(want.astype(np.float64) ** 2) / noise) if noise else np.inf


def snr_of(source, converted, *arrays):
    model = pippin.load(converted)
    (got,) = model.predict({p.name: x for p, x in zip(model.inputs, arrays, strict=True)}).values()
    return snr(got, ort_run(source, *arrays)[0])


GUARDED = {
    "rms norm": (
        "q = Mul(x, x) m = ReduceMean(q, last) e = Add(m, tiny) r = Sqrt(e) y = Div(x, r)",
        2000,
    ),
    "sum of squares": ("q = Mul(x, x) s = ReduceSum(q, last) r = Sqrt(s) y = Div(x, r)", 2000),
    "mask": ("l = MatMul(x, w) a = Add(l, mask) b = Add(a, mask) y = Softmax(b)", 1),
    "natural units": ("c = Sub(x, huge) y = Div(c, huge)", 1e5),
    "phase": ("s = Mul(x, big) p = CumSum(s, axis) y = Sin(p)", 10),
    "epsilon": ("z = Relu(x) e = Add(z, tiny) y = Log(e)", 1),
    "positions": (
        "s = Size(x) f = Cast<to=1>(s) g = Mul(f, big) h = Add(g, w) i = Sin(h) y = Mul(x, i)",
        1,
    ),
}


@pytest.mark.parametrize("name", GUARDED)
def test_static_guards(tmp_path, name):
    nodes, scale = GUARDED[name]
    mask = np.where(np.tri(8, k=-1), 0, np.finfo(np.float32).min / 2).astype(np.float32)
    mask[0, 0] = 0
    weights = {
        "w": reals(8, 8),
        "mask": mask,
        "tiny": np.float32(1e-12),
        "big": np.float32(97),
        "huge": np.float32(5e4),
        "axis": np.array(1),
        "last": np.array([-1]),
    }
    source = save_model(
        tmp_path / "m.onnx", f"(float[n,8] x) => (float[n,8] y) {{ {nodes} }}", **weights
    )
    pippin.convert(source, tmp_path / "m.mlpackage", precision="fp16", dims={"n": (1, 8)})
    load_program(tmp_path / "m.mlpackage")
    assert snr_of(source, tmp_path / "m.mlpackage", reals(8, 8, scale=scale)) > 40


def test_a_weight_beyond_fp16_is_never_written_as_infinity(tmp_path):
    w = reals(200, 200)
    w[150, 7] = 1e6
    source = save_model(
        tmp_path / "m.onnx", "(float[1,200] x) => (float[1,200] y) { y = MatMul(x, w) }", w=w
    )
    with pytest.raises(pippin.UnsupportedError, match="too large for fp16"):
        pippin.convert(source, tmp_path / "m.mlpackage", precision="fp16")
    assert "too large for fp16" in str(pippin.inspect(source, target="ios16", precision="fp16"))
    pippin.convert(source, tmp_path / "m.mlpackage")
    assert snr_of(source, tmp_path / "m.mlpackage", reals(1, 200)) > 40


def cancelling_model(folder):
    """Adding and taking off a large offset loses the signal in fp16."""
    graph = """(float[4,64] x) => (float[4,64] y) {
        a = MatMul(x, w) t = Tanh(a) up = Add(t, offset) r = Relu(up) down = Sub(r, offset)
            y = MatMul(down, w)
    }"""
    return save_model(folder / "m.onnx", graph, w=reals(64, 64, scale=0.1), offset=np.float32(1000))


def test_auto_keeps_only_what_it_must(tmp_path):
    source, package, x = cancelling_model(tmp_path), tmp_path / "m.mlpackage", reals(4, 64)
    pippin.convert(source, package, precision="fp16")
    assert snr_of(source, package, x) < 20
    done = pippin.convert(source, package, inputs={"x": reals(4, 64)})
    assert [entry["node"] for entry in done.json["fp16"]["kept_in_fp32"]] == [
        "Add 'up'",
        "Relu 'r'",
        "Sub 'down'",
    ]
    assert done.json["fp16"]["share"] == 1 and done.json["fp16"]["runs"] < 30
    assert snr_of(source, package, x) > 40
    pippin.convert(source, package, min_snr=100)
    assert snr_of(source, package, x) > 100


def test_auto_sees_overflow_in_a_folder_of_samples(tmp_path):
    graph = "(float[4] x) => (float[4] y) { e = Exp(x) y = Sqrt(e) }"
    source, large = save_model(tmp_path / "m.onnx", graph), np.float32([1, 5, 12, 15])
    (tmp_path / "samples").mkdir()
    np.savez(tmp_path / "samples/a.npz", x=reals(4))
    np.savez(tmp_path / "samples/b.npz", x=large)
    done = pippin_json(
        "convert", source, "-o", tmp_path / "m.mlpackage", "--inputs", tmp_path / "samples"
    )
    assert {entry["reason"] for entry in done["fp16"]["kept_in_fp32"]} == {
        "its values are too large for fp16"
    }
    assert snr_of(source, tmp_path / "m.mlpackage", large) > 40


def test_auto_says_when_it_cannot_run(tmp_path):
    graph = """(float[4] x) => (float[4] y) {
        far = Add(x, offset) i = Cast<to=7>(far) y = Gather(x, i)
    }"""
    source = save_model(tmp_path / "m.onnx", graph, offset=np.float32(1e6))
    done = pippin.convert(source, tmp_path / "m.mlpackage", range={"x": (0, 1)})
    assert done.json["precision"] == "fp32" and "rejects seeded inputs" in done.text


# The bits of a weight, and the least SNR that they give normally distributed weights.
FORMS = {
    "int8": (8, 40),
    "int4": (4.5, 16),
    "palette2": (2, 9),
    "palette4": (4, 19.5),
    "palette6": (6, 31),
    "palette8": (8, 42),
}


def product_model(folder):
    w = reals(256, 128)
    return save_model(
        folder / "m.onnx", "(float[256,256] x) => (float[256,128] y) { y = MatMul(x, w) }", w=w
    ), w


@pytest.mark.parametrize("target", [None, "ios18"])
@pytest.mark.parametrize("form", FORMS)
def test_compressed_package(tmp_path, form, target):
    (source, w), (bits, least) = product_model(tmp_path), FORMS[form]
    done = pippin.convert(
        source, tmp_path / "m.mlpackage", weights=form, target=target, precision="fp16", min_snr=3
    )
    assert done.target == (target or ("ios18" if form == "int4" else "ios16"))
    assert done.json["bytes"] < w.size * bits / 8 + 4096
    linear = load_program(tmp_path / "m.mlpackage").functions["main"].find_ops(op_type="linear")[0]
    by_apple = linear.weight.op.materialized_val_inference().T
    assert snr(by_apple, w) > least
    np.testing.assert_array_equal(pippin.load(done.path).predict({"x": np.eye(256)})["y"], by_apple)


@pytest.mark.parametrize("form", FORMS)
def test_compressed_network(tmp_path, form):
    (source, w), (bits, least) = product_model(tmp_path), FORMS[form]
    done = pippin.convert(source, tmp_path / "m.mlmodel", weights=form, min_snr=3)
    assert done.json["bytes"] < w.size * bits / 8 + 4096
    spec = coremltools.utils.load_spec(done.path)
    quantization_utils._dequantize_nn_spec(spec.neuralNetwork)
    layer = next(layer for layer in spec.neuralNetwork.layers if layer.HasField("innerProduct"))
    by_apple = np.reshape(layer.innerProduct.weights.floatValue, (128, 256)).T
    assert snr(by_apple, w) > least
    np.testing.assert_allclose(
        pippin.load(done.path).predict({"x": np.eye(256)})["y"], by_apple, atol=1e-5
    )


def test_quantised_sources_stay_quantised(tmp_path):
    graph = """(float[1,64] x) => (float[1,32] y) {
        q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero)
        v = DequantizeLinear(w, scale, zero) y = MatMul(d, v)
    }"""
    weights = {
        "scale": np.float32(0.02),
        "zero": np.uint8(128),
        "w": RNG.integers(0, 127, (64, 32), np.uint8),
    }
    source = save_model(tmp_path / "m.onnx", graph, **weights)
    assert pippin.convert(source, tmp_path / "m.mlpackage", precision="fp32").target == "ios17"
    assert sorted(op_types(tmp_path / "m.mlpackage")) == [
        "constexpr_affine_dequantize",
        "dequantize",
        "linear",
        "quantize",
    ]
    assert snr_of(source, tmp_path / "m.mlpackage", reals(1, 64)) > 100


def test_report_keeps_names_as_text(tmp_path):
    class Page(HTMLParser):
        tags, text = [], ""

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)

        def handle_data(self, data):
            self.text += data

    name = "<script>alert(1)</script>"
    source = cancelling_model(tmp_path)
    model = onnx.load(source)
    model.graph.node[2].name = name
    pippin.convert(
        model, tmp_path / "m.mlpackage", range={"x": (-4, 4)}, report=tmp_path / "r.html"
    )
    page = Page()
    page.feed((tmp_path / "r.html").read_text())
    assert "script" not in page.tags and page.tags.count("circle") == 6
    for part in (name, "Interface", "Kept in fp32", "Weights", "Neural Engine"):
        assert part in page.text


def test_neural_engine_estimate(tmp_path):
    source = save_model(tmp_path / "m.onnx", "(float[1,n] x) => (float[1,n] y) { y = Relu(x) }")

    def listed(**options):
        found = pippin.inspect(source, target="ios17", range={"x": (0, 1)}, **options)
        return " ".join(entry["reason"] for entry in found.json["neural_engine"]["off"])

    assert listed(dims={"n": 4}) == ""
    assert "precision" in listed(dims={"n": 4}, precision="fp32")
    assert "give a list" in listed(dims={"n": (1, 4)})


def test_auto_keeps_the_quiet_parts_of_a_spectrum(tmp_path):
    graph = """(float[1,1,8000] x) => (float[1,64,61] y) {
        bands = Conv<strides=[128]>(x, filters) size = Abs(bands) floor = Add(size, tiny)
        y = Log(floor) }"""
    places = np.arange(256)
    filters = np.hanning(256) ** 2 * np.cos(np.outer(np.arange(64) * 2, places) * np.pi / 128)
    weights = {"filters": np.float32(filters[:, None]), "tiny": np.float32(1e-3)}
    source = save_model(tmp_path / "m.onnx", graph, **weights)
    pippin.convert(source, tmp_path / "m.mlpackage")
    tone = np.float32(np.sin(np.arange(8000) / 7)) / 2 + reals(1, 1, 8000, scale=1e-3)
    assert snr_of(source, tmp_path / "m.mlpackage", tone) > 35
