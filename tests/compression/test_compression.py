"""The forms of compressed weights, calibration, --max-size and int8 activations."""

import numpy as np
import pytest

import pippin
from apple import load_program, op_types
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)
WIDTH = 128


def normal(*shape, scale=1):
    return RNG.normal(scale=scale, size=shape).astype(np.float32)


def noise(source, converted, x):
    (want,), got = ort_run(source, x), pippin.load(converted).predict({"x": x})["y"]
    return np.sum((got - want) ** 2) / np.sum(want**2)


MIXING = normal(8, WIDTH)


def correlated():
    """Real activations span few directions, and error feedback lives on that."""
    return normal(32, 8) @ MIXING / 3 + normal(32, WIDTH, scale=0.1)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its side branch hardly counts."""
    graph = """(float[32,128] x) => (float[32,128] y) {
        [first] a = Gemm(x, w1, b) r = Relu(a) [second] main = MatMul(r, w2)
        [side] s = MatMul(x, w3) t = Tanh(s) faint = Mul(t, small) y = Add(main, faint) }"""
    weights = {name: normal(WIDTH, WIDTH, scale=0.1) for name in ("w1", "w2", "w3")}
    path = tmp_path_factory.mktemp("network") / "m.onnx"
    return save_model(path, graph, b=normal(WIDTH), small=np.float32(0.01), **weights)


@pytest.fixture(scope="module")
def samples():
    return [{"x": correlated()} for _ in range(16)]


def forms_of(done):
    return {
        layer["node"].split("'")[1]: layer["form"] for layer in done.json["compression"]["layers"]
    }


# Each with the least SNR that it gives normally distributed weights.
FORMS = {
    "palette1": 4,
    "palette3": 14,
    "palette4:group16": 19.5,
    "palette3:scaled": 13.5,
    "palette6:scaled": 31,
    "int4:channel": 18,
    "int4:block64": 18.5,
    "int4:asymmetric": 21,
    "int8:asymmetric": 43,
    "int8:block32": 44,
}


@pytest.mark.parametrize("target", [None, "ios18"])
@pytest.mark.parametrize("form", FORMS)
def test_apple_expands_each_form_alike(form, target, tmp_path):
    w = normal(WIDTH, WIDTH)
    source = save_model(
        tmp_path / "m.onnx", "(float[128,128] x) => (float[128,128] y) { y = MatMul(x, w) }", w=w
    )
    done = pippin.convert(
        source, tmp_path / "m.mlpackage", weights=form, target=target, precision="fp16", min_snr=3
    )
    main = load_program(tmp_path / "m.mlpackage").functions["main"]
    by_apple = main.find_ops(op_type="linear")[0].weight.op.materialized_val_inference().T
    for scaling in main.find_ops(op_type="mul"):
        by_apple = by_apple * scaling.y.val
    assert 10 * np.log10(np.sum(w**2) / np.sum((by_apple - w) ** 2)) > FORMS[form]
    np.testing.assert_array_equal(
        pippin.load(done.path).predict({"x": np.eye(WIDTH)})["y"], by_apple
    )

    again = pippin.convert(done.path, tmp_path / "again.mlpackage", precision="fp16")
    assert again.json["bytes"] < 1.05 * done.json["bytes"]


@pytest.mark.parametrize("form", ["int4", "palette4", "palette4:scaled"])
def test_samples_cut_the_loss(network, samples, form, tmp_path):
    plain = pippin.convert(network, tmp_path / "a.mlpackage", weights=form)
    calibrated = pippin.convert(network, tmp_path / "b.mlpackage", weights=form, inputs=samples)
    assert any("real samples" in notice for notice in plain.notices)
    unseen = correlated()
    assert noise(network, calibrated.path, unseen) < noise(network, plain.path, unseen) / 2


def test_samples_cut_the_loss_of_a_convolution(tmp_path):
    graph = """(float[1,16,12,12] x) => (float[1,32,6,5] y) {
        y = Conv<strides=[2,2], pads=[1,0,0,0]>(x, w) }"""
    source = save_model(tmp_path / "m.onnx", graph, w=normal(32, 16, 3, 3))

    def smooth():
        return normal(1, 16, 1, 1) + normal(1, 16, 12, 12, scale=0.1)

    plain = pippin.convert(source, tmp_path / "a.mlpackage", weights="palette3:scaled")
    given = [{"x": smooth()} for _ in range(48)]
    calibrated = pippin.convert(
        source, tmp_path / "b.mlpackage", weights="palette3:scaled", inputs=given
    )
    unseen = smooth()
    assert noise(source, calibrated.path, unseen) < noise(source, plain.path, unseen) / 3


def test_a_size_is_kept_and_well_spent(network, samples, tmp_path):
    losses, unseen = [], correlated()
    for size in (*sorted(RNG.integers(24_000, 60_000, 4)), 200_000):
        done = pippin.convert(network, tmp_path / "m.mlpackage", max_size=int(size), inputs=samples)
        files = [f for f in (tmp_path / "m.mlpackage").rglob("*") if f.is_file()]
        assert sum(f.stat().st_size for f in files) <= size
        assert done.json["neural_engine"]["able_share"] == 1
        load_program(tmp_path / "m.mlpackage")
        losses.append(noise(network, done.path, unseen))
    assert losses == sorted(losses, reverse=True) and losses[-1] < 1e-5

    done = pippin.convert(network, tmp_path / "m.mlpackage", max_size="40kB", inputs=samples)
    assert forms_of(done)["side"] == "palette2:scaled" != forms_of(done)["first"]


def test_the_bar_follows_the_forms_that_were_chosen(network, samples, tmp_path):
    def bar(size):
        options = {"max_size": size, "inputs": samples, "verify": True}
        done = pippin.convert(network, tmp_path / "m.mlpackage", **options)
        return done.verification.json["min_snr_db"]

    assert bar("1MB") == 30 and bar("80kB") == 20


def test_a_size_out_of_reach_tells_the_least(network, tmp_path):
    with pytest.raises(pippin.BadInputError, match="least that can be reached") as raised:
        pippin.convert(network, tmp_path / "m.mlpackage", max_size="1kB")
    least = str(raised.value).split()[-1]
    with pytest.raises(pippin.VerificationError) as spoilt:
        pippin.convert(network, tmp_path / "m.mlpackage", max_size=least)
    assert spoilt.value.conversion.status == "differs"


def test_the_smallest_model_that_reaches_an_snr(network, samples, tmp_path):
    sizes = []
    for snr in (20, 35):
        done = pippin.convert(
            network, tmp_path / "m.mlpackage", weights="auto", min_snr=snr, inputs=samples
        )
        assert noise(network, done.path, correlated()) < 10 ** (-snr / 10)
        sizes.append(done.json["bytes"])
    assert sizes[0] < sizes[1] < 3 * WIDTH * WIDTH


def test_forms_by_layer(network, tmp_path):
    weights = {"": "int8", "matmul": "palette4", "si*": "none"}
    done = pippin.convert(network, tmp_path / "m.mlpackage", weights=weights)
    assert forms_of(done) == {"first": "int8", "second": "palette4", "side": "none"}
    with pytest.raises(pippin.BadInputError, match="no layer"):
        pippin.convert(network, tmp_path / "m.mlpackage", weights={"Conv": "int8"})


def test_int8_activations(network, samples, tmp_path):
    package = tmp_path / "m.mlpackage"
    with pytest.raises(pippin.BadInputError, match="real samples"):
        pippin.convert(network, package, activations="int8")
    done = pippin.convert(network, package, activations="int8", inputs=samples, verify=True)
    assert done.target == "ios17" and done.json["compression"]["int8_share"] == 1
    assert {"quantize", "constexpr_affine_dequantize"} <= set(op_types(package))
    layers = load_program(package).functions["main"].find_ops(op_type="linear")
    assert [layer.x.op.op_type for layer in layers] == ["dequantize"] * 3
    assert noise(network, package, correlated()) < 1e-3


def test_activations_that_bytes_ruin_are_left(tmp_path):
    graph = """(float[32,128] x) => (float[32,128] y) {
        a = MatMul(x, w1) t = Tanh(a) spiky = Mul(t, gains) y = MatMul(spiky, w2) }"""
    gains = np.float32(np.where(np.arange(WIDTH) < 8, 1000, 1))
    w2 = normal(WIDTH, WIDTH, scale=0.1) * (gains == 1)[:, None]
    source = save_model(
        tmp_path / "m.onnx", graph, w1=normal(WIDTH, WIDTH, scale=0.1), w2=w2, gains=gains
    )
    given = [{"x": normal(32, WIDTH)} for _ in range(8)]
    done = pippin.convert(source, tmp_path / "m.mlpackage", activations="int8", inputs=given)
    assert done.json["compression"]["int8_share"] == 0.5
    assert noise(source, done.path, normal(32, WIDTH)) < 1e-2


def test_dynamic_quantisation_keeps_only_its_weights(tmp_path):
    """With larger weights, onnxruntime's sums saturate on some processors."""
    graph = """(float[4,128] x) => (float[4,128] y) {
        q, scale, zero = DynamicQuantizeLinear(x) sums = MatMulInteger(q, w, zero, weight_zero)
        real = Cast<to=1>(sums) both = Mul(scale, weight_scale) y = Mul(real, both) }"""
    weights = {
        "w": RNG.integers(-63, 64, (WIDTH, WIDTH), np.int8),
        "weight_zero": np.zeros(WIDTH, np.int8),
    }
    source = save_model(
        tmp_path / "m.onnx", graph, weight_scale=abs(normal(WIDTH)) / 100, **weights
    )
    done = pippin.convert(source, tmp_path / "m.mlpackage", range={"x": (-4, 4)}, verify=True)
    assert sorted(set(op_types(tmp_path / "m.mlpackage"))) == [
        "cast",
        "constexpr_affine_dequantize",
        "linear",
    ]
    assert any("at run time" in notice for notice in done.notices)
    assert noise(source, done.path, normal(4, WIDTH)) < 1e-3
