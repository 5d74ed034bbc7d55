"""What feeds a decoder: an encoder of text or of pictures, or embeddings with a picture."""

import json
import sys

import numpy as np
import pytest
from PIL import Image

import pippin
import tiny_decoders as tiny
import tiny_models
from cli import Refused, assert_close, pippin_json
from cli import pippin as command
from small_onnx import ort_run, save_model

pytest.importorskip("tokenizers")

RNG = np.random.default_rng(0)
IMAGE_TOKEN = 49


@pytest.fixture(autouse=True)
def python_for_the_command(monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)


def describe(folder, count, **config):
    tiny.save_tokenizer(folder, ["?", *(f"w{number}" for number in range(1, count))])
    (folder / "config.json").write_text(json.dumps(config))


def text_of(tokens):
    return " ".join(f"w{token}" for token in tokens)


@pytest.fixture
def translator(tmp_path):
    folder = tiny_models.save_translator(tmp_path / "export")
    describe(folder, tiny_models.WORDS, architectures=["TinyForConditionalGeneration"])
    (folder / "generation_config.json").write_text(json.dumps({"decoder_start_token_id": 3}))
    return folder


def translation(folder, question, count):
    return tiny_models.greedy(
        lambda ids: tiny_models.answer_logits(folder, question, ids), [3], count
    )


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
def test_an_encoder_has_a_list_of_lengths(translator, extension, tmp_path):
    options = {"state": 16, "chunk": 1, "dims": {"heard": [12, 4]}, "precision": "fp32"}
    done = pippin.convert(translator, tmp_path / f"m.{extension}", verify=True, **options)
    assert done.json["functions"] == ["encoder_heard_4", "encoder_heard_12", "decoder"]
    model = pippin.load(done.path)
    for length in (12, 3, 7, 4):
        question = RNG.integers(1, tiny_models.WORDS, length)
        got = pippin.generate(model, [3], 6, encoder_inputs={"input_ids": [question]})
        assert got == translation(translator, question, 6)
    with pytest.raises(pippin.BadInputError, match="13 tokens, and the model takes at most 12"):
        pippin.generate(model, [3], 6, encoder_inputs={"input_ids": [[1] * 13]})


def test_lengths_need_a_decoder_with_a_mask(tmp_path):
    folder = tiny_models.save_encoder_decoder(tmp_path / "export")
    with pytest.raises(pippin.UnsupportedError, match="no mask for its encoder's padding"):
        pippin.convert(folder, tmp_path / "m.mlpackage", state=16, dims={"frames": [4, 8]})


def test_an_encoder_decoder_answers_a_prompt(translator, tmp_path):
    package, texts = tmp_path / "m.mlpackage", tmp_path / "texts"
    texts.mkdir()
    (texts / "short.txt").write_text(text_of(range(5, 12)))
    command("convert", translator, "--task", "auto", "--inputs", texts, "-o", package)
    [result] = pippin_json("run", package, "--prompt", "w7 w8 w9", "--max-tokens", "4")["results"]
    assert result["tokens"] == translation(translator, [7, 8, 9], 4)


def test_a_decoder_is_judged_on_its_replies(translator, tmp_path):
    texts, questions = tmp_path / "texts", [[5, 6, 7], [20, 9], [40, 41, 42, 43]]
    texts.mkdir()
    for number, question in enumerate(questions):
        (texts / f"{number}.txt").write_text(text_of(question))
    options = {"task": "auto", "state": 8, "dims": {"heard": [4, 12]}, "inputs": texts}
    done = pippin.convert(translator, tmp_path / "m.mlpackage", verify=True, **options)
    trials = [trial for trial in done.verification.json["trials"] if trial["kind"] != "seeded"]
    assert [(trial["kind"], trial["draws"]) for trial in trials] == [
        *[("given", 1)] * 3,
        ("reply", 3 * 8),
    ]

    # In this source, only the state that the encoder leaves for the decoder differs.
    doubled = tiny_models.FIRST_STEP.replace("keys = ", "half = ").replace(
        '"present.0.encoder.key" =', 'keys = Add(half, half) "present.0.encoder.key" ='
    )
    tiny_models.save(translator / "decoder_model.onnx", doubled)
    with pytest.raises(Refused) as refusal:
        command("verify", translator, done.path, "--inputs", texts)
    assert refusal.value.status == 1


def test_replies_are_to_samples_that_were_kept_back(translator, tmp_path):
    usual, kept_back = [5, 6, 7], [40, 41]
    stop = translation(translator, kept_back, 1)
    assert stop[0] not in translation(translator, usual, 8)
    settings = {"decoder_start_token_id": 3, "eos_token_id": stop}
    (translator / "generation_config.json").write_text(json.dumps(settings))
    texts = tmp_path / "texts"
    texts.mkdir()
    for number, question in enumerate([usual] * 10 + [kept_back] * 2):
        (texts / f"{number:02}.txt").write_text(text_of(question))
    options = {"task": "auto", "state": 8, "dims": {"heard": 4}, "weights": "int8", "verify": True}
    done = pippin.convert(translator, tmp_path / "m.mlpackage", inputs=texts, **options)
    trials = done.verification.json["trials"]
    assert [trial["kind"] for trial in trials] == ["fitted"] * 10 + ["given"] * 2 + ["reply"]
    assert trials[-1]["draws"] == 2  # Each of the two replies stops at once.


def test_a_reply_that_breaks_off_is_judged(translator, tmp_path):
    sound = tiny_models.MASKED_STEP
    broken = sound.replace("last = Add(own, context)", "both = Add(own, context) last = Log(both)")
    tiny_models.save(translator / "decoder_with_past_model.onnx", broken)
    options = {"task": "auto", "state": 8, "dims": {"heard": 4}, "precision": "fp32"}
    package = pippin.convert(translator, tmp_path / "m.mlpackage", **options).path
    tiny_models.save(translator / "decoder_with_past_model.onnx", sound)
    (tmp_path / "a.txt").write_text(text_of([5, 6, 7]))
    found = pippin.verify(translator, package, inputs=tmp_path / "a.txt")
    assert not found.passed
    assert [trial["kind"] for trial in found.json["trials"]] == ["given", "reply"]


def test_an_encoder_decoder_writes_about_a_picture(tmp_path):
    folder = tiny_models.save_captioner(tmp_path / "export")
    tiny.save_tokenizer(folder, [f"w{number}" for number in range(tiny_models.WORDS)])
    pixels, picture = RNG.integers(0, 256, (16, 16, 3), np.uint8), tmp_path / "a.png"
    Image.fromarray(pixels).save(picture)

    package = tmp_path / "m.mlpackage"
    flags = ["--task", "auto", "--precision", "fp32", "--inputs", picture, "--verify"]
    command("convert", folder, *flags, "-o", package)
    scaled = np.float32(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)
    want = tiny_models.greedy(
        lambda ids: tiny_models.translator_logits(folder, scaled, ids), [3], 6
    )
    [result] = pippin_json("run", package, picture, "--max-tokens", "6")["results"]
    assert result["tokens"] == want
    with pytest.raises(Refused, match="takes a picture, and no text"):
        command("run", package, "--prompt", "w7")


def test_a_text_classifier_carries_its_tokenizer(tmp_path):
    graph = """(int64[1,3] input_ids) => (float[1,32] logits) {
        words = Gather(table, input_ids) logits = ReduceSum<keepdims=0>(words, second) }"""
    source = tiny_models.save(tmp_path / "export/model.onnx", graph)
    labels = {number: f"topic {number}" for number in range(32)}
    kind = ["TinyForSequenceClassification"]
    describe(source.parent, tiny_models.WORDS, architectures=kind, id2label=labels)
    package, text = tmp_path / "m.mlpackage", tmp_path / "a.txt"
    text.write_text(text_of([5, 6, 7]))
    command("convert", source.parent, "--task", "auto", "--precision", "fp32", "-o", package)
    [result] = pippin_json("run", package, text)["results"]
    (logits,) = ort_run(source, np.int64([[5, 6, 7]]))
    assert result["labels"][0]["label"] == labels[logits.argmax()]


def test_an_embedder_takes_text_files(tmp_path):
    graph = tiny_models.EMBEDDER.replace(
        "attention_mask)", "attention_mask, int64[batch,sequence_length] token_type_ids)"
    ).replace(
        "x = Add(word, place)", "kind = Gather(segments, token_type_ids) x = Sum(word, place, kind)"
    )
    source = tiny_models.save(tmp_path / "export/model.onnx", graph)
    describe(source.parent, tiny_models.WORDS, architectures=["TinyModel"])
    package, texts = tmp_path / "m.mlpackage", tmp_path / "texts"
    texts.mkdir()
    tokens = {"a": [5, 6, 7], "b": range(10, 16), "c": range(20, 31)}
    for name, ids in tokens.items():
        (texts / f"{name}.txt").write_text(text_of(ids))
    flags = ["--dim", "sequence_length=4,8", "--post", "mean_pool", "--role", "attention_mask=mask"]
    command(
        "convert",
        source.parent,
        "--task",
        "auto",
        *flags,
        "--inputs",
        texts,
        "--verify",
        "-o",
        package,
    )
    done = command("run", package, "--inputs", texts, "-o", tmp_path / "y.npz")
    assert "c.txt has 11 tokens, of which the model takes the first 8" in done.stderr
    [vectors] = np.load(tmp_path / "y.npz").values()
    for vector, ids in zip(vectors, tokens.values(), strict=True):
        kept = np.int64([ids])[:, :8]
        assert_close(
            vector, ort_run(source, kept, np.ones_like(kept), 0 * kept)[0].mean(1), atol=1e-2
        )


def test_a_vision_language_folder_is_one_package(tmp_path):
    graph = tiny.layered(2).replace("int64[1,now] ids", "float[1,now,32] embedded")
    decoder = tiny.save(
        tmp_path / "export/decoder_model_merged.onnx",
        graph.replace("embedded = Gather(table, ids)", ""),
    )
    folder = decoder.parent
    lookup = "(int64[batch,now] ids) => (float[batch,now,32] rows) { rows = Gather(table, ids) }"
    table = tiny.save(folder / "embed_tokens.onnx", lookup)
    patches = """(float[batch,3,16,16] pixels) => (float[batch,4,32] features) {
        maps = Conv<strides=[8,8]>(pixels, w) lines = Reshape(maps, flat)
        features = Transpose<perm=[0,2,1]>(lines) }"""
    weights = {"w": np.float32(RNG.normal(size=(32, 3, 8, 8)) / 8), "flat": np.int64([0, 32, 4])}
    vision = save_model(folder / "vision_encoder.onnx", patches, **weights)
    describe(
        folder,
        tiny.WORDS,
        architectures=["TinyForConditionalGeneration"],
        image_token_id=IMAGE_TOKEN,
    )

    options = {"task": "auto", "state": 32, "chunk": [1, 4], "precision": "fp32", "verify": True}
    done = pippin.convert(folder, tmp_path / "m.mlpackage", **options)
    assert done.json["functions"] == [
        "decoder_chunk_4",
        "decoder_chunk_1",
        "embed_tokens",
        "vision_encoder",
    ]

    def answer(prompt, features):
        rows = ort_run(table, np.int64([prompt]))[0]
        rows[0, np.equal(prompt, IMAGE_TOKEN)] = features
        made = []
        for _ in range(5):
            empty = [np.zeros((1, 1, 0, 16), np.float32)] * 4
            made.append(int(ort_run(decoder, rows, *empty)[0][0, -1].argmax()))
            rows = np.concatenate([rows, ort_run(table, np.int64([made[-1:]]))[0]], 1)
        return made

    model, pixels = pippin.load(done.path), np.float32(RNG.normal(size=(1, 3, 16, 16)))
    prompt = [1, 2, *[IMAGE_TOKEN] * 4, 7]
    got = pippin.generate(model, prompt, 5, encoder_inputs={"pixels": pixels})
    assert got == answer(prompt, ort_run(vision, pixels)[0][0])
    with pytest.raises(pippin.BadInputError, match="needs 4 tokens 49 in the prompt, which has 1"):
        pippin.generate(model, [1, IMAGE_TOKEN], 5, encoder_inputs={"pixels": pixels})
    [result] = pippin_json("run", done.path, "--prompt", "w7 w8", "--max-tokens", "5")["results"]
    assert result["tokens"] == answer([7, 8], 0)
