"""Conversations, sampling and their ends, on token ids."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pippin
import tiny_decoders as tiny


@pytest.fixture(scope="module", params=[{}, tiny.CONVOLUTION], ids=["plain", "hybrid"])
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    source = tiny.save(folder / "m.onnx", tiny.spelled(**request.param))
    done = pippin.convert(source, folder / "m.mlpackage", state=24, chunk=[1, 8], precision="fp32")
    return source, pippin.load(done.path)


def test_conversations_own_their_state(pair):
    source, model = pair
    prompts = [[1, 2, 3], [40, 7]]
    streams = [pippin.Conversation(model).stream(prompt, 8) for prompt in prompts]
    in_turn = list(zip(*streams, strict=True))
    wanted = [tiny.greedy(source, prompt, 8) for prompt in prompts]
    assert np.transpose(in_turn).tolist() == wanted
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda p: pippin.generate(model, p, 8), prompts * 4)) == wanted * 4


def test_a_text_may_go_on_or_go_back(pair):
    source, model = pair
    conversation = pippin.Conversation(model)
    first = list(conversation.stream([5, 6], 4))
    for prompt in ([5, 6, *first, 9], [5, 6, first[0], 30], [5]):
        assert list(conversation.stream(prompt, 4)) == tiny.greedy(source, prompt, 4)
        assert conversation.ending == "max_tokens"


def test_what_was_made_is_kept_at_the_capacity(pair):
    source, model = pair
    conversation = pippin.Conversation(model)
    assert list(conversation.stream([3] * 20)) == tiny.greedy(source, [3] * 20, 5)
    assert conversation.ending == "capacity"


@pytest.mark.parametrize("limits", [{"temperature": 2.0}, {"top_k": 3}, {"top_p": 0.6}])
def test_draws_follow_the_probabilities(pair, limits):
    source, model = pair
    shares = np.exp(tiny.logits_of(source, [4])[-1] / limits.get("temperature", 1))
    order = np.argsort(-shares)
    shares[order[limits.get("top_k", len(order)) :]] = 0
    before = np.cumsum(shares[order]) - shares[order]
    shares[order[before >= limits.get("top_p", 1) * shares.sum()]] = 0
    draws = [pippin.generate(model, [4], 1, seed=seed, **limits)[0] for seed in range(600)]
    counts = np.bincount(draws, minlength=tiny.WORDS)
    assert not counts[shares == 0].any()
    np.testing.assert_allclose(counts / len(draws), shares / shares.sum(), atol=0.06)
    assert pippin.generate(model, [4], 1, seed=7, **limits) == [draws[7]]


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ([], {}, "at least one token"),
        ([1] * 25, {}, "25 tokens does not fit"),
        ([50], {}, "no token 50"),
        ([1], {"temperature": -1.0}, "temperature"),
        ([1], {"top_k": 0}, "top_k"),
        ([1], {"top_p": 0.0}, "top_p"),
    ],
)
def test_bad_requests(pair, prompt, options, cause):
    with pytest.raises(pippin.BadInputError, match=cause):
        pippin.generate(pair[1], prompt, 3, **options)
