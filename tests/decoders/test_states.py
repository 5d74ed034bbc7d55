"""How a decoder's caches lie in its state: stacked, untiled, and no longer than their window."""

import itertools
from collections import Counter

import coremltools
import numpy as np
import pytest

import pippin
import tiny_decoders as tiny
from apple import load_program
from cli import assert_close
from core_ai import needs_core_ai

TEXT = np.random.default_rng(1).integers(0, tiny.WORDS, 40)
CUTS = [0, 3, 14, 15, 16, 29, 39, 40]
OPTIONS = {"state": 40, "chunk": [1, 8], "precision": "fp32", "verify": True}
HALVES = OPTIONS | {"precision": "fp16"}


def states_of(package):
    function = coremltools.utils.load_spec(str(package)).description.functions[0]
    return [tuple(state.type.stateType.arrayType.shape) for state in function.state]


def assert_gives_logits_of(source, package, **options):
    model, want = pippin.load(package, **options), tiny.logits_of(source, TEXT)
    for _ in range(2):  # A past length of 0 starts anew.
        steps = [{"ids": [TEXT[a:b]], "past_length": [a]} for a, b in itertools.pairwise(CUTS)]
        got = np.concatenate([model.predict(step)["logits"][0] for step in steps])
        assert_close(got, want, atol=2e-2)


def test_keys_and_values_are_a_stack_each(tmp_path):
    source, package = tiny.save(tmp_path / "m.onnx", tiny.layered(3)), tmp_path / "m.mlpackage"
    done = pippin.convert(source, package, **HALVES)
    assert states_of(package) == [(3, 1, 40, 32)] * 2
    assert "share" not in str(done) and "past_k0_stack" in str(done)
    assert_gives_logits_of(source, package)
    for function in load_program(package).functions.values():
        kinds = [op.op_type for op in function.operations]
        assert kinds.count("slice_update") == kinds.count("coreml_update_state") == 6


@pytest.mark.parametrize(("precision", "limit"), [("fp16", "500kB"), ("fp32", "900kB")])
def test_each_part_stacks_its_own_layers(precision, limit, tmp_path):
    source, whole = (
        tiny.save(tmp_path / "m.onnx", tiny.layered(6, heavy=True)),
        tmp_path / "m.mlpackage",
    )
    options = {"precision": precision, "verify": True}
    pippin.convert(source, whole, **OPTIONS | options)
    for origin, own in {source: OPTIONS | options, whole: options}.items():
        package = tmp_path / f"from_{origin.suffix[1:]}" / "m.mlpackage"
        package.parent.mkdir()
        pippin.convert(origin, package, max_part=limit, **own)
        parts = [states_of(part) for part in package.parent.iterdir()]
        assert len(parts) > 1 and all(len(states) <= 2 for states in parts)
        assert sum(shape[0] for states in parts for shape in states) == 12
        assert_gives_logits_of(source, package)


@pytest.mark.parametrize(
    "form",
    [tiny.fused(), tiny.layered(1), tiny.layered(1, now="1"), tiny.fused(sinks=", , , sinks")],
    ids=["fused", "spelled", "one token", "sinks"],
)
def test_grouped_heads_read_the_cache_as_it_is(form, tmp_path):
    source, package = tiny.save(tmp_path / "m.onnx", form), tmp_path / "m.mlpackage"
    pippin.convert(source, package, **HALVES)
    for function in load_program(package).functions.values():
        shapes = [value.shape for op in function.operations for value in op.outputs]
        assert max(np.prod(shape) for shape in shapes if shape[-2:] == (40, 16)) == 40 * 16
    assert_gives_logits_of(source, package)


# With each form, how many caches hold how many positions.
WINDOWS = {
    "in a mask": (tiny.layered(4, windowed=[0, 2]), {2: 4, 40: 4}),
    "one token": (tiny.layered(1, windowed=[0], now="1"), {2: 2}),
    "an attribute": (tiny.fused(settings=", local_window_size=12"), {11: 2}),
}


@pytest.mark.parametrize("form", WINDOWS)
def test_a_cache_holds_only_its_window(form, tmp_path):
    graph, counts = WINDOWS[form]
    source, package = tiny.save(tmp_path / "m.onnx", graph), tmp_path / "m.mlpackage"
    pippin.convert(source, package, **OPTIONS)
    assert Counter(shape[2] for shape in states_of(package) for _ in range(shape[0])) == counts
    assert_gives_logits_of(source, package)

    # A window cannot be cut back, so a text that leaves the last one is computed anew.
    conversation = pippin.Conversation(pippin.load(package))
    for prompt in (TEXT[:30], [*TEXT[:14], 7]):
        assert list(conversation.stream(prompt, 3)) == tiny.greedy(source, prompt, 3)


@needs_core_ai
def test_windows_and_last_logits_on_core_ai(tmp_path):
    source = tiny.save(tmp_path / "m.onnx", tiny.layered(2, windowed=[0]))
    done = pippin.convert(source, tmp_path / "m.aimodel", last_logits=True, **OPTIONS)
    assert_gives_logits_of(source, done.path, engine="coreai")
    model = pippin.load(done.path, engine="coreai")
    assert pippin.generate(model, TEXT[:11], 3) == tiny.greedy(source, TEXT[:11], 3)


@pytest.mark.parametrize(
    "form", [tiny.layered(2), tiny.spelled(now="1", **tiny.CONVOLUTION)], ids=["plain", "hybrid"]
)
def test_a_prompt_gives_its_last_logits_alone(form, tmp_path):
    source, package = tiny.save(tmp_path / "m.onnx", form), tmp_path / "m.mlpackage"
    done = pippin.convert(source, package, last_logits=True, **OPTIONS)
    assert done.json["functions"] == ["chunk_8", "chunk_1", "prompt_8"]
    operations = load_program(package).functions["prompt_8"].operations
    results = [value.shape for op in operations if op.op_type != "const" for value in op.outputs]
    assert {np.prod(shape) for shape in results if shape[-1:] == (tiny.WORDS,)} == {tiny.WORDS}

    assert_gives_logits_of(source, package)
    model, want = pippin.load(package), tiny.logits_of(source, TEXT)
    for first, end in itertools.pairwise(CUTS):
        got = model.predict(
            {"ids": [TEXT[first:end]], "past_length": [first]}, signature="prompt_8"
        )
        assert_close(got["logits"][0], want[end - 1 : end], atol=2e-2)
    padded = {"ids": [TEXT[:8]], "past_length": [0], "new_length": [1]}
    assert_close(model.predict(padded, signature="prompt_8")["logits"][0], want[:1], atol=2e-2)
    assert pippin.verify(source, package, inputs=[{"ids": TEXT[None]}]).passed
    assert pippin.generate(model, TEXT[:37], 3) == tiny.greedy(source, TEXT[:37], 3)
