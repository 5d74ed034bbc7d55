"""Exports an encoder and its decoder as the three files that Optimum would write."""

from pathlib import Path
from typing import Any

import torch
from transformers.cache_utils import EncoderDecoderCache

from pippin._core import UnsupportedError
from pippin._torch import caches
from pippin._torch.comparison import Comparison, agreement
from pippin._torch.export import Export
from pippin._torch.modules import telling_lines
from pippin._torch.ports import Tensors
from pippin._torch.sizes import Axes
from pippin._torch.tracing import Trace, trace

_ENCODED = "encoder_hidden_states"
_MASK = "encoder_attention_mask"
_TEXT_LENGTH = "encoder_sequence_length"
_PROMPT, _TOKENS = 3, 6
_TRACED_TEXT, _CHECKED_TEXT = 11, 17


class _Encoder(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.module = model.get_encoder()

    def forward(self, tensors: Tensors) -> Tensors:
        return {"last_hidden_state": self.module(**tensors).last_hidden_state}


class _Decoder(torch.nn.Module):
    """The first step takes the encoder's result. A later one takes its keys and values."""

    def __init__(self, model: Any, width: int) -> None:
        super().__init__()
        self.module = model
        self.width = width

    def forward(self, tensors: Tensors) -> Tensors:
        own, cross = caches.cache_from(tensors, "decoder."), caches.cache_from(tensors, "encoder.")
        encoded = tensors.get(_ENCODED)
        if encoded is None:  # Only its length is read.
            encoded = torch.zeros(1, cross.get_seq_length(), self.width)
        logits = self.module(
            encoder_outputs=(encoded,),
            attention_mask=tensors.get(_MASK),
            decoder_input_ids=tensors["input_ids"],
            use_cache=True,
            **{caches.cache_keyword(self.module): EncoderDecoderCache(own, cross)},
        ).logits
        results = {"logits": logits} | caches.cache_ports(own, caches.PRESENT, "decoder.")
        if _ENCODED in tensors:
            results |= caches.cache_ports(cross, caches.PRESENT, "encoder.")
        return results


def _source(model: Any, length: int, generator: torch.Generator) -> Tensors:
    config = model.config
    if model.main_input_name == "input_ids":
        return {
            "input_ids": torch.randint(config.vocab_size, (1, length), generator=generator),
            "attention_mask": (torch.arange(length) < length - 2).long()[None],
        }
    if config.model_type == "whisper":
        shape = (1, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": torch.randn(shape, generator=generator) / 2}
    raise UnsupportedError(
        f"of encoders with decoders, Pippin exports Whisper and those for text, not "
        f"{type(model).__name__}; export it with Optimum, and convert that folder"
    )


def _mask_of(source: Tensors) -> Tensors:
    return {_MASK: source["attention_mask"]} if "attention_mask" in source else {}


def _trace_all(model: Any, source: Tensors, tokens: torch.Tensor, folder: Path) -> list[Trace]:
    mask = _mask_of(source)
    encoder = _Encoder(model)
    encoded = encoder(source)["last_hidden_state"]
    length = _TEXT_LENGTH if mask else encoded.shape[1]
    decoder = _Decoder(model, encoded.shape[2])
    first = {"input_ids": tokens[:, :_PROMPT], _ENCODED: encoded} | mask
    past = caches.as_past(decoder(first))
    later = {"input_ids": tokens[:, _PROMPT : _PROMPT + 1]} | mask | past

    text_axes: dict[str, Axes] = {port: (1, length) for port in source if mask}
    first_axes: dict[str, Axes] = {
        "input_ids": (1, "decoder_sequence_length"),
        _ENCODED: (1, length, encoded.shape[2]),
        _MASK: (1, length),
    }
    cross = {port: x for port, x in past.items() if ".encoder." in port}
    later_axes: dict[str, Axes] = {_MASK: (1, length)}
    later_axes |= caches.cache_axes(past, "past_sequence_length") | caches.cache_axes(cross, length)
    return [
        trace(encoder, source, text_axes, folder / "encoder_model.onnx"),
        trace(decoder, first, first_axes, folder / "decoder_model.onnx"),
        trace(decoder, later, later_axes, folder / "decoder_with_past_model.onnx"),
    ]


def export_encoder_decoder(model: Any, folder: Path) -> Export:
    """The reference is PyTorch's result for all tokens at once, without a cache."""
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(model.config.vocab_size, (1, _TOKENS), generator=generator)
    source = _source(model, _CHECKED_TEXT, generator)
    whole = model(**source, decoder_input_ids=tokens, use_cache=False)
    traces = _trace_all(model, _source(model, _TRACED_TEXT, generator), tokens, folder)

    encoder, first, later = map(Comparison, traces)
    with telling_lines(traces[0]):
        results = encoder.run(source, {"last_hidden_state": whole.encoder_last_hidden_state})
    with telling_lines(traces[1]):
        inputs = {"input_ids": tokens[:, :_PROMPT], _ENCODED: results["last_hidden_state"]}
        results = first.run(inputs | _mask_of(source), {"logits": whole.logits[:, :_PROMPT]})
    past = caches.as_past(results)
    with telling_lines(traces[2]):
        for place in range(_PROMPT, _TOKENS):
            inputs = {"input_ids": tokens[:, place : place + 1]} | _mask_of(source) | past
            past |= caches.as_past(
                later.run(inputs, {"logits": whole.logits[:, place : place + 1]})
            )
    lines = traces[0].lines | traces[1].lines | traces[2].lines
    return Export(str(folder), notices=agreement(encoder, first, later), lines=lines)
