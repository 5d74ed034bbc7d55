"""Packages of several functions: chunks, listed sizes, encoders with their decoders."""

import coremltools
import numpy as np
import onnx
import pytest

import pippin
import tiny_models as tiny
from apple import load_program
from cli import assert_close
from small_onnx import ort_run, save_model

RNG = np.random.default_rng(0)


def weight_bytes(package):
    return (package / "Data/com.apple.CoreML/weights/weight.bin").stat().st_size


def has_only_fixed_shapes(package):
    functions = load_program(package).functions.values()
    shapes = [v.shape for f in functions for op in f.operations for v in op.outputs]
    return all(isinstance(size, int) for shape in shapes for size in shape)


@pytest.fixture
def decoder(tmp_path):
    return tiny.save(tmp_path / "decoder.onnx", tiny.DECODER)


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
def test_a_text_cut_anywhere_gives_the_same_logits(decoder, tmp_path, extension):
    done = pippin.convert(decoder, tmp_path / f"m.{extension}", state=40, chunk=[1, 8], verify=True)
    assert done.json["functions"] == ["chunk_8", "chunk_1"]
    assert [port.name for port in done.inputs] == ["input_ids", "past_length"]
    model = pippin.load(done.path)
    for _ in range(6):
        ids = RNG.integers(0, tiny.WORDS, 40)
        cuts = [0, *sorted(RNG.choice(np.arange(1, 40), 4, replace=False)), 40]
        steps = [
            {"input_ids": [ids[a:b]], "past_length": [a]}
            for a, b in zip(cuts, cuts[1:], strict=False)
        ]
        got = np.concatenate([model.predict(step)["logits"] for step in steps], 1)
        assert_close(got, tiny.decoder_logits(decoder, ids), atol=1e-2)
    with pytest.raises(pippin.BadInputError, match="do not fit in a state of 40"):
        model.predict({"input_ids": [[1, 2]], "past_length": [39]})


def test_chunks_share_their_weights_and_have_fixed_shapes(decoder, tmp_path):
    one, both = tmp_path / "one.mlpackage", tmp_path / "both.mlpackage"
    pippin.convert(decoder, one, state=40, chunk=8, precision="fp16")
    pippin.convert(decoder, both, state=40, chunk=[1, 8], precision="fp16")
    assert weight_bytes(both) < 1.05 * weight_bytes(one) and has_only_fixed_shapes(both)
    assert coremltools.utils.load_spec(str(both)).description.defaultFunctionName == "chunk_8"
    kinds = [
        op.type
        for op in coremltools.utils.load_spec(str(one))
        .mlProgram.functions["main"]
        .block_specializations["CoreML8"]
        .operations
        if op.type != "const"
    ]
    update = kinds.index("slice_update")
    assert kinds[update + 1 : update + 3] == ["write_state", "read_state"]


@pytest.mark.parametrize("chunk", [None, [1, 8]])
def test_generate(decoder, tmp_path, chunk):
    done = pippin.convert(
        decoder, tmp_path / "m.mlpackage", state=40, chunk=chunk, precision="fp32", verify=True
    )
    model = pippin.load(done.path)
    for prompt in ([5, 17, 80], list(range(11))):
        want = tiny.greedy(lambda ids: tiny.decoder_logits(decoder, ids), prompt, 12)
        assert pippin.generate(model, prompt, 12) == want
        assert pippin.generate(model, prompt, 12, stop=[want[0]]) == want[:1]


def test_a_decoder_without_state_is_told_of_it(decoder, tmp_path):
    with pytest.raises(pippin.BadInputError, match='state="512" chunk="1,64"'):
        pippin.convert(decoder, tmp_path / "m.mlpackage")


def test_chunks_are_refused_for_a_system_without_state(decoder, tmp_path):
    with pytest.raises(pippin.UnsupportedError, match="ios18 or later, as state does"):
        pippin.convert(decoder, tmp_path / "m.mlpackage", state=8, chunk=[1, 4], target="ios17")


def test_an_encoder_fills_the_state_of_its_decoder(tmp_path):
    folder, package = tiny.save_encoder_decoder(tmp_path / "export"), tmp_path / "m.mlpackage"
    done = pippin.convert(folder, package, state=24, chunk=[1, 4], dims={"frames": 10}, verify=True)
    assert done.json["functions"] == ["encoder", "decoder_chunk_4", "decoder_chunk_1"]
    assert has_only_fixed_shapes(package) and pippin.verify(folder, package).passed
    assert "The function encoder " in str(done)
    assert "The function decoder_chunk_1 " in str(
        pippin.inspect(package, signature="decoder_chunk_1")
    )
    functions = coremltools.utils.load_spec(str(package)).description.functions
    assert len({tuple(sorted(state.name for state in f.state)) for f in functions}) == 1
    model = pippin.load(package)
    for _ in range(2):
        features = RNG.normal(size=(1, 80, 10)).astype(np.float32)
        want = tiny.greedy(
            lambda ids, x=features: tiny.translator_logits(folder, x, ids), [3, 4], 8
        )
        assert (
            pippin.generate(model, [3, 4], 8, encoder_inputs={"input_features": features}) == want
        )


def test_each_listed_size_gets_a_function(tmp_path):
    source, package = tiny.save(tmp_path / "m.onnx", tiny.EMBEDDER), tmp_path / "m.mlpackage"
    done = pippin.convert(
        source,
        package,
        dims={"sequence_length": [4, 8]},
        post="mean_pool,l2_normalize",
        verify=True,
    )
    assert done.json["functions"] == [
        "sequence_length_4",
        "sequence_length_8",
    ] and has_only_fixed_shapes(package)
    model = pippin.load(package)
    for length in (8, 4):
        ids, mask = RNG.integers(0, tiny.WORDS, (1, length)), np.int64([np.arange(length) < 3])
        mean = ort_run(source, ids, mask)[0][:, :3].mean(1)
        got = model.predict({"input_ids": ids, "attention_mask": mask})["embedding"]
        assert_close(got, mean / np.linalg.norm(mean), atol=2e-3)
    with pytest.raises(pippin.BadInputError, match="no function takes"):
        model.predict({"input_ids": [[1] * 5], "attention_mask": [[1] * 5]})


def test_a_further_source_becomes_a_function(tmp_path):
    first, second = (
        tiny.save(tmp_path / "a.onnx", tiny.EMBEDDER),
        tiny.save(tmp_path / "b.onnx", tiny.ENCODER),
    )
    options = {"function": {"listen": second}, "dims": {"sequence_length": 4, "frames": 3}}
    done = pippin.convert(first, tmp_path / "m.mlpackage", verify=True, **options)
    features = RNG.normal(size=(1, 80, 3)).astype(np.float32)
    got = pippin.load(done.path).predict({"input_features": features}, signature="listen")
    assert_close(got["last_hidden_state"], *ort_run(second, features), atol=1e-2)
    with pytest.raises(pippin.UnsupportedError, match="several functions"):
        pippin.convert(first, tmp_path / "m.mlpackage", target="ios17", **options)


@pytest.mark.parametrize("chunk", [None, [1, 4]])
def test_the_caches_of_group_query_attention(tmp_path, chunk):
    graph = """(int64[batch,now] ids, int64[batch,total] attention_mask,
                float[batch,1,past,16] past_k, float[batch,1,past,16] past_v)
        => (float[batch,now,32] y, float[batch,1,total,16] k, float[batch,1,total,16] v) {
        q = Gather(table, ids) new = MatMul(q, w) count = ReduceSum(attention_mask, one)
        last = Sub(count, one) lengths = Cast<to=6>(last) sizes = Shape<start=1>(attention_mask)
        size = Squeeze(sizes) total = Cast<to=6>(size)
        y, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1>(
            q, new, new, past_k, past_v, lengths, total, cos, sin) }"""
    angles = np.outer(np.arange(32), 0.5 ** np.arange(8))
    weights = {"table": RNG.normal(size=(50, 32)), "w": RNG.normal(size=(32, 16)) / 6}
    weights |= {"cos": np.cos(angles), "sin": np.sin(angles)}
    source = save_model(
        tmp_path / "m.onnx",
        graph,
        one=np.int64([1]),
        **{n: np.float32(w) for n, w in weights.items()},
    )
    proto = onnx.load(source)
    proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(proto, source)

    model = pippin.load(
        pippin.convert(source, tmp_path / "m.mlpackage", state=16, chunk=chunk, verify=True).path
    )
    ids, no_past = RNG.integers(0, 50, (1, 9)), np.zeros((1, 1, 0, 16), np.float32)
    want = ort_run(source, ids, np.ones_like(ids), no_past, no_past)[0]
    for first, last in ((0, 7), (7, 8), (8, 9)):
        got = model.predict({"ids": ids[:, first:last], "past_length": [first]})["y"]
        assert_close(got, want[:, first:last], atol=1e-2)


def test_placement_tells_of_the_function_that_fares_worst(tmp_path):
    weights = RNG.normal(size=(8, 8)).astype(np.float32)
    layer = "(float[4,8] x) => (float[4,8] y) { y = MatMul(x, w) }"
    summing = (
        "(float[4,8] x) => (float[4,8] y) { a = MatMul(x, w) b = CumSum(a, k) y = MatMul(b, w) }"
    )
    first = save_model(tmp_path / "first.onnx", layer, w=weights)
    second = save_model(tmp_path / "second.onnx", summing, w=weights, k=np.int64(1))
    done = pippin.convert(
        first, tmp_path / "m.mlpackage", function={"summing": second}, precision="fp16"
    )
    placement = done.json["neural_engine"]
    assert placement["function"] == "summing" and placement["changes_of_unit"] == 2
