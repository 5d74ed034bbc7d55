"""Greedy generation under transformers' settings, in NumPy.

tests/pytorch/test_generation.py compares Pippin with transformers itself.
"""

import json

import numpy as np

import tiny_decoders as tiny


def save(folder, rules):
    """A folder for the task `generate`, and the path of its model."""
    source = tiny.save(folder / "model.onnx", tiny.spelled())
    tiny.save_tokenizer(folder, [f"w{number}" for number in range(tiny.WORDS)])
    (folder / "generation_config.json").write_text(json.dumps(rules))
    return source


def _banned(rules, text, made, stop):
    prompt_length = len(text) - made
    first_choice = int("forced_bos_token_id" in rules and prompt_length == 1)
    banned = list(rules.get("suppress_tokens", []))
    if made == first_choice:
        banned += rules.get("begin_suppress_tokens", [])
    if made < rules.get("min_new_tokens", rules.get("min_length", 0) - prompt_length):
        banned += stop
    size = rules.get("no_repeat_ngram_size", len(text) + 1)
    ngrams = [text[first : first + size] for first in range(len(text) - size + 1)]
    for *start, last in ngrams + rules.get("bad_words_ids", []):
        if not start or text[-len(start) :] == start:
            banned.append(last)
    return banned


def greedy(source, prompt, count, rules, stop=()):
    text, penalty = list(prompt), np.float32(rules.get("repetition_penalty", 1))
    for made in range(count):
        logits = tiny.logits_of(source, text)[-1]
        logits[text] = np.minimum(logits[text] * penalty, logits[text] / penalty)
        logits[_banned(rules, text, made, stop)] = -np.inf
        is_forced = len(text) == 1 and "forced_bos_token_id" in rules
        text.append(rules["forced_bos_token_id"] if is_forced else int(logits.argmax()))
        if text[-1] in stop:
            break
    return text[len(prompt) :]


def each_with_an_effect(plain):
    """By name, rules that change a text whose plain tokens are these, and whose third stops it."""
    return {
        "repetition_penalty": 30.0,
        "no_repeat_ngram_size": 2,
        "min_length": 9,
        "min_new_tokens": 3,
        "forced_bos_token_id": plain[0] + 1,
        "bad_words_ids": [plain[:2]],
        "suppress_tokens": [plain[1]],
        "begin_suppress_tokens": [plain[0]],
    }
