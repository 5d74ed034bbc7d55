"""With the task `generate`, an .aimodel comes with the bundle of Apple's language runtime."""

import shutil
import sys

import numpy as np
import pytest

import pippin
import tiny_decoders as tiny
from cli import assert_close, pippin_json
from core_ai import assert_canonical, logits_by_language_runtime, needs_core_ai

CAPACITY = 24
TEXT = np.random.default_rng(0).integers(0, tiny.WORDS, CAPACITY).tolist()
SECOND_CACHE = {
    "ports": ", float[1,1,past,32] past_v",
    "results": ", float[1,1,all,32] v",
    "after": """other = MatMul(q, layer_0) v = Concat<axis=2>(past_v, other)
        read = MatMul(shares, v) flat_read = Squeeze(read, one) out = Add(sum, flat_read)""",
}
HYBRID = SECOND_CACHE | {
    "before": tiny.CONVOLUTION["before"],
    "ports": SECOND_CACHE["ports"] + tiny.CONVOLUTION["ports"],
    "results": SECOND_CACHE["results"] + tiny.CONVOLUTION["results"],
}
GRAPHS = {
    "spelled": tiny.spelled(**SECOND_CACHE),
    "hybrid": tiny.spelled(**HYBRID),
    "fused": tiny.fused(),
    "windows": tiny.layered(3, windowed=[1]),
}


def export(folder, graph):
    source = tiny.save(folder / "export/model.onnx", graph)
    tiny.save_tokenizer(source.parent, ["?", *(f"w{number}" for number in range(1, tiny.WORDS))])
    return source


def convert(source, **options):
    output = source.parent.with_name("Chat.aimodel")
    options = {"precision": "fp32"} | options
    return pippin.convert(source.parent, output, task="generate", state=CAPACITY, **options)


@pytest.fixture(scope="module", params=GRAPHS)
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    source = export(folder, GRAPHS[request.param])
    convert(source, verify=True)
    return source, folder / "Chat_bundle"


@needs_core_ai
def test_apples_runtime_gives_the_sources_logits(pair):
    source, bundle = pair
    assert_canonical(bundle / "Chat.aimodel")
    batches = [TEXT[:3], TEXT[3:4], TEXT[4:5], TEXT[5:23], TEXT[23:]]
    got = logits_by_language_runtime(bundle, batches)
    assert_close(got, tiny.logits_of(source, TEXT), atol=2e-3)


@pytest.mark.parametrize("engine", [None, pytest.param("coreai", marks=needs_core_ai)])
def test_a_text_may_go_on_or_go_back(pair, engine):
    source, bundle = pair
    conversation = pippin.Conversation(pippin.load(bundle, engine=engine))
    first = tiny.greedy(source, [5, 6], 4)
    for prompt in ([5, 6], [5, 6, *first, 9], [5, 6, first[0], 30], [5], [3] * 21):
        assert list(conversation.stream(prompt, 4)) == tiny.greedy(source, prompt, 4)


def test_each_command_takes_a_bundle_alone(pair, tmp_path, monkeypatch):
    pytest.importorskip("tokenizers")
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    source, bundle = pair[0], shutil.copytree(pair[1], tmp_path / "Moved")
    assert pippin.verify(source, bundle).passed
    assert [port.name for port in pippin.inspect(bundle).inputs] == ["ids", "past_length"]
    [answer] = pippin_json("run", bundle, "--prompt", "w7 w8")["results"]
    assert (answer["tokens"], answer["ending"]) == (tiny.greedy(source, [7, 8], 23), "capacity")


def test_texts_are_samples(tmp_path, monkeypatch):
    pytest.importorskip("tokenizers")
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    source, texts = export(tmp_path, GRAPHS["hybrid"]), tmp_path / "texts"
    texts.mkdir()
    for first in range(6):
        (texts / f"{first}.txt").write_text(" ".join(f"w{token}" for token in TEXT[first:]))
    done = convert(source, precision="fp16", weights="int8", inputs=texts, verify=True)
    assert "perplexity" in str(done)
    got = pippin.load(done.path).predict({"ids": [TEXT], "past_length": [0]})["logits"]
    assert_close(got[0], tiny.logits_of(source, TEXT), atol=0.03)


def test_only_an_earlier_bundle_is_replaced(tmp_path):
    source, bundle = export(tmp_path, GRAPHS["spelled"]), tmp_path / "Chat_bundle"
    convert(source)
    convert(source, precision="fp16")
    program = "Chat.aimodel/main.mlirb"
    assert (bundle / program).read_bytes() == (tmp_path / program).read_bytes()
    (bundle / "notes.txt").touch()
    with pytest.raises(pippin.BadInputError, match="notes.txt"):
        convert(source)
    (bundle / "metadata.json").unlink()
    with pytest.raises(pippin.BadInputError, match="belongs to no earlier output"):
        convert(source)


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        (tiny.spelled(), {}, "not pairs of keys and values"),
        (tiny.spelled(now="1", **SECOND_CACHE), {}, "a fixed number of tokens"),
        (tiny.spelled(mask="hidden = Greater(seen, end)", **SECOND_CACHE), {}, "no causal mask"),
        (GRAPHS["spelled"], {"chunk": [1, 8]}, None),
    ],
    ids=["one_cache", "one_token", "no_mask", "chunks_given"],
)
def test_other_decoders_get_chunks(tmp_path, graph, options, cause):
    source = export(tmp_path, graph)
    done = convert(source, **options)
    assert not (tmp_path / "Chat_bundle").exists()
    assert cause is None or cause in " ".join(done.notices)
    assert pippin.generate(pippin.load(done.path), [1, 2, 3], 5) == tiny.greedy(
        source, [1, 2, 3], 5
    )
