"""Greedy decoding, on token ids."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pippin._core import BadInputError
from pippin._model import Model
from pippin._results import Port


def _step(ports: list[Port], ids: Sequence[int], past: int) -> dict[str, Any]:
    """A decoder that was converted without `chunk` also takes its mask and its positions."""
    places = np.arange(past, past + len(ids))
    feeds: dict[str, Any] = {"past_length": [past]}
    for port in ports:
        if "encoder" in port.name or port.name in feeds:
            continue
        if "mask" in port.name:
            feeds[port.name] = np.ones((1, past + len(ids)), np.int32)
        elif "position" in port.name:
            feeds[port.name] = places if port.name == "cache_position" else places[None]
        else:
            feeds[port.name] = [list(ids)]
    return feeds


def generate(
    model: Model,
    prompt: Sequence[int],
    max_tokens: int,
    *,
    stop: Collection[int] = (),
    encoder_inputs: Mapping[str, Any] | None = None,
) -> list[int]:
    """The likeliest tokens after `prompt`, one by one, up to and with the first one in `stop`.

    `model` was converted with `state`. An encoder-decoder first runs on `encoder_inputs`, and its
    prompt is what starts the decoder.
    """
    function = None if encoder_inputs is None else "decoder"
    ports = model.inputs_of(function)
    names = [port.name for port in ports]
    if "past_length" not in names:
        raise BadInputError(
            "this takes a decoder that was converted with state=512, say, and for an "
            "encoder-decoder also `encoder_inputs`"
        )
    if len(prompt) == 0:
        raise BadInputError("the prompt needs at least one token")

    context = {}
    if encoder_inputs is not None:
        model.predict(encoder_inputs, signature="encoder")
        context = {f"encoder_{n}": x for n, x in encoder_inputs.items() if f"encoder_{n}" in names}

    tokens: list[int] = []
    ids, past = list(prompt), 0
    while len(tokens) < max_tokens and not (tokens and tokens[-1] in stop):
        outputs = model.predict(_step(ports, ids, past) | context, signature=function)
        past, ids = past + len(ids), [int(next(iter(outputs.values()))[0, -1].argmax())]
        tokens += ids
    return tokens
