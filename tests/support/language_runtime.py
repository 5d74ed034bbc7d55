"""Drives a bundle on Apple's runtime for Linux, as the Swift of apple/coreai-models does.

The assertions are what that Swift demands as it loads a bundle, in both its engines for a `main`.
"""

import asyncio
import json
from pathlib import Path

import numpy as np

# The Swift starts at 256 positions, and doubles that. A tiny model must outgrow its caches too.
FIRST_CAPACITY = 4


def _read_metadata(bundle):
    assert bundle.suffix not in (".aimodel", ".aimodelc")
    metadata = json.loads((bundle / "metadata.json").read_text())
    assert (metadata["metadata_version"], metadata["kind"]) == ("0.2", "llm")
    language = metadata["language"]
    assert isinstance(metadata["name"], str) and isinstance(language["tokenizer"], str)
    assert language["embedded_tokenizer"] and (bundle / "tokenizer/tokenizer.json").is_file()
    [function] = language["function_map"]["main"]
    return bundle / metadata["assets"]["main"], function, language


def _first_states(ports):
    assert 2 <= len(ports.state_names) <= 4
    states = {}
    for index, name in enumerate(ports.state_names):
        held = ports.state_descriptor(name)
        free = [axis for axis, size in enumerate(held.shape) if size < 0]
        if index < 2:
            assert (len(held.shape), free) == (5, [3])
        else:  # With either word in its name, it would be cut back like a cache.
            assert not free and "cache" not in name and "kv" not in name
        assert str(held.dtype) in ("float16", "float32")
        shape = [FIRST_CAPACITY if size < 0 else size for size in held.shape]
        states[name] = np.zeros(shape, str(held.dtype))
    return states


def _grown(cache, total, most):
    size = cache.shape[3]
    while size < total:
        size = min(2 * size, most)
    return np.pad(cache, [(0, 0)] * 3 + [(0, size - cache.shape[3]), (0, 0)])


async def _logits(bundle, batches):
    from coreai.authoring import AIModelAsset
    from coreai.runtime import NDArray

    asset, name, language = _read_metadata(bundle)
    async with AIModelAsset.load(asset).executable() as model:
        function = model.load_function(name)
        ports = function.desc
        tokens_name, positions_name = ports.input_names
        assert {str(ports.input_descriptor(port).dtype) for port in ports.input_names} == {"int32"}
        states, total, rows = _first_states(ports), 0, []
        for batch in batches:
            total += len(batch)
            assert total <= language["max_context_length"]
            for cache in ports.state_names[:2]:
                states[cache] = _grown(states[cache], total, language["max_context_length"])
            held = {state: NDArray(array) for state, array in states.items()}
            inputs = {
                tokens_name: NDArray(np.int32([batch])),
                positions_name: NDArray(np.arange(total, dtype=np.int32)[None]),
            }
            logits = (await function(inputs, held))[ports.output_names[0]].numpy()
            assert logits.dtype == np.float16
            assert logits.shape == (1, len(batch), language["vocab_size"])
            rows.append(np.float32(logits[0]))
            states = {state: np.array(array.numpy()) for state, array in held.items()}
        return np.concatenate(rows)


def logits_of(bundle, batches):
    """[positions, words], for a text that is given as these lists of tokens."""
    return asyncio.run(_logits(Path(bundle), batches))
