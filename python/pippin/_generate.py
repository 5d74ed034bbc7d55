"""Greedy decoding, on token ids."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pippin._arrays import to_arrays
from pippin._exit import gate
from pippin._model import Model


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
    with gate.native_call():
        return model._runner.generate(
            [*map(int, prompt)], max_tokens, [*map(int, stop)], to_arrays(encoder_inputs or {})
        )
