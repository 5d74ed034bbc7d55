"""Exports an encoder and its decoder as three files, under Optimum's names."""

from pathlib import Path
from typing import Any

import torch
from transformers.cache_utils import EncoderDecoderCache

from pippin._core import UnsupportedError
from pippin._torch import caches
from pippin._torch.comparison import Comparison, agreement
from pippin._torch.encoders import picture_shape
from pippin._torch.engine import Functions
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


def _decode(model: Any, tensors: Tensors, encoded: torch.Tensor) -> tuple[torch.Tensor, Any, Any]:
    """The logits, and the caches of the self-attention and of the cross-attention."""
    own, cross = caches.cache_from(tensors, "decoder."), caches.cache_from(tensors, "encoder.")
    results = model(
        encoder_outputs=(encoded,),
        attention_mask=tensors.get(_MASK),
        decoder_input_ids=tensors["input_ids"],
        use_cache=True,
        **{caches.cache_keyword(model): EncoderDecoderCache(own, cross)},
    )
    return results.logits, own, cross


class _Projections(torch.nn.Module):
    """The keys and values of the encoder's result. Pippin takes no more of a first step."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.module = model

    def forward(self, tensors: Tensors) -> Tensors:
        any_token = {"input_ids": torch.zeros(1, 1, dtype=torch.long)}
        _, _, cross = _decode(self.module, any_token, tensors[_ENCODED])
        return caches.cache_ports(cross, caches.PRESENT, "encoder.")


class _Step(torch.nn.Module):
    def __init__(self, model: Any, width: int) -> None:
        super().__init__()
        self.module = model
        self.width = width

    def forward(self, tensors: Tensors) -> Tensors:
        # Once its keys and values are cached, only the length of the encoder's result is read.
        length = tensors[f"{caches.PAST}.0.encoder.key"].shape[2]
        logits, own, _ = _decode(self.module, tensors, torch.zeros(1, length, self.width))
        return {"logits": logits} | caches.cache_ports(own, caches.PRESENT, "decoder.")


def _example(model: Any, source: Path, length: int, generator: torch.Generator) -> Tensors:
    """The inputs of the encoder. `length` is that of a text."""
    config = model.config
    if model.main_input_name == "input_ids":
        return {
            "input_ids": torch.randint(config.vocab_size, (1, length), generator=generator),
            "attention_mask": (torch.arange(length) < length - 2).long()[None],
        }
    if model.main_input_name == "pixel_values":
        shape = picture_shape(model.get_encoder(), source)
        return {"pixel_values": torch.randn(shape, generator=generator) / 2}
    if config.model_type == "whisper":
        shape = [1, config.num_mel_bins, 2 * config.max_source_positions]
        return {"input_features": torch.randn(shape, generator=generator) / 2}
    raise UnsupportedError(
        f"of encoders with decoders, Pippin exports Whisper and those for text or pictures, "
        f"not {type(model).__name__}; export it with Optimum, and convert that folder"
    )


def _mask_of(example: Tensors) -> Tensors:
    return {_MASK: example["attention_mask"]} if "attention_mask" in example else {}


def _trace_all(model: Any, example: Tensors, tokens: torch.Tensor, folder: Path) -> list[Trace]:
    mask = _mask_of(example)
    encoder = _Encoder(model)
    encoded = encoder(example)["last_hidden_state"]
    length = _TEXT_LENGTH if mask else encoded.shape[1]
    width = encoded.shape[2]
    _, own, cross = _decode(model, {"input_ids": tokens[:, :_PROMPT]}, encoded)
    own_ports = caches.cache_ports(own, caches.PAST, "decoder.")
    cross_ports = caches.cache_ports(cross, caches.PAST, "encoder.")
    step = {"input_ids": tokens[:, [_PROMPT]]} | mask | own_ports | cross_ports

    text_axes: dict[str, Axes] = {port: (1, length) for port in example if mask}
    encoded_axes: dict[str, Axes] = {_ENCODED: (1, length, width)}
    step_axes: dict[str, Axes] = {_MASK: (1, length)}
    step_axes |= caches.cache_axes(own_ports, "past_sequence_length")
    step_axes |= caches.cache_axes(cross_ports, length)
    return [
        trace(encoder, example, text_axes, folder / "encoder_model.onnx"),
        trace(
            _Projections(model), {_ENCODED: encoded}, encoded_axes, folder / "decoder_model.onnx"
        ),
        trace(_Step(model, width), step, step_axes, folder / "decoder_with_past_model.onnx"),
    ]


def encoder_decoder_functions(model: Any, source: Path) -> Functions:
    """Pippin reads the first two files as one function, which fills the decoder's state."""
    encoder, projections = _Encoder(model), _Projections(model)
    example = _example(model, source, _TRACED_TEXT, torch.Generator())
    step = _Step(model, encoder(example)["last_hidden_state"].shape[2])

    def run(function: str, tensors: Tensors) -> Tensors:
        if function == "decoder":
            return step.forward(tensors)
        results = encoder.forward({port: tensors[port] for port in example})
        state = caches.as_past(projections({_ENCODED: results["last_hidden_state"]}))
        return results | {f"{port}_next": x for port, x in state.items()}

    return run


def export_encoder_decoder(model: Any, source: Path, folder: Path) -> Export:
    """The reference is PyTorch's result for all tokens at once, without a cache."""
    generator = torch.Generator().manual_seed(0)
    example = _example(model, source, _CHECKED_TEXT, generator)
    vocabulary = model.config.get_text_config(decoder=True).vocab_size
    tokens = torch.randint(vocabulary, (1, _TOKENS), generator=generator)
    whole = model(**example, decoder_input_ids=tokens, use_cache=False)
    traces = _trace_all(model, _example(model, source, _TRACED_TEXT, generator), tokens, folder)

    encoder, projections, step = map(Comparison, traces)
    with telling_lines(traces[0]):
        results = encoder.run(example, {"last_hidden_state": whole.encoder_last_hidden_state})
    with telling_lines(traces[1]):
        past = caches.as_past(projections.run({_ENCODED: results["last_hidden_state"]}, {}))
    for port, cross in list(past.items()):
        past[port.replace(".encoder.", ".decoder.")] = cross[:, :, :0]
    with telling_lines(traces[2]):
        for position in range(_TOKENS):
            inputs = {"input_ids": tokens[:, [position]]} | _mask_of(example) | past
            past |= caches.as_past(step.run(inputs, {"logits": whole.logits[:, [position]]}))
    lines = traces[0].lines | traces[1].lines | traces[2].lines
    return Export(str(folder), notices=agreement(encoder, projections, step), lines=lines)
