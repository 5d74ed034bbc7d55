"""Exports a language model as one graph, which takes any number of tokens after any number."""

from pathlib import Path
from typing import Any

import torch
from transformers.cache_utils import DynamicCache

from pippin._torch import caches
from pippin._torch.comparison import Comparison, agreement
from pippin._torch.engine import Functions
from pippin._torch.export import MODEL_FILE, Export
from pippin._torch.hybrids import HybridStep, export_hybrid
from pippin._torch.modules import telling_lines
from pippin._torch.ports import Tensors
from pippin._torch.sizes import Axes
from pippin._torch.tracing import trace

_TRACED_PAST, _TRACED_STEP = 5, 3
_CHECKED_STEPS = (13, 1, 9, 1)


class _Step(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.module = model

    def forward(self, tensors: Tensors) -> Tensors:
        cache = caches.cache_from(tensors)
        own = {port: x for port, x in tensors.items() if not port.startswith(caches.PAST)}
        own[caches.cache_keyword(self.module)] = cache
        logits = self.module(**own, use_cache=True).logits
        return {"logits": logits} | caches.cache_ports(cache, caches.PRESENT)


def _step_inputs(tokens: torch.Tensor, start: int, end: int) -> Tensors:
    return {
        "input_ids": tokens[:, start:end],
        "attention_mask": torch.ones(1, end, dtype=torch.long),
        "position_ids": torch.arange(start, end)[None],
    }


def _text(model: Any) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    vocabulary = model.get_input_embeddings().num_embeddings
    return torch.randint(vocabulary, (1, sum(_CHECKED_STEPS)), generator=generator)


def _is_hybrid(model: Any, prompt: torch.Tensor) -> bool:
    results = model(input_ids=prompt, use_cache=True)
    return not caches.is_plain(getattr(results, caches.cache_keyword(model), None))


def decoder_functions(model: Any) -> Functions:
    prompt = _text(model)[:, :_TRACED_PAST]
    step = HybridStep(model, prompt) if _is_hybrid(model, prompt) else _Step(model)
    return lambda _, tensors: step(tensors)


def export_decoder(model: Any, folder: Path) -> Export:
    """The reference is PyTorch's result for the whole text at once, without a cache."""
    tokens = _text(model)
    logits = model(input_ids=tokens, use_cache=False).logits
    prompt = tokens[:, :_TRACED_PAST]
    # The usual loop over the chosen experts depends on the tokens' values.
    model.set_experts_implementation("batched_mm")
    if _is_hybrid(model, prompt):
        return export_hybrid(HybridStep(model, prompt), tokens, logits, folder)
    filled = DynamicCache()
    model(input_ids=prompt, use_cache=True, **{caches.cache_keyword(model): filled})
    past = caches.cache_ports(filled, caches.PAST)

    axes: dict[str, Axes] = {
        "input_ids": (1, "sequence_length"),
        "attention_mask": (1, "total_sequence_length"),
        "position_ids": (1, "sequence_length"),
    }
    axes |= caches.cache_axes(past, "past_sequence_length")
    example = _step_inputs(tokens, _TRACED_PAST, _TRACED_PAST + _TRACED_STEP) | past
    traced = trace(_Step(model), example, axes, folder / MODEL_FILE)

    with telling_lines(traced):
        comparison = Comparison(traced)
        past, start = {port: x[:, :, :0] for port, x in past.items()}, 0
        for length in _CHECKED_STEPS:
            end = start + length
            inputs = _step_inputs(tokens, start, end) | past
            past = caches.as_past(comparison.run(inputs, {"logits": logits[:, start:end]}))
            start = end
    return Export(str(traced.path), notices=agreement(comparison), lines=traced.lines)
