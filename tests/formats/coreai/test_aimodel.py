"""What an .aimodel holds around its ops, and Apple's runtime as an engine."""

import json
import os
import sys

import numpy as np
import pytest
from PIL import Image

import pippin
from cli import BUILD, ROOT, UNSUPPORTED, Refused, assert_close, pippin_json
from cli import pippin as command
from core_ai import assert_canonical, needs_core_ai, run_by_apple, text_by_apple
from small_onnx import checked_run, ort_run, save_model

pytestmark = needs_core_ai

SHAPES = ROOT / "examples/shapes.onnx"
RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.fixture
def written(tmp_path):
    return tmp_path / "m.aimodel"


@pytest.fixture
def dense(tmp_path):
    graph = "(float[n,64] x) => (float[n,96] y) { p = MatMul(x, w) y = Relu(p) }"
    return save_model(tmp_path / "dense.onnx", graph, w=reals(64, 96))


def test_names_and_metadata(written, tmp_path):
    graph = """(int64 "in/1:0", bool[2] b) => (int64[2] "out 2") {
        c = Cast<to=7>(b) "out 2" = Add("in/1:0", c) }"""
    source = save_model(tmp_path / "m.onnx", graph)
    pippin.convert(source, written, author="Zoë", model_version="3", cpu_only=True)
    (y,) = run_by_apple(written, {"in/1:0": np.int64(1 << 40), "b": np.array([True, False])})
    assert y.tolist() == [(1 << 40) + 1, 1 << 40]
    stored = json.loads((written / "metadata.json").read_text())
    assert (stored["assetVersion"], stored["author"]) == ("2.0", "Zoë") and stored["producer"]
    seen = pippin.inspect(written)
    assert [port.name for port in seen.inputs + seen.outputs] == ["in/1:0", "b", "out 2"]
    assert seen.json["metadata"]["version"] == "3"


@pytest.mark.parametrize(("sizes", "outside"), [((2, 5), 6), ([2, 5], 3)], ids=["range", "list"])
def test_flexible_sizes(dense, written, sizes, outside):
    pippin.convert(dense, written, precision="fp32", dims={"n": sizes})
    for x in (reals(2, 64), reals(5, 64)):
        assert_close(*run_by_apple(written, {"x": x}), *ort_run(dense, x))
    with pytest.raises(pippin.BadInputError, match="expects"):
        pippin.load(written).predict({"x": reals(outside, 64)})


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    ("form", "bits"),
    [
        ("int8", 8),
        ("int4", 4),
        ("palette2", 2),
        ("palette3", 3),
        ("palette4", 4),
        ("palette6", 6),
        ("palette8", 8),
    ],
)
def test_compressed_weights(form, bits, precision, written, tmp_path):
    graph = "(float[3,128] x) => (float[3,512] y) { y = MatMul(x, w) }"
    source, x = save_model(tmp_path / "m.onnx", graph, w=reals(128, 512)), reals(3, 128)
    pippin.convert(source, written, weights=form, precision=precision, min_snr=3)
    assert (written / "main.mlirb").stat().st_size < 128 * 512 * (bits + 2) / 8
    (got,), (want,) = run_by_apple(written, {"x": x}), ort_run(source, x)
    assert np.linalg.norm(got - want) / np.linalg.norm(want) < 3 * 2.0**-bits
    ours = pippin.load(written).predict({"x": x})["y"]
    assert_close(ours, got, atol=1e-5 if precision == "fp32" else 1e-2)


@pytest.mark.parametrize("limit", [100_000, 40_000, 30_000])
def test_max_size(limit, written, tmp_path):
    graph = "(float[3,128] x) => (float[3,512] y) { y = MatMul(x, w) }"
    source, x = save_model(tmp_path / "m.onnx", graph, w=reals(128, 512)), reals(3, 128)
    samples = [{"x": reals(3, 128)} for _ in range(64)]
    pippin.convert(source, written, max_size=f"{limit // 1000}kB", inputs=samples)
    assert limit / 2 < sum(path.stat().st_size for path in written.iterdir()) <= limit
    ours = pippin.load(written).predict({"x": x})["y"]
    assert_close(*run_by_apple(written, {"x": x}), ours, atol=1e-2)


def test_int8_activations(dense, written):
    samples = reals(64, 64)
    pippin.convert(dense, written, activations="int8", inputs={"x": samples})
    assert "coreai.quantize" in text_by_apple(written)
    (got,), (want,) = run_by_apple(written, {"x": samples[:1]}), ort_run(dense, samples[:1])
    assert np.linalg.norm(got - want) / np.linalg.norm(want) < 0.05


def test_a_classifier_keeps_its_labels_beside_the_program(written, tmp_path):
    labels = ["disc", "square", "cross", "ring"]
    done = pippin.convert(
        SHAPES, written, images={"image": pippin.Image(scale=1 / 255)}, labels=labels, verify=True
    )
    assert sum("is an array" in notice for notice in done.notices) == 2
    square = Image.new("L", (16, 16))
    square.paste(255, (3, 3, 13, 13))
    _, place = run_by_apple(written, {"image": np.asarray(square)[None, None]})
    stored = json.loads((written / "metadata.json").read_text())["creatorDefinedMetadata"]
    assert stored["com.pippin.functions"]["main"]["labels"][place.item()] == "square"
    for engine in ("pippin", "coreai"):
        answer = pippin.load(written, engine=engine).predict({"image": square})
        assert answer["classLabel"].tolist() == ["square"]
    square.save(tmp_path / "x.png")
    ranking = command("run", written, f"--input=image={tmp_path}/x.png").stdout
    assert ranking.split("Best labels\n")[1].split()[1] == "square"


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_an_image_input(color, written, tmp_path):
    graph = "(float[1,3,4,6] x) => (y) { y = GlobalAveragePool(x) }"
    source = save_model(tmp_path / "m.onnx", graph)
    pippin.convert(source, written, images={"x": pippin.Image(color)}, verify=True)
    assert_canonical(written)
    assert "image_to_tensor" in text_by_apple(written)
    picture = {"x": Image.new("RGB", (6, 4), (10, 20, 30))}
    means = pippin.load(written).predict(picture)["y"].ravel().tolist()
    assert means == ([10, 20, 30] if color == "rgb" else [30, 20, 10])
    if sys.platform == "linux":
        with pytest.raises(pippin.UnsupportedError, match="takes no images"):
            pippin.load(written, engine="coreai").predict(picture)


def test_a_models_own_text_is_refused_with_a_way_out(written, tmp_path):
    graph = """(float[1,2] x) => (string[1] name) { best = ArgMax<axis=1, keepdims=0>(x)
        names = Constant<value_strings=["cat", "dog"]>() name = Gather(names, best) }"""
    source = save_model(tmp_path / "m.onnx", graph)
    with pytest.raises(pippin.UnsupportedError, match=r"no text; a \.mlpackage or a \.mlmodel"):
        pippin.convert(source, written)
    for extension in ("mlpackage", "mlmodel"):
        assert pippin.convert(source, tmp_path / f"m.{extension}", verify=True).verification


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("grid", ["half_pixel", "asymmetric", "align_corners"])
def test_upsampling_at_flexible_sizes(mode, grid, written, tmp_path):
    settings = f'mode="{mode}", coordinate_transformation_mode="{grid}", nearest_mode="floor"'
    graph = f'(float[1,2,h,w] x) => (y) {{ y = Resize<{settings}>(x, "", scales) }}'
    source = save_model(tmp_path / "m.onnx", graph, scales=np.float32([1, 1, 2, 3]))
    pippin.convert(source, written, precision="fp32", dims={"h": (1, 9), "w": (1, 9)})
    for x in (reals(1, 2, 3, 5), reals(1, 2, 1, 2)):
        assert_close(*run_by_apple(written, {"x": x}), *ort_run(source, x))
        assert_close(pippin.load(written).predict({"x": x})["y"], *ort_run(source, x))


def test_steps(dense, written):
    pippin.convert(dense, written, precision="fp32", post="softmax,topk(3)")
    x = reals(1, 64)
    _, best = run_by_apple(written, {"x": x})
    assert best.tolist() == np.argsort(-ort_run(dense, x)[0])[:, :3].tolist()


@pytest.mark.parametrize("extension", ["onnx", "mlpackage", "aimodel"])
def test_it_is_a_source_too(extension, written, tmp_path):
    pippin.convert(SHAPES, written, precision="fp32")
    again = tmp_path / f"again.{extension}"
    pippin.convert(written, again, verify=True)
    if extension == "onnx":
        x = reals(1, 1, 16, 16)
        assert_close(*checked_run(again, x), *ort_run(SHAPES, x))


def test_what_it_cannot_hold(dense, written):
    with pytest.raises(pippin.BadInputError, match="is for ios27"):
        pippin.convert(dense, written, target="ios18")
    with pytest.raises(pippin.UnsupportedError, match="Vision"):
        pippin.convert(dense, written, labels=["a"], detector="cxcywh,pixels")
    text = save_model(dense, "(string[1] x) => (y) { y = Identity(x) }")
    assert pippin.inspect(text, target="ios27").obstacles[0] == (
        "input 'x'",
        "Core AI has no string",
    )
    assert not written.exists()


def test_verify_checks_the_hash_and_the_version(dense, written):
    pippin.convert(dense, written)
    stored = (written / "metadata.json").read_text()
    (written / "metadata.json").write_text(stored.replace('"2.0"', '"3.0"'))
    with pytest.raises(pippin.BadInputError, match="assetVersion"):
        pippin.verify(dense, written)
    (written / "main.hash").write_bytes(bytes(32))
    with pytest.raises(pippin.BadInputError, match="SHA-256"):
        pippin.verify(dense, written)


def test_the_command_verifies_on_apples_runtime(dense, written, monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    told = pippin_json("convert", dense, "-o", written, "--verify", "--engine=coreai")
    assert told["verification"]["engine"] == "Apple's Core AI runtime"
    monkeypatch.setenv("PIPPIN_PYTHON", os.devnull)
    with pytest.raises(Refused, match="PIPPIN_PYTHON") as refusal:
        command("verify", dense, written, "--engine=coreai")
    assert refusal.value.status == UNSUPPORTED


# Where Apple's runtime for Linux is itself at fault. docs/coreai.md lists these.


def test_the_engine_outlives_a_crash_of_the_runtime(written, tmp_path):
    graph = "(int32[1] x, int32[1] d) => (y) { y = Div(x, d) }"
    pippin.convert(save_model(tmp_path / "m.onnx", graph), written)
    model = pippin.load(written, engine="coreai")
    with pytest.raises(pippin.BadInputError, match="crashed"):
        model.predict({"x": [7], "d": [0]})
    assert model.predict({"x": [7], "d": [2]})["y"].tolist() == [3]


def test_apples_runtime_sums_a_product_in_fp16(written, tmp_path):
    graph = "(float[1,4096] a, float[4096,1] b) => (y) { y = MatMul(a, b) }"
    pippin.convert(save_model(tmp_path / "m.onnx", graph), written, precision="fp16")
    ones = {"a": np.ones((1, 4096), np.float32), "b": np.ones((4096, 1), np.float32)}
    assert pippin.load(written).predict(ones)["y"].item() == 4096
    assert run_by_apple(written, ones)[0].item() == 2048


def test_a_cast_to_integers_and_back_still_truncates(written, tmp_path):
    graph = "(float[3] x) => (y) { i = Cast<to=6>(x) y = Cast<to=1>(i) }"
    pippin.convert(save_model(tmp_path / "m.onnx", graph), written, precision="fp32")
    assert run_by_apple(written, {"x": np.float32([1.7, -1.7, 3])})[0].tolist() == [1, -1, 3]


@pytest.mark.parametrize("rows", [3, (1, 4)], ids=["fixed", "flexible"])
@pytest.mark.parametrize("first", [-1, 2, -2])
def test_a_backward_slice_is_not_dropped(rows, first, written, tmp_path):
    graph = "(float[n,2] x) => (y) { y = Slice(x, start, end, axes, step) }"
    bounds = {"start": [first], "end": [-99], "axes": [0], "step": [-1]}
    source = save_model(tmp_path / "m.onnx", graph, **{k: np.array(v) for k, v in bounds.items()})
    pippin.convert(source, written, precision="fp32", dims={"n": rows})
    x = reals(3, 2)
    assert_close(*run_by_apple(written, {"x": x}), x[first::-1])


def test_arithmetic_on_nothing(written, tmp_path):
    graph = """(float[n,2] x) => (y) {
        s = Add(x, w) g = Greater(s, x) v = Where(g, w, s) y = Reshape(v, flat) }"""
    source = save_model(tmp_path / "m.onnx", graph, w=reals(2), flat=np.array([-1]))
    pippin.convert(source, written, precision="fp32", dims={"n": (0, 4)})
    for x in (reals(0, 2), reals(3, 2)):
        assert_close(*run_by_apple(written, {"x": x}), *ort_run(source, x))


@pytest.mark.parametrize(
    "body",
    [
        "rows = Gather(x, at) y = ScatterElements(x, at, rows)",
        "rows = Gather(x, found) y = Mul(rows, pair)",
        "rows = Gather(x, found) wide = Expand(rows, square) y = Concat<axis=0>(wide, block)",
        "is_one = Slice(at, first, second) one = Squeeze(is_one, first) y = Gather(x, one)",
    ],
    ids=["scatter", "outer product", "concat", "squeeze"],
)
def test_sizes_that_depend_on_the_data(body, written, tmp_path):
    graph = f"""(float[4] x) => (float[] y) {{ r = Relu(x) places = NonZero(r)
        found = Transpose(places) at = Squeeze(places, first) {body} }}"""
    lists = {"first": np.array([0]), "second": np.array([1]), "square": np.array([1, 2])}
    source = save_model(tmp_path / "m.onnx", graph, pair=reals(2), block=reals(2, 2), **lists)
    pippin.convert(source, written, precision="fp32")
    for x in [np.float32([-1, 2, 3, -4]), -np.ones(4, np.float32)][: 1 if "one" in body else 2]:
        assert_close(*run_by_apple(written, {"x": x}), *ort_run(source, x))


def test_branches_that_compute_nothing_still_compile(written, tmp_path):
    graph = """(bool c, float[2] a, float[3] b) => (float[n] y) {
        y = If<then_branch = t () => (float[2] u) { u = Identity(a) },
               else_branch = e () => (float[3] v) { v = Identity(b) }>(c) }"""
    pippin.convert(save_model(tmp_path / "m.onnx", graph), written, precision="fp32")
    feeds = {"a": reals(2), "b": reals(3)}
    for taken, name in ((True, "a"), (False, "b")):
        assert_close(*run_by_apple(written, {"c": np.array(taken), **feeds}), feeds[name])


@pytest.mark.parametrize(
    "body",
    [
        "sizes = Shape(y) z = Expand(x, sizes)",
        "sizes = Constant<value=int64[3]{2,1,4}>() wide = Expand(x, sizes) z = Add(wide, y)",
        "rows = Transpose(x) z = MatMul(y, rows)",
    ],
    ids=["expand", "expand_to_constant", "product"],
)
def test_free_sizes_survive_a_second_conversion(tmp_path, written, body):
    graph = f"(float[n,1] x, float[k,1,1] y) => (float[a,b,c] z) {{ {body} }}"
    source, again = save_model(tmp_path / "m.onnx", graph), tmp_path / "again.aimodel"
    pippin.convert(source, written, dims={"n": (1, 8), "k": (1, 2)}, precision="fp32")
    pippin.convert(written, again, precision="fp32")
    feeds = {"x": reals(5, 1), "y": reals(2, 1, 1)}
    assert_close(pippin.load(again).predict(feeds)["z"], *ort_run(source, *feeds.values()))
