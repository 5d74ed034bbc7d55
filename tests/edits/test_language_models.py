"""A small decoder with a key-value cache: fused attention, tied weights and state."""

import coremltools
import numpy as np
import pytest

import pippin
from apple import op_types
from cli import pippin as command
from core_ai import assert_canonical, needs_core_ai
from small_onnx import ort_run, save_model

WORDS, WIDTH, HEADS = 96, 32, 2
DECODER = """(int64[1,now] ids, float[1,2,past,16] past_k, float[1,2,past,16] past_v)
          => (float[1,now,96] logits, float[1,2,all,16] k, float[1,2,all,16] v) {
    before = Shape<start=2, end=3>(past_k)
    count = Shape<start=1>(ids)
    total = Add(before, count)
    first = Squeeze(before)
    last = Squeeze(total)
    places = Range(first, last, one)
    word = Gather(table, ids)
    place = Gather(positions, places)
    x = Add(word, place)
    q0 = MatMul(x, wq)  q1 = Reshape(q0, heads)  q = Transpose<perm=[0,2,1,3]>(q1)
    k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k2 = Transpose<perm=[0,2,1,3]>(k1)
    v0 = MatMul(x, wv)  v1 = Reshape(v0, heads)  v2 = Transpose<perm=[0,2,1,3]>(v1)
    k = Concat<axis=2>(past_k, k2)
    v = Concat<axis=2>(past_v, v2)
    seen = Range(zero, last, one)
    rows = Unsqueeze(places, second)
    hidden = Greater(seen, rows)
    mask = Where(hidden, lowest, nothing)
    turned = Transpose<perm=[0,1,3,2]>(k)
    product = MatMul(q, turned)
    scaled = Div(product, root)
    masked = Add(scaled, mask)
    shares = Softmax(masked)
    mixed = MatMul(shares, v)
    back = Transpose<perm=[0,2,1,3]>(mixed)
    merged = Reshape(back, flat)
    logits = MatMul(merged, table_turned)
}"""


@pytest.fixture
def decoder(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(WORDS, WIDTH)).astype(np.float32)
    matrices = ("wq", "wk", "wv", "positions")
    return save_model(
        tmp_path / "decoder.onnx",
        DECODER,
        **{
            name: rng.normal(scale=0.3, size=(WIDTH, WIDTH)).astype(np.float32) for name in matrices
        },
        table=table,
        table_turned=table.T.copy(),
        zero=np.array(0),
        one=np.array(1),
        second=np.array([1]),
        heads=np.array([1, -1, HEADS, WIDTH // HEADS]),
        flat=np.array([1, -1, WIDTH]),
        root=np.float32(4),
        nothing=np.float32(0),
        lowest=np.finfo(np.float32).min,
    )


def greedy_by_onnxruntime(decoder, ids, count):
    cache, tokens = [np.zeros((1, HEADS, 0, WIDTH // HEADS), np.float32)] * 2, []
    for _ in range(count):
        logits, *cache = ort_run(decoder, np.array([ids]), *cache)
        ids = [int(logits[0, -1].argmax())]
        tokens += ids
    return tokens


def test_state_gives_onnxruntimes_tokens(decoder, tmp_path):
    done = pippin.convert(decoder, tmp_path / "m.mlpackage", state=32, verify=True)
    assert done.target == "ios18" and done.verification.json["trials"][0]["draws"] == 32
    description = coremltools.utils.load_spec(done.path).description
    assert [feature.name for feature in description.input] == ["ids", "past_length"]
    assert [list(s.type.stateType.arrayType.shape) for s in description.state] == [
        [1, 2, 32, 32]  # Heads of depth 16, padded.
    ] * 2
    assert {"read_state", "slice_update"} <= set(op_types(tmp_path / "m.mlpackage"))

    model = pippin.load(done.path)
    for prompt in ([5, 17, 80], [9]):
        ids, past, tokens = prompt, 0, []
        for _ in range(20):
            logits = model.predict({"ids": [ids], "past_length": [past]})["logits"]
            past, ids = past + len(ids), [int(logits[0, -1].argmax())]
            tokens += ids
        assert tokens == greedy_by_onnxruntime(decoder, prompt, 20)
    with pytest.raises(pippin.BadInputError):
        model.predict({"ids": [[1, 2]], "past_length": [31]})


def test_run_steps_through_a_folder(decoder, tmp_path):
    pippin.convert(decoder, tmp_path / "m.mlpackage", state=8)
    first, second = greedy_by_onnxruntime(decoder, [3, 4], 2)
    (tmp_path / "steps").mkdir()
    np.savez(tmp_path / "steps/1.npz", ids=[[3, 4]], past_length=[0])
    np.savez(tmp_path / "steps/2.npz", ids=[[first]], past_length=[2])
    command(
        "run", tmp_path / "m.mlpackage", "--inputs", tmp_path / "steps", "-o", tmp_path / "y.npz"
    )
    assert np.load(tmp_path / "y.npz")["logits/1"].argmax() == second


def test_state_needs_ios18(decoder, tmp_path):
    with pytest.raises(pippin.UnsupportedError, match="state needs a package for ios18"):
        pippin.convert(decoder, tmp_path / "m.mlpackage", state=8, target="ios17")


@pytest.mark.parametrize(("target", "fused"), [("ios17", False), ("ios18", True)])
def test_attention_and_tied_weights(decoder, tmp_path, target, fused):
    package = tmp_path / "m.mlpackage"
    pippin.convert(
        decoder, package, target=target, precision="fp32", dims={"now": 3, "past": 4}, verify=True
    )
    assert ("scaled_dot_product_attention" in op_types(package)) == fused
    stored = (package / "Data/com.apple.CoreML/weights/weight.bin").stat().st_size
    assert stored < 4 * (WORDS * WIDTH + 4 * WIDTH * WIDTH)


@needs_core_ai
@pytest.mark.parametrize("chunk", [None, "1,3"])
def test_state_on_core_ai(decoder, chunk, tmp_path):
    path = tmp_path / "m.aimodel"
    done = pippin.convert(decoder, path, state=32, chunk=chunk, verify=True, engine="coreai")
    assert_canonical(path)
    model = pippin.load(path, engine="coreai")
    ids, past, tokens = [5, 17, 80], 0, []
    for _ in range(20):
        logits = model.predict({done.inputs[0].name: [ids], "past_length": [past]})["logits"]
        past, ids = past + len(ids), [int(logits[0, -1].argmax())]
        tokens += ids
    assert tokens == greedy_by_onnxruntime(decoder, [5, 17, 80], 20)
