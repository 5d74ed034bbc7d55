"""Decoders in the forms of several exporters give onnxruntime's logits, wherever a text is cut."""

import itertools
import json

import numpy as np
import pytest

import pippin
import tiny_decoders as tiny
from cli import assert_close
from core_ai import needs_core_ai

TEXT = np.random.default_rng(1).integers(0, tiny.WORDS, 24)
CUTS = [0, 11, 12, 15, 23, 24]

GATHERED_MASK = {
    "ports": ", int64[1,total] attention_mask",
    "mask": """zeros = Mul(seen, zero) batches = Unsqueeze(zeros, one) keys = Unsqueeze(seen, one)
        pairs = Concat<axis=1>(batches, keys) truth = Cast<to=9>(attention_mask)
        given = GatherND(truth, pairs) absent = Not(given) later = Greater(seen, rows)
        hidden = Or(later, absent)""",
}
SUMMED_MASK = {
    "ports": ", int64[1,total] attention_mask",
    "mask": """counts = CumSum(attention_mask, step) numbers = Sub(counts, step)
        hidden = Greater(numbers, rows)""",
}
RECURRENCE = {
    "before": """rates = MatMul(embedded, router) rate = Slice(rates, front, two, two)
        beta = Sigmoid(rate) decay = Neg(beta) keys = Mul(embedded, tenth)
        x, memory = com.microsoft.LinearAttention<q_num_heads=2, kv_num_heads=2>(
            embedded, keys, embedded, past_memory, decay, beta)""",
    "ports": ", float[batch,2,16,16] past_memory",
    "results": ", float[batch,2,16,16] memory",
}


def routed_experts():
    text = """tokens = Reshape(sum, flat) votes = MatMul(tokens, router)
        _, best = TopK(votes, two) hot = OneHot(best, three, off_on)
        by_expert = Transpose<perm=[2,1,0]>(hot)
        size = Shape(tokens) total_0 = ConstantOfShape(size)
        """
    for i, number in enumerate(["zero", "step", "second"]):
        text += f"""own_{i} = Gather(by_expert, {number}) found_{i} = NonZero(own_{i})
            pairs_{i} = Transpose(found_{i}) choice_{i}, row_{i} = Split<axis=1>(pairs_{i}, halves)
            rows_{i} = Squeeze(row_{i}, one) taken_{i} = Gather(tokens, rows_{i})
            made_{i} = MatMul(taken_{i}, layer_{i}) shape_{i} = Shape(made_{i})
            places_{i} = Expand(row_{i}, shape_{i})
            total_{i + 1} = ScatterElements<reduction="add">(total_{i}, places_{i}, made_{i})
            """
    return text + "out = Unsqueeze(total_3, front)"


EXPORTS = {
    "head size left free": tiny.fused(),
    "sinks": tiny.fused(sinks=", , , sinks"),
    "gathered mask": tiny.spelled(**GATHERED_MASK),
    "summed mask": tiny.spelled(**SUMMED_MASK),
    "one token": tiny.spelled(now="1"),
    "traced on one token": tiny.spelled(mask="hidden = Less(seen, zero)"),
    "convolution": tiny.spelled(**tiny.CONVOLUTION),
    "convolution for one token": tiny.spelled(now="1", **tiny.CONVOLUTION),
    "recurrence": tiny.fused(**RECURRENCE),
    "routed experts": tiny.spelled(after=routed_experts()),
}


def assert_gives(model, want):
    for _ in range(2):  # A past length of 0 starts anew.
        steps = [{"ids": [TEXT[a:b]], "past_length": [a]} for a, b in itertools.pairwise(CUTS)]
        got = np.concatenate([model.predict(step)["logits"][0] for step in steps])
        assert_close(got, want, atol=5e-3)


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
@pytest.mark.parametrize("form", EXPORTS)
def test_chunks_give_the_logits_of_single_tokens(form, extension, tmp_path):
    source = tiny.save(tmp_path / "m.onnx", EXPORTS[form])
    done = pippin.convert(
        source, tmp_path / f"m.{extension}", state=32, chunk=[1, 8], precision="fp32", verify=True
    )
    assert_gives(pippin.load(done.path), tiny.logits_of(source, TEXT))


def test_a_cache_of_the_windows_size(tmp_path):
    source = tiny.save(tmp_path / "m.onnx", tiny.fused(settings=", local_window_size=5"))
    want = tiny.logits_of(source, TEXT)
    tiny.with_attribute(source, "GroupQueryAttention", "sliding_window_cache", 1)
    done = pippin.convert(source, tmp_path / "m.mlpackage", state=32, chunk=[1, 8], verify=True)
    assert_gives(pippin.load(done.path), want)


def test_the_file_itself_keeps_padding_out_of_a_memory(tmp_path):
    source = tiny.save(tmp_path / "m.onnx", EXPORTS["convolution"])
    done = pippin.convert(source, tmp_path / "m.mlpackage", state=32, chunk=8)
    assert [port.name for port in done.inputs] == ["ids", "past_length", "new_length"]
    model = pippin.load(done.path)
    model.predict({"ids": [[*TEXT[:3], 9, 9, 9, 9, 9]], "past_length": [0], "new_length": [3]})
    got = model.predict({"ids": [TEXT[3:11]], "past_length": [3], "new_length": [8]})["logits"]
    assert_close(got[0], tiny.logits_of(source, TEXT[:11])[3:], atol=1e-2)


def test_state_that_padding_would_enter_takes_single_tokens(tmp_path):
    graph = tiny.spelled(
        before="x = Add(embedded, past_total) total = ReduceMean(x, one)",
        ports=", float[1,1,32] past_total",
        results=", float[1,1,32] total",
    )
    source, output = tiny.save(tmp_path / "m.onnx", graph), tmp_path / "m.mlpackage"
    options = {"state": 80, "carry": {"past_total": "total"}, "precision": "fp32"}
    with pytest.raises(pippin.UnsupportedError, match="padding of a chunk would enter"):
        pippin.convert(source, output, chunk=[1, 8], **options)
    assert "takes one position a call" in " ".join(
        pippin.convert(source, output, **options).notices
    )
    assert_gives(pippin.load(output), tiny.logits_of(source, TEXT))


@pytest.mark.parametrize(("state", "functions"), [(80, ["chunk_64", "chunk_1"]), (64, [])])
def test_state_alone_means_chunks(state, functions, tmp_path):
    source = tiny.save(tmp_path / "m.onnx", tiny.spelled(**SUMMED_MASK))
    done = pippin.convert(source, tmp_path / "m.mlpackage", state=state)
    assert [name for name in done.json["functions"] if name != "main"] == functions
    assert [port.name for port in done.inputs] == ["ids", "past_length"]


def test_a_capacity_beyond_the_models_own_is_refused(tmp_path):
    source, output = (
        tiny.save(tmp_path / "export/model.onnx", tiny.fused()),
        tmp_path / "m.mlpackage",
    )
    with pytest.raises(pippin.BadInputError, match="does not run up to position 49"):
        pippin.convert(source, output, state=49)
    source.with_name("config.json").write_text(json.dumps({"max_position_embeddings": 20}))
    with pytest.raises(pippin.BadInputError, match="at most 20 positions"):
        pippin.convert(source.parent, output, state=21)


def test_a_prefill_is_left_out_beside_state(tmp_path):
    source = tiny.save(tmp_path / "export/decode.onnx", EXPORTS["one token"])
    prefill = "(int64[1,now] ids) => (float[1,now,32] x) { x = Gather(table, ids) }"
    tiny.save(source.with_name("prefill.onnx"), prefill)
    done = pippin.convert(
        source.parent, tmp_path / "m.mlpackage", state=32, chunk="1,8", verify=True
    )
    assert done.json["functions"] == ["chunk_8", "chunk_1"]


@needs_core_ai
@pytest.mark.parametrize("form", ["convolution for one token", "recurrence"])
def test_hybrids_on_core_ai(form, tmp_path):
    source = tiny.save(tmp_path / "m.onnx", EXPORTS[form])
    done = pippin.convert(source, tmp_path / "m.aimodel", state=32, chunk=[1, 8], precision="fp32")
    model = pippin.load(done.path, engine="coreai")
    assert_gives(model, tiny.logits_of(source, TEXT))
    assert pippin.generate(model, [1, 2], 3) == tiny.greedy(source, [1, 2], 3)
