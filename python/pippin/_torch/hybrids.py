"""Exports a language model whose layers remember more than keys and values, for one token a call.

transformers' exporters give the arguments of such a call, whatever the kind of its cache.
"""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers.exporters.utils import decompose_prefill_decode

from pippin._torch import caches
from pippin._torch.comparison import Comparison, agreement
from pippin._torch.export import MODEL_FILE, Export
from pippin._torch.modules import telling_lines
from pippin._torch.nesting import leaves, with_leaves
from pippin._torch.ports import Tensors
from pippin._torch.sizes import Axes
from pippin._torch.tracing import trace

_PAST, _PRESENT = f"{caches.PAST}.", f"{caches.PRESENT}."


def _memories(cache: Any, prefix: str) -> Tensors:
    """Whole numbers count the tokens, which the positions do too."""
    return {prefix + path: x for path, x in leaves(cache).items() if x.is_floating_point()}


class HybridStep(torch.nn.Module):
    def __init__(self, model: Any, prompt: torch.Tensor) -> None:
        super().__init__()
        _, arguments = decompose_prefill_decode(model, {"input_ids": prompt})["decode"]
        cache = arguments[caches.cache_keyword(model)]
        self.module = model
        self.filled = partial(with_leaves, cache)
        self.prompt_length = prompt.shape[1]
        self.after_prompt = _memories(cache, _PAST)

    def forward(self, tensors: Tensors) -> Tensors:
        cache = self.filled({port.removeprefix(_PAST): x for port, x in tensors.items()})
        own = {port: x for port, x in tensors.items() if not port.startswith(_PAST)}
        own[caches.cache_keyword(self.module)] = cache
        return {"logits": self.module(**own, use_cache=True).logits} | _memories(cache, _PRESENT)


def _step_inputs(tokens: torch.Tensor, position: int) -> Tensors:
    return {"input_ids": tokens[:, [position]], "position_ids": torch.full((1, 1), position)}


def export_hybrid(
    step: HybridStep, tokens: torch.Tensor, logits: torch.Tensor, folder: Path
) -> Export:
    """`logits` are PyTorch's for all of `tokens` at once."""
    past = dict(step.after_prompt)
    example = _step_inputs(tokens, step.prompt_length) | past

    following = caches.as_past(step(example))
    axes: dict[str, Axes] = {}
    for port, x in past.items():
        sizes = zip(x.shape, following[port].shape, strict=True)
        axes[port] = tuple(old if old == new else "past_sequence_length" for old, new in sizes)
    traced = trace(step, example, axes, folder / MODEL_FILE)

    with telling_lines(traced):
        comparison = Comparison(traced)
        for port, shape in axes.items():
            past[port] = torch.zeros([size if isinstance(size, int) else 0 for size in shape])
        for position in range(tokens.shape[1]):
            inputs = _step_inputs(tokens, position) | past
            past = caches.as_past(comparison.run(inputs, {"logits": logits[:, [position]]}))
    return Export(str(traced.path), notices=agreement(comparison), lines=traced.lines)
