"""Rotations, few samples, samples that a decoder writes, and sizes that must be met."""

import sys

import numpy as np
import pytest

import pippin
import tiny_decoders as tiny
from apple import load_program
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(1)


def normal(*shape, scale=1):
    return RNG.normal(scale=scale, size=shape).astype(np.float32)


def noise(source, converted, x):
    (want,), got = ort_run(source, x), pippin.load(converted).predict({"x": x})["y"]
    return np.sum((got - want) ** 2) / np.sum(want**2)


def loose(source, output, **options):
    """Whatever the verdict on so few bits."""
    try:
        return pippin.convert(source, output, **options)
    except pippin.VerificationError as error:
        return error.conversion


def forms_of(done):
    layers = done.json["compression"]["layers"]
    return {layer["node"].split("'")[1]: layer["form"] for layer in layers}


def product(folder, w):
    graph = "(float[64,256] x) => (float[64,256] y) { y = MatMul(x, w) }"
    return save_model(folder / "m.onnx", graph, w=w)


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
@pytest.mark.parametrize("count", [0, 16])
def test_a_rotation_tames_outliers(tmp_path, count, extension):
    source = product(tmp_path, np.float32(RNG.standard_t(3, (256, 256))))
    gains = np.float32(RNG.lognormal(size=256))
    options = {"inputs": [{"x": normal(64, 256) * gains} for _ in range(count)]} if count else {}
    unseen = normal(64, 256) * gains
    plain, rotated = (
        noise(
            source,
            loose(source, tmp_path / f"{form[-4:]}.{extension}", weights=form, **options).path,
            unseen,
        )
        for form in ("palette4:scaled", "palette4:rotated")
    )
    assert rotated < 0.8 * plain and rotated < 0.012


def test_apple_reads_a_rotated_layer_alike(tmp_path):
    w = normal(256, 256)
    done = pippin.convert(
        product(tmp_path, w), tmp_path / "m.mlpackage", weights="palette6:rotated", precision="fp16"
    )
    main = load_program(tmp_path / "m.mlpackage").functions["main"]
    rotation, layer = main.find_ops(op_type="linear")
    levels = (
        layer.weight.op.materialized_val_inference()
        * main.find_ops(op_type="mul")[0].y.val[:, None]
    )
    by_apple = (np.float64(levels).reshape(-1, 64) @ rotation.weight.val).reshape(256, 256).T
    assert np.sum((by_apple - w) ** 2) < 1e-3 * np.sum(w**2)
    assert done.json["neural_engine"]["able_share"] == 1


def test_a_rotated_embedding_that_is_tied(tmp_path):
    graph = """(int64[1,16] x) => (float[1,16,512] y) {
        rows = Gather(table, x) h = Tanh(rows) t = Transpose(table) y = MatMul(h, t) }"""
    source = save_model(tmp_path / "m.onnx", graph, table=normal(512, 128, scale=0.2))
    given = [{"x": RNG.integers(0, 512, (1, 16))} for _ in range(32)]
    done = pippin.convert(
        source, tmp_path / "m.mlpackage", weights="palette6:rotated", inputs=given
    )
    assert done.json["bytes"] < 512 * 128 + 4096
    assert noise(source, done.path, RNG.integers(0, 512, (1, 16))) < 3e-3


@pytest.mark.parametrize("count", [1, 3])
def test_few_samples_do_no_harm(tmp_path, count):
    source = product(tmp_path, normal(256, 256))
    unseen = normal(64, 256)
    plain = loose(source, tmp_path / "a.mlpackage", weights="palette4:scaled")
    given = [{"x": normal(64, 256)} for _ in range(count)]
    fitted = loose(source, tmp_path / "b.mlpackage", weights="palette4:scaled", inputs=given)
    assert noise(source, fitted.path, unseen) < 1.25 * noise(source, plain.path, unseen)


def test_a_layer_that_seeded_inputs_never_reach_keeps_its_bits(tmp_path):
    """The side branch is closed unless the inputs are large."""
    graph = """(float[8,128] x) => (float[8,128] y) {
        [main] m = MatMul(x, w1) [other] o = MatMul(m, w3) far = Sub(x, big) open = Relu(far)
        [side] s = MatMul(open, w2) y = Add(o, s) }"""
    weights = {name: normal(128, 128, scale=0.1) for name in ("w1", "w2", "w3")}
    source = save_model(tmp_path / "m.onnx", graph, big=np.float32(1000), **weights)
    done = loose(source, tmp_path / "m.mlpackage", max_size="31kB", precision="fp16")
    assert set(forms_of(done).values()) == {"palette4:scaled"}


def test_trials_that_stop_early_find_the_layers_that_count(tmp_path):
    """So large an input leaves no memory for all the trials to run to the end."""
    strong, count = {3, 17, 30}, 40
    lines = [
        f"[n{i}] p{i} = MatMul(h{i}, w{i}) q{i} = Mul(p{i}, g{i}) h{i + 1} = Add(h{i}, q{i})"
        for i in range(count)
    ]
    graph = f"""(float[32,64] x, float[2500000] large) => (y) {{
        shift = Slice(large, first, last) h0 = Add(x, shift)
        {" ".join(lines)} y = Tanh(h{count}) }}"""
    constants = {f"w{i}": normal(64, 64, scale=1 / 8) for i in range(count)}
    constants |= {f"g{i}": np.float32(0.5 if i in strong else 0.02) for i in range(count)}
    constants |= {"first": np.int64([0]), "last": np.int64([64])}
    source = save_model(tmp_path / "m.onnx", graph, **constants)
    done = loose(source, tmp_path / "m.mlpackage", max_size="120kB", precision="fp32")
    losses = {
        layer["node"].split("'")[1]: layer["bytes"] for layer in done.json["compression"]["layers"]
    }
    assert set(sorted(losses, key=losses.get)[-3:]) == {f"n{i}" for i in strong}


def test_weights_in_blocks_are_rounded_again_for_the_neural_engine(tmp_path):
    source = product(tmp_path, normal(256, 256))
    blocks = loose(source, tmp_path / "a.mlpackage", weights="int4", precision="fp16")
    again = loose(
        blocks.path, tmp_path / "b.mlpackage", weights="palette6:scaled", precision="fp16"
    )
    assert [done.json["neural_engine"]["able_share"] for done in (blocks, again)] == [0, 1]
    x = normal(64, 256)
    assert noise(source, again.path, x) < 1.2 * noise(source, blocks.path, x)


def test_a_size_counts_every_part(tmp_path):
    lines = " ".join(f"p{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(p{i})" for i in range(6))
    graph = f"(float[8,128] h0) => (float[8,128] h6) {{ {lines} }}"
    weights = {f"w{i}": normal(128, 128, scale=0.1) for i in range(6)}
    source = save_model(tmp_path / "m.onnx", graph, **weights)
    for size in RNG.integers(70_000, 130_000, 4):
        folder = tmp_path / str(size)
        folder.mkdir()
        loose(source, folder / "m.mlpackage", max_size=int(size), max_part="40kB", precision="fp16")
        assert len(list(folder.iterdir())) > 1
        assert 0.9 * size < sum(f.stat().st_size for f in folder.rglob("*") if f.is_file()) <= size


def test_a_size_counts_a_detector_s_pipeline(tmp_path):
    graph = """(float[1,3,8,8] x) => (float[1,8,4] boxes, float[1,8,3] scores) {
        f = Flatten(x) h = MatMul(f, a) z = MatMul(h, b) p = Sigmoid(z) scores = Reshape(p, rows)
        u = MatMul(h, c) v = Sigmoid(u) boxes = Reshape(v, rows) }"""
    weights = {"a": normal(192, 256, scale=0.07), "b": normal(256, 24, scale=0.1)}
    weights |= {"c": normal(256, 32, scale=0.1), "rows": np.int64([1, 8, -1])}
    source = save_model(tmp_path / "m.onnx", graph, **weights)
    options = {"image": "x", "scale": 1 / 255, "detector": "cxcywh,normalized"}
    options["labels"] = [letter * 900 for letter in "abc"]
    for size in range(52_000, 76_000, 3_000):
        assert (
            loose(source, tmp_path / "m.mlpackage", max_size=size, **options).json["bytes"] <= size
        )


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
@pytest.mark.parametrize("graph", ["plain", "hybrid"])
def test_a_decoder_writes_its_own_samples(tmp_path, monkeypatch, graph, extension):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    after = (
        "wide = MatMul(sum, up) bent = Tanh(wide) thin = MatMul(bent, down) out = Add(sum, thin)"
    )
    more = tiny.CONVOLUTION if graph == "hybrid" else {}
    source = tiny.save(tmp_path / "m.onnx", tiny.spelled(after=after, **more))
    options = {"weights": "palette4:scaled", "state": 48, "chunk": [1, 16], "precision": "fp16"}
    done = loose(source, tmp_path / f"m.{extension}", **options)
    assert done.json["compression"]["calibrated"]
    assert done.json["accuracy"]["inputs"] == "8 texts that the model wrote"
    assert any("random tokens" in notice for notice in done.notices)

    ids = RNG.integers(0, tiny.WORDS, 32)
    want = tiny.logits_of(source, ids)
    got = pippin.load(done.path).predict({"ids": ids[None], "past_length": np.int32([0])})[
        "logits"
    ][0]
    assert np.sum((got - want) ** 2) < 3e-3 * np.sum(want**2)


OTHER_SHAPES = {
    "free sizes": (
        """(float[1,n,128] x) => (y) {
        a = MatMul(x, w1) size = Shape(a) flat = Reshape(a, rows) t = Tanh(flat)
        b = MatMul(t, w2) y = Reshape(b, size) }""",
        {"dims": {"n": (1, 64)}},
    ),
    "a branch": (
        """(float[1,32,128] x) => (y) {
        a = MatMul(x, w1) sum = ReduceSum<keepdims=0>(x) up = Greater(sum, zero)
        y = If(up) <then_branch = yes () => (p) { p = MatMul(a, w2) },
                    else_branch = no () => (q) { q = Tanh(a) }> }""",
        {},
    ),
    "a stream": (
        """(float[1,32,128] x, float[1,32,128] h) => (y, float[1,32,128] next) {
        a = MatMul(h, w1) t = Tanh(a) b = MatMul(t, w2) next = Add(b, x) y = Tanh(next) }""",
        {"carry": {"h": "next"}},
    ),
}


@pytest.mark.parametrize("kind", OTHER_SHAPES)
def test_calibration_of_other_graphs(tmp_path, kind):
    graph, options = OTHER_SHAPES[kind]
    constants = {name: normal(128, 128, scale=0.05) for name in ("w1", "w2")}
    constants |= {"rows": np.int64([-1, 128]), "zero": np.float32(0)}
    source = save_model(tmp_path / "m.onnx", graph, **constants)
    given = [{"x": normal(1, 32, 128) + (-0.1 if i < 6 else 0.1)} for i in range(12)]
    done = pippin.convert(
        source, tmp_path / "m.mlpackage", max_size="36kB", inputs=given, **options
    )
    x = normal(1, 32, 128) + 0.1
    want = ort_run(source, x, *[0 * x] * (kind == "a stream"))[0]
    got = pippin.load(done.path).predict({"x": x})["y"]
    assert done.json["compression"]["calibrated"]
    assert np.sum((got - want) ** 2) < 3e-3 * np.sum(want**2)


def test_a_bundle_for_apple_s_language_runtime_is_calibrated(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    after = (
        "wide = MatMul(sum, up) bent = Tanh(wide) thin = MatMul(bent, down) out = Add(sum, thin)"
    )
    graph = tiny.fused().replace(
        "logits = MatMul(sum, head)", f"{after} logits = MatMul(out, head)"
    )
    source = tiny.save(tmp_path / "export/model.onnx", graph)
    tiny.save_tokenizer(source.parent, ["?", *map(str, range(1, tiny.WORDS))])
    done = loose(
        source.parent, tmp_path / "m.aimodel", task="generate", state=32, weights="palette4:scaled"
    )
    assert (tmp_path / "m_bundle").is_dir() and done.json["compression"]["calibrated"]
    assert done.json["accuracy"]["inputs"] == "8 texts that the model wrote"
    assert not any("random tokens" in notice for notice in done.notices)


def test_a_few_huge_tokens_do_not_spoil_the_others(tmp_path):
    source, basis = product(tmp_path, normal(256, 256)), normal(16, 256, scale=0.25)
    ordinary, *samples = normal(25, 64, 16) @ basis
    for x in samples:
        x[:2] = normal(2, 256, scale=1000)

    def noise_with(**options):
        done = loose(source, tmp_path / f"{len(options)}.mlpackage", weights="palette4", **options)
        return noise(source, done.path, ordinary)

    assert noise_with(inputs=[{"x": x} for x in samples]) < noise_with() / 10


def test_palettes_that_fit_one_part_are_not_split(tmp_path):
    source = product(tmp_path, normal(256, 256))
    loose(source, tmp_path / "m.mlpackage", weights="palette4", max_part="40kB", precision="fp16")
    assert [path.name for path in tmp_path.glob("*.mlpackage")] == ["m.mlpackage"]
