"""From text to text: the tokenizer, the template and the stop tokens travel with the model."""

import json
import re
import shlex
import sys
import wave

import numpy as np
import pytest
from PIL import Image

import pippin
import tiny_decoders as tiny
import tiny_models
from cli import ROOT, Refused, pippin_json
from cli import pippin as command

pytest.importorskip("tokenizers")

WORDS = ["?", "user", "assistant", "system", *(f"w{number}" for number in range(4, tiny.WORDS))]
TEMPLATE = """{% for message in messages %}{{ message.role }} {{ message.content }} {% endfor %}
{% if add_generation_prompt %}assistant{% endif %}"""


@pytest.fixture(autouse=True)
def python_for_the_command(monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)


def export(folder, words=WORDS, template=TEMPLATE, **config):
    source = tiny.save(folder / "export/model.onnx", tiny.spelled())
    tiny.save_tokenizer(source.parent, words)
    config = {"architectures": ["TinyForCausalLM"], "max_position_embeddings": 32} | config
    source.with_name("config.json").write_text(json.dumps(config))
    source.with_name("tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return source


def converted(source, extension="mlpackage", flags=()):
    output = source.parent.with_name(f"m.{extension}")
    command("convert", source.parent, "--task", "auto", "--precision", "fp32", "-o", output, *flags)
    return output


def text_of(tokens):
    return " ".join(WORDS[token] for token in tokens)


@pytest.mark.parametrize("extension", ["mlpackage", "aimodel"])
def test_run_answers_a_prompt(tmp_path, extension):
    source = export(tmp_path)
    want = tiny.greedy(source, [1, 7, 8, 2], 29)
    converted(source, extension)
    model = converted(source, extension)  # It replaces a model that carries files.
    source.with_name("tokenizer.json").unlink()
    done = command("run", model, "--prompt", "w7 w8", "--max-tokens", "5")
    assert done.stdout == text_of(want[:5]) + "\n"
    [result] = pippin_json("run", model, "--prompt", "w7 w8")["results"]
    assert (result["tokens"], result["ending"]) == (want, "capacity")

    again = tmp_path / "again.mlpackage"
    command("convert", model, "--precision", "fp32", "-o", again)
    assert command("run", again, "--prompt", "w7 w8", "--max-tokens", "5").stdout == done.stdout


def test_a_stop_token_ends_the_answer_and_is_not_shown(tmp_path):
    want = tiny.greedy(export(tmp_path), [1, 7, 2], 3)
    model = converted(export(tmp_path, eos_token_id=[want[2]]))
    assert command("run", model, "--prompt", "w7").stdout.strip() == text_of(
        want[: want.index(want[2])]
    )


def test_a_chat_keeps_its_messages(tmp_path):
    source = export(tmp_path)
    chat = pippin.Chat(pippin.load(converted(source)), system="w9")
    first = tiny.greedy(source, [3, 9, 1, 7, 2], 3)
    assert "".join(chat.stream("w7", 3)) == text_of(first)
    assert chat.send("w8", 4) == text_of(tiny.greedy(source, [3, 9, 1, 7, 2, *first, 1, 8, 2], 4))
    assert [message["role"] for message in chat.messages[:3]] == ["system", "user", "assistant"]


def test_text_files_are_samples(tmp_path):
    source = export(tmp_path)
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/long.txt").write_text(text_of(range(4, 50)))
    model = converted(source, flags=["--chunk", "1,8"])
    done = command("verify", source.parent, model, "--inputs", tmp_path / "texts")
    assert "perplexity" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_file_from_windows(tmp_path, encoding):
    source, prompt = export(tmp_path, template=None), tmp_path / "prompt.txt"
    prompt.write_text("w7 w8\r\n", encoding)
    [answer] = pippin_json("run", converted(source), prompt, "--max-tokens", 6)["results"]
    assert answer["tokens"] == tiny.greedy(source, [7, 8], 6)


def test_an_answer_cannot_steer_the_terminal(tmp_path):
    model = converted(export(tmp_path, words=["?", *(f"\x1b[{n}m" for n in range(1, tiny.WORDS))]))
    shown = command("run", model, "--prompt", "hello", "--max-tokens", "6").stdout
    assert "\\x1b[" in shown and "\x1b" not in shown


def test_its_own_text_shows_a_fault_at_late_positions(tmp_path):
    source = export(tmp_path, max_position_embeddings=256)
    output = converted(source)
    done = command("verify", source.parent, output, "--verbose")
    assert "the model wrote it" in done.stdout

    mask = """later = Greater(seen, rows) earlier = Less(seen, rows)
        limit = Constant<value_int=150>() late = Greater(rows, limit)
        forgotten = And(late, earlier) hidden = Or(later, forgotten)"""
    tiny.save(source, tiny.spelled(mask=mask))
    assert pippin.verify(source.parent, output).status == "differs"


def test_the_seeded_text_fills_the_state(tmp_path):
    source = export(tmp_path, max_position_embeddings=200)
    done = command("verify", source.parent, converted(source), "--verbose")
    assert "a text of 200 positions" in done.stdout


def test_a_template_runs_in_a_sandbox(tmp_path):
    model = converted(export(tmp_path, template="{{ messages.__class__.__mro__ }}"))
    with pytest.raises(Refused, match="the chat template fails.*unsafe"):
        command("run", model, "--prompt", "w7")


def test_a_missing_tokenizer_is_named(tmp_path):
    source = export(tmp_path)
    source.with_name("tokenizer.json").unlink()
    with pytest.raises(Refused, match="no tokenizer.json"):
        converted(source)
    command("convert", source, "--state", "16", "-o", tmp_path / "m.mlpackage")
    with pytest.raises(Refused, match="has no tokenizer"):
        command("run", tmp_path / "m.mlpackage", "--prompt", "w7")


def export_whisper(folder, positions):
    tiny_models.save_encoder_decoder(folder)
    tiny.save_tokenizer(folder, ["?", *(f"w{number}" for number in range(1, tiny_models.WORDS))])
    config = {"architectures": ["WhisperForConditionalGeneration"], "num_mel_bins": 80}
    (folder / "config.json").write_text(json.dumps(config | {"max_target_positions": positions}))
    generation = {"decoder_start_token_id": 3, "no_timestamps_token_id": 4}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return folder


def save_sound(path, sound):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.int16(sound * 32768).tobytes())


def test_a_long_recording_is_cut_at_a_pause(tmp_path):
    folder = export_whisper(tmp_path / "whisper", positions=8)
    model = converted(folder / "encoder_model.onnx")
    times = np.arange(40 * 16000) / 16000
    sound = np.sin(times * np.where(times < 26, 2000, 9000)) / 4 * (np.abs(times - 26) > 0.3)
    pieces = {"whole": sound, "first": sound[: 26 * 16000], "second": sound[26 * 16000 :]}
    for name, piece in pieces.items():
        save_sound(tmp_path / f"{name}.wav", piece)
    results = pippin_json("run", model, *(tmp_path / f"{name}.wav" for name in pieces))["results"]
    whole, first, second = (result["text"] for result in results)
    assert whole == first + second and len(first.split()) == 7


def test_a_transcriber_is_verified_on_a_recording(tmp_path):
    folder = export_whisper(tmp_path / "whisper", positions=8)
    save_sound(tmp_path / "talk.wav", np.sin(np.arange(16000)) / 4)
    flags = ["--task", "auto", "--inputs", tmp_path / "talk.wav", "--verify"]
    done = command("convert", folder, *flags, "-o", tmp_path / "m.mlpackage")
    assert "Agrees with the source, on 1 given input and the model's replies" in done.stdout


def test_the_commands_of_the_guide(tmp_path, monkeypatch):
    export(tmp_path, max_position_embeddings=80).parent.rename(tmp_path / "smollm")
    export_whisper(tmp_path / "whisper", positions=8)
    flan = tiny_models.save_translator(tmp_path / "flan")
    tiny.save_tokenizer(flan, WORDS)
    (flan / "config.json").write_text(json.dumps({"architectures": ["T5ForConditionalGeneration"]}))
    (flan / "generation_config.json").write_text(json.dumps({"decoder_start_token_id": 0}))
    tiny.save_tokenizer(tiny_models.save_captioner(tmp_path / "trocr"), WORDS)
    Image.new("RGB", (40, 10), "grey").save(tmp_path / "line.png")
    tiny_models.save(tmp_path / "minilm/model.onnx", tiny_models.EMBEDDER)
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/long.txt").write_text(text_of([*range(4, 50)] * 3))
    save_sound(tmp_path / "talk.wav", np.sin(np.arange(16000)) / 4)
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs/language-models.md").read_text().replace("\\\n", "")
    commands = re.findall(r"^pippin (.*)", guide, re.MULTILINE)
    assert len(commands) >= 6
    for words in commands:
        command(*shlex.split(words))
