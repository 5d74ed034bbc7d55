"""Converts tiny models, notes what they should give, and runs the Swift package's tests on them.

Greedy tokens are onnxruntime's, and Pippin's C++ must give the same. Sampled ones are the C++'s.
Further arguments go to `swift test`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import executor
import numpy as np

import pippin
import tiny_decoders
import tiny_models
import token_rules
from cli import ROOT
from small_onnx import ort_run, save_model

CAPACITY = 24
SAMPLINGS = [{"temperature": 2.0}, {"top_k": 3}, {"top_p": 0.6}, {"top_k": 9, "top_p": 0.9}]
RNG = np.random.default_rng(0)
Json = dict[str, Any]


def tensor(array: np.ndarray) -> Json:
    return {"shape": array.shape, "values": array.ravel().tolist()}


def decoder_case(
    source: Path,
    package: Path,
    greedy: Callable[[list[int], int], list[int]],
    heard: dict[str, np.ndarray],
    **options: Any,
) -> Json:
    pippin.convert(source, package, state=CAPACITY, chunk=[1, 8], precision="fp32", **options)
    model = pippin.load(package)
    conversation = pippin.Conversation(model, encoder_inputs=heard)

    def text(prompt: list[int], count: int | None, **settings: Any) -> Json:
        tokens = list(conversation.stream(prompt, count, **settings))
        if "seed" not in settings:
            assert tokens == greedy(prompt, len(tokens)), package
        request = {"prompt": prompt, "max_tokens": count} | settings
        return request | {"tokens": tokens, "ending": conversation.ending}

    start = greedy([5, 6], 4)
    texts = [
        text([5, 6], 4),
        text([5, 6, *start, 9], 4),  # It goes on,
        text([5, 6, start[0], 30], 4),  # and goes back.
        text([5], 4),
        text(list(range(11)), 3),  # A whole chunk, and a padded one.
        text([3] * 20, None),  # No longer chunk fits at the end of the state.
        text([5, 6], 9, stop=[start[2]]),
    ]
    texts += [text([4], 8, seed=seed, **limits) for seed, limits in enumerate(SAMPLINGS)]
    return {"texts": texts, "encoder_inputs": {name: tensor(x) for name, x in heard.items()}}


def decoder_cases(folder: Path) -> dict[str, Json]:
    layers = " ".join(f"m{i} = MatMul(h{i}, layer_{i}) h{i + 1} = Tanh(m{i})" for i in range(12))
    deep = {"after": f"h0 = Identity(sum) {layers} out = Add(h12, sum)"}
    kinds = {
        "plain": (tiny_decoders.spelled(), {"rename": {"ids": "tokens", "logits": "scores"}}),
        "hybrid": (tiny_decoders.spelled(**tiny_decoders.CONVOLUTION), {}),
        "windows": (tiny_decoders.layered(4, windowed=[0, 2]), {}),
        "prompts": (tiny_decoders.layered(2), {"last_logits": True}),
        "split": (tiny_decoders.spelled(**deep, **tiny_decoders.CONVOLUTION), {"max_part": "60kB"}),
    }
    cases = {}
    for name, (graph, options) in kinds.items():
        source = tiny_decoders.save(folder / f"{name}.onnx", graph)

        def greedy(prompt: list[int], count: int, source: Path = source) -> list[int]:
            return tiny_decoders.greedy(source, prompt, count)

        cases[name] = decoder_case(source, folder / f"{name}.mlpackage", greedy, {}, **options)
    assert (folder / "split_2.mlpackage").exists()
    return cases


def rules_case(folder: Path) -> Json:
    plain = tiny_decoders.greedy(token_rules.save(folder / "rules", {}), [5, 6], 3)
    rules = token_rules.each_with_an_effect(plain) | {"repetition_penalty": 1.3}
    source = token_rules.save(folder / "rules", rules)
    options = {"state": CAPACITY, "chunk": [1, 8], "precision": "fp32"}
    pippin.convert(source, folder / "rules.mlpackage", task="generate", **options)
    texts = []
    for prompt in ([5, 6], [5], [5, 6, plain[0]], [9, 9, 9]):
        stop = token_rules.greedy(source, prompt, 12, rules)[2::6]
        tokens = token_rules.greedy(source, prompt, 16, rules, stop)
        ending = "stop_token" if tokens[-1] in stop else "max_tokens"
        request = {"prompt": prompt, "max_tokens": 16, "stop": stop}
        texts.append(request | {"tokens": tokens, "ending": ending})
    return {"texts": texts, "encoder_inputs": {}}


def encoder_decoder_case(folder: Path) -> Json:
    source = tiny_models.save_encoder_decoder(folder / "export")
    features = np.float32(RNG.normal(size=(1, 80, 10)))

    def logits_of(ids: list[int]) -> np.ndarray:
        return tiny_models.translator_logits(source, features, ids)

    return decoder_case(
        source,
        folder / "speech.mlpackage",
        lambda prompt, count: tiny_models.greedy(logits_of, prompt, count),
        {"input_features": features},
        dims={"frames": 10},
    )


def translator_case(folder: Path) -> Json:
    """The question is padded to the encoder's shorter length, and the decoder takes the longer."""
    source, question = tiny_models.save_translator(folder / "translator"), [7, 8, 9]

    def logits_of(ids: list[int]) -> np.ndarray:
        return tiny_models.answer_logits(source, question, ids)

    return decoder_case(
        source,
        folder / "translator.mlpackage",
        lambda prompt, count: tiny_models.greedy(logits_of, prompt, count),
        {"input_ids": np.int64([[*question, 0]]), "attention_mask": np.int64([[1, 1, 1, 0]])},
        dims={"heard": [4, 12]},
    )


def stream_case(folder: Path) -> Json:
    graph = """(float[1,4] frame, float[1,4] memory) => (float[1,4] level, float[1,4] next) {
        kept = MatMul(memory, w) sum = Add(kept, frame) next = Tanh(sum) level = Neg(sum) }"""
    source = save_model(folder / "stream.onnx", graph, w=np.float32(RNG.normal(size=(4, 4)) / 2))
    pippin.convert(source, folder / "stream.mlpackage", carry={"memory": "next"})
    memory, steps = np.zeros((1, 4), np.float32), []
    for frame in np.float32(RNG.normal(size=(5, 1, 4))):
        level, memory = ort_run(source, frame, memory)
        steps.append({"input": tensor(frame), "output": tensor(level)})
    return {"steps": steps}


def embedder_case(folder: Path) -> Json:
    source = tiny_models.save(folder / "embedder.onnx", tiny_models.EMBEDDER)
    lengths = {"sequence_length": [4, 8]}
    pippin.convert(source, folder / "embedder.mlpackage", dims=lengths, post="mean_pool")
    steps = []
    for length in (3, 8, 5):
        ids = RNG.integers(0, tiny_models.WORDS, (1, length))
        mean = ort_run(source, ids, np.ones_like(ids))[0].mean(1)
        steps.append({"input": tensor(ids), "output": tensor(mean)})
    return {"steps": steps}


def main() -> int:
    scratch = ROOT / "build-swift"
    scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        cases = decoder_cases(folder) | {
            "rules": rules_case(folder),
            "speech": encoder_decoder_case(folder),
            "translator": translator_case(folder),
            "stream": stream_case(folder),
            "embedder": embedder_case(folder),
        }
        for model, case in cases.items():
            (folder / f"{model}.json").write_text(json.dumps(case))
        if sys.platform != "darwin":
            executor.serve(folder)
        command = [ROOT / "tools/swift.sh", "test", "--scratch-path", scratch, *sys.argv[1:]]
        return subprocess.run(command, env=os.environ | {"PIPPIN_SWIFT_CASES": name}).returncode


if __name__ == "__main__":
    sys.exit(main())
