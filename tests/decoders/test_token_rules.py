"""The task `generate` chooses each token under the rules that the model's publisher gave."""

import json

import pytest

import pippin
import tiny_decoders as tiny
import token_rules

pytest.importorskip("tokenizers")

PROMPT, COUNT = [5], 20
OPTIONS = {"task": "generate", "state": 32, "precision": "fp32"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "m.mlpackage"


@pytest.fixture
def plain(tmp_path):
    return tiny.greedy(token_rules.save(tmp_path, {}), PROMPT, COUNT)


@pytest.mark.parametrize("name", token_rules.each_with_an_effect([0, 0]))
def test_each_rule(name, plain, tmp_path, out):
    rules = {name: token_rules.each_with_an_effect(plain)[name]}
    stop = [plain[2]] if name.startswith("min_") else []
    source = token_rules.save(tmp_path, rules)
    want = token_rules.greedy(source, PROMPT, COUNT, rules, stop)
    assert want != plain[: len(want)]
    pippin.convert(source, out, **OPTIONS)
    assert pippin.generate(pippin.load(out), PROMPT, COUNT, stop=stop) == want


@pytest.mark.parametrize(("extension", "part"), [("mlpackage", "20kB"), ("aimodel", "none")])
def test_the_rules_stay_with_the_model(extension, part, plain, tmp_path):
    rules = token_rules.each_with_an_effect(plain)
    source = token_rules.save(tmp_path / "export", rules)
    first = pippin.convert(source, tmp_path / f"m.{extension}", max_part=part, **OPTIONS)
    assert (tmp_path / "m_2.mlpackage").exists() == (part != "none")
    again = pippin.convert(first.path, tmp_path / "again.mlpackage", precision="fp32")
    want = token_rules.greedy(source, PROMPT, COUNT, rules)
    for path in (first.path, again.path):
        assert pippin.generate(pippin.load(path), PROMPT, COUNT) == want


def test_a_model_without_a_task_has_no_rules(plain, tmp_path, out):
    source = token_rules.save(tmp_path, {"suppress_tokens": plain})
    pippin.convert(source, out, state=32, precision="fp32")
    assert pippin.generate(pippin.load(out), PROMPT, COUNT) == plain


@pytest.mark.parametrize("name", ["genai_config.json", "config.json"])
def test_rules_in_another_file(name, plain, tmp_path, out):
    rules = {"suppress_tokens": plain[:1], "bad_words_ids": None}
    (tmp_path / "generation_config.json").unlink()
    (tmp_path / name).write_text(json.dumps({"search": rules} if "genai" in name else rules))
    pippin.convert(tmp_path / "model.onnx", out, **OPTIONS)
    assert pippin.generate(pippin.load(out), PROMPT, 1) != plain[:1]


def test_notices_name_the_settings(tmp_path, out):
    settings = {"num_beams": 4, "min_length": 3, "guidance_scale": 1.0, "repetition_penalty": 1}
    done = pippin.convert(token_rules.save(tmp_path, settings), out, **OPTIONS)
    assert "generation follows the source's min_length" in done.notices
    assert any("does not follow the source's num_beams, so" in notice for notice in done.notices)


@pytest.mark.parametrize(
    "rules",
    [{"repetition_penalty": 0}, {"min_length": "9"}, {"bad_words_ids": [[]]}, {"bad_words_ids": 3}],
)
def test_a_bad_rule_is_named(rules, tmp_path, out):
    with pytest.raises(pippin.BadInputError, match=next(iter(rules))):
        pippin.convert(token_rules.save(tmp_path, rules), out, **OPTIONS)
